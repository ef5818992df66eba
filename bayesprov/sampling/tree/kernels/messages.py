"""Gaussian effects on a tree, integrated from the leaves up and drawn from the root down.

A unit's total is its parent's total plus its own effect, whose covariance is S = L L'. What lies
below the unit says exp(r't - t'Wt / 2) about its total t. The root's total is the intercepts.
S is never inverted, so a correlation near 1, an SD near 0 and an empty cell need no care.
"""

from typing import NamedTuple

from bayesprov.arrays import Floats, Integers
from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import add_scaled, copy, dot, fill
from bayesprov.sampling.kernels.lanes import (
    add_image,
    add_outer,
    add_product,
    add_transposed_image,
    factor_in_place,
    set_identity,
    solve_transposed,
    sum_lanes,
)


class Tree(NamedTuple):
    """Units in tiles of equal width, level after level. Level 0 is the root."""

    first_tile: Integers  # of each level, then the number of tiles
    used: Integers  # each tile's lanes that hold a unit; the rest have no data and add nothing
    parent: Integers  # tiles by lanes: the parent's tile times the width, plus its lane
    parent_tile: Integers
    parent_lane: Integers


class Messages(NamedTuple):
    """What integrating leaves at each tile: (tiles, strata[, strata], lanes)."""

    cholesky: Floats  # L, by level
    root: Floats  # R, with R'R = V = S inv(I + W S), a unit's covariance given its parent
    gain: Floats  # R W
    precision: Floats  # W - W V W, handed to the parent
    score: Floats  # R r
    linear: Floats  # r - W V r, handed to the parent
    covariance: Floats  # of each total, with all else integrated out
    matrices: Floats  # six tiles of scratch
    vectors: Floats  # three tiles of scratch


@kernel
def _add_to_parents(tree: Tree, tile: int, values: Floats) -> None:
    entries, width = values[tile].size // values.shape[-1], values.shape[-1]
    for lane in range(tree.used[tile]):
        source = tile * entries * width + lane
        target = tree.parent_tile[tile, lane] * entries * width + tree.parent_lane[tile, lane]
        for entry in range(0, entries * width, width):
            values.flat[target + entry] += values.flat[source + entry]


@kernel
def take_from_parents(tree: Tree, tile: int, values: Floats, out: Floats) -> None:
    if tile == 0:
        fill(out, 0.0)
        return
    width = out.shape[-1]
    for entry in range(0, out.size, width):
        for lane in range(width):
            source = tree.parent_tile[tile, lane] * out.size + tree.parent_lane[tile, lane]
            out.flat[entry + lane] = values.flat[source + entry]


@kernel
def integrate_precision(tree: Tree, up: Messages, cell_precision: Floats, scale: float) -> float:
    """Hand precisions up the tree, and return the sum of -log det(I + W S) / 2."""
    cholesky, weighted, inner = up.matrices[0], up.matrices[1], up.matrices[2]
    strata, log_determinant = len(cholesky), 0.0
    fill(up.precision, 0.0)
    for level in range(len(up.cholesky) - 1, -1, -1):
        for i in range(strata):
            for j in range(strata):
                fill(cholesky[i, j], up.cholesky[level, i, j])
        for tile in range(tree.first_tile[level], tree.first_tile[level + 1]):
            precision = up.precision[tile]
            for k in range(strata):
                add_scaled(precision[k, k], scale, cell_precision[tile, k])
            # V = L inv(I + L'WL) L'
            fill(weighted, 0.0)
            add_product(weighted, 1.0, precision, cholesky)
            set_identity(inner)
            add_product(inner, 1.0, cholesky, weighted)
            log_determinant += factor_in_place(inner)
            solve_transposed(up.root[tile], inner, cholesky)
            solve_transposed(up.gain[tile], inner, weighted)
            add_product(precision, -1.0, up.gain[tile], up.gain[tile])
            if level:
                _add_to_parents(tree, tile, up.precision)
    return -0.5 * log_determinant


@kernel
def integrate_linear(tree: Tree, up: Messages, cell_linear: Floats, scale: float) -> float:
    """Hand linear terms up the tree, and return the sum of r'Vr / 2."""
    fill(up.linear, 0.0)
    fill(up.score, 0.0)
    for tile in range(len(tree.used) - 1, -1, -1):
        add_scaled(up.linear[tile], scale, cell_linear[tile])
        add_image(up.score[tile], 1.0, up.root[tile], up.linear[tile])
        add_transposed_image(up.linear[tile], -1.0, up.gain[tile], up.score[tile])
        if tile:
            _add_to_parents(tree, tile, up.linear)
    return 0.5 * dot(up.score, up.score)


@kernel
def descend(tree: Tree, up: Messages, whitened: Floats, spread: float, total: Floats) -> None:
    """Write total = parent + V (r - W parent) + spread R'z. A spread of 0 gives the means."""
    step = up.vectors[0]
    for tile in range(len(tree.used)):
        take_from_parents(tree, tile, total, total[tile])
        copy(step, up.score[tile])
        add_scaled(step, spread, whitened[tile])
        add_image(step, -1.0, up.gain[tile], total[tile])
        add_transposed_image(total[tile], 1.0, up.root[tile], step)


@kernel
def carry_down(tree: Tree, up: Messages, tile: int) -> None:
    """Set a tile's `covariance` to A C A', where A = I - V W and C is the parent's."""
    parent, carry, carried = up.matrices[0], up.matrices[1], up.matrices[2]
    take_from_parents(tree, tile, up.covariance, parent)
    set_identity(carry)
    add_product(carry, -1.0, up.gain[tile], up.root[tile])
    fill(carried, 0.0)
    add_product(carried, 1.0, parent, carry)
    fill(up.covariance[tile], 0.0)
    add_product(up.covariance[tile], 1.0, carry, carried)


@kernel
def descend_covariance(tree: Tree, up: Messages, levels: int) -> None:
    """Write the top levels' covariances, A C A' + V."""
    for tile in range(tree.first_tile[levels]):
        carry_down(tree, up, tile)
        add_product(up.covariance[tile], 1.0, up.root[tile], up.root[tile])


@kernel
def covariance_score(tree: Tree, up: Messages, mean: Floats, level: int, out: Floats) -> None:
    """Write twice the log marginal's slope in a level's S: the sum of a a' - W + W C W.

    W and r are what a unit hands up, its parent has mean m and covariance C, and a = r - W m.
    """
    parent, excess, total = up.matrices[0], up.matrices[1], up.matrices[2]
    parent_mean, residual = up.vectors[0], up.vectors[1]
    fill(total, 0.0)
    for tile in range(tree.first_tile[level], tree.first_tile[level + 1]):
        precision = up.precision[tile]
        take_from_parents(tree, tile, mean, parent_mean)
        copy(residual, up.linear[tile])
        add_image(residual, -1.0, precision, parent_mean)
        add_outer(total, 1.0, residual, residual)
        take_from_parents(tree, tile, up.covariance, parent)
        set_identity(excess)
        add_product(excess, -1.0, parent, precision)
        add_product(total, -1.0, precision, excess)
    sum_lanes(total, out)
