"""Turn a design's rows into the likelihood's terms, sorted and merged for fast passes."""

import numpy as np

from bayesprov.data.design import Design, Floats, Integers
from bayesprov.sampling.kernels.likelihood import Terms
from bayesprov.sampling.kernels.links import LINK_CODES
from bayesprov.sampling.target import Target, row_means


def build_terms(target: Target, row_cell: Integers, cells: int) -> tuple[Terms, Integers]:
    """Return the terms, and the design's column behind each of their columns."""
    design, scales = target.design, target.scales
    offset = design.offset + target.intercept_mean
    if design.link == "identity":
        offset = offset - row_means(design)
    row, weight = _weighted_rows(design)
    row, weight = _sort_and_merge(design, row_cell, offset, row, weight)
    cell = row_cell[row]

    is_byte = np.array([_fits_a_byte(column) for column in design.covariates.T], bool)
    bytes_at, floats_at = np.flatnonzero(is_byte), np.flatnonzero(~is_byte)
    byte_columns = np.empty((len(bytes_at), len(row)), np.uint8)
    for out, k in zip(byte_columns, bytes_at, strict=True):
        out[:] = design.covariates[:, k].astype(np.uint8)[row]
    float_columns = np.empty((len(floats_at), len(row)))
    for column, k in zip(float_columns, floats_at, strict=True):
        column[:] = design.covariates[:, k][row] - scales.covariate_mean[k]
        column /= scales.covariate_sd[k]

    censored = np.flatnonzero(weight == 0)
    counts = (design.outcome, design.outcome_upper, design.trials)
    terms = Terms(
        link=LINK_CODES[design.link],
        weight=weight,
        offset=offset[row],
        cell=cell.astype(np.uint32),
        cell_end=np.cumsum(np.bincount(cell, minlength=cells)),
        censored_term=censored,
        censored_range=np.column_stack([values[row[censored]] for values in counts]),
        byte_columns=byte_columns,
        byte_mean=scales.covariate_mean[bytes_at],
        byte_sd=scales.covariate_sd[bytes_at],
        float_columns=float_columns,
    )
    return terms, np.concatenate([bytes_at, floats_at])


def standardised_columns(terms: Terms, part: slice) -> Floats:
    """Return the covariates of some terms, columns by terms."""
    decoded = (terms.byte_columns[:, part] - terms.byte_mean[:, None]) / terms.byte_sd[:, None]
    return np.concatenate([decoded, terms.float_columns[:, part]])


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


def _fits_a_byte(column: Floats) -> bool:
    in_range = column.min() >= 0 and column.max() < 256
    return bool(in_range and (column.astype(np.uint8) == column).all())
