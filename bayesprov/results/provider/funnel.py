"""Funnel limits: where a provider's observed events would fall if nothing set it apart.

Providers differ in case mix and in how well their expected events are known, so each has limits
of its own. To be drawn, each is placed at its effective cases: the size of the simple sample whose
ratio is as variable as its own. That sample's limits are the funnel's curves.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bayesprov.arguments import numbers_within
from bayesprov.arrays import Booleans, Floats
from bayesprov.errors import DataError
from bayesprov.families.family import Family
from bayesprov.results.cards.flags import TOO_FEW
from bayesprov.results.mixed_fit import MixedFit
from bayesprov.results.provider.curves import linked
from bayesprov.results.provider.own_counts import ABOVE, BELOW, INSIDE, Chance


@dataclass(frozen=True)
class Funnel:
    """A simple sample of a family, at one rate."""

    family: Family
    rate: float
    sd: float  # of one case of a continuous outcome, on the link's scale
    spread: float = 0.0  # of the true rate, on the link's scale
    leeway: float = 0.0  # in events

    @classmethod
    def of(cls, fit: MixedFit, table: pd.DataFrame) -> Self:
        """Return the funnel for one stratum's rows of a fit's `funnel`."""
        family, sd = fit.about.family, 1.0
        if family.dispersion_name and not family.is_count:
            sd = float(np.sqrt(np.mean(fit.draws(family.dispersion_name, thinned=True) ** 2)))
        rate = (table["cases"] * table["expected"]).sum() / (table["cases"].sum() or 1)
        spread = table["spread"].median() if "spread" in table else 0.0
        # Format 1 had limits half an event narrower, which were right only on average.
        return cls(family, rate, sd, spread, 0.5 * (fit.about.saved_format == 1))

    def effective_cases(self, expected: Floats, variance: Floats) -> Floats:
        """Return the sizes for observed rates with this mean and variance."""
        family = self.family
        if family.is_count:
            return (1 - family.is_share * self.rate) / self.rate * expected**2 / variance
        return (self.sd * family.rate_slope(linked(family, expected))) ** 2 / variance

    def quantile(self, cases: Floats, probability: float) -> Floats:
        """Return a limit of observed over expected, or of observed less expected."""
        family, ones = self.family, np.ones(len(cases))
        dispersion = family.is_share * ones if family.is_count else self.sd**2 / cases
        truth = linked(family, self.rate * ones), self.spread * ones
        chance = Chance(family, np.asarray(cases, float), *truth, dispersion)
        limit = chance.limit(probability, self.leeway)
        return limit / self.rate if family.by_ratio else limit - self.rate


def checked_limits(limits: float | Sequence[float]) -> list[float]:
    values = np.unique(numbers_within("limits", limits))
    if not (values.size and values[0] > 0 and values[-1] < 1):
        raise DataError(
            f"`limits` must lie between 0 and 1, such as (0.95, 0.998), not {limits!r}."
        )
    return values.tolist()


def _limit_columns(limit: float) -> tuple[str, str]:
    return f"lower_{100 * limit:.10g}", f"upper_{100 * limit:.10g}"


def funnel_table(
    fit: MixedFit,
    table: pd.DataFrame,
    counts: Floats,
    variance: Floats,
    chance: Chance | None,
    limits: list[float],
    judged: Booleans,
) -> pd.DataFrame:
    """Add each row's place in the funnel to its `observed` and `expected` rates.

    `counts` are its fewest and most events, and `variance` is the observed rate's. Without its own
    `chance`, a row takes the simple sample's.
    """
    by_ratio, expected = fit.about.family.by_ratio, table["expected"].to_numpy()

    def relative(rates: Floats) -> Floats:
        return rates / expected if by_ratio else rates - expected

    value = relative(table["observed"].to_numpy())
    table["observed_ratio" if by_ratio else "observed_difference"] = value
    names = ["effective_cases", *(name for limit in limits for name in _limit_columns(limit))]
    tails = [(1 + side * limit) / 2 for limit in limits for side in (-1, 1)]
    placed = np.full((len(names), len(table)), np.nan)
    if chance is not None:
        placed[1:] = [relative(chance.limit(tail)) for tail in tails]
    for rows in table.groupby("stratum").indices.values():
        if len(rows := rows[variance[rows] > 0]):
            funnel = Funnel.of(fit, table.iloc[rows])
            placed[0, rows] = funnel.effective_cases(expected[rows], variance[rows])
            if chance is None:
                placed[1:, rows] = [funnel.quantile(placed[0, rows], tail) for tail in tails]
    table[names] = placed.T
    lowest, highest = relative(counts / table["cases"].where(table["cases"] > 0).to_numpy(float))
    position, beyond = pd.Series(INSIDE, table.index), pd.Series(np.nan, table.index)
    known = ~np.isnan(value)
    for limit in limits:
        lower, upper = (table[name] for name in _limit_columns(limit))
        for side, outside in ((BELOW, highest < lower), (ABOVE, lowest > upper)):
            crossed = outside & judged & known
            position[crossed], beyond[crossed] = side, limit
    return table.assign(position=position.where(known).where(judged, TOO_FEW), beyond=beyond)
