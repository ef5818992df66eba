"""Turn a design's rows into the likelihood's terms, sorted and merged for fast passes."""

import numpy as np

from bayesprov.arrays import Floats, Integers
from bayesprov.data.design import Design
from bayesprov.families.kernels import LINK_CODES
from bayesprov.sampling.kernels.likelihood import BLOCK, Terms
from bayesprov.sampling.packing import pack_covariates
from bayesprov.sampling.target import Target, row_means


def build_terms(target: Target, row_cell: Integers, cells: int) -> tuple[Terms, Integers]:
    """Return the terms, and the design's column behind each of their columns."""
    design = target.design
    offset = design.offset + target.intercept_mean
    if design.link == "identity":
        offset = offset - row_means(design)
    row, weight = _weighted_rows(design)
    row, weight = _sort_and_merge(design, row_cell, offset, row, weight)
    cell = row_cell[row]

    covariates, column_order = pack_covariates(target, row)
    censored = np.flatnonzero(weight == 0)
    counts = (design.outcome, design.outcome_upper, design.trials)
    terms = Terms(
        link=LINK_CODES[design.link],
        weight=weight,
        offset=offset[row] if offset.any() else np.empty(0),
        cell=cell.astype(np.uint32),
        cell_end=np.cumsum(np.bincount(cell, minlength=cells)),
        censored_term=censored,
        censored_start=np.searchsorted(censored, np.arange(0, len(row) + BLOCK, BLOCK)),
        censored_range=np.column_stack([values[row[censored]] for values in counts]),
        covariates=covariates,
    )
    return terms, column_order


def _weighted_rows(design: Design) -> tuple[Integers, Floats]:
    """Give a row a term for its events and one for its non-events, or one if it is censored."""
    if design.link == "identity":
        row = np.flatnonzero(design.trials)
        return row, design.trials[row]
    censored = design.censored
    events = np.flatnonzero((design.outcome > 0) & ~censored)
    others = np.flatnonzero((design.outcome < design.trials) & ~censored)
    hidden = np.flatnonzero(censored)
    weights = [design.outcome[events], (design.outcome - design.trials)[others], 0.0 * hidden]
    return np.concatenate([events, others, hidden]), np.concatenate(weights)


def _sort_and_merge(
    design: Design, row_cell: Integers, offset: Floats, row: Integers, weight: Floats
) -> tuple[Integers, Floats]:
    """Sort by cell, and add the weights of terms that are otherwise the same."""
    # A projection brings equal rows side by side. Only an exact comparison merges them.
    projection = offset.copy()
    for k, column in enumerate(design.covariates.T):
        projection += np.sin(k + 1.0) * column
    group = 3 * row_cell[row].astype(np.int64) + np.sign(weight).astype(np.int64)
    order = np.argsort(projection[row])
    rank = np.empty(len(row), np.int64)
    rank[order] = np.arange(len(row))
    keys = np.sort((group + 1) * len(row) + rank)
    order = order[keys % len(row)]
    row, weight, group = row[order], weight[order], group[order]

    repeats = np.flatnonzero((group[1:] == group[:-1]) & (weight[1:] != 0))
    for column in (projection, offset, *design.covariates.T):
        repeats = repeats[column[row[repeats]] == column[row[repeats + 1]]]
    is_first = np.ones(len(row), bool)
    is_first[repeats + 1] = False
    return row[is_first], np.add.reduceat(weight, np.flatnonzero(is_first))
