import numpy as np
import pandas as pd
import pytest

from bayesprov import DataError, datasets
from bayesprov.data.encoding import encode
from tests.encoded import encode_counts

COUNTS = {"trials": "discharges", "expected": "expected"}


def test_surgical():
    table = datasets.surgical()
    assert (len(table), table.deaths.sum(), table.operations.sum()) == (12, 208, 2814)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("year", "rows", "published", "empty"),
    [
        (2016, 16750, 11184, 90),
        (2017, 19878, 11606, 109),
        (2019, 19674, 11532, 123),
        (2025, 18510, 8121, 219),
    ],
)
def test_every_years_hrrp_file_goes_straight_into_the_models(
    real_file, year, rows, published, empty
):
    table = datasets.hrrp(real_file(f"hrrp_fy{year}"))
    assert (len(table), table.readmissions.count()) == (rows, published)
    assert (table.hospital.str.len() == 6).all()
    assert set(table.condition) | {"CABG"} == {"AMI", "CABG", "COPD", "HF", "HIP-KNEE", "PN"}
    assert set(table.start) == {pd.Timestamp(year - 5, 7, 1)}
    assert set(table.end) == {pd.Timestamp(year - 2, 6, 30)}
    assert (table.predicted / table.expected - table.ratio).abs().median() < 0.003
    for encoded in (
        encode(table, "readmissions ~ 1", levels=["hospital"], **COUNTS),
        encode_counts(
            table, provider="hospital", indicator="condition", events="readmissions", **COUNTS
        ),
    ):
        design = encoded.design
        assert np.count_nonzero(design.trials) == published
        assert design.levels[0].size == table.hospital.nunique()
        assert design.offset.max() < 0
        assert encoded.notes[0].startswith(f"{rows - published - empty:,} cells hidden")


def test_saving_again_from_excel_changes_nothing(real_file):
    raw, resaved = (datasets.hrrp(real_file(f"hrrp_fy2017{end}")) for end in ("", "_excel_resaved"))
    pd.testing.assert_frame_equal(raw, resaved)


@pytest.mark.parametrize(
    ("measure", "headers", "dates"),
    [
        ("READM-30-HF-HRRP", "Start Date,End Date", "07/01/2017,12/01/2019"),
        ("Heart Failure (HF) 30-Day Readmissions", "Start Date,End Date", "01-JUL-17,01-DEC-19"),
        ("READM_30_HF_HRRP", "Measure Start Date,Measure End Date", "7/1/2017,12/1/2019"),
        ("READM-30-HF-HRRP", "Start Date,End Date", "7/1/17,12/1/19"),
    ],
)
def test_other_years_spellings_of_hrrp(tmp_path, measure, headers, dates):
    (path := tmp_path / "hrrp.csv").write_text(
        "Facility Name,Facility ID,State,Measure Name,Number of Discharges,Excess Readmission "
        "Ratio,Predicted Readmission Rate,Expected Readmission Rate,Number of Readmissions,"
        f"{headers}\nMercy,010001,AL,{measure},296,0.95,19,20,50,{dates}\n"
    )
    row = datasets.hrrp(path).loc[0, ["condition", "start", "end"]]
    assert row.tolist() == ["HF", pd.Timestamp("2017-07-01"), pd.Timestamp("2019-12-01")]


def test_another_file_is_refused(tmp_path):
    datasets.surgical().to_csv(tmp_path / "other.csv")
    with pytest.raises(DataError, match="not an HRRP"):
        datasets.hrrp(tmp_path / "other.csv")


def test_infections(real_file):
    table = datasets.infections(real_file("x").with_name("cms_infections_2019.zip"))
    first = table.loc[0, ["hospital", "measure", "observed", "expected", "exposure", "ratio"]]
    assert first.tolist() == ["010001", "HAI_1", 10, 6.456, 6631, 1.549]
    assert (len(table), (table.expected == 0).sum()) == (170_352 // 6, 58)
    assert set(table.end) == {pd.Timestamp("2019-03-31")}
    assert (table.observed / table.expected - table.ratio).abs().max() < 0.004
    measured = table[table.expected > 0].groupby("measure")
    assert measured.size().tolist() == [3676, 3861, 3090, 2877, 3878, 3972]


def test_diabetes(real_file):
    stays = datasets.diabetes(real_file("diabetes_130"))
    assert (len(stays), stays.patient_nbr.nunique()) == (99_343, 69_990)
    assert stays.readmitted.mean() == pytest.approx(0.1139, abs=5e-5)
    assert stays.race.hasnans
    assert "None" in set(stays.A1Cresult)
    assert len(datasets.diabetes(real_file("diabetes_130"), keep_deaths=True)) == 101_766
