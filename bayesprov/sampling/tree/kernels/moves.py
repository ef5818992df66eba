"""The moves of the tree sampler: propose from the stand-in, accept on the excess."""

import numpy as np
from numpy.random import Generator

from bayesprov.arrays import Floats
from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import add_scaled, copy, fill, summed
from bayesprov.families.kernels import IDENTITY
from bayesprov.sampling.kernels.hamiltonian import (
    LOCAL_SHARE,
    QUARTER_TURN,
    acceptance,
    accepts,
    drift,
    kick,
    kinetic_energy,
    launch,
    tune,
)
from bayesprov.sampling.kernels.likelihood import Terms
from bayesprov.sampling.tree.kernels.density import (
    StandIn,
    State,
    TreePrior,
    coefficient_density,
    residual_precision,
    spread_density,
    update_coefficients,
    update_excess,
)
from bayesprov.sampling.tree.kernels.excess_gradient import excess_gradient
from bayesprov.sampling.tree.kernels.messages import Tree, integrate_linear


@kernel
def _propose_units(
    tree: Tree, state: State, level: int, local_share: float, log_ratio: Floats, rng: Generator
) -> None:
    """Draw each unit's z afresh, or take a random-walk step, whose ratio has the normal density."""
    whitened, strata = state.whitened, state.whitened.shape[1]
    for tile in range(tree.first_tile[level], tree.first_tile[level + 1]):
        for lane in range(tree.used[tile]):
            local = rng.random() < local_share
            for k in range(strata):
                old, new = whitened[tile, k, lane], rng.standard_normal()
                if local:
                    new = old + 1.5 / np.sqrt(strata) * new
                    log_ratio[tile, lane] += 0.5 * (old * old - new * new)
                whitened[tile, k, lane] = new


@kernel
def move_level(
    terms: Terms,
    tree: Tree,
    stand_in: StandIn,
    state: State,
    level: int,
    local_share: float,
    rng: Generator,
) -> None:
    """Move a level's units, all other z held. Each is accepted on the excess of its own leaves."""
    old_whitened, old_excess, log_ratio = state.cells[2], state.units[0], state.units[1]
    first, last, tiles = tree.first_tile[level], tree.first_tile[level + 1], len(tree.used)
    copy(old_whitened, state.whitened)
    copy(old_excess, state.excess)
    fill(log_ratio, 0.0)
    _propose_units(tree, state, level, local_share, log_ratio, rng)
    if terms.link != IDENTITY:
        update_excess(terms, tree, stand_in, state, state.score[:0])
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
def _glide(
    terms: Terms,
    tree: Tree,
    prior: TreePrior,
    stand_in: StandIn,
    state: State,
    angle: float,
    steps: int,
) -> float:
    """Follow the stand-in's marginal, whose gradient is up to date, and return its last value."""
    particle, density = state.spread, 0.0
    for _ in range(steps):
        kick(particle, particle.gradient, angle)
        drift(particle, angle)
        density = spread_density(terms, tree, prior, stand_in, state)
        kick(particle, particle.gradient, angle)
    return density


@kernel
def wander(
    terms: Terms,
    tree: Tree,
    prior: TreePrior,
    stand_in: StandIn,
    state: State,
    paths: int,
    rate: float,
    rng: Generator,
) -> None:
    """Move the spread on the stand-in's marginal. Repeats of one reversible step are reversible."""
    particle = state.spread
    density = spread_density(terms, tree, prior, stand_in, state)
    for _ in range(paths):
        angle, steps = launch(particle, QUARTER_TURN * (1.0 + 0.5 * rng.random()), rng)
        energy = kinetic_energy(particle) - density
        proposed = _glide(terms, tree, prior, stand_in, state, angle, steps)
        log_ratio = energy + proposed - kinetic_energy(particle)
        tune(particle.angle, log_ratio, rate)
        if accepts(log_ratio, rng):
            density = proposed
        else:
            copy(particle.position, particle.start)
            spread_density(terms, tree, prior, stand_in, state)


