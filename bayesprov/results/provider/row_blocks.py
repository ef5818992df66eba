"""The patients' side of the linear predictor, a block of rows at a time."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
from scipy.special import roots_hermitenorm

from bayesprov.arrays import Floats, Integers
from bayesprov.data.design import Design, Link
from bayesprov.results.provider import rate_kernels
from bayesprov.results.provider.hierarchy import Hierarchy
from bayesprov.threads import parts

_ROWS_PER_BLOCK = 1024  # so that a block's draws stay in a core's own cache
_MOST_NODES = 100_000

type RateFunction = Callable[[Floats, Integers], None]


class Rows:
    """A design's rows, with the cell that each falls in at every level."""

    def __init__(self, design: Design, hierarchy: Hierarchy) -> None:
        self.design, self.hierarchy = design, hierarchy
        self.stratum = design.stratum.astype(np.int64)
        self.trials = np.array(design.trials, float)
        # A stratum with no cases at all is stood for by its empty cells.
        self.population_weights = (
            self.trials + (np.bincount(self.stratum, self.trials) == 0)[self.stratum]
        )
        self.cell = [
            design.unit_at(depth).astype(np.int64) * len(design.strata) + self.stratum
            for depth in range(len(design.levels))
        ]

    def blocks(self, draws: slice) -> Iterator[tuple[slice, Floats]]:
        """Yield rows and their predictors, rows by draws, without any provider's effect."""
        coefficient = np.ascontiguousarray(self.hierarchy.coefficient[draws].T)
        intercept = np.ascontiguousarray(self.hierarchy.intercept[draws].T)
        has_offset = self.design.offset.any()
        for rows in parts(len(self.trials), _ROWS_PER_BLOCK):
            covariates = self.design.covariates[rows] @ coefficient
            if has_offset:
                covariates += self.design.offset[rows, None]
            yield rows, shifted(covariates, intercept, self.stratum[rows])


def shifted(values: Floats, shifts: Floats, index: Integers) -> Floats:
    """Return `values + shifts[index]`, where the index runs over all but the draws' axis."""
    out = np.empty_like(values)
    rate_kernels.add_by_index(out, values, shifts.reshape(-1, shifts.shape[-1]), index)
    return out


def add_up(totals: Floats, values: Floats, weights: Floats, cell: Integers) -> None:
    """Add each weighted row to its cell's totals, which are units by strata by draws."""
    rate_kernels.sum_by_index(totals.reshape(-1, totals.shape[-1]), values, weights, cell)


def rate_function(link: Link, spread: Floats) -> RateFunction:
    """Return what turns predictors into rates in place, given each row's stratum.

    The rates are averaged over a normal effect whose SD, by stratum and draw, is `spread`.
    """
    if link == "identity":
        return lambda values, stratum: None
    if link == "probit":
        scale = np.ascontiguousarray(1 / np.sqrt(1 + spread**2))
        return lambda values, stratum: rate_kernels.probit_rates(values, stratum, scale)
    nodes, weights = normal_quadrature(spread)
    odds = np.exp(np.minimum(spread[:, None] * nodes[:, None], 600), order="C")
    work = np.empty((2, spread.shape[1]))
    return lambda values, stratum: rate_kernels.logit_rates(values, stratum, odds, weights, work)


def normal_quadrature(spread: Floats) -> tuple[Floats, Floats]:
    """Return nodes and weights that average a rate over these SDs to within 1e-8."""
    widest = float(spread.max())
    return _hermite(min(int(4 + 9 * widest + 11 * widest**2), _MOST_NODES) if widest else 1)


@cache
def _hermite(count: int) -> tuple[Floats, Floats]:
    nodes, weights = roots_hermitenorm(count)
    kept = weights > 1e-16
    return nodes[kept], weights[kept] / weights[kept].sum()
