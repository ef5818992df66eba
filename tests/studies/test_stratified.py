from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesprov as bp
from bayesprov.studies.subsets import busiest, stratum_alone

LEVELS = ["hospital", "doctor"]


def model_of(table, **options):
    options = {"levels": LEVELS, "strata": "stratum", "link": "probit"} | options
    return bp.ProviderModel(table, "outcome ~ x1", **options)


@pytest.fixture(scope="module")
def visits():
    """Three strata, one of them absent for many doctors."""
    options = {"strata": 3, "shares": (0.5, 0.4, 0.1), "sd": 0.6, "correlation": 0.8, "seed": 1}
    return bp.simulate.visits({"hospital": 30, "doctor": [3, 9]}, [6, 20, 40], **options)[0]


@pytest.fixture(scope="module")
def fit(visits):
    return model_of(visits).fit(seed=1, chains=2)


@pytest.fixture(scope="module")
def effects(fit):
    return bp.stratified_effects(fit, seed=2)


def assert_same_model(found, expected):
    found, expected = found.specification, expected.specification
    for name in ("outcome", "trials", "covariates", "stratum"):
        np.testing.assert_array_equal(getattr(found.design, name), getattr(expected.design, name))
    for ours, theirs in zip(found.design.levels, expected.design.levels, strict=True):
        pd.testing.assert_frame_equal(ours.labels, theirs.labels)
        np.testing.assert_array_equal(ours.unit, theirs.unit)
        np.testing.assert_array_equal(ours.parent, theirs.parent)
    assert found.prior_texts() == expected.prior_texts()
    assert found.design.covariates.flags.f_contiguous


@pytest.mark.parametrize("options", [{}, {"fixed": "hospital"}, {"link": "identity"}])
def test_a_stratum_alone_is_the_model_of_its_rows(visits, options):
    alone, _ = stratum_alone(model_of(visits, **options), 2)
    assert_same_model(alone, model_of(visits.query("stratum == 'S3'"), strata=None, **options))


def test_a_stratum_alone_keeps_each_priors_margin(visits):
    covariance = {"hospital": bp.LKJ(2), "doctor": bp.Wishart(6, np.diag([1.0, 2.0, 3.0]) + 0.5)}
    alone, _ = stratum_alone(model_of(visits, priors=bp.Priors(sd=0.3, covariance=covariance)), 1)
    hospital, doctor = alone.specification.random_levels
    assert hospital.sd.scale == 0.3
    whole = stats.invwishart.rvs(6, covariance["doctor"].R, 5000, random_state=1)[:, 1, 1]
    margin = stats.invgamma(doctor.covariance.df / 2, scale=doctor.covariance.R.item() / 2)
    assert stats.kstest(whole, margin.cdf).pvalue > 0.001


def test_a_stratum_that_cannot_be_fitted_alone_is_named(visits):
    quiet = visits.assign(outcome=visits["outcome"] * (visits["stratum"] != "S2"))
    with pytest.raises(bp.DataError, match="'S2' cannot be fitted alone"):
        stratum_alone(model_of(quiet, link="identity"), 1)


def test_the_busiest_doctors_keep_their_ties(visits):
    volume = visits.groupby("doctor")["outcome"].transform("size")
    assert_same_model(busiest(model_of(visits), 0.05), model_of(visits[volume == 40]))


def test_effects_match_a_users_own_fit_of_one_stratum(visits, effects):
    rows = visits.query("stratum == 'S3'")
    own = model_of(rows, strata=None).fit(seed=3)
    found = effects.query("stratum == 'S3'").set_index("doctor")
    expected = own.effects().set_index("doctor")
    assert found["stratified"].dropna().index.equals(expected.index)
    assert found["joint"].notna().all() and len(found) > len(expected)
    assert ((found["stratified"] - expected["mean"]) / expected["sd"]).abs().max() < 4 / 400**0.5

    intercept, slope = own.coefficients()["mean"]
    hospital = own.effects("hospital").set_index("hospital")["mean"][rows["hospital"]].to_numpy()
    predictor = intercept + slope * rows["x1"] + hospital
    chance, density = stats.norm.cdf(predictor), stats.norm.pdf(predictor)
    weight = density / (chance * (1 - chance))
    sums = rows.assign(score=weight * (rows["outcome"] - chance), information=weight * density)
    sums = sums.groupby("doctor")[["score", "information"]].sum()
    raw = found["unshrunken"].dropna()
    np.testing.assert_allclose(raw, sums["score"] / sums["information"], atol=0.05, rtol=0.1)


def test_the_comparison_correlates_the_doctors_seen_in_both_strata(fit, effects):
    table = bp.compare_stratified(fit, seed=1)
    np.testing.assert_array_equal(table["joint"], fit.correlations()["mean"])
    doctors = table.query("level == 'doctor'")
    assert len(doctors) == 3 and table["converged"].all()
    for estimator in ("stratified", "unshrunken"):
        wide = effects.pivot(index="doctor", columns="stratum", values=estimator)
        for row in doctors.itertuples():
            pair = wide[[row.first, row.second]].dropna()
            assert row.units == len(pair)
            assert getattr(row, estimator) == pytest.approx(pair.corr().iloc[0, 1], abs=0.02)


