"""Loops over rows by draws. The draws lie along the last axis, where the loops vectorise."""

import numpy as np

from bayesprov.arrays import Floats, Integers
from bayesprov.compiling.kernel import kernel, scalar

GRID_MARGIN = 3  # points that six-point interpolation needs on each side

_FEW_VALUES = 4096  # which NumPy adds up in far less time than the kernel takes to compile


def shifted(values: Floats, shifts: Floats, index: Integers) -> Floats:
    """Return `values + shifts[index]`, where the index runs over all but the draws' axis."""
    moved = shifts.reshape(-1, shifts.shape[-1]).take(index, axis=0)
    moved += values
    return moved


def add_up(totals: Floats, values: Floats, weights: Floats, index: Integers) -> None:
    """Add each weighted row of `values` to the totals, indexed over all but the draws' axis."""
    totals = totals.reshape(-1, totals.shape[-1])
    if values.size < _FEW_VALUES:
        np.add.at(totals, index, weights[:, None] * values)
    else:
        _sum_by_index(totals, values, weights, index)


def sum_by(values: Floats, owner: Integers, owners: int, weights: Floats | None = None) -> Floats:
    """Sum an array of sites by strata, and perhaps by draws, over each owner's sites."""
    strata = values.shape[1]
    cell = (owner[:, None] * strata + np.arange(strata)).ravel()
    rows = np.require(values, float, ["C", "W"]).reshape(len(cell), -1)
    totals = np.zeros((owners * strata, rows.shape[1]))
    add_up(totals, rows, np.ones(len(cell)) if weights is None else weights.flatten(), cell)
    return totals.reshape(owners, *values.shape[1:])


@kernel
def _sum_by_index(totals: Floats, values: Floats, weights: Floats, index: Integers) -> None:
    for row in range(len(values)):
        total, value, weight = totals[index[row]], values[row], weights[row]
        for draw in range(len(value)):
            total[draw] += weight * value[draw]


@scalar
def _stencil(x: float, origin: float, step: float, points: int) -> tuple[int, tuple[float, ...]]:
    """Return the first of the six grid points around x, and their Lagrange weights."""
    position = min(max((x - origin) * (1 / step), GRID_MARGIN), points - 1.0 - GRID_MARGIN)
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
    grid: Floats, origin: float, step: float, values: Floats, weights: Floats, stratum: Integers
) -> None:
    """Share each row's weight among grid points, by stratum and draw, keeping six moments."""
    starts, work = np.empty(values.shape[1], np.uint64), np.empty((6, values.shape[1]))
    _spread(grid, origin, step, values, weights, stratum, starts, work)


@kernel
def _spread(
    grid: Floats,
    origin: float,
    step: float,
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
            starts[draw], shares = _stencil(value[draw], origin, step, grid.shape[2])
            for point in range(6):
                work[point, draw] = weight * shares[point]
        for draw in range(len(value)):
            for point in range(6):
                own[draw, starts[draw] + np.uint64(point)] += work[point, draw]


@kernel
def interpolate(values: Floats, curves: Floats, origin: float, step: float) -> None:
    """Replace each value by its draw's curve there."""
    for row in range(len(values)):
        for draw in range(values.shape[1]):
            start, shares = _stencil(values[row, draw], origin, step, curves.shape[1])
            near, total = curves[draw, start:], 0.0
            for point in range(6):
                total += near[point] * shares[point]
            values[row, draw] = total
