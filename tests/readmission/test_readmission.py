import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import bayesprov as bp

COLUMNS = {"patient": "patient", "order": "visit"}
DIABETES = "readmitted ~ time_in_hospital + number_inpatient + number_emergency + number_diagnoses"
# Estimates and standard errors from R's glm and geepack 1.3.13.
FROM_R = {
    ("first", "independence"): (
        [-3.043, 0.04822, 0.3429, 0.06021, 0.05719],
        [0.0550, 0.00433, 0.01587, 0.02033, 0.00723],
    ),
    ("all", "independence"): (
        [-2.879, 0.03062, 0.2734, 0.02947, 0.06066],
        [0.0444, 0.00333, 0.00645, 0.00831, 0.00571],
    ),
    ("gee", "independence"): (
        [-2.879, 0.03062, 0.2734, 0.02947, 0.06066],
        [0.0464, 0.00330, 0.00659, 0.01083, 0.00601],
    ),
    ("cwgee", "independence"): (
        [-3.444, 0.04264, 0.3836, 0.03832, 0.07172],
        [0.0503, 0.00380, 0.00970, 0.01346, 0.00658],
    ),
    ("cwgee", "exchangeable"): (
        [-3.445, 0.04262, 0.3823, 0.03858, 0.07174],
        [0.0503, 0.00380, 0.00972, 0.01350, 0.00658],
    ),
}


@pytest.fixture(scope="module")
def diabetes(real_file):
    table = bp.datasets.diabetes(real_file("diabetes_130"))
    return lambda **options: bp.ReadmissionModel(
        table, DIABETES, patient="patient_nbr", order="encounter_id", **options
    )


@pytest.fixture(scope="module")
def stays():
    return bp.simulate.discharges(400, covariates=[0.6, 0], intercept=-2, seed=1)[0]


@pytest.mark.parametrize(("method", "correlation"), FROM_R)
def test_diabetes_agrees_with_r(diabetes, method, correlation):
    estimate, se = np.array(FROM_R[method, correlation])
    fit = diabetes(method=method, correlation=correlation).fit(seed=1)
    table = fit.coefficients()
    assert fit.converged
    assert (abs(table["mean"] - estimate) < 0.3 * se).all()
    assert table["sd"].to_numpy() == pytest.approx(se, rel=0.1)
    if correlation == "exchangeable":
        assert fit.working_correlation == pytest.approx(0.0016, abs=5e-5)


def test_diabetes_has_no_exchangeable_solution_but_a_fixed_one(diabetes):
    with pytest.raises(bp.NoSolutionError, match=r"no solution.*higher still.*'independence'"):
        diabetes(correlation="exchangeable").fit()
    with pytest.warns(bp.ConvergenceWarning, match="ESS of every term is 32"):
        fit = diabetes(correlation=0.05).fit(seed=1, draws=8)
    expected = [-2.9028, 0.0295, 0.2257, 0.0387, 0.0630]
    assert fit.solution()["estimate"].to_numpy() == pytest.approx(expected, abs=6e-5)


def coverage(truth_patients, patients, replicates):
    """Return how often each method's intervals hold the patient-weighted truth, by term."""
    many, _ = bp.simulate.discharges(truth_patients, covariates=[0.5, -0.3], seed=0)
    weights = 1 / many.groupby("patient")["visit"].transform("size")
    matrix = sm.add_constant(many[["x1", "x2"]])
    oracle = sm.GLM(many["readmitted"], matrix, sm.families.Binomial(), var_weights=weights)
    truth, covered = oracle.fit().params.to_numpy(), {"cwgee": [], "gee": []}
    for seed in range(1, replicates + 1):
        table, _ = bp.simulate.discharges(patients, covariates=[0.5, -0.3], seed=seed)
        # Unweighted equations miss the intercept so surely that a few cohorts show it.
        for method in covered if seed <= 20 else ["cwgee"]:
            model = bp.ReadmissionModel(table, "readmitted ~ x1 + x2", method=method, **COLUMNS)
            found = model.fit(seed=seed).coefficients()
            covered[method].append((found["lower"] < truth) & (truth < found["upper"]))
    return {method: np.mean(hits, axis=0) for method, hits in covered.items()}


@pytest.mark.parametrize(
    "sizes", [(100_000, 700, 50), pytest.param((1_000_000, 2000, 400), marks=pytest.mark.slow)]
)
def test_cluster_weights_cover_the_patient_weighted_truth(sizes):
    covered = coverage(*sizes)
    print(covered)
    assert (abs(covered["cwgee"] - 0.95) < 3 * np.sqrt(0.95 * 0.05 / sizes[2])).all()
    assert covered["gee"][0] < 0.1


def test_hierarchical_recovers_the_truth_where_cluster_size_says_nothing():
    options = {"covariates": [0.8], "intercept": -1.5, "informative": False}
    table, truth = bp.simulate.discharges(1000, seed=1, **options)
    model = bp.ReadmissionModel(table, "readmitted ~ x1", method="hierarchical", **COLUMNS)
    fit = model.fit(seed=1)
    found = pd.concat([fit.coefficients(), fit.variation().head(1)])
    assert (abs(found["mean"] - [truth.intercept, 0.8, truth.sd]) < 3 * found["sd"]).all()


