"""Each period's tables, against brute force on that period's rows and draws."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import bayesprov as bp
from tests.report_cards import BruteForce, as_loaded, drawn_fit


@cache
def rows():
    """Hospital 1 closes after the second period, and the first period saw only women."""
    table, _ = bp.simulate.visits({"hospital": 4, "doctor": 3}, 8, sd=0.4, periods=3, seed=0)
    table["period"] = table["period"].rank(method="dense").astype(int) + 2019
    closed = (table["hospital"] == table["hospital"][0]) & (table["period"] == 2022)
    return table[~closed & ((table["period"] > 2020) | (table["stratum"] == "female"))]


@cache
def fit_over_time():
    roles = {"levels": ["hospital", "doctor"], "strata": "stratum", "period": "period"}
    return drawn_fit(bp.ProviderModel(rows(), "outcome ~ x1", **roles))


def brute_force(view):
    design = view.model.encoded.design
    return BruteForce(view, design.with_rows(design.period == view.period_position))


@pytest.mark.parametrize("level", ["hospital", "doctor"])
@pytest.mark.parametrize("period", [2021, None])
def test_a_periods_ratios_match_brute_force(level, period):
    fit = fit_over_time()
    slow, depth = brute_force(fit.at(period)), fit.about.levels.index(level)
    predicted, expected = slow.events(depth)
    drawn = fit.ratio_draws(level, period=period).to_numpy().reshape(predicted.shape)
    assert_allclose(drawn * expected, predicted, rtol=1e-5)


@pytest.mark.parametrize("level", ["hospital", "doctor"])
def test_a_forecast_is_of_drifted_effects_on_the_last_periods_patients(level):
    fit = fit_over_time()
    predicted, expected = brute_force(fit.next_period()).events(fit.about.levels.index(level))
    table = fit.forecast(level).query("cases > 0")
    ratios = (
        (predicted.reshape(100, -1)[:, table.index]) / expected.reshape(100, -1)[:, table.index]
    )
    assert (np.abs(table["ratio"] - ratios.mean(axis=0)) < 0.01 * ratios.std(axis=0)).all()
    assert_allclose(table["ratio_upper"], np.quantile(ratios, 0.975, axis=0), rtol=0.005)
    assert table[["events", "observed", "own_counts"]].isna().all(axis=None)


def test_a_closed_hospital_gets_no_verdict_rank_or_trend():
    fit, options = fit_over_time(), {"level": "hospital", "overall": True}
    rates = fit.rates(**options, period="all", min_cases=1)
    assert (rates["flag"] == "too few cases").tolist() == [i == 8 for i in range(12)]
    assert fit.ranks(**options)["mean"].isna().tolist() == [True, False, False, False]
    trends = fit.trends(**options, min_cases=1)["trend"]
    assert (trends == "too few cases").tolist() == [True] + [False] * 3


def test_a_stratum_that_one_period_lacks_is_no_part_of_the_overall_trend():
    fit = fit_over_time()
    women = fit.trends().query("stratum == 'female'")
    both = women["mean"].notna().to_numpy()
    overall = fit.trends(overall=True)["mean"][both]
    assert_allclose(overall - overall.mean(), women["mean"][both], atol=1e-5)


def test_a_loaded_fit_serves_every_period(tmp_path):
    fit = fit_over_time()
    loaded = as_loaded(fit, tmp_path)
    for table in (
        lambda fit: fit.rates(period="all"),
        lambda fit: fit.rates("hospital", "direct", period="all", reference="provider"),
        lambda fit: fit.funnel(period="all"),
        lambda fit: fit.gaps(period=2021),
        lambda fit: fit.forecast(),
        lambda fit: fit.trends(),
        lambda fit: fit.predictive_check(period="all", data=rows()),
        lambda fit: fit.calibration(period=2020, data=rows()),
    ):
        assert_frame_equal(table(loaded), table(replace(fit)), check_exact=True)


@pytest.mark.filterwarnings("ignore:Pareto")
def test_loo_covers_the_rows_of_all_periods():
    fit = fit_over_time()
    whole, parts = fit.loo(), [fit.at(period).loo() for period in fit.periods]
    assert whole.n_data_points == len(rows())
    assert whole.elpd == pytest.approx(sum(part.elpd for part in parts))
    assert_allclose(whole.elpd_i[rows()["period"].to_numpy() == 2021], parts[1].elpd_i)


@pytest.mark.parametrize("method", ["indirect", "direct"])
def test_a_stratum_that_a_period_lacks_has_no_expected_rate_there(method):
    fit, options = fit_over_time(), {"method": method, "period": 2020}
    table = fit.rates(**options)
    assert table["expected"].isna().equals(table["stratum"] == "male")
    assert fit.rates(**options, overall=True)[["expected", "mean"]].notna().all(axis=None)
