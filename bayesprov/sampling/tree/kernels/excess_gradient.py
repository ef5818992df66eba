"""The excess's gradient in the spread with the units' z held, by differentiating down the tree.

Let d be the excess's slope in the leaves' totals. Handing d up the tree as a linear term gives
each unit its slope D, its score R D and its message b = A'D, where A = I - V W. Going back down
gives m, the slope in a unit's r. What remains is each unit's slope in W, which is called O here.
"""

from bayesprov.arrays import Floats
from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import add_scaled, copy, fill
from bayesprov.sampling.kernels.covariance import add_matrix_product, invert_lower, pull_back
from bayesprov.sampling.kernels.lanes import (
    add_image,
    add_outer,
    add_product,
    add_transposed_image,
    sum_lanes,
)
from bayesprov.sampling.kernels.likelihood import Terms
from bayesprov.sampling.tree.kernels.density import StandIn, State, TreePrior, update_excess
from bayesprov.sampling.tree.kernels.messages import (
    Tree,
    carry_down,
    descend,
    integrate_linear,
    take_from_parents,
)

# The state's cell arrays, as they are used here.
_SLOPE, _MEAN, _LINEAR, _SCORE = range(4)


@kernel
def _bend_root(state: State, tile: int, out: Floats) -> None:
    """Write H R. Differentiating a Cholesky factor gives H: the lower z (RD)' / 2, mirrored."""
    bend = state.up.matrices[1]
    whitened, score = state.whitened[tile], state.up.score[tile]
    for i in range(len(bend)):
        for j in range(len(bend)):
            later, earlier = whitened[max(i, j)], score[min(i, j)]
            for lane in range(len(later)):
                bend[i, j, lane] = 0.5 * later[lane] * earlier[lane]
    fill(out, 0.0)
    add_product(out, 1.0, bend, state.up.root[tile])


@kernel
def _write_precision_slope(tree: Tree, state: State, tile: int, bent: Floats) -> None:
    """O = A O_parent A' - R'HR - V D (t - R'z - V r)' - m (V r)'"""
    up, out = state.up, state.up.covariance[tile]
    root, spread, centre, shrunken = up.root[tile], up.vectors[0], up.vectors[1], up.vectors[2]
    carry_down(tree, up, tile)
    add_product(out, -1.0, root, bent)
    fill(up.vectors, 0.0)
    add_transposed_image(spread, 1.0, root, up.score[tile])
    add_transposed_image(shrunken, 1.0, root, state.cells[_SCORE, tile])
    add_transposed_image(centre, -1.0, root, state.whitened[tile])
    add_scaled(centre, 1.0, state.total[tile])
    add_scaled(centre, -1.0, shrunken)
    add_outer(out, -1.0, spread, centre)
    add_outer(out, -1.0, state.cells[_MEAN, tile], shrunken)


@kernel
def _add_covariance_slope(tree: Tree, state: State, tile: int, out: Floats) -> None:
    """out += b (r - W p)' - W m_parent r' - W O_parent W, with the W and r that are handed up"""
    up, linear = state.up, state.cells[_LINEAR, tile]
    precision, parent, work = up.precision[tile], up.vectors[0], up.vectors[1]
    take_from_parents(tree, tile, state.total, parent)
    copy(work, linear)
    add_image(work, -1.0, precision, parent)
    add_outer(out, 1.0, up.linear[tile], work)
    take_from_parents(tree, tile, state.cells[_MEAN], parent)
    fill(work, 0.0)
    add_image(work, 1.0, precision, parent)
    add_outer(out, -1.0, work, linear)
    take_from_parents(tree, tile, up.covariance, up.matrices[0])
    fill(up.matrices[1], 0.0)
    add_product(up.matrices[1], 1.0, up.matrices[0], precision)
    add_product(out, -1.0, precision, up.matrices[1])


@kernel
def _add_noise_slope(state: State, tile: int, bent: Floats, out: Floats) -> None:
    """out += D (R'z)' - 2 W R'HR, which is the noise's slope in L, times L'"""
    up = state.up
    slope, noise = up.vectors[0], up.vectors[1]
    copy(slope, up.linear[tile])
    add_transposed_image(slope, 1.0, up.gain[tile], up.score[tile])
    fill(noise, 0.0)
    add_transposed_image(noise, 1.0, up.root[tile], state.whitened[tile])
    add_outer(out, 1.0, slope, noise)
    add_product(out, -2.0, up.gain[tile], bent)


@kernel
def excess_gradient(
    terms: Terms, tree: Tree, prior: TreePrior, stand_in: StandIn, state: State, out: Floats
) -> None:
    """Update the excess and write its gradient. This leaves the messages stale."""
    up, slope, strata = state.up, state.cells[_SLOPE], state.total.shape[1]
    update_excess(terms, tree, stand_in, state, state.score[:0])
    copy(slope.reshape(slope.size), state.exact.slope)
    for i in range(slope.size):
        slope.flat[i] += stand_in.precision.flat[i] * state.total.flat[i] - state.linear.flat[i]
    copy(state.cells[_LINEAR], up.linear)
    copy(state.cells[_SCORE], up.score)
    integrate_linear(tree, up, slope, 1.0)
    descend(tree, up, state.whitened, 0.0, state.cells[_MEAN])
    for k in range(strata):
        out[k] = up.score[0, k, 0]
    bent, of_covariance, of_noise, at = up.matrices[3], up.matrices[4], up.matrices[5], strata
    for level in range(len(up.cholesky)):
        fill(up.matrices[4:], 0.0)
        for tile in range(tree.first_tile[level], tree.first_tile[level + 1]):
            _bend_root(state, tile, bent)
            _add_covariance_slope(tree, state, tile, of_covariance)
            _add_noise_slope(state, tile, bent, of_noise)
            if level < len(up.cholesky) - 1:
                _write_precision_slope(tree, state, tile, bent)
        if level >= prior.first_free:
            cholesky, total, inverse = up.cholesky[level], state.matrices[0], state.matrices[1]
            in_factor = state.matrices[3]
            fill(in_factor, 0.0)
            sum_lanes(of_covariance, total)
            for i in range(strata):
                for j in range(i + 1):
                    total[i, j] = total[j, i] = total[i, j] + total[j, i]
            add_matrix_product(in_factor, total, cholesky)
            sum_lanes(of_noise, total)
            invert_lower(cholesky, inverse)
            add_matrix_product(in_factor, total, inverse)
            pull_back(state.spread.position[at:], cholesky, in_factor, out[at:])
            at += strata * (strata + 1) // 2
