"""Fit a Gaussian stand-in to each cell's log-likelihood, given where the cell's total lies."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from bayesprov.arrays import Floats
from bayesprov.sampling.kernels.covariates import scaled_columns, weighted_cell_sums
from bayesprov.sampling.kernels.dispersion import Dispersion, dispersion_density
from bayesprov.sampling.kernels.likelihood import Observations, Pass, new_fixed, new_pass, sum_cells
from bayesprov.sampling.kernels.metropolis import Move

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(9)
_VARIANCE_RATIOS = (0.3, 3.0)  # the nodes cannot resolve a larger change of variance in one step
_MOST_PRECISION_LOST = 0.9
_LEAST_CURVATURE = 1e-100  # so that every cell with data has mean covariates
_DISPERSION_REACH = 1.5  # of its log in one step, since totals were fitted at the last one
_GRAM_BLOCK = 2048


class Quadratic(NamedTuple):
    """The log-likelihood to second order, in the cells' totals and the coefficients."""

    slope: Floats  # this and the next by cell
    curvature: Floats
    centre: Floats  # coefficients by cells: the covariates' means, weighted by curvature
    within: Floats  # the information on the coefficients that lies within cells
    within_score: Floats


class Likelihood:
    """The exact log-likelihood of flat totals, at the coefficients and dispersion fitted so far."""

    def __init__(self, data: Observations, dispersion: Dispersion, coefficients: int) -> None:
        self._data, self._dispersion = data, dispersion
        self._out = new_pass(data, coefficients, keep_slopes=True)
        self.fixed, self.log_dispersion = new_fixed(data), 0.0

    def __call__(self, total: Floats) -> Floats:
        """Return each cell's, in an array that the next call overwrites."""
        return self._pass(total).value.reshape(total.shape)

    def _pass(self, total: Floats, score: bool = False, coefficient: Floats | None = None) -> Pass:
        coefficient = np.empty(0) if coefficient is None else coefficient
        shape = float(np.exp(-2 * self.log_dispersion))
        sum_cells(self._data, self.fixed, total.ravel(), shape, 0, score, coefficient, self._out)
        return self._out

    def set_coefficients(self, coefficients: Floats) -> float:
        """Return how far that moves any observation's linear predictor."""
        before = self.fixed.copy()
        self._pass(np.zeros(len(self._data.cell_end)), coefficient=coefficients)
        return float(np.abs(self.fixed - before).max())

    def quadratic(self, mean: Floats, reach: Floats) -> Quadratic:
        """Average the slopes and curvatures over totals of mean plus or minus reach."""
        data, above = self._data, self._pass(mean + reach, score=True)
        slope, score, slopes = above.slope / 2, above.score / 2, above.slopes.copy()
        below = self._pass(mean - reach, score=True)
        slope, score = slope + below.slope / 2, score + below.score / 2
        by_row = (below.slopes - slopes) / (2 * reach.ravel()[data.cell])
        by_row = np.maximum(by_row, _LEAST_CURVATURE)
        curvature = np.bincount(data.cell, by_row, mean.size)
        centre, gram = np.zeros((len(score), mean.size)), np.zeros((len(score), len(score)))
        if len(score):
            weighted_cell_sums(data.covariates, data.cell_end, by_row, centre)
            centre /= np.maximum(curvature, _LEAST_CURVATURE)
            for start in range(0, len(by_row), _GRAM_BLOCK):
                scale = np.sqrt(by_row[start : start + _GRAM_BLOCK])
                weighted = np.zeros((len(gram), len(scale)))
                scaled_columns(data.covariates, start, scale, weighted)
                gram += weighted @ weighted.T
        within = gram - (centre * curvature) @ centre.T
        return Quadratic(slope, curvature, centre, within, score - centre @ slope)

    def fit_dispersion(self, mean: Floats, sd: Floats, move: Move) -> None:
        """Find its mode at totals that are as scattered as draws, and centre its move there."""
        total = mean + sd * np.random.default_rng(0).choice([-1, 1], mean.shape)

        def loss(log_value: float) -> float:
            self.log_dispersion = log_value
            return -float(self(total).sum()) - dispersion_density(self._dispersion, log_value)

        bounds, step = self.log_dispersion + np.array([-1, 1]) * _DISPERSION_REACH, 0.1
        found = minimize_scalar(loss, bounds=bounds, options={"xatol": 0.003})
        information = (loss(found.x - step) - 2 * found.fun + loss(found.x + step)) / step**2
        move.step = max(information, 1.0) ** -0.5
        move.centre = self.log_dispersion = float(found.x)


def axes_of(information: Floats, least: Floats | float) -> Floats:
    """Return rows whose outer products sum to the inverse of the information.

    No direction gets less than `least` on the diagonal would give it, in whatever units.
    """
    scale = np.broadcast_to(least, len(information)) ** -0.5
    values, vectors = np.linalg.eigh(information * np.outer(scale, scale))
    return (vectors / np.sqrt(np.maximum(values, 1.0))).T * scale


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
