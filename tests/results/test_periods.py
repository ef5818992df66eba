import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logit

import bayesprov as bp
from tests.composite_cases import drifting_fit, drifting_years, model


def test_each_period_has_its_own_data_and_draws_and_the_latest_is_the_default():
    fit = drifting_fit()
    table = fit.rates(period="all")
    assert table["period"].unique().tolist() == fit.periods.tolist() == [1, 2, 4]
    rates = expit(fit.draws("intercept", thinned=True)[:, :, None] + fit.draws("effect_facility"))
    assert_allclose(table["mean"], rates.mean(axis=0).ravel(), rtol=1e-5)
    given = table.rename(columns={"period": "year"}).merge(
        drifting_years()[0], on=["year", "facility", "indicator"]
    )
    assert given["events_x"].tolist() == given["events_y"].tolist()
    for period, one in ((4, fit.rates()), (2, fit.rates(period="2")), (1, fit.at(1).rates())):
        rows = table[table["period"] == period].drop(columns="period").reset_index(drop=True)
        pd.testing.assert_frame_equal(one, rows)


def test_a_provider_that_has_closed_gets_no_verdict():
    fit = drifting_fit()
    closed = fit.flags(period="all").query("facility == 'F00001'")
    assert (closed["flag"] == "too few cases").tolist() == [False, False, True]
    assert np.isnan(fit.ranks()["mean"][0])
    assert fit.trends()["trend"][0] == "too few cases" != fit.trends(between=(1, 2))["trend"][0]


def test_an_indicator_that_a_period_lacks_has_no_reference_there():
    counts = drifting_years()[0].query("year < 3 and (year == 2 or indicator != 'QI02')")
    fit = model(counts, period="year").fit(seed=1, chains=2, draws=50, warn=False)
    table = fit.rates(period="all")
    lacking = (table["period"] == 1) & (table["indicator"] == "QI02")
    for name in ("population", "univariate", "reference"):
        assert table[name].isna().equals(lacking)


def test_a_trend_is_the_change_against_the_others():
    fit = drifting_fit()
    table = fit.trends(min_cases=1).dropna(subset="mean")
    latest = fit.draws("intercept", thinned=True)[:, -1, None, None]
    scores = np.log(expit(latest + fit.draws("effect_facility")[:, :, table.index]).mean(axis=3))
    change = scores[:, 2] - scores[:, 0]
    change -= change.mean(axis=1, keepdims=True)
    assert_allclose(table["mean"], change.mean(axis=0), atol=1e-5)
    assert_allclose(table["p_improving"], (change < 0).mean(axis=0), atol=0.002)
    moved = [table["upper"] < 0, table["lower"] > 0]
    wanted = np.select(moved, ["improving", "worsening"], "no clear change")
    assert table["trend"].tolist() == wanted.tolist()
    assert len(set(wanted)) == 3


def test_a_trend_needs_enough_cases_and_holds_the_weights_still():
    fit = drifting_fit()
    few = fit.flags(period="all", min_cases=600).query("period != 2")["flag"] == "too few cases"
    few = few.to_numpy().reshape(2, -1).any(axis=0)
    assert (fit.trends(min_cases=600)["trend"] == "too few cases").tolist() == few.tolist()
    last = dict(zip(fit.strata, fit.counts.trials.sum(axis=0), strict=True))
    assert_allclose(fit.trends("population-opportunity")["mean"], fit.trends(last)["mean"])


def test_the_forecast_has_the_mean_and_variance_of_the_drift():
    fit = drifting_fit()
    kept = fit.draws("persistence_facility", thinned=True)[:, None, None] ** 2
    centre, sd = kept * fit.draws("effect_facility")[:, -1], fit.draws("sd_facility", thinned=True)
    fresh = fit.next_period(2).draws("effect_facility") - centre
    fresh /= np.sqrt(1 - kept**2) * sd[:, None]
    correlation = fit.draws("correlation_facility", thinned=True).mean(axis=0)
    found = np.cov(fresh.reshape(-1, 3).T)
    assert_allclose(
        [*np.diag(found), *found[np.triu_indices(3, 1)]], [1, 1, 1, *correlation], atol=0.02
    )
    assert abs(fresh.mean()) < 0.02

    table, last = fit.forecast(), fit.rates()
    assert list(table) == list(last)
    assert table[["events", "observed", "own_counts"]].isna().all(axis=None)
    assert (logit(table["upper"]) - logit(table["lower"])).mean() > 1.2 * (
        logit(last["upper"]) - logit(last["lower"])
    ).mean()


def test_persistence_is_a_measure_of_variation():
    row = drifting_fit().variation().query("measure == 'persistence'").squeeze()
    assert abs(row["mean"] - 0.8) < 4 * row["sd"] < 0.2


def test_a_move_is_split_by_period():
    fit = drifting_fit()
    table = fit.explain("F00002", "QI02", period=2)
    own = table.query("period == 2 and indicator == 'QI02'").squeeze()
    assert_allclose(table[["pull", "evidence"]].sum(), own["shrunken"] - own["observed"])
    assert own["correlation"] == 1
    every = fit.explanations(period=2)["evidence"].sel(facility="F00002", indicator="QI02")
    assert_allclose(every.to_numpy().ravel(), table["evidence"], atol=1e-14)
    # Without data of its own, a year rests on the earlier ones.
    closed = fit.explain("F00001", "QI01").query("indicator != 'QI01' or period < 4")
    assert (closed["evidence"] == 0).tolist() == (closed["period"] == 4).tolist()


