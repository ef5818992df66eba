"""Choose the cells to hide: those with a small count, and enough others to cover them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bayesprov.arrays import Booleans, Floats, Integers
from bayesprov.families.family import Family
from bayesprov.reporting.disclosure.sums import Sums
from bayesprov.results.cards.flags import MIN_CASES


@dataclass(frozen=True, eq=False)
class Counts:
    """The finest cells of a table, as units by strata. A censored count is NaN."""

    sizes: Floats
    kinds: Sequence[Floats]  # the counts that may not be small, such as events and non-events
    patients: bool = True  # whether the sizes count patients, and so may not be small either

    @classmethod
    def of(cls, family: Family, sizes: ArrayLike, events: ArrayLike) -> Self:
        sizes, events = (np.array(a, float).reshape(len(a), -1) for a in (sizes, events))  # type: ignore[arg-type]
        if not family.has_cases:
            return cls(sizes, [events] * family.is_count, patients=False)
        # A continuous family serves a yes-or-no outcome too, whose sums are counts.
        if not ((events % 1 > 0) | (events < 0) | (events > sizes)).any():
            return cls(sizes, [events, sizes - events])
        return cls(sizes, [sizes, *[events] * family.is_count])

    def part(self, pick: list[int]) -> "Counts":
        return Counts(self.sizes[:, pick], [kind[:, pick] for kind in self.kinds], self.patients)

    def small(self, sums: Sums, below: int) -> Booleans:
        counts = [sums.add_up(kind) for kind in (*self.kinds, self.sizes * self.patients)]
        return _small(np.array(counts), below).any(axis=0)


def cells_to_hide(
    counts: Counts, parents: Sequence[Integers], below: int, *, peers: bool = False
) -> list[Booleans]:
    """Return which cells lose their counts, for the population and then each nested level.

    `parents` holds, outermost level first, each unit's place in the level above, or 0. Each mask
    is units by strata, with the total over strata as a last column. With `peers`, the first level
    is the groups within which providers are compared, whose rates each exact row tells.
    """
    strata = counts.sizes.shape[1]
    sums = Sums.nested(parents, strata)
    sizes, hidden = sums.add_up(counts.sizes), counts.small(sums, below)
    cost = np.where(sizes > 0, sizes, np.inf)
    cost[:strata] *= len(sizes)  # a stratum's total takes the whole stratum with it
    cost[strata] = np.inf  # the grand total is always known
    told = _told(parents) * peers
    cost[strata + 1 : (told.max() + 1) * (strata + 1)] *= len(sizes)
    by_stratum, before = hidden.reshape(-1, strata + 1), -1
    while before < (before := int(hidden.sum())):
        # A rate over its ratio is the stratum's own rate, so one exact row would give that away.
        whole = by_stratum[0] | by_stratum[0, -1] | by_stratum[told]
        by_stratum |= whole & (sizes > 0).reshape(by_stratum.shape)
        _protect(sums, counts, hidden, cost, below, sizes[None], np.zeros(len(sizes), bool))
    return np.split(by_stratum, np.cumsum([1, *map(len, parents)])[:-1])


def crossed_cells_to_hide(
    counts: Counts,
    parents: Sequence[Integers],
    crossed: Integers,
    below: int,
    *,
    peers: bool = False,
) -> list[Booleans]:
    """Return the masks of `cells_to_hide`, and then that of a crossed level.

    The counts are those of each pair of a nested and a crossed unit. The last of `parents` and
    `crossed` hold its two units. No pair is published, but a reader may know which pairs exist.
    """
    sums, strata = Sums.crossed(parents, crossed), counts.sizes.shape[1]
    ends = np.cumsum([1, *map(len, parents)])
    overall = sums.add_up(counts.sizes.sum(axis=1))
    unpublished = np.zeros(len(overall), bool)
    unpublished[ends[-2] : ends[-1]] = np.bincount(crossed)[crossed] > 1
    totals = [each.sum(axis=0)[:, None] for each in (counts.sizes, *counts.kinds)]
    all_of_it, whole = hidden_in_list(Counts(totals[0], totals[1:], counts.patients), below)
    masks = np.zeros((len(overall), strata + 1), bool)
    told = np.pad(_told(parents) * peers, (0, len(overall) - ends[-1]))
    for stratum in range(strata):
        own = counts.part([stratum])
        sizes, hidden = sums.add_up(own.sizes), own.small(sums, below) | unpublished
        cost, before = np.where(sizes > 0, sizes, np.inf), -1
        cost[0] = np.inf
        cost[1 : told.max() + 1] *= len(sizes)
        while before < (before := int(hidden.sum())):
            hidden |= (whole[stratum] | hidden[told] & (told > 0)) & (sizes > 0)
            _protect(sums, own, hidden, cost, below, np.array([sizes, overall]), unpublished)
        masks[:, stratum] = hidden
    # With totals over strata too the table would be no network, so they go with any of their parts.
    masks[:, -1] = masks.any(axis=1) | masks[told].any(axis=1) & (told > 0)
    masks[0, -1] = all_of_it
    *nested, _, other = np.split(masks, ends)
    return [*nested, other]


def _told(parents: Sequence[Integers]) -> Integers:
    """Return, for each nested row, that of its unit in the first level, whose rate it tells."""
    groups = accumulate(parents[1:], np.take, initial=np.arange(len(parents[0])))
    return np.r_[0, 1 + np.concatenate(list(groups))]


def hidden_in_list(counts: Counts, below: int) -> tuple[bool, Booleans]:
    """Say whether a plain list's total is hidden, and which of its entries are."""
    total, cells = cells_to_hide(counts, [np.zeros(len(counts.sizes), np.int64)], below)
    return bool(total.any()), cells.any(axis=1)


def _protect(
    sums: Sums,
    counts: Counts,
    hidden: Booleans,
    cost: Floats,
    below: int,
    judged: Floats,
    unpublished: Booleans,
) -> None:
    """Hide cells that cover the small ones. `judged` holds the sizes that verdicts tell of."""
    for kind in counts.kinds:
        known = sums.add_up(np.nan_to_num(kind))
        _cover_each_sum(sums, hidden, known, cost, below, unpublished)
        rise, fall = np.ones(len(known), bool), known > 0
        if counts.patients:  # a row's verdict tells that it has cases, and whether they are too few
            rise &= (judged != MIN_CASES - 1).all(axis=0)
            fall &= ((judged > 1) & (judged != MIN_CASES)).all(axis=0)
        pinned = sums.pinned(hidden & rise, hidden & fall)
        for cell in np.flatnonzero(pinned & _small(sums.add_up(kind), below)).tolist():
            hidden[sums.cheapest_cycle(cell, np.where(hidden, 0, cost), rise, fall)] = True


def _small(counts: Floats, below: int) -> Booleans:
    return (counts > 0) & (counts < below)


def _cover_each_sum(
    sums: Sums, hidden: Booleans, count: Floats, cost: Floats, below: int, unpublished: Booleans
) -> None:
    """Hide more cells until no sum has a lone hidden cell, or hidden parts that add up to few."""
    cells = np.tile(np.flatnonzero(count > 0), 2)
    nodes = np.r_[sums.tail[count > 0], sums.head[count > 0]]
    order = np.argsort(nodes, kind="stable")
    cells, nodes = cells[order], nodes[order]
    starts = np.searchsorted(nodes, np.arange(sums.size + 1))
    covered = np.bincount(nodes, 1.0 * hidden[cells] + unpublished[cells], sums.size)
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
