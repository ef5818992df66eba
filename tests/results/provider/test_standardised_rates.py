from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import expit, logit

import bayesprov as bp
from tests import cases
from tests.report_cards import SHAPES, BruteForce, brute_force, fit_of, levels_of, short_fit


def summary(draws):
    draws = draws.reshape(len(draws), -1)
    return np.c_[draws.mean(0), draws.std(0, ddof=1), *np.quantile(draws, [0.05, 0.95], axis=0)]


def standardised(slow, own, average, overall, reference):
    family, groups = slow.fit.about.family, 0 * slow.stratum if overall else slow.stratum
    events = slow.completed()
    if reference == "expected":
        events = slow.trials * slow.link(slow.design.offset)
    elif slow.design.error.any():
        events = slow.trials * slow.link(slow.predictor.mean(axis=0))
    usual = np.bincount(groups, events) / np.bincount(groups, slow.trials)
    if family.link == "identity":
        return usual + own - average
    if family.link == "log" or reference == "provider":
        return usual * own / average
    return expit(logit(usual) + logit(own) - logit(average))


@pytest.mark.parametrize(("shape", "depth"), levels_of())
@pytest.mark.parametrize("method", ["indirect", "direct"])
@pytest.mark.parametrize("overall", [False, True])
def test_rates_match_brute_force(shape, depth, method, overall):
    fit, slow = fit_of(shape), brute_force(shape)
    level, by_ratio = fit.about.levels[depth], fit.about.family.link != "identity"
    close = {"rtol": 1e-5, "atol": 1e-6}
    for reference in fit.references:
        options = {"overall": overall, "reference": reference}
        own, average = slow.rates(depth, method, **options)
        rates = own if method == "direct" else standardised(slow, own, average, **options)
        table = fit.rates(level, method, ci_prob=0.9, **options)
        assert_allclose(table[["mean", "sd", "lower", "upper"]], summary(rates), **close)
        assert_allclose(table["expected"], average.mean(axis=0).ravel(), **close)
        name, against = ("ratio", own / average) if by_ratio else ("difference", own - average)
        columns = [name, f"{name}_lower", f"{name}_upper"]
        assert_allclose(table[columns], summary(against)[:, [0, 2, 3]], rtol=1e-4, atol=1e-6)
        for drawn, wanted in ((fit.rate_draws, rates), (fit.ratio_draws, against)):
            drawn = drawn(level, method, **options)
            assert drawn.dims == ("chain", "draw", level, "stratum")
            assert_allclose(drawn.to_numpy().reshape(rates.shape), wanted, rtol=1e-4, atol=2e-6)


@pytest.mark.parametrize(("shape", "depth"), levels_of("counts", "traits"))
@pytest.mark.parametrize("reference", ["patients", "provider"])
def test_each_peer_group_has_its_own_reference(shape, depth, reference):
    fit, slow = fit_of(shape), brute_force(shape)
    level = fit.about.levels[depth]
    states = fit.units(level)["state"]
    for method in ("indirect", "direct"):
        own, average = slow.rates(depth, method, False, reference, tuple(states))
        drawn = fit.ratio_draws(level, method, reference=reference, within="state")
        # Patients' curves are interpolated here, which must be nothing beside the posterior SD.
        error = np.log(drawn.to_numpy().reshape(own.shape) / (own / average))
        assert (np.sqrt((error**2).mean(axis=0)) < 0.01 * np.log(own / average).std(axis=0)).all()
    table = fit.rates(level, reference=reference, within="state")
    assert_frame_equal(
        fit.flags(level, reference=reference, within="state")[["flag"]], table[["flag"]]
    )
    assert not np.allclose(table["ratio"], fit.rates(level, reference=reference)["ratio"], 0.01)


@pytest.mark.parametrize(("shape", "depth"), levels_of("logit", "traits", "crossed", "stays"))
def test_a_large_fits_coarser_curves_are_off_by_nothing_beside_the_posterior_sd(
    shape, depth, monkeypatch
):
    monkeypatch.setattr("bayesprov.results.provider.kept_curves._MANY_VALUES", 0)
    fit = replace(fit_of(shape))
    for reference in fit.references:
        own, average = brute_force(shape).rates(depth, "indirect", False, reference)
        drawn = fit.ratio_draws(fit.about.levels[depth], reference=reference).to_numpy()
        error = np.log(drawn.reshape(own.shape) * average / own)
        assert (np.sqrt((error**2).mean(axis=0)) < 0.002 * np.log(own / average).std(axis=0)).all()


