import dataclasses
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import bayesprov as bp
from tests.cases import (
    assert_same_posterior,
    count_model,
    counts,
    patient_model,
    patients,
    reported_draws,
)

OPTIONS = {"levels": ["hospital", "doctor"], "strata": "group"}


def test_row_order_index_and_units_of_a_covariate_change_nothing():
    rows = patients()
    other = rows.sample(frac=1, random_state=0).set_axis([7] * len(rows))
    other["age"] = other["age"] * 365_000
    first, second = (
        reported_draws(bp.ProviderModel(data, "y ~ age", **OPTIONS).fit(seed=seed))
        for seed, data in enumerate([rows, other])
    )
    second["coefficient[0]"] = second["coefficient[0]"] * 365_000
    assert_same_posterior(first, second)


@pytest.mark.parametrize("link", ["logit", "probit", "identity"])
def test_counts_give_the_posterior_of_their_patient_rows(link):
    rows = patients(per_cell=8)
    totals = rows.groupby(["hospital", "doctor", "group", "urgent"])["y"].agg(["sum", "size"])
    totals = totals.reset_index().rename(columns={"sum": "y"})
    of_rows = bp.ProviderModel(rows, "y ~ urgent", link=link, **OPTIONS).fit(seed=1)
    of_counts = bp.ProviderModel(totals, "y ~ urgent", link=link, trials="size", **OPTIONS)
    assert_same_posterior(reported_draws(of_rows), reported_draws(of_counts.fit(seed=2)))


def test_a_continuous_outcome_in_dollars_gives_the_same_fit_in_dollars():
    rows = patients("identity")
    dollars = rows.assign(y=25_000 + 4_000 * rows["y"])
    first, second = (
        reported_draws(bp.ProviderModel(data, "y ~ age", link="identity", **OPTIONS).fit(seed=seed))
        for seed, data in enumerate([rows, dollars])
    )
    for name, draws in second.items():
        if not name.startswith("correlation"):
            second[name] = (draws - 25_000 * name.startswith("intercept")) / 4_000
    assert_same_posterior(first, second)


def test_four_strata_correlated_at_098_converge():
    data = {"rho": 0.98, "per_cell": 12}
    fit = patient_model("probit", 4, (30, 6), data=data).fit(seed=1)
    assert fit.converged
    assert len(fit.correlations()) == 12
    assert (fit.correlations()["upper"] > 0.9).all()


@pytest.mark.parametrize("data", [{"rho": 0.9999, "per_cell": 200}, {"sd": 0.0, "per_cell": 50}])
def test_the_edges_of_the_covariance_give_finite_converged_draws(data):
    fit = patient_model("logit", 2, (40,), data=data).fit(seed=1)
    assert fit.converged
    assert all(np.isfinite(draws).all() for draws in fit.idata["posterior"].data_vars.values())
    no_variation = data.get("sd") == 0
    assert fit.correlations()["mostly_prior"].item() == no_variation
    assert ("mostly prior" in repr(fit)) == no_variation


def test_fixed_effects_sum_to_zero_and_have_no_sd():
    fit = patient_model(fixed=["hospital"]).fit(seed=1)
    np.testing.assert_allclose(fit.draws("effect_hospital").sum(axis=1), 0, atol=1e-5)
    assert set(fit.variation()["level"]) == set(fit.correlations()["level"]) == {"doctor"}


def test_an_expected_probability_shifts_the_intercept_by_its_logit():
    table = counts(strata=1, facilities=60, trials=200).assign(risk=0.2)
    plain, offset = (
        reported_draws(count_model(table, expected=name).fit(seed=seed))
        for seed, name in enumerate([None, "risk"])
    )
    offset["intercept[0]"] = offset["intercept[0]"] + np.log(0.25)
    assert_same_posterior(plain, offset)


def test_a_linear_predictor_of_40_stays_finite():
    rows = patients("probit", per_cell=20)
    rows.loc[0, ["age", "y"]] = 70 + 40 / 0.03, 1
    fit = bp.ProviderModel(rows, "y ~ age", link="probit", **OPTIONS).fit(seed=1)
    assert fit.converged
    assert fit.coefficients()["mean"].iloc[-1] > 0.015


