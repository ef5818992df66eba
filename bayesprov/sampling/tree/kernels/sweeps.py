"""Run the tree sampler's moves in turn, and record the draws."""

import numpy as np
from numpy.random import Generator

from bayesprov.arrays import Floats
from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import copy, fill
from bayesprov.families.kernels import IDENTITY
from bayesprov.sampling.kernels.covariance import multiply_by_transpose, record_covariance
from bayesprov.sampling.kernels.hamiltonian import LOCAL_SHARE, tuning_rate
from bayesprov.sampling.kernels.likelihood import Terms
from bayesprov.sampling.tree.kernels.density import StandIn, State, TreePrior, update_excess
from bayesprov.sampling.tree.kernels.messages import Tree, descend
from bayesprov.sampling.tree.kernels.moves import (
    move_coefficients,
    move_level,
    move_spread,
    move_spread_guided,
)


@kernel
def _record_population(
    terms: Terms, tree: Tree, prior: TreePrior, state: State, out: Floats
) -> None:
    """Write intercepts, coefficients, each free level's SDs and correlations, any residual SD."""
    strata, coefficient = state.total.shape[1], state.coefficients.position
    # Fixed effects sum to zero, so beside them the intercept is the mean of their totals.
    level, units = prior.first_free - 1, 0
    fill(out, 0.0)
    for tile in range(tree.first_tile[level], tree.first_tile[level + 1]):
        units += tree.used[tile]
        for k in range(strata):
            for lane in range(tree.used[tile]):
                out[k] += state.total[tile, k, lane]
    for k in range(strata):
        out[k] /= units
    at = strata + len(coefficient)
    copy(out[strata:at], coefficient)
    for level in range(prior.first_free, len(state.up.cholesky)):
        multiply_by_transpose(state.up.cholesky[level], state.matrices[0])
        record_covariance(state.matrices[0], out[at:])
        at += strata * (strata + 1) // 2
    if terms.link == IDENTITY:
        out[at] = np.exp(state.spread.position[-1])


@kernel
def _record_effects(tree: Tree, total: Floats, intercept: Floats, out: Floats) -> None:
    """Write each unit's total less its parent's, level after level."""
    unit = 0
    for tile in range(1, len(tree.used)):
        for lane in range(tree.used[tile]):
            above, above_lane = tree.parent_tile[tile, lane], tree.parent_lane[tile, lane]
            for k in range(total.shape[1]):
                parent = total[above, k, above_lane] if above else intercept[k]
                out[unit, k] = total[tile, k, lane] - parent
            unit += 1


@kernel
def run_sweeps(
    terms: Terms,
    tree: Tree,
    prior: TreePrior,
    stand_in: StandIn,
    state: State,
    rng: Generator,
    start: int,
    stop: int,
    stride: int,
    population: Floats,
    effects: Floats,
) -> None:
    """Run sweeps `start` to `stop`. Those before 0 are warm-up, which tunes and records nothing."""
    for sweep in range(start, stop):
        rate = tuning_rate(sweep)
        for level in range(1, len(state.up.cholesky)):
            move_level(terms, tree, stand_in, state, level, LOCAL_SHARE, rng)
            if level < prior.first_free and terms.link != IDENTITY:
                # Only its wide prior bounds the fixed effect of a provider with no events.
                move_level(terms, tree, stand_in, state, level, 1.0, rng)
        # The guided move serves as often as warm-up found the stand-in wanting.
        if terms.link != IDENTITY and rng.random() < 0.03 + 2.5 * state.refusals[0]:
            move_spread_guided(terms, tree, prior, stand_in, state, rate, rng)
        has_score = move_spread(terms, tree, prior, stand_in, state, rate, rng)
        if len(state.coefficients.position):
            if not has_score:
                update_excess(terms, tree, stand_in, state, state.score)
            move_coefficients(terms, tree, prior, stand_in, state, rate, rng)
        if sweep >= 0:
            descend(tree, state.up, state.whitened, 1.0, state.total)
            _record_population(terms, tree, prior, state, population[sweep])
            if sweep % stride == 0:
                _record_effects(tree, state.total, population[sweep], effects[sweep // stride])
