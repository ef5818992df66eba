from inspect import signature

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from scipy.stats import norm

from bayesprov.results.cards.flags import MIN_CASES, count_flags, flag_table
from bayesprov.results.composite.fit import CompositeFit
from bayesprov.results.estimates import estimates
from bayesprov.results.provider.fit import ProviderFit
from tests.report_cards import BruteForce, fit_of


def flags(excess, cases=100, higher_is_better=False, margin=0.0):
    options = {
        "higher_is_better": higher_is_better,
        "margin": margin,
        "min_cases": 25,
        "ci_prob": 0.95,
    }
    return flag_table(excess, estimates(excess), np.resize(cases, excess.shape[1]), **options)


def normal_draws(means):
    exact = norm.ppf((np.arange(4000) + 0.5) / 4000)
    return np.random.default_rng(0).permutation(exact)[:, None] + means


def test_flags_follow_the_interval_and_the_cases():
    table = flags(
        normal_draws([-3, -1.97, -1.5, 0, 1.95, 3, 3, 3]), [99, 99, 99, 99, 99, 25, 24, 0]
    )
    assert table["flag"].tolist() == [
        *["better"] * 2,
        *["no different"] * 3,
        "worse",
        *["too few cases"] * 2,
    ]
    assert np.flatnonzero(table["borderline"]).tolist() == [1, 4]


def test_probabilities_beyond_a_margin():
    means = np.array([-2.0, 0.0, 1.0])
    table = flags(normal_draws(means), margin=0.5)
    assert_allclose(table["p_worse"], norm.sf(0.5, means), atol=1e-3)
    assert_allclose(table["p_better"], norm.cdf(-0.5, means), atol=1e-3)


@given(st.lists(st.floats(-4, 4), min_size=1, max_size=6), st.floats(0, 2))
def test_turning_both_score_and_direction_changes_nothing(means, margin):
    draws = normal_draws(means)
    turned = flags(-draws, higher_is_better=True, margin=margin)
    pd.testing.assert_frame_equal(flags(draws, margin=margin), turned)


@pytest.mark.parametrize("autocorrelation", [0.0, 0.8])
def test_flags_that_another_seed_changes_are_marked_borderline(autocorrelation):
    rng, means = np.random.default_rng(0), np.linspace(0, 4, 2000)
    noise = lfilter(
        [np.sqrt(1 - autocorrelation**2)],
        [1, -autocorrelation],
        rng.normal(size=(1000, 2000)),
        axis=0,
    )
    table = flags(noise + means)
    wrong = (table["flag"] == "worse") != (means > norm.ppf(0.975))
    assert wrong.sum() > 10
    assert table["borderline"][wrong].mean() > 0.85
    assert not table["borderline"][means < 1].any()


def test_expected_false_flags_match_the_true_count():
    rng, true, noise = np.random.default_rng(0), *np.random.default_rng(1).normal(size=(2, 10_000))
    posterior = (true + noise) / 2 + np.sqrt(0.5) * rng.normal(size=(400, len(true)))
    table = flags(posterior, margin=1.0).assign(stratum="all")
    counts = count_flags(table, ["stratum"]).set_index("flag")
    for flag, side in (("worse", 1), ("better", -1)):
        false = ((table["flag"] == flag) & (side * true <= 1)).sum()
        assert counts["expected_false"][flag] == pytest.approx(false, abs=3 * np.sqrt(false))
    assert counts["providers"].to_dict() == {"too few cases": 0, **table["flag"].value_counts()}


@pytest.mark.parametrize("shape", ["logit", "traits"])
def test_a_fit_flags_in_its_stated_direction(shape):
    fit = fit_of(shape)
    own, average = BruteForce(fit).rates(0, "indirect", False)
    ratio = (own / average).reshape(len(own), -1)
    table = fit.rates("hospital", min_cases=1, margin=0.1, ci_prob=0.5)
    high, low = ("better", "worse") if shape == "traits" else ("worse", "better")
    lower, upper = np.quantile(ratio, [0.25, 0.75], axis=0)
    wanted = np.select(
        [table["cases"] == 0, lower > 1, upper < 1], ["too few cases", high, low], "no different"
    )
    assert table["flag"].tolist() == wanted.tolist()
    assert {high, low} <= set(wanted)
    assert_allclose(table[f"p_{high}"], (ratio > 1.1).mean(axis=0))
    counts = fit.flag_counts("hospital", min_cases=1, margin=0.1, ci_prob=0.5).query(
        "flag == @high"
    )
    assert counts["expected_false"].sum() == pytest.approx(
        (ratio[:, wanted == high] <= 1.1).mean(0).sum()
    )


def test_tables_share_one_default_of_minimum_cases():
    for call in (ProviderFit.rates, ProviderFit.funnel, CompositeFit.flags, CompositeFit.trends):
        assert signature(call).parameters["min_cases"].default == MIN_CASES
