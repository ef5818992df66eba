import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayesprov as bp

ROLES = {"provider": "hospital", "period": "year", "measure": "ratio", "cases": "discharges"}
COUNTS = {"events": "readmissions", "expected": "expected"}

# O'Malley et al. 2022, Table 4.
PUBLISHED = {
    "AMI": [0.40, 0.43, 0.47, 0.55, 0.59, 0.68],
    "HF": [0.49, 0.51, 0.54, 0.58, 0.60, 0.60],
    "PN": [0.37, 0.38, 0.40, 0.49, 0.52, 0.56],
}


@pytest.fixture(scope="module")
def hrrp(real_file):
    years = [bp.datasets.hrrp(real_file(f"hrrp_fy{y}")).assign(year=y) for y in (2016, 2019)]
    return pd.concat(years).query("state != 'MD' and condition in @PUBLISHED")


@pytest.fixture(scope="module")
def reports():
    """True effects correlate at 0.8. The expected rates, which a model must remove, at 1."""
    rng = np.random.default_rng(1)
    effects = 0.3 * rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 500).ravel()
    case_mix, cases = rng.normal(-1.5, 0.6, 500).repeat(2), rng.integers(20, 300, 1000)
    events = rng.binomial(cases, expit(case_mix + effects))
    table = pd.DataFrame({"hospital": np.repeat([f"{n:06}" for n in range(500)], 2)})
    table = table.assign(year=[2016, 2019] * 500, discharges=cases, readmissions=events)
    table = table.assign(expected=expit(case_mix), ratio=events / cases / expit(case_mix))
    return table.sample(frac=0.95, random_state=1)


def test_table_4_matches_the_paper(hrrp):
    table = bp.compare_periods(hrrp, by="condition", **ROLES)
    assert table["condition"].tolist() == np.repeat(list(PUBLISHED), 6).tolist()
    np.testing.assert_allclose(table["stratified"], np.ravel(list(PUBLISHED.values())), atol=0.015)


def test_the_joint_estimate_matches_lme4(hrrp):
    table = bp.compare_periods(hrrp, by="condition", thresholds=[500], seed=1, **ROLES, **COUNTS)
    assert table["units"].tolist() == [177, 673, 445]
    assert pd.Series([0.929, 0.851, 0.851]).between(table["lower"], table["upper"]).all()


def test_a_threshold_is_met_in_both_periods_and_the_joint_model_finds_the_truth(reports):
    table = bp.compare_periods(reports, thresholds=(0, 150, 999), seed=1, **ROLES, **COUNTS)
    wide = reports.pivot(index="hospital", columns="year").dropna()
    for row in table[:2].itertuples():
        kept = wide["ratio"][wide["discharges"].min(axis=1) >= row.threshold]
        assert (row.units, row.stratified) == (len(kept), pytest.approx(kept.corr().iloc[0, 1]))
        assert abs(row.joint - 0.8) < 0.75 * (row.upper - row.lower)
    assert table.loc[0, "stratified"] < table.loc[0, "lower"] - 0.1
    assert table.loc[2, "units"] == 0 and table.loc[2, ["stratified", "joint"]].isna().all()


def test_groups_come_in_a_categoricals_own_order(reports):
    order = ["small", "medium", "unused", "large"]
    size = (reports["hospital"].astype(int) % 3).map({0: "large", 1: "medium", 2: "small"})
    plain, ordered = (
        bp.compare_periods(reports.assign(size=sizes), by="size", thresholds=[0], **ROLES)
        for sizes in (size, size.astype(pd.CategoricalDtype(order)))
    )
    assert ordered["size"].tolist() == ["small", "medium", "large"]
    pd.testing.assert_frame_equal(ordered, plain[::-1].reset_index(drop=True))


def without_zeros(table):
    return table["hospital"].where(table["year"] == 2016, table["hospital"].str[3:])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.assign(hospital=without_zeros), "leading zeros"),
        (lambda table: pd.concat([table, table[:1]]), "repeats within a period"),
        (lambda table: table.assign(year=table.index % 3), "two periods"),
        (lambda table: table.assign(year=table["year"].shift()), "is missing"),
        (lambda table: table.assign(ratio="high"), "not a finite number"),
        (lambda table: table.assign(discharges=-1), "negative"),
        (lambda table: table.drop(columns="ratio"), "no column 'ratio'"),
    ],
)
def test_bad_tables_are_refused(reports, spoil, message):
    with pytest.raises(bp.DataError, match=message):
        bp.compare_periods(spoil(reports), **ROLES)