def test_collinear_columns_give_a_finite_fit_of_their_sum():
    rows = patients(per_cell=20).assign(twin=lambda table: table["age"])
    with pytest.warns(bp.DataWarning, match="twin"):
        fit = bp.ProviderModel(rows, "y ~ age + twin", **OPTIONS).fit(seed=1)
    alone = bp.ProviderModel(rows, "y ~ age", **OPTIONS).fit(seed=1).draws("coefficient")
    assert fit.converged
    assert fit.draws("coefficient").sum(axis=1).mean() == pytest.approx(
        alone.mean(), abs=alone.std() / 4
    )


def test_models_and_fits_are_immutable_and_the_frame_untouched():
    rows = patients()
    before = rows.copy()
    model = bp.ProviderModel(rows, "y ~ age", **OPTIONS)
    fit = model.fit(seed=1)
    pd.testing.assert_frame_equal(rows, before)
    with pytest.raises(AttributeError, match="cannot be changed"):
        model.priors = None
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.idata = None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"levels": []}, "at least one"),
        ({"fixed": ["doctor"]}, "outermost"),
        ({"higher_is_better": "yes"}, "True or False"),
        ({"link": "cloglog"}, "cloglog"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(bp.DataError, match=message):
        bp.ProviderModel(patients(), "y ~ age", **OPTIONS | options)


@pytest.mark.parametrize(
    "options", [{"sampler": "gibbs"}, {"chains": 0}, {"draws": 2.5}, {"seed": -1}]
)
def test_bad_sampling_arguments_are_named(options):
    with pytest.raises(bp.DataError, match=next(iter(options))):
        patient_model().fit(**options)


def test_importing_loads_neither_pymc_nor_matplotlib():
    code = (
        "import sys, bayesprov as bp, bayesprov.cli; bp.ProviderModel\n"
        "sys.exit(bool({'pymc', 'matplotlib'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_categorical_orders_the_strata_the_terms_and_the_tables():
    rows = patients(strata=3).iloc[:200]
    rows["group"] = pd.Categorical(rows["group"], ["g2", "g0", "g1"], ordered=True)
    rows["ward"] = pd.Categorical(["surgical", "medical"] * 100, ["surgical", "medical"])
    tight = bp.Priors(covariance=bp.Wishart(1e4, 1e4 * np.diag([0.1, 0.5, 1.0]) ** 2))
    fit = bp.ProviderModel(rows, "y ~ ward", priors=tight, **OPTIONS).fit(seed=1)
    sds = fit.variation().query("level == 'doctor' and measure == 'sd'").set_index("stratum")
    assert sds["mean"].round(1).to_dict() == {"g2": 0.1, "g0": 0.5, "g1": 1.0}
    assert fit.coefficients()["term"].iloc[-1] == "ward[T.medical]"
    assert fit.flag_counts()["stratum"].unique().tolist() == ["g2", "g0", "g1"]
    fit.calibration(data=rows)
    # The wards are equally large, so the totals cannot show that the reference has changed.
    with pytest.raises(bp.DataError, match="categories differ"):
        fit.calibration(data=rows.astype({"ward": "str"}))


@pytest.mark.parametrize("strata", [1, 2])
def test_effects_of_single_cases_are_refused_or_warned_of(strata):
    def lone(link, extra=0):
        rows = patients(link, strata)
        repeated = rows.duplicated(["doctor", "group"])
        rows = pd.concat([rows[~repeated], rows[repeated].head(extra)])
        return bp.ProviderModel(rows, "y ~ 1", link=link, **OPTIONS)

    with pytest.raises(bp.DataError, match=r"No 'doctor' has more than one case.*residuals"):
        lone("identity")
    with pytest.warns(bp.DataWarning, match="rest on the prior"):
        lone("probit")
    lone("identity", extra=1)
    count_model(counts(strata), link="identity")


@pytest.mark.parametrize("name", ["position", "direction", "imputed", "reliability", "part"])
def test_no_result_can_overwrite_the_ids(name):
    with pytest.raises(bp.DataError, match="cannot name a level"):
        count_model(counts().rename(columns={"facility": name}), levels=name)
