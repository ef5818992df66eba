"""Refuse or leave out the rows that cannot be fitted: totals, impossible rows and gaps."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayesprov.arguments import one_of
from bayesprov.arrays import Booleans
from bayesprov.columns.spelling import as_number
from bayesprov.columns.values import Labels, complete_rows, each_cell, missing_mask, no_value
from bayesprov.data.keys import Keys
from bayesprov.data.readings import Readings
from bayesprov.data.roles import Roles
from bayesprov.data.sums import Tally
from bayesprov.data.totals import total_rows
from bayesprov.families.family import Family
from bayesprov.formula.covariates import formula_columns
from bayesprov.messages import SHOWN, listed, refuse, rows_among

_MANY_NUMBERS = 20  # a covariate with more is a measurement, so "Unknown" in it is no category


def screen(
    frame: pd.DataFrame,
    columns: Mapping[str, pd.Series],
    roles: Roles,
    keys: Keys,
    readings: Readings,
    families: tuple[Family, ...],
) -> tuple[Booleans, list[str]]:
    """Apply `totals=`, `impossible=` and `missing=`. Return the rows to keep, and notes."""
    tally = _tally(readings, families, keys.strata)
    totals, notes = total_rows(frame, keys, tally, roles)
    kept = ~totals

    one_of("impossible", roles.impossible, ("error", "drop"))
    for fault, rows in readings.faults.items():
        if (rows := rows & kept).any():
            if 2 * rows.sum() > (kept & (readings.size > 0)).sum():  # a wrong column, not a slip
                refuse(columns[fault.column], rows, fault.problem, fault.remedy)
            if roles.impossible == "error":
                remedy = f'{fault.remedy} Or pass impossible="drop" to leave those rows out.'
                refuse(columns[fault.column], rows, fault.problem, remedy)
            cause = f"being impossible ({fault.column!r} {fault.problem})"
            notes.append(f"Left out {rows_among(rows)} for {cause}.{_whose(keys, rows, kept)}")
            kept &= ~rows

    gaps = readings.gaps | {name: labels.codes < 0 for name, labels in keys.columns.items()}
    for name in formula_columns(roles.whole_formula):
        gaps[name] = gaps[name] if name in roles.keys else _gaps(columns[name])
    hint = ""
    if roles.is_sized and np.any(gaps.get(roles.outcome, False) & kept):
        hint = (
            "If small counts are hidden, that would bias the rates upward: give suppressed_below= "
            "instead."
        )
    complete, more = complete_rows(
        {name: rows & kept for name, rows in gaps.items()}, roles.missing, hint
    )
    if more:
        lost = ~complete
        rates = _rates(readings, set(families), lost, kept & complete)
        notes.append(f"{more[0]}{_whose(keys, lost, kept)}{rates}")
    return kept & complete, notes


def _tally(readings: Readings, families: tuple[Family, ...], strata: Labels) -> Tally:
    """An estimate's size is its precision. A blank count is most likely a small one."""
    by_stratum = [family.size == "estimates" for family in families]
    estimated = np.array([*by_stratum, False])[strata.codes]
    unknown = np.isnan(readings.least)
    if not (estimated.any() or unknown.any()):
        return Tally(readings.size, readings.least, readings.most)
    size = readings.size / np.where(readings.error > 0, readings.error, 1) ** 2
    least = np.where(estimated, np.nan, np.where(unknown, 0, readings.least))
    return Tally(size, least, np.where(unknown, np.minimum(size, 10), readings.most))


def _gaps(cells: pd.Series) -> Booleans:
    if cells.dtype.kind in "biufmM":
        return missing_mask(cells)
    values = each_cell(cells, as_number)
    measured = len(pd.unique(values)) > _MANY_NUMBERS
    return no_value(cells) if measured else missing_mask(cells)


def _whose(keys: Keys, lost: Booleans, among: Booleans) -> str:
    """Name the providers that lost the greatest share of their rows."""
    sentences = ""
    for name, (codes, ids) in keys.ids.items():
        losses, rows = (np.bincount(codes + 1, mask, len(ids) + 1)[1:] for mask in (lost, among))
        if losers := np.flatnonzero(losses).tolist():
            losers.sort(key=lambda at: (-losses[at] / rows[at], -losses[at]))
            shown = ", ".join(
                f"{listed([ids[at]])} ({losses[at]:,.0f} of {rows[at]:,.0f})"
                for at in losers[:SHOWN]
            )
            more = f" and {len(losers) - SHOWN:,} more" * (len(losers) > SHOWN)
            sentences += f" By {name}, they belong to {shown}{more}."
    return sentences


def _rates(readings: Readings, families: set[Family], lost: Booleans, kept: Booleans) -> str:
    """Compare the outcome in the rows that were lost, where it is known, with the rest."""
    known = ~np.isnan(readings.least) & (readings.size > 0)
    family, *others = families
    if others or family.size == "estimates" or not ((lost & known).any() and (kept & known).any()):
        return ""
    middle = (readings.least + readings.most) / 2
    first, second = (
        middle[rows & known].sum() / readings.size[rows & known].sum() for rows in (lost, kept)
    )
    if family.is_share:
        return f" Their event rate is {first:.1%}, against {second:.1%} in the rest."
    return f" Their {family.measure} is {first:.3g}, against {second:.3g} in the rest."
