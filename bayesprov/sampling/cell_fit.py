"""Fit a Gaussian stand-in to each cell's log-likelihood, given where the cell's total lies."""

from collections.abc import Callable

import numpy as np

from bayesprov.arrays import Floats

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(9)
_VARIANCE_RATIOS = (0.3, 3.0)  # the nodes cannot resolve a larger change of variance in one step
_MOST_PRECISION_LOST = 0.9


def averaged_slopes(
    slopes: Callable[[Floats], Floats], mean: Floats, sd: Floats
) -> tuple[Floats, Floats]:
    """Return the slopes and curvatures, averaged over totals of mean plus or minus sd."""
    above, below = slopes(mean + sd), slopes(mean - sd)
    return (above + below) / 2, np.maximum(below - above, 0.0) / (2 * sd)


def match_moments(
    log_likelihood: Callable[[Floats], Floats],
    mean: Floats,
    sd: Floats,
    precision: Floats,
    linear: Floats,
) -> tuple[Floats, Floats]:
    """Take a step of expectation propagation, and return the new precision and linear term.

    Each cell's normal marginal is reweighted by its exact likelihood over its stand-in. The
    stand-in then changes by whatever gives the marginal that reweighted mean and variance.
    """
    log_weight = np.empty((len(_NODES), *mean.shape))
    for out, node, weight in zip(log_weight, _NODES, _WEIGHTS, strict=True):
        total = mean + node * sd
        out[:] = np.log(weight) + log_likelihood(total) - (linear - precision * total / 2) * total
    weights = np.exp(log_weight - log_weight.max(axis=0))
    weights /= weights.sum(axis=0)
    shift = np.tensordot(_NODES, weights, 1)
    ratio = np.clip(np.tensordot(_NODES**2, weights, 1) - shift**2, *_VARIANCE_RATIOS)
    change = np.maximum((1 / ratio - 1) / sd**2, -_MOST_PRECISION_LOST * precision)
    new_linear = linear + change * (mean + shift * sd) + shift / sd
    informed = precision > 0
    return np.where(informed, precision + change, 0.0), np.where(informed, new_linear, linear)
