"""What every family answers. The rest of the package knows a family only through this."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from bayesprov.arrays import Floats, Integers
from bayesprov.families.links import LINKS, Link
from bayesprov.families.observed import Observed


@dataclass(frozen=True)
class Family(ABC):
    """The distribution of a row's outcome, given its linear predictor.

    A `predictor` includes any offset, and broadcasts with the `rows`. `dispersion` holds values of
    the parameter that `dispersion_name` names, and is ignored where that is None.
    """

    link: Link

    name: ClassVar[str]
    dispersion_name: ClassVar[str | None] = None
    is_count: ClassVar[bool] = False  # the outcome is a whole number of events
    is_quadratic: ClassVar[bool] = False  # so is the log-likelihood, in the predictor
    is_exact: ClassVar[bool] = False  # a row fixes its predictor, and has no likelihood

    # The link

    def to_link(self, rate: Any) -> Floats:
        """Return the linear predictor at a rate."""
        return LINKS[self.link].apply(rate)

    def rate(self, predictor: Any) -> Floats:
        """Return the rate, ratio or mean at a linear predictor, in the user's units."""
        return LINKS[self.link].inverse(predictor)

    def rate_slope(self, predictor: Any) -> Floats:
        """Return the slope of `rate` in the predictor."""
        return LINKS[self.link].slope(predictor)

    # The distribution

    @property
    @abstractmethod
    def kernel(self) -> int:
        """The code by which the functions of `families.kernels` know it."""

    @abstractmethod
    def log_likelihood(self, rows: Observed, predictor: Floats, dispersion: Any = None) -> Floats:
        """Return the log density: that of its whole range for a censored row, 0 for an empty."""

    def mean(self, rows: Observed, predictor: Floats) -> Floats:
        """Return the mean of `rows.outcome`."""
        return rows.trials * self.rate(predictor)

    @abstractmethod
    def variance(self, rows: Observed, predictor: Floats, dispersion: Any = None) -> Floats:
        """Return the variance of `rows.outcome`."""

    @abstractmethod
    def draw(
        self, rng: Generator, rows: Observed, predictor: Floats, dispersion: Any = None
    ) -> Floats:
        """Return new outcomes for rows of these sizes."""

    @abstractmethod
    def score_weight(self, rows: Observed, predictor: Floats, dispersion: Any = None) -> Floats:
        """Return what turns a residual into a score: the slope of `mean` over `variance`."""

    def completed(self, rows: Observed, predictor: Floats) -> Floats:
        """Return the outcome, with each censored count's expectation within its range."""
        return rows.outcome

    def score(self, rows: Observed, predictor: Floats, dispersion: Any = None) -> Floats:
        """Return the log-likelihood's slope in the predictor."""
        residual = self.completed(rows, predictor) - self.mean(rows, predictor)
        return self.score_weight(rows, predictor, dispersion) * residual

    def information(self, rows: Observed, predictor: Floats, dispersion: Any = None) -> Floats:
        """Return Fisher's information on the predictor, were no count censored."""
        weight = self.score_weight(rows, predictor, dispersion)
        return weight**2 * self.variance(rows, predictor, dispersion)

    def totals(self, rows: Observed, cell: Integers, cells: int) -> tuple[Floats, Floats]:
        """Return each cell's cases and events, whose ratio is its observed rate.

        A cell with a censored count has unknown events.
        """
        events = np.where(rows.censored, np.nan, rows.outcome)
        return np.bincount(cell, rows.trials, cells), np.bincount(cell, events, cells)

    # The model

    def prior_scale(self, rows: Observed, offset: Floats) -> tuple[float, float]:
        """Return the centre of the intercept's default prior, and all default priors' unit."""
        return 0.0, 1.0

    @abstractmethod
    def pymc_distribution(
        self, rows: Observed, predictor: Any, dispersion: Any
    ) -> tuple[Any, dict[str, Any]]:
        """Return a PyMC distribution's class and its arguments, for rows that are not censored."""

    def pymc_dispersion(self, unit: float) -> Any:
        """Add the dispersion to the PyMC model that is open, and return it."""
        return None

    def dispersion_prior(self, unit: float) -> dict[str, str]:
        """State that prior for a reader."""
        return {}

    def free_dispersion(self, draws: dict[str, Floats]) -> dict[str, Floats]:
        """Return the PyMC model's free variable, where that is not the dispersion itself."""
        return {}

    def latent_variance(self, dispersion: Any = None) -> Any:
        """Return the variance between patients on the link's scale, or None if there is no one."""
        return None

    # How providers are compared and printed

    @property
    def size(self) -> str:
        """What `trials` counts."""
        return "cases"

    @property
    def has_cases(self) -> bool:
        """Whether `trials` counts patients."""
        return self.size == "cases"

    @property
    def by_ratio(self) -> bool:
        """Whether a provider is compared with the reference by a ratio, and not a difference."""
        return self.link != "identity"

    @property
    def is_share(self) -> bool:
        """Whether rates lie between 0 and 1, and so print as percentages."""
        return self.link in ("logit", "probit")

    @property
    def measure(self) -> str:
        """The word for a `rate` in prose."""
        return "rate" if self.by_ratio else "mean"

    @property
    def effect_ratio(self) -> str | None:
        """The name of an effect's exponential, where that has a meaning."""
        return {"logit": "odds ratio", "log": "rate ratio"}.get(self.link)

    def __str__(self) -> str:
        return f"{self.name.replace('_', ' ')}, {self.link}"
