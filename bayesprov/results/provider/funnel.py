"""Funnel limits: where a provider's observed events would fall if nothing set it apart.

Providers differ in case mix and in how well their expected events are known, so no one curve in
cases fits them all. Each is placed at its effective cases instead: the size of the simple sample
whose ratio has the same variance as its own posterior predictive one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize.elementwise import find_root
from scipy.special import betainc, ndtri

from bayesprov.arguments import numbers_within, whole
from bayesprov.arrays import Floats
from bayesprov.errors import DataError
from bayesprov.results.cards.flags import TOO_FEW
from bayesprov.results.mixed_fit import MixedFit
from bayesprov.results.provider.standardised_rates import observed_rates

INSIDE, ABOVE, BELOW = "inside", "above", "below"


@dataclass(frozen=True)
class Funnel:
    """The simple sample: binomial at `rate`, or where that is None, normal with `sd`."""

    rate: float | None
    sd: float = np.nan

    @classmethod
    def of(cls, fit: MixedFit, table: pd.DataFrame) -> Self:
        """Return the funnel for one stratum's rows, from their `cases` and `expected` rates."""
        if fit.about.link == "identity":
            return cls(None, float(np.sqrt(np.mean(fit.draws("residual_sd", thinned=True) ** 2))))
        return cls((table["cases"] * table["expected"]).sum() / max(table["cases"].sum(), 1))

    def effective_cases(self, cases: Floats, mean: Floats, variance: Floats) -> Floats:
        if self.rate is None:
            return (self.sd * cases) ** 2 / variance
        return (1 - self.rate) / self.rate * mean**2 / variance

    def quantile(self, cases: Floats, probability: float) -> Floats:
        """Return a limit of observed over expected, or of observed less expected if normal."""
        rate = self.rate
        if rate is None:
            return self.sd * ndtri(probability) / np.sqrt(cases)

        # The binomial distribution function, continued between the counts and moved by a half.
        def shortfall(events: Floats, cases: Floats) -> Floats:
            return betainc(cases - events + 0.5, events + 0.5, 1 - rate) - probability

        edge = 0.5 - 1e-9
        bracket = (np.full_like(cases, -edge), cases + edge)
        events = find_root(shortfall, bracket, args=(cases,), tolerances={"xatol": 1e-8}).x
        return np.maximum(events, 0) / (cases * rate)


def checked_limits(limits: float | Sequence[float]) -> list[float]:
    values = np.unique(numbers_within("limits", limits))
    if not (values.size and values[0] > 0 and values[-1] < 1):
        raise DataError(
            f"`limits` must lie between 0 and 1, such as (0.95, 0.998), not {limits!r}."
        )
    return values.tolist()


def limit_columns(limit: float) -> tuple[str, str]:
    return f"lower_{100 * limit:.10g}", f"upper_{100 * limit:.10g}"


def funnel_table(
    fit: MixedFit,
    cells: pd.DataFrame,
    mean: Floats,
    variance: Floats,
    limits: float | Sequence[float],
    min_cases: int,
) -> pd.DataFrame:
    """Return each cell's place in the funnel, given the predictive moments of its events."""
    limits, cases = checked_limits(limits), cells["cases"].to_numpy(float)
    table = cells.assign(
        observed=observed_rates(cells), expected=mean / np.where(cases, cases, np.nan)
    )
    if fit.about.link != "identity":
        value = table["observed_ratio"] = table["observed"] / table["expected"]
    else:
        value = table["observed_difference"] = table["observed"] - table["expected"]
    names = ["effective_cases", *(name for limit in limits for name in limit_columns(limit))]
    placed = np.full((len(cells), len(names)), np.nan)
    for rows in cells.groupby("stratum").indices.values():
        if len(rows := rows[variance[rows] > 0]):
            funnel = Funnel.of(fit, table.iloc[rows])
            size = funnel.effective_cases(cases[rows], mean[rows], variance[rows])
            tails = [(1 + side * limit) / 2 for limit in limits for side in (-1, 1)]
            placed[rows] = np.transpose([size, *(funnel.quantile(size, tail) for tail in tails)])
    table[names] = placed
    judged = cases >= max(whole("min_cases", min_cases, 0), 1)
    position, beyond = pd.Series(INSIDE, table.index), pd.Series(np.nan, table.index)
    for limit in limits:
        lower, upper = (table[name] for name in limit_columns(limit))
        for side, outside in ((BELOW, value < lower), (ABOVE, value > upper)):
            position[outside & judged], beyond[outside & judged] = side, limit
    return table.assign(
        position=position.where(value.notna()).where(judged, TOO_FEW), beyond=beyond
    )
