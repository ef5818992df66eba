"""A residual SD, or a negative binomial's overdispersion, which is one over the root of its shape.

A chain holds either as its log. The likelihood reads either as a shape, its power of -2.
"""

from dataclasses import dataclass

import numpy as np

from bayesprov.arrays import Floats
from bayesprov.compiling.kernel import kernel
from bayesprov.families.kernels import log_shape_terms
from bayesprov.sampling.kernels.bundle import Bundle

DISPERSION_MOVES = 2  # in a sweep; with one, it is the slowest parameter by half


@dataclass(frozen=True, eq=False)
class Dispersion(Bundle):
    """Which one the family has, and what it needs besides the observations."""

    prior_precision: float  # of its half-normal
    has_residual_sd: bool
    patients: float
    merged_squares: float  # the sum of squares within rows that stand for several patients
    has_shape: bool
    counts: Floats  # the distinct outcomes
    frequencies: Floats


@kernel
def shape_of(log_dispersion: float) -> float:
    return np.exp(-2.0 * log_dispersion)


@kernel
def dispersion_density(dispersion: Dispersion, log_value: float) -> float:
    """Return the log's prior, and the terms of the log-likelihood that a pass leaves out."""
    shape = shape_of(log_value)
    density = log_value - 0.5 * dispersion.prior_precision / shape
    if dispersion.has_shape:
        return density + log_shape_terms(dispersion.counts, dispersion.frequencies, shape)
    return density - dispersion.patients * log_value - 0.5 * shape * dispersion.merged_squares
