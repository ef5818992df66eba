"""Find a column and read it as numbers, a yes or no, labels or dates.

Each reader takes the Series that `column` returns, gives the same answer whatever its dtype, and
names the column in its errors. Text is read once per distinct value.
"""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesprov.arrays import Booleans, Floats, Integers
from bayesprov.columns.date_spelling import spelled_dates
from bayesprov.columns.spelling import (
    MISSING_MARKERS,
    NO_VALUE,
    as_number,
    as_text,
    as_truth,
    folded,
    header_key,
)
from bayesprov.errors import DataError
from bayesprov.messages import counted, listed, refuse, rows_among

_MARKERS = frozenset(MISSING_MARKERS)
_FIRST_LOOK = 1200  # rows; enough to pass over most columns of ids and measurements
_ROUNDED_BY_SPREADSHEET = re.compile(r"\d([.,]\d+)?E\+\d+")


class Labels(NamedTuple):
    """A column as positions in its distinct values."""

    codes: Integers  # -1 where missing
    values: pd.Index

    def take(self, rows: Booleans | Integers) -> "Labels":
        """Return some of the rows, with all the values."""
        return Labels(self.codes[rows], self.values)


def column(frame: pd.DataFrame, name: str) -> pd.Series:
    """Return the column called `name`, allowing for another letter case and stray spaces."""
    headers = frame.columns.tolist()
    found = [at for at, header in enumerate(headers) if header == name]
    if not found:
        found = [at for at, header in enumerate(headers) if header_key(header) == header_key(name)]
    if len(found) > 1:
        raise DataError(
            f"{len(found)} columns could be {name!r}: {listed(headers[at] for at in found)}. "
            "Rename or remove all but one."
        )
    if found:
        values = frame[headers[found[0]]]
        return values if values.name == name else values.rename(name)
    by_key = {header_key(header): header for header in headers}
    if name in frame.index.names:
        hint = "It is the index: call reset_index() first."
    elif close := difflib.get_close_matches(header_key(name), by_key, n=1):
        hint = f"Did you mean {by_key[close[0]]!r}?"
    else:
        hint = f"The columns are {listed(headers, 15)}."
    raise DataError(f"There is no column {name!r}. {hint}")


def missing_mask(values: pd.Series) -> Booleans:
    """Return where a column is null or blank.

    Text such as `NA` counts too in a column of numbers or of yes and no. Among words it may be a
    real label.
    """
    if values.dtype.kind in "biufmM":
        return np.asarray(pd.isna(values.array))
    codes, distinct = _factorized(values)
    texts = [as_text(value) for value in distinct]
    absent = _MARKERS.intersection(texts)
    if absent - {""} and all(np.isnan(as_truth(text)) for text in texts):
        absent &= {""}
    return np.array([*(text in absent for text in texts), True])[codes]


def no_value(values: pd.Series) -> Booleans:
    """Return where a column of numbers is blank, or says `Not Available` or the like."""
    if values.dtype.kind in "biufmM":
        return missing_mask(values)
    said = each_cell(values, lambda cell: bool(NO_VALUE.fullmatch(folded(cell))))
    return missing_mask(values) | (said == 1)


def complete_rows(
    gaps: Mapping[str, Booleans], missing: str, hint: str = ""
) -> tuple[Booleans, list[str]]:
    """Apply `missing=` to each column's missing-value mask. Return the rows to keep, and a note."""
    if missing not in ("error", "drop"):
        raise DataError(f'missing= must be "error" or "drop", not {missing!r}.')
    kept = ~np.logical_or.reduce(list(gaps.values()))
    if kept.all():
        return kept, []
    by_column = ", ".join(f"{gap.sum():,} in {name!r}" for name, gap in gaps.items() if gap.any())
    if not kept.any():
        raise DataError(f"Every row has a missing value ({by_column}), so nothing is left to fit.")
    share, lost = rows_among(~kept), np.flatnonzero(~kept)
    if missing == "error":
        raise DataError(
            f"Values are missing in {share} ({by_column}), at position {listed(lost)}. "
            f'Fill them in, or pass missing="drop" to leave those rows out. {hint}'.rstrip()
        )
    return kept, [f"Left out {share} for missing values ({by_column})."]


def each_cell(values: pd.Series, read: Callable[[Any], float]) -> Floats:
    """Return a new array of `read(cell)`, NaN where null. Numbers are taken as they are."""
    if values.dtype.kind in "biuf":
        return values.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
    codes, distinct = _factorized(values)
    return np.array([*map(read, distinct), np.nan])[codes]


def numbers(values: pd.Series, remedy: str = "Correct or blank those cells.") -> Floats:
    """Return a column as finite numbers, with NaN where it is missing."""
    result = each_cell(values, as_number)
    _refuse_unread(values, ~np.isfinite(result), "is not a finite number", remedy)
    return result


