"""A table of providers with all its totals, as a network (Cox 1995).

Each sum is a node. Each cell, totals included, enters exactly two sums, and is the edge between
them. Adding one along a cycle of hidden cells (or taking one away, where the cycle runs against an
edge) leaves every shown cell as it was. So a hidden cell is safe just when such a cycle passes it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array, eye_array, kron, vstack
from scipy.sparse.csgraph import connected_components, depth_first_order, dijkstra

from bayesprov.arrays import Booleans, Floats, Integers

_NEARLY_FREE = 1e-6


@dataclass(frozen=True, eq=False)
class Sums:
    """The cells are sums of the finest counts. The first row of cells is the whole population."""

    adding: csr_array  # cells by finest counts
    tail: Integers  # each cell's two sums
    head: Integers
    total: Integers  # each sum's total cell

    @classmethod
    def nested(cls, parents: Sequence[Integers], strata: int) -> Self:
        """Lay out a row for each unit, level by level, and a column for each stratum and for all.

        `parents` holds, by level, each unit's place in the level above, or 0.
        """
        starts = np.cumsum([0, 1, *map(len, parents)])
        cells = np.arange(starts[-1] * (strata + 1)).reshape(-1, strata + 1)
        # A sum is numbered as its total is. The population's sum over strata takes a spare number.
        part_of = np.vstack([np.full(strata + 1, cells.size), cells[_rows_above(parents)]])
        other = cells.copy()
        other[starts[-2] :] = cells[starts[-2] :, -1:]
        tail, head = part_of.copy(), other.copy()
        tail[:, -1], head[:, -1] = other[:, -1], part_of[:, -1]
        adding = kron(_adding(parents), np.vstack([np.eye(strata), np.ones(strata)]), "csr")
        return cls(csr_array(adding), tail.ravel(), head.ravel(), np.append(cells.ravel(), strata))

    @classmethod
    def crossed(cls, parents: Sequence[Integers], crossed: Integers) -> Self:
        """Lay out one stratum: the nested units, their pairs with crossed units, and then those.

        The last of `parents` holds each pair's nested unit, and `crossed` its crossed one.
        """
        nested, others = 1 + sum(map(len, parents)), np.arange(crossed.max() + 1)
        spare = nested + len(others)  # the sum of the crossed units
        tail = np.r_[spare, _rows_above(parents), nested + others]
        head = np.r_[: nested - len(crossed), nested + crossed, np.full(len(others), spare)]
        adding = vstack([_adding(parents), _members(crossed)], "csr")
        return cls(csr_array(adding), tail, head, np.r_[:spare, 0])

    @property
    def size(self) -> int:
        return len(self.total)

    def add_up(self, finest: Floats) -> Floats:
        return self.adding @ finest.ravel()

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


def _rows_above(parents: Sequence[Integers]) -> Integers:
    starts = np.cumsum([0, 1, *map(len, parents)])
    return np.concatenate([start + parent for start, parent in zip(starts, parents, strict=False)])


def _members(group: Integers) -> csr_array:
    return csr_array((np.ones(len(group)), (group, np.arange(len(group)))))


def _adding(parents: Sequence[Integers]) -> csr_array:
    """Return the population and each level's units as sums of the innermost ones."""
    rows = [eye_array(len(parents[-1]), format="csr")]
    for parent in reversed(parents):
        rows.insert(0, _members(parent) @ rows[0])
    return vstack(rows, "csr")
