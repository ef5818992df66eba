"""Rates from predictors, averaged over a normal effect, for many rows and draws at once.

The draws lie along the last axis, where the loops vectorise.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.special import roots_hermitenorm

from bayesprov.arrays import Floats, Integers
from bayesprov.compiling.elementary import decay
from bayesprov.compiling.kernel import kernel
from bayesprov.families.kernels import normal_cdf

type RateFunction = Callable[[Floats, Integers], object]

_MOST_NODES = 100_000


def grid_step(link: str) -> float | None:
    """Return the spacing of a grid of predictors that can stand for any set of patients.

    It is None where one point will do, since an effect moves the mean of their rates as it moves
    each. The probit's tail falls faster than the logit's, so it needs the finer grid.
    """
    return {"logit": 1 / 16, "probit": 1 / 32}.get(link)


def rate_function(link: str, spread: Floats) -> RateFunction:
    """Return what turns predictors, rows by draws, into rates in place, given each row's stratum.

    The rates are averaged over a normal effect whose SD, by stratum and draw, is `spread`.
    """
    if link == "identity":
        return lambda values, stratum: None
    if link == "log":
        return lambda values, stratum: np.exp(values + (spread**2 / 2)[stratum], out=values)
    if link == "probit":
        scale = np.ascontiguousarray(1 / np.sqrt(1 + spread**2))
        return lambda values, stratum: _probit_rates(values, stratum, scale)
    widest = float(spread.max())
    # That many nodes are good to 1e-8.
    count = min(int(4 + 9 * widest + 11 * widest**2), _MOST_NODES) if widest else 1
    nodes, weights = _hermite(count)
    odds = np.exp(np.minimum(spread[:, None] * nodes[:, None], 600), order="C")
    work = np.empty((2, spread.shape[1]))
    return lambda values, stratum: _logit_rates(values, stratum, odds, weights, work)


def rates_at(link: str, predictors: Floats, spread: Floats | None = None) -> Floats:
    """Return the rates, in the predictors' memory if they are contiguous. `spread` is by draw."""
    values, draws = np.ascontiguousarray(predictors), predictors.shape[-1]
    rows, spread = values.reshape(-1, draws), np.zeros(draws) if spread is None else spread
    rate_function(link, spread[None])(rows, np.zeros(len(rows), np.int64))
    return values


@cache
def _hermite(count: int) -> tuple[Floats, Floats]:
    nodes, weights = roots_hermitenorm(count)
    kept = weights > 1e-16
    return nodes[kept], weights[kept] / weights[kept].sum()


@kernel
def _probit_rates(values: Floats, stratum: Integers, scale: Floats) -> None:
    """Replace each predictor by Phi(predictor * scale), with a scale by stratum and draw."""
    for row in range(len(values)):
        value, factor = values[row], scale[stratum[row]]
        for draw in range(len(value)):
            value[draw] = normal_cdf(value[draw] * factor[draw])


@kernel
def _logit_rates(
    values: Floats, stratum: Integers, odds: Floats, weights: Floats, work: Floats
) -> None:
    """Replace each predictor by its mean rate over odds ratios, by stratum, node and draw.

    The nodes are symmetric, so the rate at a predictor is 1 less the rate at its negative, and
    one exponential serves them all.
    """
    small, tail = work[0], work[1]
    for row in range(len(values)):
        value = values[row]
        for draw in range(len(value)):
            small[draw], tail[draw] = decay(abs(value[draw])), 0.0
        for node in range(len(weights)):
            ratio, weight = odds[stratum[row], node], weights[node]
            for draw in range(len(value)):
                shifted = small[draw] * ratio[draw]
                tail[draw] += weight * shifted / (1.0 + shifted)
        for draw in range(len(value)):
            value[draw] = tail[draw] if value[draw] < 0.0 else 1.0 - tail[draw]
