"""The table that a command is given: how to read it, and which of its rows to keep."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesprov import datasets
from bayesprov.arrays import Booleans
from bayesprov.cli.flags import Source
from bayesprov.columns.spelling import MISSING_MARKERS, as_number, folded, header_key
from bayesprov.columns.values import column, dates, numbers
from bayesprov.errors import DataError
from bayesprov.io.reading import read_table
from bayesprov.messages import counted, listed

_CONDITION = re.compile(r"(?P<column>[^=]+?)\s*(?P<sign>!=|[<>]=|==?|[<>](?!.*=))(?P<value>.*)")
_ORDERS = {
    "<": (np.less, "under"),
    "<=": (np.less_equal, "at most"),
    ">": (np.greater, "over"),
    ">=": (np.greater_equal, "at least"),
}
_MOST_CATEGORIES = 60  # a column with more values may identify patients, so no note quotes it
_DATASET_NOTES = {
    "hrrp": ["It is a file of the CMS Hospital Readmissions Reduction Program."],
    "infections": ["It is CMS's file of healthcare-associated infections."],
    "diabetes": [
        "They are the UCI diabetes stays (Clore, Cios, DeShazo and Strack, CC BY 4.0).",
        "Left out the stays that ended in death or hospice care.",
    ],
}


def read_source(
    source: Source, ids: Sequence[str], needed: Sequence[str] = ()
) -> tuple[pd.DataFrame, list[str]]:
    """Return the rows, with `ids` as text, and notes that name no patient and no provider."""
    conditions = _conditions(source.where or ())
    table = _read(source, ids, [*ids, *needed, *(name for name, _ in conditions)])
    notes = [f"The data are from {source.file.name}."]
    notes += _DATASET_NOTES[source.dataset] if source.dataset else []
    kept, reasons = np.ones(len(table), bool), []
    for (name, sign), values in conditions.items():
        cells = column(table, name)
        if sign in _ORDERS:
            kept &= _ORDERS[sign][0](*_ordered(cells, values)).all(axis=1)
            reasons += [f"{name} is {_ORDERS[sign][1]} {value}" for value in values]
            continue
        kept &= _holds(cells, values) == (sign == "=")
        which = " or ".join(value or "missing" for value in values)
        if any(values) and _identifies(cells, [column(table, each) for each in ids]):
            which = f"among {counted(len(values), 'given value')}"
        reasons.append(f"{name} is {'not ' * (sign == '!=')}{which}")
    if kept.all():
        return table, notes
    if not kept.any():
        raise DataError("No row meets every --where at once.")
    lost = counted(int((~kept).sum()), "row")
    return table[kept], [*notes, f"Left out {lost}, to keep those where {' and '.join(reasons)}."]


def _read(source: Source, ids: Sequence[str], needed: Sequence[str]) -> pd.DataFrame:
    if source.dataset is not None:
        if source != Source(source.file, source.dataset, source.where):
            raise DataError("--dataset knows how to read its file. Leave out the reading flags.")
        return getattr(datasets, source.dataset)(source.file)
    table = read_table(
        source.file,
        encoding=source.encoding,
        sep="\t" if source.sep in ("tab", r"\t") else source.sep,
        decimal=source.decimal,
        skiprows=source.skiprows,
        header_rows=source.header_rows,
        sheet=source.sheet,
        needed=needed,
        text=[*ids, *(source.text or ())],
        na_values=(*MISSING_MARKERS, *(source.na_value or ())),
    )
    for name in source.text or ():
        column(table, name)  # refuses a misspelt name
    return table


def _conditions(texts: Sequence[str]) -> dict[tuple[str, str], list[str]]:
    """Gather the values by column and sign: several for one column mean any of them."""
    conditions: dict[tuple[str, str], list[str]] = {}
    spellings: dict[str, str] = {}
    for text in texts:
        if not (match := _CONDITION.fullmatch(text.strip())):
            raise DataError(f"--where takes COLUMN=VALUE, or !=, <, <=, > or >=, not {text!r}.")
        name = spellings.setdefault(header_key(match["column"]), match["column"])
        key = (name, match["sign"].replace("==", "="))
        conditions.setdefault(key, []).append(match["value"].strip())
    return conditions


def _ordered(cells: pd.Series, values: list[str]) -> tuple[Any, Any]:
    """Return a column and the limits on it as numbers, or else as dates, ready to compare."""
    limits = pd.Series(values, name="--where")
    read: Any = dates if np.isnan(as_number(values[0])) else numbers
    return read(cells)[:, None], read(limits)


def _identifies(cells: pd.Series, ids: Sequence[pd.Series]) -> bool:
    """Tell whether a column's values may name patients or providers, as ids and names do."""
    # One name may have two ids, such as 1 and 0001.
    few = (each.groupby(cells, observed=True).nunique().median() <= 2 for each in ids)
    return cells.nunique() > _MOST_CATEGORIES or any(few)


def _holds(cells: pd.Series, values: list[str]) -> Booleans:
    """Return where a column holds one of the values. An empty value stands for a missing one."""
    codes, distinct = pd.factorize(cells)
    texts = [folded(value).removesuffix(" 00:00:00") for value in distinct]
    wanted = {folded(value): value for value in values}
    if absent := [wanted[text] for text in wanted.keys() - {*texts, ""}]:
        raise DataError(
            f"--where finds no {listed(sorted(absent))} in column {cells.name!r}, which holds "
            f"{listed(distinct, 10)}."
        )
    return np.array([text in wanted for text in (*texts, "")])[codes]
