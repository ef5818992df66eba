"""A continuous outcome, or the linear probability model of a yes or no."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from bayesprov.arrays import Floats
from bayesprov.families.family import Family
from bayesprov.families.kernels import IDENTITY
from bayesprov.families.links import Link
from bayesprov.families.observed import Observed


@dataclass(frozen=True)
class Normal(Family):
    """A row of several `trials` is the sum of that many patients' yes or no."""

    link: Link = "identity"

    name = "normal"
    dispersion_name = "residual_sd"
    is_quadratic = True

    @property
    def kernel(self) -> int:
        return IDENTITY

    def log_likelihood(self, rows: Observed, predictor: Floats, dispersion: Any = None) -> Floats:
        return _log_density(np, rows.outcome, predictor, rows.trials, dispersion)

    def variance(self, rows: Observed, predictor: Floats, dispersion: Any = None) -> Floats:
        return rows.trials * dispersion**2 * np.ones_like(predictor)

    def draw(
        self, rng: Generator, rows: Observed, predictor: Floats, dispersion: Any = None
    ) -> Floats:
        return rng.normal(self.mean(rows, predictor), np.sqrt(rows.trials) * dispersion)

    def score_weight(self, rows: Observed, predictor: Floats, dispersion: Any = None) -> Floats:
        return np.ones_like(predictor) / dispersion**2

    def prior_scale(self, rows: Observed, offset: Floats) -> tuple[float, float]:
        weight = rows.trials / rows.trials.sum()
        means = rows.outcome / np.maximum(rows.trials, 1)
        centre = float(weight @ (means - offset))
        within = squares_within_rows(rows) / rows.trials.sum()
        return centre, float(np.sqrt(weight @ (means - offset - centre) ** 2 + within))

    def pymc_distribution(
        self, rows: Observed, predictor: Any, dispersion: Any
    ) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        if (rows.trials == 1).all():
            return pm.Normal, {"mu": predictor, "sigma": dispersion}

        # A stock normal of the sum would miss the squares between the patients behind it.
        def summed(name: str, **options: Any) -> Any:
            return pm.CustomDist(
                name,
                *(predictor, rows.trials, dispersion),
                dist=lambda mean, n, sd, size: pm.Normal.dist(n * mean, n**0.5 * sd, size=size),
                logp=lambda *arguments: _log_density(pm.math, *arguments),
                **options,
            )

        return summed, {}

    def pymc_dispersion(self, unit: float) -> Any:
        import pymc as pm

        return pm.HalfNormal("residual_sd", unit)

    def dispersion_prior(self, unit: float) -> dict[str, str]:
        return {"residual SD": f"HalfNormal({unit:.4g})"}

    def latent_variance(self, dispersion: Any = None) -> Any:
        return dispersion**2


def squares_within_rows(rows: Observed) -> float:
    """Return the sum of squares within the rows that count several yes-or-no outcomes."""
    several = rows.take(rows.trials > 1)
    return float(several.outcome @ (1 - several.outcome / several.trials))


def _log_density(math: Any, total: Any, predictor: Any, trials: Any, sd: Any) -> Any:
    """Return the log density of the patients behind each row, in NumPy or in PyTensor."""
    mean = total / math.maximum(trials, 1)
    squares = trials * (mean - predictor) ** 2 + (trials > 1) * total * (1 - mean)
    return -trials * math.log(np.sqrt(2 * np.pi) * sd) - squares / (2 * sd**2)
