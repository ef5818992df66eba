"""One indicator's series of periods, for a tile of providers. All arrays are periods by lanes.

Residuals have precision Q / v, and with the stand-ins B / v, where B = Q + v W. Both are
tridiagonal, so everything here is one pass over the periods, or two.
"""

import numpy as np

from bayesprov.arrays import Floats
from bayesprov.compiling.elementary import log
from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import add_scaled
from bayesprov.sampling.grid.kernels.state import Drift, Series


@kernel
def set_drift(drift: Drift, times: Floats, log_odds: float) -> None:
    """Set the persistence. Over a gap, an effect keeps the persistence to the power of that gap."""
    drift.log_odds[()] = log_odds
    drift.carried[0], drift.fresh[0], drift.diagonal[0] = 0.0, 1.0, 1.0
    for t in range(1, len(times)):
        log_carried = -np.log1p(np.exp(-log_odds)) * (times[t] - times[t - 1])
        carried, fresh = np.exp(log_carried), -np.expm1(2.0 * log_carried)
        drift.carried[t], drift.fresh[t] = carried, fresh
        drift.diagonal[t], drift.coupling[t] = 1.0 / fresh, -carried / fresh
        drift.diagonal[t - 1] += carried * carried / fresh


@kernel
def add_elementwise(out: Floats, scale: float, left: Floats, right: Floats) -> None:
    for j in range(len(out)):
        out[j] += scale * left[j] * right[j]


@kernel
def stiffen(drift: Drift, values: Floats, out: Floats) -> None:
    """out = Q values"""
    for t in range(len(out)):
        diagonal = drift.diagonal[t]
        for j in range(out.shape[1]):
            out[t, j] = diagonal * values[t, j]
        if t:
            add_scaled(out[t], drift.coupling[t], values[t - 1])
            add_scaled(out[t - 1], drift.coupling[t], values[t])


@kernel
def factor(drift: Drift, precision: Floats, variance: float, series: Series) -> float:
    """Eliminate B from the first period to the last, and return its summed log determinant."""
    inverse, log_determinant = series.inverse_pivot, 0.0
    for t in range(len(inverse)):
        pivot, root, diagonal = inverse[t], series.root[t], drift.diagonal[t]
        for j in range(len(pivot)):
            pivot[j] = diagonal + variance * precision[t, j]
        if t:
            add_scaled(pivot, -drift.coupling[t] * drift.coupling[t], inverse[t - 1])
        for j in range(len(pivot)):
            log_determinant += log(pivot[j])
            pivot[j] = 1.0 / pivot[j]
            root[j] = np.sqrt(variance * pivot[j])
    return log_determinant


@kernel
def solve(drift: Drift, series: Series, values: Floats) -> None:
    """values = inv(B) values"""
    inverse, last = series.inverse_pivot, len(values) - 1
    for t in range(last):
        add_elementwise(values[t + 1], -drift.coupling[t + 1], inverse[t], values[t])
    for t in range(last, -1, -1):
        if t < last:
            add_scaled(values[t], -drift.coupling[t + 1], values[t + 1])
        for j in range(values.shape[1]):
            values[t, j] *= inverse[t, j]


@kernel
def colour(drift: Drift, series: Series, whitened: Floats) -> None:
    """Turn standard normals into `series.noise`, whose covariance is v inv(B)."""
    noise = series.noise
    for i in range(noise.size):
        noise.flat[i] = series.root.flat[i] * whitened.flat[i]
    for t in range(len(noise) - 1, 0, -1):
        add_elementwise(noise[t - 1], -drift.coupling[t], series.inverse_pivot[t - 1], noise[t])


@kernel
def whiten(drift: Drift, series: Series, whitened: Floats) -> None:
    """Undo `colour`, and spoil the noise."""
    noise = series.noise
    for t in range(1, len(noise)):
        add_elementwise(noise[t - 1], drift.coupling[t], series.inverse_pivot[t - 1], noise[t])
    for i in range(noise.size):
        whitened.flat[i] = noise.flat[i] / series.root.flat[i]


@kernel
def find_inverse_diagonal(drift: Drift, series: Series) -> None:
    diagonal, inverse = series.inverse_diagonal, series.inverse_pivot
    for i in range(diagonal.size):
        diagonal.flat[i] = inverse.flat[i]
    for t in range(len(diagonal) - 1, 0, -1):
        coupling, earlier, later = drift.coupling[t], diagonal[t - 1], diagonal[t]
        for j in range(len(later)):
            earlier[j] *= 1.0 + coupling * coupling * earlier[j] * later[j]
