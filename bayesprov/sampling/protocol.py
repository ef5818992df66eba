"""What the driver asks of a tuned sampler and of its chains."""

from dataclasses import dataclass
from typing import Protocol

from numpy.random import Generator

from bayesprov.arrays import Floats
from bayesprov.sampling.target import Target


@dataclass(frozen=True)
class Support:
    """Whether a sampler takes a target. It is true unless it names an obstacle."""

    obstacle: str = ""  # a clause for the user, such as "the model has exact scores"

    def __bool__(self) -> bool:
        return not self.obstacle


class Chain(Protocol):
    def run(self, start: int, stop: int, stride: int, population: Floats, effects: Floats) -> None:
        """Run draws `start` to `stop`, of which those before 0 are warm-up, and record them.

        `population` gets every draw, in the order of `Target.population_sizes`. `effects` gets
        every `stride`-th, for the units of one level after another.
        """

    def acceptance(self) -> dict[str, float]:
        """Return the share of its proposals that each move has accepted."""


class Sampler(Protocol):
    """What the chains share. It is built from a target that it supports."""

    name: str

    def __init__(self, target: Target) -> None: ...

    @staticmethod
    def supports(target: Target) -> Support: ...

    def start(self, rng: Generator) -> Chain: ...
