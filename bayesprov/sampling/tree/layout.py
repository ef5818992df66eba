"""Lay a target out as the arrays that the tree kernels read."""

from typing import NamedTuple

import numpy as np

from bayesprov.arrays import Floats, Integers
from bayesprov.data.design import Design
from bayesprov.sampling.kernels.bundle import aligned_zeros
from bayesprov.sampling.kernels.covariance import CovariancePrior
from bayesprov.sampling.kernels.simd import LANES
from bayesprov.sampling.observations import build_observations, describe_dispersion
from bayesprov.sampling.target import ByStratum, LevelPrior, Target
from bayesprov.sampling.tree.kernels.state import (
    Crossing,
    Model,
    StandIn,
    Tree,
    TreePrior,
)

# In the priors' unit. No posterior has mass out there, and much farther out rounding can make a
# path that has diverged look likely, unless the prior's tail is light.
_WIDEST_SD = 1e5


class Layout(NamedTuple):
    model: Model  # its stand-in is all zeros until it is fitted
    column_order: Integers  # the design's column behind each coefficient
    fixed_cholesky: Floats  # by level, filled for those whose covariance is fixed
    unit: Floats  # of the default priors, by slot
    cell_slot: Integers


def lay_out(target: Target) -> Layout:
    design, slots = target.design, int(np.prod(target.design.shape))
    row_unit, row_site, parents = _place_rows(design)
    tree = _build_tree(parents)
    nodes = tree.parent.size * slots
    row_unit = tree.first_tile[-2] * LANES + row_unit
    row_cell = _node(row_unit, design.slot, slots)

    # A row is away if its site is not its unit's parent. Only a crossed level has such rows.
    row_site = tree.first_tile[max(len(parents) - 2, 0)] * LANES + row_site
    away = np.flatnonzero((row_site != tree.parent.flat[row_unit]) & (design.trials > 0))
    shape = (slots, tree.parent.size, tree.parent.size)
    keys = np.ravel_multi_index((design.slot[away], row_unit[away], row_site[away]), shape)
    keys, away_cell = np.unique(keys, return_inverse=True)
    row_cell[away] = nodes + away_cell
    away_slot, away_unit, away_site = np.unravel_index(keys, shape)

    cells, sections = nodes + len(keys), np.array([nodes])
    data, column_order = build_observations(target, row_cell, cells, sections, design.trials > 0)
    first_block = int(np.searchsorted(data.block_start, data.cell_end[nodes - 1]))
    unit = _by_slot(design, target.scales.outcome_sd)
    # With away cells, each slot has one more coefficient, which shifts its splits.
    prior = _build_prior(target, column_order, unit if len(keys) else np.empty(0))
    model = Model(
        data,
        all(family.is_quadratic for family in design.families),
        describe_dispersion(target),
        tree,
        _build_crossing(tree, slots, away_slot, away_unit, away_site, first_block),
        prior,
        _new_stand_in((len(tree.used), slots, LANES), len(keys), len(prior.coefficient_mean)),
    )
    cell_slot = np.concatenate([np.arange(nodes) // LANES % slots, away_slot])
    return Layout(model, column_order, _fixed_cholesky(target), unit, cell_slot)


def _by_slot(design: Design, values: ByStratum) -> Floats:
    return np.broadcast_to(values, design.shape).astype(float).ravel()


def _node(unit: Integers, slot: Integers, slots: int) -> Integers:
    return (unit // LANES * slots + slot) * LANES + unit % LANES


def _place_rows(design: Design) -> tuple[Integers, Integers, list[Integers]]:
    """Return each row's unit in the last level and in the one before, and each level's parents.

    A crossed unit's parent is its home: the site that has most of its cases.
    """
    root = np.zeros(len(design.outcome), np.int64)
    site, unit = [root, root, *(level.unit.astype(np.int64) for level in design.levels)][-2:]
    parents = [np.zeros(1, np.int64), *(level.parent for level in design.levels)]
    if any(level.crossed for level in design.levels):
        pairs, pair = np.unique(unit * len(parents[-2]) + site, return_inverse=True)
        pair_unit, pair_site = np.divmod(pairs, len(parents[-2]))
        order = np.lexsort((-np.bincount(pair, design.trials), pair_unit))
        present, first = np.unique(pair_unit[order], return_index=True)
        parents[-1] = np.zeros(len(parents[-1]), np.int64)
        parents[-1][present] = pair_site[order][first]
    return unit, site, parents


def _build_tree(parents: list[Integers]) -> Tree:
    first_tile = np.cumsum([0, *(-(-len(units) // LANES) for units in parents)])
    parent, used = [], []
    for level, units in enumerate(parents):
        padded = np.pad(units.astype(np.int64), (0, -len(units) % LANES), mode="edge")
        parent.append(first_tile[max(level - 1, 0)] * LANES + padded.reshape(-1, LANES))
        used.append(np.minimum(len(units) - np.arange(0, len(units), LANES), LANES))
    by_tile = np.concatenate(parent)
    return Tree(first_tile, np.concatenate(used), by_tile, np.ptp(by_tile, axis=1) == 0)


def _build_crossing(
    tree: Tree, slots: int, slot: Integers, unit: Integers, site: Integers, first_block: int
) -> Crossing:
    home, levels = tree.parent.flat[unit], len(tree.first_tile) - 1
    # Only a crossed unit's own z moves its effect at the last level, and none moves the site.
    sides = [np.stack([unit, unit]), np.stack([home, site])]
    while len(sides) < levels:
        sides.append(tree.parent.ravel()[sides[-1]])
    home_side, site_side = np.stack(sides[levels - 1 :: -1], axis=1)
    cell, distinct = np.broadcast_to(np.arange(len(unit)), home_side.shape), home_side != site_side
    owner = np.concatenate([home_side.ravel(), site_side[distinct]])
    return Crossing(
        _node(site, slot, slots),
        _node(unit, slot, slots),
        _node(home, slot, slots),
        first_block,
        home_side,
        site_side,
        touched=np.concatenate([cell.ravel(), cell[distinct]])[np.argsort(owner, kind="stable")],
        touched_start=np.cumsum(np.bincount(owner + 1, minlength=tree.parent.size + 1)),
    )


def _fixed_cholesky(target: Target) -> Floats:
    design, sd = target.design, _by_slot(target.design, target.intercept_sd)
    cholesky = np.zeros((len(design.levels) + 1, len(sd), len(sd)))
    cholesky[: 1 + target.fixed_top] = np.diag(sd)
    if target.fixed_top:
        # The mean of the fixed effects joins the intercept, and brings the rest of its variance.
        cholesky[0] *= np.sqrt(1 - 1 / design.levels[0].size)
    return cholesky


def _build_prior(target: Target, column_order: Integers, shift_sd: Floats) -> TreePrior:
    strata, first_free = len(target.design.strata), 1 + target.fixed_top
    unused = LevelPrior(0.0, np.zeros((strata, strata)), 0.0, 0.0, 0.0)
    levels = [
        level._replace(sd_precision=np.broadcast_to(level.sd_precision, strata))
        for level in [unused] * first_free + list(target.levels)
    ]
    return TreePrior(
        widest_sd=_WIDEST_SD * float(np.max(target.scales.outcome_sd)),
        first_free=first_free,
        covariance=CovariancePrior(*(np.array(each, float) for each in zip(*levels, strict=True))),
        times=np.array(target.design.times or [0.0], float),
        coefficient_mean=np.append(target.coefficient_mean[column_order], 0.0 * shift_sd),
        coefficient_precision=np.append(target.coefficient_sd[column_order], shift_sd) ** -2.0,
    )


def _new_stand_in(by_node: tuple[int, int, int], away: int, coefficients: int) -> StandIn:
    nodes = int(np.prod(by_node))
    precision, coupling = aligned_zeros(nodes + away), aligned_zeros((coefficients, nodes + away))
    return StandIn(
        precision=precision,
        linear=aligned_zeros(nodes + away),
        coupling=coupling,
        split_coupling=np.zeros((coefficients, away)),
        node_precision=aligned_zeros(by_node),
        own_precision=aligned_zeros(by_node if away else (0, *by_node[1:])),
        node_coupling=aligned_zeros((coefficients, nodes)) if away else coupling,
    )
