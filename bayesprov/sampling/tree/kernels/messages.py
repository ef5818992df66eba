"""Gaussian effects on a tree, integrated from the leaves up and drawn from the root down.

A unit's total is its parent's total plus its own effect, whose covariance is S = L L'. What lies
below the unit says exp(r't - t'Wt / 2) about its total t. A crossed unit's away cells also say
exp(-u'Du / 2) about its effect u. S is never inverted, so a correlation near 1, an SD near 0 and an
empty cell need no care.
"""

from bayesprov.arrays import Floats
from bayesprov.compiling.elementary import log
from bayesprov.compiling.kernel import kernel, scalar
from bayesprov.compiling.vectors import add_scaled, copy, dot, fill
from bayesprov.sampling.kernels.simd import get, put, splat, square_root
from bayesprov.sampling.tree.kernels.state import Messages, Model, Tree
from bayesprov.sampling.tree.kernels.tiles import (
    add_image,
    add_product,
    add_symmetric_product,
    add_to_parents,
    add_transposed_image,
    multiply,
    sum_lanes,
    take_from_parents,
)


@scalar
def _factor_inner(model: Model, up: Messages, level: int, tile: int, scale: float) -> None:
    """Write W L, and the factor C of C C' = I + L'(W + D)L with its diagonal's reciprocals."""
    cholesky, precision, own = up.cholesky[level], up.precision[tile], model.stand_in.own_precision
    weighted, inner, slots = up.work.weighted, up.work.inner, len(cholesky)
    is_leaf = level == len(up.cholesky) - 1  # so W is diagonal
    for i in range(slots):
        for j in range(slots):
            entry = splat(0.0)
            for k in range(i if is_leaf else j, i + 1 if is_leaf else slots):
                entry += cholesky[k, j] * get(precision, i, k)
            put(weighted, i, j, entry)
    for j in range(slots):
        for i in range(j, slots):
            entry = splat(1.0 if i == j else 0.0)
            for k in range(i, slots):
                entry += cholesky[k, i] * get(weighted, k, j)
                if len(own):
                    entry += scale * cholesky[k, i] * cholesky[k, j] * get(own, tile, k)
            for k in range(j):
                entry -= get(inner, i, k) * get(inner, j, k)
            if i == j:
                put(up.pivot, tile, j, entry)
                put(inner, j, j, 1.0 / square_root(entry))
            else:
                put(inner, i, j, entry * get(inner, j, j))


@scalar
def _write_root_and_gain(up: Messages, level: int, tile: int) -> None:
    """R = inv(C) L', and R W = inv(C) (W L)'"""
    inner, root, gain = up.work.inner, up.root[tile], up.gain[tile]
    for i in range(len(inner)):
        for j in range(len(inner)):
            of_root, of_gain = splat(up.cholesky[level, j, i]), get(up.work.weighted, j, i)
            for k in range(i):
                of_root -= get(inner, i, k) * get(root, k, j)
                of_gain -= get(inner, i, k) * get(gain, k, j)
            put(root, i, j, of_root * get(inner, i, i))
            put(gain, i, j, of_gain * get(inner, i, i))


@kernel
def integrate_precision(model: Model, up: Messages, scale: float) -> float:
    """Hand precisions up the tree, and return the sum of -log det(I + (W + D) S) / 2."""
    tree, log_determinant = model.tree, 0.0
    fill(up.precision, 0.0)
    for level in range(len(up.cholesky) - 1, -1, -1):
        for tile in range(tree.first_tile[level], tree.first_tile[level + 1]):
            precision = up.precision[tile]
            for k in range(len(precision)):
                of_cells = scale * get(model.stand_in.node_precision, tile, k)
                put(precision, k, k, get(precision, k, k) + of_cells)
            _factor_inner(model, up, level, tile, scale)
            _write_root_and_gain(up, level, tile)
            add_symmetric_product(precision, -1.0, up.gain[tile], up.gain[tile])
            if level:
                add_to_parents(tree, tile, up.precision)
    for i in range(up.pivot.size):
        log_determinant += log(float(up.pivot.flat[i]))
    return -0.5 * log_determinant


@kernel
def integrate_linear(tree: Tree, up: Messages, node_linear: Floats, scale: float) -> float:
    """Hand linear terms up the tree, and return the sum of r'Vr / 2."""
    fill(up.linear, 0.0)
    fill(up.score, 0.0)
    add_scaled(up.linear, scale, node_linear)
    for tile in range(len(tree.used) - 1, -1, -1):
        linear, score = up.linear[tile], up.score[tile]
        add_image(score, 1.0, up.root[tile], linear)
        add_transposed_image(linear, linear, -1.0, up.gain[tile], score)
        if tile:
            add_to_parents(tree, tile, up.linear)
    return 0.5 * dot(up.score, up.score)


