"""The data behind a composite, as arrays of providers by indicators."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import xarray as xr

from bayesprov.arrays import Booleans, Floats
from bayesprov.data.design import Design
from bayesprov.families.family import Family
from bayesprov.families.observed import Observed
from bayesprov.results.about import About

_ARRAYS = ("lowest", "highest", "trials", "error", "offset")


@dataclass(frozen=True, eq=False)
class CellCounts:
    """The first four arrays are `Observed`'s. Over several periods, all have the period first."""

    lowest: Floats
    highest: Floats
    trials: Floats
    error: Floats
    offset: Floats  # the expected rate on the link's scale; zero without risk adjustment
    families: tuple[Family, ...]
    hidden_below: float = np.inf  # a range of counts that reaches this is a rounded percentage

    @classmethod
    def of(cls, design: Design) -> Self:
        """Lay the rows out. A cell with no row is empty, and has its indicator's usual offset."""
        level, period = design.levels[0], () if design.period is None else (design.period,)
        grids = np.zeros((len(_ARRAYS), *design.shape[:-1], level.size, len(design.strata)))
        cells = (*period, level.unit, design.stratum)
        grids[:, *cells] = (*design.observed, design.offset)
        counts = cls(**dict(zip(_ARRAYS, grids, strict=True)), families=design.families)
        counts.offset[:] = counts.usual_offset[..., None, :]
        counts.offset[cells] = design.offset
        for grid in counts.arrays.values():
            grid.flags.writeable = False
        return counts

    @classmethod
    def from_group(cls, group: xr.Dataset, about: About) -> Self:
        grids = {"error": np.zeros(group["trials"].shape)}  # format 1 has none
        grids |= {name: group[name].to_numpy() for name in _ARRAYS if name in group}
        roles = about.roles
        below = (roles.suppressed_below or 0) if roles.is_percent(roles.outcome) else np.inf
        return cls(**grids, families=about.families, hidden_below=below)

    def to_group(self, provider: str) -> xr.DataTree:
        dims = ("period", provider, "stratum")[-self.trials.ndim :]
        return xr.DataTree(xr.Dataset({name: (dims, grid) for name, grid in self.arrays.items()}))

    @property
    def arrays(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _ARRAYS}

    def changed(self, change: Callable[[Floats], Any]) -> Self:
        """Change every array alike."""
        return replace(self, **{name: change(grid) for name, grid in self.arrays.items()})

    def take(self, index: Any) -> Self:
        return self.changed(lambda grid: grid[index])

    def rows(self, indicators: Any) -> Observed:
        cells = Observed(self.lowest, self.highest, self.trials, self.error)
        return cells.take(np.s_[..., indicators])

    def has(self, fact: str) -> Booleans:
        """Return one of the families' yes-or-no facts, by indicator."""
        return np.array([getattr(family, fact) for family in self.families])

    def by_family(self, work: Callable[[Family, Any], Floats], like: Floats) -> Floats:
        """Join what `work` gives for each family and its indicators, which are the last axis."""
        if len(distinct := set(self.families)) == 1:
            return work(self.families[0], slice(None))
        joined = np.empty_like(like)
        for family in distinct:
            own = np.flatnonzero([other == family for other in self.families])
            joined[..., own] = work(family, own)
        return joined

    def rate(self, predictors: Floats) -> Floats:
        return self.by_family(lambda family, own: family.rate(predictors[..., own]), predictors)

    def to_link(self, rates: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return self.by_family(lambda family, own: family.to_link(rates[..., own]), rates)

    def at(self, method: str, predictors: Floats) -> Floats:
        """Return the families' `score`, `information` or `completed` outcome in every cell."""

        def work(family: Family, own: Any) -> Floats:
            return getattr(family, method)(self.rows(own), predictors[..., own])

        return np.broadcast_to(self.by_family(work, predictors), predictors.shape)

    @property
    def measured(self) -> Booleans:
        return self.trials > 0

    @property
    def hidden(self) -> Booleans:
        return (self.lowest < self.highest) & (self.highest < self.hidden_below)

    @property
    def published(self) -> Booleans:
        return self.measured & ~self.hidden

    @property
    def exact(self) -> Booleans:
        return self.measured & self.has("is_exact")

    @property
    def has_expected(self) -> Booleans:
        """Whether the user gave expected values, by indicator."""
        offsets = self.offset.reshape(-1, len(self.families)).any(axis=0)
        return offsets | [family.size == "expected events" for family in self.families]

    def rate_of(self, outcomes: Floats) -> Floats:
        """Return the rates that some counts or estimates stand for, and none in an empty cell."""
        counted = self.has("is_count")
        per_case = outcomes / np.where(self.measured, self.trials, np.nan)
        return np.where(counted, per_case, self.rate(np.where(counted, 0, per_case)))

    @property
    def observed(self) -> Floats:
        """A rounded percentage stands at the middle of its range, unless it is 0% or 100%."""
        top = np.where(self.highest == self.trials, self.highest, (self.lowest + self.highest) / 2)
        outcomes = np.where((self.lowest == 0) | (self.lowest == self.highest), self.lowest, top)
        return np.where(self.published, self.rate_of(outcomes), np.nan)

    def own_predictor(self, centre: Floats) -> Floats:
        """Return what each cell says alone, on the link's scale.

        With no events, or nothing else, that would be infinite. Such a cell gains the cases in
        which half an event, or half a non-event, is expected at the `centre`.
        """
        outcomes, usual = (self.lowest + self.highest) / 2, self.rate(centre.clip(-25, 25))
        none = self.has("is_count") & (outcomes == 0)
        every = self.has("is_count") & self.has("is_share") & (outcomes == self.trials) & ~none
        added = 0.5 / np.select([none, every], [usual, 1 - usual], np.inf)
        size = np.where(self.measured, self.trials + added, np.nan)
        linked = self.to_link(np.where(self.has("is_count"), outcomes + added * usual, 0) / size)
        return np.where(self.has("is_count"), linked, outcomes / size)

    def mean_rate(self, rates: Floats) -> Floats:
        """Average over the providers by their sizes. An indicator that none has gets no rate."""
        sizes = self.trials.sum(axis=-2)
        return np.nansum(self.trials * rates, axis=-2) / np.where(sizes > 0, sizes, np.nan)

    @cached_property
    def usual_offset(self) -> Floats:
        """The offset of each indicator's expected rate over all providers' cases."""
        return np.nan_to_num(self.to_link(self.mean_rate(self.rate(self.offset))))

    def shifted(self, rates: Floats, shift: Floats) -> Floats:
        """Move rates on the link's scale. With no shift they stay exact, and so do their ties."""
        if not shift.any():
            return rates
        return np.where(shift == 0, rates, self.rate(self.to_link(rates) + shift))

    def standardised(self, rates: Floats) -> Floats:
        """Move rates from each cell's own case mix to its indicator's usual one."""
        return self.shifted(rates, self.usual_offset - self.offset)

    def likely_events(self, rates: Floats) -> Floats:
        """Return the outcomes, with each censored count's expectation at these rates."""
        return self.at("completed", self.to_link(rates).clip(-27, 27))
