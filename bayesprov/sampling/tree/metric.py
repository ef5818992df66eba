"""Fit the metric of the spread's Hamiltonian steps by exploring the stand-in's marginal.

The curvature at the mode misleads where the mode sits in a funnel, as it does with several strata
and few providers. Exploring needs no pass over the data.
"""

import numpy as np

from bayesprov.arrays import Floats
from bayesprov.sampling.tree.kernels.spread_moves import wander
from bayesprov.sampling.tree.kernels.state import Model, State

_RIDGE = 0.01  # leaves alone the directions that a window did not explore
_SHORTEST_WINDOW = 20  # paths, besides one for each coordinate
_TUNING_RATE = 0.3


def adapt_spread_metric(model: Model, state: State) -> None:
    """Update the spread's axes and step, and leave it at the centre of what was explored."""
    spread, rng = state.spread, np.random.default_rng(0)
    size = len(spread.position)
    for length in np.multiply(_SHORTEST_WINDOW + size, (1, 1, 2)):
        positions, gradients = np.empty((2, length, size))
        for position, gradient in zip(positions, gradients, strict=True):
            wander(model, state, 1, _TUNING_RATE, rng)
            position[:], gradient[:] = spread.position, spread.gradient
        of_positions, of_gradients = (
            np.atleast_2d(np.cov(whitened)) + _RIDGE * np.eye(size)
            for whitened in (np.linalg.solve(spread.axes.T, positions.T), spread.axes @ gradients.T)
        )
        # The geometric mean of the positions' covariance and the inverse of the gradients' is
        # exact for a Gaussian, from very few draws.
        root, inverse_root = _power(of_gradients, 0.5), _power(of_gradients, -0.5)
        covariance = inverse_root @ _power(root @ of_positions @ root, 0.5) @ inverse_root
        spread.axes[:] = _power(covariance, 0.5) @ spread.axes
    spread.position[:] = positions.mean(axis=0)


def _power(matrix: Floats, exponent: float) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, _RIDGE**2) ** exponent @ vectors.T
