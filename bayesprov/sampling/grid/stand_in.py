"""Fit the stand-ins of the grid's cells. A poor fit costs speed, never exactness."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from bayesprov.arrays import Booleans, Floats
from bayesprov.sampling.cell_fit import Likelihood, axes_of, match_moments
from bayesprov.sampling.grid.kernels.state import FIXED, Grid, State
from bayesprov.sampling.grid.layout import by_indicator, row_cells
from bayesprov.sampling.kernels.metropolis import new_move
from bayesprov.sampling.target import Target

_NEWTON_STEPS, _STEPS_BEFORE_DISPERSION = 12, 3
_FIRST_SD = 0.1  # this and the next few are in an indicator's unit
_LONGEST_MEAN_STEP, _LONGEST_TOTAL_STEP, _LONGEST_ROW_STEP = 1.0, 1.5, 3.0  # for counts
_MOMENT_STEPS = 2
_FARTHEST_LOCATION = 100.0  # from the total; a flatter stand-in would lose digits in its square
_LEAST_PRECISION = 1e-3
_PROVIDERS = (-3, -1)  # the axes of tiles and lanes
_WIDE = 20  # counts in a range whose edges are too sharp for the nodes of `match_moments`
_BOX_NODES, _BOX_REACH = 32, 5.0  # how many, and how many SDs they span beyond the likeliest


class _WideRanges:
    """Ranges that are boxes with soft edges: a total plus normal noise lies between two limits."""

    def __init__(self, target: Target, grid: Grid, fixed: Floats) -> None:
        design, cell, cell_end = target.design, row_cells(target.design), grid.data.cell_end
        wide = (design.outcome_upper - design.outcome > _WIDE) & (design.trials > 0)
        wide &= np.diff(cell_end, prepend=0)[cell] == 1
        self.cell = cell[wide]
        self._limits, self._noise = np.empty((2, len(self.cell))), np.empty(len(self.cell))
        for k in np.unique(design.stratum[wide]):
            own, family = wide & (design.stratum == k), design.families[k]
            rows, at = design.observed.take(own), own[wide]
            rates = np.array([rows.outcome - 0.5, rows.outcome_upper + 0.5]) / rows.trials
            rates = rates.clip(0, 1 if family.is_share else None)
            self._noise[at] = 1 / family.information(rows, family.to_link(rates.mean(axis=0)))
            with np.errstate(divide="ignore"):
                self._limits[:, at] = family.to_link(rates)
        self._limits -= fixed[cell_end[self.cell] - 1]

    def fit(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Return the precisions, and the slopes at these means, that match the moments."""
        sd = np.sqrt(variance + self._noise)
        low, high = (self._limits - mean) / sd
        likeliest = np.clip(0, low, high)
        low, high = np.clip([low, high], likeliest - _BOX_REACH, likeliest + _BOX_REACH)
        nodes = np.linspace(low, high, 2 * _BOX_NODES + 1)[1::2]
        weights = softmax(-(nodes**2) / 2, axis=0)
        shift = np.sum(weights * nodes, axis=0)
        curvature = (1 - np.sum(weights * (nodes - shift) ** 2, axis=0)) / sd**2
        return np.array([curvature, shift / sd]) / (1 - curvature * variance)


