"""The whole population's mean rate, as a smooth function of one shift per draw and stratum.

The patients' predictors are spread onto a grid once. A provider's direct rate then costs a
six-point interpolation, however many patients there are.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bayesprov.arrays import Floats
from bayesprov.data.design import Link
from bayesprov.families.links import apply_link, inverse_link
from bayesprov.results.provider import rate_kernels
from bayesprov.results.provider.rate_kernels import GRID_MARGIN, GRID_STEP
from bayesprov.results.provider.row_blocks import Rows, add_up, normal_quadrature

_REACH = 60.0  # beyond this predictor a rate is 0 or 1 whatever the provider
_MOST_NEWTON_STEPS = 100
_NUDGE = 1e-3
_GRID = np.arange(-_REACH, _REACH + GRID_STEP, GRID_STEP)


@dataclass(frozen=True, eq=False)
class Population:
    """Weights on a grid of predictors that stand for each stratum's patients.

    Under the identity link only the mean matters: the grid is the one point 1, and its weight is
    the mean predictor.
    """

    link: Link
    grid: Floats
    weights: Floats  # draws by strata by grid points

    def rates(self, stratum: int, shifts: Floats, draws: slice) -> Floats:
        """Return the mean rate of a stratum's patients at each shift, shifts by draws."""
        weights = self.weights[draws, stratum]
        if self.link == "identity":
            return shifts + weights[:, 0]
        values = np.clip(shifts, -2 * _REACH, 2 * _REACH, order="C")
        origin = float(values.min()) - GRID_MARGIN * GRID_STEP
        points = int((values.max() - origin) / GRID_STEP) + GRID_MARGIN + 2
        sums = self.grid[0] + origin + GRID_STEP * np.arange(len(self.grid) + points - 1)
        curves = weights @ sliding_window_view(inverse_link(self.link, sums), points).copy()
        rate_kernels.interpolate(values, curves, origin)
        return values.clip(0, 1, out=values)

    def mean_rates(self, stratum: int, shifts: Floats, spread: Floats, draws: slice) -> Floats:
        """Return `rates`, averaged over a further normal shift whose SD by draw is `spread`."""
        if self.link == "identity":
            return self.rates(stratum, shifts, draws)
        nodes, weights = normal_quadrature(spread)
        all_shifts = shifts + nodes[:, None, None] * spread
        rates = self.rates(stratum, all_shifts.reshape(-1, len(spread)), draws)
        return np.tensordot(weights, rates.reshape(all_shifts.shape), 1)

    def shift_for(self, stratum: int, rate: Floats, spread: Floats) -> Floats:
        """Return the shift at which `mean_rates` is `rate`, in each of the population's draws."""
        if self.link == "identity":
            return rate - self.weights[:, stratum, 0]

        def linked(rates: Floats) -> Floats:
            return apply_link(self.link, rates.clip(1e-300, 1 - 1e-15))

        # On the link's scale the rate is nearly straight in the shift, so Newton's steps are few.
        shift = linked(rate) - self.weights[:, stratum] @ self.grid
        for _ in range(_MOST_NEWTON_STEPS):
            shifts = np.array([shift, shift + _NUDGE])
            here, beyond = linked(self.mean_rates(stratum, shifts, spread, slice(None)))
            step = (linked(rate) - here) / np.maximum((beyond - here) / _NUDGE, _NUDGE)
            shift += step.clip(-1, 1)
            if np.abs(step).max() < 1e-7:
                break
        return shift


class Census:
    """Gathers the population for some of the draws, a block of rows at a time."""

    def __init__(self, rows: Rows, draws: slice) -> None:
        self.rows, self.link = rows, rows.hierarchy.link
        self.cases = np.bincount(rows.stratum, rows.population_weights)
        self.grid = np.ones(1) if self.link == "identity" else _GRID
        self.sums = np.zeros((len(self.cases), draws.stop - draws.start, len(self.grid)))

    def add(self, block: slice, predictors: Floats) -> None:
        trials, stratum = self.rows.population_weights[block], self.rows.stratum[block]
        if self.link == "identity":
            add_up(self.sums[..., 0], predictors, trials, stratum)
        else:
            rate_kernels.spread_on_grid(self.sums, self.grid[0], predictors, trials, stratum)

    def population(self) -> Population:
        used = np.flatnonzero(self.sums.any(axis=(0, 1)))
        span = slice(used[0], used[-1] + 1)
        weights = self.sums[..., span] / self.cases[:, None, None]
        return Population(self.link, self.grid[span], weights.transpose(1, 0, 2))


def joined(pieces: Sequence[Population]) -> Population:
    """Join the populations of consecutive draws, on a grid that covers them all."""
    grid = np.unique(np.concatenate([piece.grid[[0, -1]] for piece in pieces]))
    grid = np.arange(grid[0], grid[-1] + GRID_STEP / 2, GRID_STEP)
    padded = []
    for piece in pieces:
        before = int(np.searchsorted(grid, piece.grid[0]))
        after = len(grid) - before - len(piece.grid)
        padded.append(np.pad(piece.weights, ((0, 0), (0, 0), (before, after))))
    return Population(pieces[0].link, grid, np.concatenate(padded))
