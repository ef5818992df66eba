import numpy as np
import pandas as pd
import pytest

import bayesprov as bp

OPTIONS = {"patient": "patient", "order": "visit", "seed": 1}
FORMULA = "readmitted ~ x1 + x2 + x3"


@pytest.fixture(scope="module")
def stays():
    return bp.simulate.discharges(700, covariates=[0.8, -0.6, 0], intercept=-2, seed=1)[0]


def test_every_method_is_scored_on_the_same_patients(stays):
    comparison = bp.compare_methods(stays, FORMULA, **OPTIONS)
    table, validation = comparison.performance(), comparison.validation
    scored = table.groupby("method")[["discharges", "rate"]].first()
    assert scored["discharges"].to_dict() == {
        method: 280 if method == "first" else len(validation) for method in comparison.fits
    }
    assert len(scored) == 5 and scored["rate"]["gee"] == pytest.approx(
        validation["readmitted"].mean()
    )
    alone = bp.ReadmissionModel(comparison.training, FORMULA, patient="patient").fit(seed=1)
    expected = alone.performance(validation)
    own = table[table["method"] == "gee"].reset_index(drop=True)
    pd.testing.assert_frame_equal(own[expected.columns], expected)
    assert len(comparison.coefficients()) == 20


def test_a_method_with_no_solution_says_so_and_the_rest_go_on(stays):
    comparison = bp.compare_methods(
        stays, FORMULA, methods=["gee", "all"], correlation=-0.5, **OPTIONS
    )
    table = comparison.performance().set_index("method")
    assert table.loc["gee", "mean"].isna().all() and table.loc["all", "mean"].notna().all()
    assert table.loc["gee", "problem"].str.contains("must exceed").all()
    assert "must exceed" in repr(comparison)
    assert set(comparison.calibration()["method"]) == {"all"}


def test_selection_never_sees_the_validation_patients(stays):
    _, validation = bp.split_patients(stays, patient="patient", seed=1)
    held_out = stays.index.isin(validation.index)
    rigged = stays.assign(x3=np.where(held_out, 9 * stays["readmitted"], stays["x3"]))
    one, other = (
        bp.compare_methods(table, FORMULA, methods="cwgee", select=True, **OPTIONS).selection()
        for table in (stays, rigged)
    )
    pd.testing.assert_frame_equal(one, other)


def test_a_label_that_only_a_validation_patient_has_is_read(stays):
    _, validation = bp.split_patients(stays, patient="patient", seed=1)
    labels = stays["readmitted"].map({0: "home", 1: "back"})
    labels[validation["readmitted"].idxmin()] = "hospice"
    options = OPTIONS | {"methods": "gee", "event": "back", "no_event": ["home", "hospice"]}
    comparison = bp.compare_methods(stays.assign(readmitted=labels), FORMULA, **options)
    totals = comparison.calibration()[["cases", "events"]].sum()
    assert totals.tolist() == [len(validation), validation["readmitted"].sum()]
