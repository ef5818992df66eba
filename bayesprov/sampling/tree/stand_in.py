"""Fit the stand-in that all chains propose from, and the metrics of their Hamiltonian steps.

This is deterministic and happens before any chain starts. A poor fit costs speed, never exactness.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from bayesprov.arrays import Floats
from bayesprov.families.kernels import IDENTITY
from bayesprov.sampling.cell_fit import averaged_slopes, cell_sums, covariate_score, match_moments
from bayesprov.sampling.kernels.covariates import scaled_columns, weighted_cell_sums
from bayesprov.sampling.tree.kernels.density import (
    StandIn,
    residual_precision,
    spread_density,
    update_coefficients,
    update_excess,
)
from bayesprov.sampling.tree.kernels.messages import descend, descend_covariance, integrate_linear
from bayesprov.sampling.tree.layout import Layout, aligned_zeros, new_state
from bayesprov.sampling.tree.metric import adapt_spread_metric

_MOST_NEWTON_STEPS = 60
_FEWEST_MOMENT_STEPS, _MOST_MOMENT_STEPS = 3, 12
_LONGEST_STEP = 1.5  # of a linear predictor, since Newton overshoots far from the mode
_WIDEST_AVERAGE = 0.7  # Newton's steps cycle if a cell with no events is averaged over more


class Approximation(NamedTuple):
    """The stand-in, its centre, and axes whose outer products sum to about its covariance."""

    stand_in: StandIn
    spread: Floats
    spread_axes: Floats
    spread_angle: float
    coefficients: Floats
    coefficient_axes: Floats


def approximate(layout: Layout, outcome_sd: float) -> Approximation:
    """Alternate between the cells' stand-ins, the coefficients and the covariances."""
    fit = _Fit(layout, outcome_sd)
    exact = layout.terms.link == IDENTITY
    near = exact
    for _ in range(_MOST_NEWTON_STEPS):
        moved = fit.step(fit_spread=near, moments=False) / outcome_sd
        if near and moved < 0.1:
            break
        near = near or moved < 0.5
    for count in range(1, 1 + (0 if exact else _MOST_MOMENT_STEPS)):
        sd = fit.sd
        fit.step(fit_spread=True, moments=True)
        if count >= _FEWEST_MOMENT_STEPS and np.abs(np.log(fit.sd / sd)).max() < 0.1:
            break
    spread = fit.state.spread
    spread.axes[:] = _axes(fit.spread_information(), floor=0.25)
    centre = adapt_spread_metric(layout, fit.stand_in, fit.state)
    return Approximation(
        fit.stand_in,
        centre,
        spread.axes,
        float(spread.angle[0]),
        fit.state.coefficients.position.copy(),
        _axes(fit.information, floor=min(layout.prior.coefficient_precision.tolist(), default=1.0)),
    )


def _axes(information: Floats, floor: float) -> Floats:
    values, vectors = np.linalg.eigh(information)
    return np.ascontiguousarray((vectors / np.sqrt(np.maximum(values, floor))).T)


