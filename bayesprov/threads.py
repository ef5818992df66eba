"""Work through draws or rows in parts, on threads. No result depends on the number of cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from joblib import cpu_count

from bayesprov.arrays import Floats
from bayesprov.blas import one_blas_thread

DRAWS_PER_PART = 64
_MOST_THREADS = 8  # each holds a few arrays of cells by `DRAWS_PER_PART`


def parts(count: int, size: int = DRAWS_PER_PART) -> list[slice]:
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def on_threads[T](work: Callable[[slice], T], slices: Sequence[slice]) -> list[T]:
    """Return the result of each part, in order."""
    with (
        one_blas_thread(),
        ThreadPoolExecutor(min(cpu_count(), _MOST_THREADS)) as pool,
    ):
        return list(pool.map(work, slices))


def gathered(work: Callable[[slice], Floats], draws: int, dtype: type = np.float32) -> Floats:
    """Join results whose last axis is a part of the draws, with the draws as the first axis."""
    out: Floats = np.empty((draws, *work(slice(0, 1)).shape[:-1]), dtype)

    def record(part: slice) -> None:
        out[part] = np.moveaxis(work(part), -1, 0)

    on_threads(record, parts(draws))
    return out


class Moments:
    """Gathers the mean and SD over the draws of values that come a part of the draws at a time."""

    def __init__(self) -> None:
        self._parts: dict[int, tuple[int, Floats, Floats]] = {}

    def add(self, draws: slice, values: Floats) -> None:
        """The draws lie along the last axis. A part replaces an earlier one with the same start."""
        self._parts[draws.start] = values.shape[-1], values.mean(axis=-1), values.var(axis=-1)

    def mean_and_sd(self) -> Floats:
        sizes, means, variances = zip(*map(self._parts.get, sorted(self._parts)), strict=True)
        mean = np.average(means, axis=0, weights=sizes)
        variance = np.average(np.add(variances, (means - mean) ** 2), axis=0, weights=sizes)
        return np.array([mean, np.sqrt(variance)])
