"""Fit the stand-in that all chains propose from, and the metrics of their Hamiltonian steps.

This is deterministic and happens before any chain starts. A poor fit costs speed, never exactness.
"""

import numpy as np
from scipy.optimize import minimize

from bayesprov.arrays import Floats
from bayesprov.sampling.cell_fit import Likelihood, Quadratic, axes_of, match_moments
from bayesprov.sampling.tree.allocation import new_state
from bayesprov.sampling.tree.kernels.density import residual_precision, update_linear
from bayesprov.sampling.tree.kernels.messages import descend, descend_covariance, integrate_linear
from bayesprov.sampling.tree.kernels.spread_moves import wander
from bayesprov.sampling.tree.kernels.state import State
from bayesprov.sampling.tree.layout import Layout
from bayesprov.sampling.tree.metric import adapt_spread_metric
from bayesprov.sampling.tree.splitting import settle_splits, split_stand_ins

_MOST_NEWTON_STEPS = 80
_FEWEST_MOMENT_STEPS, _MOST_MOMENT_STEPS = 3, 12
_NEAR, _SETTLED = 0.5, 0.1  # how far a step still moves
_LONGEST_STEP = 1.5  # of a linear predictor, since Newton overshoots far from the mode
_WIDEST_AVERAGE = 0.7  # Newton's steps cycle if a cell with no events is averaged over more
_FIRST_SD, _FIRST_CELL_SD, _LEAST_CELL_SD = 0.5, 0.1, 1e-7  # in the priors' units
# How far the spread goes in one step, since a stand-in holds only near where it was fitted
_SPREAD_REACH, _QUADRATIC_SPREAD_REACH = 1.5, 8.0
_LEAST_SPREAD_INFORMATION = 0.25


def approximate(layout: Layout) -> State:
    """Fit the model's stand-in in place. Return a state at its centre, with the particles' axes."""
    fit, near = _Fit(layout), layout.model.is_quadratic
    for _ in range(_MOST_NEWTON_STEPS):
        moved = fit.step(near, moments=False)
        if near and moved < _SETTLED:
            break
        near = near or moved < _NEAR
    for count in range(1, 1 + (0 if layout.model.is_quadratic else _MOST_MOMENT_STEPS)):
        sd = fit.sd
        fit.step(near=True, moments=True)
        if count >= _FEWEST_MOMENT_STEPS and np.abs(np.log(fit.sd / sd)).max() < _SETTLED:
            break
    state = fit.state
    settle_splits(layout.model, state, noise=1.0)
    state.spread.axes[:] = axes_of(fit.spread_information(), _LEAST_SPREAD_INFORMATION)
    state.coefficients.axes[:] = axes_of(fit.information, layout.model.prior.coefficient_precision)
    adapt_spread_metric(layout.model, state)
    return state


