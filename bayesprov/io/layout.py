"""Find the table within a sheet or a text file: past titles, and without empty rows or columns."""

import re
import statistics
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile, zip_longest
from typing import NamedTuple

import pandas as pd

from bayesprov.columns.spelling import MISSING_MARKERS, as_text, plain_number
from bayesprov.errors import DataError
from bayesprov.messages import listed

SAMPLE_ROWS = 60

type Rows = Sequence[Sequence[str]]

# Words that stand in for a number, and so name no column.
_NO_NUMBER = re.compile(
    r"(?i)few|small|suppress|redact|mask|hidden|withheld|unknown|missing|than|^no[t ]|^[<>#]"
)


class Header(NamedTuple):
    names: list[str]
    end: int  # the position of the first row under it


class Layout(NamedTuple):
    """Where the user says that the header is. What is None is detected."""

    skiprows: int | None = None
    header_rows: int | None = None

    def header(self, rows: Rows) -> Header:
        """Return the header of the first rows that follow the skipped ones."""
        rows = [[cell.strip() for cell in row] for row in rows]
        height, start = self.header_rows or 1, 0
        if self.skiprows is None:
            # The fullest row of a header may be its first or its last.
            fullest = _header_position(rows)
            under = takewhile(_only_names, rows[fullest + 1 : fullest + height])
            start = max(0, fullest + len(list(under)) + 1 - height)
        return Header(_joined(rows[start : start + height]), min(start + height, len(rows)))

    def check(self, rows: Rows, header: Header) -> None:
        """Refuse a header that plainly has two rows, unless the user has said how many it has."""
        if self.header_rows is not None:
            return
        rows = [[cell.strip() for cell in row] for row in rows]
        named = [name for name in header.names if name]
        if header.end > 1 and len(set(named)) < len(named):
            joined = [name for name in _joined(rows[header.end - 2 : header.end]) if name]
            if len(set(joined)) == len(joined):
                repeated = [name for name, uses in Counter(named).items() if uses > 1]
                raise _two_rows(f"only the row above tells apart {listed(repeated)}", joined)
        if names := _names_over_numbers(rows[header.end :]):
            joined = _joined(rows[header.end - 1 : header.end + 1])
            raise _two_rows(f"{listed(names, 3)} stand between it and the numbers", joined)


def assembled(headers: Sequence[str], columns: Sequence[pd.Series]) -> pd.DataFrame:
    """Return the columns under tidy names, less empty rows and unnamed empty columns."""
    names = [as_text(header) for header in headers]
    kept = [at for at, name in enumerate(names) if name or columns[at].notna().any()]
    frame = pd.DataFrame({at: columns[at] for at in kept}, copy=False)
    named = [at for at in kept if names[at]]
    if all(columns[at].hasnans for at in named):
        # A stray cell has neither a header above it nor a row of the table beside it.
        in_table = frame[named or kept].notna().any(axis=1)
        kept = [at for at in kept if names[at] or frame[at][in_table].notna().any()]
        frame = frame[kept].dropna(how="all").reset_index(drop=True)
    return frame.set_axis([names[at] or f"column {at + 1}" for at in kept], axis=1)


def _header_position(rows: Rows) -> int:
    """Return the first row that is as full as the table's own rows, or the names above it."""
    # The first cell is not counted: a title fills it, and the header of an index leaves it empty.
    filled = {
        at: sum(map(bool, row[1:]))
        for at, row in enumerate(rows)
        if any(row) and not (len(row) == 1 and row[0].startswith("#"))
    }
    if not filled:
        return 0
    usual = statistics.median_high(list(filled.values())[len(filled) // 2 :])
    found = next(at for at, count in filled.items() if count >= usual)
    uses = Counter(cell for row in rows for cell in enumerate(row) if cell[1])
    # A row with numbers or recurring values is data, under a header that leaves columns unnamed.
    for above in takewhile(filled.__contains__, range(found - 1, -1, -1)):
        cells = list(enumerate(rows[found]))
        recurring = any(uses[cell] > rows.count(rows[found]) for cell in cells)
        if not (recurring or _has_number(rows[found])):
            break
        if 2 * filled[above] >= usual > 0:
            found = above
    return found


def _has_number(row: Sequence[str]) -> bool:
    return any(plain_number(cell, mark) for cell in row for mark in ".,")


def _only_names(row: Sequence[str]) -> bool:
    return any(row[1:]) and not _has_number(row)


def _joined(rows: Rows) -> list[str]:
    """Join a header's rows. A name in an upper row spans the blank cells to its right."""
    names, above = [], [""] * len(rows)
    for *upper, lowest in zip_longest(*rows, fillvalue=""):
        above = [cell or left for cell, left in zip(upper, above, strict=False)]
        parts = [*above, lowest] if lowest else upper
        names.append(" ".join(dict.fromkeys(filter(None, parts))))
    return names


def _names_over_numbers(rows: Rows) -> list[str]:
    """Return the first row's cells in columns of numbers, if it is a row of names and not data."""
    names = []
    for first, *rest in zip_longest(*rows, fillvalue=""):
        if _has_number([first]) or (first and first in rest):
            return []
        if 2 * sum(_has_number([cell]) for cell in rest) > sum(map(bool, rest)):
            if first in MISSING_MARKERS or _NO_NUMBER.search(first):
                return []
            names.append(first)
    worded = all(re.search(r"[^\W\d]{2}", name) for name in names)
    return names if worded and len(set(names)) == len(names) else []


def _two_rows(sign: str, joined: Sequence[str]) -> DataError:
    return DataError(
        f"The header seems to have two rows, since {sign}. Join them with "
        f"read_table(path, header_rows=2), which gives {listed(joined, 4)}. If it has one row, "
        "give header_rows=1."
    )
