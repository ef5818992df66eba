import arviz as az
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesprov as bp
from bayesprov.results.estimates import estimates
from tests.cases import patient_model, patients

ESTIMATE = ["mean", "sd", "lower", "upper"]


@pytest.fixture(scope="module")
def fit():
    return patient_model(strata=3, data={"per_cell": 2}).fit(seed=1)


@given(st.integers(2, 50), st.integers(1, 5), st.floats(0.05, 0.99))
def test_estimates_match_numpy(draws, columns, ci_prob):
    values = np.random.default_rng(draws).normal(size=(draws, columns))
    limits = np.quantile(values, [(1 - ci_prob) / 2, (1 + ci_prob) / 2], axis=0)
    wanted = np.column_stack([values.mean(0), values.std(0, ddof=1), *limits])
    np.testing.assert_allclose(estimates(values, ci_prob), wanted, atol=1e-12)


def test_tables_have_their_stated_columns(fit):
    assert list(fit.coefficients()) == ["term", *ESTIMATE]
    assert list(fit.variation()) == ["level", "stratum", "measure", *ESTIMATE]
    assert list(fit.correlations()) == ["level", "first", "second", *ESTIMATE, "mostly_prior"]
    assert list(fit.effects()) == ["hospital", "doctor", "stratum", "cases", *ESTIMATE, "imputed"]


def test_each_row_summarises_the_draws_that_its_labels_name(fit):
    posterior = fit.idata["posterior"]
    for row in fit.effects("doctor").itertuples():
        draws = posterior["effect_doctor"].sel(doctor=row.doctor, stratum=row.stratum)
        assert row.mean == pytest.approx(float(draws.astype(float).mean()))
    for row in fit.correlations(ci_prob=0.8).itertuples():
        draws = posterior[f"correlation_{row.level}"].sel(pair=f"{row.first} ~ {row.second}")
        assert row.upper == pytest.approx(float(draws.quantile(0.9)))


def test_cases_match_the_data_and_empty_cells_are_imputed(fit):
    cases = patients(strata=3, per_cell=2).groupby(["doctor", "group"]).size()
    effects = fit.effects().set_index(["doctor", "stratum"])
    assert effects.loc[~effects["imputed"], "cases"].to_dict() == cases.to_dict()
    assert effects["imputed"].any()


def test_variation_by_its_definitions(fit):
    doctor, hospital = fit.draws("sd_doctor")[:, 1], fit.draws("sd_hospital")[:, 1]
    table = fit.variation().set_index(["level", "stratum", "measure"])["mean"]
    icc = doctor**2 / (doctor**2 + hospital**2 + np.pi**2 / 3)
    assert table["doctor", "g1", "icc"] == pytest.approx(icc.mean())
    gaps = np.abs(np.diff(np.random.default_rng(0).normal(size=(2, 400_000)), axis=0))
    odds_ratio = np.exp(np.median(gaps) * doctor).mean()
    assert table["doctor", "g1", "median_odds_ratio"] == pytest.approx(odds_ratio, rel=0.01)


def test_summary_is_arviz_with_95_percent_intervals(fit):
    with az.rc_context({"stats.ci_prob": 0.95}):
        plain = az.summary(fit.idata, group="population", round_to="none")
    np.testing.assert_allclose(fit.summary().loc[plain.index], plain)
    assert len(fit.summary("effect_hospital")) == 18


def test_without_strata_there_are_no_correlations():
    fit = bp.ProviderModel(patients(), "y ~ 1", levels="doctor").fit(seed=1)
    assert fit.correlations().empty
    assert fit.coefficients()["term"].tolist() == ["intercept"]


@pytest.mark.parametrize(
    "call",
    [lambda f: f.effects("ward"), lambda f: f.summary("ward"), lambda f: f.effects(ci_prob=95)],
)
def test_bad_arguments_are_refused(fit, call):
    with pytest.raises(bp.DataError):
        call(fit)


def test_the_summary_shows_the_figures_that_decide_convergence(fit):
    table, diagnosis = fit.summary(), fit.about.diagnosis
    found = [table["r_hat"].max(), table["ess_bulk"].min(), table["ess_tail"].min()]
    assert found == pytest.approx([diagnosis.r_hat, diagnosis.ess_bulk, diagnosis.ess_tail])
