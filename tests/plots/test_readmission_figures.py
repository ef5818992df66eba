import io

import pytest

import bayesprov as bp

COLUMNS = {"patient": "patient", "order": "visit", "seed": 1}


@pytest.fixture(scope="module")
def stays():
    return bp.simulate.discharges(600, covariates=[0.8], intercept=-2, seed=1)[0]


def drawn(figure, label):
    figure.savefig(io.BytesIO(), format="svg")
    (line,) = (line for line in figure.axes[0].lines if line.get_label() == label)
    return line.get_xydata()


def test_a_learning_curve_shows_its_measure(stays):
    curves = bp.learning_curves(
        stays, "readmitted ~ x1", sizes=[300, 600], methods="gee", **COLUMNS
    )
    expected = curves.table.query("measure == 'brier'")[["patients", "value"]].to_numpy()
    assert (drawn(bp.plots.learning_curve(curves, "brier"), "GEE") == expected).all()
    with pytest.raises(bp.DataError, match="`measure` must be one of"):
        bp.plots.learning_curve(curves, "accuracy")


def test_risk_by_discharges_shows_each_group(stays):
    study = bp.cluster_size(stays, outcome="readmitted", **COLUMNS)
    points = drawn(bp.plots.risk_by_discharges(study), "Rate, with its interval")
    assert (points[:, 1] == study.risk["mean"]).all()
    assert ((study.risk["fewest"] <= points[:, 0]) & (points[:, 0] <= study.risk["most"])).all()


def test_calibration_has_a_series_for_each_method(stays):
    table = bp.compare_methods(
        stays, "readmitted ~ x1", methods=["gee", "cwgee"], **COLUMNS
    ).calibration()
    expected = table.query("method == 'cwgee'")[["predicted", "observed"]].to_numpy()
    assert (drawn(bp.plots.calibration(table), "Cluster-weighted GEE") == expected).all()
    with pytest.raises(bp.DataError, match="Pass the table"):
        bp.plots.calibration(stays)


def test_ticks_between_whole_percentages_are_not_rounded(stays):
    study = bp.cluster_size(stays, outcome="readmitted", **COLUMNS)
    (axes,) = bp.plots.risk_by_discharges(study).axes
    axes.set_ylim(0, 0.2)
    labels = [label.get_text() for label in axes.get_yticklabels()]
    assert labels[:4] == ["0%", "2.5%", "5%", "7.5%"]
