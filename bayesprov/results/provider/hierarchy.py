"""The providers' side of the linear predictor: what each one adds, and what an average one would.

A level's *sites* are the places where its units work. A nested unit is its own one site. A crossed
unit has a site in each innermost nested unit where it has rows, so its sites nest too, and every
level is handled alike. Arrays are sites (or units) by strata by draws. `depth` counts the levels
from the outermost, which is 0.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.random import Generator

from bayesprov.arrays import Floats, Integers
from bayesprov.data.design import Design
from bayesprov.families.family import Family
from bayesprov.results.mixed_fit import MixedFit
from bayesprov.results.periods import fresh_effects
from bayesprov.results.provider.rate_kernels import sum_by
from bayesprov.threads import gathered


@dataclass(frozen=True, eq=False)
class LevelDraws:
    name: str
    crossed: bool
    unit: Integers  # of each site
    parent: Integers  # each site's position in the level above, ascending
    site_cases: Floats
    effect: Floats  # draws by units by strata, without the traits' part
    sd: Floats | None  # draws by strata; None for fixed effects
    correlation: Floats | None  # draws by pairs
    traits: Floats  # units by traits, less their mean over the units
    slopes: Floats  # draws by traits

    @cached_property
    def cases(self) -> Floats:
        return self.by_unit(self.site_cases)

    def by_unit(self, values: Floats) -> Floats:
        """Sum the values of each unit's sites."""
        return sum_by(values, self.unit, len(self.traits)) if self.crossed else values

    def at_sites[A: (Floats, Integers)](self, values: A) -> A:
        """Repeat each unit's values at its sites."""
        return values[self.unit] if self.crossed else values

    def target(self, draws: slice) -> Floats:
        """Return what the traits predict of each unit's effect."""
        return (self.traits @ self.slopes[draws].T)[:, None]

    def own(self, draws: slice) -> Floats:
        """Return each unit's effect, with the traits' part."""
        return np.add(self.effect[draws].transpose(1, 2, 0), self.target(draws), order="C")

    def target_moments(self, draws: slice, by_patient: bool) -> tuple[Floats, Floats]:
        """Return the mean and variance of `target` over the units, or over their patients."""
        if not self.traits.size:
            return (np.zeros(len(self.slopes[draws])),) * 2
        weights = self.cases.sum(axis=1) if by_patient else None
        target = self.target(draws)[:, 0]
        mean = np.average(target, axis=0, weights=weights)
        return mean, np.average((target - mean) ** 2, axis=0, weights=weights)

    def fresh(self, draws: slice, rng: Generator) -> Floats:
        """Draw a new effect for each unit, without the traits' part."""
        assert self.sd is not None
        sd = self.sd[draws]
        pairs = sd[:, :0] if self.correlation is None else self.correlation[draws]
        return fresh_effects(sd, pairs, len(self.cases), rng).transpose(1, 2, 0)


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """A fit's joint draws, split into the patients' part and the providers' part."""

    family: Family
    intercept: Floats  # draws by strata, at a provider with average traits
    coefficient: Floats  # draws by terms, with zeros for the traits
    dispersion: Floats | None
    levels: tuple[LevelDraws, ...]

    @classmethod
    def of(cls, fit: MixedFit, traits: xr.Dataset) -> Self:
        """Read a fit's draws. `traits` holds what `trait_values` returns."""
        posterior, family = fit.idata["posterior"], fit.about.family

        def drawn(name: str | None) -> Floats | None:
            return fit.draws(name, thinned=True) if name and name in posterior.data_vars else None

        intercept, coefficient = fit.draws("intercept", thinned=True), drawn("coefficient")
        terms = [] if coefficient is None else posterior["term"].to_numpy().tolist()
        coefficient = intercept[:, :0] if coefficient is None else coefficient.copy()
        levels = []
        for facts in fit.about.effect_terms:
            name, columns = facts.name, [terms.index(term) for term in facts.trait_terms]
            values = traits[f"traits_{name}"].to_numpy() if columns else np.empty((facts.size, 0))
            slopes, mean = coefficient[:, columns], values.mean(axis=0)
            intercept, coefficient[:, columns] = intercept + (slopes @ mean)[:, None], 0.0
            draws = fit.draws(f"effect_{name}"), drawn(f"sd_{name}"), drawn(f"correlation_{name}")
            sites = _sites(fit, name, facts.crossed)
            levels.append(LevelDraws(name, facts.crossed, *sites, *draws, values - mean, slopes))
        return cls(family, intercept, coefficient, drawn(family.dispersion_name), tuple(levels))

    @property
    def draws(self) -> int:
        return len(self.intercept)

    @property
    def innermost(self) -> int:
        return len(self.levels) - 1

    @cached_property
    def cases(self) -> Floats:
        """All cases, by stratum."""
        return self.levels[0].cases.sum(axis=0)

    def at_mean(self) -> "Hierarchy":
        """Return one draw that has the posterior means of the predictor's parts."""

        def means(owner: object, *names: str) -> dict[str, Any]:
            return {name: getattr(owner, name).mean(0, float, keepdims=True) for name in names}

        levels = tuple(replace(level, **means(level, "effect", "slopes")) for level in self.levels)
        return replace(self, levels=levels, **means(self, "intercept", "coefficient"))

    def total(self, depth: int, draws: slice, start: int = 0) -> Floats:
        """Return each site's sum of the effects of the levels from `start` down to `depth`."""
        level = self.levels[depth]
        total = level.at_sites(level.own(draws))
        if depth > start:
            total += self.total(depth - 1, draws, start)[level.parent]
        return total

    def inherited(self, depth: int, draws: slice) -> Floats:
        """Return the totals of the level above, which at the top is one row of zeros."""
        if depth:
            return self.total(depth - 1, draws)
        return np.zeros((1, *self.intercept[draws].T.shape))

    def average(self, depth: int, draws: slice) -> tuple[Floats, Floats]:
        """Return what a unit with no effect would add: its mean at each site, and its SD.

        The effects of the levels below vary as they do for a random patient.
        """
        mean = self.inherited(depth, draws)
        variance = np.zeros(mean.shape[1:])
        for level in self.levels[depth + 1 :]:
            assert level.sd is not None
            target_mean, target_variance = level.target_moments(draws, by_patient=True)
            mean += target_mean
            variance += level.sd[draws].T ** 2 + target_variance
        return mean[self.levels[depth].parent], np.sqrt(variance)

    def redrawn(self, depth: int, draws: slice, rng: Generator, own_traits: bool) -> Floats:
        """Return the innermost sites' totals, with new effects from a depth down.

        They lie around each unit's own target, or without `own_traits` around any unit's.
        """
        total = self.inherited(depth, draws)
        for below, level in enumerate(self.levels[depth:]):
            effect, target = level.fresh(draws, rng), level.target(draws)
            if level.traits.size and not own_traits:
                mean, variance = level.target_moments(draws, by_patient=below > 0)
                target = rng.normal(mean, np.sqrt(variance), target.shape)
            total = total[level.parent] + level.at_sites(effect + target)
        return total

    @cached_property
    def sites_above(self) -> list[Integers]:
        """For each depth, the site there that holds each innermost site."""
        sites: list[Integers] = [np.arange(len(self.levels[-1].unit))]
        for level in reversed(self.levels[1:]):
            sites.insert(0, level.parent[sites[0]])
        return sites

    def sum_up(self, values: Floats, depth: int, weights: Floats | None = None) -> Floats:
        """Sum values of the innermost sites over each unit at a depth."""
        level = self.levels[depth]
        if depth == self.innermost and not level.crossed:
            return values
        return sum_by(values, level.unit[self.sites_above[depth]], len(level.traits), weights)

    def mean_up(self, values: Floats, depth: int) -> Floats:
        """Average values of the innermost sites over each unit at a depth, by their cases."""
        return self.sum_up(values, depth, self._caseload_shares[depth])

    @cached_property
    def _caseload_shares(self) -> list[Floats]:
        """A unit with no cases in a stratum goes by its cases in all, and failing that evenly."""
        cases = self.levels[-1].site_cases
        shares: list[Floats] = []
        for depth, level in enumerate(self.levels):
            owner, weights = level.unit[self.sites_above[depth]], cases
            for fallback in (cases.sum(axis=1, keepdims=True), 1):
                weights = np.where(self.sum_up(weights, depth)[owner] > 0, weights, fallback)
            shares.append(weights / self.sum_up(weights, depth)[owner])
        return shares

    def pooled(self, values: Floats, weights: Floats | None = None) -> Floats:
        """Average over the strata, by default by their shares of all cases."""
        weights = self.cases if weights is None else weights
        return (weights / weights.sum() @ values)[:, None]

    def effect_draws(self, depth: int, overall: bool, weights: Floats | None = None) -> Floats:
        """Return what sets each unit apart on the link's scale, as draws by units and strata.

        That is its own effect and the mean effect of the units within it.
        """

        def effects(draws: slice) -> Floats:
            within = self.mean_up(self.total(self.innermost, draws, start=depth), depth)
            return self.pooled(within, weights) if overall else within

        return gathered(effects, self.draws).reshape(self.draws, -1)


def _sites(fit: MixedFit, level: str, crossed: bool) -> tuple[Integers, Integers, Floats]:
    """Return each site's unit, parent and cases."""
    providers = fit.idata["providers"].dataset
    if crossed:
        unit, parent = (providers[f"site_{side}"].to_numpy() for side in ("crossed", "nested"))
        cases = 1.0 * providers["site_cases"].to_numpy()
        return unit.astype(np.int64), parent.astype(np.int64), cases
    outer = fit.ids(level).iloc[:, :-1].to_numpy()
    parent = np.r_[0, (outer[1:] != outer[:-1]).any(axis=1).cumsum()]
    return np.arange(len(outer)), parent, 1.0 * providers[f"cases_{level}"].to_numpy()


def trait_values(design: Design) -> xr.Dataset:
    """Return each level's traits, units by terms."""
    traits = xr.Dataset()
    for level in design.levels:
        if level.trait_terms:
            rows = np.unique(level.unit, return_index=True)[1]
            columns = [design.terms.index(term) for term in level.trait_terms]
            dims = (f"unit_{level.name}", f"trait_{level.name}")
            traits[f"traits_{level.name}"] = (dims, design.covariates[np.ix_(rows, columns)])
    return traits
