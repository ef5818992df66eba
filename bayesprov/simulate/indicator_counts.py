"""Facilities' counts and estimates on quality indicators, with known truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.special import ndtri

from bayesprov.arguments import correlation_matrix, finite, whole
from bayesprov.arrays import Floats, Integers
from bayesprov.errors import DataError
from bayesprov.families.family import Family
from bayesprov.families.observed import Observed
from bayesprov.simulate.ingredients import (
    Periods,
    by_period,
    drifting_normals,
    family_named,
    generator,
    numbered,
    require_room,
    share,
    times_of,
    unit_table,
)

_LINKS = {
    "binomial": ("logit",),
    "poisson": ("log",),
    "estimate": ("identity", "log", "logit"),
    "exact_score": ("identity", "log", "logit"),
}
_EXPECTED_RATE = 0.1  # events expected of each eligible resident
_RESIDENT_SD = 2.0  # on the link's scale; an estimate's error is this over the root of its cases


@dataclass(frozen=True, eq=False)
class IndicatorsTruth:
    """The distribution behind `indicators`, on each link's scale, and the rates drawn from it.

    `rates` has facilities by indicators, in the indicators' own units. Where they change from year
    to year, its index is the year and the facility.
    """

    mean: pd.Series | pd.DataFrame
    sd: pd.Series
    correlation: pd.DataFrame
    rates: pd.DataFrame
    persistence: float


def indicators(
    facilities: int = 112,
    indicators: int = 28,
    *,
    family: str | Sequence[str] = "binomial",
    link: str | Sequence[str | None] | None = None,
    years: Periods = 1,
    persistence: float = 1.0,
    absent: float = 0.0,
    residents: float = 100,
    mean: ArrayLike | None = None,
    sd: ArrayLike | None = None,
    correlation: ArrayLike | None = None,
    seed: int | None = None,
) -> tuple[pd.DataFrame, IndicatorsTruth]:
    """Simulate facilities' results on correlated quality indicators, for `CompositeModel`.

    Parameters
    ----------
    facilities, indicators
        How many.
    family
        One, or one for each indicator: ``"binomial"``, ``"poisson"`` (events against expected
        events), ``"estimate"`` (with an error) or ``"exact_score"``.
    link
        Of the estimates and scores: ``"identity"``, ``"log"`` or ``"logit"``. In a list with one
        for each indicator, None is the family's own.
    years
        How many, or their numbers, which may have gaps.
    persistence
        The correlation of a facility's effects one year apart. At 1, they never change.
    absent
        The chance that a row is left out.
    residents
        The median facility's size. Between 8% and all of them are eligible for an indicator, so a
        few denominators are 0.
    mean, sd
        On the link's scale, as one number or one for each indicator. `mean` may also be years by
        indicators. By default SDs are drawn from 0.3 to 0.9, logits' means from -4 to -0.5, and
        other means are 0.
    correlation
        One number or a matrix. By default it comes from four factors, one of them overall quality.

    Returns
    -------
    table
        ``year``, ``facility``, ``indicator``, and the columns that its families fill: ``events``
        with ``eligible`` or ``expected_events``; ``estimate`` with its 95% interval, ``lower`` and
        ``upper``, and its ``se``. An estimate of no residents has no row.
    truth

    Examples
    --------
    >>> table, truth = bp.simulate.indicators(50, 2, family=["binomial", "poisson"], seed=1)
    >>> table.columns.tolist()
    ['year', 'facility', 'indicator', 'events', 'eligible', 'expected_events']
    """
    rng, count = generator(seed), whole("indicators", indicators, 1)
    times, persistence = times_of("years", years, "year"), share("persistence", persistence)
    require_room(whole("facilities", facilities, 1) * count * (len(times) * 5 + count))
    ids, names = numbered("facility", facilities, 5), numbered("indicator", count, 2, "QI")
    families = _families(family, link, count)
    if mean is None:
        mean = np.where([each.is_share for each in families], rng.uniform(-4, -0.5, count), 0)
    means = by_period("mean", mean, times, names)
    sds = rng.uniform(0.3, 0.9, count) if sd is None else finite("sd", sd, count, least=0)
    if correlation is None:
        shared = rng.normal([0.35, 0, 0, 0], 0.45, (count, 4))
        loadings = np.hstack([shared, np.diag(rng.uniform(0.4, 1, count) ** 0.5)])
        loadings /= np.linalg.norm(loadings, axis=1, keepdims=True)
        correlation = (loadings @ loadings.T).clip(-1, 1)
    matrix = correlation_matrix(correlation, count)
    effects = sds * drifting_normals(rng, matrix, facilities, times, persistence)
    totals = np.atleast_2d(means)[:, None] + effects
    size = finite("residents", residents, 1, least=0) * rng.lognormal(0, 0.8, (facilities, 1))
    eligible = rng.poisson(size * rng.uniform(0.08, 1, count), totals.shape)

    rates, parts = np.empty_like(totals), []
    for kind in dict.fromkeys(families):
        own = np.broadcast_to([each == kind for each in families], totals.shape)
        rates[own] = kind.rate(totals[own])
        columns = _published(rng, kind, totals[own], eligible[own])
        parts.append(pd.DataFrame(columns, np.flatnonzero(own)).dropna())
    cells = pd.MultiIndex.from_product([times, ids, names]).to_frame(index=False)
    table = cells.join(pd.concat(parts), how="inner")
    table = table[rng.random(len(table)) >= share("absent", absent)].reset_index(drop=True)
    steady = persistence == 1 and means.ndim == 1
    return table, IndicatorsTruth(
        means,
        pd.Series(sds, names),
        pd.DataFrame(matrix, names, names),
        unit_table(rates[:1] if steady else rates, times, ids, names),
        persistence,
    )


def _families(
    family: str | Sequence[str], link: str | Sequence[str | None] | None, count: int
) -> list[Family]:
    stated: list[Any] = [family, link]
    names, links = ([each] * count if np.ndim(each) == 0 else each for each in stated)
    if np.shape(names) != (count,) or np.shape(links) != (count,):
        raise DataError(f"`family` and `link` must each be one name, or a list of {count}.")
    return [family_named(*pair, _LINKS) for pair in zip(names, links, strict=True)]


def _published(
    rng: Generator, family: Family, totals: Floats, eligible: Integers
) -> dict[str, Floats | Integers]:
    """Draw what a publisher would print for these cells."""
    if family.is_count:
        size = eligible if family.is_share else _EXPECTED_RATE * eligible
        events = family.draw(rng, Observed.of(trials=size), totals).astype(int)
        return {"events": events, "eligible" if family.is_share else "expected_events": size}
    if family.is_exact:
        return {"estimate": family.rate(totals)}
    error = _RESIDENT_SD / np.sqrt(np.where(eligible > 0, eligible, np.nan))
    drawn, reach = family.draw(rng, Observed.of(error=error), totals), ndtri(0.975) * error
    ends = {"lower": family.rate(drawn - reach), "upper": family.rate(drawn + reach)}
    return {"estimate": family.rate(drawn), "se": error * family.rate_slope(drawn), **ends}
