"""The providers' side of the linear predictor: what each one adds, and what an average one would.

Arrays here are units by strata by draws. `depth` counts levels from the outermost, which is 0.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr
from numpy.random import Generator

from bayesprov.arrays import Floats, Integers
from bayesprov.data.design import Design, Link
from bayesprov.results.mixed_fit import MixedFit
from bayesprov.results.posterior import correlation_matrices
from bayesprov.threads import gathered


@dataclass(frozen=True, eq=False)
class LevelDraws:
    name: str
    parent: Integers
    cases: Integers  # units by strata
    effect: Floats  # draws by units by strata, without the traits' part
    sd: Floats | None  # draws by strata; None for fixed effects
    correlation: Floats | None  # draws by pairs
    traits: Floats  # units by traits, less their mean over the units
    slopes: Floats  # draws by traits

    def target(self, draws: slice) -> Floats:
        """Return what the traits predict of each unit's effect."""
        return (self.traits @ self.slopes[draws].T)[:, None]

    def own(self, draws: slice) -> Floats:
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
        """Draw new effects, without the traits' part."""
        assert self.sd is not None
        sd = self.sd[draws]
        noise = rng.standard_normal((len(sd), *self.cases.shape))
        if self.correlation is not None:
            # Unlike a Cholesky factor, this root exists at a correlation of 1.
            matrices = correlation_matrices(self.correlation[draws], sd.shape[1])
            variances, axes = np.linalg.eigh(matrices)
            noise = noise @ (axes * np.sqrt(variances.clip(0))[:, None]).mT
        return (noise * sd[:, None]).transpose(1, 2, 0)

    def sum_by_parent(self, values: Floats) -> Floats:
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.parent, prepend=-1)))


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """A fit's joint draws, split into the patients' part and the providers' part."""

    link: Link
    intercept: Floats  # draws by strata, at a provider with average traits
    coefficient: Floats  # draws by terms, with zeros for the traits
    residual_sd: Floats | None
    levels: tuple[LevelDraws, ...]
    fixed_average: Floats | None = None  # draws by strata: the fixed effect that counts as average

    @classmethod
    def of(cls, fit: MixedFit, traits: xr.Dataset) -> Self:
        posterior = fit.idata["posterior"]

        def drawn(name: str) -> Floats | None:
            return fit.draws(name, thinned=True) if name in posterior.data_vars else None

        intercept, coefficient = fit.draws("intercept", thinned=True), drawn("coefficient")
        terms = [] if coefficient is None else posterior["term"].to_numpy().tolist()
        coefficient = intercept[:, :0] if coefficient is None else coefficient.copy()
        levels = []
        for name in fit.about.levels:
            units, columns = fit.units(name), [terms.index(t) for t in trait_terms(fit, name)]
            values = traits[f"traits_{name}"].to_numpy() if columns else np.empty((len(units), 0))
            slopes, mean = coefficient[:, columns], values.mean(axis=0)
            intercept, coefficient[:, columns] = intercept + (slopes @ mean)[:, None], 0.0
            outer = units.iloc[:, :-1].to_numpy()
            parent = np.r_[0, (outer[1:] != outer[:-1]).any(axis=1).cumsum()]
            cases = fit.idata["providers"][f"cases_{name}"].to_numpy()
            draws = (fit.draws(f"effect_{name}"), drawn(f"sd_{name}"), drawn(f"correlation_{name}"))
            levels.append(LevelDraws(name, parent, cases, *draws, values - mean, slopes))
        return cls(fit.about.link, intercept, coefficient, drawn("residual_sd"), tuple(levels))

    @property
    def draws(self) -> int:
        return len(self.intercept)

    def total(self, depth: int, draws: slice) -> Floats:
        """Return each unit's effect added to those of the units that it lies within."""
        total = self.levels[depth].own(draws)
        total += self.inherited(depth, draws)[self.levels[depth].parent]
        return total

    def inherited(self, depth: int, draws: slice) -> Floats:
        """Return the totals of the level above, which at the top is one row of zeros."""
        if depth:
            return self.total(depth - 1, draws)
        return np.zeros((1, *self.intercept[draws].T.shape))

    def average(self, depth: int, draws: slice) -> tuple[Floats, Floats]:
        """Return what an average unit adds: its mean in each parent, and its SD by stratum.

        Its own effect is zero, or `fixed_average`. Those of the levels below vary as they do for a
        random patient.
        """
        mean = self.inherited(depth, draws)
        if depth == 0 and self.fixed_average is not None:
            mean += self.fixed_average[draws].T
        variance = np.zeros(mean.shape[1:])
        for level in self.levels[depth + 1 :]:
            assert level.sd is not None
            target_mean, target_variance = level.target_moments(draws, by_patient=True)
            mean += target_mean
            variance += level.sd[draws].T ** 2 + target_variance
        return mean, np.sqrt(variance)

    def sum_up(self, values: Floats, depth: int) -> Floats:
        """Sum values of the innermost units over each unit at a depth."""
        for level in reversed(self.levels[depth + 1 :]):
            values = level.sum_by_parent(values)
        return values

    def mean_up(self, values: Floats, depth: int) -> Floats:
        """Average values of the innermost units over each unit at a depth, by their cases.

        A unit with no cases in a stratum goes by its cases in all, and failing that evenly.
        """
        if depth == len(self.levels) - 1:
            return values
        cases, owner = self.levels[-1].cases, self.levels[-1].parent
        for level in reversed(self.levels[depth + 1 : -1]):
            owner = level.parent[owner]
        weights: Floats = cases.astype(float)
        for fallback in (cases.sum(axis=1, keepdims=True), 1):
            weights = np.where(self.sum_up(weights, depth)[owner] > 0, weights, fallback)
        weights = weights[..., None]
        return self.sum_up(values * weights, depth) / self.sum_up(weights, depth)

    def pooled(self, values: Floats) -> Floats:
        """Average over the strata, by their shares of all cases."""
        cases = self.levels[0].cases.sum(axis=0)
        return (cases / cases.sum() @ values)[:, None]

    def effect_draws(self, depth: int, overall: bool) -> Floats:
        """Return what sets each unit apart on the link's scale, as draws by units by strata.

        That is its own effect and the mean effect of the units within it.
        """
        level, innermost = self.levels[depth], len(self.levels) - 1

        def effects(draws: slice) -> Floats:
            within = self.mean_up(self.total(innermost, draws), depth)
            within -= self.inherited(depth, draws)[level.parent]
            return self.pooled(within) if overall else within

        return gathered(effects, self.draws)


def trait_terms(fit: MixedFit, level: str) -> list[str]:
    return list(fit.about.options.get("trait_terms", {}).get(level, ()))


def trait_values(fit: MixedFit, design: Design) -> xr.Dataset:
    """Return each level's traits, units by terms."""
    traits = xr.Dataset()
    for depth, level in enumerate(design.levels):
        if terms := trait_terms(fit, level.name):
            rows = np.unique(design.unit_at(depth), return_index=True)[1]
            values = design.covariates[np.ix_(rows, [design.terms.index(term) for term in terms])]
            dimension = f"trait_{level.name}"
            traits[f"traits_{level.name}"] = ((level.name, dimension), values)
            traits.coords[dimension] = terms
    return traits
