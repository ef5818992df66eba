"""Read dates from text without guessing which number is the month."""

import pandas as pd

from bayesprov.errors import DataError
from bayesprov.messages import listed

_YEAR_FIRST = r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|(?:19|20)\d{6}$"
_YEAR_LAST = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4})\b"
_MONTH_NAME = r"(?i)\d{1,2}\W?[a-z]{3,9}\W{0,2}\d{2}|[a-z]{3,9}\W+\d{1,2}\W+\d{4}"
_BEFORE_YEAR = r"^(\d{1,2}(?:[-/.]\d{1,2}[-/.]|\W?[A-Za-z]{3,9}\W{0,2}))"
_UTC_OFFSET = r":\d\d(?:\.\d+)? ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)$"
_BEFORE_OFFSET = r"(:\d\d(?:\.\d+)?) ?[-+]\d\d(?::?\d\d)?\s*$"


def spelled_dates(texts: pd.Series) -> pd.Series:
    """Return the date that each text spells, else NaT. Times with an offset become UTC."""
    texts = _year_moved_first(_with_centuries(texts))
    texts = texts.where(texts.str.match(_YEAR_FIRST) | texts.str.match(_MONTH_NAME))
    timed = texts[texts.str.contains(":")]
    zoned = timed.str.contains(_UTC_OFFSET)
    if zoned.any() and not zoned.all():
        raise DataError(
            f"Column {texts.name!r} has times with a UTC offset ({listed(timed[zoned], 2)}) and "
            f"without one ({listed(timed[~zoned], 2)}). Give all of them one, or none."
        )
    parsed = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
    # The general parser is a hundred times slower, so it sees only what is left.
    left = parsed.isna() & texts.notna()
    if left.any():
        rest = pd.to_datetime(texts[left], format="mixed", errors="coerce", utc=True)
        parsed[left] = rest.dt.as_unit("us")
    return parsed.dt.tz_localize(None)


def local_times(cells: pd.Series) -> pd.Series:
    """Return a column without its time zone or UTC offsets, and so as the local clock read."""
    if cells.dtype.kind == "M":
        return cells.dt.tz_localize(None)
    if cells.dtype.kind in "biuf":
        return cells
    return cells.astype("str").str.replace(_BEFORE_OFFSET, r"\1", regex=True)


def _with_centuries(texts: pd.Series) -> pd.Series:
    """Follow POSIX, where 69 to 99 are in the 1900s. The parser would go by today's date."""
    if not texts.str.match(_BEFORE_YEAR + r"\d\d\b").any():
        return texts
    texts = texts.str.replace(_BEFORE_YEAR + r"(69|[7-9]\d)\b", r"\g<1>19\2", regex=True)
    return texts.str.replace(_BEFORE_YEAR + r"(\d\d)\b", r"\g<1>20\2", regex=True)


def _year_moved_first(texts: pd.Series) -> pd.Series:
    year_last = texts[texts.str.match(_YEAR_LAST)]
    if year_last.empty:
        return texts
    dayfirst = _day_comes_first(year_last)
    return texts.str.replace(_YEAR_LAST, r"\3-\2-\1" if dayfirst else r"\3-\1-\2", regex=True)


def _day_comes_first(texts: pd.Series) -> bool:
    parts = texts.str.extract(_YEAR_LAST).astype(int)
    day_first, month_first = texts[parts[0] > 12], texts[parts[1] > 12]
    remedy = "Write them as 2024-01-31, or convert the column with pandas.to_datetime(format=)."
    if len(day_first) and len(month_first):
        raise DataError(
            f"Column {texts.name!r} has dates with the day first ({listed(day_first, 2)}) and "
            f"with the month first ({listed(month_first, 2)}). {remedy}"
        )
    if len(day_first) or len(month_first):
        return len(day_first) > 0
    # Wherever dates are written with points, the day comes first.
    if texts.str.match(r"\d+\.").all() or (parts[0] == parts[1]).all():
        return True
    raise DataError(
        f"Column {texts.name!r} has dates that could have the day or the month first: "
        f"{listed(texts, 3)}. {remedy}"
    )
