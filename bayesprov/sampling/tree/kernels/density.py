"""The exact posterior, written as a Gaussian stand-in times what the stand-in misses.

Each cell's log-likelihood has a stand-in, r t - W t^2 / 2 in the cell's total t. Its excess is
the exact log-likelihood less that. With the effects in whitened coordinates z, the exact log
density is log prior + log marginal of the stand-in - z'z / 2 + excess.
"""

import numpy as np

from bayesprov.arrays import Floats
from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import add_scaled, copy, dot, fill, summed
from bayesprov.sampling.kernels.covariance import add_matrix_product, add_prior
from bayesprov.sampling.kernels.covariates import add_dots, add_rows
from bayesprov.sampling.kernels.dispersion import shape_of
from bayesprov.sampling.kernels.likelihood import sum_cells
from bayesprov.sampling.tree.kernels.crossing import (
    share_out,
    split_constant,
    write_away_totals,
    write_expected_split,
)
from bayesprov.sampling.tree.kernels.messages import (
    descend,
    descend_covariance,
    integrate_linear,
    integrate_precision,
    write_covariance_slope,
)
from bayesprov.sampling.tree.kernels.spread import (
    add_persistence_prior,
    first_coordinate,
    share_slope,
    unpack_level,
)
from bayesprov.sampling.tree.kernels.state import Model, State


@kernel
def residual_precision(model: Model, state: State) -> float:
    """Return what scales the stand-in, which is fitted at a residual SD of 1."""
    return shape_of(state.spread.position[-1]) if model.dispersion.has_residual_sd else 1.0


@kernel
def update_totals(model: Model, state: State) -> None:
    """Go down the tree from z."""
    descend(model.tree, state.up, state.whitened, 1.0, state.total)
    write_away_totals(model.crossing, state.cell_total, state.cell_total, state.cell_total)


@kernel
def pass_over_data(
    model: Model, state: State, first_block: int, with_score: bool, coefficient: Floats
) -> None:
    """Write the excess at the cells' totals, from a block on. The arguments are `sum_cells`'s."""
    total, exact, precision = state.cell_total, state.exact, model.stand_in.precision
    shape = shape_of(state.log_overdispersion[0])
    sum_cells(model.data, state.fixed, total, shape, first_block, with_score, coefficient, exact)
    for c in range(len(total)):
        rise = state.cell_linear[c] - 0.5 * precision[c] * total[c]
        state.excess[c] = exact.value[c] - rise * total[c]


@kernel
def update_excess(model: Model, state: State, with_score: bool) -> None:
    update_totals(model, state)
    pass_over_data(model, state, 0, with_score, state.coefficients.position[:0])


@kernel
def write_excess_slope(model: Model, state: State) -> None:
    """Write the excess's slope in the nodes' totals, from the last pass."""
    slope, precision = state.cell_slope, model.stand_in.precision
    for c in range(len(slope)):
        slope[c] = state.exact.slope[c] + precision[c] * state.cell_total[c] - state.cell_linear[c]
    share_out(model.crossing, slope, state.split[:0], state.node_slope)


@kernel
def _residual_terms(model: Model, state: State, scale: float, stretch: float) -> float:
    """Return the terms in the residual SD that the tree leaves out, and write its gradient.

    `stretch` is the tree's slope in the log of the residual precision.
    """
    # The excess of an exact stand-in is its constant: the log-likelihood with no effects.
    constant = summed(state.excess) + split_constant(model, state)
    constant = scale * (constant - 0.5 * model.dispersion.merged_squares)
    power = 1.0 - model.dispersion.patients - len(state.split)
    penalty = model.dispersion.prior_precision / scale
    state.spread.gradient[-1] = power - penalty - 2.0 * (constant + stretch)
    return power * state.spread.position[-1] - 0.5 * penalty + constant


