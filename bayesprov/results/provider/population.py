"""The whole population's mean rate, as a smooth function of one shift per draw and stratum.

The patients' predictors are spread onto a grid once. A provider's direct rate then costs a
six-point interpolation, however many patients there are.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view

from bayesprov.arrays import Floats
from bayesprov.families.averaging import grid_step, rates_at
from bayesprov.families.family import Family
from bayesprov.results.provider.curves import linked
from bayesprov.results.provider.rate_kernels import GRID_MARGIN, add_up, interpolate, spread_on_grid
from bayesprov.results.provider.row_blocks import Rows
from bayesprov.threads import on_threads, parts

_REACH = 60.0  # beyond this predictor a rate is 0 or 1 whatever the provider
_SHIFT_STEP = 1 / 16


@dataclass(frozen=True, eq=False)
class Population:
    """Weights on a grid of predictors that stand for each stratum's patients.

    Where the link needs no grid, the one weight is the predictor of the patients' mean rate.
    """

    family: Family
    grid: Floats
    weights: Floats  # draws by strata by grid points
    sway: Floats  # draws by strata: what is added to every point

    @classmethod
    def of(cls, family: Family, kept: xr.Dataset) -> Self:
        """Read what `census` returns."""
        names = ("predictor", "population_weight", "population_sway")
        grid, weights, sway = (kept[name].to_numpy() for name in names)
        if len(grid) > 1:  # periods are saved on one grid, of which each uses a part
            used = np.flatnonzero(weights.any(axis=(0, 1)))
            span = slice(used[0] - 1, used[-1] + 1)
            grid, weights = grid[span], weights[..., span]
        return cls(family, grid, weights, sway)

    def rates(
        self, stratum: int, shifts: Floats, draws: slice, spread: Floats | None = None
    ) -> Floats:
        """Return the mean rate of a stratum's patients at each shift, shifts by draws.

        It is averaged over a further normal shift, whose SD by draw is `spread`.
        """
        weights, link = self.weights[draws, stratum].astype(float), self.family.link
        values = np.add(shifts, self.sway[draws, stratum], order="C")
        if len(self.grid) == 1:
            return rates_at(link, values + weights[:, 0], spread)
        values.clip(-2 * _REACH, 2 * _REACH, out=values)
        origin, step = values.min() - GRID_MARGIN * _SHIFT_STEP, self.grid[1] - self.grid[0]
        points = int((values.max() - origin) / _SHIFT_STEP) + GRID_MARGIN + 2
        stride = round(_SHIFT_STEP / step)
        sums = self.grid[0] + origin + step * np.arange(len(self.grid) + (points - 1) * stride)
        table = rates_at(link, np.repeat(sums[:, None], len(weights), axis=1), spread).T.copy()
        windows = sliding_window_view(table, len(self.grid), axis=1)[:, ::stride]
        curves = np.vecdot(windows, (weights / weights.sum(axis=1, keepdims=True))[:, None])
        # On the link's scale the curves are nearly straight, so a tiny rate keeps its digits.
        interpolate(values, linked(self.family, curves), origin, _SHIFT_STEP)
        return rates_at(link, values)


def sway_of(rows: Rows) -> Floats:
    """Return how far each draw moves a stratum's mean predictor, draws by strata.

    What is left of the predictors varies less between draws, and without covariates not at all.
    """
    hierarchy, strata = rows.hierarchy, range(len(rows.hierarchy.cases))
    sums = [(rows.weights * (rows.stratum == each)) @ rows.design.covariates for each in strata]
    means = np.transpose(sums) / np.where(hierarchy.cases > 0, hierarchy.cases, 1)
    predictor = hierarchy.intercept + hierarchy.coefficient @ means
    return predictor - predictor.mean(axis=0)


def census(rows: Rows) -> xr.Dataset:
    """Return the population of each stratum in each draw."""
    family, strata, sway = rows.family, len(rows.hierarchy.cases), sway_of(rows)
    step = grid_step(family.link)
    grid = np.ones(1) if step is None else np.arange(-_REACH, _REACH + step, step)
    # A stratum with no cases at all is stood for by its empty cells.
    weights = rows.weights + (rows.hierarchy.cases == 0)[rows.stratum]
    totals = np.bincount(rows.stratum, weights, strata)
    weights /= totals[rows.stratum]

    def count(draws: slice) -> tuple[int, Floats]:
        sums = np.zeros((strata, len(sway[draws]), len(grid)))
        for block, predictors in rows.blocks(draws):
            where = weights[block], rows.stratum[block]
            predictors -= sway[draws].T[rows.stratum[block]]
            if step is None:
                add_up(sums[..., 0], rates_at(family.link, predictors), *where)
            else:
                spread_on_grid(sums, grid[0], step, predictors, *where)
        # One with no rows either, as in a period that it skips, borrows the others' patients.
        sums[totals == 0] = sums[totals > 0].mean(axis=0)
        if step is None:
            return 0, linked(family, sums)
        used = np.flatnonzero(sums.any(axis=(0, 1)))
        first = used[0] - 1  # so that there are always two points, which give the step
        return first, sums[..., first : used[-1] + 1].astype(np.float32)

    pieces = on_threads(count, parts(len(sway)))
    start, stop = min(at for at, _ in pieces), max(at + piece.shape[2] for at, piece in pieces)
    padded = [
        np.pad(piece, ((0, 0), (0, 0), (at - start, stop - at - piece.shape[2])))
        for at, piece in pieces
    ]
    joined = np.concatenate(padded, axis=1).transpose(1, 0, 2)
    variables = {
        "population_weight": (("sample", "stratum", "predictor"), joined),
        "population_sway": (("sample", "stratum"), sway),
    }
    return xr.Dataset(variables, {"predictor": grid[start:stop]})
