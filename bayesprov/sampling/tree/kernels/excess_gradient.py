"""The excess's gradient in the spread with the units' z held, by differentiating down the tree.

Let d be the excess's slope in the totals. Handing d up the tree as a linear term gives each unit
its slope e, its score R e and its message b. Going back down gives m, the slope in a unit's r. What
remains is each unit's slope in W, which is called O. docs/sampler.md derives the formulas.
"""

from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import add_scaled, copy, fill
from bayesprov.sampling.kernels.covariance import add_matrix_product, invert_lower, pull_back
from bayesprov.sampling.kernels.simd import get, put
from bayesprov.sampling.tree.kernels.density import update_excess, write_excess_slope
from bayesprov.sampling.tree.kernels.messages import (
    carry_down,
    descend,
    integrate_linear,
    write_response,
)
from bayesprov.sampling.tree.kernels.spread import first_coordinate, share_slope
from bayesprov.sampling.tree.kernels.state import Model, State
from bayesprov.sampling.tree.kernels.tiles import (
    add_outer,
    add_product,
    add_transposed_image,
    clear,
    multiply,
    sum_lanes,
    take_from_parents,
)


@kernel
def _add_noise_slope(state: State, tile: int, has_own: bool) -> None:
    """Write H R, and add e (R'z)' - 2 (W + D) R'HR, which is the noise's slope in L, times L'.

    Differentiating a Cholesky factor gives H: the lower triangle of z (R e)' / 2, mirrored.
    """
    up, work = state.up, state.up.work
    whitened, score, slope, noise = state.whitened[tile], up.score[tile], work.pulled, work.step
    for i in range(len(score)):
        for j in range(len(score)):
            put(work.bend, i, j, 0.5 * get(whitened, max(i, j)) * get(score, min(i, j)))
    multiply(work.bent, work.bend, up.root[tile])
    add_transposed_image(slope, up.linear[tile], 1.0, up.gain[tile], score)
    clear(noise)
    add_transposed_image(noise, noise, 1.0, up.root[tile], whitened)
    add_outer(work.noise_slope, 1.0, slope, noise)
    add_product(work.noise_slope, -2.0, up.gain[tile], work.bent)
    if has_own:
        add_product(work.noise_slope, -2.0, work.own_gain, work.bent)


@kernel
def _add_covariance_slope(model: Model, state: State, tile: int, has_own: bool) -> None:
    """Add b (r - U p)' - U m_parent r' - U O_parent U', with the r that is handed up."""
    tree, up, work = model.tree, state.up, state.up.work
    message, linear, response = up.linear[tile], state.old_linear[tile], up.precision[tile]
    if has_own:
        response = work.response
        add_transposed_image(message, message, -1.0, work.own_gain, up.score[tile])
        add_transposed_image(linear, linear, -1.0, work.own_gain, state.old_score[tile])
    take_from_parents(tree, tile, state.total, work.parent_vector)
    add_transposed_image(work.residual, linear, -1.0, response, work.parent_vector)
    add_outer(work.covariance_slope, 1.0, message, work.residual)
    take_from_parents(tree, tile, state.mean, work.parent_vector)
    clear(work.pulled)
    add_transposed_image(work.pulled, work.pulled, 1.0, response, work.parent_vector)
    add_outer(work.covariance_slope, -1.0, work.pulled, linear)
    take_from_parents(tree, tile, up.covariance, work.parent_matrix)
    multiply(work.product, work.parent_matrix, response)
    add_product(work.covariance_slope, -1.0, response, work.product)


@kernel
def _write_precision_slope(model: Model, state: State, tile: int) -> None:
    """O = A O_parent A' - R'HR - V e (t - R'z - V r)' - m (V r)'"""
    up, work = state.up, state.up.work
    root, out, centre = up.root[tile], up.covariance[tile], work.residual
    carry_down(model.tree, up, tile)
    add_product(out, -1.0, root, work.bent)
    clear(work.pulled)
    clear(work.shrunken)
    add_transposed_image(work.pulled, work.pulled, 1.0, root, up.score[tile])
    add_transposed_image(work.shrunken, work.shrunken, 1.0, root, state.old_score[tile])
    add_transposed_image(centre, state.total[tile], -1.0, root, state.whitened[tile])
    add_scaled(centre, -1.0, work.shrunken)
    add_outer(out, -1.0, work.pulled, centre)
    add_outer(out, -1.0, state.mean[tile], work.shrunken)


@kernel
def _write_level_gradient(model: Model, state: State, level: int) -> None:
    """Join a level's slopes in S and in L, and turn them into its part of the gradient."""
    work, cholesky, out = state.spread_work, state.up.cholesky[level], state.spread_pull
    summed, at = work.covariance_slope, first_coordinate(model, state, level)
    fill(work.cholesky_slope, 0.0)
    sum_lanes(state.up.work.covariance_slope, summed)
    for i in range(len(summed)):
        for j in range(i + 1):
            summed[i, j] = summed[j, i] = summed[i, j] + summed[j, i]
    add_matrix_product(work.cholesky_slope, summed, cholesky)
    sum_lanes(state.up.work.noise_slope, summed)
    invert_lower(cholesky, work.inverse)
    add_matrix_product(work.cholesky_slope, summed, work.inverse)
    share_slope(model, state, level, out)
    pull_back(state.spread.position[at:], work.of_strata[level], work.strata_slope, out[at:])


@kernel
def excess_gradient(model: Model, state: State) -> None:
    """Update the excess and write its gradient to `spread_pull`. This leaves the messages stale."""
    tree, up, leaves = model.tree, state.up, len(state.up.cholesky) - 1
    update_excess(model, state, False)
    write_excess_slope(model, state)
    copy(state.old_linear, up.linear)
    copy(state.old_score, up.score)
    integrate_linear(tree, up, state.node_slope, 1.0)
    descend(tree, up, state.whitened, 0.0, state.mean)
    for k in range(state.total.shape[1]):
        state.spread_pull[k] = up.score[0, k, 0]
    for level in range(leaves + 1):
        has_own = level == leaves and len(state.split) > 0
        clear(up.work.covariance_slope)
        clear(up.work.noise_slope)
        for tile in range(tree.first_tile[level], tree.first_tile[level + 1]):
            if has_own:
                write_response(model, up, tile, 1.0)
            _add_noise_slope(state, tile, has_own)
            _add_covariance_slope(model, state, tile, has_own)
            if level < leaves:
                _write_precision_slope(model, state, tile)
        if level >= model.prior.first_free:
            _write_level_gradient(model, state, level)
