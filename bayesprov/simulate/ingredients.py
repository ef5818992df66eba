"""What the simulated tables share."""

import numbers
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.random import Generator

from bayesprov.arguments import finite, whole
from bayesprov.arrays import Floats
from bayesprov.errors import DataError

_MOST_VALUES = 1_000_000_000


def generator(seed: int | None) -> Generator:
    return np.random.default_rng(None if seed is None else whole("seed", seed, 0))


def require_room(values: int) -> None:
    if values > _MOST_VALUES:
        raise DataError(
            f"That is {values:,} values, over the limit of {_MOST_VALUES:,}. Ask for fewer."
        )


def numbered(name: str, count: int, digits: int = 1, prefix: str | None = None) -> pd.Index:
    """Return labels that sort in their own order."""
    prefix, digits = prefix or name[:1].upper(), max(digits, len(str(count)))
    return pd.Index([f"{prefix}{number:0{digits}}" for number in range(1, count + 1)], name=name)


def coefficients_of(covariates: int | Sequence[float], draw: Callable[[int], Floats]) -> pd.Series:
    if isinstance(covariates, numbers.Number):
        values = draw(whole("covariates", covariates, 0))
    else:
        values = finite("covariates", covariates, np.size(covariates))
    return pd.Series(values, pd.Index([f"x{k + 1}" for k in range(len(values))], name="term"))


def correlated_normals(rng: Generator, matrix: Floats, count: int) -> Floats:
    """Draw through the symmetric root, which is unique and allows a correlation of 1."""
    values, vectors = np.linalg.eigh(matrix)
    return rng.standard_normal((count, len(matrix))) @ (vectors * values.clip(0) ** 0.5) @ vectors.T
