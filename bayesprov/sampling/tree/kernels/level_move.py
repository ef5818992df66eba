"""Move one level's units: propose from the stand-in, and accept each on its own cells' excess."""

import numpy as np
from numpy.random import Generator

from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import copy, fill
from bayesprov.sampling.kernels.metropolis import accepts, count
from bayesprov.sampling.kernels.simd import LANES, get, put
from bayesprov.sampling.tree.kernels.crossing import write_away_totals
from bayesprov.sampling.tree.kernels.density import pass_over_data, update_totals
from bayesprov.sampling.tree.kernels.state import Model, State, Tree

_LOCAL_STEP = 1.5  # the length of a random-walk step in z
_OLD, _NEW = 0, 1


@kernel
def _propose(tree: Tree, state: State, level: int, local_share: float, rng: Generator) -> None:
    """Draw each unit's z afresh, or take a random-walk step, whose ratio has the normal density."""
    whitened, slots = state.whitened, state.whitened.shape[1]
    for tile in range(tree.first_tile[level], tree.first_tile[level + 1]):
        local = rng.random() < local_share
        for k in range(slots):
            for lane in range(tree.used[tile]):
                old, new = whitened[tile, k, lane], rng.standard_normal()
                if local:
                    new = old + _LOCAL_STEP / np.sqrt(slots) * new
                    state.log_ratio[tile * LANES + lane] += 0.5 * (old * old - new * new)
                whitened[tile, k, lane] = new


@kernel
def _weigh_away_cells(model: Model, state: State, both_sides: bool) -> None:
    """Write their excess where neither side takes its new z, and where only one does."""
    crossing, nodes, total = model.crossing, state.total.size, state.cell_total
    copy(state.away_excess[_OLD, _OLD], state.old_excess[nodes:])
    if both_sides:
        write_away_totals(crossing, total, state.old_total, total)
        pass_over_data(model, state, crossing.first_block, False, total[:0])
        copy(state.away_excess[_OLD, _NEW], state.excess[nodes:])
        write_away_totals(crossing, state.old_total, total, total)
        pass_over_data(model, state, crossing.first_block, False, total[:0])
        copy(state.away_excess[_NEW, _OLD], state.excess[nodes:])
        write_away_totals(crossing, total, total, total)


@kernel
def _away_excess(model: Model, state: State, level: int, cell: int) -> float:
    """Return an away cell's excess, given which units have been accepted so far."""
    home, site = model.crossing.home_side[level, cell], model.crossing.site_side[level, cell]
    return state.away_excess[state.accepted[home], state.accepted[site], cell]


@kernel
def _add_changes(tree: Tree, state: State, level: int) -> None:
    """Add each cell's change of excess to the ratio of its unit at this level. Away cells wait."""
    slots, ratio = state.total.shape[1], state.log_ratio
    for tile in range(len(tree.used) - 1, tree.first_tile[level] - 1, -1):
        for row in range(tile * slots, (tile + 1) * slots):
            change = get(state.excess, row) - get(state.old_excess, row)
            put(ratio, tile, get(ratio, tile) + change)
        if tile >= tree.first_tile[level + 1]:
            for lane in range(tree.used[tile]):
                ratio[tree.parent[tile, lane]] += ratio[tile * LANES + lane]


@kernel
def _decide(model: Model, state: State, level: int, rng: Generator) -> None:
    """Accept units in turn, since an away cell's excess depends on two of them."""
    tree, crossing, accepted = model.tree, model.crossing, 0
    first = tree.first_tile[level] * LANES
    last = tree.first_tile[level + 1] - 1
    units = last * LANES + tree.used[last] - first
    for unit in range(first, first + units):
        state.accepted[unit] = _OLD
    for unit in range(first, first + units):
        log_ratio = state.log_ratio[unit]
        for at in range(crossing.touched_start[unit], crossing.touched_start[unit + 1]):
            state.accepted[unit] = _OLD
            log_ratio -= _away_excess(model, state, level, crossing.touched[at])
            state.accepted[unit] = _NEW
            log_ratio += _away_excess(model, state, level, crossing.touched[at])
        state.accepted[unit] = _NEW if accepts(log_ratio, rng) else _OLD
        accepted += state.accepted[unit]
    count(state.moves.levels[level], float(units), float(accepted))


@kernel
def _restore_refused(model: Model, state: State, level: int) -> None:
    tree, slots = model.tree, state.total.shape[1]
    for tile in range(tree.first_tile[level], len(tree.used)):
        for lane in range(tree.used[tile]):
            unit = tile * LANES + lane
            if tile >= tree.first_tile[level + 1]:
                state.accepted[unit] = state.accepted[tree.parent[tile, lane]]
            if state.accepted[unit] == _OLD:
                for node in range(tile * slots * LANES + lane, (tile + 1) * slots * LANES, LANES):
                    state.excess[node] = state.old_excess[node]
                    state.whitened.flat[node] = state.old_whitened.flat[node]
    for cell in range(len(state.split)):
        state.excess[state.total.size + cell] = _away_excess(model, state, level, cell)


@kernel
def move_level(model: Model, state: State, level: int, local_share: float, rng: Generator) -> None:
    """Move a level's units with all other z held."""
    both_sides = len(state.split) > 0 and level < len(state.up.cholesky) - 1
    if both_sides:
        update_totals(model, state)
        copy(state.old_total, state.cell_total)
    copy(state.old_whitened, state.whitened)
    copy(state.old_excess, state.excess)
    fill(state.log_ratio, 0.0)
    _propose(model.tree, state, level, 0.0 if model.is_quadratic else local_share, rng)
    if model.is_quadratic:
        count(state.moves.levels[level], 1.0, 1.0)
        return
    update_totals(model, state)
    _weigh_away_cells(model, state, both_sides)
    pass_over_data(model, state, 0, False, state.excess[:0])
    copy(state.away_excess[_NEW, _NEW], state.excess[state.total.size :])
    _add_changes(model.tree, state, level)
    _decide(model, state, level, rng)
    _restore_refused(model, state, level)