def binary(values: pd.Series, event: Any = None, no_event: Any = None) -> Floats:
    """Return a yes-or-no outcome as 1 and 0, with NaN where it is missing.

    Yes/no, true/false and 1/0 are read as meant. For other labels, `event` is the one that means 1.
    Where there are several others, `no_event` lists those that mean 0, and the rest are missing.
    """
    if event is None:
        if no_event is not None:
            raise DataError("no_event= goes with event=. Name the value that is the event too.")
        result = each_cell(values, as_truth)
        remedy = (
            "Name the value that is the event with event=. For counts give trials=, "
            'expected_events=, exposure= or family="poisson". For an estimate give its se= or '
            'interval=, and for a patient\'s measurement use link="identity".'
        )
        _refuse_unread(values, (result != 0) & (result != 1), "is not 0/1 or yes/no", remedy)
        return result
    codes, kinds = categories(values)
    is_event = _among(values.name, kinds, "event", [event])
    if no_event is None:
        is_other = ~is_event
        if len(others := kinds[is_other]) > 1:
            raise DataError(
                f"Besides the event, column {values.name!r} holds {listed(others, 10)}. An unknown "
                "outcome must not count as a good one, so list the values that mean no event, as "
                f'in no_event="{others[0]}". Any others are then missing.'
            )
    else:
        is_other = _among(values.name, kinds, "no_event", several(no_event))
        if (is_event & is_other).any():
            raise DataError(f"{event!r} is given both as event= and as no_event=. Choose one.")
    return np.append(np.select([is_event, is_other], [1.0, 0.0], np.nan), np.nan)[codes]


def several(values: Any) -> tuple[Any, ...]:
    """Return an argument that may be nothing, one value or a list of them as a tuple."""
    given = () if values is None else values if pd.api.types.is_list_like(values) else [values]
    return tuple(value.item() if isinstance(value, np.generic) else value for value in given)


def labels(values: pd.Series) -> Labels:
    """Return a column of ids. Integers stay integers, and text keeps its leading zeros.

    Ids that differ only in letter case may be one provider or two, so they are refused.
    """
    codes, distinct = _plain_values(values)
    if distinct and isinstance(distinct[0], str):
        spellings: dict[str, str] = {}
        for text in distinct:
            if (other := spellings.setdefault(folded(text), text)) != text:
                raise DataError(
                    f"Column {values.name!r} has ids that differ only in letter case or "
                    f"punctuation, such as {listed(sorted([other, text]))}. Spell them alike if "
                    "they are the same, and number them (pandas.factorize) if they are not."
                )
        if rounded := list(filter(_ROUNDED_BY_SPREADSHEET.fullmatch, distinct)):
            raise DataError(
                f"Column {values.name!r} has ids that a spreadsheet has rounded: "
                f"{listed(rounded)}. Export them again as text."
            )
    return _in_order(codes, distinct, key=str)


def categories(values: pd.Series) -> Labels:
    """Return a column of categories, each under its commonest spelling.

    They come in a pandas Categorical's own order, and otherwise alphabetically.
    """
    codes, distinct = _plain_values(values)
    if distinct and isinstance(distinct[0], str):
        uses: Counter[str] = Counter()
        for text, count in zip(distinct, np.bincount(codes + 1)[1:].tolist(), strict=True):
            uses[text] += count
        commonest = {folded(text): text for text in sorted(uses, key=lambda t: (uses[t], t))}
        distinct = [commonest[folded(text)] for text in distinct]
    codes, kinds = _in_order(codes, distinct, key=folded)
    if not _states_an_order(values.dtype):
        return Labels(codes, kinds)
    known = codes >= 0
    order = np.argsort(values.cat.codes[known].groupby(codes[known]).min().to_numpy())
    return Labels(np.append(np.argsort(order), -1)[codes], kinds[order])


def dates(values: pd.Series) -> NDArray[np.datetime64]:
    """Return a column of dates or times, with NaT where it is missing. Zoned times become UTC.

    Whether the day or the month comes first is read from the column as a whole. If the column
    cannot tell, that is an error.
    """
    if values.dtype.kind == "M":
        moments = pd.DatetimeIndex(pd.to_datetime(values, utc=True)).tz_localize(None)
        return moments.to_numpy(dtype="datetime64[us]", copy=True)
    codes, distinct = _factorized(values)
    texts = pd.Series([*map(as_text, distinct), ""], dtype="str", name=values.name)
    result = spelled_dates(texts).to_numpy(dtype="datetime64[us]")[codes]
    remedy = (
        "Write dates as 2024-01-31. Day numbers from a spreadsheet, SAS or Stata need "
        'pandas.to_datetime(unit="D", origin=).'
    )
    _refuse_unread(values, np.isnat(result), "is not a date", remedy)
    return result


