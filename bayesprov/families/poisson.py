"""Events against how many were expected, events in an exposure, or a patient's count."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln, xlogy

from bayesprov.arrays import Floats
from bayesprov.families.counts import CensoredCounts
from bayesprov.families.kernels import POISSON
from bayesprov.families.links import Link
from bayesprov.families.observed import Observed


@dataclass(frozen=True)
class Poisson(CensoredCounts):
    """The mean is `trials` times the rate. Against expected events, that rate is a ratio."""

    link: Link = "log"
    per: Literal["cases", "exposure", "expected events"] = "cases"

    name = "poisson"

    @property
    def kernel(self) -> int:
        return POISSON

    def _log_mass(self, events: Floats, trials: Floats, predictor: Floats) -> Floats:
        constant = xlogy(events, trials) - gammaln(events + 1)
        return constant + events * predictor - trials * np.exp(predictor)

    def variance(self, rows: Observed, predictor: Floats, dispersion: Any = None) -> Floats:
        return self.mean(rows, predictor)

    def draw(
        self, rng: Generator, rows: Observed, predictor: Floats, dispersion: Any = None
    ) -> Floats:
        return 1.0 * rng.poisson(self.mean(rows, predictor))

    def score_weight(self, rows: Observed, predictor: Floats, dispersion: Any = None) -> Floats:
        return np.ones_like(predictor)

    def prior_scale(self, rows: Observed, offset: Floats) -> tuple[float, float]:
        """Centre on the overall rate, so that days and years of exposure give the same result."""
        events = (rows.outcome + rows.outcome_upper).sum() / 2
        exposure = rows.trials @ np.exp(offset)
        return float(np.log((events + 0.5) / exposure)) if exposure else 0.0, 1.0

    def pymc_distribution(
        self, rows: Observed, predictor: Any, dispersion: Any
    ) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        return pm.Poisson, {"mu": pm.math.exp(predictor + np.log(rows.trials))}

    @property
    def size(self) -> str:
        return self.per

    @property
    def measure(self) -> str:
        return {"cases": "mean", "exposure": "rate", "expected events": "ratio"}[self.per]
