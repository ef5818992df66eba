"""Choose the cells to hide: those with a small count, and enough others to cover them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from bayesprov.arrays import Booleans, Floats, Integers
from bayesprov.reporting.disclosure.sums import Sums
from bayesprov.results.cards.flags import MIN_CASES


def cells_to_hide(
    cases: Floats, events: Floats | None, parents: Sequence[Integers], below: int
) -> list[Booleans]:
    """Return which cells lose their cases and events, for the population and then each level.

    Parameters
    ----------
    cases, events
        The innermost units by strata. A continuous outcome has no events, and a censored count is
        NaN.
    parents
        By level, outermost first: each unit's place in the level above, or 0.

    Returns
    -------
    list of arrays
        Units by strata, with the total over strata as a last column.
    """
    strata = cases.shape[1]
    sums = Sums.of(parents, strata)
    sizes = sums.add_up(cases)
    kinds = [cases] if events is None else [events, cases - events]
    counts = [sums.add_up(kind) for kind in kinds]
    hidden = np.any([_small(count, below) for count in (sizes, *counts)], axis=0)
    cost = np.where(sizes > 0, sizes, np.inf)
    cost[:strata] *= len(sizes)  # a stratum's total takes the whole stratum with it
    cost[strata] = np.inf  # the grand total is always known
    by_stratum, before = hidden.reshape(-1, strata + 1), -1
    while before < (before := int(hidden.sum())):
        # A rate over its ratio is the stratum's own rate, so one exact row would give that away.
        by_stratum |= (by_stratum[0] | by_stratum[0, -1]) & (sizes > 0).reshape(by_stratum.shape)
        for kind, count in zip(kinds, counts, strict=True):
            known = sums.add_up(np.nan_to_num(kind))
            _cover_each_sum(sums, hidden, known, cost, below)
            # A row's verdict tells that it has cases, and whether they are too few.
            rise, fall = sizes != MIN_CASES - 1, (known > 0) & (sizes > 1) & (sizes != MIN_CASES)
            pinned = sums.pinned(hidden & rise, hidden & fall)
            for cell in np.flatnonzero(pinned & _small(count, below)).tolist():
                hidden[sums.cheapest_cycle(cell, np.where(hidden, 0, cost), rise, fall)] = True
    return np.split(by_stratum, np.cumsum([1, *map(len, parents)])[:-1])


def hidden_in_list(cases: ArrayLike, events: ArrayLike, below: int) -> tuple[bool, Booleans]:
    """Say whether a plain list's total is hidden, and which of its entries are."""
    cases, events = (np.asarray(values, float)[:, None] for values in (cases, events))
    total, cells = cells_to_hide(cases, events, [np.zeros(len(cases), np.int64)], below)
    return bool(total.any()), cells.any(axis=1)


def _small(counts: Floats, below: int) -> Booleans:
    return (counts > 0) & (counts < below)


def _cover_each_sum(sums: Sums, hidden: Booleans, count: Floats, cost: Floats, below: int) -> None:
    """Hide more cells until no sum has a lone hidden cell, or hidden parts that add up to few."""
    cells = np.tile(np.flatnonzero(count > 0), 2)
    nodes = np.r_[sums.tail[count > 0], sums.head[count > 0]]
    order = np.argsort(nodes, kind="stable")
    cells, nodes = cells[order], nodes[order]
    starts = np.searchsorted(nodes, np.arange(sums.size + 1))
    covered = np.bincount(nodes, hidden[cells], sums.size)
    remainder = np.bincount(nodes, hidden[cells] * count[cells], sums.size)

    def exposed(node: Integers | int) -> Booleans:
        return (covered[node] == 1) | (~hidden[sums.total[node]] & _small(remainder[node], below))

    waiting = np.flatnonzero(exposed(np.arange(sums.size))).tolist()
    while waiting:
        if not exposed(node := waiting.pop()):
            continue
        shown = cells[starts[node] : starts[node + 1]]
        shown = shown[~hidden[shown] & np.isfinite(cost[shown])]
        if len(shown):
            # A cell whose other sum has nothing hidden yet would need covering in its turn.
            far = sums.tail[shown] + sums.head[shown] - node
            cell = shown[np.argmin(cost[shown] * np.where(covered[far] > 0, 1, 3))]
            ends = [sums.tail[cell], sums.head[cell]]
            hidden[cell] = True
            covered[ends] += 1
            remainder[ends] += count[cell]
            waiting += ends
