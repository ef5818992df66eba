"""What every sampler is asked for and hands back, and how far effects are thinned."""

import secrets
from dataclasses import dataclass, field

from bayesprov import limits
from bayesprov.arguments import whole
from bayesprov.arrays import Floats
from bayesprov.errors import DataError
from bayesprov.sampling.convergence import Diagnosis

_MOST_CHAINS = 256
_MOST_DRAWS = 10_000_000
_WANTED_EFFECT_DRAWS = 1000
_UNTHINNED_VALUES = 16_000_000
_MOST_VALUES = 250_000_000  # a gigabyte in single precision


@dataclass(frozen=True)
class Request:
    """The arguments of `fit`, checked. Without a seed one is drawn, so that it can be reported."""

    seed: int
    chains: int
    draws: int | None
    progress: bool | None

    @classmethod
    def of(
        cls, seed: int | None, chains: int, draws: int | None, progress: bool | None
    ) -> "Request":
        seed = secrets.randbelow(2**31) if seed is None else whole("seed", seed, 0)
        draws = None if draws is None else whole("draws", draws, 8)
        chains = whole("chains", chains, 1)
        if chains > _MOST_CHAINS or chains * (draws or 0) > _MOST_DRAWS:
            raise DataError(
                f"A fit takes at most {_MOST_CHAINS} `chains`, and {_MOST_DRAWS:,} `draws` over "
                "all of them. Leave both unset, and it runs until it has converged."
            )
        return cls(seed, chains, draws, progress)

    def check_memory(self, parameters: int) -> None:
        """Refuse draws of so many population parameters, and their copies, if they cannot fit."""
        draws = self.chains * (self.draws or 0)
        what = f"Keeping {draws:,} draws of {parameters:,} parameters"
        limits.check_memory(3 * 8 * draws * parameters, what, "Lower `draws`, or leave it unset.")


@dataclass(frozen=True, eq=False)
class Draws:
    """Variables as arrays of chains by draws, in the user's units."""

    population: dict[str, Floats]  # every draw
    effects: dict[str, Floats]  # every `stride`-th draw, by any periods by units by strata
    stride: int
    diagnosis: Diagnosis
    sample_stats: dict[str, Floats] = field(default_factory=dict)
    acceptance: dict[str, float] = field(default_factory=dict)  # by move, after warm-up
    sampler: str | None = None  # which tuned one


def effect_stride(chains: int, draws: int, values_per_draw: int) -> int:
    """Return the power of two by which effects are thinned: not at all while they are few."""
    affordable = _WANTED_EFFECT_DRAWS * values_per_draw <= _MOST_VALUES
    least = _WANTED_EFFECT_DRAWS if affordable else _WANTED_EFFECT_DRAWS // 2
    stride = 1
    while chains * draws // stride * values_per_draw > _UNTHINNED_VALUES:
        if chains * draws // (2 * stride) < least:
            break
        stride *= 2
    return stride
