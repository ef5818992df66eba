"""A composite's tiers as a payer uses them: who is placed where, and what each is paid."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.arguments import finite, one_of
from bayesprov.arrays import Booleans, Floats
from bayesprov.errors import DataError
from bayesprov.results.cards.ranking import rank_draws, tier_of, tier_table


@dataclass(frozen=True, eq=False)
class Scores:
    """A composite of the providers that have one. Its tables are indexed by their positions."""

    scored: Booleans  # over all providers
    draws: Floats
    observed: Floats  # missing where every count is hidden
    higher_is_better: bool

    @property
    def index(self) -> pd.Index:
        return pd.Index(np.flatnonzero(self.scored))

    @cached_property
    def ranks(self) -> Floats:
        return rank_draws(self.draws, higher_is_better=self.higher_is_better)

    def rank_of(self, values: Floats) -> pd.Series:
        """Rank one score a provider, leaving out those that are missing."""
        known = ~np.isnan(values)
        # Equal observed scores may differ in their last bits, which must not break the tie.
        ranks = rank_draws(values[None, known].round(12), higher_is_better=self.higher_is_better)
        return pd.Series(ranks[0], self.index[known], float)

    def placed(self, tiers: int, values: Floats | None = None) -> pd.Series:
        """Return the tier of each shrunken score, or of other scores."""
        ranks = self.rank_of(self.draws.mean(axis=0, dtype=float) if values is None else values)
        return pd.Series(tier_of(ranks.to_numpy(), tiers), ranks.index, "Int64")

    def among(self, scored: Booleans) -> "Scores":
        kept = scored[self.scored]
        return Scores(scored, self.draws[:, kept], self.observed[kept], self.higher_is_better)


def tier_changes(first: Scores, second: Scores | None, tiers: int) -> pd.DataFrame:
    """Compare observed with shrunken tiers, or two composites' among the providers with both."""
    if second is None:
        second, before = first, first.placed(tiers, first.observed).reindex(first.index)
        drawn_before: Iterable[Any] = repeat(before.to_numpy(float, na_value=np.nan))
    else:
        both = first.scored & second.scored
        first, second = first.among(both), second.among(both)
        before, drawn_before = first.placed(tiers), (tier_of(rank, tiers) for rank in first.ranks)
    after = second.placed(tiers)
    pairs = zip(second.ranks, drawn_before, strict=False)
    times = sum(tier_of(rank, tiers) != tier for rank, tier in pairs)
    differs = pd.Series(times, second.index) / len(second.ranks)
    columns = {"before": before, "after": after, "change": after - before}
    return pd.DataFrame(columns | {"p_differs": differs.where(before.notna())})


def payments(
    scores: Scores, budget: float, penalties: float, tiers: int, among: str
) -> pd.DataFrame:
    """Share out bonuses by the probability of the best tier, and penalties by that of the worst."""
    budget, penalties = finite("budget", budget, 1, 0)[0], finite("penalties", penalties, 1, 0)[0]
    one_of("among", among, ("tier", "all"))
    table = tier_table(scores.ranks, tiers)[["p_best", "p_worst"]].set_index(scores.index)
    table.insert(0, "tier", scores.placed(tiers))
    best, worst = ((table["tier"] == tier).astype(float) for tier in (1, tiers))
    bonus = _shared(budget, table["p_best"] * (best if among == "tier" else 1))
    penalty = _shared(penalties, table["p_worst"] * (worst if among == "tier" else 1))
    flat = _shared(budget, best) - _shared(penalties, worst)
    return table.assign(bonus=bonus, penalty=penalty, payment=bonus - penalty, flat=flat)


def _shared(total: float, claims: pd.Series) -> pd.Series:
    if total and not claims.any():
        raise DataError("The scores tie, so an end tier is empty and nobody can be paid from it.")
    return total * claims / (claims.sum() or 1)
