from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from scipy.special import expit, logit

import bayesprov as bp
from bayesprov.results.composite.weighting import SCHEMES
from tests.composite_cases import awkward_fit, model, plain_fit, two_years

EVENTS, TRIALS = (two_years()[0][name].to_numpy().reshape(60, 3) for name in ("events", "eligible"))
BY_HAND = [
    ("facility-opportunity", TRIALS),
    ("population-opportunity", TRIALS.sum(axis=0)),
    ("equal", [1, 1, 1]),
    ("population-numerator", EVENTS.sum(axis=0)),
    ({"QI03": 1, "QI01": 3}, [3, 0, 1]),
]


def scores(rates, weights):
    return (rates * np.asarray(weights)).sum(axis=-1) / np.sum(weights, axis=-1)


def reading(fit, *higher_is_better):
    return replace(fit, about=replace(fit.about, higher_is_better=higher_is_better))


def quintiles(values):
    return np.ceil(stats.rankdata(values, axis=-1) / 12)


@pytest.mark.parametrize(("weights", "by_hand"), BY_HAND)
def test_composites_ranks_and_tiers_match_brute_force(weights, by_hand):
    fit = plain_fit()
    draws, observed = scores(fit.draws("rate"), by_hand), scores(EVENTS / TRIALS, by_hand)
    table, ranks, tiers = fit.composite(weights), fit.ranks(weights), fit.tiers(weights)
    np.testing.assert_allclose(table["observed"], observed)
    np.testing.assert_allclose(table["sd"], draws.std(axis=0, ddof=1), rtol=1e-5)
    np.testing.assert_allclose(table["lower"], np.quantile(draws, 0.025, axis=0), rtol=1e-5)
    np.testing.assert_allclose(ranks["observed"], stats.rankdata(observed.round(12)))
    np.testing.assert_allclose(ranks["mean"], stats.rankdata(draws, axis=1).mean(axis=0), atol=0.01)
    for column, tier in (("p_best", 1), ("p_tier_2", 2), ("p_worst", 5)):
        np.testing.assert_allclose(
            tiers[column], (quintiles(draws) == tier).mean(axis=0), atol=1e-3
        )
    assert set(table["direction"]) == {"lower is better"}


def test_the_stated_direction_turns_ranks_tiers_and_payments_round():
    adverse, good = plain_fit(), reading(plain_fit(), True, True, True)
    np.testing.assert_allclose(good.composite()["mean"], adverse.composite()["mean"])
    np.testing.assert_allclose(good.ranks()["mean"], 61 - adverse.ranks()["mean"])
    np.testing.assert_allclose(good.tiers()["p_best"], adverse.tiers()["p_worst"])
    paid = (fit.payments(budget=9, penalties=9)["payment"] for fit in (good, adverse))
    np.testing.assert_allclose(sum(paid), 0, atol=1e-12)
    assert good.tiers()["direction"][0] == "tier 1 is best: the highest scores"


def test_a_mixed_composite_is_aligned_first():
    fit, turned = reading(plain_fit(), False, False, True), np.array([False, False, True])
    adverse = np.where(turned, TRIALS - EVENTS, EVENTS)
    draws = np.where(turned, 1 - fit.draws("rate"), fit.draws("rate"))
    table = fit.composite("population-numerator")
    np.testing.assert_allclose(table["mean"], scores(draws, adverse.sum(0)).mean(0), rtol=1e-5)
    np.testing.assert_allclose(table["observed"], scores(adverse / TRIALS, adverse.sum(axis=0)))
    assert table["direction"][0] == "lower is better"
    alone = fit.composite({"QI03": 1})
    np.testing.assert_allclose(alone["observed"], 1 - (EVENTS / TRIALS)[:, 2])
    assert alone["direction"][0] == "lower is better"
    old = replace(fit, about=replace(fit.about, saved_format=1)).composite({"QI03": 1})
    np.testing.assert_allclose(old["observed"], (EVENTS / TRIALS)[:, 2])
    assert old["direction"][0] == "higher is better"


