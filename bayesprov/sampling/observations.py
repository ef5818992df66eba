"""Turn a design's rows into observations, sorted and merged for fast passes."""

from itertools import pairwise

import numpy as np

from bayesprov.arrays import Booleans, Floats, Integers
from bayesprov.data.design import Design
from bayesprov.families.normal import squares_within_rows
from bayesprov.sampling.kernels.dispersion import Dispersion
from bayesprov.sampling.kernels.likelihood import BLOCK, Observations
from bayesprov.sampling.packing import pack_covariates
from bayesprov.sampling.target import Target

_WORTH_MERGING = 0.2  # the least share of rows to save, since a merged row can cost more


def build_observations(
    target: Target, row_cell: Integers, cells: int, sections: Integers, kept: Booleans
) -> tuple[Observations, Integers]:
    """Return the observations, and the design's column behind each of their covariates.

    A block begins at each cell in `sections`, so that a pass can start there.
    """
    design = target.design
    outcome, size, offset = _kernel_columns(target)
    row, is_first = _sort_and_match(design, row_cell, offset, np.flatnonzero(kept & (size > 0)))
    outcome, size = (np.add.reduceat(v[row], np.flatnonzero(is_first)) for v in (outcome, size))
    row = row[is_first]
    cell = row_cell[row]

    family = np.array([each.kernel for each in design.families])[design.stratum[row]]
    section = np.searchsorted(sections, cell, side="right")
    breaks = [0, *np.flatnonzero(np.diff(family) | np.diff(section)) + 1, len(row)]
    starts = np.concatenate([*(np.arange(*ends, BLOCK) for ends in pairwise(breaks)), [len(row)]])
    censored = np.flatnonzero(design.censored[row])
    covariates, column_order = pack_covariates(target, row)
    observations = Observations(
        outcome=outcome,
        size=size,
        offset=offset[row] if offset.any() else np.empty(0),
        covariates=covariates,
        cell=cell.astype(np.uint32),
        cell_end=np.cumsum(np.bincount(cell, minlength=cells)),
        block_start=starts,
        block_family=family[starts[:-1]],
        censored=censored,
        censored_start=np.searchsorted(censored, starts),
        highest=design.outcome_upper[row[censored]].astype(float),
    )
    return observations, column_order


def describe_dispersion(target: Target) -> Dispersion:
    design, family = target.design, target.design.families[0]
    has_residual_sd = bool(family.dispersion_name) and family.is_quadratic
    has_shape = bool(family.dispersion_name) and not family.is_quadratic
    counts, frequencies = np.unique(design.outcome if has_shape else [], return_counts=True)
    return Dispersion(
        float(target.residual_scale) ** -2.0,
        has_residual_sd,
        float(design.trials.sum()),
        squares_within_rows(design.observed) if has_residual_sd else 0.0,
        has_shape,
        counts.astype(float),
        frequencies.astype(float),
    )


def _kernel_columns(target: Target) -> tuple[Floats, Floats, Floats]:
    """Return each row's outcome, size and offset, as `evaluate_rows` reads them."""
    design = target.design
    outcome, size = design.outcome.astype(float), design.trials.astype(float)
    offset = (
        design.offset + np.broadcast_to(target.intercept_mean, len(design.strata))[design.stratum]
    )
    for family, rows in design.by_family():
        if family.is_quadratic:
            # The row's mean joins its offset, so that the outcomes of merged rows still add up.
            offset[rows] -= outcome[rows] / np.maximum(size[rows], 1)
            size[rows] = family.information(design.observed.take(rows), np.zeros(()), 1.0)
            outcome[rows] = 0.0
    return outcome, size, offset


def _sort_and_match(
    design: Design, row_cell: Integers, offset: Floats, row: Integers
) -> tuple[Integers, Booleans]:
    """Sort rows by cell, and mark the first of each run that shares a linear predictor."""
    # A projection brings equal rows side by side. Only an exact comparison merges them.
    projection = offset.copy()
    for k, column in enumerate(design.covariates.T):
        projection += np.sin(k + 1.0) * column
    row = row[np.argsort(projection[row])]
    keys = np.sort(row_cell[row].astype(np.int64) * len(row) + np.arange(len(row)))
    row = row[keys % len(row)]

    published = ~design.censored[row]
    repeats = np.flatnonzero(published[1:] & published[:-1])
    for column in (projection, row_cell, offset, *design.covariates.T):
        repeats = repeats[column[row[repeats]] == column[row[repeats + 1]]]
    is_first = np.ones(len(row), bool)
    is_first[repeats + 1] = len(repeats) < _WORTH_MERGING * len(row)
    return row, is_first