@pytest.mark.slow
def test_theory_predicts_the_stratified_correlation_of_events_at_skewed_sizes():
    # The third covariate is a yes or no, so the visits add up to four rows of counts a doctor.
    table, _ = bp.simulate.medicare(30, covariates=[0, 0, 0.5], sd=0.25, seed=1)
    cells = table.groupby([*LEVELS, "stratum", "x3"], as_index=False)["outcome"]
    counts = cells.agg(["sum", "size"]).rename(columns={"x3": "x1", "sum": "outcome"})
    assert_theory_predicts(model_of(counts, trials="size"))


def test_theory_predicts_the_stratified_correlation_within_fixed_hospitals():
    table, _ = bp.simulate.medicare(30, covariates=1, sd=0.25, link="identity", seed=1)
    assert_theory_predicts(model_of(table, link="identity", fixed="hospital"))


def assert_theory_predicts(model):
    found = bp.compare_stratified(model.fit(seed=1, chains=2), seed=1).iloc[-1]
    error = (1 - found["stratified"] ** 2) / found["units"] ** 0.5
    assert abs(found["stratified"] - found["predicted_stratified"]) < 3 * error
    assert found["unshrunken"] < found["stratified"] < found["lower"] - 0.2
    assert found["joint"] > 0.9


@pytest.mark.parametrize(
    ("roles", "message"),
    [({"period": "period"}, "period="), ({"crossed": "surgeon"}, "crossed level")],
)
def test_models_that_the_comparison_does_not_cover_are_refused(roles, message):
    table, _ = bp.simulate.visits({"hospital": 9}, 40, periods=3, crossed={"surgeon": 30}, seed=1)
    model = bp.ProviderModel(table, "outcome ~ x1", levels="hospital", strata="stratum", **roles)
    for study in (bp.compare_stratified, bp.stratified_effects):
        with pytest.raises(bp.DataError, match=message):
            study(model)


def test_estimates_have_no_volume_and_exact_scores_no_sampling_error():
    roles = {"provider": "facility", "indicator": "indicator", "estimate": "estimate", "se": "se"}
    for second, message in (("estimate", "by volume"), ("exact_score", "no error")):
        table, _ = bp.simulate.indicators(30, 2, family=["estimate", second], seed=1)
        with pytest.raises(bp.DataError, match=message):
            bp.compare_stratified(bp.CompositeModel(table, **roles), top=0.5)


@pytest.mark.slow
def test_theory_predicts_the_stratified_correlation_of_counts():
    options = {"sd": 0.4, "correlation": 0.9, "intercept": -0.5, "family": "poisson", "seed": 1}
    table, _ = bp.simulate.visits({"doctor": 600}, 16, covariates=0, **options)
    roles = {"levels": "doctor", "strata": "stratum", "family": "poisson"}
    model = bp.ProviderModel(table, "outcome ~ 1", **roles)
    found = bp.compare_stratified(model.fit(seed=1, chains=2), seed=1).iloc[0]
    totals = table.pivot_table("outcome", "doctor", "stratum", "sum")
    assert found["unshrunken"] == pytest.approx(totals.corr().iloc[0, 1])
    error = (1 - found["stratified"] ** 2) / 600**0.5
    assert abs(found["stratified"] - found["predicted_stratified"]) < 4 * error
    assert found["stratified"] < found["lower"]


def test_volume_cut_offs_reduce_attenuation():
    options = {"sd": 0.3, "link": "identity", "seed": 1}
    table, _ = bp.simulate.visits({"doctor": 400}, [4, 4, 4, 100], **options)
    model = model_of(table, levels="doctor", link="identity")
    found = bp.compare_stratified(model, top=(1, 0.1), seed=1).set_index("top")
    assert found["units"].tolist() == [400, (table["doctor"].value_counts() == 100).sum()]
    assert found["stratified"].is_monotonic_increasing
    assert found.loc[0.1, "predicted_stratified"] == pytest.approx(
        bp.stratified_correlation(0.95, 0.3, 50), abs=0.1
    )


def test_strata_that_share_no_provider_have_no_stratified_correlation():
    table, _ = bp.simulate.visits({"doctor": 40}, 20, sd=0.5, seed=1)
    table["stratum"] = table["doctor"] > "D20"
    found = bp.compare_stratified(model_of(table, levels="doctor"), seed=1).iloc[0]
    assert found["units"] == 0 and found["mostly_prior"]
    assert found[["stratified", "unshrunken", "predicted_stratified"]].isna().all()


def test_what_cannot_be_compared_is_refused(visits, fit):
    for source, options, message in [
        (model_of(visits, strata=None), {}, "takes `strata`"),
        (model_of(visits, levels="hospital", fixed="hospital"), {}, "random level"),
        (replace(fit, model=None), {}, "holds no rows"),
        (visits, {}, "not a DataFrame"),
        (fit, {"top": (100, 50)}, "between 0 and 1"),
        (fit, {"top": (0,)}, "above 0"),
    ]:
        with pytest.raises(bp.DataError, match=message):
            bp.compare_stratified(source, **options)


@pytest.mark.parametrize(
    ("strata", "units", "stratified"),
    [
        ("sex", [144, 551], [0.759, 0.483]),
        pytest.param("race", [121, 444], [0.647, 0.380], marks=pytest.mark.slow),
    ],
)
def test_hip_replacements_match_lme4(real_file, strata, units, stratified):
    options = {"levels": ["hospital", "surgeon"], "strata": strata, "link": "probit"}
    model = bp.ProviderModel(real_file("ny_hip_2016"), "to_facility ~ age + severity", **options)
    found = bp.compare_stratified(model.fit(seed=1, chains=2), seed=1)
    assert found["units"].tolist() == units
    np.testing.assert_allclose(found["stratified"], stratified, atol=0.03)
