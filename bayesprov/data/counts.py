"""Read events among cases or in an exposure, where a publisher may have hidden or rounded them."""

import re
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.arrays import Booleans, Floats, Integers
from bayesprov.columns.spelling import as_number, folded
from bayesprov.columns.values import each_cell, missing_mask, no_value, numbers
from bayesprov.data.percentages import counts_behind
from bayesprov.data.readings import Fault, Readings, without_signs
from bayesprov.data.roles import Roles
from bayesprov.errors import DataError
from bayesprov.families.family import Family
from bayesprov.formula.covariates import formula_columns
from bayesprov.messages import listed, refuse

_BELOW = re.compile(r"(?:<|(?:less|fewer) than|under) ?(\d+)")
_UP_TO = re.compile(r"(?:<=|\u2264|[01] ?(?:-|to)) ?(\d+)")
_FROM_ONE = re.compile(r"1 ?(?:-|to)")
_WORDS_OR_SIGNS = re.compile(r"(?!#|-?inf)\D+")  # but not a spreadsheet's #REF!
_FAR_TOO_LARGE = 10  # times the threshold, in the events that are usual at a size
_IMPUTED = "imputed from the model alone."


def read_counts(
    roles: Roles, events: pd.Series, sizes: pd.Series, family: Family, batch: Integers
) -> Readings:
    """Return the least and most that each row's events can be, and its size."""
    if roles.suppressed_below is not None and not family.is_count:
        raise DataError('suppressed_below= needs link="logit" or "probit", not "identity".')
    size = _sizes(sizes, family)
    # Events are among the cases, unless they are the sum of each patient's own count.
    bounded = family.has_cases and (family.is_share or not family.is_count)
    remarks: dict[tuple[str, str], Booleans] = {}
    faults: dict[Fault, Booleans] = {}
    if roles.is_percent(roles.outcome):
        if not (bounded and family.is_count):
            raise DataError(
                f"{roles.outcome!r} is in percent=, so it needs trials= and the binomial."
            )
        percent = numbers(without_signs(events).mask(no_value(events)))
        least, most, remarks = counts_behind(events, percent, size, batch)
        marked, unknown = np.zeros(len(size), bool), np.isnan(percent)
    else:
        remedy = "Name percentages in percent=, and give an estimate's error with se= or interval=."
        least, marked = whole_numbers(events, remedy)
        most, unknown = least.copy(), np.isnan(least)

    hidden = unknown & (size > 0)
    _check_suppression(events, least, most, hidden, marked, roles.suppressed_below)
    blank = hidden & (roles.suppressed_below is None)
    if roles.suppressed_below is not None and hidden.any():
        markers = sorted(set(events[hidden & marked]), key=str)
        from_one = any(_FROM_ONE.match(folded(marker)) for marker in markers)
        lowest = int(from_one or ((least == 0) & (size > 0)).any())  # zeros are not hidden
        highest = roles.suppressed_below - 1
        least[hidden] = lowest
        most[hidden] = np.minimum(highest, size[hidden]) if bounded else highest
        text = (
            f"({listed(markers) if markers else 'blank'}) taken as censored: from {lowest} to "
            f"{highest} events{', and at most the denominator' if bounded else ''}."
        )
        remarks["hidden count", text] = hidden
        stated = f"<{roles.suppressed_below}"
        fault = Fault(
            roles.outcome,
            f"hides a count that is far too large to be {stated}",
            "Publishers also hide large counts, to cover the small ones. Blank the denominators "
            f"of those, and write {stated} in any that is truly small.",
        )
        # A marker with a number is believed, and so is a row whose risk the model tells apart.
        by_risk = roles.expected or (roles.expected_events and family.size != "expected events")
        if roles.composite or not (by_risk or formula_columns(roles.formula)):
            believed = each_cell(events, _stated_threshold) > 0
            faults[fault] = _cannot_be_small(hidden, most, size, batch) & ~believed

    no_size = np.isnan(size)
    remarks |= {
        ("cell", f"hidden or missing along with the denominator: {_IMPUTED}"): unknown & no_size,
        ("cell", f"with events but no denominator: {_IMPUTED}"): ~unknown & no_size,
        ("cell", f"with no {family.size}: {_IMPUTED}"): size == 0,
    }
    gaps = {roles.outcome: blank, str(sizes.name): no_size & ~unknown & (not roles.composite)}
    impossible = least > size if bounded else (least > 0) & (size == 0)
    faults[_too_many(events, sizes, least, impossible, bounded)] = impossible
    size = np.nan_to_num(size)
    return Readings.of(least, size, most=most, gaps=gaps, faults=faults, remarks=remarks)


