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
    copy_cells,
    draw_normals,
    evaluate_tile,
    refuse,
    take,
)
from bayesprov.sampling.grid.kernels.lanes import (
    dot_lanes,
    factor_in_place,
    mix,
    solve_lower,
    solve_upper,
)
from bayesprov.sampling.grid.kernels.regressors import set_deviations
from bayesprov.sampling.grid.kernels.series import set_drift
from bayesprov.sampling.grid.kernels.state import Drift, Grid, State
from bayesprov.sampling.kernels.metropolis import acceptance, decide
from bayesprov.sampling.kernels.simd import get, put, splat

_PROVIDER_ACCEPTANCE = 0.5
_SHORT_SHARE, _SHORT_STEP = 0.2, 0.6  # some proposals are shorter, for a provider that sticks
_WALK_ACCEPTANCE = 0.35


@kernel
def _eliminate_period(state: State, coupling: float, group: int, t: int) -> None:
    """Take period t - 1 out of the block and the centre of period t."""
    work, size = state.providers, len(state.precision)
    earlier, block, passed = work.factor[group, t - 1], work.factor[group, t], work.passed
    centre, earlier_centre = work.centre[group, t], work.centre[group, t - 1]
    for m in range(size):
        for i in range(size):
            rest = coupling * state.precision[i, m] - dot_lanes(earlier[m], passed[i], m)
            put(passed, i, m, rest * get(earlier, m, m))
    for i in range(size):
        put(centre, i, get(centre, i) - dot_lanes(passed[i], earlier_centre, size))
        for m in range(i + 1):
            put(block, i, m, get(block, i, m) - dot_lanes(passed[i], passed[m], size))


@kernel
def _centre_tile(grid: Grid, state: State, drift: Drift, tile: int) -> float:
    """Factor A and find the whitened centre of the deviations. Return the log Jacobian of z."""
    work, groups, log_determinant = state.providers, len(state.providers.centre), 0.0
    for group in range(groups):
        for t in range(len(grid.times)):
            block, centre, at = work.factor[group, t], work.centre[group, t], t * groups + group
            for k in range(len(block)):
                for m in range(k + 1):
                    put(block, k, m, splat(drift.diagonal[t] * state.precision[k, m]))
                precision = get(grid.precision[k, tile], at)
                predicted = get(state.cells.total[k, tile], at) - get(state.columns[tile, k], at)
                put(block, k, k, get(block, k, k) + precision)
                put(centre, k, precision * (get(grid.location[k, tile], at) - predicted))
            if t:
                _eliminate_period(state, drift.coupling[t], group, t)
            log_determinant += factor_in_place(block)
            solve_lower(block, centre)
    return -0.5 * log_determinant


@kernel
def _add_next_period(state: State, coupling: float, group: int, t: int, out: Floats) -> None:
    """out += coupling inv(F[t]) P deviation[t + 1]"""
    work = state.providers
    mix(work.carry, coupling, state.precision, work.deviation[group, t + 1])
    solve_lower(work.factor[group, t], work.carry)
    add_scaled(out, 1.0, work.carry)


@kernel
def _propose_tile(grid: Grid, state: State, drift: Drift, tile: int, keep: float) -> None:
    """Turn the noise in `providers.deviation` into proposed cells, keeping a share of the old."""
    work, new, last = state.providers, state.proposed, len(grid.times) - 1
    add_scaled(work.deviation, 1.0 - keep, work.centre)
    for group in range(len(work.centre)):
        for t in range(last, -1, -1):
            deviation, at = work.deviation[group, t], t * len(work.centre) + group
            if t < last:
                _add_next_period(state, -drift.coupling[t + 1], group, t, deviation)
            solve_upper(work.factor[group, t], deviation)
            for k in range(len(deviation)):
                change = get(deviation, k) + (keep - 1.0) * get(state.columns[tile, k], at)
                put(new.total[k, tile], at, get(state.cells.total[k, tile], at) + change)
    for k in range(len(state.precision)):
        value, slope = new.log_likelihood[k, tile], new.slope[k, tile]
        evaluate_tile(grid, state, k, tile, new.total[k, tile], value, slope)


@kernel
def _take_proposal(state: State) -> None:
    copy_cells(state.cells, state.proposed)
    for k in range(len(state.precision)):
        set_deviations(state, k)


@kernel
def place_cells(grid: Grid, state: State, noise: float, rng: Generator) -> None:
    """Put the cells at a draw of the stand-ins' posterior, or with no `noise` at its mean."""
    for tile in range(len(state.columns)):
        _centre_tile(grid, state, state.drift, tile)
        draw_normals(state.providers.deviation, noise, rng)
        _propose_tile(grid, state, state.drift, tile, 0.0)
    _take_proposal(state)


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
    innovation, pull = work.carry, work.passed[0]
    for deviation in work.deviation:
        for t in range(len(deviation)):
            copy(innovation, deviation[t])
            if t:
                add_scaled(innovation, -drift.carried[t], deviation[t - 1])
            mix(pull, 1.0 / drift.fresh[t], state.precision, innovation)
            density -= 0.5 * (dot(pull, innovation) + innovation.size * np.log(drift.fresh[t]))
    return density


@kernel
def _whiten_tile(state: State, tile: int) -> float:
    """Write a centred tile's z, and return its `_drift_density`."""
    work, size, last = state.providers, len(state.precision), len(state.drift.fresh) - 1
    for group in range(len(work.centre)):
        for t in range(last, -1, -1):
            whitened, block = work.whitened[tile, group, t], work.factor[group, t]
            deviation, centre = work.deviation[group, t], work.centre[group, t]
            for i in range(size - 1, -1, -1):
                put(deviation, i, get(state.columns[tile, i], t * len(work.centre) + group))
                entry = get(deviation, i) / get(block, i, i) - get(centre, i)
                for m in range(i + 1, size):
                    entry += get(block, m, i) * get(deviation, m)
                put(whitened, i, entry)
            if t < last:
                _add_next_period(state, state.drift.coupling[t + 1], group, t, whitened)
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
