"""The exact density of one indicator's regression on the others, with its cells' z held.

Given the other indicators' deviations d, this one's totals are x = b'd + coefficients' part, plus
residuals of variance v that drift as all effects do. With the contrast u = (b, -1), the precision
matrix is P0 + u u' / v, where P0 belongs to the others. Each total is held as its whitened
distance z from where x and its stand-ins place it.
"""

import numpy as np

from bayesprov.compiling.elementary import log
from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import add_scaled, copy, dot, fill
from bayesprov.sampling.grid.kernels.cells import evaluate_tile
from bayesprov.sampling.grid.kernels.regressors import add_projection, predict
from bayesprov.sampling.grid.kernels.series import (
    colour,
    factor,
    find_inverse_diagonal,
    solve,
    stiffen,
)
from bayesprov.sampling.grid.kernels.state import Cells, Grid, State


@kernel
def log_prior(grid: Grid, state: State, k: int, variance: float) -> tuple[float, float]:
    """Return the log prior of the regression and log v, and its slope in log v.

    It starts the regression's gradient, and leaves the indicator's contrast and its row of S.
    """
    prior, indicator, size = grid.prior, state.indicator, len(state.covariance)
    position, gradient = indicator.regression.position, indicator.regression.gradient
    contrast, row, inverse = indicator.contrast, indicator.covariance, 1.0 / variance
    copy(contrast, position)
    fill(row, 0.0)
    fill(gradient, 0.0)
    for i in range(size):
        add_scaled(row, contrast[i], state.covariance[i])
    row[k] = variance + dot(contrast, row)
    contrast[k] = -1.0
    if prior.scale[k, k]:
        for i in range(size):
            gradient[i] = -inverse * dot(contrast, prior.scale[i])
    of_scale, power = 0.5 * dot(contrast, gradient), 1.0 - 0.5 * prior.det_power
    value = of_scale + power * np.log(variance)
    value += 0.5 * (prior.sd_power * np.log(row[k]) - prior.sd_precision[k] * row[k])
    pull = prior.sd_power / row[k] - prior.sd_precision[k]
    slope = power - of_scale + 0.5 * pull * variance
    precision_power, others = prior.precision_power, indicator.other_precision
    for i in range(size):
        diagonal = others[i] + contrast[i] * contrast[i] * inverse
        share = precision_power * inverse * contrast[i] / diagonal
        value -= precision_power * log(diagonal)
        slope += share * contrast[i]
        gradient[i] += pull * row[i] - 2.0 * share
    for at in range(size, len(position)):
        gradient[at] = -prior.precision[k, at - size] * position[at]
        value += 0.5 * gradient[at] * position[at]
    return value, slope


@kernel
def centre_tile(grid: Grid, state: State, k: int, tile: int, variance: float) -> float:
    """Factor B, and find the residuals that the stand-ins expect. Return the log Jacobian of z."""
    series, predicted = state.series, state.indicator.predicted[tile]
    location, precision = grid.location[k, tile], grid.precision[k, tile]
    log_determinant = factor(state.drift, precision, variance, series)
    for i in range(predicted.size):
        gap = location.flat[i] - predicted.flat[i]
        series.centre.flat[i] = variance * precision.flat[i] * gap
    solve(state.drift, series, series.centre)
    return -0.5 * log_determinant


@kernel
def assess_tile(
    grid: Grid, state: State, k: int, tile: int, variance: float, cells: Cells
) -> tuple[float, float]:
    """Return a centred tile's log density and its slope in log v, and leave its `pull`.

    With several periods that slope is only close to the true one, which costs no exactness.
    """
    drift, series, precision = state.drift, state.series, grid.precision[k, tile]
    total, predicted, slope = cells.total[tile], state.indicator.predicted[tile], cells.slope[tile]
    residual, stiffened, centre = series.residual, series.stiffened, series.centre
    for i in range(total.size):
        residual.flat[i] = total.flat[i] - predicted.flat[i]
        series.solved.flat[i] = slope.flat[i] + precision.flat[i] * residual.flat[i]
    solve(drift, series, series.solved)
    stiffen(drift, series.solved, series.pull)
    stiffen(drift, residual, stiffened)
    find_inverse_diagonal(drift, series)
    density, rise, inverse, log_likelihood = 0.0, 0.0, 1.0 / variance, cells.log_likelihood[tile]
    for i in range(total.size):
        force = inverse * stiffened.flat[i]
        density += log_likelihood.flat[i] - 0.5 * force * residual.flat[i]
        rise += float(series.pull.flat[i] * (centre.flat[i] + residual.flat[i]))
        rise -= float(force * centre.flat[i])
        rise -= variance * precision.flat[i] * series.inverse_diagonal.flat[i]
    return density, 0.5 * rise


@kernel
def propose_cells(
    grid: Grid, state: State, k: int, variance: float, regression_moved: bool
) -> tuple[float, float]:
    """Place the proposed cells, and return the whole log density and its slope in log v.

    Only if the regression has moved are x and the regression's gradient found again.
    """
    indicator, series, cells = state.indicator, state.series, state.indicator.proposed
    density, slope = log_prior(grid, state, k, variance)
    for tile in range(len(state.columns)):
        total, predicted = cells.total[tile], indicator.predicted[tile]
        if regression_moved:
            predict(indicator.regression.position, state.columns[tile], predicted)
        density += centre_tile(grid, state, k, tile, variance)
        colour(state.drift, series, indicator.whitened[tile])
        for i in range(total.size):
            total.flat[i] = predicted.flat[i] + series.centre.flat[i] + series.noise.flat[i]
        evaluate_tile(grid, state, k, tile, total, cells.log_likelihood[tile], cells.slope[tile])
        of_tile, rise = assess_tile(grid, state, k, tile, variance, cells)
        density, slope = density + of_tile, slope + rise
        if regression_moved:
            add_projection(state.columns[tile], series.pull, indicator.regression.gradient)
    return density, slope
