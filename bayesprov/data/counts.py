"""Read events out of trials, where a publisher may have hidden the small counts."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesprov.arrays import Booleans, Floats
from bayesprov.columns.spelling import as_number, folded
from bayesprov.columns.values import each_cell, missing_mask
from bayesprov.errors import DataError
from bayesprov.messages import counted, listed, refuse

_BELOW = re.compile(r"(?:<|(?:less|fewer) than|under) ?(\d+)")
_UP_TO = re.compile(r"(?:<=|\u2264|[01] ?(?:-|to)) ?(\d+)")
_FROM_ONE = re.compile(r"1 ?(?:-|to)")
_WORDS_OR_SIGNS = re.compile(r"(?!#|-?inf)\D+")  # but not a spreadsheet's #REF!


@dataclass(frozen=True, eq=False)
class Counts:
    """Two columns of counts. Each is NaN where it is missing or hidden."""

    cells: pd.Series  # the events as the user gave them
    events: Floats
    trials: Floats
    marked: Booleans  # where text such as "<11" stands for the events

    @classmethod
    def read(cls, events: pd.Series, trials: pd.Series) -> Self:
        """Check that both columns hold counts or markers, and that events fit within trials."""
        event_counts, marked = _whole_numbers(events)
        trial_counts, _ = _whole_numbers(trials)
        remedy = "Check that the two columns are not swapped, and that events are not percentages."
        refuse(events, event_counts > trial_counts, f"is above {trials.name!r}", remedy)
        return cls(events, event_counts, trial_counts, marked)

    def __getitem__(self, rows: Booleans) -> Self:
        return type(self)(self.cells[rows], self.events[rows], self.trials[rows], self.marked[rows])

    @property
    def hidden(self) -> Booleans:
        """Where the events are unknown although the denominator is known."""
        return np.isnan(self.events) & (self.trials > 0)

    def empty(self, suppressed_below: int | None) -> Booleans:
        """Return where a cell says nothing about its rate."""
        return ~(self.trials > 0) | (self.hidden & (suppressed_below is None))

    def check_suppression(self, below: int | None) -> None:
        """Refuse markers without a threshold, and a threshold that the table contradicts."""
        if below is None:
            refuse(
                self.cells,
                self.marked & self.hidden,
                "hides a count beside a known denominator",
                "Leaving small counts out would bias the rates upward. Say which counts are "
                "hidden, for example with suppressed_below=11, and they are treated as censored.",
            )
            return
        if not isinstance(below, int | np.integer) or below < 2:
            raise DataError(f"suppressed_below= must be a whole number from 2 up, not {below!r}.")
        remedy = "Set it to the smallest count above zero that the publisher would show."
        problem = f"contradicts suppressed_below={below}"
        refuse(self.cells, (self.events > 0) & (self.events < below), problem, remedy)
        if self.marked.any():
            stated = each_cell(self.cells, _stated_threshold)
            refuse(self.cells, self.hidden & (stated > 0) & (stated != below), problem, remedy)

    def bounds(self, below: int | None) -> tuple[Floats, Floats, Floats, list[str]]:
        """Return the lowest and highest possible events, the trials, and notes on both."""
        empty = self.empty(below)
        trials = np.where(empty, 0.0, self.trials)
        lowest = np.where(empty, 0.0, self.events)
        highest = lowest.copy()
        notes = []
        if below is not None and (censored := self.hidden).any():
            markers = sorted(set(self.cells[censored & self.marked]), key=str)
            from_one = any(_FROM_ONE.match(folded(marker)) for marker in markers)
            least = int(from_one or ((self.events == 0) & ~empty).any())  # zeros are not hidden
            lowest[censored], highest[censored] = least, np.minimum(below - 1, trials[censored])
            notes.append(
                f"{counted(int(censored.sum()), 'hidden count')} "
                f"({listed(markers) if markers else 'blank'}) taken as censored: "
                f"from {least} to {below - 1} events, and at most the denominator."
            )
        no_events, no_trials = np.isnan(self.events), np.isnan(self.trials)
        reasons = {
            "hidden or missing along with the denominator": no_events & no_trials,
            "with events but no denominator": ~no_events & no_trials,
            "with a denominator but no count (if small counts are hidden, give "
            "suppressed_below=)": self.hidden & empty,
            "with no cases": self.trials == 0,
        }
        notes += [
            f"{counted(int(rows.sum()), 'cell')} {reason}: imputed from the model alone."
            for reason, rows in reasons.items()
            if rows.any()
        ]
        return lowest, highest, trials, notes


def _whole_numbers(cells: pd.Series) -> tuple[Floats, Booleans]:
    values = each_cell(cells, as_number)
    marked = np.isnan(values) & ~missing_mask(cells)
    if marked.any():
        remedy = "Correct those cells. Mark a hidden count with words or signs, such as * or <11."
        unknown = marked & np.isnan(each_cell(cells, _stated_threshold))
        refuse(cells, unknown, "is not a count", remedy)
    whole = values.round() + 0.0  # the sum turns -0.0 into 0.0
    # A count that was computed as rate times cases is whole only up to rounding error.
    inexact = ~np.isclose(values, whole, rtol=1e-7, atol=1e-4, equal_nan=True)
    remedy = "Give counts, not rates or percentages."
    refuse(cells, inexact | np.isinf(values), "is not a whole number", remedy)
    refuse(cells, whole < 0, "is negative", "If that is a code for a missing count, blank it.")
    return whole, marked


def _stated_threshold(cell: Any) -> float:
    """Return 11 for "<11" or "1-10", 0 for a marker without a number, and NaN for no marker."""
    text = folded(cell)
    if match := _BELOW.fullmatch(text):
        return int(match[1])
    if match := _UP_TO.fullmatch(text):
        return int(match[1]) + 1
    return 0 if _WORDS_OR_SIGNS.fullmatch(text) else np.nan
