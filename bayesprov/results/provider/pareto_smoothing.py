"""Pareto smoothed importance sampling (Vehtari et al. 2024), for many rows at once.

It gives ArviZ's numbers. ArviZ takes one row at a time, which is too slow for patient rows.
"""

import numpy as np
from scipy.special import exprel, softmax

from bayesprov.arrays import Floats

_PRIOR_SHAPE, _PRIOR_WEIGHT = 0.5, 10


def leave_one_out(log_likelihood: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each row's elpd, Pareto k and effective parameters, from rows by draws."""
    draws = log_likelihood.shape[1]
    length = int(min(draws / 5, 3 * np.sqrt(draws)))
    ordered = np.partition(log_likelihood, length, axis=1)
    ordered[:, :length].sort(axis=1)
    least = ordered[:, :1].copy()
    ratios = np.exp(least - ordered)  # of importance, with the largest at 1
    cutoff, tail = ratios[:, length, None], ratios[:, length - 1 :: -1]
    shape, scale = _fit_pareto(tail - cutoff)

    depth = -np.log1p(-np.arange(0.5, length) / length)
    quantiles = cutoff + scale[:, None] * depth * exprel(shape[:, None] * depth)
    fitted = np.isfinite(shape)[:, None]
    smoothed = np.where(fitted, np.minimum(quantiles, 1.0), tail)
    # A draw's weight times its likelihood is the same for all draws but the smoothed ones.
    with np.errstate(divide="ignore"):
        log_gain = np.where(fitted, np.log(smoothed) + ordered[:, length - 1 :: -1] - least, 0.0)
    weighted = np.logaddexp(np.log(draws - length), _log_sum_exp(log_gain))
    elpd = least[:, 0] + weighted - np.log(ratios[:, length:].sum(axis=1) + smoothed.sum(axis=1))
    return elpd, shape, _log_sum_exp(ordered) - np.log(draws) - elpd


def _log_sum_exp(values: Floats) -> Floats:
    """SciPy's takes several times as long."""
    peak = values.max(axis=1)
    return peak + np.log(np.exp(values - peak[:, None]).sum(axis=1))


def _fit_pareto(excess: Floats) -> tuple[Floats, Floats]:
    """Return the shape and scale of each ascending row, by Zhang and Stephens (2009).

    They are NaN where a quarter of the row is one value.
    """
    length = excess.shape[1]
    quartile = excess[:, int(length / 4 + 0.5) - 1]
    count = 30 + int(np.sqrt(length))
    steps = 1 - np.sqrt(count / np.arange(0.5, count))
    with np.errstate(all="ignore"):
        candidates = 1 / excess[:, -1] + steps[:, None] / (3 * quartile)
        shapes = np.array([np.log1p(-each[:, None] * excess).mean(axis=1) for each in candidates])
        weights = softmax(length * (np.log(-candidates / shapes) - shapes - 1), axis=0)
        mean = (weights * candidates).sum(axis=0)
        shape = np.log1p(-mean[:, None] * excess).mean(axis=1)
        scale = -shape / mean
    shape = (length * shape + _PRIOR_WEIGHT * _PRIOR_SHAPE) / (length + _PRIOR_WEIGHT)
    return np.where(
        quartile > excess[:, 0], np.nan_to_num(shape, nan=np.inf, posinf=np.inf), np.nan
    ), scale
