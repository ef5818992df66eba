"""Turn a column of expected values into an offset."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesprov.arrays import Floats, Integers
from bayesprov.columns.spelling import as_number
from bayesprov.columns.values import each_cell, numbers
from bayesprov.data.readings import Fault, Readings, without_signs
from bayesprov.data.roles import Roles
from bayesprov.errors import DataError
from bayesprov.families.family import Family
from bayesprov.messages import counted, refuse

_WRONG_UNIT = 20  # expected events this many times too many or too few are in another unit


def with_expected(
    readings: Readings,
    roles: Roles,
    columns: Mapping[str, pd.Series],
    family: Family,
    stratum: Integers,
) -> Readings:
    """Add each row's expected rate, from `expected=` or from `expected_events=` and its size."""
    if family.size == "expected events":
        _refuse_wrong_unit(columns[str(roles.expected_events)], readings, readings.size, True)
        return readings
    for name, is_count in ((roles.expected, False), (roles.expected_events, True)):
        if name is not None and (not is_count or family.size != "estimates"):
            readings = _add(readings, roles, columns[name], is_count, family, stratum)
    return readings


def offset_from(
    readings: Readings, families: tuple[Family, ...], stratum: Integers
) -> tuple[Floats, list[str]]:
    """Return the expected rates on the scale of each row's link, and 0 in a stratum with none."""
    offset, known = np.zeros(len(stratum)), ~np.isnan(readings.expected)
    if not known.any():
        return offset, []
    weights, filled = readings.size * known, 0
    for at, family in enumerate(families):
        rows = stratum == at
        # An offset of zero would impute an empty cell around a rate of one half.
        like = rows if readings.size[rows].any() or len(set(families)) > 1 else weights > 0
        if weights[like].any():
            typical = np.average(readings.expected[like & known], weights=weights[like & known])
            offset[rows] = family.to_link(np.where(known[rows], readings.expected[rows], typical))
            filled += int((rows & ~known).sum())
    note = "with no expected value took the average of the same stratum's cases."
    return offset, [f"{counted(filled, 'imputed cell')} {note}"] * bool(filled)


def _add(
    readings: Readings,
    roles: Roles,
    cells: pd.Series,
    is_count: bool,
    family: Family,
    stratum: Integers,
) -> Readings:
    name, empty = str(cells.name), readings.size == 0
    in_percent = roles.is_percent(name)
    text = without_signs(cells) if in_percent else cells
    values = np.where(empty, each_cell(text, as_number), numbers(text.mask(empty)))
    values /= np.where(empty, np.nan, readings.size) if is_count else 100 if in_percent else 1
    # In a composite, an indicator that leaves the column blank has no expected values.
    filled = np.bincount(stratum + 1, ~np.isnan(values)) > 0
    wanted = filled[stratum + 1] | (not roles.composite)
    is_rate = family.is_share or (not family.by_ratio and _is_yes_or_no(readings, roles, family))
    faults, remarks = dict(readings.faults), dict(readings.remarks)
    if is_rate:
        remedy = f'Name percentages in percent="{name}", and expected counts with expected_events=.'
        above = f"is above {roles.trials!r}" if is_count else "must be a probability but is above 1"
        refuse(cells, values > 1, above, "Give percentages as expected=." if is_count else remedy)
    size = readings.size
    none = ~empty & (values == 0)
    if family.is_count and (roles.trials or roles.exposure) and none.any():
        fault = Fault(roles.outcome, f"has events where {name!r} is 0", "Give unrounded values.")
        faults[fault] = none & (readings.least > 0)
        remarks["cell", "with no expected events: imputed from the model alone."] = none
        size = np.where(none, 0.0, size)
    with np.errstate(all="ignore"):
        usable = np.isfinite(family.to_link(values)) & ((values >= 0) | (not is_rate))
    problem = "is not strictly between 0 and 1" if is_rate else "is not above 0"
    remedy = "Give the unrounded values, or leave those rows out."
    refuse(cells, ~usable & ~np.isnan(values) & (size > 0), problem, remedy)
    if family.is_count:
        _refuse_wrong_unit(cells, readings, values * size, is_count)
    gaps = readings.gaps | {name: np.isnan(values) & wanted & ~empty}
    expected = np.where(usable, values, readings.expected)
    return replace(
        readings, size=size, expected=expected, gaps=gaps, faults=faults, remarks=remarks
    )


def _is_yes_or_no(readings: Readings, roles: Roles, family: Family) -> bool:
    values = readings.least[~np.isnan(readings.least)]
    return family.has_cases and (roles.trials is not None or bool(np.isin(values, (0, 1)).all()))


def _refuse_wrong_unit(
    cells: pd.Series, readings: Readings, counts: Floats, is_count: bool
) -> None:
    """Refuse, say, rare events' percentages, which pass for probabilities."""
    known = ~np.isnan(readings.least) & (counts > 0)
    expected, least, most = (
        values[known].sum() for values in (counts, readings.least, readings.most)
    )
    if expected > _WRONG_UNIT * (most + 5) or least > _WRONG_UNIT * (expected + 5):
        remedy = (
            "If it holds rates, give it as expected=, with trials= or exposure=."
            if is_count
            else f'If it holds percentages, pass percent="{cells.name}", and if it holds counts, '
            "give it as expected_events=."
        )
        raise DataError(
            f"Column {cells.name!r} expects {expected:,.0f} events where {least:,.0f} are "
            f"observed, so it is in another unit. {remedy}"
        )
