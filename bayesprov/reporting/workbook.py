"""Write all of a fit's tables as one Excel workbook, in which text is never a formula."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from bayesprov.reporting import wording as w
from bayesprov.reporting.columns import MEANINGS, entry_for
from bayesprov.reporting.disclosure.published import Published
from bayesprov.reporting.findings import findings
from bayesprov.reporting.tables import described, result_tables

_MOST_ROWS = 1_048_575  # that a sheet holds under its header
_LONGEST_NAME = 31
_LONGEST_TEXT = 3000  # a row can be only so tall
_WIDEST = 60
_OWN_COLUMN = "From your data: an id, name or attribute of the provider."


def write_workbook(view: Published, path: Path, title: str | None) -> None:
    """Write the findings, a list of the sheets, what each column means, and then the tables."""
    tables = result_tables(view)
    names = _sheet_names(list(tables))
    about = [*findings(view), *filter(None, [view.notice]), view.methods()]
    about = [part for text in about for part in textwrap.wrap(text, _LONGEST_TEXT)]
    contents = pd.DataFrame({"sheet": names, "holds": list(map(described, tables))})
    contents["rows"] = [len(table) for table in tables.values()]
    too_long = contents["rows"] > _MOST_ROWS
    contents.loc[too_long, "holds"] += " It is too long for Excel: export it as CSV."
    meanings = {
        column: MEANINGS.get(entry_for(column), _OWN_COLUMN)
        for table in tables.values()
        for column in table
    }
    meanings |= dict.fromkeys(view.own_columns, _OWN_COLUMN)
    sheets = {
        "Findings": pd.DataFrame({title or "Findings and methods": about}),
        "Contents": contents,
        "Columns": pd.DataFrame(meanings.items(), columns=["column", "meaning"]),
    }
    sheets |= {n: t for n, t in zip(names, tables.values(), strict=True) if len(t) <= _MOST_ROWS}
    try:
        with Workbook(path, {"constant_memory": True}) as book:
            for name, table in sheets.items():
                _write_sheet(book, name, table, view.own_columns, prose=name in list(sheets)[:3])
    except FileCreateError as error:
        raise error.args[0] from None  # the OSError that it wraps


def _sheet_names(stems: list[str]) -> list[str]:
    return [
        stem if len(stem) <= _LONGEST_NAME else f"{stem[: _LONGEST_NAME - 3]}_{place}"
        for place, stem in enumerate(stems, 1)
    ]


def _write_sheet(book: Any, name: str, table: pd.DataFrame, own: list[str], prose: bool) -> None:
    sheet, bold = book.add_worksheet(name), book.add_format({"bold": True, "bottom": 1})
    writers, columns, look = [], [], dict[str, Any]()
    for place, (header, cells) in enumerate(table.items()):
        if cells.dtype.kind in "iuf" and header not in own:
            cells = cells.astype(float).replace([np.inf, -np.inf], np.nan)
            writers.append(sheet.write_number)
            look, width = {"num_format": _number_format(cells)}, 9
        else:
            cells = _texts(cells, str(header), own)
            writers.append(sheet.write_string)
            look = {"num_format": "@"} if not prose else {"text_wrap": 1, "valign": "top"}
            width = min(max(map(len, cells.dropna()), default=0), _WIDEST * (1 + prose))
        sheet.set_column(place, place, max(width, len(str(header))) + 3, book.add_format(look))
        sheet.write_string(0, place, str(header), bold)
        columns.append(cells.astype(object).where(cells.notna(), None).tolist())
    for row, values in enumerate(zip(*columns, strict=True), 1):
        for place, value in enumerate(values):
            if value is not None:
                writers[place](row, place, value)
    sheet.freeze_panes(1, 0)
    if not prose:
        sheet.autofilter(0, 0, len(table), table.shape[1] - 1)


def _texts(cells: pd.Series, header: str, own: list[str]) -> pd.Series:
    if header not in own and cells.dtype.kind == "b":
        return cells.map({True: "yes", False: "no"})
    write = w.term_name if header in ("term", "parameter") and header not in own else str
    return cells.astype(object).map(write, na_action="ignore")


def _number_format(numbers: pd.Series) -> str:
    """Show whole numbers as such, and others to about three digits. A cell keeps them all."""
    known = numbers.dropna().abs()
    if (known % 1 == 0).all():
        return "#,##0"
    if str(numbers.name).startswith("p_") or numbers.name == "r_hat":
        return "0.000"
    places = int(np.clip(2 - np.floor(np.log10(known[known > 0].median())), 0, 10))
    return f"#,##0.{'0' * places}".rstrip(".")
