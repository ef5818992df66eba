"""What a fit of format 1 kept of the patients: each level's events at its one reference."""

from functools import cached_property

import numpy as np
import xarray as xr

from bayesprov.arrays import Floats
from bayesprov.families.family import Family
from bayesprov.results.provider.case_mix import CaseMix
from bayesprov.results.provider.hierarchy import Hierarchy
from bayesprov.results.provider.population import Population


class FirstCaseMix(CaseMix):
    def __init__(self, hierarchy: Hierarchy, saved: xr.Dataset, providers: xr.Dataset) -> None:
        self.hierarchy, self.saved, self.providers = hierarchy, saved, providers
        self._parts = {"totals": saved}

    @cached_property
    def population(self) -> Population:
        weights, grid = self._draws("population_weight"), self.saved["predictor"].to_numpy()
        return Population(self.hierarchy.family, grid, weights, np.zeros(weights.shape[:2]))

    def balance(self, depth: int) -> Floats:
        """Only a fixed level has one."""
        return self._draws("fixed_average")

    def expected(self, depth: int, shifts: Floats, draws: slice) -> Floats:
        return self._draws(self._named("expected", depth))[draws].transpose(1, 2, 0).astype(float)

    def predicted(self, depth: int, totals: Floats, draws: slice) -> Floats:
        excess = self._draws(self._named("excess", depth))[draws].transpose(1, 2, 0)
        return self.expected(depth, totals, draws) + excess

    def noise(self, depth: int) -> Floats:
        mean, variance = self.moments("average", depth, overall=False)
        between = self._draws(self._named("expected", depth)).var(axis=0, dtype=float)
        return np.array([mean, (variance - between).clip(0)])

    def moments(self, kind: str, depth: int, overall: bool) -> Floats:
        """Return the predictive mean and variance of events at an "average" or at "any" unit."""
        names = (self._named(f"{kind}_{moment}", depth) for moment in ("mean", "variance"))
        moments = np.array([self.saved[name] for name in names])
        return moments[..., -1:] if overall else moments[..., :-1]

    def counts(self, depth: int) -> Floats:
        return np.array([self.providers[self._named("events", depth)]] * 2)

    @property
    def counting(self) -> Family:
        return self.hierarchy.family

    def _named(self, part: str, depth: int) -> str:
        return f"{part}_{self.hierarchy.levels[depth].name}"

    def _draws(self, name: str) -> Floats:
        values = self.saved[name].to_numpy()
        return values.reshape(-1, *values.shape[2:])
