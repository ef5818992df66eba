import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_less

import bayesprov as bp
from tests import cases
from tests.report_cards import BruteForce, fit_of, levels_of, short_fit


def summary(draws):
    draws = draws.reshape(len(draws), -1)
    return np.c_[draws.mean(0), draws.std(0, ddof=1), *np.quantile(draws, [0.05, 0.95], axis=0)]


@pytest.mark.parametrize(("shape", "depth"), levels_of())
@pytest.mark.parametrize("method", ["indirect", "direct"])
@pytest.mark.parametrize("overall", [False, True])
def test_rates_match_brute_force(shape, depth, method, overall):
    fit = fit_of(shape)
    slow, level = BruteForce(fit), fit.about.levels[depth]
    own, average = slow.rates(depth, method, overall)
    groups = 0 * slow.stratum if overall else slow.stratum
    observed = np.bincount(groups, slow.completed()) / np.bincount(groups, slow.trials)
    indirect = observed + own - average if shape == "identity" else observed * own / average
    rates = own if method == "direct" else indirect

    table = fit.rates(level, method, overall=overall, ci_prob=0.9)
    close = {"rtol": 1e-5, "atol": 1e-6}
    # An empty cell divides two rates from the grid. Each is good to 1e-9, however small it is.
    divided = (table["cases"] == 0).to_numpy() & (method == "indirect" and shape != "identity")
    slack = 1e-9 * (observed + np.abs(rates)) / np.abs(average)
    slack = divided * slack.reshape(len(slack), -1).max(axis=0)
    error = np.abs(table[["mean", "sd", "lower", "upper"]].to_numpy() - summary(rates))
    bound = np.minimum(slack[:, None], 1e-4 * np.abs(summary(rates)))
    assert_array_less(error, close["atol"] + close["rtol"] * np.abs(summary(rates)) + bound)
    assert_allclose(table["expected"], average.mean(axis=0).ravel(), **close)
    name, against = (
        ("difference", own - average) if shape == "identity" else ("ratio", own / average)
    )
    columns = [name, f"{name}_lower", f"{name}_upper"]
    assert_allclose(table[columns], summary(against)[:, [0, 2, 3]], rtol=1e-4, atol=1e-6)
    drawn = fit.rate_draws(level, method, overall=overall)
    assert drawn.dims == ("chain", "draw", level, "stratum")
    assert_allclose(drawn.to_numpy().reshape(rates.shape), rates, rtol=1e-4, atol=1e-6)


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
    assert np.average(table["mean"], weights=sizes) == pytest.approx(observed, rel=1e-4)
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
                    BruteForce(fit).direct(1)[0].mean(axis=0), atol=1e-6)  # fmt: skip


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
    [{"method": "raw"}, {"level": "ward"}, {"margin": -1}, {"min_cases": 2.5}, {"ci_prob": 95}],
)
def test_bad_options_are_named(options):
    with pytest.raises(bp.DataError, match=next(iter(options))):
        fit_of("logit").rates(**options)


def test_ratios_match_those_of_cms(real_file):
    published = bp.datasets.hrrp(real_file("hrrp_fy2019")).dropna(subset=["readmissions"])
    errors = {}
    for condition, rows in published.groupby("condition"):
        options = {"levels": "hospital", "trials": "discharges", "expected": "expected"}
        table = short_fit(bp.ProviderModel(rows, "readmissions ~ 1", **options), 500).rates()
        both = pd.merge(table, rows, on="hospital", suffixes=("", "_cms"), validate="1:1")
        assert both["ratio"].corr(both["ratio_cms"]) > 0.998, condition
        errors[condition] = (both["ratio"] - both["ratio_cms"]).abs().mean()
    assert len(errors) == 6
    assert errors["HF"] < 0.003
    assert max(errors.values()) < 0.015