@kernel
def move_spread(
    terms: Terms,
    tree: Tree,
    prior: TreePrior,
    stand_in: StandIn,
    state: State,
    rate: float,
    rng: Generator,
) -> bool:
    """Wander, then accept on the excess with the units' z held, as the marginal cancels.

    Return whether the score is up to date.
    """
    particle, origin, old_excess = state.spread, state.spreads[0], state.units[0]
    copy(origin, particle.position)
    # More paths pay where a pass over the data costs far more than one over the tree.
    paths = min(max(len(terms.weight) // (4 * state.up.root.size), 3), 6)
    wander(
        terms, tree, prior, stand_in, state, 1 if rng.random() < LOCAL_SHARE else paths, rate, rng
    )
    if terms.link == IDENTITY:
        return False
    copy(old_excess, state.excess)
    log_ratio = -summed(state.excess)
    update_excess(terms, tree, stand_in, state, state.score)
    log_ratio += summed(state.excess)
    state.refusals[0] += min(rate, 0.05) * (1.0 - acceptance(log_ratio) - state.refusals[0])
    if accepts(log_ratio, rng):
        return True
    copy(particle.position, origin)
    copy(state.excess, old_excess)
    spread_density(terms, tree, prior, stand_in, state)
    return False


@kernel
def move_spread_guided(
    terms: Terms,
    tree: Tree,
    prior: TreePrior,
    stand_in: StandIn,
    state: State,
    rate: float,
    rng: Generator,
) -> None:
    """Move the spread on its exact density with the units' z held, leaving the messages stale.

    The costly excess kicks only between stretches of path along the stand-in's marginal. Together
    they carry past the mode given z, which undoes some of the drag of z on the spread.
    """
    particle, pull, old_excess = state.spread, state.spreads[1], state.units[0]
    excess_gradient(terms, tree, prior, stand_in, state, pull)
    copy(old_excess, state.excess)
    density = spread_density(terms, tree, prior, stand_in, state) + summed(state.excess)
    angle, steps = launch(
        particle, min(state.guided_turn[0], 1.0) * (0.6 + 0.6 * rng.random()), rng
    )
    energy, turn = kinetic_energy(particle) - density, min(angle * steps, QUARTER_TURN)
    # Some paths are long, since the stand-in understates the tail of an SD that may be near 0.
    length = 6.0 if rng.random() < 0.2 else 1.8
    for _ in range(min(int(length / min(state.guided_turn[0], 1.0) + 0.5), 16)):
        kick(particle, pull, turn)
        density = _glide(terms, tree, prior, stand_in, state, angle, steps)
        excess_gradient(terms, tree, prior, stand_in, state, pull)
        kick(particle, pull, turn)
    log_ratio = energy + density + summed(state.excess) - kinetic_energy(particle)
    tune(state.guided_turn, log_ratio + 0.15, rate)  # kicks are dear, so accept less often
    if not accepts(log_ratio, rng):
        copy(particle.position, particle.start)
        copy(state.excess, old_excess)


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
    particle, old_excess = state.coefficients, state.units[0]
    scale = residual_precision(terms, state)
    copy(old_excess, state.excess)
    density = coefficient_density(terms, tree, prior, stand_in, state)
    angle, steps = launch(particle, QUARTER_TURN, rng)
    log_ratio = kinetic_energy(particle) - density
    for _ in range(steps):
        kick(particle, particle.gradient, angle)
        drift(particle, angle)
        update_coefficients(terms, stand_in, state)
        integrate_linear(tree, state.up, state.linear, scale)
        update_excess(terms, tree, stand_in, state, state.score)
        density = coefficient_density(terms, tree, prior, stand_in, state)
        kick(particle, particle.gradient, angle)
    log_ratio += density - kinetic_energy(particle)
    tune(particle.angle, log_ratio, rate)
    if not accepts(log_ratio, rng):
        copy(particle.position, particle.start)
        copy(state.excess, old_excess)
        update_coefficients(terms, stand_in, state)
        integrate_linear(tree, state.up, state.linear, scale)
