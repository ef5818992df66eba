"""Hamiltonian steps that are exact on a Gaussian, and the tuning of their size.

A leapfrog step that kicks by tan(h / 2) and drifts by sin(h) turns a standard normal's phase
plane by exactly h, wherever its centre lies. Where the metric whitens the target, one step of
a quarter turn is an independent draw. Elsewhere the steps shrink and become plain leapfrog.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesprov.arrays import Floats
from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import add_scaled, copy, dot

QUARTER_TURN = np.pi / 2
# A stand-in's tail is too light for a cell with no events, and fresh draws alone would stick
# there. So this share of proposals are short steps from where the chain stands.
LOCAL_SHARE = 0.1
_MOST_STEPS = 64
_WANTED_ACCEPTANCE = 0.85


class Particle(NamedTuple):
    position: Floats
    gradient: Floats
    momentum: Floats
    start: Floats  # the position where the path began
    axes: Floats  # rows whose outer products sum to the target's covariance, roughly
    angle: Floats  # one number: the step h


@kernel
def launch(particle: Particle, turn: float, rng: Generator) -> tuple[float, int]:
    """Draw a momentum, and return the size and number of steps for about `turn` in all."""
    copy(particle.start, particle.position)
    for i in range(len(particle.momentum)):
        particle.momentum[i] = rng.standard_normal()
    angle = min(particle.angle[0], turn)
    steps = min(int(turn / angle + rng.random()), _MOST_STEPS)
    return (angle * rng.random() if rng.random() < LOCAL_SHARE else angle), steps


@kernel
def kinetic_energy(particle: Particle) -> float:
    return 0.5 * dot(particle.momentum, particle.momentum)


@kernel
def kick(particle: Particle, gradient: Floats, angle: float) -> None:
    size = np.tan(angle / 2)
    for i in range(len(particle.momentum)):
        particle.momentum[i] += size * dot(particle.axes[i], gradient)


@kernel
def drift(particle: Particle, angle: float) -> None:
    size = np.sin(angle)
    for i in range(len(particle.momentum)):
        add_scaled(particle.position, size * particle.momentum[i], particle.axes[i])


@kernel
def acceptance(log_ratio: float) -> float:
    """Return Metropolis's probability. A ratio that is not finite comes of overflow, and gets 0."""
    # numba's isfinite tests x - x, which reordered sums fold to 0. NaN fails any comparison.
    return np.exp(min(log_ratio, 0.0)) if log_ratio < np.inf else 0.0


@kernel
def accepts(log_ratio: float, rng: Generator) -> bool:
    return rng.random() < acceptance(log_ratio)


@kernel
def tune(angle: Floats, log_ratio: float, rate: float) -> None:
    """Move the step towards the wanted acceptance. The rate is 0 once warm-up has ended."""
    change = np.exp(rate * (acceptance(log_ratio) - _WANTED_ACCEPTANCE))
    angle[0] = min(angle[0] * change, QUARTER_TURN)


@kernel
def tuning_rate(draw: int) -> float:
    """Return a rate that falls through warm-up, the draws before 0, and then is 0."""
    return min(0.05 - 0.005 * draw, 0.5) if draw < 0 else 0.0
