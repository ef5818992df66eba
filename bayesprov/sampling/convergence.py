"""When chains count as converged, and how long they run to get there."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from bayesprov.arrays import Floats

HIGHEST_R_HAT = 1.01
LEAST_ESS = 400
LEAST_EFFECT_ESS = 100  # among 200,000 effects of 500 independent draws, chance alone gives 220
HIGHEST_DIVERGENT_SHARE = 0.01
MOST_DRAWS = 32_000  # a chain, when the number of draws is left to the sampler
_SUSPECTS = 5  # effects of each level that get the full diagnosis


@dataclass(frozen=True)
class Diagnosis:
    """The worst figures over all population parameters, and the variable that has each."""

    r_hat: float
    ess_bulk: float
    ess_tail: float
    worst: dict[str, str]
    divergent_share: float = 0.0
    effect_ess: float | None = None  # the least bulk or tail ESS of the slowest providers' effects

    @property
    def problems(self) -> list[str]:
        """Say what falls short. A figure that is not a number does."""
        found = []
        if not self.r_hat <= HIGHEST_R_HAT:
            found.append(
                f"R-hat of {self.worst['r_hat']} is {self.r_hat:.3f}, over {HIGHEST_R_HAT}"
            )
        for name, label in (("ess_bulk", "bulk"), ("ess_tail", "tail")):
            if not (ess := getattr(self, name)) >= LEAST_ESS:
                found.append(f"{label} ESS of {self.worst[name]} is {ess:.0f}, under {LEAST_ESS}")
        if self.effect_ess is not None and not self.effect_ess >= LEAST_EFFECT_ESS:
            name = self.worst["effect_ess"]
            found.append(f"ESS of an {name} is {self.effect_ess:.0f}, under {LEAST_EFFECT_ESS}")
        if self.divergent_share > HIGHEST_DIVERGENT_SHARE:
            found.append(f"{self.divergent_share:.1%} of the draws diverged")
        return found


def diagnose(
    population: Mapping[str, Floats], effects: Mapping[str, Floats], stop_early: bool = False
) -> Diagnosis:
    """Diagnose variables of chains by draws, or with `stop_early` only up to the first failure.

    Effects are judged by ESS alone. Among thousands, some would fail R-hat by chance.
    """
    diagnosis = _diagnose(population, stop_early)
    if not effects or (stop_early and diagnosis.problems):
        return diagnosis
    slow = _diagnose({name: _stickiest(draws) for name, draws in effects.items()}, False)
    ess, figure = min((slow.ess_bulk, "ess_bulk"), (slow.ess_tail, "ess_tail"))
    worst = diagnosis.worst | {"effect_ess": slow.worst[figure]}
    return replace(diagnosis, effect_ess=ess, worst=worst)


def _stickiest(effects: Floats) -> Floats:
    """Return the few effects whose steps from draw to draw are the least for their spread."""
    draws = effects.reshape(*effects.shape[:2], -1)
    stickiness = np.empty(draws.shape[2])
    width = max(250_000 // draws[..., 0].size, 64)
    for start in range(0, len(stickiness), width):
        block = draws[..., start : start + width]
        block = block - block.mean(axis=(0, 1))
        steps = np.diff(block, axis=1)
        spread, travel = (np.einsum("cde,cde->e", values, values) for values in (block, steps))
        with np.errstate(divide="ignore", invalid="ignore"):
            stickiness[start : start + width] = spread / travel
    return draws[..., np.argsort(stickiness)[-_SUSPECTS:]].astype(float)


def _diagnose(population: Mapping[str, Floats], stop_early: bool) -> Diagnosis:
    from arviz_stats.base import array_stats

    figures, worst = {"r_hat": -np.inf, "ess_bulk": np.inf, "ess_tail": np.inf}, {}
    for name, draws in _scalars(population):
        # R-hat needs two chains, so a lone one is compared with itself.
        halves = draws if len(draws) > 1 else draws[0, : draws.size // 2 * 2].reshape(2, -1)
        with np.errstate(divide="ignore", invalid="ignore"):
            found = {
                "r_hat": np.nan_to_num(array_stats.rhat(halves), nan=np.inf, posinf=np.inf),
                "ess_bulk": np.nan_to_num(array_stats.ess(draws)),
                "ess_tail": np.nan_to_num(array_stats.ess(draws, method="tail", prob=0.05)),
            }
        for figure, value in found.items():
            if value > figures[figure] if figure == "r_hat" else value < figures[figure]:
                figures[figure], worst[figure] = float(value), name
        diagnosis = Diagnosis(figures["r_hat"], figures["ess_bulk"], figures["ess_tail"], worst)
        if stop_early and diagnosis.problems:
            break
    return diagnosis


def _scalars(population: Mapping[str, Floats]) -> Iterator[tuple[str, Floats]]:
    # Covariances come last in a posterior and mix slowest, so they are looked at first.
    for name, draws in reversed(list(population.items())):
        for scalar in np.moveaxis(draws.reshape(*draws.shape[:2], -1), -1, 0):
            yield name, np.ascontiguousarray(scalar)


def run_lengths(first: int, draws: int | None) -> list[int]:
    """Return the draws per chain at which to diagnose: as asked, or else doubling to the cap."""
    if draws is not None:
        return [draws]
    return [first << doubling for doubling in range((MOST_DRAWS // first).bit_length())]
