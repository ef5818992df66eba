"""Algebra on single small matrices."""

import numpy as np

from bayesprov.arrays import Floats
from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import add_scaled, copy, fill

GRAM_ROWS = 3  # products are taken of this many rows at once, which fills the registers


@kernel
def whiten_in_place(matrix: Floats) -> None:
    """Replace K K' by inv(K), whose rows' outer products sum to the matrix's inverse.

    This is Gaussian elimination on [K K' | I], with each finished column's space reused.
    """
    size = len(matrix)
    for j in range(size):
        scale = 1.0 / np.sqrt(matrix[j, j])
        matrix[j, j] = 1.0
        for k in range(size):
            matrix[j, k] *= scale
        for i in range(j + 1, size):
            matrix[i, j] = 0.0
            add_scaled(matrix[i], -matrix[j, i], matrix[j])
        fill(matrix[j][j + 1 :], 0.0)


@kernel
def sum_outer_products(rows: Floats, out: Floats) -> None:
    fill(out, 0.0)
    for row in rows:
        for i in range(len(out)):
            add_scaled(out[i], row[i], row)


@kernel
def invert(matrix: Floats, out: Floats, scratch: Floats) -> None:
    copy(scratch, matrix)
    whiten_in_place(scratch)
    sum_outer_products(scratch, out)


@kernel
def add_gram(rows: Floats, used: int, out: Floats) -> None:
    """Add the first rows' dot products to the lower triangle, summed in their own precision.

    Both arrays are padded to a multiple of `GRAM_ROWS`.
    """
    zero = rows.dtype.type(0)
    for i in range(0, used, GRAM_ROWS):
        a, b, c = rows[i], rows[i + 1], rows[i + 2]
        for m in range(0, i + 1, GRAM_ROWS):
            x, y, z = rows[m], rows[m + 1], rows[m + 2]
            ax = ay = az = bx = by = bz = cx = cy = cz = zero
            for j in range(len(a)):
                ax, ay, az = ax + a[j] * x[j], ay + a[j] * y[j], az + a[j] * z[j]
                bx, by, bz = bx + b[j] * x[j], by + b[j] * y[j], bz + b[j] * z[j]
                cx, cy, cz = cx + c[j] * x[j], cy + c[j] * y[j], cz + c[j] * z[j]
            for row, sums in enumerate(((ax, ay, az), (bx, by, bz), (cx, cy, cz))):
                for column, total in enumerate(sums):
                    out[i + row, m + column] += total
