"""Loops over rows by draws. The draws lie along the last axis, where the loops vectorise."""

import numpy as np

from bayesprov.arrays import Floats, Integers
from bayesprov.compiling.elementary import decay
from bayesprov.compiling.kernel import kernel, scalar
from bayesprov.families.kernels import normal_cdf

# Six-point interpolation on this grid reproduces either inverse link to within 1e-9.
GRID_STEP = 1 / 16
GRID_MARGIN = 3


@kernel
def probit_rates(values: Floats, stratum: Integers, scale: Floats) -> None:
    """Replace each predictor by Phi(predictor * scale), with a scale by stratum and draw."""
    for row in range(len(values)):
        value, factor = values[row], scale[stratum[row]]
        for draw in range(len(value)):
            value[draw] = normal_cdf(value[draw] * factor[draw])


@kernel
def logit_rates(
    values: Floats, stratum: Integers, odds: Floats, weights: Floats, work: Floats
) -> None:
    """Replace each predictor by its mean rate over odds ratios, by stratum, node and draw.

    The nodes are symmetric, so the rate at a predictor is 1 less the rate at its negative, and
    one exponential serves them all.
    """
    small, tail = work[0], work[1]
    for row in range(len(values)):
        value = values[row]
        for draw in range(len(value)):
            small[draw], tail[draw] = decay(abs(value[draw])), 0.0
        for node in range(len(weights)):
            ratio, weight = odds[stratum[row], node], weights[node]
            for draw in range(len(value)):
                shifted = small[draw] * ratio[draw]
                tail[draw] += weight * shifted / (1.0 + shifted)
        for draw in range(len(value)):
            value[draw] = tail[draw] if value[draw] < 0.0 else 1.0 - tail[draw]


@kernel
def add_by_index(out: Floats, values: Floats, shifts: Floats, index: Integers) -> None:
    """Write each row of `values` plus the row of `shifts` that its index names."""
    for row in range(len(values)):
        result, value, shift = out[row], values[row], shifts[index[row]]
        for draw in range(len(value)):
            result[draw] = value[draw] + shift[draw]


@kernel
def sum_by_index(totals: Floats, values: Floats, weights: Floats, index: Integers) -> None:
    """Add each weighted row of `values` to the row of `totals` that its index names."""
    for row in range(len(values)):
        total, value, weight = totals[index[row]], values[row], weights[row]
        for draw in range(len(value)):
            total[draw] += weight * value[draw]


@scalar
def _stencil(x: float, origin: float, points: int) -> tuple[int, tuple[float, ...]]:
    """Return the first of the six grid points around x, and their Lagrange weights."""
    position = min(max((x - origin) / GRID_STEP, GRID_MARGIN), points - 1.0 - GRID_MARGIN)
    below = int(position)
    t = position - below
    outer, middle, inner = (t + 2) * (t - 3), (t + 1) * (t - 2), t * (t - 1)
    first, second, third = middle * inner * (1 / 120), outer * inner * (1 / 24), outer * middle
    return below - 2, (
        first * (3 - t),
        second * (t - 2),
        third * (1 - t) * (1 / 12),
        third * t * (1 / 12),
        second * (-1 - t),
        first * (t + 2),
    )


def spread_on_grid(
    grid: Floats, origin: float, values: Floats, weights: Floats, stratum: Integers
) -> None:
    """Share each row's weight among grid points, by stratum and draw, keeping six moments."""
    draws = values.shape[1]
    _spread(
        grid, origin, values, weights, stratum, np.empty(draws, np.uint64), np.empty((6, draws))
    )


@kernel
def _spread(
    grid: Floats,
    origin: float,
    values: Floats,
    weights: Floats,
    stratum: Integers,
    starts: Integers,
    work: Floats,
) -> None:
    for row in range(len(values)):
        value, weight, own = values[row], weights[row], grid[stratum[row]]
        # The shares vectorise only if they are found apart from the scattered additions.
        for draw in range(len(value)):
            starts[draw], shares = _stencil(value[draw], origin, grid.shape[2])
            for point in range(6):
                work[point, draw] = weight * shares[point]
        for draw in range(len(value)):
            for point in range(6):
                own[draw, starts[draw] + np.uint64(point)] += work[point, draw]


@kernel
def interpolate(values: Floats, curves: Floats, origin: float) -> None:
    """Replace each value by its draw's curve there."""
    for row in range(len(values)):
        for draw in range(values.shape[1]):
            start, shares = _stencil(values[row, draw], origin, curves.shape[1])
            near, total = curves[draw, start:], 0.0
            for point in range(6):
                total += near[point] * shares[point]
            values[row, draw] = total
