"""Events among cases, or a patient's yes or no."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import erfcx, gammaln, ndtr

from bayesprov.arrays import Floats
from bayesprov.families.counts import CensoredCounts
from bayesprov.families.kernels import LOGIT, PROBIT, evaluate_rows
from bayesprov.families.links import Link
from bayesprov.families.observed import Observed


@dataclass(frozen=True)
class Binomial(CensoredCounts):
    link: Link = "logit"

    name = "binomial"

    @property
    def kernel(self) -> int:
        return PROBIT if self.link == "probit" else LOGIT

    def _log_mass(self, events: Floats, trials: Floats, predictor: Floats) -> Floats:
        if (trials == 1).all():
            return self._log_rate(predictor * (2 * events - 1))
        ways = gammaln(trials + 1) - gammaln(events + 1) - gammaln(trials - events + 1)
        others = trials - events
        return ways + events * self._log_rate(predictor) + others * self._log_rate(-predictor)

    def _log_rate(self, predictor: Floats) -> Floats:
        """The kernel is several times as quick as SciPy."""
        logs = np.array(predictor, float, order="C")
        ones = np.ones(logs.size)
        evaluate_rows(self.kernel, ones, ones, 1.0, logs.reshape(-1), np.empty(logs.size))
        return logs

    def variance(self, rows: Observed, predictor: Floats, dispersion: Any = None) -> Floats:
        return rows.trials * self.rate(predictor) * self.rate(-predictor)

    def draw(
        self, rng: Generator, rows: Observed, predictor: Floats, dispersion: Any = None
    ) -> Floats:
        rate = self.rate(predictor)
        if (rows.trials == 1).all():
            return 1.0 * (rng.random(np.broadcast(rate, rows.trials).shape) < rate)
        return 1.0 * rng.binomial(rows.trials.astype(np.int64), rate)

    def score_weight(self, rows: Observed, predictor: Floats, dispersion: Any = None) -> Floats:
        if self.link == "logit":
            return np.ones_like(predictor)
        distance = np.abs(predictor)
        return np.sqrt(2 / np.pi) / (erfcx(distance / np.sqrt(2)) * ndtr(distance))

    def pymc_distribution(
        self, rows: Observed, predictor: Any, dispersion: Any
    ) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        if self.link == "probit":
            # PyMC's own probit gives a log density of minus infinity from a predictor of 9.
            normal = pm.Normal.dist()
            predictor = pm.logcdf(normal, predictor) - pm.logcdf(normal, -predictor)
        if (rows.trials == 1).all():
            return pm.Bernoulli, {"logit_p": predictor}
        return pm.Binomial, {"n": rows.trials.astype(np.int64), "logit_p": predictor}

    def latent_variance(self, dispersion: Any = None) -> Any:
        return 1.0 if self.link == "probit" else np.pi**2 / 3
