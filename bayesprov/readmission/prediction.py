"""Risks for new discharges, from a fit's draws and the table passed alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit

from bayesprov.arrays import Floats, Integers
from bayesprov.columns.values import binary, column, missing_mask
from bayesprov.formula.covariates import Covariates, outcome_column
from bayesprov.messages import listed, refuse
from bayesprov.readmission.patient_risk import integrated_risk
from bayesprov.readmission.stays import Stays, facts_of, patient_blocks
from bayesprov.results.estimates import estimates
from bayesprov.results.fit import Fit
from bayesprov.threads import on_threads

_MOST_DRAWS = 1000
_CHUNK_ROWS = 500


def read_outcome(fit: Fit, frame: pd.DataFrame) -> Floats:
    """Return the outcome as the fit read it, with NaN where it is not known yet."""
    cells = column(frame, outcome_column(fit.about.formula))
    if (event := fit.about.roles.event) is None:
        return binary(cells)
    # The fit's own labels are added, since one patient's history need not hold them all.
    others = facts_of(fit.about).non_events
    known = pd.Series([event, *others], dtype=object, name=cells.name)
    values = binary(pd.concat([cells.astype(object), known]), event, others)[: len(cells)]
    if not np.isfinite(values).any():
        remedy = f"The fit knows {listed(known)}."
        refuse(cells, ~missing_mask(cells), "holds none of the fit's outcomes", remedy)
    return values


@dataclass(frozen=True, eq=False)
class Predictor:
    """A table's rows, arranged so that each patient's stays are together and in order."""

    rows: Integers  # each arranged row's position in the table
    covariates: Floats
    history: Floats  # the outcomes that later stays may use
    starts: Integers  # each patient's first arranged row, and then the number of rows
    intercept: Floats
    coefficient: Floats  # terms by draws
    sd: Floats | None  # of the patients' effects

    @classmethod
    def of(cls, fit: Fit, frame: pd.DataFrame, stays: Stays | None = None) -> Self:
        """Without ordered `stays`, each row is taken for a new patient."""
        covariates = Covariates.from_json(fit.about.covariates or {}).matrix(frame)
        intercept = fit.draws("intercept")[:, 0]
        used = np.linspace(0, len(intercept) - 1, min(len(intercept), _MOST_DRAWS)).astype(int)
        slopes = fit.draws("coefficient") if covariates.shape[1] else np.empty((len(intercept), 0))
        sd = fit.draws(f"sd_{fit.about.levels[0]}")[used, 0] if fit.about.levels else None
        rows = firsts = np.arange(len(frame))
        history = np.full(len(frame), np.nan)
        if sd is not None and stays is not None and stays.earlier is not None:
            # Patients with equally many stays share a grid, so they are put side by side.
            rows = np.lexsort((stays.earlier, stays.patient, stays.sizes[stays.patient]))
            firsts, history = np.flatnonzero(stays.first[rows]), read_outcome(fit, frame)[rows]
        starts = np.append(firsts, len(rows))
        return cls(rows, covariates[rows], history, starts, intercept[used], slopes[used].T, sd)

    @property
    def draws(self) -> int:
        return len(self.intercept)

    @property
    def earlier_stays(self) -> Integers:
        """By row of the table, how many earlier outcomes its risk rests on."""
        before = np.cumsum(~np.isnan(self.history)) - ~np.isnan(self.history)
        return self._as_in_table(before - np.repeat(before[self.starts[:-1]], np.diff(self.starts)))

    def risks(self, draws: slice) -> Floats:
        """Return some draws by all the table's rows."""
        everyone = slice(0, len(self.starts) - 1)
        return np.ascontiguousarray(self._as_in_table(self._risks(everyone, draws)).T)

    def mean(self) -> Floats:
        """Return each row's posterior mean risk."""
        blocks = patient_blocks(self.starts, _CHUNK_ROWS)
        parts = on_threads(lambda block: self._risks(block).mean(axis=1), blocks)
        return self._as_in_table(np.concatenate(parts))

    def table(self, ci_prob: float) -> pd.DataFrame:
        """Return each row's estimate."""
        blocks = patient_blocks(self.starts, _CHUNK_ROWS)
        parts = on_threads(lambda block: estimates(self._risks(block).T, ci_prob), blocks)
        return pd.concat(parts).set_axis(self.rows).sort_index()

    def _risks(self, patients: slice, draws: slice = slice(None)) -> Floats:
        """Return the arranged rows of some patients, by draws."""
        starts = self.starts[patients.start : patients.stop + 1]
        rows = slice(starts[0], starts[-1])
        predictor = self.covariates[rows] @ self.coefficient[:, draws] + self.intercept[draws]
        if self.sd is None:
            return expit(predictor)
        return integrated_risk(predictor, self.sd[draws], self.history[rows], starts - starts[0])

    def _as_in_table[A: np.ndarray](self, arranged: A) -> A:
        values = np.empty_like(arranged)
        values[self.rows] = arranged
        return values
