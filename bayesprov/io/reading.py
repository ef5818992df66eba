"""Read a table from a file as people really save it."""

import csv
import lzma
import os
import struct
import zipfile
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path

import pandas as pd
import pyarrow as pa

from bayesprov.columns.spelling import MISSING_MARKERS, as_text, header_key
from bayesprov.errors import DataError
from bayesprov.io.column_types import NumberStyle, as_text_column, number_style, typed_column
from bayesprov.io.layout import SAMPLE_ROWS, assembled, header_position
from bayesprov.messages import listed, warn

type Table = pd.DataFrame | str | os.PathLike[str]

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TYPED = (".parquet", ".pq", ".dta", ".sas7bdat", ".xpt")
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
    sheet: str | int | None = None,
    text: Sequence[str] = (),
    na_values: Sequence[str] = MISSING_MARKERS,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet, Stata or SAS file.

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
    sheet
        A workbook's sheet, by name or position. By default, the first that holds a table.
    text
        Columns to keep as text even if they look like numbers.
    na_values
        The cells that mean a missing value, besides empty ones.

    Returns
    -------
    pandas.DataFrame

    Raises
    ------
    DataError
        If the file cannot be read, or can be read in two ways.
    """
    file = Path(path).expanduser()
    if not file.is_file():
        raise DataError(f"There is no file {str(path)!r}.")
    if decimal not in (None, ".", ","):
        raise DataError(f'decimal= must be "." or ",", not {decimal!r}.')
    if sep is not None and len(sep) != 1:
        raise DataError(f"sep= must be one character, not {sep!r}.")
    if skiprows is not None and (not isinstance(skiprows, int) or skiprows < 0):
        raise DataError(f"skiprows= must be a number of lines, not {skiprows!r}.")
    typing = _Typing(
        frozenset(map(header_key, _several(text))), ["", *_several(na_values)], decimal
    )
    try:
        if file.suffix.lower() in _WORKBOOKS:
            return _read_workbook(file, sheet, skiprows, typing)
        if file.suffix.lower() in _TYPED:
            return _read_typed(file, encoding, typing)
        return _read_text(file, encoding, sep, skiprows, typing)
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
        return read_table(data, text=ids)
    raise DataError(
        f"The data must be a pandas DataFrame or the path of a file, not {type(data).__name__}. "
        "Convert it with pandas.DataFrame(data) or its own to_pandas()."
    )


@dataclass(frozen=True)
class _Typing:
    """The user's say in how cells become columns."""

    text: frozenset[str]
    na_values: list[str]
    decimal: str | None

    def wants_text(self, header: str) -> bool:
        return header_key(header) in self.text

    def column(self, header: str, cells: pa.ChunkedArray, style: NumberStyle | None) -> pd.Series:
        if style is None or self.wants_text(header):
            return as_text_column(cells, self.na_values).to_pandas()
        return typed_column(header, cells, style, self.na_values)


def _several(values: Sequence[str]) -> Sequence[str]:
    return [values] if isinstance(values, str) else values


def _text_cells(values: pd.Series) -> pa.ChunkedArray:
    texts = values.astype(object).map(as_text, na_action="ignore").astype("str")
    return pa.chunked_array(pa.array(texts))


def _read_text(
    file: Path, encoding: str | None, sep: str | None, skiprows: int | None, typing: _Typing
) -> pd.DataFrame:
    from bayesprov.io.delimited import read_delimited

    headers, cells, sep, sample = read_delimited(file, encoding, sep, skiprows, typing.na_values)
    style = number_style((cell for row in sample for cell in row), typing.decimal, sep)
    # Each column's text is let go as soon as it has been converted.
    texts = (cells.pop(0) for _ in headers)
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        columns = list(pool.map(typing.column, headers, texts, repeat(style)))
    pa.default_memory_pool().release_unused()
    return assembled(headers, columns)


def _read_workbook(
    file: Path, sheet: str | int | None, skiprows: int | None, typing: _Typing
) -> pd.DataFrame:
    grid = _sheet(file, sheet).iloc[skiprows or 0 :]
    if grid.empty:
        raise DataError(f"{file.name} is empty.")
    rows = [list(map(as_text, row)) for row in grid.head(SAMPLE_ROWS).fillna("").to_numpy()]
    header = header_position(rows) if skiprows is None else 0
    body = grid.iloc[header + 1 :].reset_index(drop=True)
    sample = (cell for cell in body.head(SAMPLE_ROWS).to_numpy().flat if isinstance(cell, str))
    style = number_style(sample, typing.decimal, "")
    columns = []
    for name, (_, cells) in zip(rows[header], body.items(), strict=True):
        values = cells.mask(cells.isin(typing.na_values)).infer_objects()
        if values.dtype.kind not in "biufM" or typing.wants_text(name):
            # Cells that the workbook stores as numbers are spelled with a point.
            stored = any(isinstance(cell, float) for cell in values.dropna())
            own_style = NumberStyle(".", True, "") if stored else style
            values = typing.column(name, _text_cells(values), own_style)
        columns.append(values)
    return assembled(rows[header], columns)


def _sheet(file: Path, sheet: str | int | None) -> pd.DataFrame:
    from python_calamine import CalamineError

    try:
        grids = pd.read_excel(
            file, sheet, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except CalamineError as error:
        raise ValueError(error) from error
    if sheet is not None:
        return grids
    tables = [name for name, grid in grids.items() if min(grid.shape) > 1] or list(grids)[:1]
    if len(tables) > 1:
        warn(
            f"{file.name} has several sheets with tables, and {tables[0]!r} was read. Choose "
            f"among {listed(tables)} with read_table(path, sheet=)."
        )
    return grids[tables[0]]


def _read_typed(file: Path, encoding: str | None, typing: _Typing) -> pd.DataFrame:
    """Read a format that records each column's type."""
    orders: dict[str, list[str]] = {}
    match file.suffix.lower():
        case ".dta":
            frame = pd.read_stata(file)
            labelled = frame.select_dtypes("category")
            # Partial labels stay text, so that an age labelled only at 99 is no set of categories.
            for name, values in labelled.items():
                if values.cat.categories.inferred_type == "string":
                    orders[str(name)] = list(dict.fromkeys(map(as_text, values.cat.categories)))
            frame[labelled.columns] = labelled.astype(object).map(as_text, na_action="ignore")
        case ".sas7bdat":
            frame = pd.read_sas(file, encoding=encoding or "infer")
        case ".xpt":
            frame = pd.read_sas(file, encoding=encoding or "cp1252")
            # pandas reads this format's zero as its smallest number.
            frame = frame.replace(16.0**-65, 0.0)
        case _:
            frame = pd.read_parquet(file)
            frame = frame.reset_index(drop=not any(frame.index.names))
    headers = [str(name) for name in frame.columns]
    columns = []
    for name, (_, values) in zip(headers, frame.items(), strict=True):
        if isinstance(values.dtype, pd.StringDtype):
            values = typing.column(name, pa.chunked_array(pa.array(values)), None)
        elif typing.wants_text(name):
            values = typing.column(name, _text_cells(values), None)
        if name in orders and not typing.wants_text(name):
            kinds = [label for label in orders[name] if label not in typing.na_values]
            values = values.astype(pd.CategoricalDtype(kinds, ordered=True))
        columns.append(values)
    return assembled(headers, columns)
