"""The wording that errors, warnings and notes about data share."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.arrays import Booleans
from bayesprov.errors import DataError, DataWarning

SHOWN = 5

_NOT_AN_ACRONYM = re.compile(
    r"(?<![A-Za-z])([A-Z][a-z]+|HOSPITAL|PROVIDER|FACILITY|SURGEON|DOCTOR|PHYSICIAN|TRUST|SITE)"
    r"(?![A-Za-z])"
)
_NOTES: ContextVar[list[str] | None] = ContextVar("notes", default=None)


def counted(count: int, noun: str) -> str:
    """Return "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def rows_among(rows: Booleans) -> str:
    """Return "3 of 1,200 rows" for a mask."""
    return f"{rows.sum():,} of {counted(len(rows), 'row')}"


def singular(column: str) -> str:
    """Return what a column of ids names, for mid-sentence: "NHS Trust ID" gives "NHS trust"."""
    noun = re.sub(r"(?<=\w)[ _](id|code|name|number|npi)$", "", column, flags=re.IGNORECASE)
    return _NOT_AN_ACRONYM.sub(lambda word: word[0].lower(), noun)


def listed(values: Iterable[Any], most: int = SHOWN) -> str:
    """Return the first few values, and how many more there are."""
    values = list(values)
    shown = ", ".join(_quoted(value) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def refuse(values: pd.Series, bad: Booleans, problem: str, remedy: str) -> None:
    """Raise a `DataError` that shows the first few distinct values where `bad`, if it ever is."""
    if not bad.any():
        return
    first = values[bad].drop_duplicates().head(SHOWN)
    shown = ", ".join(f"{_quoted(value)} (row {row})" for row, value in first.items())
    rows = counted(int(bad.sum()), "row")
    raise DataError(f"Column {values.name!r} {problem} in {rows}: {shown}. {remedy}")


def warn(message: str) -> None:
    """Issue a `DataWarning` that points at the user's own line, and note it in `noting`."""
    if (notes := _NOTES.get()) is not None and message not in notes:
        notes.append(message)
    warnings.warn(message, DataWarning, skip_file_prefixes=(str(Path(__file__).parent),))


@contextmanager
def noting() -> Iterator[list[str]]:
    """Yield a list that gathers what this thread passes to `warn`, whatever the warning filters."""
    notes: list[str] = []
    token = _NOTES.set(notes)
    try:
        yield notes
    finally:
        _NOTES.reset(token)


def _quoted(value: Any) -> str:
    if isinstance(value, str):
        return repr(str(value) if len(value) <= 60 else f"{value[:57]}...")
    return str(value.item() if isinstance(value, np.generic) else value).removesuffix(".0")
