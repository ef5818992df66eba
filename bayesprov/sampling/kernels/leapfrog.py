"""Hamiltonian steps that are exact on a Gaussian.

A leapfrog step that kicks by tan(h / 2) and drifts by sin(h) turns a standard normal's phase
plane by exactly h, wherever its centre lies. Where the metric whitens the target, one step of
a quarter turn is an independent draw. Elsewhere the steps shrink and become plain leapfrog.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from bayesprov.arrays import Floats
from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import add_scaled, copy, dot
from bayesprov.sampling.kernels.bundle import Bundle
from bayesprov.sampling.kernels.metropolis import LOCAL_SHARE

QUARTER_TURN = np.pi / 2
NORMAL_STEP = 1.5  # a target that allows such steps is all but normal
_RARELY = 0.03  # how often such a target still gets a short path, in case it has a heavier tail
_MOST_STEPS = 64


@dataclass(frozen=True, eq=False)
class Particle(Bundle):
    position: Floats
    gradient: Floats
    momentum: Floats
    start: Floats  # the position where the path began
    axes: Floats  # rows whose outer products sum to the target's covariance, roughly


def new_particle(size: int) -> Particle:
    position, gradient, momentum, start = np.zeros((4, size))
    return Particle(position, gradient, momentum, start, np.eye(size))


@kernel
def launch(particle: Particle, step: float, turn: float, rng: Generator) -> tuple[float, int]:
    """Draw a momentum, and return the size and number of steps for about `turn` in all."""
    copy(particle.start, particle.position)
    for i in range(len(particle.momentum)):
        particle.momentum[i] = rng.standard_normal()
    angle = min(step, turn)
    steps = int(min(turn / angle + rng.random(), _MOST_STEPS))
    short_share = LOCAL_SHARE if step < NORMAL_STEP else _RARELY
    return (angle * rng.random() if rng.random() < short_share else angle), steps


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
