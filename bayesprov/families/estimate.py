"""An estimate with a known error, and a score that has none."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from bayesprov.arrays import Floats, Integers
from bayesprov.families.family import Family
from bayesprov.families.kernels import IDENTITY
from bayesprov.families.links import Link
from bayesprov.families.observed import Observed


@dataclass(frozen=True)
class Estimate(Family):
    """Normal with a known SD. The outcome and its `error` are both on the link's scale."""

    link: Link = "identity"

    name = "estimate"
    is_quadratic = True

    @property
    def kernel(self) -> int:
        return IDENTITY

    def log_likelihood(self, rows: Observed, predictor: Floats, dispersion: Any = None) -> Floats:
        precision = self.score_weight(rows, predictor)
        constant = np.log(np.where(precision > 0, precision / (2 * np.pi), 1))
        return (constant - precision * (rows.outcome - predictor) ** 2) / 2

    def mean(self, rows: Observed, predictor: Floats) -> Floats:
        return rows.trials * predictor

    def variance(self, rows: Observed, predictor: Floats, dispersion: Any = None) -> Floats:
        return rows.trials * rows.error**2 * np.ones_like(predictor)

    def draw(
        self, rng: Generator, rows: Observed, predictor: Floats, dispersion: Any = None
    ) -> Floats:
        return rows.trials * rng.normal(predictor, rows.error)

    def score_weight(self, rows: Observed, predictor: Floats, dispersion: Any = None) -> Floats:
        """Return the precision, which is given as 0 for an empty cell and for an exact score."""
        return rows.trials / np.where(rows.error > 0, rows.error, np.inf) ** 2 + 0 * predictor

    def totals(self, rows: Observed, cell: Integers, cells: int) -> tuple[Floats, Floats]:
        """A cell's observed rate is the mean of its estimates, weighted by their precisions."""
        weight = rows.trials / np.where(rows.error > 0, rows.error, 1) ** 2
        cases, total, summed = (
            np.bincount(cell, values, cells)
            for values in (rows.trials, weight, weight * rows.outcome)
        )
        return cases, cases * self.rate(summed / np.where(total > 0, total, 1))

    def prior_scale(self, rows: Observed, offset: Floats) -> tuple[float, float]:
        """Medians are used, since a few estimates with huge errors can lie anywhere."""
        present = rows.trials > 0
        if not present.any():
            return 0.0, 1.0
        values, errors = (rows.outcome - offset)[present], rows.error[present]
        if self.by_ratio:
            return float(np.median(values)), 1.0
        usual = values[errors <= 3 * np.median(errors)]
        return float(np.median(values)), float(max(usual.std(), np.median(errors)))

    def pymc_distribution(
        self, rows: Observed, predictor: Any, dispersion: Any
    ) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        return pm.Normal, {"mu": predictor, "sigma": rows.error}

    @property
    def size(self) -> str:
        return "estimates"

    @property
    def measure(self) -> str:
        return "rate" if self.is_share else "value"

    @property
    def effect_ratio(self) -> str | None:
        return "ratio" if self.link == "log" else super().effect_ratio


@dataclass(frozen=True)
class ExactScore(Estimate):
    """A value with an `error` of 0. It fixes its cell's total, and informs the other indicators."""

    name = "exact_score"
    is_exact = True
