"""Small-matrix algebra for many units at once.

The last axis of every array is a lane, one per unit. It is the innermost loop, so the algebra
vectorises across units for any number of strata.
"""

import numpy as np

from bayesprov.arrays import Floats
from bayesprov.compiling.elementary import log
from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import summed


@kernel
def set_identity(out: Floats) -> None:
    for i in range(len(out)):
        for j in range(len(out)):
            for lane in range(out.shape[2]):
                out[i, j, lane] = 1.0 if i == j else 0.0


@kernel
def add_product(out: Floats, scale: float, left: Floats, right: Floats) -> None:
    """out += scale left' right"""
    for i in range(len(out)):
        for j in range(len(out)):
            for k in range(len(out)):
                for lane in range(out.shape[2]):
                    out[i, j, lane] += scale * left[k, i, lane] * right[k, j, lane]


@kernel
def add_outer(out: Floats, scale: float, left: Floats, right: Floats) -> None:
    """out += scale left right'"""
    for i in range(len(out)):
        for j in range(len(out)):
            for lane in range(out.shape[2]):
                out[i, j, lane] += scale * left[i, lane] * right[j, lane]


@kernel
def sum_lanes(matrices: Floats, out: Floats) -> None:
    for i in range(len(out)):
        for j in range(len(out)):
            out[i, j] = summed(matrices[i, j])


@kernel
def add_image(out: Floats, scale: float, matrix: Floats, vector: Floats) -> None:
    """out += scale matrix vector"""
    for i in range(len(out)):
        for k in range(len(out)):
            for lane in range(out.shape[1]):
                out[i, lane] += scale * matrix[i, k, lane] * vector[k, lane]


@kernel
def add_transposed_image(out: Floats, scale: float, matrix: Floats, vector: Floats) -> None:
    """out += scale matrix' vector"""
    for i in range(len(out)):
        for k in range(len(out)):
            for lane in range(out.shape[1]):
                out[i, lane] += scale * matrix[k, i, lane] * vector[k, lane]


@kernel
def factor_in_place(matrix: Floats) -> float:
    """Leave the Cholesky factor in the lower triangle, and return the summed log determinant.

    The diagonal holds the factor's reciprocals, since every solve divides by them.
    """
    log_determinant = 0.0
    for j in range(len(matrix)):
        for i in range(j, len(matrix)):
            for k in range(j):
                for lane in range(matrix.shape[2]):
                    matrix[i, j, lane] -= matrix[i, k, lane] * matrix[j, k, lane]
        pivot = matrix[j, j]
        for lane in range(len(pivot)):
            log_determinant += log(pivot[lane])
            pivot[lane] = 1.0 / np.sqrt(pivot[lane])
        for i in range(j + 1, len(matrix)):
            for lane in range(len(pivot)):
                matrix[i, j, lane] *= pivot[lane]
    return log_determinant


@kernel
def solve_transposed(out: Floats, factor: Floats, right: Floats) -> None:
    """out = inv(factor) right', with a factor from `factor_in_place`"""
    for i in range(len(out)):
        for j in range(len(out)):
            for lane in range(out.shape[2]):
                out[i, j, lane] = right[j, i, lane]
            for k in range(i):
                for lane in range(out.shape[2]):
                    out[i, j, lane] -= factor[i, k, lane] * out[k, j, lane]
            for lane in range(out.shape[2]):
                out[i, j, lane] *= factor[i, i, lane]
