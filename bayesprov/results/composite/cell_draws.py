"""Draws of each cell's predictor and rate, made for a few providers at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesprov.arrays import Booleans, Floats
from bayesprov.results.composite.cell_counts import CellCounts
from bayesprov.threads import on_threads, parts

_CHUNK_VALUES = 500_000
_MOST_SDS_IN_SINGLE_PRECISION = 1000


@dataclass(frozen=True, eq=False)
class CellDraws:
    """Arrays are draws by providers by indicators, and over several periods have those second."""

    counts: CellCounts
    intercept: Floats
    effect: Floats  # the distance from the provider's target
    sd: Floats
    traits: Floats  # providers by traits, less their means
    slopes: Floats  # draws by indicators by traits
    drifted: bool = False  # the effects are a forecast, which no exact score pins

    @property
    def pinned(self) -> Booleans:
        return self.counts.exact & (not self.drifted)

    def in_chunks[T](self, work: Callable[[slice], T]) -> list[T]:
        """Return what `work` gives for each run of providers."""
        providers = len(self.traits)
        return on_threads(work, parts(providers, _CHUNK_VALUES * providers // self.effect.size))

    @cached_property
    def precision(self) -> type:
        """Single precision is twice as quick, but loses differences that a mean dwarfs."""
        sds = np.abs(self.intercept).mean(axis=0) / self.sd.mean(axis=0)
        dwarfed = (sds > _MOST_SDS_IN_SINGLE_PRECISION) & ~self.counts.has("by_ratio")
        return np.float64 if dwarfed.any() else np.float32

    def target(self, rows: Any) -> Floats:
        """Return what the providers' traits predict."""
        target = self.traits[rows] @ self.slopes.mT
        return target if self.effect.ndim == 3 else target[:, None]

    def departure(self, rows: Any) -> Floats:
        """Return the distance from the intercept: the effect, and what the traits predict."""
        effect = self.effect[..., rows, :]
        return effect + self.target(rows).astype(np.float32) if self.traits.size else effect

    def rates_at(self, departure: Floats, offset: Floats) -> Floats:
        predictors: Floats = departure + offset.astype(self.precision)
        predictors += self.intercept[..., None, :].astype(self.precision)
        return self.counts.rate(predictors)

    def rates(self, rows: Any) -> Floats:
        """Return the rates at each cell's own case mix. An exact score is its own rate."""
        counts = self.counts.take(np.s_[..., rows, :])
        rates = self.rates_at(self.departure(rows), counts.offset)
        if not self.drifted:
            rates[:, counts.exact] = counts.observed[counts.exact]
        return rates

    def all_rates(self) -> Floats:
        rates: Floats = np.empty(self.effect.shape, self.precision)
        self.in_chunks(lambda rows: np.copyto(rates[..., rows, :], self.rates(rows)))
        return rates

    @cached_property
    def spread(self) -> Floats:
        """The SD between providers, draws by indicators, with what their traits predict."""
        between = self.traits.T @ self.traits / len(self.traits)
        return np.sqrt(self.sd**2 + (self.slopes @ between * self.slopes).sum(axis=2))
