"""Passes over the data. They run block by block, so that what they reuse stays in cache."""

from typing import NamedTuple

import numpy as np

from bayesprov.arrays import Floats, Integers
from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import fill
from bayesprov.families.kernels import evaluate_censored, evaluate_terms
from bayesprov.sampling.kernels.covariates import Covariates, add_to_score, finish_score

BLOCK = 1024


class Terms(NamedTuple):
    """The likelihood's terms, sorted by cell. Identical rows share a term."""

    link: int
    weight: Floats  # as `evaluate_terms` reads it; 0 for a censored count
    offset: Floats  # empty where all are 0
    cell: Integers  # flat position in an array of effects
    cell_end: Integers  # where each cell's terms end
    censored_term: Integers  # ascending
    censored_start: Integers  # where each block's begin among them, and then their number
    censored_range: Floats  # a row of (lowest, highest, trials) for each
    covariates: Covariates


class CellSums(NamedTuple):
    """What a pass leaves, by flat cell, and its scratch space."""

    value: Floats  # the log-likelihood
    slope: Floats  # its slope in the cell's total
    blocks: Floats  # two
    tallies: Floats  # as `covariates` uses them


@kernel
def _evaluate_block(
    terms: Terms, fixed: Floats, total: Floats, start: int, value: Floats, slope: Floats
) -> None:
    """Write the log-likelihood of fixed + total and its slope, for terms from `start` on."""
    stop = start + len(value)
    cells, base = terms.cell[start:stop], fixed[start:stop]
    for i in range(len(value)):
        value[i] = base[i] + total[cells[i]]
    evaluate_terms(terms.link, terms.weight[start:stop], value, slope)
    block = start // BLOCK
    for j in range(terms.censored_start[block], terms.censored_start[block + 1]):
        i, counts = terms.censored_term[j] - start, terms.censored_range[j]
        predictor = base[i] + total[cells[i]]
        value[i], slope[i] = evaluate_censored(
            terms.link, predictor, counts[0], counts[1], counts[2]
        )


@kernel
def sum_cells(terms: Terms, fixed: Floats, total: Floats, sums: CellSums, score: Floats) -> None:
    """Sum the terms by cell. Unless `score` is empty, it gets their slope in the coefficients."""
    fill(sums.value, 0.0)
    fill(sums.slope, 0.0)
    if len(score):
        fill(sums.tallies, 0.0)
        fill(score, 0.0)
    cell = 0
    for start in range(0, len(fixed), BLOCK):
        size = min(BLOCK, len(fixed) - start)
        value, slope = sums.blocks[0][:size], sums.blocks[1][:size]
        _evaluate_block(terms, fixed, total, start, value, slope)
        if len(score):
            add_to_score(terms.covariates, start, slope, score, sums.tallies)
        done = 0
        while done < size:
            upto = min(terms.cell_end[cell] - start, size)
            value_run = slope_run = 0.0
            for i in range(np.uint64(done), np.uint64(upto)):
                value_run += value[i]
                slope_run += slope[i]
            sums.value[cell] += value_run
            sums.slope[cell] += slope_run
            cell += terms.cell_end[cell] <= start + size
            done = upto
    if len(score):
        finish_score(terms.covariates, score, sums.tallies)


@kernel
def term_slopes(terms: Terms, fixed: Floats, total: Floats, slope: Floats, block: Floats) -> None:
    """Write each term's slope."""
    for start in range(0, len(fixed), BLOCK):
        part = slope[start : start + BLOCK]
        _evaluate_block(terms, fixed, total, start, block[: len(part)], part)
