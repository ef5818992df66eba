"""Run the tree sampler's moves in turn, and record the draws."""

import numpy as np
from numpy.random import Generator

from bayesprov.arrays import Floats
from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import copy
from bayesprov.sampling.kernels.covariance import multiply_by_transpose, record_covariance
from bayesprov.sampling.kernels.dispersion import DISPERSION_MOVES, shape_of
from bayesprov.sampling.kernels.metropolis import LOCAL_SHARE, tuning_rate
from bayesprov.sampling.kernels.simd import LANES
from bayesprov.sampling.tree.kernels.crossing import redraw_splits
from bayesprov.sampling.tree.kernels.density import (
    follow_coefficients,
    residual_precision,
    spread_density,
    update_excess,
    update_totals,
)
from bayesprov.sampling.tree.kernels.level_move import move_level
from bayesprov.sampling.tree.kernels.regression_moves import move_coefficients, move_shape
from bayesprov.sampling.tree.kernels.spread import log_persistence
from bayesprov.sampling.tree.kernels.spread_moves import move_spread, move_spread_guided
from bayesprov.sampling.tree.kernels.state import Model, State, Tree

_LEAST_GUIDED, _GUIDED_PER_REFUSAL = 0.03, 2.5  # give the share of sweeps with a guided move
# Given the splits, totals move only part of the way. Splits that overshoot make up for it.
_OVERSHOOT = 0.7


@kernel
def _record_population(model: Model, state: State, out: Floats) -> None:
    """Write the parameters in the order of `Target.population_sizes`, but for the coefficients'."""
    tree, work, x = model.tree, state.spread_work, model.data.covariates
    slots, strata = state.total.shape[1], len(work.strata_slope)
    # Fixed effects sum to zero, so beside them the intercept is the mean of their totals.
    level = model.prior.first_free - 1
    for k in range(slots):
        total, units = 0.0, 0
        for tile in range(tree.first_tile[level], tree.first_tile[level + 1]):
            units += tree.used[tile]
            for lane in range(tree.used[tile]):
                total += state.total[tile, k, lane]
        out[k] = total / units
    at = slots + len(x.group) + len(x.plain)
    copy(out[slots:at], state.coefficients.position)
    for level in range(model.prior.first_free, len(state.up.cholesky)):
        multiply_by_transpose(work.of_strata[level], work.strata_covariance)
        record_covariance(work.strata_covariance, out[at:])
        at += strata * (strata + 1) // 2
        if slots > strata:
            out[at] = np.exp(log_persistence(model, state, level))
            at += 1
    if model.dispersion.has_residual_sd:
        out[at] = np.exp(state.spread.position[-1])
    if model.dispersion.has_shape:
        out[at] = shape_of(state.log_overdispersion[0])


@kernel
def _record_effects(tree: Tree, total: Floats, intercept: Floats, out: Floats) -> None:
    """Write each unit's total less its parent's, level after level."""
    unit = 0
    for tile in range(1, len(tree.used)):
        for lane in range(tree.used[tile]):
            above, above_lane = tree.parent[tile, lane] // LANES, tree.parent[tile, lane] % LANES
            for k in range(total.shape[1]):
                parent = total[above, k, above_lane] if above else intercept[k]
                out[unit, k] = total[tile, k, lane] - parent
            unit += 1


@kernel
def _sweep(model: Model, state: State, rate: float, rng: Generator) -> None:
    """Make every move once. The totals are up to date before and after."""
    if len(state.split):
        scale, noise = residual_precision(model, state), np.sqrt(1.0 - _OVERSHOOT**2)
        redraw_splits(model, state, scale, -_OVERSHOOT, noise, rng)
    for level in range(1, len(state.up.cholesky)):
        move_level(model, state, level, LOCAL_SHARE, rng)
        if level < model.prior.first_free:
            # Only its wide prior bounds the fixed effect of a provider with no events.
            move_level(model, state, level, 1.0, rng)
    # The guided move serves as often as warm-up found the stand-in wanting.
    guided_share = _LEAST_GUIDED + _GUIDED_PER_REFUSAL * state.moves.tuning.refusals
    if not model.is_quadratic and rng.random() < guided_share:
        move_spread_guided(model, state, rate, rng)
    has_score = move_spread(model, state, rate, rng)
    if len(state.coefficients.position):
        if not has_score:
            update_excess(model, state, True)
        move_coefficients(model, state, rate, rng)
    for _ in range(DISPERSION_MOVES if model.dispersion.has_shape else 0):
        move_shape(model, state, rate, rng)
    update_totals(model, state)


@kernel
def run_sweeps(
    model: Model,
    state: State,
    rng: Generator,
    start: int,
    stop: int,
    stride: int,
    population: Floats,
    effects: Floats,
) -> None:
    """Run sweeps `start` to `stop`. Those before 0 are warm-up, which tunes and records nothing."""
    if not state.moves.tuning.has_begun:
        spread_density(model, state)
        follow_coefficients(model, state)
        state.moves.tuning.has_begun = 1.0
    for sweep in range(start, stop):
        _sweep(model, state, tuning_rate(sweep), rng)
        if sweep >= 0:
            _record_population(model, state, population[sweep])
            if sweep % stride == 0:
                _record_effects(
                    model.tree, state.total, population[sweep], effects[sweep // stride]
                )
