from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics

import bayesprov as bp

COLUMNS = {"patient": "patient", "order": "visit"}
FORMULA = "readmitted ~ x1 + scale(x2) + ward"


@pytest.fixture(scope="module")
def halves():
    stays, _ = bp.simulate.discharges(900, covariates=[0.7, -0.4], intercept=-2, seed=1)
    stays["ward"] = np.random.default_rng(2).choice(["east", "west"], len(stays))
    stays["patient"] = "record-" + stays["patient"]  # too long to turn up in a file by chance
    return bp.split_patients(stays, patient="patient", seed=1)


@pytest.fixture(scope="module")
def fits(halves):
    return {
        method: bp.ReadmissionModel(halves[0], FORMULA, method=method, **COLUMNS).fit(seed=1)
        for method in ("first", "gee", "hierarchical")
    }


def test_predictions_are_the_draws_risks_in_the_callers_order(fits, halves):
    training, new = halves[0], halves[1].set_axis([7] * len(halves[1]))
    scaled = (new["x2"] - training["x2"].mean()) / training["x2"].std()
    matrix = np.column_stack([new["x1"], scaled, new["ward"] == "west"])
    risks = expit(fits["gee"].draws("intercept") + fits["gee"].draws("coefficient") @ matrix.T)
    table = fits["gee"].predict(new, ci_prob=0.5)
    assert table.index.equals(new.index)
    assert table["patient"].tolist() == new["patient"].tolist()
    assert table["mean"].to_numpy() == pytest.approx(risks.mean(axis=0), abs=1e-4)
    assert table["upper"].to_numpy() == pytest.approx(np.quantile(risks, 0.75, axis=0), abs=1e-4)


def test_a_hierarchical_risk_rests_on_earlier_stays_alone(fits, halves):
    fit, new = fits["hierarchical"], halves[1]
    before = fit.predict(new)
    assert (before["earlier_stays"] == new["visit"] - 1).all()
    flipped = new.assign(
        readmitted=new["readmitted"].mask(new["visit"] == 3, 1 - new["readmitted"])
    )
    change = fit.predict(flipped)["mean"] - before["mean"]
    assert abs(change[new["visit"] <= 3]).max() < 1e-14
    gained = flipped[flipped["visit"] == 3].set_index("patient")["readmitted"]
    later = new["visit"] > 3
    assert ((change[later] > 0) == new["patient"][later].map(gained)).all()

    strangers = fit.predict(new.drop(columns="readmitted"))
    first = new["visit"] == 1
    assert (strangers["earlier_stays"] == 0).all()
    assert strangers["mean"][first].to_numpy() == pytest.approx(before["mean"][first], abs=1e-5)


def test_a_new_patients_effect_is_integrated_over(fits, halves):
    fit = fits["hierarchical"]
    patient = pd.DataFrame({"x1": [0], "x2": [halves[0]["x2"].mean()], "ward": ["east"]})
    effects = np.random.default_rng(1).normal(size=(len(fit.draws("intercept")), 200))
    expected = expit(fit.draws("intercept") + fit.draws("sd_patient") * effects).mean()
    assert fit.predict(patient)["mean"][0] == pytest.approx(expected, rel=0.015)
    assert expected > 1.1 * expit(fit.draws("intercept")).mean()


@pytest.mark.parametrize("method", ["first", "gee", "hierarchical"])
def test_performance_is_that_of_the_predictions(fits, halves, method):
    scored = halves[1][halves[1]["visit"] == 1] if method == "first" else halves[1]
    outcome, risk = scored["readmitted"], fits[method].predict(scored)["mean"]
    table = fits[method].performance(halves[1]).set_index("measure")
    assert table["mean"]["auc"] == pytest.approx(metrics.roc_auc_score(outcome, risk))
    assert table["mean"]["brier"] == pytest.approx(metrics.brier_score_loss(outcome, risk))
    assert ((table["lower"] < table["mean"]) & (table["mean"] < table["upper"])).all()
    assert fits[method].calibration(halves[1])["cases"].sum() == len(scored)


def test_intervals_reflect_the_validation_patients_and_the_posterior():
    # Few training patients, so that leaving out the posterior would show plainly.
    stays, _ = bp.simulate.discharges(1500, covariates=[0.7], intercept=-1, seed=1)
    training, new = bp.split_patients(stays, patient="patient", training=0.15, seed=1)
    fit = bp.ReadmissionModel(training, "readmitted ~ x1", **COLUMNS).fit(seed=1)
    errors = (fit.predict(new)["mean"] - new["readmitted"]) ** 2
    by_patient = (errors - errors.mean()).groupby(new["patient"]).sum()
    certain = fit.idata.map_over_datasets(
        lambda d: d * 0 + d.mean("draw").mean("chain") if d else d
    )
    sampling = replace(fit, idata=certain).performance(new).set_index("measure")["sd"]
    assert sampling["brier"] == pytest.approx(np.linalg.norm(by_patient) / len(new), rel=0.1)

    # The calibration intercept moves one for one with the log odds of the mean risk.
    risks = fit.validation(new).predictor.risks(slice(None))
    posterior = np.std(risks.mean(axis=1) / (risks * (1 - risks)).mean())
    both = fit.performance(new).set_index("measure")["sd"]["calibration_intercept"]
    assert both == pytest.approx(np.hypot(sampling["calibration_intercept"], posterior), rel=0.1)
    assert both > 1.3 * sampling["calibration_intercept"]


