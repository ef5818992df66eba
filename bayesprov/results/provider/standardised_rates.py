"""Indirect and direct standardised rates, from per-provider draws alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from bayesprov.arguments import one_of
from bayesprov.arrays import Floats
from bayesprov.results.cards.flags import flag_table, ratio_columns
from bayesprov.results.estimates import estimates
from bayesprov.results.provider.hierarchy import Hierarchy
from bayesprov.results.provider.population import Population
from bayesprov.threads import gathered

type Method = Literal["indirect", "direct"]

_LEAST_RATE = 1e-30  # keeps a ratio finite where a rate underflows


@dataclass(frozen=True, eq=False)
class Standardiser:
    """Compares providers with an average one. Arrays are units by strata by some of the draws."""

    hierarchy: Hierarchy
    dataset: xr.Dataset

    def _draws(self, name: str) -> Floats:
        values = self.dataset[name].to_numpy()
        return values.reshape(-1, *values.shape[2:])

    @cached_property
    def population(self) -> Population:
        grid = self.dataset["predictor"].to_numpy()
        return Population(self.hierarchy.link, grid, self._draws("population_weight"))

    def predicted_events(self, depth: int, draws: slice) -> Floats:
        return np.add(*self._events(depth, draws))

    def _events(self, depth: int, draws: slice) -> tuple[Floats, Floats]:
        name = self.hierarchy.levels[depth].name
        expected, excess = (
            self._draws(f"{part}_{name}")[draws].transpose(1, 2, 0).astype(float)
            for part in ("expected", "excess")
        )
        return expected, excess

    def _direct(self, depth: int, overall: bool, draws: slice) -> tuple[Floats, Floats]:
        """Return an average provider's rate on the population, and each provider's excess."""
        hierarchy, population = self.hierarchy, self.population
        rates = hierarchy.total(len(hierarchy.levels) - 1, draws)
        average, spread = hierarchy.average(depth, draws)
        for stratum, sd in enumerate(spread):
            rates[:, stratum] = population.rates(stratum, rates[:, stratum], draws)
            average[:, stratum] = population.mean_rates(stratum, average[:, stratum], sd, draws)
        rates, expected = hierarchy.mean_up(rates, depth), average[hierarchy.levels[depth].parent]
        if overall:
            rates, expected = hierarchy.pooled(rates), hierarchy.pooled(expected)
        return expected, rates - expected

    def _indirect(self, depth: int, overall: bool, draws: slice) -> tuple[Floats, Floats]:
        """The same on each provider's own patients, or on the population where it has none."""
        (expected, excess), cases = self._events(depth, draws), self.hierarchy.levels[depth].cases
        if overall:
            expected, excess = (events.sum(axis=1, keepdims=True) for events in (expected, excess))
            cases = cases.sum(axis=1, keepdims=True)
        for events in (expected, excess):
            events /= np.maximum(cases, 1)[..., None]
        if (empty := cases == 0).any():
            expected[empty], excess[empty] = (a[empty] for a in self._direct(depth, overall, draws))
        return expected, excess

    def _compare(
        self, depth: int, method: Method, overall: bool, draws: slice
    ) -> tuple[Floats, Floats]:
        one_of("method", method, ("indirect", "direct"))
        return (self._direct if method == "direct" else self._indirect)(depth, overall, draws)

    def _relative(self, expected: Floats, excess: Floats) -> Floats:
        if self.hierarchy.link == "identity":
            return excess
        return excess / np.maximum(expected, _LEAST_RATE)

    def excess_draws(self, depth: int, method: Method, overall: bool) -> tuple[Floats, Floats]:
        """Return draws of the ratio less 1 (under the identity link, of the difference).

        They come as draws by units by strata, and with the posterior mean of the expected rate.
        """
        sums = {}

        def excess(draws: slice) -> Floats:
            expected, above = self._compare(depth, method, overall, draws)
            sums[draws.start] = expected.sum(axis=2)
            return self._relative(expected, above)

        draws = gathered(excess, self.hierarchy.draws)
        return draws, np.sum([sums[start] for start in sorted(sums)], axis=0) / len(draws)

    def observed(self, overall: bool) -> Floats:
        """Return the rate among all patients, by stratum or in one."""
        events, cases = self.dataset["all_events"].to_numpy(), self.hierarchy.levels[0].cases.sum(0)
        if overall:
            return events.sum(keepdims=True) / cases.sum()
        return events / np.where(cases > 0, cases, np.nan)

    def rate_draws(self, depth: int, method: Method, overall: bool) -> Floats:
        """Return draws of the standardised rate, as draws by units by strata."""
        observed, additive = self.observed(overall)[:, None], self.hierarchy.link == "identity"

        def rates(draws: slice) -> Floats:
            expected, excess = self._compare(depth, method, overall, draws)
            if method == "direct":
                return expected + excess
            return observed + self._relative(expected, excess) * (1 if additive else observed)

        # A continuous outcome's mean can dwarf the differences between providers.
        return gathered(rates, self.hierarchy.draws, np.float64 if additive else np.float32)

    def table(
        self, depth: int, method: Method, overall: bool, cells: pd.DataFrame, **judging: Any
    ) -> pd.DataFrame:
        """Return the rates and flags of the cells. `judging` holds `flag_table`'s options."""
        ci_prob, cases = judging["ci_prob"], cells["cases"].to_numpy()
        draws, expected = self.excess_draws(depth, method, overall)
        draws, expected = draws.reshape(len(draws), -1), expected.ravel()
        excess = estimates(draws, ci_prob)
        flags = flag_table(draws, excess, cases, **judging)
        del draws
        additive = self.hierarchy.link == "identity"
        if method == "direct":
            rate = estimates(self.rate_draws(depth, method, overall), ci_prob)
        else:
            observed = np.resize(self.observed(overall), len(cells))
            rate = excess.mul(1 if additive else observed, axis=0)
            rate[["mean", "lower", "upper"]] += observed[:, None]
        if additive:
            against = excess.drop(columns="sd")
            against.columns = ["difference", "difference_lower", "difference_upper"]
            against.insert(
                0, "ratio", 1 + excess["mean"] / np.where(expected > 0, expected, np.nan)
            )
        else:
            against = ratio_columns(excess)
        cells = cells.assign(observed=observed_rates(cells), expected=expected)
        return pd.concat([cells, rate, against, flags], axis=1).assign(imputed=cases == 0)


def observed_rates(cells: pd.DataFrame) -> pd.Series:
    """Return events over cases, which is missing where a cell is empty or its count is hidden."""
    return cells["events"] / cells["cases"].where(cells["cases"] > 0)
