"""The fit of a `ReadmissionModel`: its coefficients, predictions and their performance."""

from typing import Any, cast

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
from bayesprov.readmission.methods import METHODS
from bayesprov.readmission.performance import Validation
from bayesprov.readmission.prediction import Predictor, read_outcome
from bayesprov.readmission.stays import Missing, Sample, Stays, complete_stays, facts_of
from bayesprov.results.estimates import check_ci_prob
from bayesprov.results.fit import Fit
from bayesprov.results.mixed_fit import MixedFit


class ReadmissionFit(Fit):
    """A fitted `ReadmissionModel`. A saved one holds no patient's id, rows or effect.

    Examples
    --------
    >>> stays, _ = bp.simulate.discharges(300, covariates=[0.8], seed=1)
    >>> fit = bp.ReadmissionModel(stays, "readmitted ~ x1", patient="patient").fit(seed=1)
    >>> fit.method, fit.question
    ('gee', 'a typical discharge')
    """

    @property
    def method(self) -> str:
        """The `method` that the model was built with."""
        return facts_of(self.about).method

    @property
    def question(self) -> str:
        """Whom the fit describes: a typical discharge, a typical patient or a first stay."""
        return METHODS[self.method].question

    @property
    def working_correlation(self) -> float | None:
        """The correlation between two stays of a patient that GEE used. None for other methods."""
        return facts_of(self.about).working_correlation

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader should know about the data and the method, in sentences."""
        if not self.working_correlation:
            return self.about.notes
        how = "estimated" if facts_of(self.about).correlation == "exchangeable" else "fixed"
        return (
            *self.about.notes,
            f"The exchangeable working correlation is {self.working_correlation:.3g} ({how}). It "
            "biases the coefficients if the number of stays, or a later stay's covariates, depend "
            "on the outcome.",
        )

    def convergence_sentence(self) -> str:
        """Say how the draws were made and whether they converged."""
        if not (METHODS[self.method].equations and self.converged):
            return super().convergence_sentence()
        draws = f"{len(self.draws('intercept')):,} independent draws"
        return f"Solved ({draws}, Bayesian bootstrap over patients, seed {self.about.seed})."

    def solution(self) -> pd.DataFrame:
        """Return the classical GEE estimates, for the methods ``"gee"`` and ``"cwgee"``.

        Returns
        -------
        pandas.DataFrame
            Each `term`, its `estimate` in log odds, and its sandwich standard error `robust_se`.

        Examples
        --------
        >>> stays, _ = bp.simulate.discharges(300, covariates=[0.8], seed=1)
        >>> fit = bp.ReadmissionModel(stays, "readmitted ~ x1", patient="patient").fit(seed=1)
        >>> fit.solution()["term"].tolist()
        ['intercept', 'x1']
        """
        if not METHODS[self.method].equations:
            raise DataError(
                f"Method {self.method!r} has no estimating equations. Use coefficients()."
            )
        facts = facts_of(self.about)
        terms = self.coefficients()[["term"]]
        return terms.assign(estimate=list(facts.solution), robust_se=list(facts.robust_se))

    def variation(self, *, ci_prob: float = 0.95) -> pd.DataFrame:
        """Return how much patients differ in risk, for the method ``"hierarchical"``.

        Parameters
        ----------
        ci_prob
            The probability inside each interval.

        Returns
        -------
        pandas.DataFrame
            The `level`, a `measure` (``sd`` of the patients' effects, ``icc`` or
            ``median_odds_ratio``), and its `mean`, `sd`, `lower` and `upper`.

        Examples
        --------
        >>> stays, _ = bp.simulate.discharges(300, covariates=[0.8], seed=1)
        >>> options = {"patient": "patient", "method": "hierarchical"}
        >>> model = bp.ReadmissionModel(stays, "readmitted ~ x1", **options)
        >>> "icc" in model.fit(seed=1).variation()["measure"].tolist()
        True
        """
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
        data
            A table, or the path of one, with the formula's covariates.
        missing
            By default the model's. Under ``"drop"`` an incomplete row gets NaN.
        ci_prob
            The probability inside each interval.

        Returns
        -------
        pandas.DataFrame
            The patient and order columns where `data` has them, `earlier_stays` for a hierarchical
            fit, and the risk's `mean`, `sd`, `lower` and `upper`.

        Examples
        --------
        >>> stays, _ = bp.simulate.discharges(300, covariates=[0.8], seed=1)
        >>> fit = bp.ReadmissionModel(stays, "readmitted ~ x1", patient="patient").fit(seed=1)
        >>> fit.predict(stays).columns.tolist()
        ['patient', 'mean', 'sd', 'lower', 'upper']
        """
        check_ci_prob(ci_prob)
        frame = self._read(data)
        predictor, kept = self._predictor(frame, missing)
        table = predictor.table(ci_prob)
        if self.about.levels:
            table.insert(0, "earlier_stays", predictor.earlier_stays)
        table = table.set_axis(np.flatnonzero(kept)).reindex(range(len(kept)))
        for position, name in enumerate(_present(frame, self._ids)):
            table.insert(position, name, column(frame, name).array)
        return table.set_axis(frame.index)

    def mean_risk(self, data: Table) -> Floats:
        """Return each discharge's mean risk as an array, several times faster than `predict`.

        Parameters
        ----------
        data
            As for `predict`, with no missing covariate.

        Examples
        --------
        >>> stays, _ = bp.simulate.discharges(300, covariates=[0.8], seed=1)
        >>> fit = bp.ReadmissionModel(stays, "readmitted ~ x1", patient="patient").fit(seed=1)
        >>> len(fit.mean_risk(stays)) == len(stays)
        True
        """
        return self._predictor(self._read(data), "error")[0].mean()

    @property
    def _ids(self) -> list[Any]:
        return [facts_of(self.about).patient, facts_of(self.about).order]

    def _read(self, data: Table) -> pd.DataFrame:
        return as_frame(data, ids=self._ids[:1], needed=list(formula_columns(self.about.formula)))

    def _predictor(
        self, frame: pd.DataFrame, missing: Missing | None
    ) -> tuple[Predictor, Booleans]:
        needed = [*self._ids, outcome_column(self.about.formula)]
        ids = self._ids if self.about.levels and _present(frame, needed) == needed else []
        frame, kept = self._complete(frame, ids, missing)
        return Predictor.of(self, frame, Stays.of(frame, *ids) if ids else None), kept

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
        data
            A table, or the path of one, with the patients' ids, covariates and outcomes.
        sample
            Which discharges are scored: ``"all"``, the ``"first"`` of each patient, or all with
            each ``"patient"`` counting once. By default all, and first for method ``"first"``.
        missing, seed
            By default the fit's own.
        ci_prob
            The probability inside each interval.

        Returns
        -------
        pandas.DataFrame
            Each `measure`, with its `mean`, `sd`, `lower` and `upper`.

        Examples
        --------
        >>> stays, _ = bp.simulate.discharges(300, covariates=[0.8], seed=1)
        >>> stays, others = bp.split_patients(stays, patient="patient", seed=1)
        >>> fit = bp.ReadmissionModel(stays, "readmitted ~ x1", patient="patient").fit(seed=1)
        >>> table = fit.performance(others).set_index("measure")
        >>> bool(table.loc["auc", "mean"] > 0.5)
        True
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

        The intervals allow for patients' repeated stays.

        Parameters
        ----------
        data, sample, missing, ci_prob
            As for `performance`.
        groups
            How many groups of about equal size to form.

        Returns
        -------
        pandas.DataFrame
            A row for each group, from the lowest risk. It has the `group`, its `cases` and
            `events`, the `predicted` and `observed` rates, and the latter's `lower` and `upper`.

        Examples
        --------
        >>> stays, _ = bp.simulate.discharges(300, covariates=[0.8], seed=1)
        >>> stays, others = bp.split_patients(stays, patient="patient", seed=1)
        >>> fit = bp.ReadmissionModel(stays, "readmitted ~ x1", patient="patient").fit(seed=1)
        >>> len(fit.calibration(others, groups=4))
        4
        """
        return self.validation(data, sample, missing).calibration(groups, ci_prob)

    def validation(
        self, data: Table, sample: Sample | None = None, missing: Missing | None = None
    ) -> Validation:
        """Return the arrays that `performance` and `calibration` score, to reuse for both.

        Parameters
        ----------
        data, sample, missing
            As for `performance`.

        Examples
        --------
        >>> stays, _ = bp.simulate.discharges(300, covariates=[0.8], seed=1)
        >>> stays, others = bp.split_patients(stays, patient="patient", seed=1)
        >>> fit = bp.ReadmissionModel(stays, "readmitted ~ x1", patient="patient").fit(seed=1)
        >>> len(fit.validation(others).outcome) == len(others)
        True
        """
        patient, order = self._ids
        sample = sample or ("first" if self.method == "first" else "all")
        order = order if sample == "first" or self.about.levels else None
        frame = self._read(data)
        outcomes = {outcome_column(self.about.formula): read_outcome(self, frame)}
        frame, _ = self._complete(frame, [patient, order], missing, outcomes)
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
        self,
        frame: pd.DataFrame,
        names: list[Any],
        missing: Missing | None,
        outcomes: dict[str, Floats] | None = None,
    ) -> tuple[pd.DataFrame, Booleans]:
        names = [*names, *formula_columns(self.about.formula)]
        missing = missing or cast(Missing, self.about.roles.missing)
        frame, kept, notes = complete_stays(frame, names, missing, outcomes)
        for note in notes:
            warn(note)
        return frame, kept


def _present(frame: pd.DataFrame, names: list[str | None]) -> list[str]:
    headers = set(map(header_key, frame.columns))
    return [name for name in names if name is not None and header_key(name) in headers]
