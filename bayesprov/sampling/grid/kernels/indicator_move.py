"""Move one indicator's cells, its coefficients and its row of the covariance."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import add_scaled, copy, dot, fill
from bayesprov.sampling.grid.kernels.cells import copy_cells, move_series, move_single_cells
from bayesprov.sampling.grid.kernels.indicator_density import (
    assess_tile,
    centre_tile,
    log_prior,
    propose_cells,
)
from bayesprov.sampling.grid.kernels.matrices import whiten_in_place
from bayesprov.sampling.grid.kernels.regressors import (
    add_information,
    add_projection,
    predict,
    set_deviations,
)
from bayesprov.sampling.grid.kernels.series import whiten
from bayesprov.sampling.grid.kernels.state import Grid, State
from bayesprov.sampling.kernels.leapfrog import QUARTER_TURN, drift, kick, kinetic_energy, launch
from bayesprov.sampling.kernels.metropolis import LOCAL_SHARE, acceptance, decide, tune

_RIDGE = 1e-6  # of the metric's diagonal: more than its rounding in single precision
_OVERTURN = 1.3  # a path turns past a quarter, which overrelaxes
_STRETCH_ACCEPTANCE = 0.7
_LARGEST_KICK = 2.0  # of a stretch, in steps, so that a steep wall does not throw it far out
_LARGEST_STRETCH = 10.0


class Point(NamedTuple):
    """What is known of the present regression."""

    variance: float  # v
    sd: float  # the indicator's own
    density: float
    variance_slope: float  # of the density, in log v
    outward_slope: float  # of the density, as all of b grows in proportion


@kernel
def _point(state: State, k: int, variance: float, density: float, variance_slope: float) -> Point:
    regression = state.indicator.regression
    outward_slope = dot(regression.position[: len(state.covariance)], regression.gradient)
    return Point(
        variance, np.sqrt(state.indicator.covariance[k]), density, variance_slope, outward_slope
    )


@kernel
def detach(state: State, k: int) -> float:
    """Take the indicator out of P as a regression, and return v."""
    indicator, size = state.indicator, len(state.covariance)
    position, row = indicator.regression.position, indicator.contrast
    variance = 1.0 / state.precision[k, k]
    copy(row, state.precision[k])
    for i in range(size):
        position[i] = -variance * row[i]
        add_scaled(state.precision[i], position[i], row)
        indicator.other_precision[i] = state.precision[i, i]
    position[k] = indicator.other_precision[k] = 0.0
    copy(position[size:], state.coefficients[k])
    copy(indicator.present.total, state.cells.total[k])
    copy(indicator.present.log_likelihood, state.cells.log_likelihood[k])
    copy(indicator.present.slope, state.cells.slope[k])
    return variance


@kernel
def attach(grid: Grid, state: State, k: int, variance: float) -> None:
    indicator, size = state.indicator, len(state.covariance)
    log_prior(grid, state, k, variance)
    for i in range(size):
        state.covariance[i, k] = state.covariance[k, i] = indicator.covariance[i]
        add_scaled(state.precision[i], indicator.contrast[i] / variance, indicator.contrast)
    copy(state.coefficients[k], indicator.regression.position[size:])
    copy(state.cells.total[k], indicator.present.total)
    copy(state.cells.log_likelihood[k], indicator.present.log_likelihood)
    copy(state.cells.slope[k], indicator.present.slope)
    set_deviations(state, k)


@kernel
def _move_cells(grid: Grid, state: State, k: int, variance: float, rng: Generator) -> Point:
    """Move and whiten the cells. The same pass finds the density, its gradient and the metric."""
    indicator, series, work = state.indicator, state.series, state.filter
    density, slope = log_prior(grid, state, k, variance)
    singly = rng.random() < LOCAL_SHARE * np.sqrt(len(grid.times))  # long series stick more
    fill(work.products, 0.0)
    for tile in range(len(state.columns)):
        columns, predicted = state.columns[tile], indicator.predicted[tile]
        predict(indicator.regression.position, columns, predicted)
        density += centre_tile(grid, state, k, tile, variance)
        move_series(grid, state, k, tile, rng)
        if singly:
            move_single_cells(grid, state, k, tile, variance, rng)
        of_tile, rise = assess_tile(grid, state, k, tile, variance, indicator.present)
        density, slope = density + of_tile, slope + rise
        copy(series.noise, series.residual)
        add_scaled(series.noise, -1.0, series.centre)
        whiten(state.drift, series, indicator.whitened[tile])
        add_projection(columns, series.pull, indicator.regression.gradient)
        precision = grid.precision[k, tile]
        add_information(state.drift, columns, precision, variance, work, work.rough_innovations)
    return _point(state, k, variance, density, slope)


@kernel
def _set_metric(grid: Grid, state: State, k: int, variance: float) -> None:
    """Whiten by the information about the regression. None of it may depend on the regression."""
    prior, axes, size = grid.prior, state.indicator.regression.axes, len(state.covariance)
    pull = prior.sd_precision[k] + max(-prior.sd_power, 0.0) / grid.typical_variance[k]
    for i in range(len(axes)):
        for m in range(i + 1):
            information = state.filter.products[i, m]
            if i < size:
                information += prior.scale[i, m] / variance + pull * state.covariance[i, m]
            axes[i, m] = axes[m, i] = 0.0 if i == k or m == k else information
        axes[i, i] *= 1.0 + _RIDGE
        if i >= size:
            axes[i, i] += prior.precision[k, i - size]
        elif i != k:
            others = state.indicator.other_precision[i]
            axes[i, i] += 2.0 * prior.precision_power / (variance * others)
    axes[k, k] = 1.0
    whiten_in_place(axes)
    axes[k, k] = 0.0  # its slope on itself stays 0


@kernel
def _move_regression(
    grid: Grid, state: State, k: int, at: Point, rate: float, rng: Generator
) -> tuple[Point, bool]:
    """Take Hamiltonian steps in b and the coefficients. Say whether x is still the present one."""
    particle, move = state.indicator.regression, state.moves.regression[k]
    _set_metric(grid, state, k, at.variance)
    angle, steps = launch(particle, _OVERTURN * move.step, _OVERTURN * QUARTER_TURN, rng)
    log_ratio, density, slope = kinetic_energy(particle) - at.density, 0.0, 0.0
    for _ in range(steps):
        kick(particle, particle.gradient, angle)
        drift(particle, angle)
        density, slope = propose_cells(grid, state, k, at.variance, regression_moved=steps > 0)
        kick(particle, particle.gradient, angle)
    log_ratio += density - kinetic_energy(particle)
    tune(move, log_ratio, rate)
    if decide(move, log_ratio, rng):
        copy_cells(state.indicator.present, state.indicator.proposed)
        return _point(state, k, at.variance, density, slope), True
    copy(particle.position, particle.start)
    return at, False


@kernel
def _stretch_kick(at: Point, slopes: int, additive: bool, step: float) -> float:
    force = 2.0 * at.variance_slope + (at.outward_slope + slopes if slopes else 0.0)
    if additive:
        force = (force - 1.0) / at.sd
    return min(max(0.5 * step * force, -_LARGEST_KICK), _LARGEST_KICK)


@kernel
def _stretch(
    grid: Grid,
    state: State,
    k: int,
    at: Point,
    overall: bool,
    x_is_present: bool,
    rate: float,
    rng: Generator,
) -> tuple[Point, bool]:
    """Take one leapfrog step in the residual SD. With `overall`, b grows in proportion.

    The step is in the SD's log. Only an overall SD whose prior reaches 0 is stepped as it is, and
    reflected there, since its log has a long tail.
    """
    particle, size = state.indicator.regression, len(state.covariance)
    move = state.moves.overall_sd[k] if overall else state.moves.residual_sd[k]
    slopes, additive = size - 1 if overall else 0, overall and not grid.prior.scale[k, k]
    step = move.step * (rng.random() if rng.random() < LOCAL_SHARE else 1.0)
    step *= np.sqrt(grid.typical_variance[k]) if additive else 1.0
    first = rng.standard_normal()
    momentum = first + _stretch_kick(at, slopes, additive, step)
    stretch = 1.0 + step * momentum / at.sd if additive else np.exp(step * momentum)
    if stretch < 0.0:
        stretch, momentum = -stretch, -momentum
    copy(particle.start, particle.position)
    if overall:
        for i in range(size):
            particle.position[i] *= stretch
    variance = at.variance * stretch**2
    density, slope = propose_cells(grid, state, k, variance, overall or not x_is_present)
    reached = _point(state, k, variance, density, slope)
    momentum += _stretch_kick(reached, slopes, additive, step)
    log_jacobian = (slopes - additive) * np.log(stretch)
    log_ratio = density - at.density + log_jacobian + 0.5 * (first**2 - momentum**2)
    change = np.exp(rate * (acceptance(log_ratio) - _STRETCH_ACCEPTANCE))
    move.step = min(move.step * change, _LARGEST_STRETCH)
    if decide(move, log_ratio, rng):
        copy_cells(state.indicator.present, state.indicator.proposed)
        return reached, True
    copy(particle.position, particle.start)
    return at, not overall


@kernel
def move_indicator(
    grid: Grid, state: State, k: int, is_weak: bool, rate: float, rng: Generator
) -> None:
    at = _move_cells(grid, state, k, detach(state, k), rng)
    at, x_is_present = _move_regression(grid, state, k, at, rate, rng)
    # The residual SD comes last, since its move leaves the slope in b stale.
    for overall in (True, False):
        if is_weak or not overall:
            at, x_is_present = _stretch(grid, state, k, at, overall, x_is_present, rate, rng)
    attach(grid, state, k, at.variance)
