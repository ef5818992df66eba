"""A patient's count that varies more than a Poisson one, such as days in hospital."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import betaln

from bayesprov.arrays import Floats
from bayesprov.families.kernels import NEGATIVE_BINOMIAL
from bayesprov.families.observed import Observed
from bayesprov.families.poisson import Poisson


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """The variance is ``mean + mean**2 / shape``. Every row is one patient, and none is censored.

    The half-normal prior is on the `overdispersion`, ``shape**-0.5``, which is 0 for a Poisson.
    """

    name = "negative_binomial"
    dispersion_name = "shape"

    @property
    def kernel(self) -> int:
        return NEGATIVE_BINOMIAL

    def log_likelihood(self, rows: Observed, predictor: Floats, dispersion: Any = None) -> Floats:
        events, log_odds = rows.outcome, predictor - np.log(dispersion)
        ways = -betaln(events + 1, dispersion) - np.log(events + dispersion)
        return ways + events * log_odds - (events + dispersion) * np.logaddexp(0, log_odds)

    def variance(self, rows: Observed, predictor: Floats, dispersion: Any = None) -> Floats:
        return self.mean(rows, predictor) * (1 + np.exp(predictor) / dispersion)

    def draw(
        self, rng: Generator, rows: Observed, predictor: Floats, dispersion: Any = None
    ) -> Floats:
        mean, shape = np.broadcast_arrays(self.mean(rows, predictor), dispersion)
        return 1.0 * rng.poisson(rng.gamma(shape, mean / shape))

    def score_weight(self, rows: Observed, predictor: Floats, dispersion: Any = None) -> Floats:
        return 1 / (1 + np.exp(predictor) / dispersion)

    def pymc_distribution(
        self, rows: Observed, predictor: Any, dispersion: Any
    ) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        return pm.NegativeBinomial, {"mu": pm.math.exp(predictor), "alpha": dispersion}

    def pymc_dispersion(self, unit: float) -> Any:
        import pymc as pm

        return pm.Deterministic("shape", pm.HalfNormal("overdispersion", unit) ** -2)

    def dispersion_prior(self, unit: float) -> dict[str, str]:
        return {"overdispersion, one over the root of the shape": f"HalfNormal({unit:.4g})"}

    def free_dispersion(self, draws: dict[str, Floats]) -> dict[str, Floats]:
        return {"overdispersion": draws["shape"] ** -0.5}
