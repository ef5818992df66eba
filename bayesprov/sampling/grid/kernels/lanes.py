"""Small-matrix algebra for a group of providers at once. An array's last axis is their lanes."""

from bayesprov.arrays import Floats
from bayesprov.compiling.elementary import log
from bayesprov.compiling.kernel import kernel, scalar
from bayesprov.sampling.kernels.simd import LANES, Lanes, get, put, splat, square_root


@scalar
def dot_lanes(left: Floats, right: Floats, length: int) -> Lanes:
    """Return the dot product of two vectors' first entries."""
    total = splat(0.0)
    for m in range(length):
        total += get(left, m) * get(right, m)
    return total


@kernel
def factor_in_place(matrix: Floats) -> float:
    """Leave the Cholesky factor F in the lower triangle, and return the summed log determinant.

    The diagonal holds the factor's reciprocals, since every solve divides by them.
    """
    log_determinant = 0.0
    for j in range(len(matrix)):
        scale = 1.0 / square_root(get(matrix, j, j) - dot_lanes(matrix[j], matrix[j], j))
        put(matrix, j, j, scale)
        for i in range(j + 1, len(matrix)):
            put(matrix, i, j, scale * (get(matrix, i, j) - dot_lanes(matrix[i], matrix[j], j)))
        for lane in range(LANES):
            log_determinant -= 2.0 * log(matrix[j, j, lane])
    return log_determinant


@kernel
def solve_lower(factor: Floats, vector: Floats) -> None:
    """vector = inv(F) vector"""
    for i in range(len(vector)):
        put(vector, i, get(factor, i, i) * (get(vector, i) - dot_lanes(factor[i], vector, i)))


@kernel
def solve_upper(factor: Floats, vector: Floats) -> None:
    """vector = inv(F') vector"""
    for i in range(len(vector) - 1, -1, -1):
        solved = get(factor, i, i) * get(vector, i)
        put(vector, i, solved)
        for m in range(i):
            put(vector, m, get(vector, m) - get(factor, i, m) * solved)


@kernel
def mix(out: Floats, scale: float, matrix: Floats, vector: Floats) -> None:
    """out = scale matrix vector, with one matrix for all lanes"""
    for i in range(len(out)):
        total = splat(0.0)
        for m in range(len(out)):
            total += matrix[i, m] * get(vector, m)
        put(out, i, scale * total)
