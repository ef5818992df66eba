"""Check the numbers and choices that a call is given."""

import numbers
from collections.abc import Collection

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayesprov.errors import DataError


def whole(name: str, value: object, least: int) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or int(value) < least:
        raise DataError(f"`{name}` must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def one_of(name: str, value: object, choices: Collection[object]) -> None:
    if not any(np.isscalar(value) and value == choice for choice in choices):
        raise DataError(f"`{name}` must be one of {list(choices)}, not {value!r}.")


def numbers_within(
    name: str, value: ArrayLike, least: float = -np.inf, most: float = np.inf
) -> NDArray[np.float64]:
    """Return finite numbers of any shape as an array."""
    try:
        values = np.array(value, float)
    except (TypeError, ValueError):
        raise DataError(f"`{name}` must hold numbers, not {value!r}.") from None
    wrong = values[~(np.isfinite(values) & (values >= least) & (values <= most))]
    if wrong.size:
        bounds = "finite" if least == -np.inf else f"finite and at least {least:g}"
        bounds = bounds if most == np.inf else f"between {least:g} and {most:g}"
        raise DataError(f"`{name}` must be {bounds}, but it holds {wrong[:5].tolist()}.")
    return values


def finite(name: str, value: ArrayLike, count: int, least: float = -np.inf) -> NDArray[np.float64]:
    """Return `count` finite numbers, from that many or from one for all."""
    values = numbers_within(name, value, least)
    if values.shape not in ((), (count,)):
        wanted = "one number" if count == 1 else f"one number or {count}"
        raise DataError(f"`{name}` must be {wanted}, not {value!r}.")
    return np.full(count, values)


def correlation_matrix(value: ArrayLike, size: int) -> NDArray[np.float64]:
    """Return a correlation matrix, from one or from the number that all pairs share."""
    matrix = numbers_within("correlation", value, -1, 1)
    if matrix.ndim == 0:
        matrix = np.where(np.eye(size), 1.0, matrix)
    if matrix.shape != (size, size):
        raise DataError(f"`correlation` must be a number or {size} by {size}, not {matrix.shape}.")
    shaped = np.allclose(matrix, matrix.T) and np.allclose(np.diag(matrix), 1)
    if not shaped or np.linalg.eigvalsh(matrix)[0] < -1e-9:
        raise DataError(
            f"No {size} effects can have that `correlation`. Its matrix must be symmetric and "
            "positive semidefinite, with 1 on the diagonal."
        )
    return matrix
