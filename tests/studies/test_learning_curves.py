from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import bayesprov as bp

OPTIONS = {"patient": "patient", "order": "visit", "seed": 1, "methods": ["gee", "cwgee"]}
FORMULA = "readmitted ~ x1 + x2"
SIZES = [300, 600, 900]


@pytest.fixture(scope="module")
def stays():
    return bp.simulate.discharges(1000, covariates=[0.8, -0.6], intercept=-2, seed=1)[0]


@pytest.fixture(scope="module")
def curves(stays):
    return bp.learning_curves(stays, FORMULA, sizes=SIZES, replicates=3, **OPTIONS)


def test_methods_share_each_cohort_and_cohorts_differ(curves):
    rates = curves.table[curves.table["measure"] == "rate"]
    assert (rates.groupby(["patients", "replicate"])["value"].nunique() == 1).all()
    assert rates["value"].nunique() == 9
    assert (curves.curves()["replicates"] == 3).all()


def test_trends_and_differences_are_weighted_least_squares(curves):
    brier = curves.table[curves.table["measure"] == "brier"].set_index("method")
    sizes = brier.loc["gee", "patients"].to_numpy()
    gee, cwgee = (brier.loc[method, "value"].to_numpy() for method in ("gee", "cwgee"))
    trend = curves.trends().query("method == 'gee' and measure == 'brier'")
    difference = curves.differences().query("first == 'gee' and measure == 'brier'")
    for table, values in ((trend, gee), (difference, gee - cwgee)):
        weights = sizes / (1 - 0.4 * sizes / 1000)
        oracle = sm.WLS(values, sm.add_constant((sizes - 600) / 1000), weights).fit()
        assert table["mean"].to_numpy() == pytest.approx(oracle.params)
        assert table[["lower", "upper"]].to_numpy() == pytest.approx(oracle.conf_int())


def test_too_few_points_give_no_line(curves):
    assert replace(curves, table=curves.table.query("replicate == 1")).trends()["mean"].isna().all()


def test_a_stopped_study_resumes_to_the_same_numbers(stays, curves, tmp_path):
    options = OPTIONS | {"sizes": SIZES, "folder": tmp_path}
    assert bp.learning_curves(stays, FORMULA, time_limit=0, **options).remaining
    resumed = bp.learning_curves(stays, FORMULA, **options)
    pd.testing.assert_frame_equal(resumed.table, curves.table.query("replicate == 1"))


def test_a_cohort_without_a_result_says_why(stays):
    failed = bp.learning_curves(stays, FORMULA, sizes=[300], correlation=-0.5, **OPTIONS)
    assert np.isnan(failed.table["value"]).all()
    assert "gee has no result in 1: With up to" in repr(failed)
    with pytest.raises(bp.DataError, match="There are 1,000 patients"):
        bp.learning_curves(stays, FORMULA, **OPTIONS)


def test_a_covariate_that_gives_the_outcome_away_is_warned_of(stays):
    table = stays.assign(total=stays.groupby("patient")["visit"].transform("size"))
    with pytest.warns(bp.DataWarning, match="'total' follows from a patient's total"):
        bp.learning_curves(table, "readmitted ~ total", sizes=[300], **OPTIONS | {"methods": "gee"})
