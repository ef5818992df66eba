"""A posterior in numbers: the design, and priors of the kinds that the tuned samplers cover."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bayesprov.arrays import Floats
from bayesprov.data.design import Design

type ByStratum = Any  # one number for all strata, or an array with one for each


class LevelPrior(NamedTuple):
    """One level's covariance prior, in the terms of `kernels.covariance.CovariancePrior`."""

    det_power: float
    scale: Floats
    precision_power: float
    sd_power: float
    sd_precision: ByStratum


@dataclass(frozen=True, eq=False)
class Scales:
    """What the default priors are relative to. Each patient counts once, in rows or in counts."""

    covariate_mean: Floats
    covariate_sd: Floats
    outcome_mean: ByStratum  # these two as in `Family.prior_scale`
    outcome_sd: ByStratum

    @classmethod
    def of(cls, design: Design) -> "Scales":
        weight = design.trials / design.trials.sum()
        mean = weight @ design.covariates
        columns = zip(design.covariates.T, mean, strict=True)
        sd = np.sqrt([weight @ (column - centre) ** 2 for column, centre in columns])
        sd[sd <= 1e-12 * np.abs(mean)] = 1.0  # a constant column, which only its prior informs
        family = design.families[0]
        if len(set(design.families)) == 1 and (family.has_cases or design.terms):
            # Groups of patients share an outcome, and so its unit. Indicators do not.
            return cls(mean, sd, *family.prior_scale(design.observed, design.offset))
        by_stratum = [
            each.prior_scale(design.observed.take(rows := design.stratum == k), design.offset[rows])
            for k, each in enumerate(design.families)
        ]
        return cls(mean, sd, *(v if np.ptp(v) else v[0] for v in np.transpose(by_stratum)))


@dataclass(frozen=True, eq=False)
class Target:
    """Priors apply to standardised covariates, and to the intercepts at the covariates' means.

    A level's `traits` are standardised too. Their slopes are Normal(0, `slope_sd`), and each
    persistence is uniform.
    """

    design: Design
    scales: Scales
    intercept_mean: ByStratum
    intercept_sd: ByStratum
    coefficient_mean: Floats
    coefficient_sd: Floats
    slope_sd: ByStratum
    residual_scale: float  # of the half-normal prior on the residual SD or the overdispersion
    levels: tuple[LevelPrior, ...]  # of those that are not fixed

    @property
    def fixed_top(self) -> bool:
        """Whether the outermost level's effects are fixed."""
        return any(level.fixed for level in self.design.levels)

    def population_shapes(self) -> dict[str, tuple[int, ...]]:
        """Name the stretches of a chain's vector of population parameters, in order."""
        design, strata = self.design, len(self.design.strata)
        shapes = {"intercept": design.shape, "coefficient": (len(design.terms),)}
        for level in design.levels[self.fixed_top :]:
            shapes[f"sd_{level.name}"] = (strata,)
            shapes[f"correlation_{level.name}"] = (strata * (strata - 1) // 2,)
            shapes[f"persistence_{level.name}"] = () if design.periods else (0,)
            shapes[f"slope_{level.name}"] = (strata, level.centred_traits.shape[1])
        shapes |= {each.dispersion_name: () for each in design.families if each.dispersion_name}
        return {name: shape for name, shape in shapes.items() if 0 not in shape}

    def population_sizes(self) -> dict[str, int]:
        return {name: int(np.prod(shape)) for name, shape in self.population_shapes().items()}

    def name_population(self, vectors: Floats) -> dict[str, Floats]:
        """Split chains by draws of that vector into variables, in the user's units.

        In the vector, intercepts are less their prior mean and slopes are per SD.
        """
        parts = np.split(vectors, np.cumsum(list(self.population_sizes().values()))[:-1], axis=-1)
        named = {
            name: part.reshape(vectors.shape[:-1] + shape)
            for (name, shape), part in zip(self.population_shapes().items(), parts, strict=True)
        }
        shift = np.zeros(vectors.shape[:-1])
        if self.design.terms:
            named["coefficient"] = named["coefficient"] / self.scales.covariate_sd
            shift = named["coefficient"] @ self.scales.covariate_mean
        shift = shift.reshape(*shift.shape, *(1,) * len(self.design.shape))
        named["intercept"] = named["intercept"] + (self.intercept_mean - shift)
        for level in self.design.levels:
            if (name := f"slope_{level.name}") in named:
                named[name] = named[name] / level.centred_traits.std(axis=0)
        return named