class _Fit:
    """The stand-in so far, with the mean and SD that it gives each cell's total."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.model = layout, layout.model
        self.state, self.rng = new_state(layout), np.random.default_rng(0)
        coefficients = len(self.state.coefficients.position)
        self.likelihood = Likelihood(self.model.data, self.model.dispersion, coefficients)
        self.unit = layout.unit[layout.cell_slot]
        self.mean, self.sd = np.zeros(len(self.unit)), _FIRST_CELL_SD * self.unit
        self.longest_step = np.inf if self.model.is_quadratic else _LONGEST_STEP
        self.information = np.zeros((0, 0))
        slots, strata = len(layout.unit), len(self.state.spread_work.strata_slope)
        rows, columns = np.tril_indices(strata)
        level = np.where(rows == columns, np.log(_FIRST_SD * layout.unit[rows]), 0.0)
        level = np.append(level, [1.0] * (slots > strata))
        # A residual SD comes last, and so starts as the first level's first SD does.
        self.state.spread.position[slots:] = np.resize(level, len(self.state.spread_pull) - slots)

    def step(self, near: bool, moments: bool) -> float:
        """Refit everything once, and return how far any linear predictor asked to move."""
        model, state, stand_in = self.model, self.state, self.model.stand_in
        if near and model.dispersion.has_shape:
            self.likelihood.fit_dispersion(self.mean, self.sd, state.moves.shape)
        reach = self.sd if moments else np.minimum(self.sd, _WIDEST_AVERAGE * self.unit)
        local = self.likelihood.quadratic(self.mean, self.unit if model.is_quadratic else reach)
        if moments:
            stand_in.precision[:], state.cell_linear[:] = match_moments(
                self.likelihood, self.mean, self.sd, stand_in.precision, state.cell_linear
            )
        else:
            # Far from the mode, no cell may drag the others by asking for an enormous step.
            least = 0.0 if near else np.abs(local.slope) / (2 * _LONGEST_STEP * self.unit)
            stand_in.precision[:] = np.maximum(local.curvature, least)
            state.cell_linear[:] = local.slope + stand_in.precision * self.mean

        # A cell's stand-in feels the coefficients through the cell's weighted mean covariates.
        np.multiply(local.centre, stand_in.precision, out=stand_in.coupling)
        stand_in.linear[:] = state.cell_linear + state.coefficients.position @ stand_in.coupling
        split_stand_ins(self.layout, state, local.centre, self.mean)

        self._spread_density(state.spread.position)
        if near:
            settle_splits(model, state, noise=1.0)
            self._fit_spread()
        settle_splits(model, state, noise=0.0)
        moved = self._step_coefficients(local) if len(local.centre) else 0.0
        return max(moved, self._step_cells(np.inf if moments else self.longest_step))

    def _update_constant(self) -> None:
        """An exact stand-in's excess is the log-likelihood with no effects."""
        if self.model.is_quadratic:
            self.state.excess[:] = self.likelihood(np.zeros(len(self.mean)))

    def _spread_density(self, position: Floats) -> tuple[float, Floats]:
        self.state.spread.position[:] = position
        value = wander(self.model, self.state, 0, 0.0, self.rng)  # spares compiling another kernel
        return value, self.state.spread.gradient.copy()

    def _fit_spread(self) -> None:
        self._update_constant()
        start = self.state.spread.position.copy()
        at_start = self._spread_density(start)[0]

        def loss(position: Floats) -> tuple[float, Floats]:
            value, gradient = self._spread_density(position)
            return at_start - value, -gradient

        reach = _QUADRATIC_SPREAD_REACH if self.model.is_quadratic else _SPREAD_REACH
        bounds = np.column_stack([start - reach, start + reach])
        options = {"gtol": 0.02, "ftol": 1e-6, "maxiter": 60}
        found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        self._spread_density(found.x)

    def spread_information(self) -> Floats:
        self._update_constant()
        mode, step = self.state.spread.position.copy(), 1e-3
        rows = [
            self._spread_density(mode - shift)[1] - self._spread_density(mode + shift)[1]
            for shift in step * np.eye(len(mode))
        ]
        self._spread_density(mode)
        differences = np.array(rows)
        return (differences + differences.T) / (4 * step)

    def _means(self, linear: Floats) -> Floats:
        """Return the nodes' mean totals, flat, under the given linear terms."""
        tree, state, scale = self.model.tree, self.state, residual_precision(self.model, self.state)
        integrate_linear(tree, state.up, linear.reshape(state.total.shape), scale)
        descend(tree, state.up, state.whitened, 0.0, state.mean)
        return state.mean.flatten()

    def _step_coefficients(self, local: Quadratic) -> float:
        """Take a Newton step on the marginal, whose information is a Schur complement."""
        state, stand_in, prior = self.state, self.model.stand_in, self.model.prior
        scale, position = residual_precision(self.model, state), state.coefficients.position
        coupling, of_splits = stand_in.node_coupling, stand_in.split_coupling
        split_centre = of_splits / stand_in.precision[state.total.size :]
        between = stand_in.coupling @ local.centre.T + of_splits @ split_centre.T
        between -= coupling @ np.array([self._means(row) for row in coupling]).T
        self.information = scale * (local.within + between) + np.diag(prior.coefficient_precision)
        score = local.within_score + local.centre @ state.cell_linear + split_centre @ state.split
        score = scale * (score - coupling @ self._means(state.linear))
        score -= prior.coefficient_precision * (position - prior.coefficient_mean)
        axes = axes_of(self.information, prior.coefficient_precision)
        step = axes @ score @ axes
        position += step
        moved = self.likelihood.set_coefficients(position) / float(self.unit.max())
        if moved > 2 * self.longest_step:
            position -= step * (1 - 2 * self.longest_step / moved)
            self.likelihood.set_coefficients(position)
        update_linear(self.model, state)
        return _distance(moved, np.linalg.norm(axes @ score))

    def _step_cells(self, longest: float) -> float:
        up, crossing = self.state.up, self.model.crossing
        nodes = self._means(self.state.linear)
        away = nodes[crossing.site] + nodes[crossing.own] - nodes[crossing.home]
        step = np.append(nodes, away) - self.mean
        self.mean += np.clip(step, -longest * self.unit, longest * self.unit)
        descend_covariance(self.model.tree, up, len(up.cholesky))
        variance = np.einsum("tkkl->tkl", up.covariance).ravel()
        of_effect = np.einsum("tikl,tikl->tkl", up.root, up.root).ravel()
        variance = np.append(variance, variance[crossing.site] + of_effect[crossing.own])
        self.sd = np.sqrt(np.maximum(variance, (_LEAST_CELL_SD * self.unit) ** 2))
        step = np.abs(step) * (self.model.stand_in.precision > 0)
        return _distance(step / self.unit, step / self.sd)


def _distance(step: Floats | float, in_sds: Floats | float) -> float:
    """Return the longest step, or more where the error that it leaves is large beside an SD.

    After a Newton step that error is about the step's square, which matters in a huge cell.
    """
    return float(np.sqrt(np.max(step * np.maximum(step, _SETTLED * in_sds))))
