"""What a row loses when its counts are hidden.

A shrunken rate with its cases gives the count back, and its precision gives the cases. So a hidden
row keeps only its labels, its verdicts and perhaps a rounded estimate.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd

from bayesprov.arrays import Booleans, Floats
from bayesprov.reporting.columns import COUNTS, ESTIMATES, LABELS, MEANINGS, entry_for

_DIGITS = 2
_WHOLE = ["cases", "events", "trials", "fewest_cases", "most_cases"]


def withhold(
    table: pd.DataFrame,
    hidden: Booleans | None = None,
    *,
    ids: Collection[str] = (),
    summed: Booleans | None = None,
    rounded: bool = False,
) -> pd.DataFrame:
    """Return a table's known columns, blank where they would tell a count, and `hidden`.

    Parameters
    ----------
    hidden
        The rows whose counts are hidden. A table of the whole population has none.
    ids
        The user's own columns, which stay as they are.
    summed
        The rows that add up a hidden count with others. They lose only their counts.
    rounded
        Whether a hidden row keeps its estimates, to two digits.
    """
    table = table[[name for name in table if name in ids or entry_for(name) in MEANINGS]]
    if hidden is None:
        return table
    summed = hidden if summed is None else summed | hidden
    for name in table.columns.difference([*ids, *LABELS]):
        other = coarse(table[name].to_numpy(float)) if rounded and name in ESTIMATES else np.nan
        table[name] = table[name].mask(summed if entry_for(name) in COUNTS else hidden, other)
    if "own_counts" in table:  # the findings name those far out, and the rest would bound a count
        table["own_counts"] = table["own_counts"].mask(hidden & ~far_out(table))
    return table.assign(hidden=summed)


def coarse(values: Floats) -> Floats:
    return np.reshape([float(f"{value:.{_DIGITS}g}") for value in values.ravel()], values.shape)


def far_out(table: pd.DataFrame) -> Booleans:
    """Mark the rows whose own counts lie beyond the 99.8% limits."""
    return table["own_counts"].isin(["far above", "far below"]).to_numpy()


def whole_counts(table: pd.DataFrame) -> pd.DataFrame:
    """Give counts an integer type, which blanks would otherwise cost them."""
    names = table.select_dtypes(float).columns.intersection(_WHOLE)
    return table.astype({name: "Int64" for name in names if (table[name].dropna() % 1 == 0).all()})
