import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def run_script(monkeypatch, tmp_path):
    def run(name, *arguments):
        script = Path(__file__).parents[2] / "models" / f"omalley_2022_{name}.py"
        monkeypatch.setattr(sys, "argv", [*map(str, (script, *arguments))])
        runpy.run_path(str(script), run_name="__main__")
        return sorted(path.name for path in tmp_path.glob("*.*"))

    return run


def test_the_simulations_resume_where_they_stopped(run_script, tmp_path):
    options = ["--simulations", 1, "--model", "continuous", "--time-limit", 0]
    for points in (1, 2):
        assert "continuous_simulation_1.png" in run_script("simulations", tmp_path, *options)
        assert (
            pd.read_csv(tmp_path / "continuous_performance.csv")["correlation"].nunique() == points
        )


@pytest.mark.slow
def test_admissions_give_table_3(run_script, tmp_path):
    options = ["--hospitals", 12, "--link", "identity", "--comparisons", "sex"]
    written = run_script("admissions", tmp_path, *options)
    assert written == ["doctors_by_sex.png", "table_3.csv", "table_3.png"]
    assert pd.read_csv(tmp_path / "table_3.csv")["top"].unique().tolist() == [1, 0.5, 0.1, 0.05]


def test_readmissions_give_table_4_and_refuse_periods_that_overlap(run_script, tmp_path, real_file):
    first, second, last = (real_file(f"hrrp_fy{year}") for year in (2016, 2017, 2019))
    options = [tmp_path, "--conditions", "AMI", "--thresholds", 800]
    assert run_script("readmissions", last, first, *options) == ["table_4.csv", "table_4.png"]
    assert pd.read_csv(tmp_path / "table_4.csv")["units"].item() == 44
    with pytest.raises(SystemExit):
        run_script("readmissions", first, second, *options)
