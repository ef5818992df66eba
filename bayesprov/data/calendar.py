"""Find what a table says about time: its periods, and rows that hold the same patients."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.arrays import Floats, Integers
from bayesprov.columns.periods import calendar_spans, in_months, periods, refuse_overlap
from bayesprov.columns.spelling import header_key
from bayesprov.columns.values import Labels, dates, raw_labels
from bayesprov.data.keys import Keys, joint, one_each
from bayesprov.data.roles import Roles
from bayesprov.errors import DataError
from bayesprov.messages import counted, listed

MAX_PERIODS = 120
_NAMES_A_PERIOD = re.compile(r"(.*_)?(year|yr|fy|quarter|month|period|wave)(_.*)?")
_NAMES_A_PATIENT = re.compile(r"(patient|person|member|subject|resident)_?(id|no|nbr|number)?|mrn")
_START = re.compile(r"(?<![a-z])(start|begin|from)(?![a-z])")


def periods_of(roles: Roles, columns: Mapping[str, pd.Series], keys: Keys) -> dict[str, Any]:
    """Return the fields of a `Design` that hold its periods."""
    if roles.period is None:
        return {}
    found = keys.groups[roles.period].values
    if not 1 < len(found) <= MAX_PERIODS:
        remedy = "Leave out period=." if len(found) == 1 else "Group them into years or quarters."
        raise DataError(
            f"Column {roles.period!r} holds {counted(len(found), 'period')}, {listed(found)}, and "
            f"period= takes 2 to {MAX_PERIODS}. {remedy}"
        )
    codes, labels, times = periods(columns[roles.period])
    return {"period": codes, "periods": labels, "times": tuple(times.tolist())}


def are_periods(name: str | None, strata: pd.Index) -> bool:
    """Tell whether strata are plainly years, quarters or the like."""
    if name is None or len(strata) < 2:
        return False
    numbered = _NAMES_A_PERIOD.fullmatch(header_key(name)) and strata.dtype.kind in "iu"
    return bool(numbered) or calendar_spans(strata.tolist()) is not None


def time_columns(frame: pd.DataFrame) -> Iterator[tuple[str, Labels, Floats]]:
    """Yield each column that looks like a year or a window, with its labels' spans."""
    for name, found in raw_labels(frame, MAX_PERIODS).items():
        if (spans := calendar_spans(found.values.tolist())) is not None:
            yield name, found, spans


def refuse_repeated_cells(frame: pd.DataFrame, roles: Roles, keys: Keys) -> None:
    """Refuse two rows for one cell of a composite, and name the column that tells them apart."""
    labels = list(keys.columns.values())
    cell = joint(labels, len(frame))
    repeated = one_each(cell, np.arange(len(cell)))[np.bincount(cell) > 1]
    if not len(repeated):
        return
    cells = list(zip(*(key.values[key.codes[repeated]].tolist() for key in labels), strict=True))
    remedy = "It may hold several years or periods. Select one, or add up their counts."
    if roles.period is not None:
        remedy = (
            "If providers share a name, give their ids as provider=. Otherwise add up the rows."
        )
    for name, found, _ in time_columns(frame) if roles.period is None else ():
        if joint([*labels, found], len(frame)).max() > cell.max():
            remedy = f'Column {name!r} holds several years or periods, so pass period="{name}".'
            break
    what = counted(len(cells), "pair" if len(labels) == 2 else "combination")
    names = " and ".join(map(repr, roles.keys))
    raise DataError(f"The table repeats {what} of {names}: {listed(cells)}. {remedy}")


def refuse_shared_patients(frame: pd.DataFrame, roles: Roles, keys: Keys, events: Floats) -> None:
    """Refuse a provider's counts from windows that overlap, whether pooled or set side by side."""
    has_size = len(roles.values) > 1 + (roles.expected is not None)
    # A patient's row has no size, or else a time at risk, which mostly ends in one event at most.
    if not (roles.ids and has_size) or (not roles.trials and np.isin(events, (0, 1)).all()):
        return
    apart = [] if roles.strata is None or roles.strata_are_periods else [keys.strata]
    series = joint([*keys.ids.values(), *apart], len(frame))
    if np.bincount(series).max() == 1:
        return
    for name, (codes, labels), spans in (*time_columns(frame), *_starts_and_ends(frame)):
        rows = pd.DataFrame({"series": series, "code": codes})[codes >= 0].drop_duplicates()
        start, end = spans[rows.code].T
        order = np.lexsort((start, rows.series))
        same = np.diff(rows.series.to_numpy()[order]) == 0
        if (clash := same & (start[order][1:] < end[order][:-1] - 1e-6)).any():
            if not roles.trials and _are_patients(frame, roles, series):
                return
            stratum = keys.strata.codes[rows.index[order[clash.argmax()]]]
            used = np.unique(codes[(codes >= 0) & ((keys.strata.codes == stratum) | (not apart))])
            where = f"Column {name!r}"
            if apart:
                where += f", where {roles.strata!r} is {listed([keys.strata.values[stratum]])},"
            way_out = "" if roles.trials else " If each row is one patient, remove that column."
            refuse_overlap(where, labels[used].tolist(), spans[used], way_out)


def _are_patients(frame: pd.DataFrame, roles: Roles, series: Integers) -> bool:
    """Tell patients from published cells, which their windows and bands always tell apart."""
    ids, values = set(map(header_key, roles.ids)), set(map(header_key, roles.values))
    if any(_NAMES_A_PATIENT.fullmatch(key) for key in set(map(header_key, frame)) - ids - values):
        return True
    # A ward or an age band recurs in each window. What hardly recurs is an id or a measurement.
    spare = frame.loc[:, [header_key(name) not in values for name in frame.columns]]
    cell = joint(raw_labels(spare, 2 * len(frame) // 3).values(), len(frame))
    return bool(pd.DataFrame({"series": series, "cell": cell}).duplicated().mean() > 0.05)


def _starts_and_ends(frame: pd.DataFrame) -> Iterator[tuple[str, Labels, Floats]]:
    """Yield the windows of columns such as Start Date and End Date, labelled by their starts."""
    by_key = {header_key(name): at for at, name in enumerate(frame.columns)}
    for key, at in by_key.items():
        end = by_key.get(_START.sub("end", key), by_key.get(_START.sub("to", key), at))
        if end == at:
            continue
        with suppress(DataError):
            pair = frame.iloc[:, [at, end]].set_axis(["start", "end"], axis=1)
            codes = pair.groupby(["start", "end"], sort=False).ngroup().fillna(-1).to_numpy(int)
            windows = pair.dropna().drop_duplicates()
            if 1 < len(windows) <= min(MAX_PERIODS, len(frame) / 3):  # else they are patients' own
                spans = in_months(dates(pd.concat([windows.start, windows.end]))).reshape(2, -1).T
                starts = pd.Index(windows.start.astype(str))
                yield str(frame.columns[at]), Labels(codes, starts), spans
