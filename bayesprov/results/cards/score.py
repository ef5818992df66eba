"""What a fit hands to its report card: draws of one score for each provider."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from bayesprov.arrays import Booleans, Floats, Integers
from bayesprov.errors import DataError

type Within = str | Sequence[str] | None

_NOT_ATTRIBUTES = ("stratum", "cases", "indicators", "from_period", "to_period")


@dataclass(frozen=True, eq=False)
class Score:
    """A row for each provider, or for each provider and stratum with the stratum running fastest.

    Each of the three functions gives draws by rows, and is called only by the tables that need it.
    """

    ids: pd.DataFrame  # a row per provider, as `MixedFit.ids` gives them
    rows: pd.DataFrame  # the columns that lead each table: the units, any `stratum`, and `cases`
    higher_is_better: bool
    ranked: Callable[[], Floats]  # what ranks, tiers and comparisons go by
    excess: Callable[[], Floats]  # for flags: a ratio less 1, or a difference
    effects: Callable[[], Floats]  # for reliability, on a scale where it is about normal
    is_ratio: bool = True  # of `excess`
    shrunken: bool = True  # false of fixed effects
    judged: Booleans | bool = True  # the other rows get no verdict, rank, tier or reliability
    counted: Booleans | bool = True  # where `cases` are patients, so that `min_cases` applies
    measured: Booleans | None = None  # the rows that have data; by default, those with cases
    observed: Floats | None = None  # what `ranked` would be with no shrinkage
    amend: Callable[[pd.DataFrame, float], pd.DataFrame] | None = None  # flags, given `ci_prob`
    noun: str = "rates"

    @property
    def strata(self) -> list[str]:
        """The column that sets a provider's rows apart, if there is one."""
        return ["stratum"] if "stratum" in self.rows else []

    @property
    def is_judged(self) -> Booleans:
        return np.broadcast_to(self.judged, len(self.rows))

    @property
    def is_measured(self) -> Booleans:
        return self.rows["cases"].to_numpy() != 0 if self.measured is None else self.measured

    @property
    def cases_to_judge(self) -> Floats:
        """What `min_cases` is held against: 0 without data, and infinity without patients."""
        cases = np.where(self.counted, self.rows["cases"], np.inf)
        return np.where(self.is_judged & self.is_measured, cases, 0)

    def among(self, judged: Booleans) -> Self:
        """Judge no others."""
        return replace(self, judged=self.is_judged & judged)

    def groups(self, within: Within = None) -> list[Integers]:
        """Return the positions of the rows that are compared with each other."""
        peers, judged = peer_groups(self.rows, within), np.flatnonzero(self.is_judged)
        if not len(judged):
            raise DataError(
                "No provider has enough data to be compared with the others. For a composite, "
                "lower min_indicators=."
            )
        strata = len(self.rows) // len(self.ids)
        keys = pd.Series(peers[judged] * strata + judged % strata)
        return [judged[places] for places in keys.groupby(keys).indices.values()]

    def by_group(
        self, table_of: Callable[[Integers], pd.DataFrame], within: Within = None
    ) -> pd.DataFrame:
        """Set each group's table beside `rows`. Those that are not judged stay blank."""
        tables = [table_of(rows).set_axis(rows) for rows in self.groups(within)]
        return self.rows.join(pd.concat(tables))

    def direction(self, kind: str) -> str:
        best = "highest" if self.higher_is_better else "lowest"
        return f"{kind} 1 is best: the {best} {self.noun}"


def peer_groups(units: pd.DataFrame, within: Within) -> Integers:
    """Number from 0 the groups of rows that share an attribute. Those that lack it are a group."""
    if within is None:
        return np.zeros(len(units), np.int64)
    names = list(within) if isinstance(within, list | tuple) else [within]
    known = [name for name in units if name not in _NOT_ATTRIBUTES]
    if not names or any(name not in known for name in names):
        raise DataError(
            f"`within` must name some of the providers' columns {known}, not {within!r}. "
            "Name the column in attributes= when you build the model."
        )
    return units.groupby(names, dropna=False, sort=False).ngroup().to_numpy()
