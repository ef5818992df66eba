import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, logit, ndtr

import bayesprov as bp


def predictor(table, truth):
    total = truth.intercept[table["stratum"]].to_numpy()
    total = total + table[truth.coefficients.index].to_numpy() @ truth.coefficients.to_numpy()
    for level, effects in truth.effects.items():
        total += effects.stack().loc[list(zip(table[level], table["stratum"], strict=True))].values
    return total


def assert_events_follow(events, chance, trials=1):
    """Compare observed with expected events in each fifth of the chances."""
    fifth = pd.qcut(chance, 5, labels=False)
    excess = np.bincount(fifth, events - trials * chance)
    assert np.abs(excess / np.bincount(fifth, trials * chance * (1 - chance)) ** 0.5).max() < 4


@given(st.lists(st.integers(1, 4), min_size=1, max_size=3), st.integers(1, 4), st.integers(1, 3))
def test_balanced_visits_nest_and_fill_every_cell(sizes, strata, each):
    levels = dict(zip("abc", sizes, strict=False))
    table, truth = bp.simulate.visits(levels, strata * each, strata=strata, seed=0)
    cells = table.groupby([*levels, "stratum"]).size()
    assert len(cells) == np.prod(sizes) * strata
    assert (cells == each).all()
    assert [table[name].nunique() for name in levels] == np.cumprod(sizes).tolist()
    assert [len(effects) for effects in truth.effects.values()] == np.cumprod(sizes).tolist()


@pytest.mark.parametrize(
    ("skewed", "errors"), [(False, stats.norm()), (True, stats.chi2(3, -3 / 6**0.5, 6**-0.5))]
)
def test_the_truth_explains_all_of_the_outcome_but_its_errors(skewed, errors):
    levels = {"region": 4, "hospital": [3, 9], "doctor": 10}
    options = {"strata": 3, "intercept": [-1, 0, 2], "covariates": 4, "skewed": skewed, "seed": 1}
    table, truth = bp.simulate.visits(levels, 30, link="identity", **options)
    assert stats.kstest(table["outcome"] - predictor(table, truth), errors.cdf).pvalue > 0.001
    binary, _ = bp.simulate.visits(levels, 30, link="probit", **options)
    assert (binary["outcome"] == (table["outcome"] > 0)).all()


@pytest.mark.parametrize(("link", "inverse"), [("probit", ndtr), ("logit", expit)])
def test_events_follow_the_link(link, inverse):
    table, truth = bp.simulate.visits(link=link, sd=0.4, intercept=-1, seed=1)
    assert_events_follow(table["outcome"], inverse(predictor(table, truth)))


def test_effects_have_the_stated_covariance():
    matrix, sd = np.array([[1, 0.9, -0.3], [0.9, 1, 0], [-0.3, 0, 1]]), np.array([0.5, 1, 2])
    _, truth = bp.simulate.visits({"h": 20_000}, 1, strata=3, sd=sd, correlation=matrix, seed=1)
    found = np.cov((truth.effects["h"] / sd).T)
    assert np.abs((found - matrix) / np.sqrt((1 + matrix**2) / 20_000)).max() < 4


def test_a_correlation_of_one_gives_equal_effects():
    _, truth = bp.simulate.visits(correlation=1, seed=1)
    np.testing.assert_allclose(*truth.effects["doctor"].to_numpy().T, atol=1e-7)


def test_medicare_sizes_match_the_published_table():
    doctors = bp.simulate.medicare(7200, patients=1, covariates=0, seed=1)[0]["hospital"]
    table, _ = bp.simulate.medicare(covariates=0, seed=1)
    published = [
        (doctors.value_counts(), [9, 13, 19, 29, 43], 23.1, 15.0, 124),
        (table["doctor"].value_counts(), [7, 13, 38, 97, 184], 69.9, 80.2, 682),
    ]
    for sizes, percentiles, mean, sd, most in published:
        found = np.percentile(sizes, [10, 25, 50, 75, 90])
        np.testing.assert_allclose(found, percentiles, rtol=0.05, atol=0.5)
        np.testing.assert_allclose([sizes.mean(), sizes.std()], [mean, sd], rtol=0.05)
        assert sizes.between(5, most).all()
    assert (table["stratum"] == "male").mean() == pytest.approx(0.4, abs=0.002)


def test_indicators_follow_their_truth():
    table, truth = bp.simulate.indicators(4000, 5, years=2, seed=1)
    rates = truth.rates.stack().loc[list(zip(table["facility"], table["indicator"], strict=True))]
    assert_events_follow(table["events"], rates.to_numpy(), table["eligible"])
    standard = (logit(truth.rates) - truth.mean) / truth.sd
    assert np.abs(standard.mean()).max() < 4 / 4000**0.5
    assert np.abs(standard.cov() - truth.correlation).max(axis=None) < 4 * (2 / 4000) ** 0.5
    assert (table["eligible"] == 0).any()


@pytest.mark.parametrize("informative", [True, False])
def test_discharges_follow_their_truth(informative):
    table, truth = bp.simulate.discharges(covariates=[0.5, -1], informative=informative, seed=1)
    risk = truth.intercept + table[["x1", "x2"]] @ truth.coefficients
    risk += truth.effects[table["patient"]].to_numpy()
    assert_events_follow(table["readmitted"], expit(risk))
    stays = table.groupby("patient")["visit"].agg(["size", "max"])
    assert (stays["size"] == stays["max"]).all()
    assert (stats.pearsonr(stays["size"], truth.effects).pvalue < 0.001) == informative
    last = table["visit"] == table.groupby("patient")["visit"].transform("max")
    assert table["readmitted"][last & (table["visit"] < 80)].any() != informative


@pytest.mark.parametrize("name", ["visits", "indicators", "discharges"])
def test_a_seed_fixes_the_table(name):
    make = getattr(bp.simulate, name)
    assert make(seed=1)[0].equals(make(seed=1)[0])
    assert not make(seed=1)[0].equals(make(seed=2)[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"correlation": 1.2}, "between -1 and 1"),
        ({"correlation": -0.9, "strata": 3}, "No 3 effects"),
        ({"sd": {"doctor": 1}}, "the levels are"),
        ({"sd": [1, 2, 3]}, "one number or 2"),
        ({"shares": [0.5, 0.6]}, "add up to 1"),
        ({"patients": 2.5}, "whole number"),
        ({"patients": "many"}, "medicare"),
        ({"patients": 10**9}, "over the limit"),
        ({"levels": ["hospital"]}, "1 to 3 names"),
        ({"levels": {"stratum": 3}}, "another column"),
        ({"strata": ["a", "a"]}, "distinct"),
        ({"link": "log"}, "one of"),
    ],
)
def test_impossible_settings_are_refused(options, message):
    with pytest.raises(bp.DataError, match=message):
        bp.simulate.visits(**options)
