"""How well a fit predicts the discharges of validation patients."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bayesprov.arrays import Floats, Integers
from bayesprov.errors import DataError
from bayesprov.readmission.prediction import Predictor, read_outcome
from bayesprov.readmission.risk_measures import MEASURES, RANGES, risk_measures
from bayesprov.readmission.stays import Sample, Stays
from bayesprov.results.calibration import calibration_table
from bayesprov.results.estimates import estimates
from bayesprov.results.fit import Fit
from bayesprov.threads import on_threads, parts

_MOST_RISKS = 2_000_000  # held by one thread
_MOST_UNDEFINED = 0.01  # the share of draws that may leave a measure undefined


@dataclass(frozen=True, eq=False)
class Validation:
    """The discharges on which a fit is scored."""

    predictor: Predictor
    outcome: Floats
    weight: Floats
    patient: Integers

    @classmethod
    def of(cls, fit: Fit, frame: pd.DataFrame, stays: Stays, sample: Sample) -> Self:
        weight, outcome = stays.weights(sample), read_outcome(fit, frame)
        used = weight > 0
        if np.ptp(outcome[used]) == 0:
            raise DataError(
                f"{'Every' if outcome[used][0] else 'No'} discharge of the {used.sum():,} to be "
                "scored was readmitted, so there is nothing to tell apart. Use more patients."
            )
        # First stays have no history, and later ones may hold categories that they lack.
        predictor = Predictor.of(fit, frame[used], stays if used.all() else None)
        return cls(predictor, outcome[used], weight[used], stays.patient[used])

    @property
    def rate(self) -> float:
        return float(np.average(self.outcome, weights=self.weight))

    def measures(self) -> Floats:
        """Return the measures of the posterior mean risk."""
        return risk_measures(self.predictor.mean(), self.outcome, self.weight)

    def performance(self, seed: int, ci_prob: float) -> pd.DataFrame:
        """Pair each posterior draw with its own Bayesian bootstrap of the validation patients.

        A single draw predicts worse than the posterior mean, which is what gets used. So the draws
        give the spread, and are shifted to centre on the posterior mean's own measures.
        """
        batches = parts(self.predictor.draws, int(np.clip(_MOST_RISKS // len(self.outcome), 8, 64)))
        draws = np.vstack(on_threads(lambda batch: self._resampled(batch, seed), batches))
        centres, rows = self.measures(), []
        for values, centre in zip(draws.T, centres, strict=True):
            if np.isnan(values).mean() <= _MOST_UNDEFINED:
                values = values[~np.isnan(values)]
            rows.append(estimates(values - values.mean() + centre, ci_prob))
        table = pd.concat(rows, ignore_index=True).assign(mean=centres)
        lowest, highest = np.array(list(RANGES.values())).T
        table.insert(0, "measure", list(MEASURES))
        return table.assign(**{end: table[end].clip(lowest, highest) for end in ("lower", "upper")})

    def _resampled(self, draws: slice, seed: int) -> Floats:
        # The last number keeps these weights apart from a bootstrap fit's under the same seed.
        rng, patients = np.random.default_rng([seed, draws.start, 1]), int(self.patient.max()) + 1
        measures = []
        for risk in self.predictor.risks(draws):
            weight = self.weight * rng.standard_exponential(patients)[self.patient]
            measures.append(risk_measures(risk, self.outcome, weight))
        return np.array(measures)

    def calibration(self, groups: int, ci_prob: float) -> pd.DataFrame:
        return calibration_table(
            self.predictor.mean(),
            self.weight * self.outcome,
            self.weight,
            cluster=self.patient,
            groups=groups,
            ci_prob=ci_prob,
        )
