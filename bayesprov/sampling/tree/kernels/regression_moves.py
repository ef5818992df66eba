"""Move the coefficients, and a negative binomial's shape."""

from numpy.random import Generator

from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import copy, summed
from bayesprov.sampling.kernels.dispersion import dispersion_density
from bayesprov.sampling.kernels.leapfrog import QUARTER_TURN, drift, kick, kinetic_energy, launch
from bayesprov.sampling.kernels.metropolis import decide, propose_number, track_number, tune
from bayesprov.sampling.tree.kernels.density import (
    coefficient_density,
    follow_coefficients,
    update_excess,
)
from bayesprov.sampling.tree.kernels.state import Model, State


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
def move_shape(model: Model, state: State, rate: float, rng: Generator) -> None:
    """Move the log overdispersion, with the totals held."""
    move, old = state.moves.shape, state.log_overdispersion[0]
    new, log_ratio = propose_number(move, old, rng)
    log_ratio -= summed(state.excess) + dispersion_density(model.dispersion, old)
    copy(state.old_excess, state.excess)
    state.log_overdispersion[0] = new
    update_excess(model, state, False)
    log_ratio += summed(state.excess) + dispersion_density(model.dispersion, new)
    if not decide(move, log_ratio, rng):
        state.log_overdispersion[0] = old
        copy(state.excess, state.old_excess)
    track_number(move, state.log_overdispersion[0], rate)