def whole_numbers(cells: pd.Series, remedy: str) -> tuple[Floats, Booleans]:
    """Return counts, with NaN where there is none, and where text such as "<11" stands for one."""
    values = each_cell(cells, as_number)
    marked = np.isnan(values) & ~missing_mask(cells)
    if marked.any():
        unknown = marked & np.isnan(each_cell(cells, _stated_threshold))
        advice = "Correct those cells. Mark a hidden count with words or signs, such as * or <11."
        signs = any("%" in str(cell) for cell in cells[unknown].head())
        refuse(cells, unknown, "is not a count", remedy if signs else advice)
    whole = values.round() + 0.0  # the sum turns -0.0 into 0.0
    # A count that was computed as rate times cases is whole only up to rounding error.
    inexact = ~np.isclose(values, whole, rtol=1e-7, atol=1e-4, equal_nan=True)
    refuse(cells, inexact | np.isinf(values), "is not a whole number", remedy)
    refuse(cells, whole < 0, "is negative", "If that is a code for a missing count, blank it.")
    return whole, marked


def _sizes(cells: pd.Series, family: Family) -> Floats:
    if family.has_cases:
        remedy = "Name time at risk with exposure=, and expected counts with expected_events=."
        return whole_numbers(cells, remedy)[0]
    values = numbers(cells)
    refuse(cells, values < 0, "is negative", "If that is a code for a missing value, blank it.")
    return values


def _cannot_be_small(hidden: Booleans, most: Floats, size: Floats, batch: Integers) -> Booleans:
    """Mark the hidden rows whose top rate is far below their group's, and below any published."""
    known = (size > 0) & ~np.isnan(most)
    events, sizes = (np.bincount(batch, np.where(known, each, 0))[batch] for each in (most, size))
    top = (most + 1) / np.where(known, size, np.nan)
    lowest = pd.Series(top).mask(hidden).groupby(batch).transform("min").to_numpy()
    return hidden & (_FAR_TOO_LARGE * top * sizes < events) & (2 * top < lowest)


def _too_many(
    events: pd.Series, sizes: pd.Series, least: Floats, impossible: Booleans, bounded: bool
) -> Fault:
    if not bounded:
        return Fault(str(events.name), f"has events where {sizes.name!r} is 0", "Correct them.")
    if impossible.sum() > np.isfinite(least).sum() / 2:
        remedy = "Check that the two columns are not swapped."
    else:
        remedy = "There cannot be more events than cases, so correct them."
    if np.nanmax(least, initial=0) <= 100:
        remedy += f' If these are percentages, pass percent="{events.name}".'
    return Fault(str(events.name), f"is above {sizes.name!r}", remedy)


def _check_suppression(
    cells: pd.Series, least: Floats, most: Floats, hidden: Booleans, marked: Booleans, below: Any
) -> None:
    """Refuse markers without a threshold, and a threshold that the table contradicts."""
    if below is None:
        refuse(
            cells,
            marked & hidden,
            "hides a count beside a known denominator",
            "Leaving small counts out would bias the rates upward. Say which counts are "
            "hidden, for example with suppressed_below=11, and they are treated as censored.",
        )
        return
    if not isinstance(below, int) or below < 2:
        raise DataError(f"suppressed_below= must be a whole number from 2 up, not {below!r}.")
    remedy = "Set it to the smallest count above zero that the publisher would show."
    problem = f"contradicts suppressed_below={below}"
    refuse(cells, (least > 0) & (most < below), problem, remedy)
    if marked.any():
        stated = each_cell(cells, _stated_threshold)
        refuse(cells, hidden & (stated > 0) & (stated != below), problem, remedy)


def _stated_threshold(cell: Any) -> float:
    """Return 11 for "<11" or "1-10", 0 for a marker without a number, and NaN for no marker."""
    text = folded(cell)
    if match := _BELOW.fullmatch(text):
        return int(match[1])
    if match := _UP_TO.fullmatch(text):
        return int(match[1]) + 1
    return 0 if _WORDS_OR_SIGNS.fullmatch(text) else np.nan