class StandIns:
    """Writes a grid's stand-ins. At first each indicator is fitted on its own.

    `mean`, `total` and `sd` are that fit's intercepts and its normal posteriors of the cells.
    The stand-ins hold at its `covariates`, and at the centre of its `dispersion` move.
    """

    def __init__(self, target: Target, grid: Grid) -> None:
        self._grid, shape, design = grid, grid.location.shape, target.design
        self.covariates, self.dispersion = np.zeros(len(design.terms)), new_move()
        self._likelihood = Likelihood(grid.data, grid.dispersion, len(design.terms))
        self._unit = by_indicator(target, target.scales.outcome_sd).reshape(-1, 1, 1, 1)
        is_quadratic = np.reshape([each.is_quadratic for each in design.families], (-1, 1, 1, 1))
        has_rows = np.diff(grid.data.cell_end, prepend=0).reshape(shape) > 0
        self._is_count = has_rows & ~is_quadratic
        self._damping = np.where(is_quadratic, np.inf, 1.0)
        self.mean, self.total = np.zeros((shape[0], 1, shape[2], 1)), grid.location.copy()
        self.sd = _FIRST_SD * self._unit * np.ones(shape)
        if grid.dispersion.has_residual_sd:
            self._likelihood.log_dispersion = float(np.log(target.residual_scale))
        for step in range(_NEWTON_STEPS):
            if design.families[0].dispersion_name and step >= _STEPS_BEFORE_DISPERSION:
                self._likelihood.fit_dispersion(self.total, self.sd, self.dispersion)
            reach = np.where(is_quadratic, self._unit, self.sd)
            self._local = self._likelihood.quadratic(self.total, reach)
            curvature, slope = (
                self._local.curvature.reshape(shape),
                self._local.slope.reshape(shape),
            )
            self._write(curvature, slope, self.total, has_rows & (grid.precision < FIXED))
            if design.terms:
                self._step_covariates()
            self._step_alone()
        self._wide = _WideRanges(target, grid, self._likelihood.fixed)
        self.refit(self.mean, self._variance)
        self.sd = self._posterior(self.mean, self._variance)[1]

    @property
    def _variance(self) -> Floats:
        return self._grid.typical_variance[:, None, None, None]

    @property
    def _weight(self) -> Floats:
        """The precision of each cell's location about its intercept."""
        return self._grid.precision / (1 + self._variance * self._grid.precision)

    def _intercepts(self, locations: Floats) -> Floats:
        """Return the intercepts that would fit these locations, or each of a stack of them."""
        weight, prior_precision = self._weight, self._grid.prior.precision[:, None, -1:, None]
        wanted = (weight * locations).sum(_PROVIDERS, keepdims=True)
        return wanted / (weight.sum(_PROVIDERS, keepdims=True) + prior_precision)

    def _write(self, precision: Floats, slope: Floats, total: Floats, cells: Booleans) -> None:
        """Give those cells the stand-ins that have this curvature, and this slope at a total."""
        least = (np.abs(slope) / _FARTHEST_LOCATION + _LEAST_PRECISION / self._unit) / self._unit
        precision = np.maximum(precision, least)
        np.copyto(self._grid.precision, precision, where=cells)
        np.copyto(self._grid.location, total + slope / precision, where=cells)

    def _covariate_parts(self) -> tuple[Floats, Floats]:
        """Split the cells' mean covariates into what the intercepts absorb, and the rest."""
        centre = self._local.centre.reshape(-1, *self.total.shape)
        absorbed = self._intercepts(centre)
        return absorbed, centre - absorbed

    def _covariate_axes(self, absorbed: Floats, rest: Floats, pull: Floats) -> Floats:
        """Return the axes of their posterior, given the cells' pull against a rise of each."""
        prior, cells = self._grid.prior, ((1, 2, 3, 4),) * 2
        information = self._local.within + np.tensordot(rest, pull, cells)
        information += np.tensordot(absorbed * prior.precision[:, None, -1:, None], absorbed, cells)
        return axes_of(information + np.diag(prior.covariate_precision), prior.covariate_precision)

    def _step_covariates(self) -> None:
        """Take a damped Newton step, with the cells and the intercepts integrated out."""
        grid, prior, (absorbed, rest) = self._grid, self._grid.prior, self._covariate_parts()
        axes = self._covariate_axes(absorbed, rest, self._weight * rest)
        score = self._local.within_score + np.tensordot(rest, self._weight * grid.location, 4)
        score -= prior.covariate_precision * (self.covariates - prior.covariate_mean)
        step, longest = axes @ score @ axes, _LONGEST_ROW_STEP * self._damping.min()
        if (moved := self._likelihood.set_coefficients(self.covariates + step)) > longest:
            step *= longest / moved
            self._likelihood.set_coefficients(self.covariates + step)
        self.covariates += step
        shift = (step @ self._local.centre).reshape(self.total.shape)
        grid.location[:] -= shift
        self.total -= shift
        self.mean -= np.tensordot(step, absorbed, 1)

    def fit_responses(self, mean_deviations: Callable[[Floats], Floats]) -> Floats:
        """Write how all else follows the covariates' coefficients, and return their axes.

        `mean_deviations` gives the posterior means of deviations that have some locations.
        """
        grid, (absorbed, rest) = self._grid, self._covariate_parts()
        deviations = np.array([mean_deviations(each) for each in rest])
        grid.location_response[:] = self._local.centre
        grid.total_response[:] = (absorbed + deviations).reshape(len(rest), -1)
        grid.coefficient_response[:] = absorbed.reshape(len(rest), -1)
        return self._covariate_axes(absorbed, rest, grid.precision * (rest - deviations))

    def _posterior(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Return the cells' means and SDs under their stand-ins and these normal priors."""
        grid = self._grid
        share = 1 / (1 + variance * grid.precision)
        return grid.location + share * (mean - grid.location), np.sqrt(variance * share)

    def _step_alone(self) -> None:
        """Take a damped step of expectation maximisation."""
        grid, damping = self._grid, self._damping
        wanted, longest = self._intercepts(grid.location), damping * _LONGEST_MEAN_STEP
        self.mean += np.clip(wanted - self.mean, -longest, longest)
        total, self.sd = self._posterior(self.mean, self._variance)
        longest = damping * _LONGEST_TOTAL_STEP
        self.total += np.clip(total - self.total, -longest, longest)
        informed = grid.precision > 0
        squares = np.sum((self.total - self.mean) ** 2 + self.sd**2, (1, 2, 3), where=informed)
        # The last variance counts as one more cell, for an indicator that has none.
        grid.typical_variance[:] += squares
        grid.typical_variance[:] /= informed.sum(axis=(1, 2, 3)) + 1

    def refit(self, mean: Floats, variance: Floats) -> None:
        """Match each count's posterior moments, given a normal prior for its total."""
        for _ in range(_MOMENT_STEPS):
            total, sd = self._posterior(mean, variance)
            precision = self._grid.precision * self._is_count
            precision, linear = match_moments(
                self._likelihood, total, sd, precision, precision * self._grid.location
            )
            slope, wide = linear - precision * total, self._wide.cell
            centre, spread = (np.broadcast_to(x, total.shape).flat[wide] for x in (mean, variance))
            precision.flat[wide], slope.flat[wide] = self._wide.fit(centre, spread)
            total.flat[wide] = centre
            self._write(precision, slope, total, self._is_count)

    def effective_providers(self) -> Floats:
        """Return how many exact scores would say as much about each indicator's SD."""
        reliability = 1 - 1 / (1 + self._variance * self._grid.precision.sum(axis=2, keepdims=True))
        return (reliability**2).sum(axis=(1, 2, 3))


def conditional_priors(state: State) -> tuple[Floats, Floats]:
    """Return each total's prior mean and variance, given every other cell."""
    drift, coupling = state.drift, state.drift.coupling[1:]
    stiffness = np.diag(drift.diagonal) + np.diag(coupling, 1) + np.diag(coupling, -1)
    stiffened = stiffness @ state.columns[:, : len(state.precision)]
    variance = 1 / np.outer(np.diag(state.precision), drift.diagonal)[:, None, :, None]
    return state.cells.total - variance * np.tensordot(state.precision, stiffened, (1, 1)), variance
