"""One sweep over a grid: each indicator, then each facility, the means and the covariance."""

import numpy as np
from numpy.random import Generator

from bayesprov.arrays import Floats
from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import add_scaled, copy, dot, fill
from bayesprov.sampling.grid.kernels.cells import (
    Grid,
    GridState,
    indicator_log_likelihood,
    invert,
    sum_outer_products,
    whiten_in_place,
)
from bayesprov.sampling.grid.kernels.indicator_move import move_indicator
from bayesprov.sampling.kernels.covariance import record_covariance
from bayesprov.sampling.kernels.hamiltonian import accepts, tuning_rate
from bayesprov.sampling.kernels.lanes import factor_in_place


@kernel
def _propose_tile(grid: Grid, state: GridState, start: int, keep: float, rng: Generator) -> None:
    """Draw some facilities from the stand-in posterior, whose precision is K K' = P + W.

    The proposal keeps a share of the present distance from that posterior's mean.
    """
    factor, vector, size = state.tile, state.tile_vector, len(state.mean)
    width = min(vector.shape[1], state.deviation.shape[1] - start)
    for i in range(size):
        for m in range(i + 1):
            fill(factor[i, m], state.precision[i, m])
        precision, linear = grid.precision[i][start:], grid.linear[i][start:]
        for lane in range(width):
            factor[i, i, lane] += precision[lane]
            vector[i, lane] = (1.0 - keep) * (linear[lane] - precision[lane] * state.mean[i])
    factor_in_place(factor)
    for i in range(size):
        for m in range(i):
            for lane in range(width):
                vector[i, lane] -= factor[i, m, lane] * vector[m, lane]
        for lane in range(width):
            vector[i, lane] *= factor[i, i, lane]
    noise = np.sqrt(1.0 - keep * keep)
    for i in range(size - 1, -1, -1):
        for lane in range(width):
            vector[i, lane] += noise * rng.standard_normal()
        for m in range(i + 1, size):
            for lane in range(width):
                vector[i, lane] -= factor[m, i, lane] * vector[m, lane]
        present, proposal = state.deviation[i][start:], state.proposal[i][start:]
        for lane in range(width):
            vector[i, lane] *= factor[i, i, lane]
            proposal[lane] = keep * present[lane] + vector[i, lane]


@kernel
def _add_excess(grid: Grid, state: GridState, deviation: Floats, sign: float, out: Floats) -> None:
    total, value, slope = state.rows[1], state.rows[2], state.rows[3]
    for k in range(len(deviation)):
        fill(total, state.mean[k])
        add_scaled(total, 1.0, deviation[k])
        indicator_log_likelihood(grid, k, total, value, slope)
        for j in range(len(out)):
            rise = grid.linear[k, j] - 0.5 * grid.precision[k, j] * total[j]
            out[j] += sign * (value[j] - rise * total[j])


@kernel
def move_facilities(grid: Grid, state: GridState, rng: Generator) -> None:
    """Move each facility's cells together, as nothing else can if S is nearly singular."""
    log_ratio = state.rows[0]
    for start in range(0, len(log_ratio), state.tile.shape[2]):
        _propose_tile(grid, state, start, 0.8 if rng.random() < 0.2 else 0.0, rng)
    for j in range(len(log_ratio)):
        log_ratio[j] = rng.standard_exponential()  # minus the log of a uniform
    _add_excess(grid, state, state.proposal, 1.0, log_ratio)
    _add_excess(grid, state, state.deviation, -1.0, log_ratio)
    for k in range(len(state.mean)):
        present, proposal = state.deviation[k], state.proposal[k]
        for j in range(len(log_ratio)):
            present[j] = proposal[j] if log_ratio[j] > 0.0 else present[j]


@kernel
def move_means(grid: Grid, state: GridState, rng: Generator) -> None:
    """Draw the means given every total: a normal with precision n P plus the prior's."""
    axes, sums, score, shift = (
        state.regression.axes,
        state.vectors[0],
        state.vectors[1],
        state.vectors[2],
    )
    size, facilities = state.deviation.shape
    fill(state.rows[0], 1.0)
    for k in range(size):
        sums[k] = dot(state.deviation[k], state.rows[0])
    fill(axes, 0.0)
    add_scaled(axes, float(facilities), state.precision)
    for k in range(size):
        axes[k, k] += grid.intercept_precision
        score[k] = dot(state.precision[k], sums) - grid.intercept_precision * state.mean[k]
    whiten_in_place(axes)
    fill(shift, 0.0)
    for k in range(size):
        add_scaled(shift, dot(axes[k], score) + rng.standard_normal(), axes[k])
    for k in range(size):
        state.mean[k] += shift[k]
        add_scaled(state.deviation[k], -shift[k], state.rows[0])


@kernel
def move_covariance(grid: Grid, state: GridState, rng: Generator) -> None:
    """Propose S from its inverse Wishart given every total, and accept on the prior's SD terms.

    P[k, k]^-power is a gamma mixture of exp(-d P[k, k] / 2), so given d it is conjugate too.
    P is left stale.
    """
    axes, rows, proposal = state.matrices[0], state.matrices[1], state.matrices[2]
    size, facilities = state.deviation.shape
    degrees = grid.det_power + facilities - size - 1
    if degrees < size:
        return
    for i in range(size):
        for m in range(i + 1):
            axes[i, m] = axes[m, i] = grid.scale[i, m] + dot(state.deviation[i], state.deviation[m])
        if grid.precision_power:
            axes[i, i] += 2.0 * rng.standard_gamma(grid.precision_power) / state.precision[i, i]
    whiten_in_place(axes)
    fill(rows, 0.0)
    for i in range(size):  # Bartlett's decomposition
        add_scaled(rows[i], np.sqrt(2.0 * rng.standard_gamma(0.5 * (degrees - i))), axes[i])
        for m in range(i + 1, size):
            add_scaled(rows[i], rng.standard_normal(), axes[m])
    sum_outer_products(rows, axes)
    invert(axes, proposal, rows)
    log_ratio = 0.0
    for k in range(size):
        new, old = proposal[k, k], state.covariance[k, k]
        log_ratio += 0.5 * (grid.sd_power * np.log(new / old) - grid.sd_precision * (new - old))
    if accepts(log_ratio, rng):
        copy(state.covariance, proposal)


@kernel
def run_grid_sweeps(
    grid: Grid,
    state: GridState,
    sweeps_per_draw: int,
    rng: Generator,
    start: int,
    stop: int,
    stride: int,
    population: Floats,
    effects: Floats,
) -> None:
    """Run draws `start` to `stop`. Those before 0 are warm-up, which tunes and records nothing."""
    for draw in range(start, stop):
        for sweep in range(sweeps_per_draw):
            # Inverting afresh keeps rounding from building up over the updates of P.
            invert(state.covariance, state.precision, state.matrices[0])
            for k in range(len(state.mean)):
                move_indicator(grid, state, k, tuning_rate(draw), rng)
            if sweep % 2:
                move_facilities(grid, state, rng)
            move_means(grid, state, rng)
            move_covariance(grid, state, rng)
        if draw >= 0:
            copy(population[draw][: len(state.mean)], state.mean)
            record_covariance(state.covariance, population[draw][len(state.mean) :])
        if draw >= 0 and draw % stride == 0:
            for j in range(effects.shape[1]):
                for k in range(effects.shape[2]):
                    effects[draw // stride, j, k] = state.deviation[k, j]
