"""Write a table as CSV in which a spreadsheet finds no formula."""

import re
from os import PathLike

import pandas as pd

from bayesprov.files import atomic_path

# A signed number is the one text that starts like a formula and cannot be one.
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)(\s*[=+\-@]|[\t\r])")


def write_csv(table: pd.DataFrame, path: str | PathLike[str], *, overwrite: bool = False) -> None:
    """Write a table without its index, whole or not at all.

    A label that a spreadsheet would run as a formula gets an apostrophe in front. The file is UTF-8
    with a byte order mark, without which Excel garbles accents.
    """
    safe = table.rename(columns=_as_text)
    for place, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(place, table.iloc[:, place].map(_as_text))
    with atomic_path(path, overwrite=overwrite) as temporary:
        safe.to_csv(temporary, index=False, encoding="utf-8-sig", lineterminator="\r\n")


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
