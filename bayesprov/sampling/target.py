"""A posterior in numbers: the design, and priors of the family that the tuned sampler covers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesprov.arrays import Floats
from bayesprov.data.design import Design


class LevelPrior(NamedTuple):
    """One level's covariance prior, in the terms of `kernels.covariance.CovariancePrior`."""

    det_power: float
    scale: Floats
    precision_power: float
    sd_power: float
    sd_precision: float


@dataclass(frozen=True, eq=False)
class Scales:
    """What the default priors are relative to. Each patient counts once, in rows or in counts."""

    covariate_mean: Floats
    covariate_sd: Floats
    outcome_mean: float  # 0 for a logit or probit
    outcome_sd: float  # 1 for a logit or probit

    @classmethod
    def of(cls, design: Design) -> "Scales":
        weight = design.trials / design.trials.sum()
        mean = weight @ design.covariates
        columns = zip(design.covariates.T, mean, strict=True)
        sd = np.sqrt([weight @ (column - centre) ** 2 for column, centre in columns])
        sd[sd <= 1e-12 * np.abs(mean)] = 1.0  # a constant column, which only its prior informs
        if design.link != "identity":
            return cls(mean, sd, 0.0, 1.0)
        residual = row_means(design) - design.offset
        centre = float(weight @ residual)
        variance = weight @ (residual - centre) ** 2 + merged_squares(design) / design.trials.sum()
        return cls(mean, sd, centre, float(np.sqrt(variance)))


def row_means(design: Design) -> Floats:
    """Return each row's mean outcome, and 0 for an empty cell."""
    return design.outcome / np.maximum(design.trials, 1)


def merged_squares(design: Design) -> float:
    """Return the sum of squares within the rows that count several yes-or-no outcomes."""
    several = design.trials > 1
    return float(design.outcome[several] @ (1 - row_means(design)[several]))


@dataclass(frozen=True, eq=False)
class Target:
    """Priors apply to standardised covariates, and to the intercepts at the covariates' means."""

    design: Design
    scales: Scales
    intercept_mean: float
    intercept_sd: float
    coefficient_mean: Floats
    coefficient_sd: Floats
    residual_scale: float  # of the half-normal prior on the residual SD
    fixed_top: bool  # whether the outermost level's effects are fixed
    levels: tuple[LevelPrior, ...]  # of the other levels

    def population_sizes(self) -> dict[str, int]:
        """Name the stretches of a chain's vector of population parameters, in order."""
        strata = len(self.design.strata)
        sizes = {"intercept": strata, "coefficient": len(self.design.terms)}
        for level in self.design.levels[self.fixed_top :]:
            sizes[f"sd_{level.name}"] = strata
            sizes[f"correlation_{level.name}"] = strata * (strata - 1) // 2
        sizes["residual_sd"] = int(self.design.link == "identity")
        return sizes

    def name_population(self, vectors: Floats) -> dict[str, Floats]:
        """Split chains by draws of that vector into variables, in the user's units."""
        sizes = self.population_sizes()
        parts = np.split(vectors, np.cumsum(list(sizes.values()))[:-1], axis=-1)
        named = dict(zip(sizes, parts, strict=True))
        named["coefficient"] = named["coefficient"] / self.scales.covariate_sd
        shift = self.intercept_mean - named["coefficient"] @ self.scales.covariate_mean
        named["intercept"] = named["intercept"] + shift[..., None]
        return {
            name: values[..., 0] if name == "residual_sd" else values
            for name, values in named.items()
            if sizes[name]
        }
