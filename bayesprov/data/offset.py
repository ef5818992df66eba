"""Turn a column of expected values into an offset."""

import numpy as np
import pandas as pd

from bayesprov.arrays import Floats, Integers
from bayesprov.columns.spelling import as_number
from bayesprov.columns.values import each_cell, numbers
from bayesprov.data.design import Link
from bayesprov.families.links import apply_link
from bayesprov.messages import counted, refuse


def offset_from(
    cells: pd.Series, link: Link, is_rate: bool, trials: Floats, stratum: Integers
) -> tuple[Floats, list[str]]:
    """Return the expected values on the scale of the link."""
    empty = trials == 0
    values = np.where(empty, each_cell(cells, as_number), numbers(cells.mask(empty)))
    if not is_rate:
        return values, []
    remedy = "Divide percentages by 100, and expected counts by the number of cases."
    refuse(cells, values > 1, "must be a probability but is above 1", remedy)
    usable = (values >= 0) if link == "identity" else (values > 0) & (values < 1)
    remedy = "Give the unrounded probabilities, or leave those rows out."
    refuse(cells, ~usable & ~empty, "is not strictly between 0 and 1", remedy)
    notes = []
    if not usable.all():
        # An offset of zero would impute these cells around a rate of one half.
        weighted = np.where(empty, 0, values) * trials
        cases = np.bincount(stratum, trials)
        typical = np.full(len(cases), weighted.sum() / trials.sum())
        np.divide(np.bincount(stratum, weighted), cases, out=typical, where=cases > 0)
        values = np.where(usable, values, typical[stratum])
        notes.append(
            f"{counted(int((~usable).sum()), 'imputed cell')} with no {cells.name!r} took the "
            "average of the same stratum's cases."
        )
    return apply_link(link, values), notes
