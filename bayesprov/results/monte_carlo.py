"""The Monte Carlo error of very many posterior means at once."""

import numpy as np

from bayesprov.arrays import Floats

_BATCHES = 32
_CHUNK_VALUES = 1_000_000


def mean_and_error(draws: Floats) -> tuple[Floats, Floats]:
    """Return the mean over the first axis, which joins the chains, and its standard error.

    The error comes from batch means, and is never put below that of independent draws. ArviZ's
    spectral estimate takes a hundred times as long, which matters with 400,000 cells.
    """
    flat = draws.reshape(len(draws), -1)
    mean, variance = np.empty((2, flat.shape[1]))
    starts = np.unique(np.arange(_BATCHES) * len(flat) // _BATCHES)
    sizes, step = np.diff(starts, append=len(flat)), max(_CHUNK_VALUES // len(flat), 1)
    for start in range(0, flat.shape[1], step):
        part = slice(start, start + step)
        values = flat[:, part].astype(float)
        mean[part] = values.mean(axis=0)
        values -= mean[part]
        batched = (1 / sizes) @ np.add.reduceat(values, starts) ** 2 / (len(starts) - 1)
        variance[part] = np.maximum(batched, np.einsum("dc,dc->c", values, values) / len(flat))
    return mean.reshape(draws.shape[1:]), np.sqrt(variance / len(flat)).reshape(draws.shape[1:])
