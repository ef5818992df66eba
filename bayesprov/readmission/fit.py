"""The fit of a `ReadmissionModel`: its coefficients, predictions and their performance."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesprov.arguments import whole
from bayesprov.arrays import Booleans, Floats
from bayesprov.columns.spelling import as_text, header_key
from bayesprov.columns.values import column
from bayesprov.errors import DataError
from bayesprov.formula.covariates import formula_columns, outcome_column
from bayesprov.io.reading import Table, as_frame
from bayesprov.messages import counted, warn
from bayesprov.readmission.performance import Validation
from bayesprov.readmission.prediction import Predictor, read_outcome
from bayesprov.readmission.stays import QUESTIONS, Missing, Sample, Stays, complete_stays
from bayesprov.results.estimates import check_ci_prob
from bayesprov.results.fit import Fit
from bayesprov.results.mixed_fit import MixedFit


class Approach(NamedTuple):
    """What a method is, and what it estimates."""

    label: str
    question: str
    remark: str
    equations: bool = False

    def sentence(self) -> str:
        return f"{self.label}: describes {self.question}. {self.remark}"


METHODS = {
    "first": Approach(
        "First discharges", QUESTIONS["first"], "Its risks are not those of later stays."
    ),
    "all": Approach(
        "All discharges",
        QUESTIONS["all"],
        "It takes a patient's stays for independent, so its intervals may be too narrow.",
    ),
    "gee": Approach("GEE", QUESTIONS["all"], "A patient counts once for each discharge.", True),
    "cwgee": Approach(
        "Cluster-weighted GEE", QUESTIONS["patient"], "Each patient counts once.", True
    ),
    "hierarchical": Approach(
        "Hierarchical",
        QUESTIONS["patient"],
        "Its coefficients hold the patient's own effect fixed, and it takes the number of stays to "
        "say nothing of that effect.",
    ),
}


class ReadmissionFit(Fit):
    """Posterior draws of a `ReadmissionModel`. They hold nothing about any one patient."""

    @property
    def method(self) -> str:
        return str(self.about.options["method"])

    @property
    def question(self) -> str:
        """Whom the fit describes: a typical discharge, a typical patient or a first stay."""
        return METHODS[self.method].question

    @property
    def working_correlation(self) -> float | None:
        """The estimating equations' correlation between two stays of a patient."""
        return self.about.options.get("working_correlation")

    @property
    def notes(self) -> tuple[str, ...]:
        if not self.working_correlation:
            return self.about.notes
        how = "estimated" if self.about.options["correlation"] == "exchangeable" else "fixed"
        return (
            *self.about.notes,
            f"The exchangeable working correlation is {self.working_correlation:.3g} ({how}). It "
            "biases the coefficients if the number of stays, or a later stay's covariates, depend "
            "on the outcome.",
        )

    def convergence_sentence(self) -> str:
        if not (METHODS[self.method].equations and self.converged):
            return super().convergence_sentence()
        draws = f"{len(self.draws('intercept')):,} independent draws"
        return f"Solved ({draws}, Bayesian bootstrap over patients, seed {self.about.seed})."

    def solution(self) -> pd.DataFrame:
        """Return the equations' own `estimate` and `robust_se` by `term`, as classical GEE does."""
        if not METHODS[self.method].equations:
            raise DataError(
                f"Method {self.method!r} has no estimating equations. Use coefficients()."
            )
        options = self.about.options
        terms = self.coefficients()[["term"]]
        return terms.assign(estimate=options["solution"], robust_se=options["robust_se"])

    def variation(self, *, ci_prob: float = 0.95) -> pd.DataFrame:
        """Return how much patients differ: their effects' `sd`, `icc` and `median_odds_ratio`."""
        if not self.about.levels:
            raise DataError("Only method='hierarchical' estimates how much patients differ.")
        return MixedFit(self.idata, self.about).variation(ci_prob=ci_prob).drop(columns="stratum")

    def predict(
        self, data: Table, *, missing: Missing | None = None, ci_prob: float = 0.95
    ) -> pd.DataFrame:
        """Return each discharge's risk of readmission, with the rows and index of `data`.

        A hierarchical fit integrates over the patient's effect. Where `data` has the patient, order
        and outcome columns, it first learns of that effect from the outcomes of the patient's
        earlier stays, which `earlier_stays` counts. An outcome may be blank.

        Parameters
        ----------
        missing
            By default the model's. Under ``"drop"`` an incomplete row gets NaN.
        """
        check_ci_prob(ci_prob)
        frame = as_frame(data, ids=self._ids[:1])
        predictor, kept = self._predictor(frame, missing)
        table = predictor.table(ci_prob)
        if self.about.levels:
            table.insert(0, "earlier_stays", predictor.earlier_stays)
        table = table.set_axis(np.flatnonzero(kept)).reindex(range(len(kept)))
        for position, name in enumerate(_present(frame, self._ids)):
            table.insert(position, name, column(frame, name).array)
        return table.set_axis(frame.index)

    def mean_risk(self, data: Table) -> Floats:
        """Return `predict`'s column `mean` for complete rows, several times faster."""
        return self._predictor(as_frame(data, ids=self._ids[:1]), "error")[0].mean()

    @property
    def _ids(self) -> list[Any]:
        return [self.about.options["patient"], self.about.options["order"]]

    def _predictor(
        self, frame: pd.DataFrame, missing: Missing | None
    ) -> tuple[Predictor, Booleans]:
        needed = [*self._ids, outcome_column(self.about.formula)]
        if not self.about.levels or _present(frame, needed) != needed:
            frame, kept = self._complete(frame, [], missing)
            return Predictor.of(self, frame, None, None), kept
        frame, kept = self._complete(frame, self._ids, missing)
        return Predictor.of(
            self, frame, Stays.of(frame, *self._ids), read_outcome(self, frame)
        ), kept

    def performance(
        self,
        data: Table,
        *,
        sample: Sample | None = None,
        missing: Missing | None = None,
        seed: int | None = None,
        ci_prob: float = 0.95,
    ) -> pd.DataFrame:
        """Return seven measures of the predictions for other patients than those fitted.

        They are `auc`, `correlation`, `discrimination`, `brier`, `scaled_brier`,
        `calibration_intercept` and `calibration_slope`. Each `mean` is the measure of `predict`'s
        mean risks. Its interval reflects both the posterior and the validation patients.

        Parameters
        ----------
        sample
            Which discharges are scored: ``"all"``, the ``"first"`` of each patient, or all with
            each ``"patient"`` counting once. By default all, and first for method ``"first"``.
        missing, seed
            By default the fit's own.
        """
        check_ci_prob(ci_prob)
        seed = whole("seed", self.about.seed if seed is None else seed, 0)
        return self.validation(data, sample, missing).performance(seed, ci_prob)

    def calibration(
        self,
        data: Table,
        *,
        groups: int = 10,
        sample: Sample | None = None,
        missing: Missing | None = None,
        ci_prob: float = 0.95,
    ) -> pd.DataFrame:
        """Return the predicted and observed rates in groups of risk, for `plots.calibration`.

        The intervals allow for patients' repeated stays. See `performance` for the arguments.
        """
        return self.validation(data, sample, missing).calibration(groups, ci_prob)

    def validation(
        self, data: Table, sample: Sample | None = None, missing: Missing | None = None
    ) -> Validation:
        """Return the discharges to be scored, as arrays."""
        patient, order = self._ids
        sample = sample or ("first" if self.method == "first" else "all")
        order = order if sample == "first" or self.about.levels else None
        names = [outcome_column(self.about.formula), patient, order]
        frame, _ = self._complete(as_frame(data, ids=[patient]), names, missing)
        stays = Stays.of(frame, patient, order)
        if self.model is not None:
            fitted = set(map(as_text, self.model.stays.ids.tolist()))
            if seen := len(fitted.intersection(map(as_text, stays.ids.tolist()))):
                warn(
                    f"{seen:,} of these {counted(len(stays.ids), 'patient')} were fitted, so the "
                    "result flatters the model. Split by patient, with bp.split_patients."
                )
        return Validation.of(self, frame, stays, sample)

    def _complete(
        self, frame: pd.DataFrame, names: list[Any], missing: Missing | None
    ) -> tuple[pd.DataFrame, Booleans]:
        names = [*names, *formula_columns(self.about.formula)]
        frame, kept, notes = complete_stays(frame, names, missing or self.about.options["missing"])
        for note in notes:
            warn(note)
        return frame, kept


def _present(frame: pd.DataFrame, names: list[str | None]) -> list[str]:
    headers = set(map(header_key, frame.columns))
    return [name for name in names if name is not None and header_key(name) in headers]