@kernel
def spread_density(model: Model, state: State) -> float:
    """Return the stand-in's log marginal posterior of the spread, and write its gradient."""
    up, prior, work, spread = state.up, model.prior, state.spread_work, state.spread
    levels, scale = len(up.cholesky), residual_precision(model, state)
    for level in range(prior.first_free, levels):
        unpack_level(model, state, level)
    value = integrate_precision(model, up, scale)
    stretch = integrate_linear(model.tree, up, state.linear, scale)
    value += stretch
    for k in range(state.total.shape[1]):
        state.whitened[0, k, 0], spread.gradient[k] = spread.position[k], -spread.position[k]
        value -= 0.5 * spread.position[k] ** 2
    descend(model.tree, up, state.whitened, 0.0, state.mean)
    descend_covariance(model.tree, up, levels - 1)
    for level in range(0 if model.dispersion.has_residual_sd else prior.first_free, levels):
        write_covariance_slope(model, up, state.mean, level, scale, work.covariance_slope)
        fill(work.cholesky_slope, 0.0)
        add_matrix_product(work.cholesky_slope, work.covariance_slope, up.cholesky[level])
        # Scaling the data's precision is scaling every S, and then all r'Vr once more.
        stretch += 0.5 * dot(work.cholesky_slope, up.cholesky[level])
        if level >= prior.first_free:
            at, factor = first_coordinate(model, state, level), work.of_strata[level]
            position, gradient = spread.position[at:], spread.gradient[at:]
            share_slope(model, state, level, spread.gradient)
            value += add_persistence_prior(model, state, level)
            value += add_prior(
                prior.covariance, level, position, factor, work.strata_slope, gradient, work.prior
            )
    if model.dispersion.has_residual_sd:
        value += _residual_terms(model, state, scale, stretch)
    free = up.cholesky[prior.first_free :]
    return value if dot(free, free) < prior.widest_sd**2 else -np.inf


@kernel
def update_linear(model: Model, state: State) -> None:
    """Write the splits and the linear terms, which follow the coefficients."""
    copy(state.cell_linear, model.stand_in.linear)
    add_rows(state.cell_linear, -1.0, state.coefficients.position, model.stand_in.coupling, 0)
    if len(state.split):
        copy(state.split, state.split_at_zero)
        add_rows(state.split, -1.0, state.coefficients.position, model.stand_in.split_coupling, 0)
        share_out(model.crossing, state.cell_linear, state.split, state.linear)


@kernel
def follow_coefficients(model: Model, state: State) -> None:
    """Update all that depends on the coefficients, down to the excess and the score."""
    update_linear(model, state)
    integrate_linear(model.tree, state.up, state.linear, residual_precision(model, state))
    update_totals(model, state)
    pass_over_data(model, state, 0, True, state.coefficients.position)


@kernel
def coefficient_density(model: Model, state: State) -> float:
    """Return the coefficients' exact log density with z held, and write its gradient.

    The last pass must be up to date, with its score X'g. The totals move with the coefficients.
    With d the excess's slope and m(r) the stand-in's mean totals under linear terms r, the gradient
    is X'g - B (m(d + r) - t), with the prior's and the splits' own.
    """
    up, scale, prior, stand_in = (
        state.up,
        residual_precision(model, state),
        model.prior,
        model.stand_in,
    )
    position, shift, split_pull = state.coefficients.position, state.mean, state.split_work
    write_excess_slope(model, state)
    add_scaled(state.node_slope, 1.0, state.linear)
    integrate_linear(model.tree, up, state.node_slope, scale)
    descend(model.tree, up, state.whitened, 0.0, shift)
    add_scaled(shift, -1.0, state.total)
    write_expected_split(model, state.cell_total, split_pull)
    for c in range(len(split_pull)):
        split_pull[c] = (state.split[c] - split_pull[c]) / stand_in.precision[shift.size + c]

    value = integrate_linear(model.tree, up, state.linear, scale)
    value += scale * (summed(state.excess) + split_constant(model, state))
    gradient = state.coefficients.gradient
    copy(gradient, state.exact.score)
    add_dots(gradient, -1.0, stand_in.node_coupling, 0, shift.reshape(shift.size))
    add_dots(gradient, 1.0, stand_in.split_coupling, 0, split_pull)
    for k in range(len(position)):
        distance = position[k] - prior.coefficient_mean[k]
        pull = prior.coefficient_precision[k] * distance
        gradient[k] = scale * gradient[k] - pull
        value -= 0.5 * pull * distance
    return value
