"""Find the table within a sheet or a text file: past titles, and without empty rows or columns."""

import statistics
from collections.abc import Sequence

import pandas as pd

from bayesprov.columns.spelling import as_text, plain_number

SAMPLE_ROWS = 60


def header_position(rows: Sequence[Sequence[str]]) -> int:
    """Return the first row that is as full as the table's own rows."""
    # The first cell is not counted: a title fills it, and the header of an index leaves it empty.
    filled = {
        at: sum(bool(cell.strip()) for cell in row[1:])
        for at, row in enumerate(rows)
        if any(cell.strip() for cell in row) and not (len(row) == 1 and row[0].startswith("#"))
    }
    if not filled:
        return 0
    usual = statistics.median_high(list(filled.values())[len(filled) // 2 :])
    first = next(at for at, count in filled.items() if count >= usual)
    # A row with numbers is data, under a header that leaves some columns unnamed.
    has_numbers = any(plain_number(cell.strip()) for cell in rows[first])
    return first - 1 if has_numbers and 2 * filled.get(first - 1, 0) >= usual > 0 else first


def assembled(headers: Sequence[str], columns: Sequence[pd.Series]) -> pd.DataFrame:
    """Return the columns under tidy names, less empty rows and unnamed empty columns."""
    names = [as_text(header) for header in headers]
    kept = [at for at, name in enumerate(names) if name or columns[at].notna().any()]
    frame = pd.DataFrame({at: columns[at] for at in kept}, copy=False)
    frame.columns = pd.Index([names[at] or f"column {at + 1}" for at in kept])
    if all(columns[at].hasnans for at in kept):
        frame = frame.dropna(how="all").reset_index(drop=True)
    return frame