def test_each_patient_can_count_once(fits, halves):
    new = halves[1]
    errors = (fits["gee"].predict(new)["mean"] - new["readmitted"]) ** 2
    table = fits["gee"].performance(new, sample="patient").set_index("measure")
    assert table["mean"]["brier"] == pytest.approx(errors.groupby(new["patient"]).mean().mean())


@pytest.mark.parametrize("method", ["gee", "hierarchical"])
def test_a_fit_holds_no_patient_and_predicts_without_its_model(fits, halves, method, tmp_path):
    fit = fits[method]
    fit.save(tmp_path / "fit.nc")
    bare = bp.load(tmp_path / "fit.nc")
    content = (tmp_path / "fit.nc").read_bytes() + repr(bare.about).encode()
    assert not any(name.encode() in content for name in halves[0]["patient"].unique())
    dims = {dim for group in fit.idata.values() for dim in group.dims}
    assert dims == {"chain", "draw", "stratum", "term"}
    pd.testing.assert_frame_equal(bare.predict(halves[1]), fit.predict(halves[1]))
    pd.testing.assert_frame_equal(bare.performance(halves[1]), fit.performance(halves[1]))


def test_an_event_label_need_not_occur_in_a_patients_history(halves):
    labelled = [
        half.assign(readmitted=half["readmitted"].map({0: "home", 1: "back"})) for half in halves
    ]
    model = bp.ReadmissionModel(labelled[0], "readmitted ~ 1", event="back", **COLUMNS)
    fit, home = model.fit(seed=1), labelled[1][labelled[1]["readmitted"] == "home"]
    assert fit.performance(labelled[1])["mean"][0] == pytest.approx(0.5)
    with pytest.raises(bp.DataError, match="No discharge"):
        fit.performance(home)
    with pytest.raises(bp.DataError, match="none of the fit's outcomes"):
        fit.performance(halves[1])


def test_an_unknown_outcome_is_never_a_good_one(halves):
    def labelled(half):
        row = np.arange(len(half))
        labels = np.where(half["readmitted"], "back", np.where(row % 2, "home", "hospice"))
        return half.assign(readmitted=np.where(row % 5, labels, "unknown"))

    tables, formula = list(map(labelled, halves)), "readmitted ~ x1"
    known = [half[np.arange(len(half)) % 5 > 0] for half in halves]
    with pytest.raises(bp.DataError, match="no_event="):
        bp.ReadmissionModel(tables[0], formula, event="back", **COLUMNS)
    options = {"event": "back", "no_event": ["home", "hospice"], "missing": "drop", **COLUMNS}
    fit = bp.ReadmissionModel(tables[0], formula, **options).fit(seed=1)
    plain = bp.ReadmissionModel(known[0], formula, **COLUMNS).fit(seed=1)
    with pytest.warns(bp.DataWarning, match="Left out"):
        pd.testing.assert_frame_equal(fit.performance(tables[1]), plain.performance(known[1]))
    sizes = bp.cluster_size(known[0], outcome="readmitted", seed=1, **COLUMNS)
    with pytest.warns(bp.DataWarning, match="Left out"):
        found = bp.cluster_size(tables[0], outcome="readmitted", seed=1, **options)
    pd.testing.assert_frame_equal(found.rates, sizes.rates)
    study = {"methods": ["gee"], "sizes": [300], "select": True, "seed": 1}
    with pytest.warns(bp.DataWarning, match="Left out"):
        found = bp.learning_curves(tables[0], formula, **study, **options)
    curves = bp.learning_curves(known[0], formula, **study, **COLUMNS)
    pd.testing.assert_frame_equal(found.table, curves.table)
    assert curves.table["value"].notna().all()


def test_warnings_about_the_data_are_in_the_notes(halves):
    stays = halves[0].assign(twin=2 * halves[0]["x1"])
    stays["total"] = stays.groupby("patient")["visit"].transform("size")
    with pytest.warns(bp.DataWarning) as caught:
        model = bp.ReadmissionModel(
            stays, "readmitted ~ x1 + twin + total", method="all", **COLUMNS
        )
    notes = model.fit(seed=1, draws=8, warn=False).notes
    assert len(caught) == 2 and [notes.count(str(each.message)) for each in caught] == [1, 1]


def test_misuse_is_named(fits, halves):
    fit, new = fits["gee"], halves[1].head(20)
    with pytest.warns(bp.DataWarning, match="540 of these 540 patients were fitted"):
        fit.calibration(halves[0])
    with pytest.raises(bp.DataError, match="not seen"):
        fit.predict(new.assign(ward="north"))
    gappy = new.assign(x1=new["x1"].mask(np.arange(20) == 4))
    with pytest.raises(bp.DataError, match="1 in 'x1'"):
        fit.predict(gappy)
    with pytest.warns(bp.DataWarning, match="Left out 1 of 20"):
        assert np.flatnonzero(fit.predict(gappy, missing="drop")["mean"].isna()).tolist() == [4]
    with pytest.raises(bp.DataError, match="hierarchical"):
        fit.variation()
    with pytest.raises(bp.DataError, match="no estimating equations"):
        fits["first"].solution()
