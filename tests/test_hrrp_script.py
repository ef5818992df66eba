import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesprov as bp

SCRIPT = Path(__file__).parents[1] / "models" / "hrrp_penalties.py"


@pytest.fixture
def files(real_file):
    hospitals = real_file("hrrp_fy2025")
    return hospitals, hospitals.with_name("hrrp_fy2025_supplement.xlsx")


def test_the_rule_gives_every_published_factor_and_hidden_counts_get_their_discharges(files):
    script = runpy.run_path(str(SCRIPT))
    supplement = script["read_supplement"](files[1], "FR FY 2025")
    assert len(supplement) == 2980
    factors = script["published_factors"](supplement)
    np.testing.assert_allclose(factors, supplement["Payment adjustment factor"], rtol=0, atol=1e-9)

    ratios, stated = (
        script["by_condition"](supplement, name).to_numpy()
        for name in ("ERR", "Peer group median ERR")
    )
    np.testing.assert_allclose(script["peer_medians"](supplement, ratios[None])[0], stated)

    cells = script["cells_to_fit"](bp.datasets.hrrp(files[0]), supplement)
    hidden = cells["readmissions"].isna()
    assert hidden.sum() == 3759
    assert (cells["cases"] == cells["discharges"])[~hidden].all()


@pytest.mark.slow
def test_larger_penalties_are_surer(files, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), *map(str, files), str(tmp_path)])
    runpy.run_path(str(SCRIPT), run_name="__main__")
    assert "3,759 hidden counts (blank) taken as censored" in capsys.readouterr().out
    table = pd.read_csv(tmp_path / "penalties.csv")
    chance = table.groupby(np.digitize(table["penalty"], [1e-6, 0.005]))["p_penalty"].mean()
    assert chance[0] < 0.5 < chance[1] < chance[2]
