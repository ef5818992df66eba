"""Read the columns that say which cell a row belongs to: its ids, stratum and period."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesprov import limits
from bayesprov.arrays import Integers
from bayesprov.columns.values import Labels, categories, labels
from bayesprov.columns.zeros import settle_zeros
from bayesprov.data.roles import Roles


@dataclass(frozen=True, eq=False)
class Keys:
    ids: dict[str, Labels]  # outermost first, and then any that is crossed
    groups: dict[str, Labels]  # the strata and the periods, where the model has them
    strata: Labels
    notes: list[str]

    @property
    def columns(self) -> dict[str, Labels]:
        return self.ids | self.groups

    @classmethod
    def read(cls, roles: Roles, columns: Mapping[str, pd.Series]) -> Self:
        rows = len(columns[roles.outcome])
        ids: dict[str, Labels] = {}
        notes = []
        for name in roles.ids:
            parent = joint(ids.values(), rows) if ids and name != roles.crossed else None
            ids[name], more = settle_zeros(name, labels(columns[name]), roles.leading_zeros, parent)
            notes += more
        groups = {name: categories(columns[name]) for name in roles.keys[len(ids) :]}
        strata = Labels(np.zeros(rows, np.int64), pd.Index(["all"]))
        if roles.strata is not None:
            strata = groups[roles.strata]
            limits.check_strata(roles.strata, len(strata.values))
        return cls(ids, groups, strata, notes)


def joint(keys: Iterable[Labels], rows: int) -> Integers:
    """Number the combinations of some columns from 0, in order. A blank is one more value."""
    codes: Integers = np.zeros(rows, np.int64)
    for at, key in enumerate(keys):
        codes = codes * (len(key.values) + 1) + key.codes + 1
        if at:
            codes = renumbered(codes)[0]
    return codes


def renumbered(codes: Integers) -> tuple[Integers, Integers]:
    """Return each code's place among the distinct ones, and those in order. None is negative."""
    if codes.max() > 4 * len(codes):
        return pd.factorize(codes, sort=True)
    used = np.zeros(codes.max() + 1, bool)  # several times as fast as hashing
    used[codes] = True
    return codes if used.all() else (used.cumsum() - 1)[codes], np.flatnonzero(used)


def one_each(codes: Integers, values: Any) -> Any:
    """Return one row's value for each code."""
    chosen = np.zeros(codes.max() + 1, values.dtype)
    chosen[codes] = values
    return chosen
