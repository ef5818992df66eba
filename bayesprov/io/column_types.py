"""Give each column of text cells its type, without ever turning a code into a number."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesprov.columns.spelling import ZERO_PADDED, as_text, header_key, plain_number, plain_numbers
from bayesprov.errors import DataError
from bayesprov.messages import listed

# Leading zeros, more digits than a float holds, or a nursing home such as 14E169.
_CODE = rf"^({ZERO_PADDED.pattern}|\d{{16,}}$|\d+E\d+$)"
_WHOLE = r"^-?\d{1,15}$"
_BOOLEANS = {"true", "false"}
_HEAD = 20


class NumberStyle(NamedTuple):
    """What is known of a file's decimal mark."""

    decimal: str | None  # None if the file gives no sign
    stated: bool  # by the user, so that no column may differ
    separator: str


class Typing(NamedTuple):
    """The user's say in how cells become columns."""

    text: frozenset[str]  # the `header_key` of each column that stays text
    na_values: list[str]
    decimal: str | None

    def wants_text(self, header: str) -> bool:
        return header_key(header) in self.text

    def column(self, header: str, cells: pa.ChunkedArray, style: NumberStyle | None) -> pd.Series:
        """Return the cells with their type, or as text where there is no `style`."""
        if style is None or self.wants_text(header):
            return _without_markers(cells, self.na_values).to_pandas()
        if (plain := _cast_directly(cells, style.decimal)) is not None:
            return pd.Series(plain.to_numpy(), copy=False)
        return _typed_column(header, _without_markers(cells, self.na_values), style)


def text_cells(values: pd.Series) -> pa.ChunkedArray:
    """Return values of any type as the text that a CSV file would hold."""
    texts = values.astype(object).map(as_text, na_action="ignore").astype("str")
    return pa.chunked_array(pa.array(texts))


def number_style(sample: Iterable[str], decimal: str | None, separator: str) -> NumberStyle:
    """Return the stated decimal mark, or else the one that the sample's numbers need."""
    if decimal is not None:
        return NumberStyle(decimal, True, separator)
    needed = _needed_marks(_readings(pa.array([text.strip() for text in set(sample)], pa.string())))
    if len(needed) == 1:
        return NumberStyle(needed.pop(), False, separator)
    return NumberStyle("." if separator == "," else None, False, separator)


def _without_markers(cells: pa.ChunkedArray, na_values: Sequence[str]) -> pa.ChunkedArray:
    """Return the cells without surrounding spaces, and null where they mark a missing value."""
    cells = pc.utf8_trim_whitespace(cells)
    absent = pc.is_in(cells, value_set=pa.array(na_values, cells.type))
    return pc.if_else(absent, None, cells) if pc.any(absent).as_py() else cells


def _typed_column(name: str, cells: pa.ChunkedArray, style: NumberStyle) -> pd.Series:
    """Return numbers or booleans if every cell is one, and otherwise text."""
    distinct = pc.unique(cells).drop_null()
    if 0 < len(distinct) <= 6 and {text.lower() for text in distinct.to_pylist()} <= _BOOLEANS:
        truth = pc.equal(pc.utf8_lower(cells), "true").to_pandas()
        return truth.astype("boolean") if cells.null_count else truth
    is_word = pc.utf8_is_alpha(pc.utf8_slice_codeunits(distinct, 0, 1))
    candidates = distinct.filter(pc.invert(is_word))
    if (len(distinct) and not len(candidates)) or _matching(candidates, _CODE):
        return cells.to_pandas()
    readings = _readings(candidates)
    decimal = _column_decimal(name, candidates, readings, style)
    if decimal is None:
        return cells.to_pandas()
    numbers = readings[decimal]
    # Numbers beside markers such as "Too Few to Report" stay text, but lose their local spelling.
    if pc.not_equal(numbers, candidates).true_count:
        cells = pc.coalesce(numbers.take(pc.index_in(cells, value_set=candidates)), cells)
    if len(numbers) - numbers.null_count < len(distinct):
        return cells.to_pandas()
    whole = _matching(numbers, _WHOLE) == len(numbers)
    return cells.cast(pa.int64() if whole else pa.float64()).to_pandas()


def _matching(texts: pa.Array, pattern: str) -> int:
    return pc.match_substring_regex(texts, pattern).true_count


def _cast_directly(cells: pa.ChunkedArray, decimal: str | None) -> pa.ChunkedArray | None:
    """Convert the usual column of numbers at Arrow's speed. Return None for any other."""
    head = [text for text in cells[:_HEAD].to_pylist() if text]
    if not head or not all(plain_number(text, decimal or ".") for text in head):
        return None
    # Text that sorts from "00" up to "1" starts with a zero and then a digit or a letter.
    if pc.any(pc.and_(pc.greater_equal(cells, "00"), pc.less(cells, "1"))).as_py():
        return None
    with suppress(pa.ArrowInvalid):
        if not any(mark in text for text in head for mark in ".,"):
            whole = cells.cast(pa.int64())
            exact = whole.null_count == 0 or pc.max(pc.abs(whole)).as_py() < 2**53
            return whole if exact else None
        if decimal == ".":
            return cells.cast(pa.float64())
        if decimal == "," and not pc.any(pc.match_substring(cells, ".")).as_py():
            return pc.replace_substring(cells, ",", ".").cast(pa.float64())
    return None


def _readings(texts: pa.Array) -> dict[str, pa.Array]:
    return {mark: plain_numbers(texts, mark) for mark in ".,"}


def _needed_marks(readings: dict[str, pa.Array]) -> set[str]:
    """Return the decimal marks without which some text would not be a number."""
    return {
        mark
        for mark, other in (".,", ",.")
        if pc.and_(readings[mark].is_valid(), readings[other].is_null()).true_count
    }


def _column_decimal(
    name: str, texts: pa.Array, readings: dict[str, pa.Array], style: NumberStyle
) -> str | None:
    """Return a column's decimal mark, or None if its cells disagree."""
    if style.stated:
        return style.decimal
    if needed := _needed_marks(readings):
        return needed.pop() if len(needed) == 1 else None
    if style.decimal is not None:
        return style.decimal
    # Only files with semicolons commonly put a point between thousands.
    numbers = texts.filter(readings["."].is_valid())
    doubtful = "[.,]" if style.separator == ";" else ","
    if unclear := numbers.filter(pc.match_substring_regex(numbers, doubtful)).to_pylist():
        raise DataError(
            f"In column {name!r}, {listed(unclear, 3)} could have decimals or thousands. Read the "
            'file with read_table(path, decimal=".") or decimal=",".'
        )
    return "."
