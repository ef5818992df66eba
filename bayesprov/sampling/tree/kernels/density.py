"""The exact posterior, written as a Gaussian stand-in times what the stand-in misses.

Each cell's log-likelihood has a stand-in, r t - W t^2 / 2 in the cell's total t. Its excess is
the exact log-likelihood less that. With the effects in whitened coordinates z, the exact log
density is log prior + log marginal of the stand-in - z'z / 2 + excess.
"""

from typing import NamedTuple

import numpy as np

from bayesprov.arrays import Floats
from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import add_scaled, copy, dot, fill, summed
from bayesprov.families.kernels import IDENTITY
from bayesprov.sampling.kernels.covariance import CovariancePrior, add_prior, unpack
from bayesprov.sampling.kernels.covariates import linear_predictor
from bayesprov.sampling.kernels.hamiltonian import Particle
from bayesprov.sampling.kernels.likelihood import CellSums, Terms, sum_cells
from bayesprov.sampling.tree.kernels.messages import (
    Messages,
    Tree,
    covariance_score,
    descend,
    descend_covariance,
    integrate_linear,
    integrate_precision,
)


class StandIn(NamedTuple):
    """Arrays of (tiles, strata, lanes), zero above the leaves."""

    precision: Floats  # W
    linear: Floats  # r where every coefficient is 0
    coupling: Floats  # B, coefficients by flat cells: r falls by B' coefficient


class TreePrior(NamedTuple):
    first_free: int  # the levels before this one have a fixed covariance
    covariance: CovariancePrior
    coefficient_mean: Floats
    coefficient_precision: Floats
    # For the identity link alone:
    residual_precision: float  # of the half-normal prior on the residual SD
    observations: float
    merged_squares: float  # the sum of squares within terms that stand for several rows


class State(NamedTuple):
    """One chain's position, what follows from it, and its scratch space."""

    spread: Particle  # the root's z, the covariances' coordinates, the log of any residual SD
    coefficients: Particle
    whitened: Floats  # z
    total: Floats  # t
    fixed: Floats  # offset + X coefficient, by term
    linear: Floats  # r
    excess: Floats  # by tile and lane; for the identity link, at a residual SD of 1
    up: Messages
    exact: CellSums
    score: Floats  # X'g, with g the terms' slopes
    cells: Floats  # four arrays shaped as `total`
    units: Floats  # two arrays shaped as `excess`
    matrices: Floats  # five of strata by strata
    spreads: Floats  # two arrays shaped as the spread's position
    refusals: Floats  # one number: the share of spread moves that the excess refused in warm-up
    guided_turn: Floats  # one number: how far the guided move goes between kicks


@kernel
def residual_precision(terms: Terms, state: State) -> float:
    return np.exp(-2.0 * state.spread.position[-1]) if terms.link == IDENTITY else 1.0


@kernel
def update_excess(terms: Terms, tree: Tree, stand_in: StandIn, state: State, score: Floats) -> None:
    """Go down the tree from z, then pass over the data. `score` is the state's, or empty."""
    descend(tree, state.up, state.whitened, 1.0, state.total)
    total, exact = state.total, state.exact.value
    sum_cells(terms, state.fixed, total.reshape(total.size), state.exact, score)
    fill(state.excess, 0.0)
    for tile in range(tree.first_tile[-2], len(total)):
        for k in range(total.shape[1]):
            cells = exact[(tile * total.shape[1] + k) * total.shape[2] :]
            for lane in range(total.shape[2]):
                t = total[tile, k, lane]
                rise = state.linear[tile, k, lane] - 0.5 * stand_in.precision[tile, k, lane] * t
                state.excess[tile, lane] += cells[lane] - rise * t


