"""Verdicts on public files, beside their publishers'."""

import numpy as np
import pandas as pd
import pytest

import bayesprov as bp
from tests.report_cards import short_fit

pytestmark = pytest.mark.filterwarnings("ignore::bayesprov.DataWarning")


@pytest.mark.parametrize(
    "levels",
    [
        {"levels": ["hospital", "surgeon"]},
        pytest.param({"levels": "hospital", "crossed": "surgeon"}, marks=pytest.mark.slow),
    ],
)
def test_expected_events_add_up_to_observed_on_the_hips(real_file, levels):
    formula = "to_facility ~ age + severity + sex"
    fit = short_fit(bp.ProviderModel(real_file("ny_hip_2016"), formula, **levels), 100)
    for level in fit.about.levels:
        table = fit.rates(level)
        print(level, len(table), table["cases"] @ table["expected"] / table["events"].sum())
        assert table["cases"] @ table["expected"] == pytest.approx(table["events"].sum(), rel=0.01)
        assert table["upper"].max() < 1
    assert len(table) == (626 if "crossed" in levels else 773)


def test_own_counts_mark_those_that_new_york_state_marks(real_file):
    rows = pd.read_csv(real_file("ny_cardiac_2008_2019"), dtype={"Facility ID": str})
    rows = rows[rows["Procedure"].isin(["CABG", "All PCI"]) & (rows["Facility ID"].astype(int) > 0)]
    rows = rows.rename(columns={"Number of Deaths": "deaths", "Expected Mortality Rate": "risk"})
    roles = {"levels": "Facility ID", "trials": "Number of Cases", "expected": "risk"}
    tables = []
    for _, year in rows.groupby(["Procedure", "Year of Hospital Discharge"]):
        fit = short_fit(bp.ProviderModel(year, "deaths ~ 1", percent="risk", **roles), 100)
        tables.append(year.merge(fit.rates(), on="Facility ID", validate="1:1"))
    table = pd.concat(tables)
    state = table["Comparison Results"].str.extract("(higher|lower)")[0]
    ours = table["own_counts"].str.removeprefix("far ").map({"above": "higher", "below": "lower"})
    print(len(table), (ours == state).sum(), ours.notna().sum())
    assert state.notna().sum() == 61
    assert (ours == state).sum() >= 58
    cabg = table.query("Procedure == 'CABG' and `Year of Hospital Discharge` == '2015'")
    assert cabg.set_index("Facility ID")["own_counts"]["1320"] == "far above"


@pytest.mark.slow
def test_no_verdict_on_infections_is_the_reverse_of_that_of_cms(real_file):
    rows = bp.datasets.infections(real_file("").with_name("cms_infections_2019.zip"))
    rows = rows[(rows["measure"] == "HAI_6") & (rows["expected"] > 0)]
    roles = {"levels": "hospital", "expected_events": "expected", "label": "name"}
    fit = short_fit(bp.ProviderModel(rows, "observed ~ 1", **roles), 500)
    table = fit.rates(reference="expected").merge(rows[["hospital", "verdict"]], validate="1:1")
    theirs = table["verdict"].str.lower().str.extract("(better|worse|no different)")[0]
    counts = pd.crosstab(theirs.fillna("too few cases"), table["flag"])
    print(counts, pd.crosstab(theirs, table["own_counts"]))
    assert counts["better"]["worse"] == counts["worse"]["better"] == 0
    assert (table["flag"] == "too few cases").equals(theirs.isna())
    assert fit.benchmark()["ratio"][0] == pytest.approx(0.669, abs=0.001)


@pytest.mark.slow
@pytest.mark.parametrize("measure", range(6))
def test_shrunken_estimates_come_back_as_cms_published_them(real_file, measure):
    wide = pd.read_csv(real_file("cms_outcomes"), dtype=str)
    names = ["hospital", "rate", "verdict", "low", "high"]
    rows = wide.iloc[:, [0, *range(10 + 6 * measure, 14 + 6 * measure)]].set_axis(names, axis=1)
    rows = rows[rows["rate"] != "Not Available"]
    roles = {"interval": ("low", "high"), "percent": ["rate", "low", "high"], "shrunken": True}
    fit = short_fit(
        bp.ProviderModel(rows, "rate ~ 1", levels="hospital", link="logit", **roles), 500
    )
    table = fit.rates().merge(rows, validate="1:1")
    error = np.abs(100 * table["mean"] - table["rate"].astype(float)).mean()
    theirs = table["verdict"].str.lower().str.extract("(better|worse|no different)")[0]
    agree = (table["flag"].replace("too few cases", "no different") == theirs).mean()
    print(measure, error, agree)
    assert error < 0.1
    assert agree > 0.96
