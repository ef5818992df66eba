"""A fit without its model, and whether report cards are right as often as they claim."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.optimize import brentq
from scipy.special import expit

import bayesprov as bp
from bayesprov.results.provider.fit import ProviderFit
from tests.report_cards import DRAWN_SHAPES, SHAPES, as_loaded, drawn_fit, fit_of, short_fit

TABLES = ["ranks", "effects", "reliability", "funnel", "flag_counts"]


@pytest.mark.parametrize("shape", ["identity", "counts", "traits", "fixed", "crossed"])
def test_a_loaded_fit_gives_the_same_tables(shape, tmp_path):
    fit, data = fit_of(shape), (SHAPES | DRAWN_SHAPES)[shape]()[0]
    loaded = as_loaded(fit, tmp_path)
    calls = [(name, {}) for name in TABLES] + [("rates", {"method": "direct", "overall": True})]
    calls += [("rates", {"reference": reference}) for reference in fit.references]
    if fit.about.roles.attributes:
        calls += [("rates", {"within": "state"})]
    if shape != "fixed":
        calls += [(name, {"strata": fit.strata[:2]}) for name in ("gaps", "disparity")]
        calls += [("funnel", {"overdispersed": True})]
    for level in fit.about.levels[-2:]:
        for name, options in calls:
            assert_frame_equal(
                getattr(loaded, name)(level, **options),
                getattr(fit, name)(level, **options),
                check_exact=True,
            )
    assert_frame_equal(loaded.predictive_check(data=data), fit.predictive_check())
    assert_frame_equal(loaded.calibration(data=data[::-1]), fit.calibration())
    assert fit.about.rows not in fit.provider_draws().sizes.values()


def test_a_fit_of_format_1_keeps_its_reference_and_refuses_the_others():
    fit = bp.load(Path(__file__).parents[1] / "format_1" / "provider.nc")
    assert_frame_equal(fit.rates(), fit.rates(reference="provider"))
    assert any('reference="provider"' in note for note in fit.notes)
    assert fit.rates()["own_counts"].notna().equals(fit.rates()["observed"].notna())
    with pytest.raises(bp.DataError, match="format 1"):
        fit.rates(reference="patients")


def test_names_and_attributes_stand_beside_the_ids():
    rows = SHAPES["traits"]()[0].assign(name=lambda rows: "St " + rows["hospital"].astype(str))
    roles = {"levels": ["hospital", "doctor"], "strata": "group", "attributes": "state"}
    fit = drawn_fit(bp.ProviderModel(rows, "y ~ age", label={"hospital": "name"}, **roles))
    for table in ("rates", "flags", "ranks", "effects", "funnel", "gaps", "predictive_check"):
        table = getattr(fit, table)()
        assert (table["name"] == "St " + table["hospital"].astype(str)).all()
        assert (table["state"] == table["hospital"].astype(int) % 2).all()


def test_odds_ratios_name_the_reference_category():
    fit = drawn_fit(bp.ProviderModel(SHAPES["logit"]()[0], "y ~ group", levels="hospital"))
    table = fit.odds_ratios()
    assert table["reference"].tolist() == ["g0"]
    assert table["mean"][0] == pytest.approx(np.exp(fit.draws("coefficient").mean()))
    with pytest.raises(bp.DataError, match="coefficients"):
        fit_of("fixed").odds_ratios()


def test_row_level_checks_need_the_same_rows_again(tmp_path):
    loaded, data = as_loaded(fit_of("logit"), tmp_path), SHAPES["logit"]()[0]
    for check in (loaded.loo, loaded.calibration, loaded.predictive_check):
        with pytest.raises(bp.DataError, match="data="):
            check()
    for other, message in (
        (data[data["hospital"] > 0], "providers differ"),
        (data.replace({"group": {"g1": "g2"}}), "strata"),
        (pd.concat([data, data[:1]]), "cases"),
        (data.assign(y=1 - data["y"]), "events"),
        (data.assign(age=data["age"] / 10), "covariates"),
    ):
        with pytest.raises(bp.DataError, match=message):
            loaded.calibration(data=other)


def test_results_do_not_depend_on_the_cores(monkeypatch):
    fit, results = fit_of("traits", 1000), []
    for cores in (1, 3):
        monkeypatch.setattr("bayesprov.threads.cpu_count", lambda cores=cores: cores)
        fresh = ProviderFit(fit.idata, fit.about, fit.model)
        results.append(
            [fresh.rates(), fresh.funnel("hospital"), fresh.predictive_check(effects="new")]
        )
    for one, other in zip(*results, strict=True):
        assert_frame_equal(one, other, check_exact=True)


def simulated_cards(seed, sds):
    """Return each level's tables beside the truth, for 30 hospitals of 4 doctors.

    Without `sds` they are drawn from their prior, under which coverage should be exact.
    """
    rng = np.random.default_rng(seed)
    sds = np.abs(rng.normal(size=2)) if sds is None else sds
    doctor = np.repeat(np.arange(120), rng.integers(10, 70, 120))
    outer, inner = rng.normal(0, sds[0], 30)[np.arange(120) // 4], rng.normal(0, sds[1], 120)
    risk = rng.normal(rng.normal(-1.2, 0.3, 120)[doctor], 0.7)
    own = expit(risk + (outer + inner)[doctor])
    rows = pd.DataFrame({"hospital": doctor // 4, "doctor": doctor, "risk": risk})
    rows["died"] = rng.random(len(own)) < own
    fit = short_fit(bp.ProviderModel(rows, "died ~ risk", levels=["hospital", "doctor"]), 500, seed)
    nodes, weights = np.polynomial.hermite_e.hermegauss(20)

    def at_hospital(effect):
        return expit(risk[:, None] + effect + sds[1] * nodes) @ weights / weights.sum()

    typical = at_hospital(brentq(lambda e: at_hospital(e).sum() - own.sum(), -10, 10))
    effect = brentq(lambda e: expit(risk + outer[doctor] + e).sum() - own.sum(), -10, 10)
    direct, cases = expit(risk + (outer + inner)[:, None]).mean(axis=1), np.bincount(doctor)
    by_hospital = np.average(direct.reshape(30, 4), 1, cases.reshape(30, 4))
    truths = {
        "hospital": (typical, by_hospital, by_hospital),
        "doctor": (
            expit(risk + outer[doctor] + effect),
            direct,
            direct / expit(risk + effect + outer[:, None]).mean(1),
        ),
    }
    for level, (expected, rate, score) in truths.items():
        ratio = np.bincount(rows[level], own) / np.bincount(rows[level], expected)
        indirect, on_all, ranks = fit.rates(level), fit.rates(level, "direct"), fit.ranks(level)
        rank, judged = score.argsort().argsort() + 1, indirect["flag"] != "too few cases"
        yield {
            "level": level,
            "ratio": np.mean(
                (indirect["ratio_lower"] <= ratio) & (ratio <= indirect["ratio_upper"])
            ),
            "direct": np.mean((on_all["lower"] <= rate) & (rate <= on_all["upper"])),
            "rank": np.mean((ranks["lower"] <= rank) & (rank <= ranks["upper"])),
            "flagged": indirect["flag"][judged].isin(["better", "worse"]).mean(),
        }


def study(replicates, sds):
    return pd.DataFrame(
        [row for seed in range(replicates) for row in simulated_cards(seed, sds)]
    ).groupby("level")


@pytest.mark.slow
def test_intervals_cover_as_stated():
    shares = study(300, None)
    miss, error = shares.mean() - 0.95, shares.sem()
    print(shares.mean(), error)
    assert (miss.abs() < 4 * error)[["ratio", "direct"]].all(axis=None)
    # Rank intervals include both whole-number ends, so they cover more.
    assert miss["rank"].between(-4 * error["rank"], 0.04).all()


@pytest.mark.parametrize("replicates", [4, pytest.param(100, marks=pytest.mark.slow)])
def test_almost_nobody_is_flagged_where_nobody_differs(replicates):
    flagged = study(replicates, (0.0, 0.0))["flagged"].mean()
    print(flagged)
    assert (flagged < 0.01).all()


def test_changing_a_result_changes_no_later_one():
    fit = replace(fit_of("identity"))
    before = fit.rates()
    for draws in (fit.rate_draws(), fit.ratio_draws()):
        draws[:] = 0
    assert_frame_equal(fit.rates(), before)


def test_format_1_reads_every_label_but_the_event_as_none():
    rows = SHAPES["logit"]()[0]
    rows["y"] = np.select([rows["y"] == 1, rows["urgent"] == 1], ["died", "ward"], "home")
    labels = {"event": "died", "no_event": ["home", "ward"]}
    fit = drawn_fit(bp.ProviderModel(rows, "y ~ age", levels="hospital", **labels))
    about = replace(fit.about, saved_format=1, roles=replace(fit.about.roles, no_event=None))
    assert rows["y"].nunique() == 3
    assert_frame_equal(replace(fit, about=about).calibration(data=rows), fit.calibration())