@kernel
def _residual_terms(prior: TreePrior, stand_in: StandIn, state: State, scale: float) -> float:
    """Return the terms in the residual SD that the tree leaves out, and write its gradient."""
    mean, log_sd = state.cells[1], state.spread.position[-1]
    # The excess of an exact stand-in is its constant: the log-likelihood with no effects.
    constant = summed(state.excess) - 0.5 * prior.merged_squares
    expected = constant + dot(state.linear, mean)
    for tile in range(len(mean)):
        for k in range(mean.shape[1]):
            for lane in range(mean.shape[2]):
                square = mean[tile, k, lane] ** 2 + state.up.covariance[tile, k, k, lane]
                expected -= 0.5 * stand_in.precision[tile, k, lane] * square
    power, penalty = 1.0 - prior.observations, prior.residual_precision / scale
    state.spread.gradient[-1] = power - penalty - 2.0 * scale * expected
    return power * log_sd - 0.5 * penalty + scale * constant


@kernel
def spread_density(
    terms: Terms, tree: Tree, prior: TreePrior, stand_in: StandIn, state: State
) -> float:
    """Return the stand-in's log marginal posterior of the spread, and write its gradient."""
    up, position, mean = state.up, state.spread.position, state.cells[1]
    levels, strata = up.cholesky.shape[:2]
    size, scale = strata * (strata + 1) // 2, residual_precision(terms, state)
    for level in range(prior.first_free, levels):
        unpack(position[strata + (level - prior.first_free) * size :], up.cholesky[level])
    value = integrate_precision(tree, up, stand_in.precision, scale)
    value += integrate_linear(tree, up, state.linear, scale)
    for k in range(strata):
        state.whitened[0, k, 0], state.spread.gradient[k] = position[k], -position[k]
        value -= 0.5 * position[k] ** 2
    descend(tree, up, state.whitened, 0.0, mean)
    descend_covariance(tree, up, levels if terms.link == IDENTITY else levels - 1)
    for level in range(prior.first_free, levels):
        at, score = strata + (level - prior.first_free) * size, state.matrices[4]
        covariance_score(tree, up, mean, level, score)
        value += add_prior(
            prior.covariance,
            level,
            position[at:],
            up.cholesky[level],
            score,
            state.spread.gradient[at:],
            state.matrices,
        )
    if terms.link == IDENTITY:
        value += _residual_terms(prior, stand_in, state, scale)
    return value


@kernel
def update_coefficients(terms: Terms, stand_in: StandIn, state: State) -> None:
    """Write the fixed predictor and the linear terms that follow from the coefficients."""
    coefficient = state.coefficients.position
    linear_predictor(terms.covariates, coefficient, terms.offset, state.fixed, state.exact.tallies)
    copy(state.linear, stand_in.linear)
    for k in range(len(coefficient)):
        add_scaled(state.linear, -coefficient[k], stand_in.coupling[k])


@kernel
def coefficient_density(
    terms: Terms, tree: Tree, prior: TreePrior, stand_in: StandIn, state: State
) -> float:
    """Return the coefficients' exact log density with z held, and write its gradient.

    The excess and the score must be up to date.
    The totals move with the coefficients. With g the slopes and m(r) the stand-in's mean totals
    under linear terms r, the gradient is X'g - B (m(g + W t) - t), and the prior's.
    """
    up, scale = state.up, residual_precision(terms, state)
    position, gradient = state.coefficients.position, state.coefficients.gradient
    linear, shift = state.cells[0], state.cells[1]
    for i in range(linear.size):
        linear.flat[i] = state.exact.slope[i] + stand_in.precision.flat[i] * state.total.flat[i]
    integrate_linear(tree, up, linear, scale)
    descend(tree, up, state.whitened, 0.0, shift)
    add_scaled(shift, -1.0, state.total)
    value = integrate_linear(tree, up, state.linear, scale) + scale * summed(state.excess)

    for k in range(len(position)):
        distance = position[k] - prior.coefficient_mean[k]
        pull = prior.coefficient_precision[k] * distance
        gradient[k] = scale * (state.score[k] - dot(shift, stand_in.coupling[k])) - pull
        value -= 0.5 * pull * distance
    return value
