"""Turn a rounded percentage of known trials into every count that rounds to it."""

import numpy as np
import pandas as pd

from bayesprov.arrays import Booleans, Floats, Integers
from bayesprov.messages import refuse

_MOST_DECIMALS = 5
_MOST_MISFITS = 0.25  # of an indicator's rows; samples and late corrections explain a few


def counts_behind(
    cells: pd.Series, percent: Floats, trials: Floats, batch: Integers
) -> tuple[Floats, Floats, dict[tuple[str, str], Booleans]]:
    """Return the least and most events, and remarks.

    A batch is one stratum in one period. Its rows are taken to be rounded alike.
    """
    remedy = "Give a measure that is no percentage, such as minutes, as an estimate."
    refuse(cells, (percent < 0) | (percent > 100), "is not from 0 to 100", remedy)
    decimals = np.zeros(batch.max() + 1)
    for places in range(_MOST_DECIMALS):
        finer = np.abs(percent - percent.round(places)) > 2e-7 * percent  # float32 is that exact
        decimals[batch[finer]] = places + 1
    # Both ends belong to the range, since publishers round a tie in either direction.
    half = 0.5 * 10.0 ** -decimals[batch] + 2e-7 * percent
    least = np.maximum(np.ceil((percent - half) * trials / 100 - 1e-9), 0) + 0.0
    most = np.minimum(np.floor((percent + half) * trials / 100 + 1e-9), trials)
    misfit = least > most
    misfits = np.bincount(batch, misfit)
    common = (misfits > _MOST_MISFITS * np.bincount(batch, ~np.isnan(least))) & (misfits > 2)
    remedy = (
        "If these rates are adjusted or shrunken, give them as estimates, with se= or interval=. "
        "If they run from 0 to 1, multiply them by 100."
    )
    refuse(cells, misfit & common[batch], "is no count's percentage of its trials", remedy)
    least[misfit] = most[misfit] = (percent * trials / 100)[misfit].round()
    remarks = {
        ("rounded percentage", "taken as every count that rounds to it."): most > least,
        ("percentage", "that no count rounds to: taken as the nearest count."): misfit,
    }
    return least, most, remarks
