"""Variable selection in three steps: a univariate screen, a best-subset search and retention."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from bayesprov.arguments import numbers_within
from bayesprov.arrays import Floats, Integers
from bayesprov.formula.covariates import outcome_column
from bayesprov.formula.terms import Term, terms_of
from bayesprov.io.reading import Table
from bayesprov.messages import listed, warn
from bayesprov.readmission.estimating_equations import InestimableError
from bayesprov.readmission.model import Method, ReadmissionModel
from bayesprov.readmission.stays import Missing, facts_of
from bayesprov.readmission.working_correlation import Correlation, solve
from bayesprov.studies.best_subset import MOST_NODES, best_subset


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """The variables that were kept, and why the others were not.

    Attributes
    ----------
    formula
        The formula of the variables kept.
    table
        Each `variable`, whether it was `selected`, the step that it was `dropped_at`, and its
        p-values in the screen (`p_alone`) and in the last model that held it (`p_adjusted`).
    """

    formula: str
    table: pd.DataFrame

    def __repr__(self) -> str:
        return f"Selected: {self.formula}\n{self.table.to_string(index=False)}"


def select_variables(
    training: Table,
    formula: str,
    *,
    patient: str,
    order: str | None = None,
    method: Method = "gee",
    correlation: Correlation = "independence",
    screen: float = 0.1,
    retain: float = 0.05,
    event: object = None,
    no_event: object = None,
    missing: Missing = "error",
) -> Selection:
    """Choose among a formula's terms, on the training patients alone.

    Terms whose own Wald test has p under `screen` enter a search for the subset with the lowest
    Mallows's Cp. Then the weakest is dropped, and the rest refitted, until all have p under
    `retain`. A term's categories or spline columns stay together, and an interaction keeps its
    main effects. The tests of ``"first"`` and ``"all"`` take rows for independent. The others' are
    robust to repeated stays, and ``"hierarchical"`` uses those of ``"gee"``.

    The other arguments are those of `ReadmissionModel`. Intervals from the same patients are too
    narrow after selection, but performance on other patients is not affected.

    Examples
    --------
    >>> stays, _ = bp.simulate.discharges(300, covariates=[0.8, 0], seed=1)
    >>> bp.select_variables(stays, "readmitted ~ x1 + x2", patient="patient").formula
    'readmitted ~ x1'
    """
    screen, retain = numbers_within("screen and retain", [screen, retain], 0, 1)
    model = ReadmissionModel(
        training,
        formula,
        patient=patient,
        order=order,
        method="gee" if method == "hierarchical" else method,
        correlation=correlation,
        event=event,
        no_event=no_event,
        missing=missing,
    )
    search = _Search(model)
    search.screen(screen)
    search.keep_best_subset()
    search.retain(retain)
    selected = [not step for step in search.dropped_at]
    table = pd.DataFrame({"variable": search.names, "selected": selected}).assign(
        dropped_at=search.dropped_at, p_alone=search.p_alone, p_adjusted=search.p_adjusted
    )
    if lost := table["variable"][table["dropped_at"] == "no estimate"].tolist():
        warn(
            f"These variables have no finite estimate, so they were left out: {listed(lost, 10)}. "
            "Merge categories that have no events, and remove variables that repeat others."
        )
    kept = [_as_written(search.terms[term]) for term in search.kept]
    return Selection(f"{_quoted(outcome_column(formula))} ~ {' + '.join(kept) or 1}", table)


class _Search:
    """The terms still in the running, by their positions in the formula."""

    def __init__(self, model: ReadmissionModel) -> None:
        self.terms, groups = terms_of(model.about.formula), model.encoded.covariates.groups
        self.names, self.equations = list(groups), model.equations()
        self.owner = np.repeat(np.arange(len(groups)), [len(group) for group in groups.values()])
        self.correlation = facts_of(model.about).correlation
        self.robust = model.method not in ("first", "all")
        self.dropped_at = ["" if group else "no estimate" for group in groups.values()]
        self.p_alone, self.p_adjusted = np.full((2, len(groups)), np.nan)

    @property
    def kept(self) -> list[int]:
        return [term for term, step in enumerate(self.dropped_at) if not step]

    def screen(self, level: float) -> None:
        for term in self.kept:
            try:
                self.p_alone[term] = _p_value(term, *self._fit([term, *self._within(term)]))
            except InestimableError:
                self._drop_with_interactions(term)
        self._keep_only([term for term in self.kept if self.p_alone[term] < level], "screen")

    def keep_best_subset(self) -> None:
        estimates, covariance, owner = self._fit_kept()
        if len(owner):
            chosen, complete = best_subset(estimates, covariance, owner)
            if not complete:
                warn(
                    f"The search stopped after {MOST_NODES:,} branches, as the variables are many "
                    "and strongly correlated. A better subset than its best may exist."
                )
            self._keep_only([term for term in self.kept if chosen[term]], "best subset")

    def retain(self, level: float) -> None:
        while self.kept:
            self._fit_kept()
            needed = {inner for term in self.kept for inner in self._within(term)}
            weak = [t for t in self.kept if t not in needed and not self.p_adjusted[t] < level]
            if not weak:
                return
            self.dropped_at[max(weak, key=self.p_adjusted.__getitem__)] = "retention"

    def _within(self, term: int) -> list[int]:
        """Return the main effects and lower interactions that an interaction contains."""
        return [other for other in self.kept if set(self.terms[other]) < set(self.terms[term])]

    def _keep_only(self, chosen: list[int], step: str) -> None:
        needed = {*chosen, *(inner for term in chosen for inner in self._within(term))}
        for term in set(self.kept) - needed:
            self.dropped_at[term] = step

    def _drop_with_interactions(self, term: int) -> None:
        for other in self.kept:
            if set(self.terms[term]) <= set(self.terms[other]):
                self.dropped_at[other] = "no estimate"

    def _fit(self, terms: list[int]) -> tuple[Floats, Floats, Integers]:
        """Return the slopes, their covariance and the term of each."""
        columns = np.flatnonzero(np.isin(self.owner, terms))
        equations, solution = solve(self.equations.on_columns(columns), self.correlation)
        covariance = equations.model_covariance(solution)
        if self.robust:
            covariance = _uncollapsed(equations.robust_covariance(solution), covariance)
        return solution[1:], covariance[1:, 1:], self.owner[columns]

    def _fit_kept(self) -> tuple[Floats, Floats, Integers]:
        """Fit the terms together, less the last of any that cannot be estimated so."""
        while True:
            try:
                fitted = self._fit(self.kept)
            except InestimableError as error:
                last = self.equations.terms.index(error.terms[-1])
                self._drop_with_interactions(self.owner[last])
            else:
                self.p_adjusted[self.kept] = [_p_value(term, *fitted) for term in self.kept]
                return fitted


def _uncollapsed(robust: Floats, modelled: Floats) -> Floats:
    """Return the sandwich, but the model's variance in directions where it has under half of that.

    The sandwich of a category that few patients have is near zero, which would make it significant.
    """
    root = np.linalg.cholesky(modelled)
    ratios, directions = np.linalg.eigh(np.linalg.solve(root, np.linalg.solve(root, robust).T))
    axes = root @ directions
    return axes * np.where(ratios < 0.5, 1, ratios) @ axes.T


def _p_value(term: int, estimates: Floats, covariance: Floats, owner: Integers) -> float:
    own = owner == term
    statistic = estimates[own] @ np.linalg.pinv(covariance[np.ix_(own, own)]) @ estimates[own]
    return float(chdtrc(own.sum(), statistic))


def _quoted(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"


def _as_written(term: Term) -> str:
    """Return a term as formula text, with unusual column names back in their backticks."""
    texts = []
    for factor in term:
        names = "|".join(map(re.escape, sorted(factor.columns, key=len, reverse=True)))
        pattern = rf"(?<![\w'\"])(?:{names})(?![\w'\"])"
        texts.append(re.sub(pattern, lambda match: _quoted(match[0]), factor.name))
    return ":".join(texts)
