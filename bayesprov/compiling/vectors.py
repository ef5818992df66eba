"""Loops over contiguous arrays of any shape. They compile far faster than array expressions."""

from typing import Any

from numpy.typing import NDArray

from bayesprov.arrays import Floats
from bayesprov.compiling.kernel import kernel


@kernel
def fill(out: Floats, value: float) -> None:
    for i in range(out.size):
        out.flat[i] = value


@kernel
def copy(out: Floats, source: Floats) -> None:
    for i in range(out.size):
        out.flat[i] = source.flat[i]


@kernel
def add_scaled(out: Floats, scale: float, source: NDArray[Any]) -> None:
    for i in range(out.size):
        out.flat[i] += scale * source.flat[i]


@kernel
def dot(left: Floats, right: NDArray[Any]) -> float:
    total = 0.0
    for i in range(left.size):
        total += left.flat[i] * right.flat[i]
    return total


@kernel
def summed(values: NDArray[Any]) -> float:
    total = 0.0
    for i in range(values.size):
        total += values.flat[i]
    return total
