"""Fit the stand-ins of the grid's counts. A poor fit costs speed, never exactness."""

import numpy as np
from scipy.special import softmax

from bayesprov.arrays import Floats
from bayesprov.sampling.cell_fit import averaged_slopes, match_moments
from bayesprov.sampling.grid.kernels.cells import evaluate_grid
from bayesprov.sampling.grid.kernels.state import Grid, State
from bayesprov.sampling.grid.layout import by_indicator, new_cells, row_cells
from bayesprov.sampling.target import Target

_NEWTON_STEPS, _FIRST_SD = 12, 0.1
_LONGEST_MEAN_STEP, _LONGEST_TOTAL_STEP = 1.0, 1.5  # on a count's link scale
_MOMENT_STEPS = 2
_FARTHEST_LOCATION = 100.0  # from the total; a flatter stand-in would lose digits in its square
_LEAST_PRECISION = 1e-3
_PROVIDERS = (1, 3)  # the axes of tiles and lanes
_WIDE = 20  # counts in a range whose edges are too sharp for the nodes of `match_moments`
_BOX_NODES, _BOX_REACH = 32, 5.0  # how many, and how many SDs they span beyond the likeliest


class _WideRanges:
    """Ranges that are boxes with soft edges: a total plus normal noise lies between two limits."""

    def __init__(self, target: Target) -> None:
        design = target.design
        wide = (design.outcome_upper - design.outcome > _WIDE) & (design.trials > 0)
        self.cell = row_cells(design)[wide]
        self._limits, self._noise = np.empty((2, len(self.cell))), np.empty(len(self.cell))
        for k in np.unique(design.stratum[wide]):
            own, family = wide & (design.stratum == k), design.families[k]
            rows, at = design.observed.take(own), own[wide]
            rates = np.array([rows.outcome - 0.5, rows.outcome_upper + 0.5]) / rows.trials
            rates = rates.clip(0, 1 if family.is_share else None)
            self._noise[at] = 1 / family.information(rows, family.to_link(rates.mean(axis=0)))
            with np.errstate(divide="ignore"):
                self._limits[:, at] = family.to_link(rates) - design.offset[own]
            self._limits[:, at] -= by_indicator(target, target.intercept_mean)[k]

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
    """

    def __init__(self, target: Target, grid: Grid) -> None:
        self._wide = _WideRanges(target)
        self._grid, self._cells = grid, new_cells(grid.size.shape)
        self._is_count = (grid.size > 0) & (grid.precision == 0)
        self.mean = np.zeros_like(grid.size[:, :1, :, :1])
        self.total = grid.location.copy()
        self.sd = np.full_like(grid.size, _FIRST_SD)
        for _ in range(_NEWTON_STEPS):
            slope, curvature = averaged_slopes(self._slope, self.total, self.sd)
            self._write(curvature, slope, self.total)
            self._step_alone()
        self.refit(self.mean, self._variance)
        self.sd = self._posterior(self.mean, self._variance)[1]

    @property
    def _variance(self) -> Floats:
        return self._grid.typical_variance[:, None, None, None]

    def _log_likelihood(self, total: Floats) -> Floats:
        evaluate_grid(self._grid, total, self._cells)
        return self._cells.log_likelihood

    def _slope(self, total: Floats) -> Floats:
        self._log_likelihood(total)
        return self._cells.slope.copy()

    def _write(self, precision: Floats, slope: Floats, total: Floats) -> None:
        """Give each count the stand-in that has this curvature, and this slope at a total."""
        precision = np.maximum(precision, np.abs(slope) / _FARTHEST_LOCATION + _LEAST_PRECISION)
        np.copyto(self._grid.precision, precision, where=self._is_count)
        np.copyto(self._grid.location, total + slope / precision, where=self._is_count)

    def _posterior(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Return the cells' means and SDs under their stand-ins and these normal priors."""
        grid = self._grid
        share = 1 / (1 + variance * grid.precision)
        return grid.location + share * (mean - grid.location), np.sqrt(variance * share)

    def _step_alone(self) -> None:
        """Take a damped step of expectation maximisation."""
        grid, prior_precision = self._grid, self._grid.prior.precision[:, None, -1:, None]
        damping = np.where(self._is_count.any(axis=(1, 2, 3), keepdims=True), 1.0, np.inf)
        weight = grid.precision / (1 + self._variance * grid.precision)
        wanted = (weight * grid.location).sum(_PROVIDERS, keepdims=True)
        wanted /= weight.sum(_PROVIDERS, keepdims=True) + prior_precision
        longest = damping * _LONGEST_MEAN_STEP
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
                self._log_likelihood, total, sd, precision, precision * self._grid.location
            )
            slope, wide = linear - precision * total, self._wide.cell
            centre, spread = (np.broadcast_to(x, total.shape).flat[wide] for x in (mean, variance))
            precision.flat[wide], slope.flat[wide] = self._wide.fit(centre, spread)
            total.flat[wide] = centre
            self._write(precision, slope, total)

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