class _Fit:
    """The stand-in so far, with the mean and SD that it gives each cell's total."""

    def __init__(self, layout: Layout, outcome_sd: float) -> None:
        self.terms, self.tree, self.prior = layout[:3]
        self.state = state = new_state(layout)
        shape, strata = state.total.shape, state.total.shape[1]
        coupling = aligned_zeros((len(layout.column_order), state.total.size))
        self.stand_in = StandIn(aligned_zeros(shape), aligned_zeros(shape), coupling)
        self.mean, self.sd = np.zeros(shape), np.full(shape, 0.1 * outcome_sd)
        self.outcome_sd = outcome_sd
        self.longest_step = np.inf if self.terms.link == IDENTITY else _LONGEST_STEP
        self.information = np.zeros((0, 0))
        rows, columns = np.tril_indices(strata)
        start = np.where(rows == columns, np.log(0.5 * outcome_sd), 0.0)
        state.spread.position[strata:] = np.resize(start, len(state.spread.position) - strata)
        update_coefficients(self.terms, self.stand_in, state)

    def step(self, fit_spread: bool, moments: bool) -> float:
        """Refit everything once, and return how far any linear predictor asked to move."""
        terms, state, stand_in = self.terms, self.state, self.stand_in
        reach = self.sd if moments else np.minimum(self.sd, _WIDEST_AVERAGE * self.outcome_sd)
        slope, curvature = averaged_slopes(terms, state.fixed, self.mean, reach)
        cell_slope, cell_curvature = cell_sums(terms, slope), cell_sums(terms, curvature)
        if moments:
            stand_in.precision[:], state.linear[:] = match_moments(
                terms, state.fixed, self.mean, self.sd, stand_in.precision, state.linear
            )
        else:
            stand_in.precision.flat = cell_curvature
            state.linear.flat = cell_slope + cell_curvature * self.mean.ravel()

        # A cell's stand-in feels the coefficients through the cell's weighted mean covariates.
        centre = np.empty(stand_in.coupling.shape)
        weighted_cell_sums(terms.covariates, terms.cell_end, curvature, centre)
        centre /= np.maximum(cell_curvature, 1e-200)
        np.multiply(centre, stand_in.precision.ravel(), out=stand_in.coupling)
        stand_in.linear.flat = (
            state.linear.ravel() + state.coefficients.position @ stand_in.coupling
        )

        self._spread_density(state.spread.position)
        if fit_spread:
            self._fit_spread()
        moved = 0.0
        if len(centre):
            within = self._gram(curvature) - (centre * cell_curvature) @ centre.T
            score = covariate_score(terms, slope)
            moved = self._step_coefficients(centre, within, score - centre @ cell_slope)
        return max(moved, self._step_cells(np.inf if moments else self.longest_step))

    def _spread_density(self, position: Floats) -> tuple[float, Floats]:
        self.state.spread.position[:] = position
        value = spread_density(self.terms, self.tree, self.prior, self.stand_in, self.state)
        return value, self.state.spread.gradient.copy()

    def _fit_spread(self) -> None:
        if self.terms.link == IDENTITY:
            update_excess(self.terms, self.tree, self.stand_in, self.state, self.state.score[:0])
        start = self.state.spread.position.copy()
        at_start = self._spread_density(start)[0]

        def loss(position: Floats) -> tuple[float, Floats]:
            value, gradient = self._spread_density(position)
            return at_start - value, -gradient

        # Bounded, since the stand-in holds only near where it was fitted.
        reach = 8.0 if self.terms.link == IDENTITY else 1.5
        bounds = np.column_stack([start - reach, start + reach])
        options = {"gtol": 0.02, "ftol": 1e-6, "maxiter": 60}
        found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        self._spread_density(found.x)

    def spread_information(self) -> Floats:
        if self.terms.link == IDENTITY:
            update_excess(self.terms, self.tree, self.stand_in, self.state, self.state.score[:0])
        mode, step = self.state.spread.position.copy(), 1e-3
        rows = [
            self._spread_density(mode - shift)[1] - self._spread_density(mode + shift)[1]
            for shift in step * np.eye(len(mode))
        ]
        self._spread_density(mode)
        differences = np.array(rows)
        return (differences + differences.T) / (4 * step)

    def _gram(self, curvature: Floats) -> Floats:
        gram = np.zeros((len(self.stand_in.coupling),) * 2)
        for start in range(0, len(curvature), 2048):
            scale = np.sqrt(curvature[start : start + 2048])
            weighted = np.empty((len(gram), len(scale)))
            scaled_columns(self.terms.covariates, start, scale, weighted)
            gram += weighted @ weighted.T
        return gram

    def _means(self, linear: Floats) -> Floats:
        """Return the cells' mean totals, flat, under the given linear terms."""
        state, scale = self.state, residual_precision(self.terms, self.state)
        integrate_linear(self.tree, state.up, linear.reshape(state.total.shape), scale)
        descend(self.tree, state.up, state.whitened, 0.0, state.total)
        return state.total.flatten()

    def _step_coefficients(self, centre: Floats, within: Floats, within_score: Floats) -> float:
        """Take a Newton step on the marginal, whose information is a Schur complement."""
        state, coupling, prior = self.state, self.stand_in.coupling, self.prior
        scale, position = residual_precision(self.terms, state), state.coefficients.position
        absorbed = np.array([self._means(row) for row in coupling])
        between = coupling @ (centre - absorbed).T
        self.information = scale * (within + between) + np.diag(prior.coefficient_precision)
        score = within_score + centre @ state.linear.ravel() - coupling @ self._means(state.linear)
        score = scale * score - prior.coefficient_precision * (position - prior.coefficient_mean)
        step, before = np.linalg.solve(self.information, score), state.fixed.copy()
        position += step
        update_coefficients(self.terms, self.stand_in, state)
        moved = float(np.abs(state.fixed - before).max())
        if moved > 2 * self.longest_step:
            position -= step * (1 - 2 * self.longest_step / moved)
            update_coefficients(self.terms, self.stand_in, state)
        return moved

    def _step_cells(self, longest: float) -> float:
        step = self._means(self.state.linear).reshape(self.mean.shape) - self.mean
        self.mean += np.clip(step, -longest, longest)
        descend_covariance(self.tree, self.state.up, len(self.state.up.cholesky))
        variance = np.einsum("tkkl->tkl", self.state.up.covariance)
        self.sd = np.sqrt(np.maximum(variance, (1e-4 * self.outcome_sd) ** 2), order="C")
        return float(np.abs(step[self.stand_in.precision > 0]).max(initial=0.0))
