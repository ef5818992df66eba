"""The patients' side of the linear predictor, a block of rows at a time."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from bayesprov.arrays import Floats, Integers
from bayesprov.data.design import Design
from bayesprov.families.averaging import rate_function
from bayesprov.families.observed import Observed
from bayesprov.results.provider.hierarchy import Hierarchy
from bayesprov.results.provider.rate_kernels import add_up, shifted
from bayesprov.threads import on_threads, parts

_ROWS_PER_BLOCK = 1024  # so that a block's draws stay in a core's own cache
_VALUES_PER_BLOCK = 500_000  # where a block has all the draws
_WORTH_MERGING = 0.8  # of the rows are left, at most


class Rows:
    """A design's rows, with the cell (a site in a stratum) that each falls in at every level."""

    def __init__(self, design: Design, hierarchy: Hierarchy) -> None:
        self.design, self.hierarchy, self.family = design, hierarchy, hierarchy.family
        self.stratum, last = design.stratum.astype(np.int64), hierarchy.levels[-1]
        site = design.levels[-1].unit
        if last.crossed:
            size, nested = design.levels[-1].size, design.levels[-2].unit.astype(np.int64)
            site = np.searchsorted(last.parent * size + last.unit, nested * size + site)
        strata = len(design.strata)
        self.cell = [above[site] * strata + self.stratum for above in hierarchy.sites_above]
        # A row counts by its trials, but a cell's estimates share theirs by precision.
        self.weights = np.array(design.trials, float)
        if design.error.any():
            precision = self.family.score_weight(design.observed, np.zeros(len(site)))
            total = np.bincount(self.cell[-1], precision)[self.cell[-1]]
            share = precision / np.where(total > 0, total, 1)
            self.weights = share * last.site_cases.ravel()[self.cell[-1]]
        self.outcome_weights = self.weights / np.where(design.trials > 0, design.trials, 1)

    @cached_property
    def merged(self) -> "Rows":
        """One row for each cell's patients of equal risk, with all their weight, for mean rates."""
        keys = pd.DataFrame({"cell": self.cell[-1], "risk": self.mean_risk})
        is_first = ~keys.duplicated().to_numpy()
        if is_first.mean() > _WORTH_MERGING:
            return self
        merged = Rows(self.design.with_rows(is_first), self.hierarchy)
        merged.weights = np.bincount(keys.groupby(list(keys), sort=False).ngroup(), self.weights)
        return merged

    def blocks(self, draws: slice) -> Iterator[tuple[slice, Floats]]:
        """Yield rows and their predictors, rows by draws, without any provider's effect."""
        design, hierarchy = self.design, self.hierarchy
        # With the intercepts and the offset as columns too, one product makes the predictors.
        intercept, strata = hierarchy.intercept[draws], np.eye(len(design.strata))
        slopes = np.vstack([hierarchy.coefficient[draws].T, intercept.T, np.ones(len(intercept))])
        for rows in parts(len(self.weights), _ROWS_PER_BLOCK):
            columns = design.covariates[rows], strata[self.stratum[rows]], design.offset[rows, None]
            yield rows, np.concatenate(columns, axis=1) @ slopes

    def events(
        self, depth: int, draws: slice, shifts: Sequence[Floats], spread: Floats
    ) -> list[Floats]:
        """Return the mean events of a level's sites at each of some shifts of the predictor.

        They are averaged over a further normal shift, whose SD by stratum and draw is `spread`.
        """
        to_rates, cell = rate_function(self.family.link, spread), self.cell[depth]
        totals: list[Floats] = [np.zeros(shift.shape) for shift in shifts]
        for block, predictors in self.blocks(draws):
            for total, shift in zip(totals, shifts, strict=True):
                values = shifted(predictors, shift, cell[block])
                to_rates(values, self.stratum[block])
                add_up(total, values, self.weights[block], cell[block])
        return totals

    def by_site(self, values: Floats) -> Floats:
        """Sum a value of each row over the innermost sites' cells."""
        cases = self.hierarchy.levels[-1].site_cases
        return np.bincount(self.cell[-1], values, cases.size).reshape(cases.shape)

    def as_events(self, sums: Floats) -> Floats:
        """Turn the innermost cells' weighted sums of outcomes, by draw, into cases times rates."""
        if self.family.is_count:
            return sums
        cases = self.hierarchy.levels[-1].site_cases[..., None]
        return cases * self.family.rate(sums / np.where(cases > 0, cases, 1))

    def observed(self, rows: Integers | slice) -> Observed:
        """Return what some rows hold, with an axis for the draws."""
        return self.design.observed.take((rows, None))

    def dispersion(self, draws: slice = slice(None)) -> Floats | None:
        return None if self.hierarchy.dispersion is None else self.hierarchy.dispersion[draws]

    def predictors(self, rows: Integers, draws: slice = slice(None)) -> Floats:
        """Return the whole linear predictor of some rows, rows by draws."""
        design, hierarchy = self.design, self.hierarchy
        effects = {level.name: level.effect[draws].T for level in hierarchy.levels}
        population = hierarchy.intercept[draws].T, hierarchy.coefficient[draws].T
        values = design.linear_predictor(*population, effects, rows)
        for level, term in zip(hierarchy.levels, design.levels, strict=True):
            if level.traits.size:
                values += level.traits[term.unit[rows]] @ level.slopes[draws].T
        return values

    def over_draws(self, rows: Integers, reduce: Callable[[Observed, Floats], Floats]) -> Floats:
        """Reduce each row's predictors under all the draws, and return the results in order."""
        order = np.argsort(self.cell[-1][rows], kind="stable")  # so a block needs few effects

        def of_block(block: slice) -> Floats:
            chosen = rows[order[block]]
            return reduce(self.observed(chosen), self.predictors(chosen))

        blocks = parts(len(rows), _VALUES_PER_BLOCK // self.hierarchy.draws)
        return np.concatenate(on_threads(of_block, blocks))[np.argsort(order)]

    @cached_property
    def mean_risk(self) -> Floats:
        """Each row's posterior mean predictor, without any provider's effect."""
        design, hierarchy = self.design, self.hierarchy
        risk = design.offset + hierarchy.intercept.mean(axis=0)[self.stratum]
        for values, mean in zip(design.covariates.T, hierarchy.coefficient.mean(0), strict=True):
            risk += mean * values  # term by term, so that equal rows tie exactly
        return risk

    @cached_property
    def completed(self) -> Floats:
        """The outcome, with each censored count replaced by its posterior mean."""
        outcome, hidden = np.array(self.design.outcome, float), np.flatnonzero(self.design.censored)
        if len(hidden):
            outcome[hidden] = self.over_draws(hidden, lambda *a: self.family.completed(*a).mean(1))
        return outcome

    @cached_property
    def is_yes_or_no(self) -> bool:
        """Whether rows count cases with an event, as under the linear probability model too."""
        outcome, trials = self.design.outcome, self.design.trials
        if self.family.is_count or not self.family.has_cases:
            return self.family.is_count and self.family.is_share
        return bool(((outcome == 0) | (outcome == 1) | (trials > 1)).all())
