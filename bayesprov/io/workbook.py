"""Read the table in a sheet of an Excel or OpenDocument workbook."""

import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import python_calamine as calamine

from bayesprov.columns.spelling import as_text, header_key
from bayesprov.errors import DataError
from bayesprov.io.column_types import NumberStyle, Typing, number_style, text_cells
from bayesprov.io.layout import SAMPLE_ROWS, Layout, assembled
from bayesprov.io.unpacking import check_size
from bayesprov.messages import listed, warn

_EXTENT = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')


class _Sheet(NamedTuple):
    grid: pd.DataFrame  # the rows that hold something, under their positions in the sheet
    merged: Sequence[tuple[int, int, int]]  # each range's first row, last row and first column

    def cells(self, skiprows: int | None) -> pd.DataFrame:
        """Return the rows past `skiprows`, with each merged value in all of its rows."""
        values, rows, columns = self.grid.to_numpy(copy=True), self.grid.index, self.grid.columns
        # Only downwards: what is merged across is a title, a note or the name of a group.
        for first, last, column in self.merged:
            if first in rows and column in columns:
                span, at = rows.slice_indexer(first, last), columns.get_loc(column)
                values[span, at] = values[span.start, at]
        return pd.DataFrame(values[rows >= (skiprows or 0)], dtype=object)

    def top(self, skiprows: int | None) -> list[list[str]]:
        """Return the first rows as text, with a blank one for each gap, as in a text file."""
        head = self.grid.loc[skiprows or 0 :].head(SAMPLE_ROWS)
        rows: list[list[str]] = []
        for position, row in zip(head.index, head.fillna("").to_numpy(), strict=True):
            rows += [[]] * bool(rows and position - 1 not in head.index)
            rows.append(list(map(as_text, row)))
        return rows


def read_workbook(
    file: Path, sheet: str | int | None, needed: Sequence[str], layout: Layout, typing: Typing
) -> pd.DataFrame:
    """Read the sheet that is named, or else the one that has the columns `needed`."""
    try:
        sheets = dict(_sparse_sheets(file, sheet) if _is_sparse(file) else _sheets(file, sheet))
    except calamine.CalamineError as error:
        raise ValueError(error) from error
    chosen = sheets[_chosen(file, sheets, needed, layout)]
    if not (top := chosen.top(layout.skiprows)):
        raise DataError(f"{file.name} is empty.")
    layout.check(top, header := layout.header(top))
    above = sum(map(bool, top[: header.end]))
    body = chosen.cells(layout.skiprows).iloc[above:].reset_index(drop=True)
    sample = (cell for cell in body.head(SAMPLE_ROWS).to_numpy().flat if isinstance(cell, str))
    style = number_style(sample, typing.decimal, "")
    columns = []
    for name, (_, cells) in zip(header.names, body.items(), strict=True):
        values = cells.mask(cells.isna() | cells.isin(typing.na_values)).infer_objects()
        if values.dtype.kind not in "biufM" or typing.wants_text(name):
            # Cells that the workbook stores as numbers are spelled with a point.
            stored = any(isinstance(cell, float) for cell in values.dropna())
            own_style = NumberStyle(".", True, "") if stored else style
            values = typing.column(name, text_cells(values), own_style)
        columns.append(values)
    return assembled(header.names, columns)


def _chosen(file: Path, sheets: dict[str, _Sheet], needed: Sequence[str], layout: Layout) -> str:
    tables = [name for name, sheet in sheets.items() if min(sheet.grid.shape) > 1]
    if len(tables) < 2:
        return [*tables, *sheets][0]
    remedy = "Choose one with read_table(path, sheet=)."
    if not needed:
        warn(f"{file.name} has tables in {listed(tables)}, and {tables[0]!r} was read. {remedy}")
        return tables[0]
    lacking = {}
    for name in tables:
        headers = set(map(header_key, layout.header(sheets[name].top(layout.skiprows)).names))
        lacking[name] = {column for column in needed if header_key(column) not in headers}
    if len(whole := [name for name in tables if not lacking[name]]) > 1:
        raise DataError(f"In {file.name}, {listed(whole)} all have the columns. {remedy}")
    return min(tables, key=lambda name: len(lacking[name]))  # the caller names what it lacks


def _asked_for(names: list[str], sheet: str | int | None) -> list[str]:
    if sheet is None or isinstance(sheet, int):
        return names if sheet is None else [names[sheet]]
    if sheet not in names:
        raise DataError(f"There is no sheet {sheet!r}. The sheets are {listed(names, 15)}.")
    return [sheet]


def _sheets(file: Path, sheet: str | int | None) -> Iterator[tuple[str, _Sheet]]:
    has_merges = file.suffix.lower() != ".ods"  # calamine cannot read that format's
    with calamine.load_workbook(file) as book:
        kind = calamine.SheetTypeEnum.WorkSheet
        for name in _asked_for([s.name for s in book.sheets_metadata if s.typ == kind], sheet):
            page = book.get_sheet_by_name(name, load_merged_cells=has_merges)
            rows = page.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
            kept = [at for at, row in enumerate(rows) if row.count(None) < len(row)]
            values = np.array([list(map(_plain, rows[at])) for at in kept], dtype=object)
            ranges = page.merged_cell_ranges if has_merges else []
            merged = [(first, last, column) for (first, column), (last, _) in ranges]
            yield name, _Sheet(pd.DataFrame(values, pd.Index(kept, int), dtype=object), merged)


def _is_sparse(file: Path) -> bool:
    """Tell whether a sheet spans far more cells than it holds, as one stray cell can make it.

    calamine is ten times as fast as openpyxl, but allocates the whole span: 550 GB at worst.
    """
    if not zipfile.is_zipfile(file):
        return False
    with zipfile.ZipFile(file) as archive:
        check_size(file, sum(part.file_size for part in archive.infolist()))
        for part in archive.infolist():
            with archive.open(part) as xml:
                extent = _EXTENT.search(xml.read(4096))
            letters, rows = extent.groups() if extent else (b"", 0)
            width = sum(26**at * (letter - 64) for at, letter in enumerate(reversed(letters)))
            if width * int(rows) > max(1_000_000, part.file_size):
                return True
    return False


def _sparse_sheets(file: Path, sheet: str | int | None) -> Iterator[tuple[str, _Sheet]]:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # about styles and extensions that it skips
        book = openpyxl.load_workbook(file, data_only=True)
    for name in _asked_for([page.title for page in book.worksheets], sheet):
        rows: dict[int, dict[int, Any]] = {}
        # The public ways to the cells fill the whole span too.
        for (row, column), cell in sorted(book[name]._cells.items()):
            if cell.value is not None:
                rows.setdefault(row - 1, {})[column - 1] = _plain(cell.value)
        grid = pd.DataFrame(list(rows.values()), pd.Index(list(rows), int), dtype=object)
        ranges = book[name].merged_cells.ranges
        merged = [(span.min_row - 1, span.max_row - 1, span.min_col - 1) for span in ranges]
        yield name, _Sheet(grid.sort_index(axis=1), merged)


def _plain(cell: Any) -> Any:
    """Return a cell as Python would hold it. An error such as #VALUE! is text, as in a CSV."""
    if type(cell) is float:
        return int(cell) if cell.is_integer() else cell
    if type(cell) is date:
        return datetime(cell.year, cell.month, cell.day)
    return cell.value if type(cell) is calamine.CellError else cell
