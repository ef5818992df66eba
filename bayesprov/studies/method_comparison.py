"""Fit every readmission method to the same training patients, and score it on the same others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from bayesprov.columns.values import binary, categories, column, several
from bayesprov.errors import DataError, NoSolutionError
from bayesprov.formula.covariates import formula_columns, outcome_column
from bayesprov.io.reading import Table, as_frame
from bayesprov.messages import warn
from bayesprov.readmission.fit import ReadmissionFit
from bayesprov.readmission.methods import METHODS
from bayesprov.readmission.model import Method, ReadmissionModel, check_method
from bayesprov.readmission.risk_measures import MEASURES
from bayesprov.readmission.stays import Missing, Sample, Stays, complete_stays
from bayesprov.readmission.working_correlation import Correlation
from bayesprov.sampling.draws import Request
from bayesprov.studies.selection import Selection, select_variables
from bayesprov.studies.split import split_patients
from bayesprov.studies.stacking import stacked


@dataclass(frozen=True)
class Recipe:
    """How each method's model is developed from training patients."""

    formula: str
    patient: str
    order: str | None
    methods: tuple[Method, ...]
    correlation: Correlation
    select: bool
    event: Any
    no_event: Any

    @classmethod
    def of(
        cls,
        formula: str,
        patient: str,
        order: str | None,
        methods: Sequence[Method],
        correlation: Correlation,
        select: bool,
        event: Any,
        no_event: Any,
    ) -> Self:
        """Check the arguments before anything is fitted."""
        chosen: Any = (methods,) if isinstance(methods, str) else tuple(dict.fromkeys(methods))
        if not chosen:
            raise DataError(f"`methods` must name at least one of {list(METHODS)}.")
        for method in chosen:
            check_method(method, "independence")
        if "first" in chosen and order is None:
            raise DataError("Method 'first' needs order=, the column of visit numbers or dates.")
        return cls(
            formula,
            patient,
            order,
            chosen,
            check_method("gee", correlation),
            select,
            event,
            no_event,
        )

    def rows(self, data: Table, missing: Missing) -> pd.DataFrame:
        """Return the columns in use, with one set of complete rows for every method."""
        outcome = outcome_column(self.formula)
        names = [self.patient, self.order, outcome, *formula_columns(self.formula)]
        frame = as_frame(data, ids=[self.patient], needed=[name for name in names if name])
        read = {outcome: binary(column(frame, outcome), self.event, self.no_event)}
        frame, _, notes = complete_stays(frame, names, missing, read)
        Stays.of(frame, self.patient, self.order)
        for note in notes:
            warn(note)
        return pd.DataFrame({name: column(frame, name) for name in names if name})

    def others(self, rows: pd.DataFrame) -> list[Any] | None:
        """Return `no_event` for some of `rows`' table, which may lack a rare label."""
        if self.no_event is None:
            return None
        cells = rows[outcome_column(self.formula)]
        kinds, stated = categories(cells).values.tolist(), list(several(self.no_event))
        read = binary(pd.Series([*kinds, self.event, *stated], name=cells.name), self.event, stated)
        return [kind for kind, value in zip(kinds, read, strict=False) if value == 0]

    def develop(
        self, training: pd.DataFrame, method: Method, **fitting: Any
    ) -> tuple[ReadmissionFit, Selection | None]:
        options: dict[str, Any] = {
            "patient": self.patient,
            "order": self.order,
            "event": self.event,
            "no_event": self.others(training),
        }
        if METHODS[method].equations:
            options["correlation"] = self.correlation
        formula, selection = self.formula, None
        if self.select:
            selection = select_variables(training, formula, method=method, **options)
            formula = selection.formula
        return ReadmissionModel(training, formula, method=method, **options).fit(
            **fitting
        ), selection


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
        sizes = (
            f"{len(self.training):,} training and {len(self.validation):,} validation discharges"
        )
        lines = [f"Comparison of readmission methods on {sizes}, seed {self.seed}"]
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
    """
    recipe = Recipe.of(formula, patient, order, methods, correlation, select, event, no_event)
    seed = Request.of(seed, 1, None, progress).seed
    frame = recipe.rows(data, missing)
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
