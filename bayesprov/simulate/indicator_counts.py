"""Facilities' counts on quality indicators, with known truth."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit

from bayesprov.arguments import correlation_matrix, finite, whole
from bayesprov.simulate.ingredients import correlated_normals, generator, numbered, require_room


@dataclass(frozen=True, eq=False)
class IndicatorsTruth:
    """The distribution of the logits behind `indicators`, and the rates that were drawn from it."""

    mean: pd.Series
    sd: pd.Series
    correlation: pd.DataFrame
    rates: pd.DataFrame  # facilities by indicators


def indicators(
    facilities: int = 112,
    indicators: int = 28,
    *,
    years: int = 1,
    residents: float = 100,
    mean: ArrayLike | None = None,
    sd: ArrayLike | None = None,
    correlation: ArrayLike | None = None,
    seed: int | None = None,
) -> tuple[pd.DataFrame, IndicatorsTruth]:
    """Simulate facilities' counts on correlated quality indicators, for `CompositeModel`.

    Parameters
    ----------
    years
        Each year has new counts from the same true rates.
    residents
        The median facility's size. Between 8% and all of them are eligible for an indicator, so a
        few denominators are 0.
    mean, sd
        Of the logits, as one number or one for each indicator. By default they are drawn, from -4
        to -0.5 and from 0.3 to 0.9.
    correlation
        One number or a matrix. By default it comes from four factors, one of them overall quality.

    Returns
    -------
    table
        ``year``, ``facility``, ``indicator``, ``events`` and ``eligible``.
    truth
    """
    rng, count = generator(seed), whole("indicators", indicators, 1)
    require_room(
        whole("facilities", facilities, 1) * count * (whole("years", years, 1) * 5 + count)
    )
    means = rng.uniform(-4, -0.5, count) if mean is None else finite("mean", mean, count)
    sds = rng.uniform(0.3, 0.9, count) if sd is None else finite("sd", sd, count, least=0)
    if correlation is None:
        shared = rng.normal([0.35, 0, 0, 0], 0.45, (count, 4))
        loadings = np.hstack([shared, np.diag(rng.uniform(0.4, 1, count) ** 0.5)])
        loadings /= np.linalg.norm(loadings, axis=1, keepdims=True)
        correlation = (loadings @ loadings.T).clip(-1, 1)
    matrix = correlation_matrix(correlation, count)
    rates = expit(means + sds * correlated_normals(rng, matrix, facilities))
    size = finite("residents", residents, 1, least=0) * rng.lognormal(0, 0.8, (facilities, 1))
    eligible = rng.poisson(size * rng.uniform(0.08, 1, count), (years, *rates.shape))

    ids, names = numbered("facility", facilities, 5), numbered("indicator", count, 2, "QI")
    cells = pd.MultiIndex.from_product([pd.RangeIndex(1, years + 1, name="year"), ids, names])
    counts = {"events": rng.binomial(eligible, rates).ravel(), "eligible": eligible.ravel()}
    truth = IndicatorsTruth(
        pd.Series(means, names),
        pd.Series(sds, names),
        pd.DataFrame(matrix, names, names),
        pd.DataFrame(rates, ids, names),
    )
    return cells.to_frame(index=False).assign(**counts), truth
