"""Verdicts with no shrinkage keep their error rates on each side, at any volume."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logit

import bayesprov as bp
from bayesprov.families.binomial import Binomial
from bayesprov.families.estimate import Estimate
from bayesprov.families.poisson import Poisson
from bayesprov.results.provider.own_counts import Chance
from tests.report_cards import drawn_fit, short_fit

SIZES = [10, 25, 52, 128, 500, 5000]


def chance_of(family, size, mean, variance, counts, spread=0.0):
    ones = np.ones(len(counts))
    truth = np.array([family.to_link(mean / size) * ones, spread * ones])
    return Chance.of(family, size * ones, truth, np.array([mean * ones, variance * ones]))


@given(st.integers(1, 5000), st.floats(0.001, 0.999), st.floats(0.5, 0.999), st.integers(0, 2))
def test_a_count_is_outside_exactly_where_its_tail_is_small(size, rate, limit, kind):
    mean, tail = size * rate, (1 - limit) / 2
    exact = [stats.binom(size, rate), stats.poisson(mean), stats.nbinom(3, 3 / (3 + mean))][kind]
    counts = np.unique(exact.ppf([tail, 1 - tail])[:, None] + np.arange(-2, 3))
    counts = counts[exact.pmf(counts) > 0]
    chance = chance_of(Poisson() if kind else Binomial(), size, mean, exact.var(), counts)
    tails = np.array([exact.sf(counts - 1), exact.cdf(counts)])
    clear = (np.abs(tails - tail) > 1e-7).all(axis=0)
    wanted = (1.0 * (tails[0] < tail) - (tails[1] < tail))[clear]
    assert_allclose(chance.side(counts, limit)[clear], wanted)
    by_limits = 1.0 * (counts / size > chance.limit(1 - tail)) - (
        counts / size < chance.limit(tail)
    )
    assert_allclose(by_limits[clear], wanted)


def error_rates(chance, counts, masses):
    """Return the chance of each verdict, over the share that its limit states."""
    sides = {limit: chance.side(counts, limit) for limit in (0.95, 0.998)}
    return [masses @ (sides[at] == side) / ((1 - at) / 2) for at in sides for side in (-1, 1)]


@pytest.mark.parametrize("rate", [0.01, 0.05, 0.3, 0.9])
def test_patients_of_unequal_risk_keep_the_error_rates(rate):
    for size in SIZES:
        risks = expit(logit(rate) + 1.2 * stats.norm.ppf((np.arange(size) + 0.5) / size))
        masses, counts = np.ones(1), np.arange(size + 1.0)
        for risk in risks:
            masses = np.convolve(masses, [1 - risk, risk])
        chance = chance_of(Binomial(), size, risks.sum(), risks @ (1 - risks), counts)
        rates = error_rates(chance, counts, masses)
        assert max(rates) <= 1
    assert min(rates) > 0.6


@pytest.mark.parametrize("spread", [0.1, 0.5, 1.0])
@pytest.mark.parametrize("rate", [0.02, 0.3])
def test_overdispersed_limits_nearly_keep_them(rate, spread):
    nodes = np.linspace(-6, 6, 601)
    weights = stats.norm.pdf(nodes) / stats.norm.pdf(nodes).sum()
    for size in SIZES[:-1]:
        counts = np.arange(size + 1.0)
        masses = (
            stats.binom.pmf(counts[:, None], size, expit(logit(rate) + spread * nodes)) @ weights
        )
        chance = chance_of(Binomial(), size, size * rate, size * rate * (1 - rate), counts, spread)
        assert max(error_rates(chance, counts, masses)) < 1.2


def test_an_estimate_is_judged_on_the_links_scale():
    family, z = Estimate("logit"), np.array([-3.2, -2.0, -1.9, 1.9, 2.0, 3.0, 3.2])
    chance = chance_of(family, 1, 0.1, (0.4 * 0.1 * 0.9) ** 2, z, spread=0.3)
    observed = expit(logit(0.1) + 0.5 * z)
    labels = ["far below", "below", "inside", "inside", "above", "above", "far above"]
    assert chance.labels([observed, observed]).tolist() == labels


def test_a_range_of_counts_has_a_verdict_only_if_all_of_it_does():
    lowest, highest = np.array([[0, 0, 0, 15, np.nan], [3, 10, 15, 20, np.nan]])
    labels = chance_of(Poisson(), 1, 20, 20, lowest).labels([lowest, highest])
    assert labels.fillna("").tolist() == ["far below", "below", "", "inside", ""]


@pytest.mark.parametrize(
    ("link", "hospitals"),
    [("logit", 100), ("identity", 100), pytest.param("logit", 2000, marks=pytest.mark.slow)],
)
def test_identical_hospitals_are_marked_no_more_often_than_stated(link, hospitals):
    rng, sizes = np.random.default_rng(0), np.repeat(SIZES, hospitals)
    table = pd.DataFrame({"id": range(len(sizes)), "n": sizes, "y": rng.binomial(sizes, 0.05)})
    options = {"levels": "id", "trials": "n", "link": link, "fixed": "id"}
    fit = short_fit(bp.ProviderModel(table, "y ~ 1", **options), 200)
    rates, position = fit.rates(min_cases=1), fit.funnel(min_cases=1)["position"]
    assert rates["own_counts"].str.removeprefix("far ").tolist() == position.tolist()
    assert fit.flags(min_cases=1)["flag"].equals(rates["flag"])
    marks = {flag: rates["flag"] == flag for flag in ("better", "worse")}
    marks |= {side: position == side for side in ("below", "above")}
    marks |= {side: rates["own_counts"] == side for side in ("far below", "far above")}
    counts = pd.DataFrame(marks).groupby(sizes).sum()
    print(counts / hospitals)
    assert (counts <= stats.binom.isf(1e-5, hospitals, [0.025] * 4 + [0.001] * 2)).all(axis=None)
    # The verdicts are those of the binomial test, but for doubt about the common rate.
    exact = stats.binom(sizes, table["y"].sum() / sizes.sum())
    for name, tail in (("below", exact.cdf(table["y"])), ("above", exact.sf(table["y"] - 1))):
        assert (tail[marks[name]] < 0.025).all()
        assert marks[name][tail < 0.02].all()


def test_no_deaths_in_128_is_not_better_where_that_has_a_chance_of_16_percent():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": range(60), "n": 128, "y": rng.binomial(128, 0.0142, 60)})
    rates = short_fit(bp.ProviderModel(table, "y ~ 1", levels="id", trials="n", fixed="id")).rates()
    assert (rates["events"] == 0).any()
    assert "better" not in set(rates["flag"])


def test_against_expected_events_a_verdict_needs_one_expected():
    table = pd.DataFrame({"id": range(5), "y": [3, 0, 9, 4, 12], "e": [0.99, 1, 3, 4, 30]})
    model = bp.ProviderModel(table, "y ~ 1", levels="id", expected_events="e")
    fit = drawn_fit(model)
    for name, column in (("rates", "flag"), ("flags", "flag"), ("funnel", "position")):
        verdicts = getattr(fit, name)(reference="expected")[column]
        assert (verdicts == "too few cases").tolist() == [True, False, False, False, False]
    own_counts = ["inside", "inside", "above", "inside", "far below"]
    assert fit.rates(reference="expected")["own_counts"].tolist() == own_counts


def test_a_rounded_percentage_is_placed_only_where_all_its_counts_lie():
    table = pd.DataFrame({"id": range(4), "y": [0, 1, 2, 5], "n": 42_000, "risk": 0.4})
    roles = {"levels": "id", "trials": "n", "expected": "risk", "percent": ["y", "risk"]}
    fit = drawn_fit(bp.ProviderModel(table, "y ~ 1", **roles), intercept=0)
    funnel = fit.funnel(reference="expected")
    assert_allclose(funnel["observed"], [0.0025, 0.01, 0.02, 0.05], atol=1e-4)
    assert funnel["position"].tolist() == ["inside", "above", "above", "above"]
    assert fit.rates(reference="expected")["own_counts"].isna().tolist() == [True, *[False] * 3]
