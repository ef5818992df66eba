"""Read a column of periods: numbers, dates, labels such as 2019Q3, or an ordered categorical."""

import re
from calendar import month_abbr
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesprov.arrays import Floats, Integers
from bayesprov.columns.spelling import as_number, folded
from bayesprov.columns.values import categories, dates
from bayesprov.errors import DataError
from bayesprov.messages import listed

_YEAR = r"(?:[fc]y ?)?(?P<year>(?:19|20)\d\d)"
_MONTHS = [name.lower() for name in month_abbr[1:]]
_PARTS_OF_A_YEAR = {  # each with its length in months
    r"q(?P<part>[1-4])": 3.0,
    r"(?P<part>[1-4])q": 3.0,
    r"[hs](?P<part>[12])": 6.0,
    r"m?(?P<part>0?[1-9]|1[0-2])": 1.0,
    rf"(?P<part>{'|'.join(_MONTHS)})[a-z]*": 1.0,
    r"w(?P<part>[0-5]?\d)": 12 / 53,
}
_FINANCIAL_YEAR = re.compile(
    rf"{_YEAR}(?:-(?=\d\d\b)|/(?:19|20)?)(?P<next>\d\d)(?: ?q(?P<part>[1-4]))?"
)
_YEARS = re.compile(rf"{_YEAR}(?: ?(?:-|/|to) ?(?P<last>(?:19|20)?\d\d))?")
_TO = re.compile(r" (?:-|to|through) |(?<=-\d\d)/(?=\d{4}-)|(?<=/\d{4})-(?=\d\d?/)")
_DATE_BY_YEAR = re.compile(r"\d\d?[-/.]\d\d?[-/.](19|20)\d\d")
_DIGITS_OF_A_DATE = re.compile(r"\d.*\d\d")
_NUMBERED = re.compile(r"(\D*?) ?(\d+)")
_DAYS_IN_A_MONTH = 365.25 / 12


class Periods(NamedTuple):
    """A column as positions in its periods, earliest first."""

    codes: Integers  # -1 where missing
    labels: tuple[Any, ...]
    times: Floats  # from 0; in years, or in periods where those are shorter


def periods(cells: pd.Series) -> Periods:
    """Put a column's periods in order and at their distances. Windows may not overlap."""
    codes, kinds = categories(cells)
    labels = kinds.tolist()
    if all(isinstance(label, str) and re.fullmatch(r"[1-9]\d*", label) for label in labels):
        labels = list(map(int, labels))
    stated = _stated_times(cells, codes)
    times: Floats | None
    if (spans := calendar_spans(labels)) is not None:
        refuse_overlap(f"Column {cells.name!r}", labels, spans)
        times = _calendar_times(spans)
    else:
        times = _numbered_times(labels)
    if times is None or (stated is not None and (np.argsort(times) != np.argsort(stated)).any()):
        times = stated
    if times is None:
        raise DataError(
            f"Column {cells.name!r} holds {listed(labels)}, whose order in time is not plain. "
            "Write periods as numbers, or as 2019-07-01, 2019Q3 or 2013-2015, or make the "
            "column an ordered categorical. For groups with no order, use strata=."
        )
    order = np.argsort(times)
    if len(same := np.flatnonzero(np.diff(times[order]) == 0)):
        pair = listed(labels[at] for at in order[same[0] : same[0] + 2])
        raise DataError(f"Column {cells.name!r} spells one period as {pair}. Spell it one way.")
    position = np.append(np.argsort(order), -1)
    return Periods(position[codes], tuple(labels[at] for at in order), times[order] - times.min())


def calendar_spans(labels: Sequence[Any]) -> Floats | None:
    """Return each label's start and end in months, or None unless all are on the calendar."""
    texts = [folded(label) for label in labels]
    # 2010-11 is a financial year only if every other label can be one too.
    for read in (_financial_year, _part_of_a_year, _years):
        if texts and None not in (spans := [read(text) for text in texts]):
            return np.array(spans, float)
    # The same day of each year is in order whether the day or the month comes first.
    if len({text[:-4] for text in texts}) == 1 and all(map(_DATE_BY_YEAR.fullmatch, texts)):
        return np.array([[12.0 * int(text[-4:])] * 2 for text in texts])
    ends = [_TO.split(text) for text in texts]
    if {len(pair) for pair in ends} in ({1}, {2}) and all(map(_DIGITS_OF_A_DATE.search, texts)):
        with suppress(DataError):
            days = dates(pd.Series([day.upper() for pair in ends for day in (pair[0], pair[-1])]))
            return in_months(days).reshape(-1, 2)
    return None


