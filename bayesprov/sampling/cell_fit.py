"""Fit a Gaussian stand-in to each cell's log-likelihood, given where the cell's total lies."""

import numpy as np

from bayesprov.data.design import Floats
from bayesprov.sampling.kernels.likelihood import BLOCK, Terms, cell_log_likelihood, sum_by_cell

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(9)


def evaluate_cells(terms: Terms, fixed: Floats, total: Floats, slope: Floats) -> Floats:
    """Return each cell's log-likelihood, and fill `slope` unless it is empty."""
    out = np.empty(total.size)
    cell_log_likelihood(terms, fixed, total.ravel(), out, slope, np.empty(2 * BLOCK))
    return out.reshape(total.shape)


def cell_sums(terms: Terms, values: Floats) -> Floats:
    out = np.empty(len(terms.cell_end))
    sum_by_cell(terms, values, out)
    return out


def averaged_slopes(terms: Terms, fixed: Floats, mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
    """Return each term's slope and curvature, averaged over its cell's mean plus or minus sd."""
    above, below = np.empty((2, len(fixed)))
    evaluate_cells(terms, fixed, mean + sd, above)
    evaluate_cells(terms, fixed, mean - sd, below)
    return (above + below) / 2, np.maximum(below - above, 0.0) / (2 * sd.ravel()[terms.cell])


def match_moments(
    terms: Terms, fixed: Floats, mean: Floats, sd: Floats, precision: Floats, linear: Floats
) -> tuple[Floats, Floats]:
    """Take a step of expectation propagation, and return the new precision and linear term.

    Each cell's normal marginal is reweighted by its exact likelihood over its stand-in. The
    stand-in then changes by whatever gives the marginal that reweighted mean and variance.
    """
    log_weight = np.empty((len(_NODES), *mean.shape))
    for out, node, weight in zip(log_weight, _NODES, _WEIGHTS, strict=True):
        total = mean + node * sd
        exact = evaluate_cells(terms, fixed, total, np.empty(0))
        out[:] = np.log(weight) + exact - (linear - precision * total / 2) * total
    weights = np.exp(log_weight - log_weight.max(axis=0))
    weights /= weights.sum(axis=0)
    shift = np.tensordot(_NODES, weights, 1)
    # The nodes cannot resolve a larger change of variance in one step.
    ratio = np.clip(np.tensordot(_NODES**2, weights, 1) - shift**2, 0.3, 3.0)
    change = np.maximum((1 / ratio - 1) / sd**2, -0.9 * precision)
    new_linear = linear + change * (mean + shift * sd) + shift / sd
    informed = precision > 0
    return np.where(informed, precision + change, 0.0), np.where(informed, new_linear, linear)
