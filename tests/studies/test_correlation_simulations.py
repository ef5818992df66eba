import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesprov as bp
from bayesprov.studies.correlation_simulations import _points

POINT = pd.DataFrame({"hospitals": [20], "doctors": 10, "patients": 10, "correlation": -0.7})


@pytest.fixture(scope="module")
def study():
    return bp.simulation_study(POINT, model="continuous", replicates=8)


def test_the_points_are_the_papers():
    points = dict(list(pd.DataFrame(_points((1, 2, 3, 4))).groupby("simulation")))
    for number, sizes in ((1, [30, 30, 20]), (3, [225, 4, 4])):
        assert (points[number][["hospitals", "doctors", "patients"]] == sizes).all(axis=None)
        np.testing.assert_allclose(
            points[number]["correlation"], np.linspace(-1, 1, 21).clip(-0.99, 0.99)
        )
    assert points[2]["patients"].tolist() == [4, 10, 20, 50, 100]
    assert points[4]["doctors"].tolist() == [4, 10, 40, 100]


def test_the_joint_estimate_is_unbiased_and_the_stratified_one_as_theory_predicts(study):
    doctors = study.performance().query("level == 'doctor'").set_index("estimator")
    joint, stratified = doctors.loc["joint"], doctors.loc["stratified"]
    reach = stats.t.ppf(0.999, 7)
    assert abs(joint["bias"]) < reach * joint["bias_error"]
    assert stratified["bias"] > reach * stratified["bias_error"]
    assert abs(stratified["bias"] - stratified["predicted_bias"]) < reach * stratified["bias_error"]
    assert (study.fits, study.unconverged) == (24, 0)
    assert "8 replicates each" in repr(study)


def test_performance_matches_its_definitions(study):
    for row in study.performance().itertuples():
        rows = study.table.query("level == @row.level and estimator == @row.estimator")
        error = rows["estimate"] + 0.7
        expected = [error.mean(), stats.sem(error), (error**2).mean(), stats.sem(error**2)]
        assert [row.bias, row.bias_error, row.mse, row.mse_error] == pytest.approx(expected)
        assert row.coverage == ((rows["lower"] <= -0.7) & (rows["upper"] >= -0.7)).mean()
        assert row.replicates == 8 and row.coverage_error > 0.1


def test_a_stratified_interval_is_the_usual_one(study):
    row = study.table.query("level == 'doctor' and estimator == 'stratified'").iloc[0]
    basis = stats.zscore(
        np.linalg.qr(np.vander(np.linspace(0, 1, 200), 3, increasing=True)).Q[:, 1:]
    )
    second = basis @ [row["estimate"], (1 - row["estimate"] ** 2) ** 0.5]
    interval = stats.pearsonr(basis[:, 0], second).confidence_interval()
    assert [row["lower"], row["upper"]] == pytest.approx(list(interval))


def test_each_model_and_error_is_a_study_of_its_own(tmp_path):
    settings = [{}, {"skewed": True}, {"model": "linear_probability"}, {"model": "continuous"}]
    tables = [
        bp.simulation_study(POINT, replicates=1, folder=tmp_path, **s).table for s in settings
    ]
    found = [t.query("level == 'doctor' and estimator == 'joint'").iloc[0] for t in tables]
    assert len({row["estimate"] for row in found}) == 4
    assert all(row["upper"] < -0.2 for row in found)


@pytest.mark.filterwarnings("ignore::bayesprov.DataWarning", "ignore::bayesprov.ConvergenceWarning")
@pytest.mark.parametrize(("model", "patients"), [("probit", 2), ("continuous", 3)])
def test_the_fewest_patients_allowed_do_run(model, patients):
    point = POINT.assign(hospitals=8, doctors=4, patients=patients)
    assert bp.simulation_study(point, model=model, replicates=1).fits == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"simulations": 5}, "one of"),
        ({"model": "logit"}, "one of"),
        ({"simulations": POINT.drop(columns="doctors")}, "lacks"),
        ({"simulations": POINT.assign(sd=0.2)}, "no setting"),
        ({"simulations": POINT.assign(correlation=2)}, "between"),
        ({"simulations": POINT.assign(doctors=1)}, "at least 2"),
        ({"simulations": POINT.assign(patients=2), "model": "continuous"}, "at least 3"),
        ({"simulations": POINT.assign(patients=2), "model": "linear_probability"}, "at least 3"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(bp.DataError, match=message):
        bp.simulation_study(**options)
