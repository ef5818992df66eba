import runpy
import sys
from pathlib import Path

import pandas as pd

SCRIPT = Path(__file__).parents[1] / "models" / "readmission_sampling.py"


def test_the_script_writes_its_tables_and_figures(tmp_path, monkeypatch):
    arguments = ["--patients", "800", "--sizes", "600", "--correlation", "independence"]
    monkeypatch.setattr(sys, "argv", [SCRIPT.name, str(tmp_path), *arguments])
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    runpy.run_path(str(SCRIPT), run_name="__main__")
    assert len(list(tmp_path.glob("*.png"))) == 7
    rates = pd.read_csv(tmp_path / "performance.csv").groupby("method")["rate"].first()
    assert len(rates) == 5 and rates["all"] > rates["first"]
