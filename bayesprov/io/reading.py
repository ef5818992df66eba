"""Read a table from a file as people really save it."""

import csv
import lzma
import os
import struct
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import pandas as pd
import pyarrow as pa

from bayesprov.columns.spelling import MISSING_MARKERS, header_key
from bayesprov.columns.values import several
from bayesprov.errors import DataError
from bayesprov.io.column_types import Typing
from bayesprov.io.layout import Layout
from bayesprov.io.typed_formats import TYPED_FORMATS, read_typed


@runtime_checkable
class ArrowTable(Protocol):
    """A table of polars, Arrow, DuckDB or another library that exports Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


type Table = pd.DataFrame | ArrowTable | str | os.PathLike[str]

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_UNREADABLE = (
    *(OSError, ValueError, LookupError, EOFError, struct.error, csv.Error, pa.ArrowException),
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)


def read_table(
    path: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    skiprows: int | None = None,
    header_rows: int | None = None,
    sheet: str | int | None = None,
    needed: Sequence[str] = (),
    text: Sequence[str] = (),
    na_values: Sequence[str] = MISSING_MARKERS,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet, SAS, SPSS or Stata file.

    Titles, empty rows and stray spaces are left out. A column with a leading zero, such as
    hospital ``010001``, stays text.

    Parameters
    ----------
    path
        The extension gives the format. Any other is delimited text, which may be compressed
        (``.gz``, ``.bz2``, ``.xz``, ``.zip``).
    encoding, sep, decimal
        The text encoding, field separator and decimal mark. Each is detected unless given.
    skiprows
        How many lines stand above the header. Detected unless given.
    header_rows
        How many rows the header has. Each column's names are joined with a space, and a name in
        an upper row also serves the blank cells to its right.
    sheet
        A workbook's sheet, by name or position. By default, the first that holds a table.
    needed
        Column names, to choose the one sheet that has them all.
    text
        Columns to keep as text even if they look like numbers.
    na_values
        The cells that mean a missing value, besides empty ones.

    Raises
    ------
    DataError
        If the file cannot be read, or can be read in two ways.

    Examples
    --------
    >>> import bayesprov as bp
    >>> bp.datasets.surgical().to_csv("surgical.csv", sep=";", index=False)
    >>> bp.read_table("surgical.csv").shape
    (12, 3)
    """
    file = Path(path).expanduser()
    if not file.is_file():
        raise DataError(f"There is no file {str(path)!r}.")
    if decimal not in (None, ".", ","):
        raise DataError(f'decimal= must be "." or ",", not {decimal!r}.')
    if sep is not None and len(sep) != 1:
        raise DataError(f"sep= must be one character, not {sep!r}.")
    for name, rows, least in (("skiprows", skiprows, 0), ("header_rows", header_rows, 1)):
        if rows is not None and (not isinstance(rows, int) or rows < least):
            raise DataError(f"{name}= must be a number of lines, from {least}, not {rows!r}.")
    typing = Typing(frozenset(map(header_key, several(text))), ["", *several(na_values)], decimal)
    layout = Layout(skiprows, header_rows)
    # Each format's libraries are imported when a file needs them.
    try:
        if file.suffix.lower() in TYPED_FORMATS:
            return read_typed(file, encoding, typing)
        if file.suffix.lower() in _WORKBOOKS:
            from bayesprov.io.workbook import read_workbook

            return read_workbook(file, sheet, several(needed), layout, typing)
        from bayesprov.io.delimited import read_delimited

        return read_delimited(file, encoding, sep, layout, typing)
    except DataError:
        raise
    except _UNREADABLE as error:
        raise DataError(f"{file.name} cannot be read: {error}") from error


def as_frame(data: Table, ids: Sequence[str] = (), needed: Sequence[str] = ()) -> pd.DataFrame:
    """Return a DataFrame as it is, or read a path with the columns `ids` as text.

    Of a workbook's sheets, the one with `ids` and the columns `needed` is read.
    """
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, str | os.PathLike):
        return read_table(data, text=ids, needed=[*ids, *needed])
    if isinstance(data, ArrowTable) and not isinstance(data, pd.Series):
        try:
            return pa.table(data).to_pandas(date_as_object=False)
        except pa.ArrowException as error:
            raise DataError(f"The {type(data).__name__} is not a table: {error}") from error
    raise DataError(
        "The data must be a table of pandas, polars or Arrow, or the path of a file, not "
        f"{type(data).__name__}. Convert it with pandas.DataFrame(data)."
    )
