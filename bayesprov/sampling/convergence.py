"""When chains count as converged, and how long they run to get there."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np

from bayesprov.data.design import Floats

HIGHEST_R_HAT = 1.01
LEAST_ESS = 400
HIGHEST_DIVERGENT_SHARE = 0.01
MOST_DRAWS = 32_000  # a chain, when the number of draws is left to the sampler

TALLY: ContextVar[list[bool] | None] = ContextVar("tally", default=None)


@dataclass(frozen=True)
class Diagnosis:
    """The worst figures over all population parameters, and the variable that has each."""

    r_hat: float
    ess_bulk: float
    ess_tail: float
    worst: dict[str, str]
    divergent_share: float = 0.0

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
        if self.divergent_share > HIGHEST_DIVERGENT_SHARE:
            found.append(f"{self.divergent_share:.1%} of the draws diverged")
        return found


def diagnose(population: Mapping[str, Floats], stop_early: bool = False) -> Diagnosis:
    """Diagnose variables of chains by draws, or with `stop_early` only up to the first failure."""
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


@contextmanager
def tally_convergence() -> Iterator[list[bool]]:
    """Collect whether each fit on this thread converged, in place of a warning for each."""
    converged: list[bool] = []
    token = TALLY.set(converged)
    try:
        yield converged
    finally:
        TALLY.reset(token)