def in_months(moments: Any) -> Floats:
    """Return dates on the scale of `calendar_spans`."""
    return 12 * 1970 + (moments - np.datetime64(0, "D")) / np.timedelta64(1, "D") / _DAYS_IN_A_MONTH


def refuse_overlap(where: str, labels: Sequence[Any], spans: Floats, way_out: str = "") -> None:
    """Refuse windows that share patients, and name those that could be kept with the latest."""
    kept: list[int] = []
    clash = None
    for at in np.lexsort((-spans[:, 1], -spans[:, 0])).tolist():
        if not kept or spans[at, 1] <= spans[kept[-1], 0] + 1e-6:
            kept.append(at)
        elif clash is None and (spans[at] != spans[kept[-1]]).any():
            clash = at, kept[-1]
    if clash is None:
        return
    first, second = (labels[at] for at in clash)
    if (np.diff(spans[list(clash)]) == 24).all():
        way_out += " If they are financial years, write them as 2013/14."
    keep = listed([labels[at] for at in kept[::-1]], 40)
    raise DataError(
        f"{where} has windows that overlap, such as {first!r} and {second!r}, so the same patients "
        f"would be counted again. Keep only the rows of {keep}.{way_out}"
    )


def _financial_year(text: str) -> tuple[float, float] | None:
    match = _FINANCIAL_YEAR.fullmatch(text)
    if not match or int(match["next"]) != (int(match["year"]) + 1) % 100:
        return None
    start = 12 * int(match["year"]) + 3 * (int(match["part"] or 1) - 1)
    return start, start + (3 if match["part"] else 12)


def _part_of_a_year(text: str) -> tuple[float, float] | None:
    for part, months in _PARTS_OF_A_YEAR.items():
        for pattern in (rf"{_YEAR}[-/ _]?{part}", rf"{part}[-/ _]?{_YEAR}"):
            # Five digits, as in 20191, could be a quarter or a month.
            if (match := re.fullmatch(pattern, text)) and not re.fullmatch(r"\d{5}", text):
                name = match["part"]
                before = _MONTHS.index(name) if name in _MONTHS else int(name) - 1
                start = 12 * int(match["year"]) + months * before
                return start, start + months
    return None


def _years(text: str) -> tuple[float, float] | None:
    if not (match := _YEARS.fullmatch(text)):
        return None
    first = int(match["year"])
    later = (int(match["last"] or first) - first) % 100
    return (12 * first, 12 * (first + later + 1)) if later <= 20 else None


def _calendar_times(spans: Floats) -> Floats:
    middles, step = spans.mean(axis=1), float(np.diff(spans).min())
    if len(spans) == 1:
        return np.zeros(1)
    if np.diff(np.sort(middles)).min() > 0.9:
        middles = (2 * (middles - middles.min())).round() / 2  # months differ by a few days
    if step == 0 or step % 1:  # dates say nothing exact of their period's length
        gaps = np.sort(np.diff(np.sort(middles)))
        step = gaps[(len(gaps) - 1) // 2] or 1
    return middles / min(step, 12)


def _numbered_times(labels: Sequence[Any]) -> Floats | None:
    """Read 1, 2, 4 or "wave 1", "wave 2", in units of the smallest step."""
    times = np.array([as_number(label) for label in labels])
    if np.isnan(times).any():
        parts = [
            match.groups() for label in labels if (match := _NUMBERED.fullmatch(folded(label)))
        ]
        if len(parts) < len(labels) or len({word for word, _ in parts}) > 1:
            return None
        times = np.array([float(number) for _, number in parts])
    steps = np.diff(np.unique(times))
    are_years = ((times > 1900) & (times < 2100)).all()
    return times if are_years or not len(steps) else times / steps.min()


def _stated_times(cells: pd.Series, codes: Integers) -> Floats | None:
    """Return the places in an ordered categorical, whose unused categories count as gaps."""
    if not (isinstance(cells.dtype, pd.CategoricalDtype) and cells.dtype.ordered):
        return None
    known = codes >= 0
    return cells.cat.codes[known].groupby(codes[known]).min().to_numpy(float)
