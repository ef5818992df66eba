"""Products with a tile's regressors: its columns, and then a flag for each period.

Columns are the indicators' deviations and the traits, each as periods by lanes. The flags are
never stored.
"""

import numpy as np

from bayesprov.arrays import Floats
from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import add_scaled, dot, fill, summed
from bayesprov.sampling.grid.kernels.matrices import add_gram
from bayesprov.sampling.grid.kernels.state import Drift, Filter, State

_AT_ONCE = 4  # columns in one loop, which saves loads and stores


@kernel
def predict(coefficients: Floats, columns: Floats, out: Floats) -> None:
    """Write the regressors' sum, each times its coefficient."""
    for t in range(len(out)):
        fill(out[t], coefficients[len(columns) + t])
    whole = len(columns) - len(columns) % _AT_ONCE
    for at in range(0, whole, _AT_ONCE):
        w, x, y, z = columns[at], columns[at + 1], columns[at + 2], columns[at + 3]
        a, b = coefficients[at], coefficients[at + 1]
        c, d = coefficients[at + 2], coefficients[at + 3]
        for i in range(out.size):
            out.flat[i] += a * w.flat[i] + b * x.flat[i] + c * y.flat[i] + d * z.flat[i]
    for at in range(whole, len(columns)):
        add_scaled(out, coefficients[at], columns[at])


@kernel
def add_projection(columns: Floats, values: Floats, out: Floats) -> None:
    """Add each regressor's dot product with the values."""
    for t in range(len(values)):
        out[len(columns) + t] += summed(values[t])
    whole = len(columns) - len(columns) % _AT_ONCE
    for at in range(0, whole, _AT_ONCE):
        w, x, y, z = columns[at], columns[at + 1], columns[at + 2], columns[at + 3]
        a = b = c = d = 0.0
        for i in range(values.size):
            value = values.flat[i]
            a, b = a + value * w.flat[i], b + value * x.flat[i]
            c, d = c + value * y.flat[i], d + value * z.flat[i]
        for shift, total in enumerate((a, b, c, d)):
            out[at + shift] += total
    for at in range(whole, len(columns)):
        out[at] += dot(values, columns[at])


@kernel
def set_deviations(state: State, k: int) -> None:
    """Write indicator k's column: its totals, less what its coefficients predict."""
    for tile in range(len(state.columns)):
        deviation, total = state.columns[tile, k], state.cells.total[k, tile]
        predict(state.coefficients[k], state.columns[tile][len(state.covariance) :], deviation)
        for i in range(total.size):
            deviation.flat[i] = total.flat[i] - deviation.flat[i]


@kernel
def add_information(
    drift: Drift,
    columns: Floats,
    precision: Floats,
    variance: float,
    work: Filter,
    innovations: Floats,
) -> None:
    """Add X' inv(v inv(Q) + inv(W)) X to the lower triangle of `work.products`.

    That is the information about the coefficients, with the residuals integrated out. A Kalman
    filter turns each regressor into innovations, whose plain products sum to it.
    """
    periods, lanes = precision.shape
    root_weight, gain, uncertainty = work.root_weight, work.gain, work.uncertainty
    fill(uncertainty, 0.0)
    if periods > 1:
        fill(work.level, 0.0)
        fill(innovations[len(columns) :], 0.0)
    for t in range(periods):
        carried, fresh, used = drift.carried[t], variance * drift.fresh[t], len(columns) + t + 1
        for j in range(lanes):
            spread = carried * carried * uncertainty[j] + fresh
            share = 1.0 / (1.0 + precision[t, j] * spread)
            root_weight[j], uncertainty[j] = np.sqrt(precision[t, j] * share), spread * share
            gain[j] = precision[t, j] * uncertainty[j]
        for at in range(used):  # the flags of later periods are 0 so far
            flag = work.ones if at == used - 1 else work.zeros
            regressor = columns[at, t] if at < len(columns) else flag
            out, level = innovations[at], work.level[at]
            if periods == 1:
                for j in range(lanes):
                    out[j] = root_weight[j] * regressor[j]
                continue
            for j in range(lanes):
                surprise = regressor[j] - carried * level[j]
                out[j] = root_weight[j] * surprise
                level[j] = carried * level[j] + gain[j] * surprise
        add_gram(innovations, used, work.products)