def test_sicker_patients_do_not_count_against_a_provider():
    rng = np.random.default_rng(0)
    counts, truth = bp.simulate.indicators(80, 2, mean=0, sd=0.3, correlation=0.5, seed=1)
    risk, quality = rng.normal(-1.5, 1, (80, 1)), logit(truth.rates.to_numpy())
    counts = counts.assign(eligible=500, expected=expit(risk).repeat(2))
    counts["events"] = rng.binomial(500, expit(risk + quality)).ravel()
    table = model(counts, expected="expected").fit(seed=1).composite("equal")
    true = expit(logit(expit(risk).mean()) + quality).mean(axis=1)
    assert ((table["lower"] < true) & (true < table["upper"])).mean() > 0.87
    assert table[["observed", "mean"]].corrwith(pd.Series(true)).min() > 0.85


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_provider_with_no_cases_is_neither_ranked_nor_paid(scheme):
    fit = awkward_fit()
    table, paid = fit.composite(scheme), fit.payments(scheme, budget=10, among="all")
    assert table.loc[table["mean"].isna(), "facility"].tolist() == ["F00003"]
    ranks = fit.ranks(scheme)
    assert ranks.loc[ranks["mean"].isna(), "facility"].tolist() == ["F00002", "F00003"]
    assert fit.ranks(scheme, min_indicators=2)["mean"].mean() == pytest.approx(30)
    assert paid["payment"][1] == paid["payment"][2] == 0
    assert paid["payment"].sum() == pytest.approx(10)
    with pytest.raises(bp.DataError, match="F00003"):
        fit.compare(["F00001", "F00003"], scheme)


def test_the_observed_score_says_how_much_of_the_weight_it_has():
    published = awkward_fit().rates()["observed"].notna().to_numpy().reshape(60, 3)
    shares = awkward_fit().composite("equal")["observed_share"].fillna(0)
    np.testing.assert_allclose(shares, published.mean(axis=1))


def test_tier_changes_match_brute_force():
    fit = plain_fit()
    equal, own = scores(fit.draws("rate"), [1, 1, 1]), scores(fit.draws("rate"), TRIALS)
    observed = quintiles(scores(EVENTS / TRIALS, [1, 1, 1]))
    table = fit.tier_changes("equal")
    assert table["before"].tolist() == observed.tolist()
    assert table["change"].tolist() == (quintiles(equal.mean(axis=0)) - observed).tolist()
    np.testing.assert_allclose(
        table["p_differs"], (quintiles(equal) != observed).mean(0), atol=1e-3
    )
    table = fit.tier_changes("equal", "facility-opportunity")
    assert table["after"].tolist() == quintiles(own.mean(axis=0)).tolist()
    differs = (quintiles(equal) != quintiles(own)).mean(axis=0)
    np.testing.assert_allclose(table["p_differs"], differs, atol=1e-3)


def test_payments_follow_the_probabilities_and_spend_the_budget():
    table = plain_fit().payments("equal", budget=1200, penalties=600)
    tiers = plain_fit().tiers("equal")
    best, worst = table["tier"] == 1, table["tier"] == 5
    for column, claim, total in (
        ("bonus", tiers["p_best"] * best, 1200),
        ("penalty", tiers["p_worst"] * worst, 600),
    ):
        np.testing.assert_allclose(table[column], total * claim / claim.sum())
    np.testing.assert_allclose(table["flat"], 100 * best - 50 * worst)
    everyone = plain_fit().payments("equal", budget=1200, among="all")
    np.testing.assert_allclose(everyone["payment"], 100 * tiers["p_best"])


def test_two_providers_are_compared_draw_by_draw():
    draws = scores(plain_fit().draws("rate"), [1, 1, 1])
    table = plain_fit().compare(["F00009", "F00002"], "equal")
    assert table["first"].tolist() == ["F00009", "F00002"]
    share = (draws[:, 8] < draws[:, 1]).mean()
    np.testing.assert_allclose(table["p_better"], [share, 1 - share], atol=1e-3)


def test_a_file_leaves_out_the_rates_and_gives_the_same_tables(tmp_path):
    fit = plain_fit()
    fit.save(tmp_path / "fit.nc")
    assert "rate" not in xr.load_dataset(tmp_path / "fit.nc", group="posterior")
    loaded = bp.load(tmp_path / "fit.nc")
    np.testing.assert_array_equal(loaded.draws("rate"), fit.draws("rate"))
    del loaded.idata["posterior"]["rate"]
    for call in (type(fit).rates, type(fit).tiers, lambda each: each.explain("F00002", "QI01")):
        pd.testing.assert_frame_equal(call(loaded), call(fit))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "opportunity"}, "facility-opportunity"),
        ({"weights": [1, 2, 3]}, "dict of weights"),
        ({"weights": {"QI1": 1}}, "no indicator 'QI1'"),
        ({"weights": {"QI01": -1}}, "at least 0"),
        ({"weights": {"QI01": 0}}, "above 0"),
        ({"budget": -5}, "budget"),
        ({"n": 61}, "from 2 to the 60"),
        ({"among": "top"}, "among"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(bp.DataError, match=message):
        plain_fit().payments(**{"budget": 1} | options)
