"""Draw the covariance and the coefficients, given every total."""

import numpy as np
from numpy.random import Generator

from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import add_scaled, copy, dot, fill
from bayesprov.sampling.grid.kernels.matrices import invert, sum_outer_products, whiten_in_place
from bayesprov.sampling.grid.kernels.regressors import add_information, set_deviations
from bayesprov.sampling.grid.kernels.state import FIXED, Grid, State
from bayesprov.sampling.kernels.metropolis import decide

_RIDGE = 1e-8  # gives a direction even to a trait that is constant, or a copy of another


@kernel
def _find_scatter(state: State) -> None:
    """Leave X' Q X in `filter.products`, for the deviations, the traits and the periods' flags."""
    work, seen_exactly = state.filter, state.series.solved
    fill(seen_exactly, FIXED)
    fill(work.products, 0.0)
    for tile in range(len(state.columns)):
        add_information(state.drift, state.columns[tile], seen_exactly, 1.0, work, work.innovations)
    for i in range(len(work.products)):
        for m in range(i):
            work.products[m, i] = work.products[i, m]


@kernel
def _move_covariance(grid: Grid, state: State, rng: Generator) -> None:
    """Propose S from its inverse Wishart, and accept on the prior's terms in the SDs.

    P[k, k]^-power is a gamma mixture of exp(-g P[k, k] / 2), so given g it is conjugate too.
    """
    prior, work, size = grid.prior, state.population, len(state.covariance)
    whitener, bartlett, proposal = work.whitener, work.bartlett, work.proposal
    degrees = prior.det_power + state.cells.total.size // size - size - 1
    if degrees < size:
        return
    for i in range(size):
        copy(whitener[i], state.filter.products[i])
        add_scaled(whitener[i], 1.0, prior.scale[i])
        if prior.precision_power:
            whitener[i, i] += (
                2.0 * rng.standard_gamma(prior.precision_power) / state.precision[i, i]
            )
    whiten_in_place(whitener)
    fill(bartlett, 0.0)
    for i in range(size):
        add_scaled(bartlett[i], np.sqrt(2.0 * rng.standard_gamma(0.5 * (degrees - i))), whitener[i])
        for m in range(i + 1, size):
            add_scaled(bartlett[i], rng.standard_normal(), whitener[m])
    sum_outer_products(bartlett, whitener)
    invert(whitener, proposal, bartlett)
    log_ratio = 0.0
    for k in range(size):
        new, old = proposal[k, k], state.covariance[k, k]
        log_ratio += 0.5 * (
            prior.sd_power * np.log(new / old) - prior.sd_precision[k] * (new - old)
        )
    if decide(state.moves.covariance, log_ratio, rng):
        copy(state.covariance, proposal)


@kernel
def _move_coefficients(grid: Grid, state: State, rng: Generator) -> None:
    """Draw all indicators' coefficients along one direction after another, each from its normal.

    The directions are orthogonal under the scatter, so only the prior ties one to the next.
    """
    prior, work, scatter = grid.prior, state.population, state.filter.products
    size, terms = state.coefficients.shape
    for at in range(terms):
        copy(work.directions[at], scatter[size + at][size:])
        work.directions[at, at] += _RIDGE * (1.0 + work.directions[at, at])
    whiten_in_place(work.directions)
    for direction in work.directions:
        fill(work.explained, 0.0)
        for at in range(terms):
            work.leverage[at] = dot(direction, scatter[size + at][size:])
            add_scaled(work.explained, direction[at], scatter[size + at])
        fill(work.whitener, 0.0)
        add_scaled(work.whitener, dot(direction, work.leverage), state.precision)
        for k in range(size):
            work.score[k] = dot(work.explained, state.precision[k])
            for at in range(terms):
                weight = direction[at] * prior.precision[k, at]
                work.whitener[k, k] += weight * direction[at]
                work.score[k] -= weight * state.coefficients[k, at]
        whiten_in_place(work.whitener)
        fill(work.shift, 0.0)
        for axis in work.whitener:
            add_scaled(work.shift, dot(axis, work.score) + rng.standard_normal(), axis)
        for k in range(size):
            add_scaled(state.coefficients[k], work.shift[k], direction)
        for at in range(terms):
            add_scaled(scatter[size + at][:size], -work.leverage[at], work.shift)
    for k in range(size):
        set_deviations(state, k)


@kernel
def move_population(grid: Grid, state: State, rng: Generator) -> None:
    _find_scatter(state)
    _move_covariance(grid, state, rng)
    # Inverting afresh also keeps rounding from building up over the indicators' updates of P.
    invert(state.covariance, state.precision, state.population.whitener)
    _move_coefficients(grid, state, rng)
