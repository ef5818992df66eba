"""Unconstrained coordinates for a covariance matrix, and its prior density in them.

Row k of the Cholesky factor L has k + 1 coordinates: the inverse hyperbolic tangents of its
partial correlations, then the log of its SD.
"""

from dataclasses import dataclass

import numpy as np

from bayesprov.arrays import Floats
from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import add_scaled, dot, fill
from bayesprov.sampling.kernels.bundle import Bundle


@dataclass(frozen=True, eq=False)
class CovariancePrior(Bundle):
    """One family that holds the default, LKJ and Wishart priors. With P = inv(S), p(S) is

    det(S)^(-det_power / 2) exp(-tr(scale P) / 2)
    prod(P[k, k]^-precision_power sd[k]^sd_power exp(-sd_precision[k] sd[k]^2 / 2)).

    Each field has a leading axis of levels.
    """

    det_power: Floats
    scale: Floats
    precision_power: Floats
    sd_power: Floats
    sd_precision: Floats


@dataclass(frozen=True, eq=False)
class PriorWork(Bundle):
    """Working space, each of strata by strata."""

    inverse: Floats  # inv(L)'
    precision: Floats  # P
    pulled: Floats  # inv(L) (scale + 2 D)


@kernel
def unpack(coordinates: Floats, cholesky: Floats) -> None:
    """Write L. Each entry takes a share, its partial correlation, of the SD that is left."""
    at = 0
    for k in range(len(cholesky)):
        left = np.exp(coordinates[at + k])
        for j in range(k):
            cholesky[k, j] = left * np.tanh(coordinates[at + j])
            left /= np.cosh(coordinates[at + j])
        cholesky[k, k] = left
        at += k + 1


@kernel
def pull_back(coordinates: Floats, cholesky: Floats, slope: Floats, gradient: Floats) -> None:
    """Turn a slope in L into a gradient. A coordinate sets its entry and scales those after it."""
    at = 0
    for k in range(len(cholesky)):
        later, left = slope[k, k] * cholesky[k, k], cholesky[k, k]
        for j in range(k - 1, -1, -1):
            cosh = np.cosh(coordinates[at + j])
            gradient[at + j] = slope[k, j] * left / cosh - np.tanh(coordinates[at + j]) * later
            later += slope[k, j] * cholesky[k, j]
            left *= cosh
        gradient[at + k] = later
        at += k + 1


@kernel
def add_matrix_product(out: Floats, left: Floats, right: Floats) -> None:
    for i in range(len(out)):
        for k in range(len(out)):
            add_scaled(out[i], left[i, k], right[k])


@kernel
def multiply_by_transpose(matrix: Floats, out: Floats) -> None:
    for i in range(len(out)):
        for j in range(len(out)):
            out[i, j] = dot(matrix[i], matrix[j])


@kernel
def invert_lower(lower: Floats, out: Floats) -> None:
    """Write the transpose of a lower triangle's inverse."""
    fill(out, 0.0)
    for j in range(len(lower)):
        out[j, j] = 1.0 / lower[j, j]
        for i in range(j + 1, len(lower)):
            out[j, i] = -dot(lower[i][j:i], out[j][j:i]) / lower[i, i]


@kernel
def _precision_terms(
    prior: CovariancePrior, level: int, cholesky: Floats, slope: Floats, work: PriorWork
) -> float:
    """Return the log prior's terms in P, and add their slope in L: P (scale + 2 D) inv(L)'."""
    inverse, precision, pulled = work.inverse, work.precision, work.pulled
    strata, power, value = len(cholesky), prior.precision_power[level], 0.0
    invert_lower(cholesky, inverse)
    multiply_by_transpose(inverse, precision)
    for i in range(strata):
        value -= power * np.log(precision[i, i]) + 0.5 * dot(prior.scale[level, i], precision[i])
        for j in range(strata):
            pulled[j, i] = 2.0 * power / precision[i, i] * inverse[i, j]  # D = power / diag(P)
            for k in range(strata):
                pulled[j, i] += prior.scale[level, i, k] * inverse[k, j]
    for i in range(strata):
        for j in range(i + 1):
            slope[i, j] += dot(precision[i], pulled[j])
    return value


@kernel
def add_prior(
    prior: CovariancePrior,
    level: int,
    coordinates: Floats,
    cholesky: Floats,
    slope: Floats,
    gradient: Floats,
    work: PriorWork,
) -> float:
    """Return the log prior with its Jacobian, and write the gradient of prior and likelihood.

    `slope` is the log-likelihood's slope in L, and is overwritten.
    """
    strata = len(cholesky)
    value = _precision_terms(prior, level, cholesky, slope, work)
    pull_back(coordinates, cholesky, slope, gradient)
    power, at = strata - prior.det_power[level], 0
    sd_power = power + 1.0 + prior.sd_power[level]
    for k in range(strata):
        for j in range(k):
            value -= (power - j) * np.log(np.cosh(coordinates[at + j]))
            gradient[at + j] -= (power - j) * np.tanh(coordinates[at + j])
        penalty = prior.sd_precision[level, k] * np.exp(2.0 * coordinates[at + k])
        value += sd_power * coordinates[at + k] - 0.5 * penalty
        gradient[at + k] += sd_power - penalty
        at += k + 1
    return value


@kernel
def record_covariance(covariance: Floats, out: Floats) -> None:
    """Write the SDs, then the correlations above the diagonal, row by row."""
    strata = at = len(covariance)
    for k in range(strata):
        out[k] = np.sqrt(covariance[k, k])
    for i in range(strata):
        for j in range(i + 1, strata):
            out[at] = covariance[i, j] / (out[i] * out[j])
            at += 1
