"""Fit the metric of the covariances' Hamiltonian steps by exploring the stand-in's marginal.

The curvature at the mode misleads where the mode sits in a funnel, as it does with several strata
and few providers. Exploring needs no pass over the data.
"""

import numpy as np

from bayesprov.arrays import Floats
from bayesprov.sampling.tree.kernels.density import StandIn, State
from bayesprov.sampling.tree.kernels.moves import wander
from bayesprov.sampling.tree.layout import Layout

_RIDGE = 0.01  # leaves alone the directions that a window did not explore


def adapt_spread_metric(layout: Layout, stand_in: StandIn, state: State) -> Floats:
    """Update the spread's axes and step in place, and return the centre of what was explored."""
    spread, rng = state.spread, np.random.default_rng(0)
    size = len(spread.position)
    for length in (20 + size, 20 + size, 40 + 2 * size):
        positions, gradients = np.empty((2, length, size))
        for position, gradient in zip(positions, gradients, strict=True):
            wander(layout.terms, layout.tree, layout.prior, stand_in, state, 1, 0.3, rng)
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
    return positions.mean(axis=0)


def _power(matrix: Floats, exponent: float) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, _RIDGE**2) ** exponent @ vectors.T
