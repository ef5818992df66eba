"""A grid of indicators by facilities, one binomial count a cell, and the state of a chain on it."""

from typing import NamedTuple

import numpy as np

from bayesprov.arrays import Floats, Integers
from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import add_scaled, copy, fill
from bayesprov.families.kernels import LOGIT, evaluate_censored, evaluate_terms
from bayesprov.sampling.kernels.hamiltonian import Particle


class Grid(NamedTuple):
    """The data and their stand-ins, as indicators by facilities, and the prior."""

    events: Floats
    weight: Floats  # minus the trials; 0 where a cell is empty or censored
    offset: Floats
    censored_end: Integers  # where each indicator's censored cells end in the next two
    censored_facility: Integers
    censored_range: Floats
    precision: Floats  # W
    linear: Floats  # r
    typical_variance: Floats  # of each indicator, which only shapes proposals
    intercept_precision: float
    det_power: float  # this and the rest as in `CovariancePrior`
    scale: Floats
    precision_power: float
    sd_power: float
    sd_precision: float


class GridState(NamedTuple):
    mean: Floats
    deviation: Floats  # each cell's logit, less its offset and its indicator's mean
    covariance: Floats  # S
    precision: Floats  # P = inv(S)
    regression: Particle  # of one indicator on the others, with its mean in its own place
    steps: Floats  # indicators by kinds of move: the tuned sizes
    rows: Floats  # scratch, each of one value per facility
    proposal: Floats  # scratch shaped as `deviation`
    tile: Floats  # scratch: indicators by indicators by lanes
    tile_vector: Floats
    block: Floats  # scratch: indicators by facilities of one block
    matrices: Floats  # scratch, each of indicators by indicators
    vectors: Floats  # scratch, each of one value per indicator


@kernel
def indicator_log_likelihood(
    grid: Grid, k: int, total: Floats, value: Floats, slope: Floats
) -> None:
    """Write events x + trials log(1 - expit(x)), and its slope, for one indicator's cells."""
    events, offset = grid.events[k], grid.offset[k]
    for j in range(len(total)):
        value[j] = total[j] + offset[j]
    evaluate_terms(LOGIT, grid.weight[k], value, slope)
    for j in range(len(total)):
        value[j] += events[j] * total[j]
        slope[j] += events[j]
    for at in range(grid.censored_end[k - 1] if k else 0, grid.censored_end[k]):
        j, counts = grid.censored_facility[at], grid.censored_range[at]
        value[j], slope[j] = evaluate_censored(
            LOGIT, total[j] + offset[j], counts[0], counts[1], counts[2]
        )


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
