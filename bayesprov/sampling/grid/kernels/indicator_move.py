"""Move one indicator's row of the covariance, and its cells along with it.

Given the other indicators' deviations d, this one's totals are Normal(x, v) with
x = mean + b'd. With u = (-b, 1), the precision matrix is P0 + u u' / v, where P0 belongs to the
others. Each total is held as its whitened distance z from where its stand-in and x place it.
"""

import numpy as np
from numpy.random import Generator

from bayesprov.arrays import Floats
from bayesprov.compiling.elementary import log
from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import add_scaled, copy, dot, fill
from bayesprov.sampling.grid.kernels.cells import (
    Grid,
    GridState,
    indicator_log_likelihood,
    whiten_in_place,
)
from bayesprov.sampling.kernels.hamiltonian import (
    LOCAL_SHARE,
    QUARTER_TURN,
    accepts,
    drift,
    kick,
    kinetic_energy,
    launch,
    tune,
)

# The rows that describe an indicator's cells. The state holds them twice: current, then proposed.
PREDICTED, WHITENED, TOTAL, DENSITY, SLOPE = range(5)
ROWS = 5
_REGRESSION, _RESIDUAL, _WHOLE = range(3)  # the kinds of move whose steps are tuned


@kernel
def _place_cells(grid: Grid, k: int, variance: float, cells: Floats) -> float:
    """Write the totals, each cell's log density in z and its slope in x, and return their sum."""
    precision, linear = grid.precision[k], grid.linear[k]
    predicted, total, density, slope = cells[PREDICTED], cells[TOTAL], cells[DENSITY], cells[SLOPE]
    for j in range(len(total)):
        share = 1.0 / (1.0 + variance * precision[j])  # of x, in the conditional mean
        centre = share * (predicted[j] + variance * linear[j])
        total[j] = centre + np.sqrt(variance * share) * cells[WHITENED, j]
    indicator_log_likelihood(grid, k, total, density, slope)
    log_density, inverse = 0.0, 1.0 / variance
    for j in range(len(total)):
        share, residual = 1.0 / (1.0 + variance * precision[j]), total[j] - predicted[j]
        density[j] += 0.5 * (log(share) - residual * residual * inverse)
        slope[j] = share * (slope[j] + residual * precision[j])
        log_density += density[j]
    return log_density


@kernel
def _log_prior(grid: Grid, state: GridState, k: int, regression: Floats, variance: float) -> float:
    """Return the log prior of (mean, b, log v). Leave S b, and its gradient, in the vectors."""
    slopes, covariance, gradient = state.vectors[0], state.vectors[1], state.vectors[2]
    copy(slopes, regression)
    slopes[k] = 0.0
    fill(covariance, 0.0)
    fill(gradient, 0.0)
    for i in range(len(slopes)):
        add_scaled(covariance, slopes[i], state.covariance[i])
    covariance[k] = variance + dot(slopes, covariance)
    slopes[k], inverse = -1.0, 1.0 / variance
    if grid.scale[0, 0]:
        for i in range(len(slopes)):
            add_scaled(gradient, -inverse * slopes[i], grid.scale[i])
    value = 0.5 * dot(slopes, gradient) + (1.0 - 0.5 * grid.det_power) * np.log(variance)
    value += 0.5 * (grid.sd_power * np.log(covariance[k]) - grid.sd_precision * covariance[k])
    pull, others = grid.sd_power / covariance[k] - grid.sd_precision, state.vectors[3]
    for i in range(len(slopes)):
        diagonal = others[i] + slopes[i] * slopes[i] * inverse
        value -= grid.precision_power * log(diagonal)
        gradient[i] += (
            pull * covariance[i] - 2.0 * grid.precision_power * inverse * slopes[i] / diagonal
        )
    gradient[k] = -grid.intercept_precision * regression[k]
    return value + 0.5 * gradient[k] * regression[k]


@kernel
def _predict(regression: Floats, regressors: Floats, predicted: Floats) -> None:
    fill(predicted, 0.0)
    for i in range(len(regression)):
        add_scaled(predicted, regression[i], regressors[i])


