"""Branch-free exp and log. A loop over them vectorises, which one over libm's does not."""

import math

import numpy as np

from bayesprov.compiling.kernel import scalar

type Polynomial = tuple[tuple[float, float], ...]


def paired(coefficients: list[float]) -> Polynomial:
    """Pair an even number of ascending coefficients as (even, odd), highest power first."""
    return tuple(zip(coefficients[-2::-2], coefficients[::-2], strict=True))


_LOG_2 = math.log(2)
_EXP_SERIES = paired([1 / math.factorial(power) for power in range(14)])
_ATANH_SERIES = paired([2 / (2 * power + 1) for power in range(10)])
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@scalar
def polynomial(coefficients: Polynomial, x: float) -> float:
    """Apply Horner's rule to the even and odd powers apart, which halves its latency."""
    square, even, odd = x * x, 0.0, 0.0
    for even_coefficient, odd_coefficient in coefficients:
        even = even * square + even_coefficient
        odd = odd * square + odd_coefficient
    return even + x * odd


@scalar
def decay(x: float) -> float:
    """Return exp(-x) for x >= 0, as 2^k exp(r) with |r| <= log(2) / 2."""
    x = -x if x < 700.0 else -700.0  # beyond this the result is nothing beside 1
    twos = np.floor(x * (1 / _LOG_2) + 0.5)
    power_of_two = np.int64((np.int64(np.int32(twos)) + 1023) << 52).view(np.float64)
    return polynomial(_EXP_SERIES, x - twos * _LOG_2) * power_of_two


@scalar
def log(x: float) -> float:
    """Return log(x) for x > 0, as k log(2) + 2 atanh((m - 1) / (m + 1)) with m near 1."""
    bits = np.float64(x).view(np.int64)
    twos = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (twos << 52)).view(np.float64)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return np.int32(twos) * _LOG_2 + ratio * polynomial(_ATANH_SERIES, ratio * ratio)
