from io import BytesIO
from itertools import product

import numpy as np
import pandas as pd
import pytest

import bayesprov as bp


@pytest.fixture
def effects():
    rng = np.random.default_rng(1)
    cells = product(["H1", "H2"], range(5), ["$a$", "b", "c"])
    table = pd.DataFrame(cells, columns=["hospital", "doctor", "stratum"])
    table = table.assign(joint=rng.normal(size=30), stratified=rng.normal(size=30))
    table.loc[0, "stratified"] = np.nan
    return table


@pytest.fixture
def performance():
    rows = product([4], [40, 4, 10], ["hospital", "doctor"], ["joint", "stratified", "unshrunken"])
    table = pd.DataFrame(rows, columns=["simulation", "doctors", "level", "estimator"])
    table = table.assign(hospitals=225, patients=4, correlation=0.95, predicted_bias=-0.1)
    for name, end in product(["bias", "mse", "coverage"], ["", "_error"]):
        table[name + end] = np.random.default_rng(len(name + end)).random(len(table))
    return table


def test_both_panels_show_the_doctors_seen_in_both_strata(effects):
    correlations = pd.DataFrame(
        [("hospital", "$a$", "c", 0.1, 0, 0.2), ("doctor", "$a$", "c", 0.9, 0.8, 1)],
        columns=["level", "first", "second", "mean", "lower", "upper"],
    )
    figure = bp.plots.stratum_against_stratum(effects, correlations, strata=["c", "$a$"])
    for axes, name in zip(figure.axes, ["joint", "stratified"], strict=True):
        expected = effects[name].to_numpy().reshape(10, 3)[1:, [2, 0]]
        np.testing.assert_array_equal(axes.collections[0].get_offsets(), expected)
    joint, alone = (axes.get_title("left") for axes in figure.axes)
    assert joint.endswith("0.90 (0.80 to 1.00)")
    assert alone.endswith(f"{np.corrcoef(expected.T)[0, 1]:.2f}")
    figure.savefig(BytesIO())


def test_a_simulation_is_drawn_along_the_setting_that_varies(performance):
    bias, _, coverage = bp.plots.simulation(performance).axes
    rows = performance.query("level == 'hospital' and estimator == 'stratified'")
    for axes, measure in ((bias, "bias"), (coverage, "coverage")):
        (line,) = (each for each in axes.lines if each.get_label() == "Stratified")
        np.testing.assert_array_equal(
            line.get_xydata(), rows.sort_values("doctors")[["doctors", measure]]
        )
        assert axes.get_xlabel() == "Doctors per hospital"


def test_cut_offs_of_one_level_stand_together():
    table = pd.DataFrame({"top": [1, 1, 0.05, 0.05], "level": ["hospital", "doctor"] * 2})
    table = table.assign(first="f", second="m", units=[70, 1600, 40, 80], stratified=[1, 2, 3, 4])
    (axes,) = bp.plots.attenuation(table).axes
    assert axes.lines[0].get_xdata().tolist() == [1, 3, 2, 4]
    assert axes.get_yticklabels()[3].get_text() == "doctor, f and m, top 5% (n = 80)"


def test_what_cannot_be_drawn_is_refused(effects, performance):
    for draw in (bp.plots.attenuation, bp.plots.simulation, bp.plots.stratum_against_stratum):
        with pytest.raises(bp.DataError, match="Pass the table"):
            draw("a fit")
    with pytest.raises(bp.DataError, match="must be two of"):
        bp.plots.stratum_against_stratum(effects, strata=["b", "d"])
    with pytest.raises(bp.DataError, match=r"among \[4\]"):
        bp.plots.simulation(performance, 1)
    with pytest.raises(bp.DataError, match="differ in"):
        bp.plots.simulation(performance.assign(patients=performance["doctors"]))