@kernel
def _detach(grid: Grid, state: GridState, k: int) -> float:
    """Take the indicator out of P as a regression, whiten its cells, and return v."""
    regression, row, cells = state.regression.position, state.vectors[0], state.rows[:ROWS]
    variance = 1.0 / state.precision[k, k]
    copy(row, state.precision[k])
    for i in range(len(row)):
        regression[i] = -variance * row[i]
        add_scaled(state.precision[i], regression[i], row)
        state.vectors[3, i] = state.precision[i, i]
    regression[k], state.vectors[3, k] = state.mean[k], 0.0
    copy(cells[TOTAL], state.deviation[k])
    fill(state.deviation[k], 1.0)  # the regressor of the mean
    _predict(regression, state.deviation, cells[PREDICTED])
    for j in range(cells.shape[1]):
        share = 1.0 / (1.0 + variance * grid.precision[k, j])
        centre = share * (cells[PREDICTED, j] + variance * grid.linear[k, j])
        cells[WHITENED, j] = (cells[TOTAL, j] + state.mean[k] - centre) / np.sqrt(variance * share)
    return variance


@kernel
def _attach(grid: Grid, state: GridState, k: int, variance: float) -> None:
    regression, slopes = state.regression.position, state.vectors[0]
    _log_prior(grid, state, k, regression, variance)
    for i in range(len(slopes)):
        state.covariance[i, k] = state.covariance[k, i] = state.vectors[1, i]
        add_scaled(state.precision[i], slopes[i] / variance, slopes)
    state.mean[k] = regression[k]
    fill(state.deviation[k], -regression[k])
    add_scaled(state.deviation[k], 1.0, state.rows[TOTAL])


@kernel
def _move_cells(grid: Grid, state: GridState, k: int, variance: float, rng: Generator) -> float:
    """Move every z, each accepted on its own, and return the cells' log density."""
    cells, proposed = state.rows[:ROWS], state.rows[ROWS:]
    local = rng.random() < LOCAL_SHARE
    copy(proposed[PREDICTED], cells[PREDICTED])
    keep, noise = (1.0, 1.5) if local else (0.0, 1.0)
    for j in range(cells.shape[1]):
        proposed[WHITENED, j] = keep * cells[WHITENED, j] + noise * rng.standard_normal()
    _place_cells(grid, k, variance, cells)
    _place_cells(grid, k, variance, proposed)
    log_density = 0.0
    for j in range(cells.shape[1]):
        log_ratio = proposed[DENSITY, j] - cells[DENSITY, j]
        if not local:
            log_ratio += 0.5 * (proposed[WHITENED, j] ** 2 - cells[WHITENED, j] ** 2)
        if log_ratio + rng.standard_exponential() > 0.0:
            for row in range(WHITENED, ROWS):
                cells[row, j] = proposed[row, j]
        log_density += cells[DENSITY, j]
    return log_density


@kernel
def _add_gram(out: Floats, weighted: Floats, regressors: Floats, start: int, width: int) -> None:
    """Add weighted regressors' to the lower triangle, four rows at a time to save loads."""
    last = len(out) - 1
    for i in range(0, len(out), 4):
        i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        row0, row1, row2, row3 = weighted[i], weighted[i1], weighted[i2], weighted[i3]
        for m in range(i3 + 1):
            other = regressors[m][start : start + width]
            sum0 = sum1 = sum2 = sum3 = 0.0
            for j in range(len(other)):
                sum0 += row0[j] * other[j]
                sum1 += row1[j] * other[j]
                sum2 += row2[j] * other[j]
                sum3 += row3[j] * other[j]
            for row, total in ((i, sum0), (i + 1, sum1), (i + 2, sum2), (i + 3, sum3)):
                if row <= last:
                    out[row, m] += total


@kernel
def _set_metric(grid: Grid, state: GridState, k: int, variance: float) -> None:
    """Whiten by the stand-in's information about the regression, which does not depend on it."""
    information, weight, size = state.regression.axes, state.rows[ROWS], len(state.mean)
    pull = grid.sd_precision + max(-grid.sd_power, 0.0) / grid.typical_variance[k]
    for i in range(size):
        for m in range(size):
            information[i, m] = grid.scale[i, m] / variance + pull * state.covariance[i, m]
        if i != k:
            information[i, i] += 2.0 * grid.precision_power / (variance * state.vectors[3, i])
    for i in range(size):
        information[i, k] = information[k, i] = 0.0
    information[k, k] = grid.intercept_precision
    for j in range(len(weight)):
        weight[j] = grid.precision[k, j] / (1.0 + variance * grid.precision[k, j])
    for start in range(0, len(weight), state.block.shape[1]):
        part = weight[start : start + state.block.shape[1]]
        for i in range(size):
            regressor = state.deviation[i][start:]
            for j in range(len(part)):
                state.block[i, j] = part[j] * regressor[j]
        _add_gram(information, state.block, state.deviation, start, len(part))
    for i in range(size):
        for m in range(i):
            information[m, i] = information[i, m]
    whiten_in_place(information)


