"""Small-matrix algebra for a tile of units, and its traffic with their parents."""

from bayesprov.arrays import Floats
from bayesprov.compiling.kernel import kernel, scalar
from bayesprov.sampling.kernels.simd import LANES, across, get, put, splat
from bayesprov.sampling.tree.kernels.state import Tree


@scalar
def add_image(out: Floats, scale: float, matrix: Floats, vector: Floats) -> None:
    """out += scale matrix vector"""
    for i in range(len(out)):
        image = splat(0.0)
        for k in range(len(out)):
            image += get(matrix, i, k) * get(vector, k)
        put(out, i, get(out, i) + scale * image)


@scalar
def add_transposed_image(
    out: Floats, start: Floats, scale: float, matrix: Floats, vector: Floats
) -> None:
    """out = start + scale matrix' vector"""
    for i in range(len(out)):
        image = splat(0.0)
        for k in range(len(out)):
            image += get(matrix, k, i) * get(vector, k)
        put(out, i, get(start, i) + scale * image)


@scalar
def add_outer(out: Floats, scale: float, left: Floats, right: Floats) -> None:
    """out += scale left right'"""
    for i in range(len(out)):
        for j in range(len(out)):
            put(out, i, j, get(out, i, j) + scale * get(left, i) * get(right, j))


@kernel
def multiply(out: Floats, left: Floats, right: Floats) -> None:
    """out = left' right"""
    for i in range(len(out)):
        for j in range(len(out)):
            entry = splat(0.0)
            for k in range(len(out)):
                entry += get(left, k, i) * get(right, k, j)
            put(out, i, j, entry)


@kernel
def add_product(out: Floats, scale: float, left: Floats, right: Floats) -> None:
    """out += scale left' right"""
    for i in range(len(out)):
        for j in range(len(out)):
            entry = splat(0.0)
            for k in range(len(out)):
                entry += get(left, k, i) * get(right, k, j)
            put(out, i, j, get(out, i, j) + scale * entry)


@scalar
def add_symmetric_product(out: Floats, scale: float, left: Floats, right: Floats) -> None:
    """out += scale left' right, where both that product and the result are symmetric"""
    for i in range(len(out)):
        for j in range(i + 1):
            entry = splat(0.0)
            for k in range(len(out)):
                entry += get(left, k, i) * get(right, k, j)
            entry = get(out, i, j) + scale * entry
            put(out, i, j, entry)
            put(out, j, i, entry)


@kernel
def sum_lanes(matrices: Floats, out: Floats) -> None:
    for i in range(len(out)):
        for j in range(len(out)):
            out[i, j] = across(get(matrices, i, j))


@scalar
def _parent_place(tree: Tree, tile: int, lane: int, tile_size: int) -> int:
    """Return where a parent's first entry lies in a flat array of tiles of that size."""
    parent = tree.parent.flat[tile * LANES + lane]
    own_lane = parent & (LANES - 1)
    return (parent - own_lane) * (tile_size // LANES) + own_lane


@scalar
def add_to_parents(tree: Tree, tile: int, values: Floats) -> None:
    own = values[tile]
    if tree.siblings[tile]:
        place = _parent_place(tree, tile, 0, own.size)
        for entry in range(own.size // LANES):
            values.flat[place + entry * LANES] += across(get(own, entry))
        return
    for lane in range(tree.used[tile]):
        place = _parent_place(tree, tile, lane, own.size)
        for entry in range(0, own.size, LANES):
            values.flat[place + entry] += own.flat[lane + entry]


@scalar
def take_from_parents(tree: Tree, tile: int, values: Floats, out: Floats) -> None:
    """Write the parents' values. The root's parent has zeros."""
    if tree.siblings[tile]:
        place = _parent_place(tree, tile, 0, out.size)
        for entry in range(out.size // LANES):
            put(out, entry, values.flat[place + entry * LANES] if tile else 0.0)
        return
    for lane in range(LANES):
        place = _parent_place(tree, tile, lane, out.size)
        for entry in range(0, out.size, LANES):
            out.flat[entry + lane] = values.flat[place + entry]


@scalar
def clear(out: Floats) -> None:
    for entry in range(out.size // LANES):
        put(out, entry, 0.0)
