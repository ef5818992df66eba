"""Recognise counts that are sums of other counts, beyond what chance would give."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesprov.arrays import Booleans, Floats, Integers
from bayesprov.data.keys import renumbered

_CHANCE = 0.01  # a match that is rarer, over all the groups that were tried, is no accident
_ROUNDING = 1e-3  # of a sum of expected events or exposures, which are published rounded
_OFTEN = 6  # groups in which a near match of both cases and events is no accident
_SAMPLE = 1000  # groups; enough to find which categories add up to another


@dataclass(frozen=True, eq=False)
class Tally:
    """Sizes, and the least and most that the events can be."""

    size: Floats  # cases, exposure, expected events or precision; 0 where unknown
    least: Floats  # NaN where the outcome does not add up, as an estimate does not
    most: Floats

    def __getitem__(self, rows: Any) -> Self:
        return self.map(lambda values: values[rows])

    def __sub__(self, other: Self) -> Self:
        return type(self)(self.size - other.size, self.least - other.least, self.most - other.most)

    def summed(self, codes: Integers, length: int = 0) -> Self:
        return self.map(lambda values: np.bincount(codes, values, length))

    def map(self, change: Callable[[Floats], Any]) -> Self:
        return type(self)(change(self.size), change(self.least), change(self.most))

    def same_size(self, other: Self) -> Booleans:
        slack = _ROUNDING * self.size * (self.size != self.size.round())
        return (self.size > 0) & (np.abs(self.size - other.size) <= slack + 1e-9 * self.size)

    def equals(self, other: Self) -> Booleans:
        slack = 1e-9 * np.abs(self.most)
        overlap = (self.least <= other.most + slack) & (other.least <= self.most + slack)
        return self.same_size(other) & overlap

    def log_chance(self, other: Self, least_chance: float) -> Floats:
        """Return roughly how likely each match is by accident, first in size and then in events."""
        width = 1 + self.most - self.least + other.most - other.least
        events = np.minimum(width / np.sqrt(1 + 4 * np.pi * np.abs(self.least)), 1)
        return np.log(np.clip(1 / np.maximum(self.size, 1), least_chance, 1) * events)


@dataclass(frozen=True, eq=False)
class Cells:
    """Rows added up by group and member, such as by year and hospital."""

    of_row: Integers
    group: Integers
    member: Integers
    tally: Tally

    @classmethod
    def of(cls, group: Integers, member: Integers, rows: Tally) -> Self:
        width = int(member.max()) + 1
        of_row, pairs = renumbered(group * width + member)
        if len(pairs) == len(member):  # nothing to add up
            return cls(np.arange(len(member)), group, member, rows)
        return cls(of_row, pairs // width, pairs % width, rows.summed(of_row))

    @cached_property
    def others(self) -> Tally:
        """The sum of the rest of each cell's group."""
        return self.tally.summed(self.group)[self.group] - self.tally

    @cached_property
    def peers(self) -> Floats:
        """How many others in each cell's group have a size."""
        present = self.tally.size > 0
        return np.bincount(self.group, present)[self.group] - present

    @cached_property
    def may_hold_a_total(self) -> bool:
        """Whether any cell is a fifth of its group, which none of a national table's is."""
        whole = np.bincount(self.group, self.tally.size)[self.group]
        return bool((5 * self.tally.size > whole).any() or np.isnan(self.tally.least).any())

    def mostly(self, holds: Booleans, among: Booleans) -> Booleans:
        """Return for each member whether `holds` in over half of its cells that are `among`."""
        return 2 * np.bincount(self.member, holds & among) > np.bincount(self.member, among)


def sums_of_the_rest(cells: Cells, tries: int) -> Booleans:
    """Return the cells that add up their group. `tries` counts the groupings that are searched.

    Among thousands of small groups some match by accident. So a match counts only if its member
    matches in most of its groups, or most groups have one, and chance cannot explain that.
    """
    if not cells.may_hold_a_total:
        return np.zeros(len(cells.member), bool)
    tally, others, eligible = cells.tally, cells.others, cells.peers >= 2
    matches = tally.equals(others) & eligible
    if not matches.any():
        return matches
    groups = len(np.unique(cells.group[eligible]))
    # Where sizes are planned, as 50, 50 and 100, only the events are evidence.
    planned = (tally.same_size(others) & eligible & ~matches).sum() / groups
    evidence = np.where(matches, tally.log_chance(others, planned), 0)
    bar = np.log(_CHANCE / (groups * tries))
    complete = (np.bincount(cells.group, tally.size == 0) == 0)[cells.group]
    testable = matches | (eligible & complete)
    members = cells.mostly(matches, testable) & (np.bincount(cells.member, evidence) < bar)
    widespread = 2 * matches.sum() > len(np.unique(cells.group[testable])) and evidence.sum() < bar
    return members[cells.member] | (matches & widespread)