def test_a_provider_with_no_peers_gets_no_verdict():
    table = fit_of("counts").rates(within="facility", min_cases=0)
    assert (table["flag"] == "too few cases").all()
    assert table["own_counts"].isna().all()


def test_the_benchmark_is_the_users_own():
    slow, table = brute_force("counts"), fit_of("counts").benchmark()
    data = SHAPES["counts"]()[0]
    expected = (data["eligible"] * data["risk"]).groupby(data["indicator"]).sum()
    assert_allclose(table["ratio"], np.bincount(slow.stratum, slow.completed()) / expected)
    with pytest.raises(bp.DataError, match="expected="):
        fit_of("logit").benchmark()


def test_eighty_events_against_a_hundred_expected_are_not_worse():
    events = [80, *np.random.default_rng(0).binomial(1000, 0.05, 30)]
    table = pd.DataFrame({"id": range(31), "y": events, "n": 1000, "risk": 0.1})
    fit = short_fit(bp.ProviderModel(table, "y ~ 1", levels="id", trials="n", expected="risk"))
    assert fit.rates()["own_counts"][0] == "far above"
    first = fit.rates(reference="expected").iloc[0]
    assert (first["flag"], first["own_counts"]) == ("better", "below")


def test_no_rate_passes_100_percent_where_rare_events_are_common_at_one_hospital():
    risk = np.r_[0.002, np.full(39, 0.1)]
    events = [40, *np.random.default_rng(0).binomial(200, 0.1, 39)]
    table = pd.DataFrame({"id": range(40), "y": events, "n": 200, "risk": risk})
    fit = short_fit(bp.ProviderModel(table, "y ~ 1", levels="id", trials="n", expected="risk"))
    assert fit.rate_draws().max() < 1 < fit.rates(reference="provider")["upper"][0]


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_direct_rates_of_a_billion_cases_keep_their_digits(link):
    rates, size = expit(np.random.default_rng(0).normal(-2, 0.3, 20)), 10**9
    table = pd.DataFrame({"id": range(20), "y": (size * rates).round(), "n": size})
    fit = short_fit(bp.ProviderModel(table, "y ~ 1", levels="id", trials="n", link=link))
    slow, error = BruteForce(fit), np.sqrt(rates * (1 - rates) / size)
    drawn = fit.rate_draws(method="direct").to_numpy().reshape(-1, 20)
    assert np.abs((drawn - slow.link(slow.predictor)) / error).max() < 0.01


def test_observed_rates_come_from_the_rows():
    rows = cases.patients("logit", 2, (6, 3), per_cell=2)
    wanted = rows.groupby(["hospital", "group"])["y"].agg(["size", "sum", "mean"])
    table = fit_of("logit").rates("hospital").query("cases > 0")
    assert_allclose(table[["cases", "events", "observed"]], wanted)


def test_empty_and_hidden_cells():
    table = fit_of("counts").rates(min_cases=0)
    empty = table["cases"] == 0
    assert empty.sum() >= 5
    assert table["imputed"].equals(empty)
    assert (table["flag"] == "too few cases").equals(empty)
    assert table["observed"].isna().sum() > empty.sum()
    assert np.isfinite(table[["mean", "sd", "expected", "ratio"]]).all(axis=None)


@pytest.mark.filterwarnings("ignore::bayesprov.DataWarning")
def test_a_stratum_with_no_cases_claims_no_certainty():
    table = cases.counts(strata=2, facilities=6)
    table.loc[table["indicator"] == 1, ["events", "eligible"]] = 0
    fit = short_fit(cases.count_model(table))
    own = cases.INVERSE_LINK["logit"](BruteForce(fit).predictor[:, 1::2])
    assert_allclose(fit.rates(method="direct")["sd"][1::2], own.std(axis=0, ddof=1), rtol=1e-5)
    assert fit.rates()["mean"][1::2].isna().all()


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_variation_among_doctors_does_not_raise_every_hospital(link):
    rows, _ = bp.simulate.visits(
        {"hospital": 30, "doctor": 15}, 40, strata=1, sd={"hospital": 0.05, "doctor": 0.7},
        intercept=-2.0, link=link, seed=1,
    )  # fmt: skip
    model = bp.ProviderModel(rows, "outcome ~ x1", levels=["hospital", "doctor"], link=link)
    fit = short_fit(model, 200)
    # Against doctors with no effect, the mean ratio would be 1.17 (logit) or 1.8 (probit).
    for method in ("indirect", "direct"):
        assert fit.rates("hospital", method)["ratio"].mean() == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("link", ["logit", "probit", "identity"])
