"""Fit a Gaussian stand-in to each cell's log-likelihood, given where the cell's total lies."""

import numpy as np

from bayesprov.arrays import Floats
from bayesprov.sampling.kernels.covariates import add_to_score, finish_score
from bayesprov.sampling.kernels.likelihood import BLOCK, Terms, sum_cells, term_slopes
from bayesprov.sampling.tree.layout import new_cell_sums

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(9)


def cell_sums(terms: Terms, values: Floats) -> Floats:
    return np.bincount(terms.cell, values, len(terms.cell_end))


def covariate_score(terms: Terms, slope: Floats) -> Floats:
    """Return X' slope."""
    x, tallies = terms.covariates, new_cell_sums(terms).tallies
    score = np.zeros(len(x.group) + len(x.plain))
    add_to_score(x, 0, slope, score, tallies)
    finish_score(x, score, tallies)
    return score


def averaged_slopes(terms: Terms, fixed: Floats, mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
    """Return each term's slope and curvature, averaged over its cell's mean plus or minus sd."""
    above, below = np.empty((2, len(fixed)))
    term_slopes(terms, fixed, (mean + sd).ravel(), above, np.empty(BLOCK))
    term_slopes(terms, fixed, (mean - sd).ravel(), below, np.empty(BLOCK))
    return (above + below) / 2, np.maximum(below - above, 0.0) / (2 * sd.ravel()[terms.cell])


def match_moments(
    terms: Terms, fixed: Floats, mean: Floats, sd: Floats, precision: Floats, linear: Floats
) -> tuple[Floats, Floats]:
    """Take a step of expectation propagation, and return the new precision and linear term.

    Each cell's normal marginal is reweighted by its exact likelihood over its stand-in. The
    stand-in then changes by whatever gives the marginal that reweighted mean and variance.
    """
    log_weight, sums = np.empty((len(_NODES), *mean.shape)), new_cell_sums(terms)
    for out, node, weight in zip(log_weight, _NODES, _WEIGHTS, strict=True):
        total = mean + node * sd
        sum_cells(terms, fixed, total.ravel(), sums, np.empty(0))
        exact = sums.value.reshape(total.shape)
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
