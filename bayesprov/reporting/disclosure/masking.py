"""What a row loses when its counts are hidden.

A shrunken rate with its cases gives the count back, and its precision gives the cases. So a hidden
row keeps only the columns named here, and a column added to a table later is hidden by default.
"""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from bayesprov.arrays import Booleans, Floats

ESTIMATES = ("mean", "ratio", "difference")
_COUNTS = ("cases", "events", "trials", "first_cases", "second_cases")
_VERDICTS = ("flag", "borderline", "imputed", "shrinkage", "direction")
_LABELS = ("stratum", "indicator", "first", "second", "group")
_DIGITS = 2
_MISSING = re.compile(r"Left out ([\d,]+) of [\d,]+ rows? for missing values (.*)", re.DOTALL)
_READMITTED = re.compile(r"(([\d,]+) discharges of .*), ([\d.]+)% readmitted\.")
_PATIENTS = re.compile(r"(?<![\d,.])(?<!under )(\d[\d,]*) (row|patient|(?:later )?discharge)s?\b")


def withhold(
    table: pd.DataFrame,
    hidden: Booleans | None,
    *,
    keep: Collection[str] = (),
    rounded: Collection[str] = (),
) -> pd.DataFrame:
    """Blank the hidden rows but for their labels and verdicts, and mark them as `hidden`."""
    table = table.copy(deep=False)
    if hidden is None:
        return table
    for name in table.columns.difference([*keep, *_LABELS, *_VERDICTS]):
        column = table[name]
        table[name] = column.mask(hidden, _coarse(column.to_numpy()) if name in rounded else np.nan)
    return table.assign(hidden=hidden)


def _coarse(values: Floats) -> Floats:
    return np.array([float(f"{value:.{_DIGITS}g}") for value in values])


def whole_counts(table: pd.DataFrame) -> pd.DataFrame:
    """Give counts an integer type, which blanks would otherwise cost them."""
    names = [name for name in _COUNTS if name in table and table[name].dtype == float]
    return table.astype({name: "Int64" for name in names if (table[name].dropna() % 1 == 0).all()})


def without_small_counts(note: str, below: int | None) -> str:
    """Reword a note on the data that has a small number of rows or patients."""
    if below is None:
        return note
    if found := _READMITTED.match(note):
        rate = float(found[3]) / 100
        note = f"{found[1]}." if round(min(rate, 1 - rate) * _number(found[2])) < below else note
    if found := _MISSING.match(note):
        # The rows given, less the rows fitted, would tell a small number left out.
        lost, parts = _number(found[1]), map(_number, re.findall(r"(\d[\d,]*) in ", found[2]))
        if min(parts) < below:
            note = f"Left out {lost:,} rows for missing values."
    return _PATIENTS.sub(
        lambda found: f"under {below} {found[2]}s" if 0 < _number(found[1]) < below else found[0],
        note,
    )


def _number(text: str) -> int:
    return int(text.replace(",", ""))
