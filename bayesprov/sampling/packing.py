"""Standardise the covariates, and pack those that take few values."""

from dataclasses import dataclass

import numpy as np

from bayesprov.arrays import Floats, Integers
from bayesprov.sampling.kernels.covariates import PATTERNS, Covariates
from bayesprov.sampling.target import Target


@dataclass(frozen=True)
class _Group:
    codes: Integers  # of each row
    values: Integers  # the group's columns by its patterns


def pack_covariates(target: Target, row: Integers) -> tuple[Covariates, Integers]:
    """Return the covariates of the rows given, and the design's column behind each of theirs."""
    columns, scales = target.design.covariates.T, target.scales
    groups: list[_Group] = []
    packed, plain = [], []
    for k, column in enumerate(columns):
        if (small := _as_bytes(column)) is None:
            plain.append(k)
            continue
        packed.append(k)
        if groups and (wider := _joined(groups[-1], small)) is not None:
            groups[-1] = wider
        else:
            groups.append(_Group(small, np.arange(int(small.max()) + 1)[None]))

    codes = np.empty((len(groups), len(row)), np.uint8)
    for out, group in zip(codes, groups, strict=True):
        group.codes.take(row, out=out)
    values, floats = np.zeros((len(packed), PATTERNS)), np.empty((len(plain), len(row)))
    for padded, own in zip(values, (v for group in groups for v in group.values), strict=True):
        padded[: len(own)] = own
    for floating, k in zip(floats, plain, strict=True):
        floating[:] = columns[k][row]
    for matrix, at in ((values, packed), (floats, plain)):
        matrix -= scales.covariate_mean[at, None]
        matrix /= scales.covariate_sd[at, None]
    group_of = np.repeat(np.arange(len(groups)), [len(group.values) for group in groups])
    return Covariates(codes, group_of, values, floats), np.array(packed + plain, np.int64)


def _as_bytes(column: Floats) -> Integers | None:
    if column.min() < 0 or column.max() >= PATTERNS:
        return None
    small = column.astype(np.uint8)
    return small if (small == column).all() else None


def _joined(group: _Group, column: Integers) -> _Group | None:
    """Return the group with one more column, unless that makes too many patterns."""
    pairs = column.astype(np.uint16) * np.uint16(PATTERNS) + group.codes
    seen = np.flatnonzero(np.bincount(pairs))
    if len(seen) > PATTERNS:
        return None
    code_of = np.zeros(seen[-1] + 1, np.uint8)
    code_of[seen] = np.arange(len(seen))
    value, old_code = np.divmod(seen, PATTERNS)
    return _Group(code_of.take(pairs), np.vstack([group.values[:, old_code], value]))