def raw_labels(frame: pd.DataFrame, most: float = np.inf) -> dict[str, Labels]:
    """Return each column that has from two to `most` values, with those as they stand."""
    found = {}
    for name, cells in frame.items():
        with suppress(TypeError, NotImplementedError):  # a column of lists
            if cells.head(_FIRST_LOOK).nunique() <= most:
                found[str(name)] = Labels(*pd.factorize(cells))
    return {name: each for name, each in found.items() if 1 < len(each.values) <= most}


def match_ids(ids: pd.Series | pd.Index, known: pd.Series | pd.Index) -> tuple[Integers, list[str]]:
    """Return each id's position among the distinct ids `known` (-1 if absent), and a note.

    The number 7 matches the text "7". If ids fail to match only because one table has lost its
    leading zeros, that is an error.
    """
    codes, distinct = _factorized(ids)
    texts = [as_text(value) for value in distinct]
    position = {as_text(value): at for at, value in enumerate(known.tolist())}
    found = np.array([*(position.get(text, -1) for text in texts), -1])[codes]
    alone = sorted(set(texts).difference(position))
    if not alone:
        return found, []
    summary = (
        f"{len(alone):,} of {counted(len(set(texts)), 'id')} in {ids.name!r} found no partner in "
        f"the other table: {listed(alone)}."
    )
    unpadded = {text.lstrip("0"): text for text in position.keys() - set(texts)}
    if near := [text for text in alone if text.lstrip("0") in unpadded]:
        raise DataError(
            f"{summary} One table has lost its leading zeros, which explains {len(near):,} of "
            f"them ({near[0]!r} and {unpadded[near[0].lstrip('0')]!r}). Read both files with "
            "bayesprov.read_table, or restore the zeros with .astype(str).str.zfill(width)."
        )
    return found, [summary]


def _among(name: Any, kinds: pd.Index, argument: str, wanted: Sequence[Any]) -> Booleans:
    found = np.zeros(len(kinds), bool)
    for value in wanted:
        if not any(same := [_means_the_same(kind, value) for kind in kinds]):
            raise DataError(
                f"{argument}={value!r} never occurs in column {name!r}, which holds "
                f"{listed(kinds)}."
            )
        found |= same
    return found


def _means_the_same(first: Any, second: Any) -> bool:
    texts = folded(first), folded(second)
    # F and N both spell a no, but side by side they are codes, such as fatal and nonfatal.
    letters = all(len(text) == 1 and text.isalpha() for text in texts)
    return texts[0] == texts[1] or (not letters and as_truth(first) == as_truth(second))


def _states_an_order(dtype: Any) -> bool:
    """Tell a chosen order from the one of `astype("category")`, which puts "10" before "2"."""
    return isinstance(dtype, pd.CategoricalDtype) and bool(
        dtype.ordered or not dtype.categories.is_monotonic_increasing
    )


def _factorized(values: pd.Series | pd.Index) -> tuple[Integers, list[Any]]:
    try:
        codes, distinct = values.array.factorize()
    except (TypeError, NotImplementedError) as error:
        raise DataError(f"Column {values.name!r} must hold one plain value a cell.") from error
    return codes, distinct.to_numpy(dtype=object).tolist()


def _refuse_unread(values: pd.Series, unread: Booleans, problem: str, remedy: str) -> None:
    if unread.any():
        refuse(values, unread & ~no_value(values), problem, remedy)


def _plain_values(values: pd.Series) -> tuple[Integers, list[Any]]:
    """Factorize into values of one plain type. Two of them may be equal once tidied."""
    codes, distinct = _factorized(values)
    kind = pd.api.types.infer_dtype(distinct)
    if kind in ("boolean", "integer"):
        return codes, list(map(bool if kind == "boolean" else int, distinct))
    if kind in ("floating", "mixed-integer-float", "decimal"):
        if not all(float(value).is_integer() for value in distinct):
            return codes, [float(value) for value in distinct]
        if kind != "decimal" and max(map(abs, distinct)) > 2**53:
            raise DataError(
                f"Column {values.name!r} holds labels as floats too long to be exact, such as "
                f"{max(distinct)}. Read it as text."
            )
        return codes, [int(value) for value in distinct]
    texts = [as_text(value).removesuffix(" 00:00:00") for value in distinct]
    if not _MARKERS.isdisjoint(texts) and (absent := missing_mask(values) & (codes >= 0)).any():
        return _plain_values(values.mask(absent))
    return codes, texts


def _in_order(codes: Integers, distinct: list[Any], key: Callable[[str], str]) -> Labels:
    ordered = sorted(set(distinct))
    if ordered and isinstance(ordered[0], str):
        # Digits sort as numbers, so that a file and a DataFrame give the same order.
        ordered.sort(key=int if all(text.isdecimal() for text in ordered) else key)
    position = {value: at for at, value in enumerate(ordered)}
    return Labels(np.array([*map(position.get, distinct), -1])[codes], pd.Index(ordered))
