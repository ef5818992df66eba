import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesprov as bp

COLUMNS = {"patient": "patient", "order": "visit"}


@pytest.fixture(scope="module")
def stays():
    table, _ = bp.simulate.discharges(500, covariates=1, seed=1)
    return table.assign(ward=np.random.default_rng(1).choice(list("abc"), len(table)))


def test_patients_stay_whole_and_row_order_does_not_matter(stays):
    training, validation = bp.split_patients(stays, patient="patient", seed=1)
    assert (training["patient"].nunique(), validation["patient"].nunique()) == (300, 200)
    pd.testing.assert_frame_equal(pd.concat([training, validation]).sort_index(), stays)
    again, _ = bp.split_patients(stays[::-1], patient="patient", seed=1)
    assert set(again["patient"]) == set(training["patient"])


def test_first_stays_get_the_classical_tests(stays):
    halves = bp.split_patients(stays, patient="patient", seed=1)
    table = bp.baseline_table(*halves, ["x1", "ward"], sample="first", **COLUMNS)
    one, two = (half[half["visit"] == 1] for half in halves)
    number, ward = table.iloc[0], table.iloc[1:]
    assert number["training_median"] == one["x1"].median()
    assert number["validation_sd"] == pytest.approx(two["x1"].std())
    assert number["p_value"] == pytest.approx(
        stats.ttest_ind(one["x1"], two["x1"]).pvalue, abs=0.002
    )
    ranks = stats.mannwhitneyu(one["x1"], two["x1"], use_continuity=False)
    assert number["p_ranks"] == pytest.approx(ranks.pvalue)
    counts = [half["ward"].value_counts().sort_index().tolist() for half in (one, two)]
    assert ward["training_count"].tolist() == counts[0]
    statistic = stats.chi2_contingency(counts).statistic * 499 / 500
    assert ward["p_value"].to_numpy() == pytest.approx(stats.chi2.sf(statistic, 2))


def test_p_values_are_uniform_despite_repeated_stays(stays):
    splits = [bp.split_patients(stays, patient="patient", seed=seed) for seed in range(80)]
    own = [bp.baseline_table(*halves, "x1", patient="patient")["p_value"][0] for halves in splits]
    naive = [stats.ttest_ind(one["x1"], two["x1"]).pvalue for one, two in splits]
    assert stats.kstest(own, "uniform").pvalue > 0.001 > stats.kstest(naive, "uniform").pvalue


def test_a_split_by_row_and_a_bad_share_are_refused(stays):
    with pytest.raises(bp.DataError, match="patients are in both halves"):
        bp.baseline_table(stays[:700], stays[700:], ["x1"], **COLUMNS)
    with pytest.raises(bp.DataError, match="must be a share"):
        bp.split_patients(stays, patient="patient", training=60)
