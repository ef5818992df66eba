"""Ranks, tiers and head-to-head probabilities from draws of the providers' scores.

Scores are draws by providers. Rank 1 and tier 1 are the best, in the direction that is stated.
"""

import numbers
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesprov.arguments import numbers_within
from bayesprov.arrays import Floats, Integers
from bayesprov.errors import DataError
from bayesprov.results.cards.score import Score, Within
from bayesprov.results.estimates import estimates
from bayesprov.threads import parts

MOST_COMPARED = 2000
_USUAL_TIERS = 5
_CHUNK_VALUES = 250_000


def direction_text(higher_is_better: bool) -> str:
    """Say which way a score reads, for a table or an axis."""
    return "higher is better" if higher_is_better else "lower is better"


def rank_draws(scores: Floats, *, higher_is_better: bool) -> Floats:
    """Rank the providers within each draw. Tied providers share the mean of their ranks."""
    if np.isnan(scores).any():
        raise DataError("A provider with no score cannot be ranked.")
    ranks = np.empty(scores.shape, np.float32)  # exact to eight million providers
    for part in _parts(scores):
        badness = -scores[part] if higher_is_better else np.ascontiguousarray(scores[part])
        order = badness.argsort(axis=1)
        places = np.tile(np.arange(1, scores.shape[1] + 1, dtype=np.float32), len(order))
        # SciPy's `rankdata` sorts stably, which takes several times as long.
        ordered = np.take_along_axis(badness, order, axis=1)
        tied = np.flatnonzero(np.diff(ordered, append=np.nan) == 0)
        starts, ends = np.diff(tied, prepend=-2) > 1, np.diff(tied, append=len(places)) > 1
        shared = (places[tied[starts]] + places[tied[ends] + 1]) / 2
        places[tied] = places[tied + 1] = shared[starts.cumsum() - 1]
        np.put_along_axis(ranks[part], order, places.reshape(order.shape), axis=1)
    return ranks


def rank_values(values: Floats, *, higher_is_better: bool) -> Floats:
    """Rank one score a provider. Those that are missing take no rank."""
    known, ranks = ~np.isnan(values), np.full(len(values), np.nan)
    # Equal observed scores may differ in their last bits, which must not break the tie.
    ranks[known] = rank_draws(values[None, known].round(12), higher_is_better=higher_is_better)[0]
    return ranks


def _parts(draws: Floats) -> list[slice]:
    return parts(len(draws), _CHUNK_VALUES // max(draws.shape[1], 1))


def rank_estimates(ranks: Floats, ci_prob: float = 0.95) -> pd.DataFrame:
    """Return the expected rank (`mean`), its `sd`, and an interval widened to whole ranks."""
    table = estimates(ranks, ci_prob)
    return table.assign(
        lower=np.floor(table["lower"]).astype(int), upper=np.ceil(table["upper"]).astype(int)
    )


def tier_cuts(tiers: int | None, cuts: Sequence[float] | None, providers: int) -> Floats:
    """Return the shares of the providers, counted from the best, at which a new tier starts."""
    if cuts is None:
        count = max(min(_USUAL_TIERS, providers), 2) if tiers is None else tiers
        whole = isinstance(count, numbers.Integral) and not isinstance(count, bool)
        if tiers is not None and not (whole and 2 <= count <= providers):
            raise DataError(
                f"The number of tiers must be a whole number from 2 to the {providers:,} "
                f"providers that are ranked, not {tiers!r}."
            )
        return np.arange(1, count) / count
    shares = np.atleast_1d(numbers_within("cuts", cuts))
    if shares.ndim > 1 or not shares.size or (np.diff(shares, prepend=0, append=1) <= 0).any():
        raise DataError(
            "`cuts` are the rising shares of providers, from the best, at which a new tier starts. "
            f"For tiers of 10%, 80% and 10% they are (0.1, 0.9). They cannot be {cuts!r}."
        )
    if tiers is not None and tiers != len(shares) + 1:
        raise DataError(f"Those `cuts` make {len(shares) + 1} tiers, not {tiers!r}. Give only one.")
    return shares


def tier_of(ranks: Floats, cuts: Floats) -> Integers:
    """Return the tier that holds each rank's midpoint. The last axis holds all the providers."""
    halves = 2 * ranks.shape[-1]
    by_half_rank = np.searchsorted((cuts * halves).round(6), np.arange(-1, halves), "right") + 1
    return by_half_rank[(2 * ranks).astype(np.int64)]


def placed(values: Floats, cuts: Floats, *, higher_is_better: bool) -> pd.Series:
    """Return the tier of one score a provider, or none where there are more tiers than scores."""
    ranks = pd.Series(rank_values(values, higher_is_better=higher_is_better)).dropna()
    tiers = pd.Series(tier_of(ranks.to_numpy(), cuts), ranks.index, "Int64")
    return tiers.reindex(range(len(values))).where(np.full(len(values), len(ranks) > len(cuts)))


def tier_table(ranks: Floats, cuts: Floats) -> pd.DataFrame:
    """Return `p_best`, `p_worst`, and `p_tier_1` (the best) onwards, a row per provider."""
    (draws, providers), tiers = ranks.shape, len(cuts) + 1
    counts, first_slot = np.zeros(providers * tiers), np.arange(providers) * tiers - 1
    for part in _parts(ranks):
        slots = first_slot + tier_of(ranks[part], cuts)
        counts += np.bincount(slots.ravel(), minlength=len(counts))
    shares = counts.reshape(providers, tiers) / (draws if providers >= tiers else np.nan)
    by_tier = {f"p_tier_{tier + 1}": shares[:, tier] for tier in range(tiers)}
    return pd.DataFrame({"p_best": shares[:, 0], "p_worst": shares[:, -1], **by_tier})


def rank_table(
    score: Score,
    within: Within,
    tiers: int | None,
    stated_cuts: Sequence[float] | None,
    ci_prob: float | None,
) -> pd.DataFrame:
    """Return the tiers, and if there is a `ci_prob` the ranks before them."""
    cuts = tier_cuts(tiers, stated_cuts, max(map(len, score.groups(within))))
    all_draws, reading = score.ranked(), {"higher_is_better": score.higher_is_better}

    def table_of(rows: Integers) -> pd.DataFrame:
        draws = all_draws.take(rows, axis=1)
        ranks = rank_draws(draws, **reading)
        table = tier_table(ranks, cuts)
        table.insert(0, "tier", placed(draws.mean(axis=0, dtype=float), cuts, **reading))
        if ci_prob is not None:
            table = rank_estimates(ranks, ci_prob).assign(out_of=len(rows)).join(table)
            if score.observed is not None:
                table.insert(0, "observed", rank_values(score.observed[rows], **reading))
        return table

    kind = "tier" if ci_prob is None else "rank"
    return score.by_group(table_of, within).assign(direction=score.direction(kind))


def pairwise_probabilities(scores: Floats, *, higher_is_better: bool) -> Floats:
    """Return the matrix of probabilities that the row's provider beats the column's.

    A tie counts half.
    """
    providers = scores.shape[1]
    if providers > MOST_COMPARED:
        raise DataError(
            f"At most {MOST_COMPARED:,} providers can be compared in pairs, not {providers:,}. "
            "Name the ones to compare."
        )
    wins = np.zeros((providers, providers), np.int32)
    for score in scores:
        wins += score[:, None] > score
    lead = wins - wins.T
    return 0.5 + (lead if higher_is_better else -lead) / (2 * len(scores))
