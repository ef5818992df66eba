"""Passes over the data. They run block by block, so that what they reuse stays in cache."""

from dataclasses import dataclass

import numpy as np

from bayesprov.arrays import Floats, Integers
from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import copy, fill
from bayesprov.families.kernels import evaluate_rows, extend_to_range
from bayesprov.sampling.kernels.bundle import Bundle, aligned_zeros
from bayesprov.sampling.kernels.covariates import (
    PATTERNS,
    TALLIES,
    Covariates,
    add_to_predictor,
    add_to_score,
    finish_score,
    write_tables,
)

BLOCK = 1024
_SHORT_RUN = 8  # observations a cell, under which a loop for each cell costs more than it saves


@dataclass(frozen=True, eq=False)
class Observations(Bundle):
    """The rows that hold data, sorted by cell, in blocks of one family."""

    outcome: Floats  # this and the next as `evaluate_rows` reads them; if censored, the lowest
    size: Floats
    offset: Floats  # empty where all are 0
    covariates: Covariates
    cell: Integers
    cell_end: Integers  # where each cell's observations end
    block_start: Integers  # and then the number of observations
    block_family: Integers  # `Family.kernel`
    censored: Integers  # which observations are, ascending
    censored_start: Integers  # where each block's begin among those, and then their number
    highest: Floats  # the count that each of those may reach


@dataclass(frozen=True, eq=False)
class Pass(Bundle):
    """What a pass leaves, and its working space."""

    value: Floats  # each cell's log-likelihood
    slope: Floats  # its slope in the cell's total
    score: Floats  # its slope in the coefficients
    slopes: Floats  # of each observation, unless it is empty
    block_value: Floats
    block_slope: Floats
    tallies: Floats  # this and the next as `covariates` uses them
    tables: Floats


def new_pass(data: Observations, coefficients: int, keep_slopes: bool = False) -> Pass:
    cells, tables = len(data.cell_end), (len(data.covariates.codes), PATTERNS)
    slopes = len(data.cell) if keep_slopes else 0
    vectors = map(aligned_zeros, (cells, cells, coefficients, slopes, BLOCK, BLOCK))
    return Pass(*vectors, *map(aligned_zeros, ((TALLIES, *tables), tables)))


def new_fixed(data: Observations) -> Floats:
    """Return room for each observation's offset + X coefficient, at coefficients of 0."""
    fixed = aligned_zeros(len(data.cell))
    fixed[: len(data.offset)] = data.offset
    return fixed


@kernel
def add_block(
    data: Observations,
    block: int,
    fixed: Floats,
    shape: float,
    first_cell: int,
    total: Floats,
    log_likelihood: Floats,
    cell_slope: Floats,
    work: Pass,
) -> None:
    """Add a block's log-likelihoods of fixed + total, and their slopes, to those of their cells.

    The three arrays of cells begin at `first_cell`.
    """
    start, stop = data.block_start[block], data.block_start[block + 1]
    cell, base, family = data.cell[start:stop], fixed[start:stop], data.block_family[block]
    outcome, size = data.outcome[start:stop], data.size[start:stop]
    value, slope, first = work.block_value, work.block_slope, np.uint32(first_cell)
    for i in range(len(cell)):
        value[i] = base[i] + total.flat[cell[i] - first]
    evaluate_rows(family, outcome, size, shape, value, slope)
    for j in range(data.censored_start[block], data.censored_start[block + 1]):
        i = data.censored[j] - start
        predictor, highest = base[i] + total.flat[cell[i] - first], data.highest[j]
        value[i], slope[i] = extend_to_range(
            family, predictor, outcome[i], highest, size[i], value[i], slope[i]
        )
    if (cell[-1] - cell[0]) * _SHORT_RUN > len(cell):
        for i in range(len(cell)):
            log_likelihood.flat[cell[i] - first] += value[i]
            cell_slope.flat[cell[i] - first] += slope[i]
        return
    done = 0
    while done < len(cell):
        upto = min(data.cell_end[cell[done]], stop) - start
        value_run = slope_run = 0.0
        for row in range(np.uint64(done), np.uint64(upto)):
            value_run += value[row]
            slope_run += slope[row]
        log_likelihood.flat[cell[done] - first] += value_run
        cell_slope.flat[cell[done] - first] += slope_run
        done = upto


@kernel
def sum_cells(
    data: Observations,
    fixed: Floats,
    total: Floats,
    shape: float,
    first_block: int,
    with_score: bool,
    coefficient: Floats,
    out: Pass,
) -> None:
    """Sum the observations by cell, from a block on.

    Unless `coefficient` is empty, `fixed` is written from it on the way, so that X is read once.
    """
    if len(coefficient):
        write_tables(data.covariates, coefficient, out.tables)
    fill(out.value, 0.0)
    fill(out.slope, 0.0)
    if with_score:
        fill(out.tallies, 0.0)
        fill(out.score, 0.0)
    for block in range(first_block, len(data.block_family)):
        start, stop = data.block_start[block], data.block_start[block + 1]
        if len(coefficient):
            if len(data.offset):
                copy(fixed[start:stop], data.offset[start:])
            else:
                fill(fixed[start:stop], 0.0)
            add_to_predictor(data.covariates, coefficient, out.tables, start, fixed[start:stop])
        add_block(data, block, fixed, shape, 0, total, out.value, out.slope, out)
        copy(out.slopes[start:stop], out.block_slope)
        if with_score:
            slope = out.block_slope[: stop - start]
            add_to_score(data.covariates, start, slope, out.score, out.tallies)
    if with_score:
        finish_score(data.covariates, out.score, out.tallies)
