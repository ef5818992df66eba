"""All that the provider-level tables need of the patients. A saved fit keeps it, and no rows."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import xarray as xr

from bayesprov.arrays import Floats
from bayesprov.families.binomial import Binomial
from bayesprov.families.family import Family
from bayesprov.results.provider.curves import Curves
from bayesprov.results.provider.hierarchy import Hierarchy
from bayesprov.results.provider.kept_curves import read_curves, summarise_level
from bayesprov.results.provider.population import Population, census
from bayesprov.results.provider.row_blocks import Rows

_DISPERSION_QUANTILES = (np.arange(32) + 0.5) / 32


class CaseMix:
    """Reads each part from what was `saved`, or else works it out from the rows when first used."""

    def __init__(
        self, hierarchy: Hierarchy, saved: xr.Dataset | None, rows: Callable[[], Rows]
    ) -> None:
        self.hierarchy, self._saved, self._find_rows = hierarchy, saved, rows
        self._parts: dict[object, xr.Dataset] = {}

    def dataset(self) -> xr.Dataset:
        """Return every part."""
        parts = [self._census(), self._totals, *map(self._level, range(len(self.hierarchy.levels)))]
        return xr.merge(parts, compat="override")

    @cached_property
    def population(self) -> Population:
        return Population.of(self.hierarchy.family, self._census())

    def curves(self, depth: int, draws: slice) -> Curves:
        return read_curves(self._level(depth), self.hierarchy, depth, draws)

    def balance(self, depth: int) -> Floats:
        """Return the effect at which a level expects the events that are predicted, by draw."""
        return self._of_level("balance", depth)

    def expected(self, depth: int, shifts: Floats, draws: slice) -> Floats:
        """Return each unit's events, were the effects at its sites to add up to `shifts`."""
        return self.hierarchy.levels[depth].by_unit(self.curves(depth, draws).events(shifts))

    def predicted(self, depth: int, totals: Floats, draws: slice) -> Floats:
        """Return each unit's events, given the innermost sites' total effects."""
        events = self.curves(self.hierarchy.innermost, draws).events(totals)
        return self.hierarchy.sum_up(events, depth)

    def noise(self, depth: int) -> Floats:
        """Return the mean and the variance of each unit's events, were it at the balance."""
        return self._of_level("noise", depth)

    def benchmark(self, depth: int) -> Floats:
        """Return the same at the user's expected values."""
        return self._summed("benchmark", depth)

    def counts(self, depth: int) -> Floats:
        """Return the fewest and the most events that each unit may have had."""
        return self._summed("site_events", depth)

    @property
    def all_events(self) -> Floats:
        """By stratum, with hidden counts at their posterior means."""
        return self._totals["all_events"].to_numpy()

    @property
    def counting(self) -> Family:
        """The family whose tails judge own counts: binomial for a yes or no under any link."""
        family = self.hierarchy.family
        return Binomial() if self._totals["yes_or_no"].all() and not family.is_count else family

    @cached_property
    def _rows(self) -> Rows:
        return self._find_rows()

    def _summed(self, name: str, depth: int) -> Floats:
        return np.array([self.hierarchy.sum_up(each, depth) for each in self._totals[name].values])

    def _part(self, key: object, compute: Callable[[Rows], xr.Dataset]) -> xr.Dataset:
        if key not in self._parts:
            self._parts[key] = compute(self._rows) if self._saved is None else self._saved
        return self._parts[key]

    def _census(self) -> xr.Dataset:
        return self._part("census", lambda rows: census(rows.merged))

    @property
    def _totals(self) -> xr.Dataset:
        return self._part("totals", _totals_of)

    def _level(self, depth: int) -> xr.Dataset:
        inner = None if depth == self.hierarchy.innermost else self._level(self.hierarchy.innermost)
        return self._part(depth, lambda rows: _level_of(rows, depth, inner))

    def _of_level(self, name: str, depth: int) -> Floats:
        return self._level(depth).variables[f"{name}_{self.hierarchy.levels[depth].name}"].data


def _level_of(rows: Rows, depth: int, inner: xr.Dataset | None) -> xr.Dataset:
    kept, name = summarise_level(rows.merged, depth, inner), rows.hierarchy.levels[depth].name
    mean, first = rows.hierarchy.at_mean(), slice(1)
    level = mean.levels[depth]
    move = kept[f"balance_{name}"].to_numpy().mean(axis=0)[:, None] - level.own(first)
    shifts = mean.total(mean.innermost, first) + level.at_sites(move)[mean.sites_above[depth]]
    moments = _moments(rows, rows.mean_risk + shifts.ravel()[rows.cell[-1]])
    noise = [mean.sum_up(moment, depth) for moment in moments]
    return kept.assign({f"noise_{name}": (("moment", f"unit_{name}", "stratum"), noise)})


def _totals_of(rows: Rows) -> xr.Dataset:
    design, mean, outcome = rows.design, rows.hierarchy.at_mean(), rows.completed
    if design.error.any():
        # Estimates with huge errors would swamp their plain mean.
        shifts = mean.total(mean.innermost, slice(1)).ravel()[rows.cell[-1]]
        outcome = rows.weights * rows.family.rate(rows.mean_risk + shifts)
    ends = [rows.by_site(rows.outcome_weights * end) for end in design.observed[:2]]
    by_site = ("innermost_site", "stratum")
    variables = {
        "all_events": ("stratum", np.bincount(rows.stratum, outcome, len(design.strata))),
        "site_events": (("end", *by_site), rows.as_events(np.dstack(ends)).transpose(2, 0, 1)),
        "benchmark": (("moment", *by_site), _moments(rows, design.offset)),
        "yes_or_no": np.int8(rows.is_yes_or_no),
    }
    return xr.Dataset(variables)


def _moments(rows: Rows, predictor: Floats) -> Floats:
    """Return the mean and the variance of the innermost sites' events, at one predictor a row."""
    family, observed, dispersion = rows.family, rows.design.observed, rows.dispersion()
    rate = family.rate(predictor)
    if rows.is_yes_or_no:
        rate = rate if family.is_share else rate.clip(1e-6, 1 - 1e-6)
        variance = observed.trials * rate * (1 - rate)
    else:
        values = [None] if dispersion is None else np.quantile(dispersion, _DISPERSION_QUANTILES)
        variance = np.zeros(len(rate))
        for each in values:
            variance += family.variance(observed, predictor, each) / len(values)
        if not family.is_count:
            variance *= (rows.outcome_weights * family.rate_slope(predictor)) ** 2
    return np.array([rows.by_site(rows.weights * rate), rows.by_site(variance)])
