"""Fit every readmission method to the same training patients, and score it on the same others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from bayesprov.columns.spelling import folded
from bayesprov.columns.values import column, several
from bayesprov.errors import DataError, NoSolutionError
from bayesprov.formula.covariates import formula_columns, outcome_column
from bayesprov.io.reading import Table
from bayesprov.messages import warn
from bayesprov.readmission.fit import ReadmissionFit
from bayesprov.readmission.methods import METHODS
from bayesprov.readmission.model import Method, ReadmissionModel, check_method
from bayesprov.readmission.risk_measures import MEASURES
from bayesprov.readmission.stays import Missing, Sample, facts_of, read_discharges
from bayesprov.readmission.working_correlation import Correlation
from bayesprov.sampling.draws import Request
from bayesprov.studies.selection import Selection, select_variables
from bayesprov.studies.split import split_patients
from bayesprov.studies.stacking import stacked


@dataclass(frozen=True)
class Recipe:
    """How each method's model is developed from training patients."""

    formula: str
    methods: tuple[Method, ...]
    correlation: Correlation
    select: bool
    roles: dict[str, Any]  # patient, order, event and no_event
    non_events: tuple[Any, ...] = ()  # those of the whole table

    def read(self, data: Table, missing: Missing) -> tuple[Self, pd.DataFrame]:
        """Return the recipe checked, and one set of complete rows for every method."""
        methods = tuple(dict.fromkeys(self.methods))
        if not methods:
            raise DataError(f"`methods` must name at least one of {list(METHODS)}.")
        for method in methods:
            check_method(method, "independence")
        if "first" in methods and self.roles["order"] is None:
            raise DataError("Method 'first' needs order=, the column of visit numbers or dates.")
        checked = replace(self, methods=methods, correlation=check_method("gee", self.correlation))
        outcome, covariates = outcome_column(self.formula), formula_columns(self.formula)
        found = read_discharges(data, outcome, covariates, missing, **self.roles)
        for note in found.notes:
            warn(note)
        names = [self.roles["patient"], self.roles["order"], outcome, *covariates]
        rows = pd.DataFrame({name: column(found.frame, name) for name in names if name})
        return replace(checked, non_events=found.non_events), rows

    def options(self, rows: pd.DataFrame, method: Method) -> dict[str, Any]:
        """Return a model's arguments for some of the rows, which may lack a rare label."""
        options = self.roles | {"method": method}
        if METHODS[method].equations:
            options["correlation"] = self.correlation
        if options["no_event"] is not None:
            present = set(map(folded, rows[outcome_column(self.formula)].unique()))
            options["no_event"] = [label for label in self.non_events if folded(label) in present]
        return options

    def develop(
        self, training: pd.DataFrame, method: Method, **fitting: Any
    ) -> tuple[ReadmissionFit, Selection | None]:
        options = self.options(training, method)
        selection = select_variables(training, self.formula, **options) if self.select else None
        formula = selection.formula if selection else self.formula
        fit = ReadmissionModel(training, formula, **options).fit(**fitting)
        # The validation patients may have a label that no training patient has.
        facts = replace(facts_of(fit.about), non_events=tuple(map(str, self.non_events)))
        return replace(fit, about=replace(fit.about, discharges=facts)), selection


