"""The likelihood of an indicator's cells, and their moves given all else."""

import math

import numpy as np
from numpy.random import Generator

from bayesprov.arrays import Floats, Integers
from bayesprov.compiling.elementary import log, paired, polynomial
from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import copy, fill
from bayesprov.sampling.grid.kernels.series import colour
from bayesprov.sampling.grid.kernels.state import FIXED, Cells, Grid, State
from bayesprov.sampling.kernels.dispersion import shape_of
from bayesprov.sampling.kernels.likelihood import add_block
from bayesprov.sampling.kernels.metropolis import Move, count

# A proposal lands on the far side of its centre. That overrelaxes, and halves the sweeps needed.
_KEPT_NOISE = -0.7
_SINGLE_STEP = 1.5  # in SDs of a cell, given all the others
_COSINE = paired([(-1) ** power / math.factorial(2 * power) for power in range(12)])
_SINE = paired([(-1) ** power / math.factorial(2 * power + 1) for power in range(12)])


@kernel
def evaluate_tile(
    grid: Grid, state: State, k: int, tile: int, total: Floats, value: Floats, slope: Floats
) -> None:
    """Write the log-likelihood of indicator k's cells in a tile, and its slope."""
    shared, section = state.shared, k * len(state.columns) + tile
    first_cell, shape = section * total.size, shape_of(shared.log_dispersion[0])
    fill(value, 0.0)
    fill(slope, 0.0)
    for at in range(grid.first_block[section], grid.first_block[section + 1]):
        add_block(grid.data, at, shared.fixed, shape, first_cell, total, value, slope, shared.exact)


@kernel
def copy_cells(out: Cells, source: Cells) -> None:
    copy(out.total, source.total)
    copy(out.log_likelihood, source.log_likelihood)
    copy(out.slope, source.slope)


@kernel
def add_excess(
    grid: Grid, k: int, tile: int, total: Floats, log_likelihood: Floats, sign: float, out: Floats
) -> None:
    """Add each lane's log-likelihood less its stand-ins. An exact score has no excess."""
    location, precision = grid.location[k, tile], grid.precision[k, tile]
    for t in range(len(total)):
        for j in range(len(out)):
            weight = precision[t, j] if precision[t, j] < FIXED else 0.0
            gap = total[t, j] - location[t, j]
            out[j] += sign * (log_likelihood[t, j] + 0.5 * weight * gap * gap)


@kernel
def draw_normals(out: Floats, sd: float, rng: Generator) -> None:
    """Fill an even number of places by Box and Muller's method, which vectorises."""
    for i in range(out.size):
        out.flat[i] = rng.random()
    half = out.size // 2
    for i in range(half):
        radius = sd * np.sqrt(-2.0 * log(1.0 - float(out.flat[i])))
        half_angle = np.pi * (float(out.flat[half + i]) - 0.5)
        sine = half_angle * polynomial(_SINE, half_angle * half_angle)
        cosine = polynomial(_COSINE, half_angle * half_angle)
        out.flat[i] = radius * 2.0 * sine * cosine
        out.flat[half + i] = radius * (1.0 - 2.0 * sine * sine)


@kernel
def refuse(move: Move, log_ratio: Floats, out: Integers, rng: Generator) -> int:
    """Judge each lane's proposal on its own, list those that are refused, and return how many.

    Metropolis refuses where minus the log ratio exceeds an exponential draw. What is left of a
    draw that was not exceeded is exponential again, so only a refusal needs a new one.
    """
    left, refused = rng.standard_exponential(), 0
    for lane in range(len(log_ratio)):
        # A ratio that is not finite comes of overflow, and is refused.
        left += min(log_ratio[lane], 0.0) if log_ratio[lane] < np.inf else -np.inf
        if left < 0.0:
            out[refused], left = lane, rng.standard_exponential()
            refused += 1
    count(move, float(len(log_ratio)), float(len(log_ratio) - refused))
    return refused


@kernel
def take(present: Floats, proposed: Floats, refused: Integers) -> None:
    """Copy the proposed periods by lanes to the present, but for the lanes that were refused."""
    for t in range(len(present)):
        for lane in refused:
            proposed[t, lane] = present[t, lane]
    copy(present, proposed)


@kernel
def _settle(state: State, move: Move, tile: int, periods: slice, rng: Generator) -> None:
    """Accept or refuse the indicator's proposed cells in some periods, by `series.log_ratio`."""
    present, proposed, series = state.indicator.present, state.indicator.proposed, state.series
    refused = series.refused[: refuse(move, series.log_ratio, series.refused, rng)]
    for old, new in (
        (present.total, proposed.total),
        (present.log_likelihood, proposed.log_likelihood),
        (present.slope, proposed.slope),
    ):
        take(old[tile][periods], new[tile][periods], refused)


@kernel
def move_series(grid: Grid, state: State, k: int, tile: int, rng: Generator) -> None:
    """Propose each provider's series from the stand-ins' posterior, and accept on its excess."""
    series, present, proposed = state.series, state.indicator.present, state.indicator.proposed
    old, new, log_ratio = present.total[tile], proposed.total[tile], series.log_ratio
    predicted = state.indicator.predicted[tile]
    draw_normals(series.solved, np.sqrt(1.0 - _KEPT_NOISE**2), rng)
    colour(state.drift, series, series.solved)
    for i in range(new.size):
        centre = predicted.flat[i] + series.centre.flat[i]
        new.flat[i] = centre + _KEPT_NOISE * (old.flat[i] - centre) + series.noise.flat[i]
    evaluate_tile(grid, state, k, tile, new, proposed.log_likelihood[tile], proposed.slope[tile])
    fill(log_ratio, 0.0)
    add_excess(grid, k, tile, new, proposed.log_likelihood[tile], 1.0, log_ratio)
    add_excess(grid, k, tile, old, present.log_likelihood[tile], -1.0, log_ratio)
    _settle(state, state.moves.cells, tile, slice(0, len(old)), rng)


@kernel
def move_single_cells(
    grid: Grid, state: State, k: int, tile: int, variance: float, rng: Generator
) -> None:
    """Give each cell a random-walk step, which frees it where its stand-in is poor."""
    drift, present, proposed = state.drift, state.indicator.present, state.indicator.proposed
    old, new, step = present.total[tile], proposed.total[tile], state.series.noise
    predicted, precision = state.indicator.predicted[tile], grid.precision[k, tile]
    old_value, new_value = present.log_likelihood[tile], proposed.log_likelihood[tile]
    draw_normals(step, _SINGLE_STEP, rng)
    for t in range(len(old)):
        stiffness = drift.diagonal[t] / variance
        for j in range(old.shape[1]):
            step[t, j] /= np.sqrt(stiffness + precision[t, j])
            new[t, j] = old[t, j] + step[t, j]
    evaluate_tile(grid, state, k, tile, new, new_value, proposed.slope[tile])
    for t in range(len(old)):
        force = state.series.solved[t]
        for j in range(len(force)):
            force[j] = drift.diagonal[t] * (old[t, j] - predicted[t, j] + 0.5 * step[t, j])
        for other in (t - 1, t + 1):
            if 0 <= other < len(old):
                coupling = drift.coupling[max(t, other)]
                for j in range(len(force)):
                    force[j] += coupling * (old[other, j] - predicted[other, j])
        for j in range(len(force)):
            rise = new_value[t, j] - old_value[t, j]
            state.series.log_ratio[j] = rise - force[j] * step[t, j] / variance
        _settle(state, state.moves.single_cells, tile, slice(t, t + 1), rng)
