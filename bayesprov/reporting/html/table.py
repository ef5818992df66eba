"""A table for the page: formatted once here, and compact enough for tens of thousands of rows.

A column is its distinct texts in sorted order, and each row's place among them. So the page's
script sorts by whole numbers, and never parses or formats a value.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from bayesprov.arrays import Integers
from bayesprov.reporting.columns import ESTIMATES
from bayesprov.reporting.wording import Format, capital, roughly

PAGE_ROWS = 15
PRINTED_ROWS = 200  # also what a reader without script gets
_BLANKS = ["\N{EN DASH}", "hidden"]


@dataclass(frozen=True, eq=False)
class PageColumn:
    header: str
    kind: Literal["label", "number", "interval", "flag"]
    texts: list[str]  # of the values, in order; codes past these are blanks
    codes: Integers


@dataclass(frozen=True, eq=False)
class PageTable:
    caption: str
    columns: Sequence[PageColumn]
    note: str = ""
    folded: bool = False  # closed until the reader asks

    @property
    def size(self) -> int:
        return len(self.columns[0].codes)

    def first_rows(self) -> list[list[tuple[str, str]]]:
        """Return the class and text of each cell that is written into the page itself."""
        columns = []
        for column in self.columns:
            texts, known = column.texts + _BLANKS, len(column.texts)
            codes = column.codes[:PRINTED_ROWS]
            columns.append(
                [(column.kind + " blank" * (c >= known), texts[c]) for c in codes.tolist()]
            )
        return [list(row) for row in zip(*columns, strict=True)]

    def data(self) -> dict[str, Any]:
        columns = [
            {"kind": c.kind, "texts": c.texts, "codes": c.codes.tolist()} for c in self.columns
        ]
        return {"columns": columns, "blanks": _BLANKS, "page": PAGE_ROWS, "printed": PRINTED_ROWS}


@dataclass(frozen=True, eq=False)
class ColumnMaker:
    """Makes the columns of one table. A blank in a `hidden` row reads "hidden"."""

    table: pd.DataFrame

    def label(self, name: str, header: str | None = None) -> PageColumn:
        codes, labels = pd.factorize(self.table[name])
        texts = [str(label) for label in labels]
        order = sorted(range(len(texts)), key=lambda place: _naturally(texts[place]))
        codes = np.append(np.argsort(order), -1)[codes]
        return self._column(header or capital(name), "label", [texts[i] for i in order], codes)

    def number(self, name: str, header: str, write: Format) -> PageColumn:
        rounded = name in ESTIMATES
        values = self.table[name].astype(float)
        codes, distinct = pd.factorize(values, sort=True)
        texts = list(map(write, distinct.tolist()))
        if rounded and "hidden" in self.table:
            codes = np.where(codes < 0, -1, 2 * codes + (self.table["hidden"] & self._coarse))
            used, codes[codes >= 0] = np.unique(codes[codes >= 0], return_inverse=True)
            texts = [roughly(texts[code // 2]) if code % 2 else texts[code // 2] for code in used]
        return self._column(header, "number", texts, codes)

    @property
    def _coarse(self) -> pd.Series:
        """Mark the rows that have lost their interval, and with it their last digits."""
        return self.table["lower"].isna()

    def interval(self, write: Format) -> PageColumn:
        """Join `lower` and `upper`. The column sorts by the lower end."""
        ends = self.table[["lower", "upper"]].to_numpy(float)
        order = np.argsort(ends[:, 0])[: np.count_nonzero(~np.isnan(ends[:, 0]))]
        codes = np.full(len(ends), -1)
        codes[order] = np.arange(len(order))
        texts = [f"{write(lower)} to {write(upper)}" for lower, upper in ends[order].tolist()]
        return self._column("95% interval", "interval", texts, codes)

    def estimate(self, header: str, write: Format) -> list[PageColumn]:
        return [self.number("mean", header, write), self.interval(write)]

    def flag(self, order: Sequence[str]) -> PageColumn:
        texts = [capital(flag) + mark for flag in order for mark in ("", " (borderline)")]
        codes = 2 * pd.Index(order).get_indexer(self.table["flag"]) + self.table["borderline"]
        return self._column("Verdict", "flag", texts, codes.to_numpy())

    def _column(self, header: str, kind: Any, texts: list[str], codes: Integers) -> PageColumn:
        """Merge values that read the same, so that the page holds no more digits than it shows."""
        places, distinct = pd.factorize(np.array(texts, object))
        hidden = self.table["hidden"].to_numpy() if "hidden" in self.table else 0
        codes = np.where(codes < 0, len(distinct) + hidden, np.append(places, 0)[codes])
        return PageColumn(header, kind, distinct.tolist(), codes)


def _naturally(text: str) -> list[str]:
    """Sort "Dr 9" before "Dr 10"."""
    parts = re.split(r"([0-9]+)", text.casefold())
    return [part.zfill(30) if place % 2 else part for place, part in enumerate(parts)]
