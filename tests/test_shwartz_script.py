import runpy
import sys
from pathlib import Path

import pandas as pd

SCRIPT = Path(__file__).parents[1] / "models" / "shwartz_2012.py"


def test_the_script_writes_its_tables_and_figures(tmp_path, monkeypatch, capsys):
    arguments = [str(tmp_path / "out"), "--facilities", "40", "--indicators", "2"]
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), *arguments])
    runpy.run_path(str(SCRIPT), run_name="__main__")
    assert "The paper prior: Converged" in capsys.readouterr().out
    assert len(list(tmp_path.glob("out/*.png"))) == 6
    assert pd.read_csv(tmp_path / "out" / "composites.csv")["weights"].nunique() == 4
    assert pd.read_csv(tmp_path / "out" / "qi4_pulls.csv")["pull"].sum() < 0
