"""Lay a target out as the arrays that the tree kernels read and write."""

from typing import NamedTuple

import numpy as np

from bayesprov.arrays import Floats, Integers
from bayesprov.data.design import Design
from bayesprov.families.kernels import IDENTITY
from bayesprov.sampling.kernels.covariance import CovariancePrior
from bayesprov.sampling.kernels.covariates import PATTERNS, TALLIES
from bayesprov.sampling.kernels.hamiltonian import Particle
from bayesprov.sampling.kernels.likelihood import BLOCK, CellSums, Terms
from bayesprov.sampling.target import LevelPrior, Target, merged_squares
from bayesprov.sampling.terms import build_terms
from bayesprov.sampling.tree.kernels.density import State, TreePrior
from bayesprov.sampling.tree.kernels.messages import Messages, Tree


class Layout(NamedTuple):
    """What all chains share. The kernels take its first three fields in this order."""

    terms: Terms
    tree: Tree
    prior: TreePrior
    column_order: Integers
    fixed_cholesky: Floats  # by level, filled for those whose covariance is fixed


def lay_out(target: Target) -> Layout:
    design, strata = target.design, len(target.design.strata)
    tree = _build_tree(design)
    tiles, width = tree.parent.shape
    leaf_tile, leaf_lane = np.divmod(design.unit.astype(np.int64), width)
    row_cell = ((tree.first_tile[-2] + leaf_tile) * strata + design.stratum) * width + leaf_lane
    terms, column_order = build_terms(target, row_cell, tiles * strata * width)

    cholesky = np.zeros((len(design.levels) + 1, strata, strata))
    cholesky[: 1 + target.fixed_top] = target.intercept_sd * np.eye(strata)
    if target.fixed_top:
        # The mean of the fixed effects joins the intercept, and brings the rest of its variance.
        cholesky[0] *= np.sqrt(1 - 1 / design.levels[0].size)
    unused = [LevelPrior(0.0, np.zeros((strata, strata)), 0.0, 0.0, 0.0)] * (1 + target.fixed_top)
    by_field = zip(*unused, *target.levels, strict=True)
    prior = TreePrior(
        first_free=len(unused),
        covariance=CovariancePrior(*(np.array(values, float) for values in by_field)),
        coefficient_mean=target.coefficient_mean[column_order],
        coefficient_precision=target.coefficient_sd[column_order] ** -2.0,
        residual_precision=target.residual_scale**-2.0,
        observations=float(design.trials.sum()),
        merged_squares=merged_squares(design) if design.link == "identity" else 0.0,
    )
    return Layout(terms, tree, prior, column_order, cholesky)


def _build_tree(design: Design) -> Tree:
    parents = [np.zeros(1, np.int64), *(level.parent for level in design.levels)]
    # Wide tiles spread the cost of starting a loop, while narrow ones keep big matrices in cache.
    widest = 128 if len(design.strata) <= 2 else 64
    width = min(widest, 32 * -(-len(parents[-1]) // 32))
    first_tile = np.cumsum([0, *(-(-len(units) // width) for units in parents)])
    parent = np.zeros((first_tile[-1], width), np.int64)
    occupied = np.zeros(parent.shape, bool)
    for level, units in enumerate(parents):
        places = first_tile[level] * width + np.arange(len(units))
        parent.flat[places] = first_tile[max(level - 1, 0)] * width + units
        occupied.flat[places] = True
    return Tree(first_tile, occupied.sum(axis=1), parent, parent // width, parent % width)


def new_state(layout: Layout) -> State:
    """Allocate one chain's state, with every coordinate at 0."""
    levels, strata, _ = layout.fixed_cholesky.shape
    tiles, width = layout.tree.parent.shape
    vectors, matrices = (tiles, strata, width), (tiles, strata, strata, width)
    spread = strata + (levels - layout.prior.first_free) * strata * (strata + 1) // 2
    spread += layout.terms.link == IDENTITY
    messages = Messages(
        cholesky=layout.fixed_cholesky.copy(),
        root=aligned_zeros(matrices),
        gain=aligned_zeros(matrices),
        precision=aligned_zeros(matrices),
        score=aligned_zeros(vectors),
        linear=aligned_zeros(vectors),
        covariance=aligned_zeros(matrices),
        matrices=aligned_zeros((6, *matrices[1:])),
        vectors=aligned_zeros((3, *vectors[1:])),
    )
    return State(
        spread=new_particle(spread),
        coefficients=new_particle(len(layout.column_order)),
        whitened=aligned_zeros(vectors),
        total=aligned_zeros(vectors),
        fixed=aligned_zeros(layout.terms.weight.shape),
        linear=aligned_zeros(vectors),
        excess=aligned_zeros((tiles, width)),
        up=messages,
        exact=new_cell_sums(layout.terms),
        score=np.zeros(len(layout.column_order)),
        cells=aligned_zeros((4, *vectors)),
        units=aligned_zeros((2, tiles, width)),
        matrices=np.zeros((5, strata, strata)),
        spreads=np.zeros((2, spread)),
        refusals=np.zeros(1),
        guided_turn=np.ones(1),
    )


def new_cell_sums(terms: Terms) -> CellSums:
    cells, tallies = terms.cell_end.shape, (TALLIES, len(terms.covariates.codes), PATTERNS)
    return CellSums(*map(aligned_zeros, (cells, cells, (2, BLOCK), tallies)))


def aligned_zeros(shape: tuple[int, ...]) -> Floats:
    """Return zeros that start on a cache line, so that no vector load straddles two."""
    padded = np.zeros(int(np.prod(shape)) + 8)
    start = -padded.ctypes.data % 64 // 8
    return padded[start : start + len(padded) - 8].reshape(shape)


def new_particle(size: int) -> Particle:
    position, gradient, momentum, start = np.zeros((4, size))
    return Particle(position, gradient, momentum, start, np.eye(size), np.ones(1))
