"""Products with the standardised covariates X, which are packed to spare memory traffic.

Most columns are flags or small whole numbers. Neighbours among them share one byte an
observation, which numbers the pattern of their values. A product costs one look-up for the group.
"""

from dataclasses import dataclass

import numpy as np

from bayesprov.arrays import Floats, Integers
from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import add_scaled, dot, fill
from bayesprov.sampling.kernels.bundle import Bundle

PATTERNS = 256
TALLIES = 4  # observations take turns among them, so that no addition waits for the last


@dataclass(frozen=True, eq=False)
class Covariates(Bundle):
    """The packed columns come first, then the plain ones."""

    codes: Integers  # groups by observations
    group: Integers  # of each packed column
    values: Floats  # packed columns by patterns
    plain: Floats  # columns by observations


@kernel
def add_rows(out: Floats, scale: float, weight: Floats, matrix: Floats, start: int) -> None:
    """out += scale weight' matrix[:, start:], four rows at a time to spare loads and stores"""
    whole = len(matrix) // 4 * 4
    for k in range(0, whole, 4):
        a, b = matrix[k][start:], matrix[k + 1][start:]
        c, d = matrix[k + 2][start:], matrix[k + 3][start:]
        wa, wb, wc, wd = weight[k], weight[k + 1], weight[k + 2], weight[k + 3]
        for i in range(len(out)):
            out[i] += scale * (wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i])
    for k in range(whole, len(matrix)):
        add_scaled(out, scale * weight[k], matrix[k][start:])


@kernel
def add_dots(out: Floats, scale: float, matrix: Floats, start: int, vector: Floats) -> None:
    """out += scale matrix[:, start:] vector, four rows at a time"""
    whole = len(matrix) // 4 * 4
    for k in range(0, whole, 4):
        a, b = matrix[k][start:], matrix[k + 1][start:]
        c, d = matrix[k + 2][start:], matrix[k + 3][start:]
        of_a = of_b = of_c = of_d = 0.0
        for i in range(len(vector)):
            of_a, of_b = of_a + vector[i] * a[i], of_b + vector[i] * b[i]
            of_c, of_d = of_c + vector[i] * c[i], of_d + vector[i] * d[i]
        for j, total in enumerate((of_a, of_b, of_c, of_d)):
            out[k + j] += scale * total
    for k in range(whole, len(matrix)):
        out[k] += scale * dot(vector, matrix[k][start:])


@kernel
def write_tables(x: Covariates, coefficient: Floats, tables: Floats) -> None:
    """Write what each group's patterns add to the linear predictor."""
    fill(tables, 0.0)
    for k in range(len(x.group)):
        add_scaled(tables[x.group[k]], coefficient[k], x.values[k])


@kernel
def add_to_predictor(
    x: Covariates, coefficient: Floats, tables: Floats, start: int, out: Floats
) -> None:
    """Add X coefficient, for the observations from `start` on."""
    for group in range(len(tables)):
        _add_looked_up(out, tables[group], x.codes[group][start:])
    add_rows(out, 1.0, coefficient[len(x.group) :], x.plain, start)


@kernel
def _add_looked_up(out: Floats, table: Floats, codes: Integers) -> None:
    for i in range(len(out)):
        out[i] += table[codes[i]]


@kernel
def add_to_score(x: Covariates, start: int, slope: Floats, score: Floats, tallies: Floats) -> None:
    """Add the observations from `start` on to X' slope. Packed columns are tallied by pattern."""
    stop = start + len(slope)
    for group in range(len(x.codes)):
        _tally(tallies, group, slope, x.codes[group][start:stop])
    add_dots(score[len(x.group) :], 1.0, x.plain, start, slope)


@kernel
def finish_score(x: Covariates, score: Floats, tallies: Floats) -> None:
    """Add the packed columns' part of X' slope, once every observation is tallied."""
    for turn in range(TALLIES):
        for k in range(len(x.group)):
            score[k] += dot(tallies[turn, x.group[k]], x.values[k])


@kernel
def _tally(tallies: Floats, group: int, values: Floats, codes: Integers) -> None:
    whole = len(values) // TALLIES
    for step in range(np.uint64(whole)):
        for turn in range(np.uint64(TALLIES)):
            i = step * np.uint64(TALLIES) + turn
            tallies[turn, group, codes[i]] += values[i]
    for last in range(whole * TALLIES, len(values)):
        tallies[last % TALLIES, group, codes[last]] += values[last]


@kernel
def weighted_cell_sums(x: Covariates, cell_end: Integers, weight: Floats, total: Floats) -> None:
    """Write each column's weighted sum by cell, a row per column."""
    packed, start = len(x.group), 0
    for cell, stop in enumerate(cell_end):
        weights = weight[start:stop]
        for k in range(packed):
            codes, values, run = x.codes[x.group[k]][start:stop], x.values[k], 0.0
            for i in range(len(codes)):
                run += weights[i] * values[codes[i]]
            total[k, cell] = run
        for k in range(len(x.plain)):
            total[packed + k, cell] = dot(weights, x.plain[k][start:stop])
        start = stop


@kernel
def scaled_columns(x: Covariates, start: int, scale: Floats, out: Floats) -> None:
    """Write the columns' values from observation `start` on, each times its own scale."""
    packed = len(x.group)
    for k in range(packed):
        codes, values = x.codes[x.group[k]][start:], x.values[k]
        for i in range(len(scale)):
            out[k, i] = scale[i] * values[codes[i]]
    for k in range(len(x.plain)):
        column = x.plain[k][start:]
        for i in range(len(scale)):
            out[packed + k, i] = scale[i] * column[i]