@kernel
def descend(tree: Tree, up: Messages, whitened: Floats, noise: float, total: Floats) -> None:
    """Write total = parent + V (r - W parent) + noise R'z. A noise of 0 gives the means."""
    step, parent = up.work.step, up.work.parent_vector
    for tile in range(len(tree.used)):
        take_from_parents(tree, tile, total, parent)
        for k in range(len(step)):
            put(step, k, get(up.score, tile, k) + noise * get(whitened, tile, k))
        add_image(step, -1.0, up.gain[tile], parent)
        add_transposed_image(total[tile], parent, 1.0, up.root[tile], step)


@kernel
def carry_down(tree: Tree, up: Messages, tile: int) -> None:
    """Set a tile's `covariance` to A C A', where A = I - V W and C is the parent's."""
    parent, carry, carried = up.work.parent_matrix, up.work.carry, up.work.product
    take_from_parents(tree, tile, up.covariance, parent)
    fill(carry, 0.0)
    for k in range(len(carry)):
        put(carry, k, k, 1.0)
    add_product(carry, -1.0, up.gain[tile], up.root[tile])
    multiply(carried, parent, carry)
    multiply(up.covariance[tile], carried, carry)


@kernel
def descend_covariance(tree: Tree, up: Messages, levels: int) -> None:
    """Write the top levels' covariances, A C A' + V."""
    multiply(up.covariance[0], up.root[0], up.root[0])
    for tile in range(1, tree.first_tile[levels]):
        carry_down(tree, up, tile)
        add_product(up.covariance[tile], 1.0, up.root[tile], up.root[tile])


@kernel
def write_response(model: Model, up: Messages, tile: int, scale: float) -> None:
    """Write a crossed unit's R D, and U' for its U = (I - (W + D) V) W."""
    own_gain, response = up.work.own_gain, up.work.response
    for i in range(len(own_gain)):
        for j in range(len(own_gain)):
            own = scale * get(model.stand_in.own_precision, tile, j)
            put(own_gain, i, j, get(up.root, tile, i, j) * own)
    copy(response, up.precision[tile])
    add_product(response, -1.0, up.gain[tile], own_gain)


@kernel
def _subtract_own_terms(model: Model, up: Messages, tile: int, scale: float) -> None:
    """Take D V r from a, and D - (W + D) V D from the slope."""
    work, own = up.work, model.stand_in.own_precision
    add_transposed_image(work.residual, work.residual, -1.0, work.own_gain, up.score[tile])
    add_product(work.covariance_slope, 1.0, work.own_gain, work.own_gain)
    add_product(work.covariance_slope, 1.0, work.own_gain, up.gain[tile])
    for k in range(len(work.residual)):
        less = get(work.covariance_slope, k, k) - scale * get(own, tile, k)
        put(work.covariance_slope, k, k, less)


@kernel
def write_covariance_slope(
    model: Model, up: Messages, mean: Floats, level: int, scale: float, out: Floats
) -> None:
    """Write twice the log marginal's slope in a level's S: the sum of a a' - U + U C U'.

    A unit hands up r and U, its parent has mean m and covariance C, and a = r - U m.
    """
    tree, work = model.tree, up.work
    slope, residual = work.covariance_slope, work.residual
    has_own = len(model.stand_in.own_precision) > 0 and level == len(up.cholesky) - 1
    fill(slope, 0.0)
    for tile in range(tree.first_tile[level], tree.first_tile[level + 1]):
        response = work.response if has_own else up.precision[tile]
        if has_own:
            write_response(model, up, tile, scale)
        take_from_parents(tree, tile, mean, work.parent_vector)
        add_transposed_image(residual, up.linear[tile], -1.0, response, work.parent_vector)
        if has_own:
            _subtract_own_terms(model, up, tile, scale)
        take_from_parents(tree, tile, up.covariance, work.parent_matrix)
        multiply(work.product, work.parent_matrix, response)
        for i in range(len(slope)):
            for j in range(i + 1):
                entry = get(residual, i) * get(residual, j) - get(response, i, j)
                for k in range(len(slope)):
                    entry += get(response, k, i) * get(work.product, k, j)
                put(slope, i, j, get(slope, i, j) + entry)
    sum_lanes(slope, out)
    for i in range(len(out)):
        for j in range(i):
            out[j, i] = out[i, j]