def test_small_providers_do_not_drag_down_the_average_of_fixed_effects(link):
    rng = np.random.default_rng(0)
    sizes = np.ceil(rng.lognormal(5, 1.3, 200)).astype(int)
    counts = pd.DataFrame({"hospital": range(200), "y": rng.binomial(sizes, 0.02), "n": sizes})
    options = {"levels": "hospital", "trials": "n", "fixed": "hospital", "link": link}
    fit = short_fit(bp.ProviderModel(counts, "y ~ 1", **options), 200)
    table, observed = fit.rates(), counts["y"].sum() / sizes.sum()
    as_cms = fit.rates(reference="provider")["mean"]
    assert np.average(as_cms, weights=sizes) == pytest.approx(observed, rel=1e-4)
    # All have one true rate, so each is flagged worse with a chance of about 0.025.
    assert (table["flag"] == "worse").sum() <= 12
    assert (fit.funnel()["position"] == "above").sum() <= 12


def test_counts_and_patient_rows_give_the_same_rates():
    rows = cases.patients(strata=1, units=(8,), per_cell=60)
    counts = rows.groupby(["doctor", "urgent"])["y"].agg(y="sum", n="size").reset_index()
    tables = [
        bp.ProviderModel(data, "y ~ urgent", levels="doctor", trials=trials).fit(seed=1).rates()
        for data, trials in ((rows, None), (counts, "n"))
    ]
    error = 4 * tables[0]["sd"] * np.sqrt(2 / 400)  # both fits have an ESS of at least 400
    assert (abs(tables[0]["mean"] - tables[1]["mean"]) < error).all()
    assert_allclose(tables[0]["sd"], tables[1]["sd"], rtol=4 / np.sqrt(400))


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_extreme_predictors_stay_finite(link):
    rows = cases.patients(link, per_cell=6)
    rows.loc[:1, ["age", "y"]] = [[1e4, 1], [-1e4, 0]]
    rows.loc[rows["hospital"] == 5, "y"] = 0
    options = {"levels": ["hospital", "doctor"], "link": link, "fixed": "hospital"}
    fit = short_fit(bp.ProviderModel(rows, "y ~ age", priors=bp.Priors(10, 100), **options))
    for level in options["levels"]:
        for method in ("indirect", "direct"):
            assert np.isfinite(fit.rates(level, method)[["mean", "sd", "ratio"]]).all(axis=None)
    assert_allclose(fit.rate_draws(method="direct").mean(("chain", "draw")),
                    BruteForce(fit).direct(1, "provider")[0].mean(axis=0), atol=1e-6)  # fmt: skip


def test_a_large_mean_keeps_small_differences():
    rows = cases.patients("identity", 1, (8,), per_cell=30)
    fits = [
        short_fit(
            bp.ProviderModel(
                rows.assign(y=rows["y"] + mean), "y ~ age", levels="doctor", link="identity"
            )
        )
        for mean in (0, 1e7)
    ]
    for method in ("indirect", "direct"):
        table = fits[1].rates(method=method)
        own, average = BruteForce(fits[1]).rates(0, method, False)
        assert_allclose(table["difference"], (own - average).mean(axis=0).ravel(), atol=1e-6)
        assert_allclose(table["mean"] - 1e7, fits[0].rates(method=method)["mean"], atol=0.2)
    assert fits[0].rates()["ratio"].isna().equals(fits[0].rates()["expected"] <= 0)


@pytest.mark.parametrize(
    "options",
    [
        *({"method": "raw"}, {"level": "ward"}, {"margin": -1}, {"min_cases": 2.5}),
        *({"ci_prob": 95}, {"reference": "nation"}, {"reference": "expected"}, {"within": "town"}),
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(bp.DataError, match=next(iter(options))):
        fit_of("logit").rates(**options)


def test_ratios_match_those_of_cms(real_file):
    published = bp.datasets.hrrp(real_file("hrrp_fy2019")).dropna(subset=["readmissions"])
    errors = {}
    for condition, rows in published.groupby("condition"):
        options = {"levels": "hospital", "trials": "discharges", "expected": "expected"}
        fit = short_fit(bp.ProviderModel(rows, "readmissions ~ 1", **options), 500)
        both = pd.merge(
            fit.rates(reference="provider"),
            rows,
            on="hospital",
            suffixes=("", "_cms"),
            validate="1:1",
        )
        assert both["ratio"].corr(both["ratio_cms"]) > 0.998, condition
        errors[condition] = (both["ratio"] - both["ratio_cms"]).abs().mean()
    assert len(errors) == 6
    assert errors["HF"] < 0.003
    assert max(errors.values()) < 0.015
