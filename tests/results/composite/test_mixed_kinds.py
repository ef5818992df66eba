"""One fit of four families, with domains, a trait and a state, against sums over its draws."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import bayesprov as bp
from bayesprov.results.estimates import mean_and_error
from bayesprov.results.posterior import correlation_matrices
from tests.composite_cases import awkward_fit, mixed_fit, mixed_years, plain_fit

INVERSES = (expit, expit, np.exp, np.positive, np.exp, np.positive)
SIGNS = np.array([1, -1, 1, 1, 1, -1])
BY_DOMAIN = np.array([1 / 4] * 2 + [1 / 8] * 4)


def in_units(predictors):
    return np.stack([inverse(predictors[..., k]) for k, inverse in enumerate(INVERSES)], axis=-1)


def targets(fit):
    beds = fit.providers.str[1:].astype(int).to_numpy() % 5
    return (beds - beds.mean())[:, None] * fit.draws("slope_facility", thinned=True)[:, None, :, 0]


def standard_scores(fit):
    spread = np.sqrt(fit.draws("sd_facility", thinned=True) ** 2 + targets(fit).var(axis=1))
    return SIGNS * (fit.draws("effect_facility") + targets(fit)) / spread[:, None]


def grid(table, column):
    return table[column].to_numpy().reshape(-1, table["indicator"].nunique())


def test_each_cell_is_in_its_own_units_around_its_own_target():
    fit = mixed_fit()
    table, centre = fit.rates(), fit.draws("intercept", thinned=True)[:, None] + targets(fit)
    rates = in_units(centre + fit.draws("effect_facility"))
    assert_allclose(fit.draws("rate"), rates, rtol=1e-5)
    assert_allclose(grid(table, "mean"), rates.mean(axis=0), rtol=1e-5)
    assert_allclose(grid(table, "population"), in_units(centre).mean(axis=0), rtol=2e-3)
    assert np.ptp(grid(table, "population")[:, 3]) > 0.8
    given = table.merge(mixed_years()[0], on=["facility", "indicator"], suffixes=("_fit", ""))
    size = given["eligible"].fillna(given["expected_events"])
    assert_allclose(given["observed"], given["estimate"].fillna(given["events"] / size))
    assert given["name_fit"].tolist() == given["name"].tolist()
    exact = given.query("indicator == 'QI06'")
    assert exact["mean"].tolist() == exact["upper_fit"].tolist() == exact["estimate"].tolist()
    assert set(exact["shrinkage"]) == {"typical"}


def test_an_estimate_alone_is_shrunken_as_the_normal_closed_form_says():
    fit = mixed_fit()
    table = fit.rates().query("indicator == 'QI04'")
    centre = fit.draws("intercept", thinned=True)[:, 3, None] + targets(fit)[..., 3]
    variance = fit.draws("sd_facility", thinned=True)[:, 3, None] ** 2
    own = np.nan_to_num(variance / (variance + table["se"].to_numpy() ** 2))
    wanted = centre + own * np.nan_to_num(table["observed"].to_numpy() - centre)
    assert_allclose(table["univariate"], wanted.mean(axis=0), atol=0.01)


def test_every_kind_of_cell_is_explained_by_its_familys_score():
    fit = mixed_fit()
    cells, every = fit.rates(), fit.explanations()
    start = cells["observed"].fillna(cells["population"])
    assert_allclose(every["evidence"].sum("source").to_numpy().ravel(), cells["mean"] - start)
    sd, pairs = (fit.draws(f"{name}_facility", thinned=True) for name in ("sd", "correlation"))
    covariance = correlation_matrices(pairs, 6) * sd[:, None] * sd[..., None]
    precision, scores = np.linalg.inv(covariance), []
    measured = cells.query("trials > 0 and indicator in ['QI01', 'QI03', 'QI04']")
    for place, cell in measured.groupby("indicator").head(2).iterrows():
        row, own = divmod(place, 6)
        size = cell["trials"] if np.isnan(cell["se"]) else cell["se"] ** -2
        plain, error = mean_and_error(
            -precision[:, own] * fit.draws("effect_facility")[:, row] / size
        )
        table = fit.explain(cell["facility"], cell["indicator"])
        scores += list((table["pull"] - plain) / np.hypot(error, table["mcse"]))
    assert np.abs(scores).max() < 5


def test_the_default_is_standardised_with_domains_that_count_equally():
    fit = mixed_fit()
    terms = standard_scores(fit) * BY_DOMAIN
    scores, table, flags = terms.sum(axis=2), fit.composite(), fit.flags(min_cases=0)
    assert_allclose(table["mean"], scores.mean(axis=0), atol=1e-5)
    assert_allclose(table["sd"], scores.std(axis=0, ddof=1), atol=1e-5)
    assert table[["observed", "mean"]].corr().iloc[0, 1] > 0.7
    judged = grid(fit.rates(), "trials").astype(bool).sum(axis=1) >= 3
    assert 0 < (~judged).sum() < 20
    for verdict in (fit.ranks()["mean"], fit.tiers()["tier"], flags["difference"]):
        assert verdict.notna().tolist() == judged.tolist()
    assert set(flags["flag"][~judged]) == {"too few cases"}
    assert not fit.payments(budget=1, penalties=1, among="all")["payment"][~judged].any()
    centred = scores[:, judged] - scores[:, judged].mean(axis=1, keepdims=True)
    assert_allclose(flags["p_worse"][judged], (centred > 0).mean(axis=0), atol=0.002)

    indicators = fit.indicators()
    assert_allclose(indicators["weight"], BY_DOMAIN)
    shares = np.einsum("dj,djk->k", centred, terms[:, judged]) / (centred**2).sum()
    assert_allclose(indicators["variance_share"], shares, atol=0.02)
    assert fit.reliability_by_volume()["providers"].sum() == judged.sum()


def test_a_domain_reads_as_the_whole_does_and_one_of_two_indicators_is_enough():
    fit = mixed_fit()
    table = fit.composite(domain="rates").dropna(subset="mean")
    wanted = standard_scores(fit)[..., :2].mean(axis=(0, 2))
    assert_allclose(table["mean"], wanted[table.index], atol=1e-5)
    assert fit.ranks(domain="rates")["out_of"].max() == len(table) > table["indicators"].eq(2).sum()
    staffing, rates = fit.composite({"QI06": 1}), fit.composite("equal", domain="rates")
    assert {*table["direction"], *staffing["direction"], *rates["direction"]} == {"lower is better"}
    assert staffing["mean"].corr(pd.Series(grid(fit.rates(), "mean")[:, 5])) < -0.99


def test_within_is_the_same_among_those_that_share_the_attribute():
    fit = mixed_fit()
    scores = standard_scores(fit) @ BY_DOMAIN
    ranks, flags = fit.ranks(within="state", cuts=[0.1, 0.7]), fit.flags(within="state")
    for _, rows in ranks.dropna(subset="mean").groupby("state"):
        own, count = scores[:, rows.index], len(rows)
        drawn = stats.rankdata(own, axis=1)
        assert_allclose(rows["mean"], drawn.mean(axis=0), atol=0.01)
        assert_allclose(rows["p_best"], (drawn - 0.5 < 0.1 * count).mean(axis=0), atol=0.002)
        share = (stats.rankdata(own.mean(axis=0)) - 0.5) / count
        assert rows["tier"].tolist() == (1 + np.digitize(share, [0.1, 0.7])).tolist()
        assert_allclose(flags["difference"][rows.index], own.mean(axis=0) - own.mean(), atol=1e-5)
    assert fit.ranks(within="name")["tier"].isna().all()
    assert set(fit.rates(within="name")["flag"]) == {"too few cases"}
    assert fit.compare(["F00002", "F00001"], min_indicators=1)["first_name"][0] == "Home 2"


def test_expected_values_are_a_benchmark_for_the_cells_that_have_them():
    fit = mixed_fit()
    cells = fit.rates(reference="expected").query("trials > 0")
    assert cells.query("indicator != 'QI03'")[["reference", "own_counts"]].isna().all(axis=None)
    cells, ratios = cells.query("indicator == 'QI03'"), fit.draws("rate")[..., 2]
    assert_allclose(cells["reference"], 1)
    assert_allclose(cells["p_worse"], (ratios > 1).mean(axis=0)[cells.index // 6], atol=0.002)
    own = stats.poisson(cells["trials"])
    high, low = own.sf(cells["events"] - 1), own.cdf(cells["events"])
    names = ["far above", "above", "far below", "below"]
    wanted = np.select([high < 0.001, high < 0.025, low < 0.001, low < 0.025], names, "inside")
    assert cells["own_counts"].tolist() == wanted.tolist()
    assert len(set(wanted)) > 2
    flags = fit.flags({"QI03": 1}, reference="expected").dropna(subset="ratio")
    assert_allclose(flags["ratio"], ratios.mean(axis=0)[flags.index], rtol=1e-5)


@pytest.mark.parametrize(("fit", "within"), [(awkward_fit, None), (mixed_fit, "state")])
def test_at_the_default_reference_expected_events_add_up_to_predicted(fit, within):
    cells = fit().rates(within=within).query("indicator < 'QI04'")
    events = cells[["reference", "mean"]].mul(cells["trials"], axis=0)
    totals = events.groupby([cells[name] for name in ("indicator", within) if name]).sum()
    assert_allclose(totals["reference"], totals["mean"], rtol=1e-3)


def test_the_default_weights_go_by_the_families_or_by_the_saved_fit():
    assert plain_fit().weighting().scheme == "equal"
    old = replace(plain_fit(), about=replace(plain_fit().about, weights="population-opportunity"))
    assert old.weighting().scheme == "population-opportunity"


def test_variation_has_each_familys_measures():
    measures = mixed_fit().variation().groupby("stratum")["measure"].agg(" ".join).tolist()
    assert measures[1:] == [
        *("sd icc median_odds_ratio", "sd median_rate_ratio", "sd", "sd median_ratio", "sd")
    ]


def test_a_saved_fit_gives_the_same_tables(tmp_path):
    fit = mixed_fit()
    fit.save(tmp_path / "fit.nc")
    loaded = bp.load(tmp_path / "fit.nc")
    for name in ("rates", "ranks", "indicators", "effects"):
        pd.testing.assert_frame_equal(getattr(loaded, name)(), getattr(fit, name)())


def test_shrinking_together_forecasts_mixed_kinds_better_than_the_observed_values():
    table = bp.forecast_check(mixed_fit(), mixed_years()[1]).set_index(["target", "estimate"])
    assert table["rmse"].notna().all()
    errors = table.loc["cell rates", "rmse"]
    assert errors["joint"] < errors["observed"] < errors["pooled"] < 1.2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "equal"}, "same units"),
        ({"weights": "population-opportunity"}, "counts of one kind"),
        ({"domain": "rate"}, "no domain 'rate'"),
        ({"within": "county"}, "attributes="),
        ({"reference": "expected"}, "every indicator that has weight"),
        ({"reference": "nation"}, "reference"),
        ({"min_indicators": 0}, "min_indicators"),
        ({"period": 2019}, "no periods"),
    ],
)
def test_what_has_no_meaning_is_refused(options, message):
    with pytest.raises(bp.DataError, match=message):
        mixed_fit().flags(**options)