def test_a_view_saves_the_whole_fit(tmp_path):
    fit = drifting_fit()
    fit.at(1).save(tmp_path / "fit.nc")
    loaded = bp.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.trends(), fit.trends())
    pd.testing.assert_frame_equal(loaded.forecast(), fit.forecast())


def test_the_forecast_is_scored_beside_the_last_year_and_the_pooled_years():
    fit, (counts, _) = drifting_fit(), drifting_years()
    later = counts.query("year == 5")
    table = bp.forecast_check(fit, later).query("target == 'cell rates'").set_index("estimate")
    cells = fit.forecast().merge(later, on=["facility", "indicator"]).query("trials > 0")
    errors = cells["mean"] - cells["events_y"] / cells["eligible"]
    wanted = np.sqrt(np.average(errors**2, weights=cells["eligible"]))
    assert table["rmse"]["forecast"] == pytest.approx(wanted, rel=1e-6)
    alone = bp.forecast_check(model(counts.query("year == 4")).fit(seed=2), later)
    assert_allclose(table["rmse"][:4], alone["rmse"][:4], rtol=0.02)
    assert table["rmse"]["forecast"] < table["rmse"]["pooled years"] < table["rmse"]["pooled"]
    with pytest.raises(bp.DataError, match="one period after 4"):
        bp.forecast_check(fit, counts.query("year == 4"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.rates(period=3), "no period '3'"),
        (lambda fit: fit.trends(between=(4, 1)), "an earlier and a later"),
        (lambda fit: fit.at("all"), "one period at a time"),
        (lambda fit: fit.forecast(ahead=0), "ahead"),
    ],
)
def test_bad_periods_are_refused(call, message):
    with pytest.raises(bp.DataError, match=message):
        call(drifting_fit())


def years(seed, persistence):
    """Return a fit of six years of 330 facilities by 8 indicators, and the truth of seven."""
    rng = np.random.default_rng(seed)
    mean = rng.uniform(-4, -2, 8) + rng.normal(0, 0.1, (7, 8))
    mean[-1] = mean[-2]
    table, truth = bp.simulate.indicators(
        330,
        8,
        years=7,
        persistence=persistence,
        residents=150,
        mean=mean,
        sd=rng.uniform(0.25, 0.6, 8),
        seed=seed,
    )
    six_years = model(table.query("year < 7"), period="year")
    return six_years.fit(seed=seed, chains=1, draws=300, warn=False), truth


def coverage_of_years(seed):
    """Say if the persistence is covered, and what shares of the latest and next true rates are."""
    fit, truth = years(seed, 0.9)
    pairs = [(fit.variation().query("measure == 'persistence'"), 0.9)]
    for year, table in ((6, fit.rates()), (7, fit.forecast())):
        pairs.append((table, truth.rates.loc[year].to_numpy().ravel()))
    return [((table["lower"] < true) & (true < table["upper"])).mean() for table, true in pairs]


@pytest.mark.slow
def test_intervals_cover_the_persistence_and_the_latest_and_next_true_rates():
    persistence, *rates = np.mean([coverage_of_years(seed) for seed in range(100)], axis=0)
    print(f"Covered: persistence {persistence:.0%}, latest {rates[0]:.2%}, next {rates[1]:.2%}")
    assert stats.binomtest(round(100 * persistence), 100, 0.95).pvalue > 0.001
    # The quantiles of 300 draws hold a further one about 94.3% of the time.
    assert_allclose(rates, 0.945, atol=0.01)


@pytest.mark.slow
def test_with_no_true_change_almost_nobody_has_a_trend():
    trends = pd.concat(years(seed, 1.0)[0].trends()["trend"] for seed in range(10))
    found = trends.isin(["improving", "worsening"])
    print(f"{found.sum()} of {len(found)} have a trend")
    assert found.mean() < 0.01


def test_every_kind_of_indicator_drifts_and_is_pooled():
    kinds = ["poisson", "estimate", "exact_score"]
    table, _ = bp.simulate.indicators(40, 3, family=kinds, years=3, persistence=0.8, seed=1)
    roles = {name: name for name in ("indicator", "events", "expected_events", "estimate", "se")}
    earlier = table.query("year < 3")
    fit = bp.CompositeModel(earlier, provider="facility", period="year", **roles).fit(seed=1)
    now, later = (each.query("indicator == 'QI03'") for each in (fit.rates(), fit.forecast()))
    assert now["sd"].max() == 0 < later["sd"].min()
    assert later["mean"].std() < now["mean"].std()
    errors = bp.forecast_check(fit, table.query("year == 3")).query("target == 'cell rates'")
    errors = errors.set_index("estimate")["rmse"]
    assert errors[["forecast", "pooled years", "joint"]].max() < errors["pooled"]
    assert "persistence" in repr(fit.at(1).summary()) and len(fit.at(1).coefficients())
