import numpy as np
import pytest

import bayesprov as bp

COLUMNS = {"outcome": "readmitted", "patient": "patient", "order": "visit"}


def test_diabetes_has_three_rates(real_file):
    table = bp.datasets.diabetes(real_file("diabetes_130"))
    study = bp.cluster_size(
        table, outcome="readmitted", patient="patient_nbr", order="encounter_id", seed=1
    )
    assert study.rates["mean"].to_numpy() == pytest.approx([0.1139, 0.0898, 0.0738], abs=2e-4)
    assert "99,343 discharges of 69,990 patients" in repr(study)


def test_tables_agree_with_direct_sums_in_mean_and_spread():
    stays, _ = bp.simulate.discharges(3000, covariates=[0.8], seed=1)
    fit = bp.ReadmissionModel(stays, "readmitted ~ x1", patient="patient").fit(seed=1)
    study = bp.cluster_size(stays, fits=fit, seed=1, **COLUMNS)
    patients = stays.assign(risk=fit.predict(stays)["mean"]).groupby("patient")
    sizes, events = patients.size(), patients["readmitted"].sum()
    first, rate = stays["readmitted"][stays["visit"] == 1], stays["readmitted"].mean()
    errors = [
        np.linalg.norm(events - rate * sizes) / len(stays),
        first.sem(),
        (events / sizes).sem(),
    ]
    assert study.rates["sd"].to_numpy() == pytest.approx(errors, rel=0.08)
    direct = [rate, first.mean(), (events / sizes).mean()]
    assert (abs(study.rates["mean"] - direct) < 0.1 * study.rates["sd"]).all()

    partners = [events, events / sizes, patients["risk"].mean()]
    direct = [own.corr(other) for own in (sizes, np.log(sizes)) for other in partners]
    assert (abs(study.correlations["mean"] - direct) < 0.3 * study.correlations["sd"]).all()
    assert study.distribution["patients"].tolist() == sizes.value_counts().sort_index().tolist()
    risk = study.risk
    assert risk[["patients", "discharges", "readmissions"]].sum().tolist() == [
        3000,
        len(stays),
        events.sum(),
    ]
    assert risk["patients"].min() >= 20
    assert risk["mean"].to_numpy() == pytest.approx(
        risk["readmissions"] / risk["discharges"], abs=0.005
    )


def test_the_rates_agree_when_size_is_not_informative():
    stays, _ = bp.simulate.discharges(3000, covariates=1, informative=False, seed=1)
    rates = bp.cluster_size(stays, seed=1, **COLUMNS).rates
    assert np.ptp(rates["mean"]) < 3 * rates["sd"].max()
    with pytest.raises(bp.DataError, match="same number of discharges, 1"):
        bp.cluster_size(stays[stays["visit"] == 1], **COLUMNS)
