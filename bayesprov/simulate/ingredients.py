"""What the simulated tables share."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike

from bayesprov.arguments import finite, numbers_within, one_of, whole
from bayesprov.arrays import Floats
from bayesprov.errors import DataError
from bayesprov.families.catalogue import FAMILIES
from bayesprov.families.family import Family

type Periods = int | Sequence[float]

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


def times_of(argument: str, periods: Periods, name: str) -> pd.Index:
    """Return the periods' labels, which are their times, from them or from how many there are."""
    if not np.iterable(periods):
        return pd.RangeIndex(1, whole(argument, periods, 1) + 1, name=name)
    times = numbers_within(argument, periods)
    if times.ndim != 1 or not times.size or (np.diff(times) <= 0).any():
        raise DataError(f"`{argument}` must be a count or rising numbers, not {periods!r}.")
    return pd.Index(periods, name=name)


def by_period(
    argument: str, value: ArrayLike, times: pd.Index, names: pd.Index
) -> pd.Series | pd.DataFrame:
    """Label one number, one for each name, or a table of periods by names."""
    values = numbers_within(argument, value)
    if values.shape == (len(times), len(names)):
        return pd.DataFrame(values, times, names)
    return pd.Series(finite(argument, value, len(names)), names)


def drifting_normals(
    rng: Generator, matrix: Floats, count: int, times: pd.Index, persistence: float
) -> Floats:
    """Return periods by units by strata, correlated by `matrix` and by persistence ** lag."""
    # The symmetric root is unique, and allows a correlation of 1.
    values, vectors = np.linalg.eigh(matrix)

    def fresh() -> Floats:
        normals = rng.standard_normal((count, len(matrix)))
        return normals @ (vectors * values.clip(0) ** 0.5) @ vectors.T

    course = [fresh()]
    for kept in persistence ** np.diff(times):
        last = course[-1]
        course.append(last if kept == 1 else kept * last + (1 - kept**2) ** 0.5 * fresh())
    return np.array(course)


def share(name: str, value: ArrayLike) -> float:
    return numbers_within(name, finite(name, value, 1), 0, 1).item()


def unit_table(values: Floats, times: pd.Index, ids: pd.Index, names: pd.Index) -> pd.DataFrame:
    """Label periods by units by strata. The index has the period first, if there are several."""
    index = ids if len(values) == 1 else pd.MultiIndex.from_product([times, ids])
    return pd.DataFrame(values.reshape(-1, len(names)), index, names)


def family_named(name: str, link: Any, choices: Mapping[str, Sequence[str]]) -> Family:
    """Return a family among `choices`, which lists each one's links with its default first."""
    one_of("family", name, choices)
    one_of("link", link := link or choices[name][0], choices[name])
    return FAMILIES[name](link)
