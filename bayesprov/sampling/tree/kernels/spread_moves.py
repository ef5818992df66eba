"""Move the spread: the intercepts, the covariances, and any persistences and residual SD."""

from numpy.random import Generator

from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import copy, summed
from bayesprov.sampling.kernels.leapfrog import QUARTER_TURN, drift, kick, kinetic_energy, launch
from bayesprov.sampling.kernels.metropolis import LOCAL_SHARE, acceptance, decide, tune
from bayesprov.sampling.tree.kernels.density import spread_density, update_excess
from bayesprov.sampling.tree.kernels.excess_gradient import excess_gradient
from bayesprov.sampling.tree.kernels.state import Model, State

_EXTRA_TURN = 0.5  # a path on the marginal goes up to this share past a quarter turn
_COLUMNS_PER_PASS = 12  # plain covariates whose score costs as much as the rest of a pass
_REFUSAL_RATE = 0.05  # how fast warm-up forgets earlier refusals
_SHORTEST_STRETCH, _STRETCH_RANGE = 0.6, 0.6  # of the guided move's step, between kicks
_USUAL_LENGTH, _LONG_LENGTH, _LONG_SHARE = 1.8, 6.0, 0.2  # of its paths
_MOST_KICKS = 16
_KICK_ALLOWANCE = 0.15  # kicks are dear, so this much is added to the log ratio that tunes them


@kernel
def _glide(model: Model, state: State, angle: float, steps: int) -> float:
    """Follow the stand-in's marginal, whose gradient is up to date, and return its last value."""
    particle, density = state.spread, 0.0
    for _ in range(steps):
        kick(particle, particle.gradient, angle)
        drift(particle, angle)
        density = spread_density(model, state)
        kick(particle, particle.gradient, angle)
    return density


@kernel
def wander(model: Model, state: State, paths: int, rate: float, rng: Generator) -> float:
    """Move the spread on the stand-in's marginal, and return that density where it ends.

    Repeats of one reversible step are reversible.
    """
    particle, move = state.spread, state.moves.marginal
    density = spread_density(model, state)
    for _ in range(paths):
        turn = QUARTER_TURN * (1.0 + _EXTRA_TURN * rng.random())
        angle, steps = launch(particle, move.step, turn, rng)
        energy = kinetic_energy(particle) - density
        proposed = _glide(model, state, angle, steps)
        log_ratio = energy + proposed - kinetic_energy(particle)
        tune(move, log_ratio, rate)
        if decide(move, log_ratio, rng):
            density = proposed
        else:
            copy(particle.position, particle.start)
            spread_density(model, state)
    return density


@kernel
def move_spread(model: Model, state: State, rate: float, rng: Generator) -> bool:
    """Wander, then accept on the excess with the units' z held, as the marginal cancels.

    Return whether the last pass, with its score, is up to date.
    """
    tuning = state.moves.tuning
    copy(state.spread_origin, state.spread.position)
    wander(model, state, 1 if rng.random() < LOCAL_SHARE else int(tuning.paths), rate, rng)
    if model.is_quadratic:
        return False
    copy(state.old_excess, state.excess)
    # A refusal wastes the score. Where that is both likely and dear, it is left for later.
    with_score = (
        tuning.refusals * (1.0 + len(model.data.covariates.plain) / _COLUMNS_PER_PASS) < 1.0
    )
    update_excess(model, state, with_score)
    log_ratio = summed(state.excess) - summed(state.old_excess)
    tuning.refusals += min(rate, _REFUSAL_RATE) * (1.0 - acceptance(log_ratio) - tuning.refusals)
    if decide(state.moves.spread, log_ratio, rng):
        return with_score
    copy(state.spread.position, state.spread_origin)
    copy(state.excess, state.old_excess)
    spread_density(model, state)
    return False


@kernel
def move_spread_guided(model: Model, state: State, rate: float, rng: Generator) -> None:
    """Move the spread on its exact density with the units' z held, leaving the messages stale.

    The costly excess kicks only between stretches of path along the stand-in's marginal. Together
    they carry past the mode given z, which undoes some of the drag of z on the spread.
    """
    particle, move, stretch = state.spread, state.moves.guided, min(state.moves.guided.step, 1.0)
    excess_gradient(model, state)
    copy(state.old_excess, state.excess)
    density = spread_density(model, state) + summed(state.excess)
    turn = stretch * (_SHORTEST_STRETCH + _STRETCH_RANGE * rng.random())
    angle, steps = launch(particle, state.moves.marginal.step, turn, rng)
    energy, turn = kinetic_energy(particle) - density, min(angle * steps, QUARTER_TURN)
    # Some paths are long, since the stand-in understates the tail of an SD that may be near 0.
    length = _LONG_LENGTH if rng.random() < _LONG_SHARE else _USUAL_LENGTH
    for _ in range(int(min(length / stretch + 0.5, _MOST_KICKS))):
        kick(particle, state.spread_pull, turn)
        density = _glide(model, state, angle, steps)
        excess_gradient(model, state)
        kick(particle, state.spread_pull, turn)
    log_ratio = energy + density + summed(state.excess) - kinetic_energy(particle)
    tune(move, log_ratio + _KICK_ALLOWANCE, rate)
    if not decide(move, log_ratio, rng):
        copy(particle.position, particle.start)
        copy(state.excess, state.old_excess)
