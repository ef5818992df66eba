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
    for effects in truth.effects.values():
        total += looked_up(effects, table)
    return total


def looked_up(true, table):
    """Return the value of a table of the truth for each row."""
    stacked = true.stack()
    return stacked.loc[pd.MultiIndex.from_frame(table[list(stacked.index.names)])].to_numpy()


def assert_standard(residuals):
    """The mean is 0 and the variance 1, within Monte Carlo error."""
    for values in (residuals, residuals**2 - 1):
        assert abs(values.mean()) < 4.5 * values.std() / len(values) ** 0.5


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
    assert_events_follow(table["events"], looked_up(truth.rates, table), table["eligible"])
    standard = (logit(truth.rates) - truth.mean) / truth.sd
    assert np.abs(standard.mean()).max() < 4 / 4000**0.5
    assert np.abs(standard.cov() - truth.correlation).max(axis=None) < 4 * (2 / 4000) ** 0.5
    assert (table["eligible"] == 0).any()


@pytest.mark.parametrize(("family", "shape"), [("poisson", np.inf), ("negative_binomial", 3)])
def test_counts_have_their_mean_and_variance(family, shape):
    table, truth = bp.simulate.visits(family=family, shape=3, sd=0.3, intercept=1.5, seed=1)
    mean = np.exp(predictor(table, truth))
    assert_standard((table["outcome"] - mean) / np.sqrt(mean + mean**2 / shape))


def test_the_truth_explains_crossed_levels_in_periods():
    intercept = [[0, 1], [2, 3], [4, 5]]
    table, truth = bp.simulate.visits(
        {"hospital": 20}, 200, crossed={"surgeon": 70}, periods=[2015, 2016, 2019],
        intercept=intercept, covariates=0, link="identity", seed=1,
    )  # fmt: skip
    assert truth.intercept.to_numpy().tolist() == intercept
    total = sum(looked_up(part, table) for part in (truth.intercept, *truth.effects.values()))
    assert_standard(table["outcome"] - total)


@given(st.integers(2, 5), st.integers(0, 4), st.integers(2, 5), st.sampled_from([0, 1]))
def test_crossed_units_work_at_the_stated_number_of_sites(places, more, sites, roaming):
    options = {"crossed": {"s": places + more}, "sites": min(sites, places), "roaming": roaming}
    table, _ = bp.simulate.visits({"h": places}, 400, seed=0, **options)
    found = table.groupby("s")["h"].nunique()
    assert found.tolist() == [options["sites"] if roaming else 1] * (places + more)


@pytest.mark.parametrize("call", ["visits", "indicators"])
def test_effects_drift_by_the_length_of_each_gap(call):
    times, units = np.array([1, 2, 5]), 10_000
    options = {"sd": 1, "correlation": 0.6, "persistence": 0.8, "seed": 1}
    if call == "visits":
        effects = bp.simulate.visits({"h": units}, 1, periods=times, **options)[1].effects["h"]
    else:
        effects = logit(bp.simulate.indicators(units, 2, years=times, **options)[1].rates)
    expected = np.kron([[1, 0.6], [0.6, 1]], 0.8 ** np.abs(times - times[:, None]))
    errors = (effects.unstack(0).cov().to_numpy() - expected) / np.sqrt((1 + expected**2) / units)
    assert np.abs(errors).max() < 4.5


def test_each_of_mixed_indicators_fills_its_own_columns_and_follows_its_truth():
    family = ["binomial", "poisson", "estimate", "estimate", "exact_score"]
    table, truth = bp.simulate.indicators(
        3000, 5, family=family, link=[None, None, None, "logit", "log"], years=2,
        persistence=0.5, absent=0.3, seed=1,
    )  # fmt: skip
    assert len(table) / 30_000 == pytest.approx(0.7, abs=0.015)
    groups = table.assign(true=looked_up(truth.rates, table)).groupby("indicator")
    shares, ratios, values, percents, scores = (rows.dropna(axis=1) for _, rows in groups)
    assert [list(rows)[3:-1] for rows in (shares, ratios, values, scores)] == [
        ["events", "eligible"], ["events", "expected_events"],
        ["estimate", "se", "lower", "upper"], ["estimate"],
    ]  # fmt: skip
    assert_events_follow(shares["events"], shares["true"], shares["eligible"])
    mean = (ratios["expected_events"] * ratios["true"]).where(lambda each: each > 0).dropna()
    assert_standard((ratios["events"][mean.index] - mean) / mean**0.5)
    assert_standard((values["estimate"] - values["true"]) / values["se"])
    covered = percents["true"].between(percents["lower"], percents["upper"])
    assert stats.binomtest(covered.sum(), len(covered), 0.95).pvalue > 1e-5
    assert (scores["estimate"] == scores["true"]).all()
    roles = {"levels": "facility", "period": "year", "link": "logit"}
    errors = [
        bp.ProviderModel(percents, "estimate ~ 1", **roles, **error).encoded.design.error
        for error in ({"se": "se"}, {"interval": ("lower", "upper")})
    ]
    np.testing.assert_allclose(*errors, rtol=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"family": ["poisson"]},
        {"family": "negative_binomial"},
        {"link": "log"},
        {"years": [2, 1]},
        {"persistence": 1.1},
        {"absent": -1},
    ],
)
def test_impossible_indicators_are_refused(options):
    with pytest.raises(bp.DataError, match=next(iter(options))):
        bp.simulate.indicators(5, 2, **options)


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
        ({"link": "cloglog"}, "one of"),
        ({"family": "poisson", "link": "logit"}, "one of"),
        ({"family": "poisson", "skewed": True}, "latent error"),
        ({"family": "negative_binomial", "shape": 0}, "above 0"),
        ({"crossed": {"doctor": 1000}}, "another column"),
        ({"crossed": {"surgeon": 5}}, "at least that many"),
        ({"crossed": "surgeon"}, "must be like"),
    ],
)
def test_impossible_settings_are_refused(options, message):
    with pytest.raises(bp.DataError, match=message):
        bp.simulate.visits(**options)
