"""One sweep of the tree sampler: propose from the stand-in, accept on the excess."""

import numpy as np
from numpy.random import Generator

from bayesprov.data.design import Floats
from bayesprov.sampling.kernels.compiled import kernel
from bayesprov.sampling.kernels.covariance import record_covariance
from bayesprov.sampling.kernels.density import (
    StandIn,
    State,
    TreePrior,
    coefficient_density,
    spread_density,
    total_excess,
    update_coefficients,
    update_excess,
)
from bayesprov.sampling.kernels.hamiltonian import (
    QUARTER_TURN,
    accepts,
    drift,
    kick,
    kinetic_energy,
    launch,
    tune,
    tuning_rate,
)
from bayesprov.sampling.kernels.likelihood import Terms
from bayesprov.sampling.kernels.links import IDENTITY
from bayesprov.sampling.kernels.tree import Tree, descend
from bayesprov.sampling.kernels.vectors import add_scaled, copy, fill

# A stand-in's tail is too light for a cell with no events, and fresh draws alone would stick
# there. So this share of proposals are short steps from where the chain stands.
_LOCAL_SHARE = 0.1


@kernel
def _propose_units(tree: Tree, state: State, level: int, log_ratio: Floats, rng: Generator) -> None:
    """Draw each unit's z afresh, or take a random-walk step, whose ratio has the normal density."""
    whitened, strata = state.whitened, state.whitened.shape[1]
    for tile in range(tree.first_tile[level], tree.first_tile[level + 1]):
        for lane in range(tree.used[tile]):
            local = rng.random() < _LOCAL_SHARE
            for k in range(strata):
                old, new = whitened[tile, k, lane], rng.standard_normal()
                if local:
                    new = old + 1.5 / np.sqrt(strata) * new
                    log_ratio[tile, lane] += 0.5 * (old * old - new * new)
                whitened[tile, k, lane] = new


@kernel
def move_level(
    terms: Terms, tree: Tree, stand_in: StandIn, state: State, level: int, rng: Generator
) -> None:
    """Move a level's units, all other z held. Each is accepted on the excess of its own leaves."""
    old_whitened, old_excess, log_ratio = state.cells[2], state.units[0], state.units[1]
    first, last, tiles = tree.first_tile[level], tree.first_tile[level + 1], len(tree.used)
    copy(old_whitened, state.whitened)
    copy(old_excess, state.excess)
    fill(log_ratio, 0.0)
    _propose_units(tree, state, level, log_ratio, rng)
    if terms.link != IDENTITY:
        update_excess(terms, tree, stand_in, state, state.slope[:0])
    add_scaled(log_ratio, 1.0, state.excess)
    add_scaled(log_ratio, -1.0, old_excess)
    for tile in range(tiles - 1, last - 1, -1):
        for lane in range(tree.used[tile]):
            log_ratio.flat[tree.parent[tile, lane]] += log_ratio[tile, lane]
    accepted = log_ratio
    for tile in range(first, tiles):
        for lane in range(tree.used[tile]):
            if tile < last:
                accepted[tile, lane] = accepts(log_ratio[tile, lane], rng)
            else:
                accepted[tile, lane] = accepted.flat[tree.parent[tile, lane]]
            if not accepted[tile, lane]:
                state.excess[tile, lane] = old_excess[tile, lane]
                for k in range(old_whitened.shape[1]):
                    state.whitened[tile, k, lane] = old_whitened[tile, k, lane]


@kernel
def move_spread(
    terms: Terms,
    tree: Tree,
    prior: TreePrior,
    stand_in: StandIn,
    state: State,
    rate: float,
    rng: Generator,
) -> None:
    """Move the covariances on the stand-in's marginal, then accept on the excess with z held.

    Repeats of one reversible step are reversible, so the marginal cancels from the ratio.
    """
    particle, old_excess = state.spread, state.units[0]
    copy(state.origin, particle.position)
    local = rng.random() < _LOCAL_SHARE
    density = spread_density(terms, tree, prior, stand_in, state)
    for _ in range(1 if local else 2):
        angle, steps = launch(particle, QUARTER_TURN * (rng.random() if local else 1.0), rng)
        log_ratio = kinetic_energy(particle) - density
        for _ in range(steps):
            kick(particle, angle)
            drift(particle, angle)
            density = spread_density(terms, tree, prior, stand_in, state)
            kick(particle, angle)
        log_ratio += density - kinetic_energy(particle)
        tune(particle, log_ratio, rate)
        if not accepts(log_ratio, rng):
            copy(particle.position, particle.start)
            density = spread_density(terms, tree, prior, stand_in, state)
    if terms.link == IDENTITY:
        return
    copy(old_excess, state.excess)
    log_ratio = -total_excess(state)
    update_excess(terms, tree, stand_in, state, state.slope[:0])
    if not accepts(log_ratio + total_excess(state), rng):
        copy(particle.position, state.origin)
        copy(state.excess, old_excess)
        spread_density(terms, tree, prior, stand_in, state)


@kernel
def move_coefficients(
    terms: Terms,
    tree: Tree,
    prior: TreePrior,
    stand_in: StandIn,
    state: State,
    rate: float,
    rng: Generator,
) -> None:
    """Move the coefficients on their exact density with z held, so that the effects follow."""
    particle = state.coefficients
    density = coefficient_density(terms, tree, prior, stand_in, state)
    angle, steps = launch(particle, QUARTER_TURN, rng)
    log_ratio = kinetic_energy(particle) - density
    for _ in range(steps):
        kick(particle, angle)
        drift(particle, angle)
        update_coefficients(terms, stand_in, state)
        density = coefficient_density(terms, tree, prior, stand_in, state)
        kick(particle, angle)
    log_ratio += density - kinetic_energy(particle)
    tune(particle, log_ratio, rate)
    if not accepts(log_ratio, rng):
        copy(particle.position, particle.start)
        update_coefficients(terms, stand_in, state)
        coefficient_density(terms, tree, prior, stand_in, state)


@kernel
def _record_population(terms: Terms, tree: Tree, prior: TreePrior, state: State, out: Floats) -> None:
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
        record_covariance(state.up.cholesky[level], out[at:])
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
        for level in range(len(state.up.cholesky)):
            move_level(terms, tree, stand_in, state, level, rng)
        if len(state.spread.position):
            move_spread(terms, tree, prior, stand_in, state, rate, rng)
        if len(state.coefficients.position):
            move_coefficients(terms, tree, prior, stand_in, state, rate, rng)
        if sweep >= 0:
            descend(tree, state.up, state.whitened, 1.0, state.total)
            _record_population(terms, tree, prior, state, population[sweep])
            if sweep % stride == 0:
                _record_effects(tree, state.total, population[sweep], effects[sweep // stride])
