"""Summarise draws as the four columns that every estimate has."""

import numbers

import numpy as np
import pandas as pd

from bayesprov.arrays import Floats
from bayesprov.errors import DataError

_CHUNK_VALUES = 1_000_000


def check_ci_prob(ci_prob: float) -> None:
    if not (isinstance(ci_prob, numbers.Real) and 0 < ci_prob < 1):
        raise DataError(f"`ci_prob` must lie between 0 and 1, such as 0.95, not {ci_prob!r}.")


def estimates(draws: Floats, ci_prob: float = 0.95) -> pd.DataFrame:
    """Return `mean`, `sd`, `lower` and `upper`, with a row for each value in one draw.

    The first axis of `draws` is the draw. The others are flattened in C order.
    """
    from arviz_stats.base import array_stats

    check_ci_prob(ci_prob)
    draws = draws.reshape(len(draws), int(np.prod(draws.shape[1:])))
    table = np.empty((draws.shape[1], 4))
    step = max(_CHUNK_VALUES // len(draws), 1)
    for start in range(0, draws.shape[1], step):
        part = slice(start, start + step)
        # A vectorised sort first is several times quicker than leaving quantiles to partition.
        ordered = np.array(draws[:, part].T, order="C")
        ordered.sort(axis=1)
        ordered = ordered.astype(float, copy=False)
        table[part, 0], table[part, 1] = ordered.mean(axis=1), ordered.std(axis=1, ddof=1)
        tails = [(1 - ci_prob) / 2, (1 + ci_prob) / 2]
        table[part, 2:] = array_stats.quantile(ordered, tails, axis=-1)
    return pd.DataFrame(table, columns=["mean", "sd", "lower", "upper"])


def tabulate(labels: pd.DataFrame, draws: Floats, ci_prob: float) -> pd.DataFrame:
    """Set the estimates beside their labels, row for row."""
    return pd.concat([labels.reset_index(drop=True), estimates(draws, ci_prob)], axis=1)
