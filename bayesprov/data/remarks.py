"""Find the rows of a table that are not data: footnotes, a row of units, a repeated header."""

import re
from collections.abc import Mapping
from itertools import takewhile

import numpy as np
import pandas as pd

from bayesprov.arrays import Booleans
from bayesprov.columns.spelling import NO_VALUE, as_text, as_truth, folded, header_key
from bayesprov.columns.values import each_cell, missing_mask
from bayesprov.data.roles import Roles
from bayesprov.messages import listed, rows_among

_EDGE = 40  # rows at either end that may be remarks
_PROSE = re.compile(r"^([*(\[\u00a9\u2020]|(source|note|footnote)s?\b)|:( |$)", re.IGNORECASE)


def remark_rows(
    frame: pd.DataFrame, columns: Mapping[str, pd.Series], roles: Roles
) -> tuple[Booleans, list[str]]:
    """Return the rows that are remarks, and a note. One with a number among its values is none."""
    remarks, values = np.zeros(len(frame), bool), [columns[name] for name in roles.values]
    bare = np.logical_and.reduce([np.isnan(each_cell(cells, as_truth)) for cells in values])
    if not (roles.ids and bare.any()):
        return remarks, []
    ids = columns[roles.ids[0]]
    blank = np.logical_and.reduce([missing_mask(cells) for cells in values])
    remarks |= bare & _repeats_header(ids) & _repeats_header(values[0])
    remarks[0] |= bare[0] and not bare.all() and any(map(_starts_with_unit, values))
    rows = range(len(frame))
    ends = [
        *takewhile(bare.__getitem__, rows[:_EDGE]),
        *takewhile(bare.__getitem__, rows[::-1][:_EDGE]),
    ]
    providers = {as_text(value) for value in ids[~blank if bare.all() else ~bare].dropna().unique()}
    others_are_blank = bool(np.delete(blank, ends).any())
    for at in ends:
        texts = _texts(frame, at)
        name = "" if pd.isna(ids.iloc[at]) else as_text(ids.iloc[at])
        if name in providers or not 0 < len(texts) <= 2:
            continue
        if _PROSE.search(texts[0]):
            remarks[at] = True
        elif blank[at] and len(texts) == 1:
            remarks[at] = not _could_be_provider(texts[0], providers, others_are_blank)
    if not remarks.any():
        return remarks, []
    shown = listed(", ".join(_texts(frame, at)) for at in np.flatnonzero(remarks).tolist())
    note = f"Left out {rows_among(remarks)} for being remarks, not data. They read {shown}."
    return remarks, [note]


def _texts(frame: pd.DataFrame, at: int) -> list[str]:
    return [text for text in map(as_text, frame.iloc[at].dropna()) if text]


def _repeats_header(cells: pd.Series) -> Booleans:
    if cells.dtype.kind in "biuf":
        return np.zeros(len(cells), bool)
    return each_cell(cells, lambda cell: header_key(cell) == header_key(cells.name)) == 1


def _starts_with_unit(cells: pd.Series) -> bool:
    """Tell a word such as "count" or "%" under the header from a mark for a hidden number."""
    text = folded(cells.iloc[0])
    is_mark = missing_mask(cells)[0] or NO_VALUE.fullmatch(text) or re.search(r"<|^\d", text)
    return not is_mark and bool((cells == cells.iloc[0]).sum() == 1)


def _could_be_provider(text: str, providers: set[str], others_are_blank: bool) -> bool:
    """Tell the id of a provider whose cells are blank from a line of text."""
    if " " in text:
        return others_are_blank and any(" " in name for name in providers)
    return text[-1].isdigit() or len(text) <= max(map(len, providers), default=0) + 1
