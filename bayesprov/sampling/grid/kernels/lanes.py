"""Small-matrix algebra for a tile's providers at once. The last axis of an array is their lanes."""

import numpy as np

from bayesprov.arrays import Floats
from bayesprov.compiling.elementary import log
from bayesprov.compiling.kernel import kernel


@kernel
def factor_in_place(matrix: Floats) -> float:
    """Leave the Cholesky factor F in the lower triangle, and return the summed log determinant.

    The diagonal holds the factor's reciprocals, since every solve divides by them.
    """
    log_determinant = 0.0
    for j in range(len(matrix)):
        own = matrix[j]
        for i in range(j, len(matrix)):
            out, other = matrix[i, j], matrix[i]
            for m in range(1, j, 2):  # two columns in one loop save loads and stores
                for lane in range(len(out)):
                    out[lane] -= (
                        other[m, lane] * own[m, lane] + other[m - 1, lane] * own[m - 1, lane]
                    )
            if j % 2:
                for lane in range(len(out)):
                    out[lane] -= other[j - 1, lane] * own[j - 1, lane]
        pivot = own[j]
        for lane in range(len(pivot)):
            log_determinant += log(pivot[lane])
            pivot[lane] = 1.0 / np.sqrt(pivot[lane])
        for i in range(j + 1, len(matrix)):
            for lane in range(len(pivot)):
                matrix[i, j, lane] *= pivot[lane]
    return log_determinant


@kernel
def solve_lower(factor: Floats, vector: Floats) -> None:
    """vector = inv(F) vector"""
    for i in range(len(vector)):
        for m in range(i):
            for lane in range(vector.shape[1]):
                vector[i, lane] -= factor[i, m, lane] * vector[m, lane]
        for lane in range(vector.shape[1]):
            vector[i, lane] *= factor[i, i, lane]


@kernel
def solve_upper(factor: Floats, vector: Floats) -> None:
    """vector = inv(F') vector"""
    for i in range(len(vector) - 1, -1, -1):
        for m in range(i + 1, len(vector)):
            for lane in range(vector.shape[1]):
                vector[i, lane] -= factor[m, i, lane] * vector[m, lane]
        for lane in range(vector.shape[1]):
            vector[i, lane] *= factor[i, i, lane]


@kernel
def add_mixed(out: Floats, scale: float, matrix: Floats, vector: Floats) -> None:
    """out += scale matrix vector, with one matrix for all lanes"""
    for i in range(len(out)):
        for m in range(len(out)):
            weight = scale * matrix[i, m]
            for lane in range(out.shape[1]):
                out[i, lane] += weight * vector[m, lane]
