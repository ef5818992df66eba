"""Move the coefficients, and a negative binomial's shape."""

import numpy as np
from numpy.random import Generator

from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import copy, summed
from bayesprov.families.kernels import log_shape_terms
from bayesprov.sampling.kernels.leapfrog import QUARTER_TURN, drift, kick, kinetic_energy, launch
from bayesprov.sampling.kernels.metropolis import decide, tune
from bayesprov.sampling.tree.kernels.density import (
    coefficient_density,
    current_shape,
    follow_coefficients,
    update_excess,
)
from bayesprov.sampling.tree.kernels.state import Model, State

_WALK_SHARE = 0.15  # of proposals for the shape that are centred where the chain stands
_FORGETTING = 0.1  # the fastest that warm-up forgets where the shape has been


@kernel
def move_coefficients(model: Model, state: State, rate: float, rng: Generator) -> None:
    """Move the coefficients on their exact density with z held, so that the effects follow."""
    particle, move = state.coefficients, state.moves.coefficients
    density = coefficient_density(model, state)
    angle, steps = launch(particle, move.step, QUARTER_TURN, rng)
    log_ratio = kinetic_energy(particle) - density
    for _ in range(steps):
        kick(particle, particle.gradient, angle)
        drift(particle, angle)
        follow_coefficients(model, state)
        density = coefficient_density(model, state)
        kick(particle, particle.gradient, angle)
    log_ratio += density - kinetic_energy(particle)
    tune(move, log_ratio, rate)
    if not decide(move, log_ratio, rng):
        copy(particle.position, particle.start)
        follow_coefficients(model, state)


@kernel
def shape_density(model: Model, state: State) -> float:
    """Return the log overdispersion's log density, but for its part in the excess."""
    counts, log_value = model.dispersion, state.overdispersion.log
    log_prior = log_value - 0.5 * model.prior.dispersion_precision * np.exp(2.0 * log_value)
    return log_prior + log_shape_terms(counts.counts, counts.frequencies, current_shape(state))


@kernel
def move_shape(model: Model, state: State, rate: float, rng: Generator) -> None:
    """Propose the log overdispersion from a t with two degrees of freedom, with the totals held."""
    move, tuning, old = state.moves.shape, state.moves.tuning, state.overdispersion.log
    uniform = rng.random()
    jump = (2.0 * uniform - 1.0) / np.sqrt(2.0 * uniform * (1.0 - uniform))
    log_ratio = -summed(state.excess) - shape_density(model, state)
    if rng.random() < _WALK_SHARE:
        state.overdispersion.log += move.step * jump
    else:
        state.overdispersion.log = tuning.overdispersion_centre + move.step * jump
        back = (old - tuning.overdispersion_centre) / move.step
        log_ratio += 1.5 * np.log((2.0 + jump * jump) / (2.0 + back * back))
    copy(state.old_excess, state.excess)
    update_excess(model, state, False)
    if not decide(move, log_ratio + summed(state.excess) + shape_density(model, state), rng):
        state.overdispersion.log = old
        copy(state.excess, state.old_excess)
    distance = state.overdispersion.log - tuning.overdispersion_centre
    tuning.overdispersion_centre += min(rate, _FORGETTING) * distance
    move.step += min(rate, _FORGETTING) * (abs(distance) - move.step)
