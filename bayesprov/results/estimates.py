"""Summarise draws as the four columns that every estimate has, and their Monte Carlo error."""

import numbers

import numpy as np
import pandas as pd

from bayesprov.arrays import Floats
from bayesprov.errors import DataError
from bayesprov.threads import parts

_CHUNK_VALUES, _BATCHES = 1_000_000, 32


def check_ci_prob(ci_prob: float) -> None:
    if not (isinstance(ci_prob, numbers.Real) and 0 < ci_prob < 1):
        raise DataError(f"`ci_prob` must lie between 0 and 1, such as 0.95, not {ci_prob!r}.")


def estimates(draws: Floats, ci_prob: float = 0.95) -> pd.DataFrame:
    """Return `mean`, `sd`, `lower` and `upper`, with a row for each value in one draw.

    The first axis of `draws` is the draw. The others are flattened in C order.
    """
    check_ci_prob(ci_prob)
    draws = draws.reshape(len(draws), int(np.prod(draws.shape[1:])))
    table = np.empty((draws.shape[1], 4))
    places = (len(draws) - 1) * np.array([1 - ci_prob, 1 + ci_prob]) / 2
    for part in parts(len(table), _CHUNK_VALUES // len(draws)):
        # A vectorised sort first is several times quicker than leaving quantiles to partition.
        ordered = np.array(draws[:, part].T, order="C")
        ordered.sort(axis=1)
        ordered = ordered.astype(float, copy=False)
        table[part, 0], table[part, 1] = ordered.mean(axis=1), ordered.std(axis=1, ddof=1)
        below, above = (ordered[:, end(places).astype(int)] for end in (np.floor, np.ceil))
        table[part, 2:] = below + places % 1 * (above - below)
    table[np.isnan(table[:, 0])] = np.nan
    return pd.DataFrame(table, columns=["mean", "sd", "lower", "upper"])


def tabulate(labels: pd.DataFrame, draws: Floats, ci_prob: float) -> pd.DataFrame:
    """Set the estimates beside their labels, row for row."""
    return pd.concat([labels.reset_index(drop=True), estimates(draws, ci_prob)], axis=1)


def mean_and_error(draws: Floats) -> tuple[Floats, Floats]:
    """Return the mean over the first axis, which joins the chains, and its standard error.

    The error comes from batch means, and is never put below that of independent draws. ArviZ's
    spectral estimate takes a hundred times as long, which matters with 400,000 cells.
    """
    flat = draws.reshape(len(draws), -1)
    mean, variance = np.empty((2, flat.shape[1]))
    starts = np.unique(np.arange(_BATCHES) * len(flat) // _BATCHES)
    sizes = np.diff(starts, append=len(flat))
    for part in parts(len(mean), _CHUNK_VALUES // len(flat)):
        values = flat[:, part].astype(float)
        mean[part] = values.mean(axis=0)
        values -= mean[part]
        batched = (1 / sizes) @ np.add.reduceat(values, starts) ** 2 / (len(starts) - 1)
        variance[part] = np.maximum(batched, np.einsum("dc,dc->c", values, values) / len(flat))
    return mean.reshape(draws.shape[1:]), np.sqrt(variance / len(flat)).reshape(draws.shape[1:])
