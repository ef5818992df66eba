"""Passes over the data. They run block by block, so that what they reuse stays in cache."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesprov.data.design import Floats, Integers
from bayesprov.sampling.kernels.compiled import kernel
from bayesprov.sampling.kernels.links import evaluate_censored, evaluate_terms
from bayesprov.sampling.kernels.vectors import add_scaled, dot, fill, summed

BLOCK = 1024


class Terms(NamedTuple):
    """The likelihood's terms, sorted by cell. Identical rows share a term."""

    link: int
    weight: Floats  # as `evaluate_terms` reads it; 0 for a censored count
    offset: Floats
    cell: Integers  # flat position in an array of effects
    cell_end: Integers  # where each cell's terms end
    censored_term: Integers  # ascending
    censored_range: Floats  # a row of (lowest, highest, trials) for each
    # Covariates are terms by columns, transposed. Most are small whole numbers, and as bytes they
    # cost an eighth of the memory traffic. Those come first and are standardised on the fly.
    byte_columns: Integers
    byte_mean: Floats
    byte_sd: Floats
    float_columns: Floats


@kernel
def cell_log_likelihood(
    terms: Terms,
    fixed: Floats,
    effect: Floats,
    total: Floats,
    slope: Floats,
    buffer: Floats,
) -> None:
    """Sum the log-likelihood of fixed + effect by cell into `total`.

    Each term's slope goes into `slope`, unless that is empty. `buffer` holds two blocks.
    """
    fill(total, 0.0)
    cell = 0
    for start in range(0, len(fixed), BLOCK):
        stop = min(start + BLOCK, len(fixed))
        value, cells, base = buffer[: stop - start], terms.cell[start:stop], fixed[start:stop]
        for i in range(len(value)):
            value[i] = base[i] + effect[cells[i]]
        rise = slope[start:stop] if len(slope) else buffer[BLOCK:]
        evaluate_terms(terms.link, terms.weight[start:stop], value, rise)
        done = start
        while done < stop:
            upto = min(terms.cell_end[cell], stop)
            run = 0.0
            for j in range(np.uint64(done - start), np.uint64(upto - start)):
                run += value[j]
            total[cell] += run
            cell += terms.cell_end[cell] <= stop
            done = upto
    for j, term in enumerate(terms.censored_term):
        counts, place = terms.censored_range[j], terms.cell[term]
        log_mass, mass_slope = evaluate_censored(
            terms.link, fixed[term] + effect[place], counts[0], counts[1], counts[2]
        )
        total[place] += log_mass
        if len(slope):
            slope[term] = mass_slope


@kernel
def sum_by_cell(terms: Terms, values: Floats, total: Floats) -> None:
    """Sum a value per term by cell."""
    start = 0
    for cell, stop in enumerate(terms.cell_end):
        run = 0.0
        for i in range(np.uint64(start), np.uint64(stop)):
            run += values[i]
        total[cell], start = run, stop


@kernel
def fixed_predictor(terms: Terms, coefficient: Floats, fixed: Floats) -> None:
    """Write offset + X coefficient, with X standardised."""
    n_bytes, shift = len(terms.byte_mean), 0.0
    for k in range(n_bytes):
        shift += coefficient[k] * terms.byte_mean[k] / terms.byte_sd[k]
    for start in range(0, len(fixed), 4 * BLOCK):
        stop = start + 4 * BLOCK
        block = fixed[start:stop]
        fill(block, -shift)
        add_scaled(block, 1.0, terms.offset[start:stop])
        for k in range(n_bytes):
            add_scaled(block, coefficient[k] / terms.byte_sd[k], terms.byte_columns[k][start:stop])
        for k in range(len(terms.float_columns)):
            add_scaled(block, coefficient[n_bytes + k], terms.float_columns[k][start:stop])


@kernel
def covariate_score(terms: Terms, slope: Floats, score: Floats) -> None:
    """Write X' slope, with X standardised."""
    n_bytes, slope_sum = len(terms.byte_mean), 0.0
    fill(score, 0.0)
    for start in range(0, len(slope), 4 * BLOCK):
        stop = start + 4 * BLOCK
        block = slope[start:stop]
        slope_sum += summed(block)
        for k in range(n_bytes):
            score[k] += dot(block, terms.byte_columns[k][start:stop])
        for k in range(len(terms.float_columns)):
            score[n_bytes + k] += dot(block, terms.float_columns[k][start:stop])
    for k in range(n_bytes):
        score[k] = (score[k] - terms.byte_mean[k] * slope_sum) / terms.byte_sd[k]


@kernel
def _cell_products(terms: Terms, weight: Floats, column: NDArray[Any], total: Floats) -> None:
    start = 0
    for cell, stop in enumerate(terms.cell_end):
        total[cell], start = dot(weight[start:stop], column[start:stop]), stop


@kernel
def weighted_cell_sums(terms: Terms, weight: Floats, total: Floats) -> None:
    """Write each standardised covariate's weighted sum by cell, a row per covariate."""
    n_bytes = len(terms.byte_mean)
    for k in range(n_bytes):
        _cell_products(terms, weight, terms.byte_columns[k], total[k])
    for k in range(len(terms.float_columns)):
        _cell_products(terms, weight, terms.float_columns[k], total[n_bytes + k])
    start = 0
    for cell, stop in enumerate(terms.cell_end):
        cell_weight = summed(weight[start:stop])
        for k in range(n_bytes):
            total[k, cell] = (total[k, cell] - terms.byte_mean[k] * cell_weight) / terms.byte_sd[k]
        start = stop