@pytest.mark.parametrize(
    ("method", "question"),
    [
        ("first", "a first stay"),
        ("all", "a typical discharge"),
        ("gee", "a typical discharge"),
        ("cwgee", "a typical patient"),
    ],
)
def test_a_fit_says_which_question_it_answers_whatever_the_row_order(stays, method, question):
    fit, shuffled = (
        bp.ReadmissionModel(rows, "readmitted ~ x1", method=method, **COLUMNS).fit(seed=1)
        for rows in (stays, stays[::-1])
    )
    assert fit.question == question and question in repr(fit)
    assert (
        fit.about.rows == fit.model.encoded.kept.sum() == (400 if method == "first" else len(stays))
    )
    one, other = fit.coefficients(), shuffled.coefficients()
    assert (abs(one["mean"] - other["mean"]) < 0.15 * one["sd"]).all()


def test_a_seed_gives_the_same_draws_on_one_core(stays, monkeypatch):
    model = bp.ReadmissionModel(stays, "readmitted ~ x1", **COLUMNS)
    draws = model.fit(seed=3).draws("coefficient")
    assert len(np.unique(draws)) == 1000
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert (model.fit(seed=3).draws("coefficient") == draws).all()
    assert (model.fit(seed=4).draws("coefficient") != draws).all()


def test_the_equations_have_no_prior_and_no_pymc_model(stays):
    model = bp.ReadmissionModel(stays, "readmitted ~ x1", **COLUMNS)
    for ask in (
        lambda: model.pymc,
        lambda: model.with_priors(bp.Priors(coefficient=2)),
        lambda: model.fit(sampler="nuts"),
    ):
        with pytest.raises(bp.DataError, match="no likelihood"):
            ask()


def test_the_likelihood_methods_take_priors_and_have_a_pymc_model(stays):
    model = bp.ReadmissionModel(stays, "readmitted ~ x1", method="all", **COLUMNS)
    tight = model.with_priors(bp.Priors(coefficient=0.001)).fit(seed=1)
    assert abs(tight.coefficients()["mean"][1]) < 0.002
    assert "coefficient" in model.pymc.named_vars


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "glm"}, "`method` must be one of"),
        ({"correlation": "ar1"}, "`correlation` must be"),
        ({"correlation": 1.0}, "`correlation` must be"),
        ({"method": "all", "correlation": "exchangeable"}, "Only 'gee' and 'cwgee'"),
        ({"method": "first", "order": None}, "order="),
        ({"patient": "x1"}, "no other role"),
        ({"patient": "pateint"}, "Did you mean 'patient'"),
        ({"patient": "x2", "method": "hierarchical"}, "No patient has two stays"),
    ],
)
def test_bad_arguments_are_named(stays, options, message):
    with pytest.raises(bp.DataError, match=message):
        bp.ReadmissionModel(stays, "readmitted ~ x1", **COLUMNS | options)


def test_missing_ids_are_refused_or_dropped_and_counted(stays):
    gappy = stays.assign(patient=stays["patient"].mask(stays.index < 3))
    with pytest.raises(bp.DataError, match="3 in 'patient'"):
        bp.ReadmissionModel(gappy, "readmitted ~ x1", **COLUMNS)
    model = bp.ReadmissionModel(gappy, "readmitted ~ x1", missing="drop", **COLUMNS)
    assert "Left out 3 of" in repr(model)
    assert np.flatnonzero(~model.encoded.kept).tolist() == [0, 1, 2]


def test_leaks_and_thin_support_are_warned_of(stays):
    table = stays.assign(
        total=stays.groupby("patient")["visit"].transform("size"),
        rare=stays["patient"].isin(stays["patient"][stays["visit"] == 2][:2]),
    )
    with pytest.warns(bp.DataWarning, match="'log\\(total\\)' follows from a patient's total"):
        bp.ReadmissionModel(table, "readmitted ~ visit + log(total)", **COLUMNS)
    with pytest.warns(bp.DataWarning, match="'rare', on which under 5 patients differ"):
        bp.ReadmissionModel(table, "readmitted ~ x1 + rare", **COLUMNS)
    with pytest.warns(bp.DataWarning, match="under 5 patients"):
        bp.ReadmissionModel(table, "readmitted ~ I(2 - rare)", **COLUMNS)
    table["ward"] = np.where(table["rare"], "a", np.where(table["x1"] > 0, "b", "c"))
    with pytest.warns(bp.DataWarning, match=r"'ward\[a\]', on which under 5 patients"):
        bp.ReadmissionModel(table, "readmitted ~ ward", **COLUMNS)
    with pytest.warns(bp.DataWarning, match="under 40 patients"):
        bp.ReadmissionModel(table.head(30), "readmitted ~ x1", **COLUMNS)
