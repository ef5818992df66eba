"""Tiers as a payer uses them: who changes tier, and what each provider is paid."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesprov.arguments import finite, one_of
from bayesprov.errors import DataError
from bayesprov.results.cards.ranking import placed, rank_draws, tier_cuts, tier_of
from bayesprov.results.cards.score import Score
from bayesprov.threads import parts


def tier_changes(
    first: Score, second: Score | None, tiers: int | None, stated_cuts: Sequence[float] | None
) -> pd.DataFrame:
    """Compare observed with shrunken tiers, or two scores' among the providers that have both."""
    scores = [first] if second is None else [first, second]
    rows = np.flatnonzero(first.is_judged & scores[-1].is_judged)
    cuts, shrunken, ranks = tier_cuts(tiers, stated_cuts, len(rows)), [], []
    for score in scores:
        draws, higher = score.ranked()[:, rows], score.higher_is_better
        shrunken.append(placed(draws.mean(axis=0, dtype=float), cuts, higher_is_better=higher))
        ranks.append(rank_draws(draws, higher_is_better=higher))
    before, after, times = shrunken[0], shrunken[-1], np.zeros(len(rows))
    if second is None:
        assert first.observed is not None
        before = placed(first.observed[rows], cuts, higher_is_better=first.higher_is_better)
    for part in parts(len(ranks[0])):
        was = before.to_numpy(int, na_value=0) if second is None else tier_of(ranks[0][part], cuts)
        times += (tier_of(ranks[-1][part], cuts) != was).sum(axis=0)
    table = pd.DataFrame({"before": before, "after": after, "change": after - before})
    table["p_differs"] = np.where(before.notna(), times / len(ranks[0]), np.nan)
    return table.set_axis(rows)


def shared_out(tiers: pd.DataFrame, budget: float, penalties: float, among: str) -> pd.DataFrame:
    """Share out bonuses by the probability of the best tier, and penalties by that of the worst."""
    budget, penalties = finite("budget", budget, 1, 0)[0], finite("penalties", penalties, 1, 0)[0]
    one_of("among", among, ("tier", "all"))
    last = len(tiers.filter(regex=r"^p_tier_\d+$").columns)
    best, worst = (tiers["tier"].eq(tier).fillna(False).astype(float) for tier in (1, last))
    bonus = _shared(budget, tiers["p_best"].fillna(0) * (best if among == "tier" else 1))
    penalty = _shared(penalties, tiers["p_worst"].fillna(0) * (worst if among == "tier" else 1))
    flat = _shared(budget, best) - _shared(penalties, worst)
    table = tiers[["tier", "p_best", "p_worst"]]
    return table.assign(bonus=bonus, penalty=penalty, payment=bonus - penalty, flat=flat)


def _shared(total: float, claims: pd.Series) -> pd.Series:
    if total and not claims.any():
        raise DataError(
            "An end tier is empty, since scores tie or providers are few, so nobody can be paid "
            "from it. Use fewer tiers."
        )
    return total * claims / (claims.sum() or 1)
