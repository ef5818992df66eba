"""A table of nested providers by strata, with all its totals, as a network (Cox 1995).

Each sum is a node. Each cell, totals included, enters exactly two sums, and is the edge between
them. Adding one along a cycle of hidden cells (or taking one away, where the cycle runs against an
edge) leaves every shown cell as it was. So a hidden cell is safe just when such a cycle passes it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, depth_first_order, dijkstra

from bayesprov.arrays import Booleans, Floats, Integers

_NEARLY_FREE = 1e-6


@dataclass(frozen=True, eq=False)
class Sums:
    """Cells are rows by columns, flattened.

    The rows are the whole population and then each level's units. The last column is their total.
    """

    parents: Sequence[Integers]  # by level: each unit's place in the level above, or 0
    tail: Integers  # each cell's two sums
    head: Integers
    total: Integers  # each sum's total cell

    @classmethod
    def of(cls, parents: Sequence[Integers], strata: int) -> Self:
        starts = np.cumsum([0, 1, *map(len, parents)])
        cells = np.arange(starts[-1] * (strata + 1)).reshape(-1, strata + 1)
        above = np.concatenate([s + parent for s, parent in zip(starts, parents, strict=False)])
        # A sum is numbered as its total is. The population's sum over strata takes a spare number.
        part_of = np.vstack([np.full(strata + 1, cells.size), cells[above]])
        other = cells.copy()
        other[starts[-2] :] = cells[starts[-2] :, -1:]
        tail, head = part_of.copy(), other.copy()
        tail[:, -1], head[:, -1] = other[:, -1], part_of[:, -1]
        return cls(parents, tail.ravel(), head.ravel(), np.append(cells.ravel(), strata))

    @property
    def size(self) -> int:
        return len(self.total)

    def add_up(self, innermost: Floats) -> Floats:
        """Return every cell, from the innermost units by strata."""
        rows = [np.column_stack([innermost, innermost.sum(axis=1)])]
        for parent in reversed(self.parents):
            rows.insert(0, np.column_stack([np.bincount(parent, column) for column in rows[0].T]))
        return np.vstack(rows).ravel()

    def pinned(self, rise: Booleans, fall: Booleans) -> Booleans:
        """Mark the cells that can have only one value, if just these may rise or fall."""
        _, part = connected_components(self._graph(*self._arcs(rise, fall)), connection="strong")
        # Within a strong component every edge but a bridge is on a cycle (Boesch and Tindell 1980).
        inside = (rise | fall) & (part[self.tail] == part[self.head])
        pinned = np.ones(len(inside), bool)
        pinned[inside] = self._bridges(self.tail[inside], self.head[inside], part)
        return pinned

    def _bridges(self, tail: Integers, head: Integers, part: Integers) -> Booleans:
        """Mark each edge that alone joins a subtree of a depth-first search to the rest."""
        firsts = tail[np.unique(part[tail], return_index=True)[1]]
        if not len(firsts):
            return np.zeros(0, bool)
        joined = self._graph(np.r_[tail, firsts[:-1]], np.r_[head, firsts[1:]])
        order, parent = depth_first_order(joined, firsts[0], directed=False)
        place = np.zeros(self.size, np.int64)
        place[order] = np.arange(len(order))
        deep = np.where(place[tail] > place[head], tail, head)
        shallow = tail + head - deep
        leaving = np.bincount(deep, minlength=self.size) - np.bincount(shallow, minlength=self.size)
        for node in order[:0:-1]:
            leaving[parent[node]] += leaving[node]
        return (parent[deep] == shallow) & (leaving[deep] == 1)

    def cheapest_cycle(self, cell: int, cost: Floats, rise: Booleans, fall: Booleans) -> Integers:
        """Return the other cells of the cheapest cycle through one. Infinite costs are barred."""
        usable = np.isfinite(cost) & (np.arange(len(cost)) != cell)
        cells = np.r_[np.flatnonzero(usable & rise), np.flatnonzero(usable & fall)]
        tail, head = self._arcs(usable & rise, usable & fall)
        graph = self._graph(tail, head, cost[cells] + _NEARLY_FREE)
        ends = [self.head[cell], self.tail[cell]]
        distance, before = dijkstra(graph, indices=ends, return_predecessors=True)
        lengths = np.where([rise[cell], fall[cell]], distance[[0, 1], ends[::-1]], np.inf)
        way = int(np.argmin(lengths))
        path = [ends[1 - way]]
        while before[way, path[-1]] >= 0:
            path.append(before[way, path[-1]])
        step = np.full(self.size, -1)
        step[path[1:]] = path[:-1]
        return cells[step[tail] == head]

    def _arcs(self, rise: Booleans, fall: Booleans) -> tuple[Integers, Integers]:
        return np.r_[self.tail[rise], self.head[fall]], np.r_[self.head[rise], self.tail[fall]]

    def _graph(self, tail: Integers, head: Integers, cost: Floats | None = None) -> csr_array:
        weights = np.ones(len(tail)) if cost is None else cost
        return csr_array((weights, (tail, head)), shape=(self.size, self.size))