@dataclass(frozen=True, eq=False, repr=False)
class MethodComparison:
    """The methods' fits, and their tables stacked under a column `method`.

    Attributes
    ----------
    fits, selections
        By method.
    problems
        Why each of the other methods has no solution.
    training, validation
        The two halves' discharges.
    """

    methods: tuple[str, ...]
    fits: dict[str, ReadmissionFit]
    selections: dict[str, Selection]
    problems: dict[str, str]
    training: pd.DataFrame
    validation: pd.DataFrame
    seed: int

    def performance(self, *, sample: Sample | None = None, ci_prob: float = 0.95) -> pd.DataFrame:
        """Return each method's measures on the validation patients.

        Besides the estimates there are the method's `question`, the `discharges` scored and their
        `rate`, `converged`, and the `problem` of a method that has no solution. Method ``"first"``
        is scored on first discharges, unless `sample` names one sample for all.
        """
        tables = []
        for method in self.methods:
            labels = {"method": method, "question": METHODS[method].question, "measure": MEASURES}
            table = pd.DataFrame(labels)
            if fit := self.fits.get(method):
                scored = fit.validation(self.validation, sample)
                table = table.merge(scored.performance(self.seed, ci_prob))
                table = table.assign(discharges=len(scored.outcome), rate=scored.rate)
            converged = fit is not None and fit.converged
            tables.append(table.assign(converged=converged, problem=self.problems.get(method, "")))
        figures = ["mean", "sd", "lower", "upper", "discharges", "rate", "converged", "problem"]
        table = pd.concat(tables, ignore_index=True).reindex(columns=[*labels, *figures])
        return table.astype({"discharges": "Int64"})

    def coefficients(self, *, ci_prob: float = 0.95) -> pd.DataFrame:
        """Return each method's `ReadmissionFit.coefficients`."""
        return self._stacked(lambda fit: fit.coefficients(ci_prob=ci_prob))

    def calibration(
        self, *, groups: int = 10, sample: Sample | None = None, ci_prob: float = 0.95
    ) -> pd.DataFrame:
        """Return the table for `plots.calibration`."""
        return self._stacked(
            lambda fit: fit.validation(self.validation, sample).calibration(groups, ci_prob)
        )

    def selection(self) -> pd.DataFrame:
        """Return what became of each variable under each method."""
        if self.fits and not self.selections:
            raise DataError("No variables were selected. Compare the methods with select=True.")
        return self._stacked(lambda fit: self.selections[fit.method].table)

    def _stacked(self, table_of: Callable[[ReadmissionFit], pd.DataFrame]) -> pd.DataFrame:
        if not self.fits:
            raise NoSolutionError(next(iter(self.problems.values())))
        return stacked({method: table_of(fit) for method, fit in self.fits.items()}, "method")

    def __repr__(self) -> str:
        sizes = f"{len(self.training):,} training and {len(self.validation):,} validation"
        lines = [f"Comparison of readmission methods on {sizes} discharges, seed {self.seed}"]
        for method in self.methods:
            fit = self.fits.get(method)
            state = self.problems[method] if fit is None else fit.convergence_sentence()
            lines.append(f"{method}, for {METHODS[method].question}: {state}")
        return "\n".join([*lines, "Call performance() for the measures."])


def compare_methods(
    data: Table,
    formula: str,
    *,
    patient: str,
    order: str | None = None,
    methods: Sequence[Method] = ("first", "all", "gee", "cwgee", "hierarchical"),
    correlation: Correlation = "independence",
    select: bool = False,
    training: float = 0.6,
    event: object = None,
    no_event: object = None,
    missing: Missing = "error",
    seed: int | None = None,
    progress: bool | None = None,
) -> MethodComparison:
    """Split the patients once, and fit each method to the training half.

    A method whose equations have no solution is reported as such, and the rest go on.

    Parameters
    ----------
    correlation
        For ``"gee"`` and ``"cwgee"``.
    select
        Whether each method first chooses among the formula's terms, by `select_variables` on the
        training half.
    training
        The share of patients to train on.

    The other arguments are those of `ReadmissionModel` and its `fit`.

    Examples
    --------
    >>> stays, _ = bp.simulate.discharges(300, covariates=[0.8], seed=1)
    >>> options = {"patient": "patient", "methods": ["gee", "cwgee"], "seed": 1}
    >>> comparison = bp.compare_methods(stays, "readmitted ~ x1", **options)
    >>> comparison.coefficients()["method"].tolist()
    ['gee', 'gee', 'cwgee', 'cwgee']
    """
    roles = {"patient": patient, "order": order, "event": event, "no_event": no_event}
    recipe = Recipe(formula, several(methods), correlation, select, roles)
    recipe, frame = recipe.read(data, missing)
    seed = Request.of(seed, 1, None, progress).seed
    halves = split_patients(frame, patient=patient, training=training, seed=seed)
    comparison = MethodComparison(recipe.methods, {}, {}, {}, *halves, seed)
    for method in recipe.methods:
        try:
            fit, selection = recipe.develop(halves[0], method, seed=seed, progress=progress)
        except NoSolutionError as error:
            comparison.problems[method] = str(error)
            continue
        comparison.fits[method] = fit
        if selection is not None:
            comparison.selections[method] = selection
    return comparison