@kernel
def _regression_prior(
    grid: Grid, state: GridState, k: int, variance: float, slope: Floats
) -> float:
    """Return the log prior, and write the gradient of the prior and the cells together."""
    particle = state.regression
    value = _log_prior(grid, state, k, particle.position, variance)
    for i in range(len(particle.position)):
        particle.gradient[i] = state.vectors[2, i] + dot(state.deviation[i], slope)
    return value


@kernel
def _move_regression(
    grid: Grid,
    state: GridState,
    k: int,
    variance: float,
    of_cells: float,
    rate: float,
    rng: Generator,
) -> float:
    """Move the mean and b on their exact density with z held, and return that density."""
    particle, cells, proposed = state.regression, state.rows[:ROWS], state.rows[ROWS:]
    _set_metric(grid, state, k, variance)
    density = before = of_cells + _regression_prior(grid, state, k, variance, cells[SLOPE])
    particle.angle[0] = state.steps[k, _REGRESSION]
    angle, steps = launch(particle, QUARTER_TURN, rng)
    log_ratio = kinetic_energy(particle) - before
    copy(proposed[WHITENED], cells[WHITENED])
    for _ in range(steps):
        kick(particle, particle.gradient, angle)
        drift(particle, angle)
        _predict(particle.position, state.deviation, proposed[PREDICTED])
        density = _place_cells(grid, k, variance, proposed)
        density += _regression_prior(grid, state, k, variance, proposed[SLOPE])
        kick(particle, particle.gradient, angle)
    log_ratio += density - kinetic_energy(particle)
    tune(particle.angle, log_ratio, rate)
    state.steps[k, _REGRESSION] = particle.angle[0]
    if accepts(log_ratio, rng):
        copy(cells, proposed)
        return density
    copy(particle.position, particle.start)
    return before


@kernel
def _move_scales(
    grid: Grid,
    state: GridState,
    k: int,
    variance: float,
    density: float,
    rate: float,
    rng: Generator,
) -> float:
    """Stretch the residual SD alone, then b along with it, with z held. Return the new v."""
    regression, stretched = state.regression.position, state.regression.start
    cells, proposed = state.rows[:ROWS], state.rows[ROWS:]
    copy(proposed[WHITENED], cells[WHITENED])
    for kind in (_RESIDUAL, _WHOLE, _WHOLE, _WHOLE):
        # No proposal is wasted on a step near zero.
        log_stretch = state.steps[k, kind] * (0.5 + rng.random())
        log_stretch *= 1.0 if rng.random() < 0.5 else -1.0
        log_slopes = log_stretch if kind == _WHOLE else 0.0
        mean, stretch, new_variance = (
            regression[k],
            np.exp(log_slopes),
            variance * np.exp(2 * log_stretch),
        )
        fill(stretched, 0.0)
        add_scaled(stretched, stretch, regression)
        stretched[k] = mean
        fill(proposed[PREDICTED], (1.0 - stretch) * mean)
        add_scaled(proposed[PREDICTED], stretch, cells[PREDICTED])
        new_density = _place_cells(grid, k, new_variance, proposed)
        new_density += _log_prior(grid, state, k, stretched, new_variance)
        accepted = accepts(new_density - density + (len(regression) - 1) * log_slopes, rng)
        state.steps[k, kind] *= np.exp(rate * (accepted - 0.35))
        if accepted:
            copy(cells, proposed)
            copy(regression, stretched)
            variance, density = new_variance, new_density
    return variance


@kernel
def move_indicator(grid: Grid, state: GridState, k: int, rate: float, rng: Generator) -> None:
    variance = _detach(grid, state, k)
    of_cells = _move_cells(grid, state, k, variance, rng)
    density = _move_regression(grid, state, k, variance, of_cells, rate, rng)
    _attach(grid, state, k, _move_scales(grid, state, k, variance, density, rate, rng))
