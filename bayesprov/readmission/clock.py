"""Read a cohort's times on one scale, and find when its record of admissions ends."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from bayesprov.arrays import Floats
from bayesprov.columns.date_spelling import local_times
from bayesprov.columns.spelling import as_number
from bayesprov.columns.values import dates, each_cell, missing_mask, numbers
from bayesprov.errors import DataError
from bayesprov.messages import counted, listed

HOUR, DAY = 3600, 86_400
_LARGEST_DAY_NUMBER = 100_000  # beyond it a number is a date such as 20240131, or is not in days
_LULL = 3 * DAY  # a long weekend without admissions does not end the record


@dataclass(frozen=True)
class Clock:
    """How the times of one table are compared. They are read as seconds, with NaN for a blank."""

    day_numbers: bool
    whole_days: bool = False

    @classmethod
    def of(cls, admitted: pd.Series, discharged: pd.Series) -> tuple[Self, list[Floats]]:
        """Go by whole days unless both columns have times of day. Return their `local` too."""
        clock = cls(_are_day_numbers(_sample(admitted)))
        local = [clock.local(cells) for cells in (admitted, discharged)]
        return cls(clock.day_numbers, whole_days=not all(map(_has_times, local))), local

    def read(self, cells: pd.Series, local: Floats | None = None) -> Floats:
        """Return the times to compare. Given their `local`, text is seldom parsed again."""
        local = self.local(cells) if local is None else local
        if self.whole_days:
            return whole_days(local)
        return local if local_times(cells).equals(cells) else self._seconds(cells)

    def local(self, cells: pd.Series) -> Floats:
        """Return the times on the hospital's own clock, which decides the date."""
        return self._seconds(local_times(cells))

    def _seconds(self, cells: pd.Series) -> Floats:
        if (sample := _sample(cells)).empty:
            return np.full(len(cells), np.nan)
        if _are_day_numbers(sample) != self.day_numbers:
            kind = "day numbers" if self.day_numbers else "dates"
            raise DataError(
                f"The admissions are {kind}, but {cells.name!r} holds {listed(sample, 2)}. "
                "Give all of the cohort's times as dates, or all as day numbers."
            )
        if self.day_numbers:
            return np.round(numbers(cells) * DAY)
        return (dates(cells) - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def whole_days(times: Floats) -> Floats:
    return np.floor(times / DAY) * DAY


def date_of(time: float) -> str:
    return str(np.datetime64(int(time // DAY), "D"))


def end_of_record(admitted: Floats) -> float:
    """Return the last admission, if admissions run up to it at their usual rate.

    The usual gap between admissions is that of their middle half. Each run of the latest ones is
    compared with twice that gap, by the F test for two Poisson processes.
    """
    times = np.sort(admitted)
    low, high = (len(times) - 1) // 4, 3 * (len(times) - 1) // 4
    remedy = "Give the last day on which an admission would have been recorded as follow_up_until=."
    if low == high:
        raise DataError(f"There are too few admissions to tell when their record ends. {remedy}")
    allowed = 2 * max(times[high] - times[low], DAY) / (high - low)
    spans = np.maximum(times[-1] - times[high:-1][::-1] - _LULL, 0)
    counts = np.arange(1, len(spans) + 1)
    if (fdtrc(2 * counts, 2 * (high - low), spans / counts / allowed) < 0.01).any():
        late = int(counts[np.argmax(spans - counts * allowed)])
        raise DataError(
            f"Admissions thin out after {date_of(times[-1 - late])}, with only "
            f"{counted(late, 'more admission')} up to {date_of(times[-1])}, so the end of "
            f"follow-up is unclear. A date may be mistyped. {remedy} Where each patient's dates "
            "are shifted, name a column of such days."
        )
    return float(times[-1])


def _sample(cells: pd.Series) -> pd.Series:
    """Return the first distinct values that are not blank."""
    distinct = cells.drop_duplicates().head(1000)
    return distinct[~missing_mask(distinct)]


def _are_day_numbers(sample: pd.Series) -> bool:
    """Go by most of them, so that a stray cell is refused as what it is."""
    if sample.dtype.kind in "Mm":
        return False
    values = each_cell(sample, as_number)
    return bool((np.abs(values) < _LARGEST_DAY_NUMBER).sum() > len(values) / 2)


def _has_times(times: Floats) -> bool:
    """A date alone reads as midnight, so far too many midnights mean that rows lack a time."""
    of_day = times[~np.isnan(times)] % DAY
    _, others = np.unique(of_day[of_day > 0], return_counts=True)
    return len(others) > 0 and bool((of_day == 0).sum() <= 2 * others.max() + 10)