def sums_with_hidden_parts(cells: Cells) -> Booleans:
    """Return the cells of members that are just above the rest, wherever some are hidden."""
    if not cells.may_hold_a_total:
        return np.zeros(len(cells.member), bool)
    tally, others = cells.tally, cells.others
    hides = (np.bincount(cells.group, tally.size == 0) > 0)[cells.group]
    among, excess = hides & (cells.peers >= 2) & (tally.size > 0), tally.size - others.size
    near = (excess >= 0) & (excess < 0.05 * tally.size) & (tally.most >= others.least)
    near &= among & (tally.least - others.most <= excess)
    return (cells.mostly(near, among) & (np.bincount(cells.member, near) >= _OFTEN))[cells.member]


def largest_members(cells: Cells) -> Booleans:
    """Return the cells of members that are large enough to be totals, in most of their groups."""
    size = cells.tally.size
    if not cells.may_hold_a_total:
        return np.zeros(len(size), bool)
    by_group = pd.Series(size).where(size > 0).groupby(cells.group)
    largest, usual = (by_group.transform(how).to_numpy() for how in ("max", "median"))
    # A total is a third of the rest if the table also has two tiers of subtotals.
    share = np.where(size >= 3 * usual, 1 / 3, 0.7)
    enough = (size >= share * cells.others.size) | np.isnan(cells.tally.least)
    return cells.mostly((size >= largest) & enough, size > 0)[cells.member]


def sums_of_categories(cells: Cells) -> dict[int, Integers]:
    """Return the members that are the sum of some others in most groups, each with its parts."""
    width = int(cells.member.max()) + 1
    full = np.flatnonzero(np.bincount(cells.group, cells.tally.size > 0) >= 3)
    if not len(full):
        return {}
    position = np.full(cells.group.max() + 1, -1)
    chosen = full[:: 1 + len(full) // _SAMPLE]
    position[chosen] = np.arange(len(chosen))
    used = position[cells.group] >= 0
    place = position[cells.group[used]] * width + cells.member[used]
    flat = cells.tally[used].summed(place, len(chosen) * width)
    grid = flat.map(lambda values: values.reshape(-1, width))
    found: dict[int, Integers] = {}
    for member in range(width):
        rows = grid[grid.size[:, member] > 0]
        whole = rows[:, member]
        within = (rows.size <= whole.size[:, None]) & (rows.least <= whole.most[:, None])
        present = rows.size > 0
        possible = (within & present).sum(axis=0) > 0.9 * present.sum(axis=0)
        possible[member] = False
        candidates = np.flatnonzero(possible)
        if len(candidates) < 2:
            continue
        sizes, filled = rows.size[:, candidates], present[:, candidates].sum(axis=1)
        # The parts may be published only in some years.
        fullest = filled >= np.quantile(filled, 0.8)
        guesses = [_likely_parts(sizes[some], whole.size[some]) for some in (filled >= 0, fullest)]
        for parts in (candidates, *(candidates[guess] for guess in guesses)):
            if _adds_up(whole, rows, parts, tries=width * len(candidates)):
                found[member] = parts
    return found


def _likely_parts(sizes: Floats, whole: Floats) -> Booleans:
    """Regress the whole on the candidates, by least absolute error so that exact rows prevail."""
    from scipy.optimize import nnls

    weights = 1 / np.sqrt(whole)
    for _ in range(8):
        shares = nnls(sizes * weights[:, None], whole * weights)[0]
        weights = 1 / np.sqrt(np.abs(whole - sizes @ shares) + 0.01)
    return shares > 0.5


def _adds_up(whole: Tally, rows: Tally, parts: Integers, tries: int) -> bool:
    total = rows[:, parts].map(lambda values: values.sum(axis=1))
    several = (rows.size[:, parts] > 0).sum(axis=1) >= 2
    matches = whole.equals(total) & several
    if 2 * matches.sum() <= several.sum():
        return False
    planned = (whole.same_size(total) & several & ~matches).sum() / several.sum()
    return bool(whole.log_chance(total, planned)[matches].sum() < np.log(_CHANCE / tries))
