"""Ranks, tiers and head-to-head probabilities from draws of the providers' scores.

Scores are draws by providers. Rank 1 and tier 1 are the best, in the direction that is stated.
"""

import numbers

import numpy as np
import pandas as pd

from bayesprov.arrays import Floats, Integers
from bayesprov.errors import DataError
from bayesprov.results.estimates import estimates

MOST_COMPARED = 2000
_CHUNK_VALUES = 1_000_000


def direction_text(higher_is_better: bool) -> str:
    """Say which way a score reads, for a table or an axis."""
    return "higher is better" if higher_is_better else "lower is better"


def rank_draws(scores: Floats, *, higher_is_better: bool) -> Floats:
    """Rank the providers within each draw. Tied providers share the mean of their ranks."""
    ranks = np.empty(scores.shape, np.float32)  # exact to eight million providers
    places = np.arange(1, scores.shape[1] + 1, dtype=np.float32)
    for rank, score in zip(ranks, scores, strict=True):
        badness = -score if higher_is_better else np.ascontiguousarray(score)
        order = badness.argsort()
        ordered = badness[order]
        if np.isnan(ordered[-1:]).any():
            raise DataError("A provider with no score cannot be ranked.")
        rank[order] = places
        # Ties are few, so only they are looked up.
        tied = np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
        first, beyond = ordered.searchsorted(tied), ordered.searchsorted(tied, "right")
        counts = beyond - first
        positions = np.arange(counts.sum()) + np.repeat(beyond - counts.cumsum(), counts)
        rank[order[positions]] = np.repeat((first + 1 + beyond) / 2, counts)
    return ranks


def rank_estimates(ranks: Floats, ci_prob: float = 0.95) -> pd.DataFrame:
    """Return the expected rank (`mean`), its `sd`, and an interval widened to whole ranks."""
    table = estimates(ranks, ci_prob)
    return table.assign(
        lower=np.floor(table["lower"]).astype(int), upper=np.ceil(table["upper"]).astype(int)
    )


def check_tiers(tiers: int, providers: int) -> None:
    whole = isinstance(tiers, numbers.Integral) and not isinstance(tiers, bool)
    if not (whole and 2 <= tiers <= providers):
        raise DataError(
            f"The number of tiers must be a whole number from 2 to the {providers:,} providers "
            f"that are ranked, not {tiers!r}."
        )


def tier_of(ranks: Floats, tiers: int) -> Integers:
    """Return the tier of each rank, from 1. The last axis holds all the providers.

    A rank goes to the tier that holds its midpoint, so the tiers' sizes differ by at most one.
    """
    providers = ranks.shape[-1]
    check_tiers(tiers, providers)
    return ((2 * ranks).astype(np.int64) - 1) * tiers // (2 * providers) + 1


def tier_probabilities(ranks: Floats, tiers: int) -> Floats:
    """Return each provider's probability of each tier: providers by tiers, the best first."""
    draws, providers = ranks.shape
    check_tiers(tiers, providers)
    counts = np.zeros(providers * tiers)
    first_slot = np.arange(providers) * tiers - 1
    step = max(_CHUNK_VALUES // providers, 1)
    for start in range(0, draws, step):
        slots = first_slot + tier_of(ranks[start : start + step], tiers)
        counts += np.bincount(slots.ravel(), minlength=len(counts))
    return counts.reshape(providers, tiers) / draws


def tier_table(ranks: Floats, tiers: int) -> pd.DataFrame:
    """Return `p_best`, `p_worst`, and `p_tier_1` (the best) onwards, a row per provider."""
    shares = tier_probabilities(ranks, tiers)
    by_tier = {f"p_tier_{tier + 1}": shares[:, tier] for tier in range(tiers)}
    return pd.DataFrame({"p_best": shares[:, 0], "p_worst": shares[:, -1], **by_tier})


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
