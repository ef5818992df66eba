"""Move all of each provider's cells together, and the persistence with them.

With the stand-ins, a provider's deviations have precision A = Q x P + W, whose blocks couple only
neighbouring periods. F[t] F[t]' is period t's block, once the earlier periods are eliminated.
"""

import numpy as np
from numpy.random import Generator

from bayesprov.arrays import Floats
from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import add_scaled, copy, dot, fill, summed
from bayesprov.sampling.grid.kernels.cells import (
    add_excess,
    draw_normals,
    evaluate_tile,
    refuse,
    take,
)
from bayesprov.sampling.grid.kernels.indicator_move import copy_cells
from bayesprov.sampling.grid.kernels.lanes import (
    add_mixed,
    factor_in_place,
    solve_lower,
    solve_upper,
)
from bayesprov.sampling.grid.kernels.regressors import set_deviations
from bayesprov.sampling.grid.kernels.series import set_drift
from bayesprov.sampling.grid.kernels.state import Drift, Grid, State
from bayesprov.sampling.kernels.metropolis import acceptance, decide

_PROVIDER_ACCEPTANCE = 0.5
_SHORT_SHARE, _SHORT_STEP = 0.2, 0.6  # some proposals are shorter, for a provider that sticks
_WALK_ACCEPTANCE = 0.35


@kernel
def _eliminate_period(state: State, coupling: float, t: int) -> None:
    """Take period t - 1 out of the block and the centre of period t."""
    work, size = state.providers, len(state.precision)
    earlier, block, passed = work.factor[t - 1], work.factor[t], work.passed
    for i in range(size):
        for m in range(size):
            fill(passed[i, m], coupling * state.precision[i, m])
        solve_lower(earlier, passed[i])
        for inner in range(size):
            own, centre = passed[i, inner], work.centre[t - 1, inner]
            for m in range(i + 1):
                for lane in range(len(own)):
                    block[i, m, lane] -= own[lane] * passed[m, inner, lane]
            for lane in range(len(own)):
                work.centre[t, i, lane] -= own[lane] * centre[lane]


@kernel
def _centre_tile(grid: Grid, state: State, drift: Drift, tile: int) -> float:
    """Factor A and find the whitened centre of the deviations. Return the log Jacobian of z."""
    work, log_determinant = state.providers, 0.0
    for t in range(len(grid.times)):
        block, centre = work.factor[t], work.centre[t]
        for k in range(len(block)):
            for m in range(k + 1):
                fill(block[k, m], drift.diagonal[t] * state.precision[k, m])
            precision, location = grid.precision[k, tile, t], grid.location[k, tile, t]
            total, deviation = state.cells.total[k, tile, t], state.columns[tile, k, t]
            add_scaled(block[k, k], 1.0, precision)
            for lane in range(len(total)):
                centre[k, lane] = precision[lane] * (location[lane] - total[lane] + deviation[lane])
        if t:
            _eliminate_period(state, drift.coupling[t], t)
        log_determinant += factor_in_place(block)
        solve_lower(block, centre)
    return -0.5 * log_determinant


@kernel
def _add_next_period(state: State, coupling: float, t: int, out: Floats) -> None:
    """out += coupling inv(F[t]) P deviation[t + 1]"""
    work = state.providers
    fill(work.carry, 0.0)
    add_mixed(work.carry, coupling, state.precision, work.deviation[t + 1])
    solve_lower(work.factor[t], work.carry)
    add_scaled(out, 1.0, work.carry)


@kernel
def _propose_tile(grid: Grid, state: State, drift: Drift, tile: int, keep: float) -> None:
    """Turn the noise in `providers.deviation` into proposed cells, keeping a share of the old."""
    work, proposed, last = state.providers, state.proposed, len(grid.times) - 1
    add_scaled(work.deviation, 1.0 - keep, work.centre)
    for t in range(last, -1, -1):
        if t < last:
            _add_next_period(state, -drift.coupling[t + 1], t, work.deviation[t])
        solve_upper(work.factor[t], work.deviation[t])
    for k in range(len(state.precision)):
        total = proposed.total[k, tile]
        copy(total, state.cells.total[k, tile])
        add_scaled(total, keep - 1.0, state.columns[tile, k])
        for t in range(last + 1):
            add_scaled(total[t], 1.0, work.deviation[t, k])
        evaluate_tile(
            grid, k, tile, total, proposed.log_likelihood[k, tile], proposed.slope[k, tile]
        )


@kernel
def _take_proposal(state: State) -> None:
    copy_cells(state.cells, state.proposed)
    for k in range(len(state.precision)):
        set_deviations(state, k)


@kernel
def place_cells(grid: Grid, state: State, rng: Generator) -> None:
    """Start from a draw of the stand-ins' posterior. Far outside it, a cell could stick."""
    for tile in range(len(state.columns)):
        _centre_tile(grid, state, state.drift, tile)
        draw_normals(state.providers.deviation, 1.0, rng)
        _propose_tile(grid, state, state.drift, tile, 0.0)
    _take_proposal(state)
    state.is_placed[()] = True


