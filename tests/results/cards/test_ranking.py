import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import stats

from bayesprov.errors import DataError
from bayesprov.results.cards import ranking

FIFTHS = np.arange(1, 5) / 5
tied_scores = arrays(
    np.float32,
    array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=12),
    elements=st.integers(-3, 3),
    fill=st.nothing(),
)


@given(tied_scores, st.booleans())
def test_ranks_match_scipy_with_ties(scores, higher):
    ranks = ranking.rank_draws(scores, higher_is_better=higher)
    np.testing.assert_array_equal(ranks, stats.rankdata(-scores if higher else scores, axis=1))


@given(tied_scores, st.booleans())
def test_expected_rank_counts_the_providers_that_beat_one(scores, higher):
    beats = ranking.pairwise_probabilities(scores, higher_is_better=higher)
    expected = ranking.rank_estimates(ranking.rank_draws(scores, higher_is_better=higher))["mean"]
    np.testing.assert_allclose(expected, beats.sum(axis=0) + 0.5)


def test_a_pairwise_probability_matches_the_normal_closed_form():
    scores = np.random.default_rng(0).normal([0, 0.5], 1, (20_000, 2))
    found = ranking.pairwise_probabilities(scores, higher_is_better=False)[0, 1]
    assert found == pytest.approx(stats.norm.cdf(0.5 / np.sqrt(2)), abs=4 * 0.5 / np.sqrt(20_000))


@given(st.integers(2, 12), st.integers(0, 200))
def test_tiers_are_ordered_and_of_even_size(tiers, more):
    tier = ranking.tier_of(np.arange(1.0, tiers + more + 1), np.arange(1, tiers) / tiers)
    sizes = np.bincount(tier)[1:]
    assert (np.diff(tier) >= 0).all()
    assert len(sizes) == tiers
    assert sizes.max() - sizes.min() <= 1


def test_tier_probabilities_match_quantile_cuts(monkeypatch):
    monkeypatch.setattr(ranking, "_CHUNK_VALUES", 140)
    scores = np.random.default_rng(1).normal(np.linspace(0, 2, 20), 1, (300, 20))
    table = ranking.tier_table(ranking.rank_draws(scores, higher_is_better=True), FIFTHS)
    cuts = np.quantile(scores, [0.2, 0.6, 0.8], axis=1)[..., None]
    np.testing.assert_allclose(table["p_best"], (scores > cuts[2]).mean(axis=0))
    np.testing.assert_allclose(table["p_worst"], (scores < cuts[0]).mean(axis=0))
    second = (scores > cuts[1]) & (scores < cuts[2])
    np.testing.assert_allclose(table["p_tier_2"], second.mean(axis=0))


def test_rank_intervals_are_whole_and_hold_their_probability():
    scores = np.random.default_rng(2).normal(np.linspace(0, 6, 30), 1, (500, 30))
    ranks = ranking.rank_draws(scores, higher_is_better=False)
    table = ranking.rank_estimates(ranks, 0.8)
    lower, upper = table["lower"].to_numpy(), table["upper"].to_numpy()
    assert lower.dtype.kind == "i"
    assert ((ranks >= lower) & (ranks <= upper)).mean(axis=0).min() >= 0.8
    assert ((ranks > lower + 1) & (ranks < upper - 1)).mean(axis=0).max() <= 0.8


def test_what_cannot_be_ranked_is_refused():
    with pytest.raises(DataError, match="no score"):
        ranking.rank_draws(np.array([[1, np.nan, 2]]), higher_is_better=True)
    for tiers in (1, 4, 2.5):
        with pytest.raises(DataError, match="from 2 to the 3 providers"):
            ranking.tier_cuts(tiers, None, 3)
    for cuts in ([0.1, 0.8, 0.1], [10, 90], [0, 0.5], []):
        with pytest.raises(DataError, match="rising shares"):
            ranking.tier_cuts(None, cuts, 30)
    with pytest.raises(DataError, match="make 3 tiers"):
        ranking.tier_cuts(5, [0.1, 0.9], 30)
    with pytest.raises(DataError, match="Name the ones"):
        ranking.pairwise_probabilities(np.zeros((2, 2001)), higher_is_better=True)
