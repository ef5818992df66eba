"""How far a provider's own counts could lie from a reference by chance, with no shrinkage.

Counts have the tails of the binomial, Poisson or negative binomial with their mean and variance.
These are exact for a simple sample, so no limit is crossed more often than it states.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize.elementwise import find_root
from scipy.special import betainc, gammaincc, ndtr, ndtri

from bayesprov.arrays import Floats
from bayesprov.families.family import Family
from bayesprov.results.provider.curves import linked
from bayesprov.threads import Moments

FAR_ABOVE, ABOVE, INSIDE = "far above", "above", "inside"
BELOW, FAR_BELOW = "below", "far below"
LIMITS = (0.95, 0.998)

_TINY, _SHARING_STEPS = 1e-100, 3


@dataclass(frozen=True, eq=False)
class Chance:
    """The distribution of some providers' observed rates, were each like the reference.

    The true rate is normal on the link's scale, with the mean `centre` and the SD `spread`. What
    `dispersion` says of the noise around it does not depend on that rate:

    - for events among cases, it is the variance over that of a binomial;
    - for other counts, it is the variance beyond a Poisson's, over the square of the mean;
    - for a continuous outcome, it is the variance of the observed mean on the link's scale.
    """

    family: Family
    cases: Floats
    centre: Floats
    spread: Floats
    dispersion: Floats

    @classmethod
    def of(cls, family: Family, cases: Floats, truth: Floats, noise: Floats) -> Self:
        """`truth` is the centre and spread. `noise` is the events' mean and variance near it."""
        (mean, variance), cases = noise, np.where(cases > 0, cases, np.nan)
        if not family.is_count:
            scale = cases * family.rate_slope(linked(family, mean / cases))
            dispersion = variance / np.maximum(scale**2, _TINY)
        elif family.is_share:
            # Unequal risks lengthen the tails beyond what their variance implies, though never to
            # those of equal risks (Hoeffding 1956). Few events are judged nearly by those.
            dispersion = (variance / np.maximum(mean * (1 - mean / cases), _TINY)).clip(0, 1)
            dispersion += (1 - dispersion) / np.sqrt(variance.clip(1))
        else:
            dispersion = (variance - mean).clip(0) / np.maximum(mean**2, _TINY)
        return cls(family, cases, truth[0], truth[1], dispersion)

    def noise(self, predictor: Floats) -> Floats:
        """Return the variance of the observed rate around a true one, both on the link's scale."""
        if not self.family.is_count:
            return self.dispersion
        slope = self.cases * self.family.rate_slope(predictor)
        return self._moments(predictor)[1] / np.maximum(slope**2, _TINY)

    def limit(self, probability: float, leeway: float = 0.0) -> Floats:
        """Return the observed rate beyond which lies at most the tail that a quantile cuts off.

        For counts it runs smoothly between whole numbers, and `leeway` moves it in by that many.
        """
        z = ndtri(probability)
        if not self.family.is_count:
            return self.family.rate(self.centre + z * np.sqrt(self.dispersion + self.spread**2))
        events = self._quantile(z) + (1 - leeway if z > 0 else leeway)
        return (events / self.cases).clip(0, 1 if self.family.is_share and not leeway else None)

    def side(self, events: Floats, limit: float) -> Floats:
        """Return 1 above the two-sided limits, -1 below, 0 between, and NaN with no counts."""
        if self.family.is_count:
            z = ndtri((1 + limit) / 2)
            above = self._surplus(events - 1, *self._edge(z)) > 0
            below = self._surplus(events, *self._edge(-z)) < 0
        else:
            lower, upper = self.limit((1 - limit) / 2), self.limit((1 + limit) / 2)
            above, below = events / self.cases > upper, events / self.cases < lower
        return np.where(np.isnan(events + self.cases), np.nan, 1.0 * above - below)

    def sure_side(self, counts: Floats, limit: float) -> Floats:
        """Return the `side` of counts known by their lowest and highest, or NaN if they differ."""
        lowest, highest = counts
        side = self.side(lowest, limit)
        if np.array_equal(lowest, highest, equal_nan=True):
            return side
        return np.where(side == self.side(highest, limit), side, np.nan)

    def labels(self, counts: Floats) -> pd.Series:
        """Return the column `own_counts`."""
        near, far = (self.sure_side(counts, limit) for limit in LIMITS)
        names = {-2: FAR_BELOW, -1: BELOW, 0: INSIDE, 1: ABOVE, 2: FAR_ABOVE}
        return pd.Series(near + np.nan_to_num(far)).map(names).astype("str")

    def _moments(self, predictor: Floats) -> tuple[Floats, Floats]:
        mean = np.maximum(self.cases * self.family.rate(predictor), _TINY)
        if self.family.is_share:
            return mean, self.dispersion * mean * self.family.rate(-predictor)
        return mean, mean + self.dispersion * mean**2

    def _edge(self, z: float) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the cases, mean, variance and probability at which a quantile is taken.

        The distance `z` is shared between the true rate and the noise in the likeliest way. That is
        exact if either is absent, or if both are normal.
        """
        truth = self.centre
        for _ in range(_SHARING_STEPS):
            share = self.spread**2 / np.maximum(self.spread**2 + self.noise(truth), _TINY)
            truth = self.centre + z * np.sqrt(share) * self.spread
        return self.cases, *self._moments(truth), ndtr(z * np.sqrt(1 - share))

    def _surplus(
        self, events: Floats, cases: Floats, mean: Floats, variance: Floats, probability: Floats
    ) -> Floats:
        """Return the chance of so many events or fewer, less a probability."""
        # Where most cases have the event, those that do not are counted.
        turned = self.family.is_share & (mean > cases / 2)
        events = np.where(turned, cases - events - 1, events)
        chance = _count_cdf(events, np.where(turned, cases - mean, mean), variance)
        return np.where(turned, 1 - chance, chance) - probability

    def _quantile(self, z: float) -> Floats:
        edge = _, mean, variance, probability = np.broadcast_arrays(*self._edge(z))
        # By Cantelli's inequality the root lies within this reach.
        reach = np.sqrt(variance / np.minimum(probability, 1 - probability)) + 2
        bracket = np.maximum(mean - reach, -1), mean + reach
        return find_root(self._surplus, bracket, args=tuple(edge), tolerances={"xatol": 1e-8}).x


class Tally:
    """Gathers the moments of the reference's rate on each provider's patients, over the draws.

    Doubt about a pooled rate is left out of the spread: the providers' own counts make that rate,
    so they stray from it less than from the true one, and not more.
    """

    def __init__(self, family: Family, counting: Family, pooling: Floats | None) -> None:
        self.family, self.counting = family, counting
        self.pooling, self.rates, self.pooled, self.apart = pooling, Moments(), Moments(), Moments()

    def add(self, draws: slice, rates: Floats) -> None:
        self.rates.add(draws, rates)
        if self.pooling is None:  # `truth` is not wanted
            return
        # The linear probability model's rates can stray outside the binomial's range.
        rates = rates if self.counting is self.family else rates.clip(1e-4, 1 - 1e-4)
        predictors = linked(self.counting, rates)
        pooled = np.einsum("us,usd->sd", self.pooling, predictors)
        self.pooled.add(draws, pooled)
        self.apart.add(draws, predictors - pooled)

    @property
    def expected(self) -> Floats:
        """The posterior mean."""
        return self.rates.mean_and_sd()[0].ravel()

    @property
    def truth(self) -> Floats:
        """The mean and SD on the link's scale, by which own counts are judged."""
        truth = self.apart.mean_and_sd()
        truth[0] += self.pooled.mean_and_sd()[0]
        return truth.reshape(2, -1)


def _count_cdf(events: Floats, mean: Floats, variance: Floats) -> Floats:
    """Return the distribution function of a count, continued between the whole numbers.

    It is binomial if the variance is below the mean, and negative binomial if it is above.
    """
    mean, above = np.maximum(mean, _TINY), np.maximum(events + 1, _TINY)
    index = np.maximum(variance / mean, _TINY)
    is_poisson = np.abs(index - 1) < 1e-7
    size = mean / np.where(is_poisson, 1, np.abs(index - 1))
    first = np.where(index < 1, np.maximum(size - events, _TINY), size)
    chance = betainc(first, above, np.minimum(index, 1 / index))
    chance[is_poisson] = gammaincc(above[is_poisson], mean[is_poisson])
    return np.where(events <= -1, 0.0, chance)
