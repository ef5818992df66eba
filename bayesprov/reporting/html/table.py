"""A table for the page: formatted once here, and compact enough for a quarter of a million rows.

A column is its distinct texts in sorted order, and each row's place among them. So the page's
script sorts by whole numbers, and holds no more digits than it shows.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.arrays import Floats, Integers
from bayesprov.formats import Decimals, Format
from bayesprov.reporting.columns import ESTIMATES
from bayesprov.reporting.wording import capital, roughly

PAGE_ROWS = 15
_PRINTED_ROWS = {False: 200, True: 60}  # by whether it is folded; also what shows without script
_BLANKS = ["\N{EN DASH}", "hidden"]

type Formats = Format | pd.Series  # one, or one for each row


@dataclass(frozen=True, eq=False)
class PageColumn:
    name: str
    header: str
    kind: str  # provider, label, number, interval or flag
    texts: list[str]  # of the values, in order; codes past these are blanks
    codes: Integers


@dataclass(frozen=True, eq=False)
class PageTable:
    caption: str
    columns: Sequence[PageColumn]
    note: str = ""
    folded: bool = False  # closed until the reader asks
    part: str = ""  # the heading of one provider's rows on its card
    owners: Sequence[Integers] = ()  # each row's provider by its number, then its parents
    moves: dict[str, Any] | None = None  # what moved each row's estimate

    @property
    def size(self) -> int:
        return len(self.columns[0].codes)

    def first_rows(self) -> list[list[tuple[str, str]]]:
        """Return the class and text of each cell that is written into the page itself."""
        columns = []
        for column in self.columns:
            texts, known = column.texts + _BLANKS, len(column.texts)
            codes = column.codes[: _PRINTED_ROWS[self.folded]].tolist()
            columns.append([(column.kind + " blank" * (c >= known), texts[c]) for c in codes])
        return [list(row) for row in zip(*columns, strict=True)]

    def data(self) -> dict[str, Any]:
        return {
            "columns": [vars(column) | {"codes": column.codes.tolist()} for column in self.columns],
            "owners": [owner.tolist() for owner in self.owners],
            "blanks": _BLANKS,
            "page": PAGE_ROWS,
            "printed": _PRINTED_ROWS[self.folded],
            "part": self.part,
            "moves": self.moves,
        }


@dataclass(frozen=True, eq=False)
class ColumnMaker:
    """Makes the columns of one table. A blank in a `hidden` row reads "hidden"."""

    table: pd.DataFrame

    def label(self, name: str, header: str | None = None, kind: str = "label") -> PageColumn:
        """A categorical sorts by its categories, and any other column naturally."""
        values = self.table[name]
        codes, labels = pd.factorize(values, sort=isinstance(values.dtype, pd.CategoricalDtype))
        texts = [str(label) for label in labels]
        if not isinstance(values.dtype, pd.CategoricalDtype):
            order = sorted(range(len(texts)), key=lambda place: _naturally(texts[place]))
            codes, texts = np.append(np.argsort(order), -1)[codes], [texts[i] for i in order]
        return self._column(name, header or capital(name), kind, texts, codes)

    def number(self, name: str, header: str, write: Formats) -> PageColumn:
        rows, codes = self._in_order(name)
        texts = self._written(name, rows, write)
        if name in ESTIMATES and "hidden" in self.table:
            # A hidden row loses its last digits along with its interval.
            coarse = self._marked("hidden") & pd.isna(self.table.get("lower"))
            texts = [
                roughly(t) if c else t for t, c in zip(texts, np.asarray(coarse)[rows], strict=True)
            ]
        return self._column(name, header, "number", texts, codes)

    def interval(self, write: Formats) -> PageColumn:
        """Join `lower` and `upper`. The column sorts by the lower end."""
        rows, codes = self._in_order("lower")
        ends = zip(*(self._written(end, rows, write) for end in ("lower", "upper")), strict=True)
        # A unit in words comes once.
        texts = [f"{lower.partition(' ')[0]} to {upper}" for lower, upper in ends]
        return self._column("interval", "95% interval", "interval", texts, codes)

    def estimate(self, header: str, write: Formats) -> list[PageColumn]:
        return [self.number("mean", header, write), self.interval(write)]

    def flag(self, name: str, header: str, order: Sequence[str]) -> PageColumn:
        texts = [capital(flag) + mark for flag in order for mark in ("", " (borderline)")]
        close = self._marked("borderline") & (name == "flag")
        codes = 2 * pd.Index(order).get_indexer(self.table[name]) + close
        return self._column(name, header, "flag", texts, codes)

    def _marked(self, name: str) -> Any:
        return self.table[name].eq(True).to_numpy() if name in self.table else False

    def _in_order(self, name: str) -> tuple[Integers, Integers]:
        """Return the rows that have a value from the least, and each row's place among them."""
        values = self.table[name].to_numpy(float)
        rows = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        codes = np.full(len(values), -1)
        codes[rows] = np.arange(len(rows))
        return rows, codes

    def _written(self, name: str, rows: Integers, write: Formats) -> Any:
        values = self.table[name].to_numpy(float)[rows]
        if not isinstance(write, pd.Series):
            return _texts_of(values, write)
        texts, (kinds, writes) = np.empty(len(rows), object), pd.factorize(write.iloc[rows])
        for kind, each in enumerate(writes):
            texts[kinds == kind] = _texts_of(values[kinds == kind], each)
        return texts

    def _column(
        self, name: str, header: str, kind: str, texts: list[str], codes: Integers
    ) -> PageColumn:
        """Merge values that read the same."""
        places, distinct = pd.factorize(np.array(texts, object))
        known = np.append(places, 0)[np.maximum(codes, -1)]
        codes = np.where(codes < 0, len(distinct) + self._marked("hidden"), known)
        return PageColumn(name, header, kind, distinct.tolist(), codes)


def _texts_of(values: Floats, write: Format) -> Any:
    """Write only once the values that must read the same, which at this size are most."""
    keys = values
    if isinstance(write, Decimals):  # a value halfway between two texts has a key of its own
        halves = (2 * write.scale * 10.0**write.places * values).round(6)
        keys = np.floor(halves) + np.ceil(halves)
    _, first, same = np.unique(keys, return_index=True, return_inverse=True)
    return np.array([write(value) for value in values[first].tolist()], object)[same]


def _naturally(text: str) -> list[str]:
    """Sort "Dr 9" before "Dr 10"."""
    parts = re.split(r"([0-9]+)", text.casefold())
    return [part.zfill(30) if place % 2 else part for place, part in enumerate(parts)]