@kernel
def _move_tile(grid: Grid, state: State, tile: int, rate: float, rng: Generator) -> None:
    """Propose each provider from the stand-ins' posterior, and accept on its excess."""
    move, log_ratio = state.moves.providers, state.series.log_ratio
    present, proposed = state.cells, state.proposed
    step = move.step * (_SHORT_STEP if rng.random() < _SHORT_SHARE else 1.0)
    draw_normals(state.providers.deviation, step, rng)
    _propose_tile(grid, state, state.drift, tile, np.sqrt(1.0 - step * step))
    fill(log_ratio, 0.0)
    for k in range(len(state.precision)):
        for cells, sign in ((proposed, 1.0), (present, -1.0)):
            total, log_likelihood = cells.total[k, tile], cells.log_likelihood[k, tile]
            add_excess(grid, k, tile, total, log_likelihood, sign, log_ratio)
    refused = state.series.refused[: refuse(move, log_ratio, state.series.refused, rng)]
    for k in range(len(state.precision)):
        total, deviation = present.total[k, tile], state.columns[tile, k]
        add_scaled(deviation, -1.0, total)
        take(total, proposed.total[k, tile], refused)
        take(present.log_likelihood[k, tile], proposed.log_likelihood[k, tile], refused)
        take(present.slope[k, tile], proposed.slope[k, tile], refused)
        add_scaled(deviation, 1.0, total)
    accepted = 1.0 - len(refused) / len(log_ratio)
    change = np.exp(rate / len(state.columns) * (accepted - _PROVIDER_ACCEPTANCE))
    move.step = min(move.step * change, 1.0)


@kernel
def _drift_density(state: State, drift: Drift) -> float:
    """Return the log density of `providers.deviation` given S, as far as the drift changes it."""
    work, density = state.providers, 0.0
    innovation = work.carry
    for t in range(len(work.deviation)):
        copy(innovation, work.deviation[t])
        if t:
            add_scaled(innovation, -drift.carried[t], work.deviation[t - 1])
        square = 0.0
        for i in range(len(innovation)):
            for m in range(i + 1):
                product = state.precision[i, m] * dot(innovation[i], innovation[m])
                square += product if m == i else 2.0 * product
        density -= 0.5 * (square / drift.fresh[t] + innovation.size * np.log(drift.fresh[t]))
    return density


@kernel
def _whiten_tile(state: State, tile: int) -> float:
    """Write a centred tile's z, and return its `_drift_density`."""
    work, size, periods = state.providers, len(state.precision), len(state.drift.fresh)
    for t in range(periods):
        for k in range(size):
            copy(work.deviation[t, k], state.columns[tile, k, t])
    for t in range(periods):
        whitened, block, deviation = work.whitened[tile, t], work.factor[t], work.deviation[t]
        for i in range(size):
            for lane in range(whitened.shape[1]):
                whitened[i, lane] = deviation[i, lane] / block[i, i, lane] - work.centre[t, i, lane]
            for m in range(i + 1, size):
                for lane in range(whitened.shape[1]):
                    whitened[i, lane] += block[m, i, lane] * deviation[m, lane]
        if t + 1 < periods:
            _add_next_period(state, state.drift.coupling[t + 1], t, whitened)
    return _drift_density(state, state.drift)


@kernel
def _uniform_prior(log_odds: float) -> float:
    return -np.log1p(np.exp(log_odds)) - np.log1p(np.exp(-log_odds))


@kernel
def propose_persistence(grid: Grid, state: State, log_odds: float) -> float:
    """Place the proposed cells with z held, and return the exact log density there."""
    drift, density = state.proposed_drift, _uniform_prior(log_odds)
    set_drift(drift, grid.times, log_odds)
    for tile in range(len(state.columns)):
        density += _centre_tile(grid, state, drift, tile)
        copy(state.providers.deviation, state.providers.whitened[tile])
        _propose_tile(grid, state, drift, tile, 0.0)
        density += _drift_density(state, drift)
    return density + summed(state.proposed.log_likelihood)


@kernel
def move_providers(grid: Grid, state: State, walks: int, rate: float, rng: Generator) -> None:
    """Move each provider, as nothing else can if S is nearly singular. Then the persistence."""
    present, move = state.drift.log_odds.item(), state.moves.persistence
    density = _uniform_prior(present)
    for tile in range(len(state.columns)):
        density += _centre_tile(grid, state, state.drift, tile)
        _move_tile(grid, state, tile, rate, rng)
        if walks:
            density += _whiten_tile(state, tile)
    density += summed(state.cells.log_likelihood)
    for _ in range(walks):
        step = move.step * (0.5 + rng.random())  # no proposal is wasted on a step near zero
        log_odds = present + (step if rng.random() < 0.5 else -step)
        reached = propose_persistence(grid, state, log_odds)
        move.step *= np.exp(rate * (acceptance(reached - density) - _WALK_ACCEPTANCE))
        if decide(move, reached - density, rng):
            density, present = reached, log_odds
            set_drift(state.drift, grid.times, log_odds)
            _take_proposal(state)
