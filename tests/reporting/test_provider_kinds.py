"""Reports on provider models of other families, of crossed levels and of several periods."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import bayesprov as bp
from bayesprov.reporting.columns import MEANINGS, entry_for
from bayesprov.reporting.disclosure.published import publish
from bayesprov.reporting.findings import findings
from bayesprov.reporting.tables import result_tables

QUICK = {"seed": 1, "draws": 200, "chains": 2, "warn": False}
COUNTS = pd.DataFrame({"id": [*"ABCDE"], "y": [9, 20, 30, 41, 50], "e": [0.8, 30, 40, 55, 74.2]})
COUNTS = COUNTS.assign(days=1000 * COUNTS["e"], name="St. " + COUNTS["id"], se=2.0)


def said_of(view, **options):
    return " ".join(findings(view, **options))


@pytest.mark.parametrize(
    ("roles", "overall", "hidden"),
    [
        ({"expected_events": "e"}, "add up to 200: a ratio of 0.75. The verdicts rescale", 2),
        ({"exposure": "days"}, "was 0.750 per 1,000 units of “days”", 2),
        ({"se": "se"}, "the mean of the estimates of “y” was 30.0", 0),
    ],
)
def test_each_family_is_reported_in_its_own_units(roles, overall, hidden):
    model = bp.ProviderModel(COUNTS, "y ~ 1", levels="id", label="name", noun="trust", **roles)
    view = publish(model.fit(**QUICK), 11)
    said, tables = said_of(view), result_tables(view)
    assert overall in said
    assert ("not adjusted for how ill" in said) == ("exposure" in roles)
    assert ("a large trust counts for more" in said) == ("se" not in roles)
    assert re.search(r"trusts? lies? beyond the 99.8% limits[^:]*: St. A \(A\)", said)
    assert not re.search(r"\bids?\b", said.partition("The data cover")[2])
    assert ("9 observed" in said_of(view.fit)) == bool(hidden)
    assert "9 observed" not in said
    assert tables["rates"]["hidden"].tolist() == [True] * hidden + [False] * (5 - hidden)
    assert tables["rates"]["name"].tolist() == COUNTS["name"].tolist()
    names = {entry_for(name) for table in result_tables(view.fit).values() for name in table}
    assert names - set(MEANINGS) == {"id", "name"}


def test_a_reports_choices_reach_its_tables_and_its_words():
    table = COUNTS.assign(state=[*"xxxyy"])
    model = bp.ProviderModel(table, "y ~ 1", levels="id", expected_events="e", attributes="state")
    fit = model.fit(**QUICK)
    view = publish(fit, reference="expected", cuts=[0.2])
    assert view.rates().equals(fit.rates(reference="expected"))
    assert view.tiers()["tier"].value_counts().tolist() == [4, 1]
    assert "taken at face value" in said_of(view)
    assert "rescale" not in said_of(view)
    view = publish(fit, within="state")
    assert view.rates().equals(fit.rates(within="state"))
    assert "the average for their state" in said_of(view)
    assert "among those with the same state" in view.methods()
    # A row's rate over its ratio is its state's rate, so the cover must be in the same state.
    model = bp.ProviderModel(
        table.assign(state=[*"xyyyx"]),
        "y ~ 1",
        levels="id",
        expected_events="e",
        attributes="state",
    )
    hidden = publish(model.fit(**QUICK), 11, within="state").rates()["hidden"]
    assert hidden.tolist() == [True, False, False, False, True]
    with pytest.raises(bp.DataError, match="no periods"):
        publish(fit, period="all")


def test_the_hospital_with_six_deaths_in_36_is_named(real_file):
    table = bp.read_table(real_file("ny_cardiac_2008_2019"))
    table = table[table["Year of Hospital Discharge"].astype(str) == "2015"]
    table = table[table["Procedure"] == "CABG"]
    roles = dict.fromkeys(["expected", "percent"], "Expected Mortality Rate")
    roles |= {"levels": "Facility ID", "trials": "Number of Cases", "label": "Hospital Name"}
    fit = bp.ProviderModel(table, "`Number of Deaths` ~ 1", totals="drop", **roles).fit(seed=1)
    assert "Brooklyn (1320) (6 observed against 0.7" in said_of(fit)
    assert "Brooklyn (1320) (its verdict is “no different”)." in said_of(fit, hide_counts_below=11)


def test_no_hidden_count_follows_from_the_tables_of_crossed_levels():
    sizes = {"crossed": {"surgeon": 16}, "strata": 1, "sd": 0.5, "intercept": -0.6}
    visits, _ = bp.simulate.visits({"hospital": 6}, 200, **sizes, link="logit", seed=1)
    model = bp.ProviderModel(visits, "outcome ~ 1", levels="hospital", crossed="surgeon")
    view = publish(model.fit(**QUICK), 11)
    tables, events = result_tables(view), visits.groupby(["hospital", "surgeon"])["outcome"].sum()
    sums, shown = [], []
    for level, stem in (("hospital", "rates_by_hospital"), ("surgeon", "rates")):
        sums += [events.index.get_level_values(level) == name for name in tables[stem][level]]
        shown += (~tables[stem]["hidden"]).tolist()
    sums, known = np.array(sums, float), np.vstack([np.array(sums)[shown], np.ones(len(events))])
    targets = [t for t in (*sums, *np.eye(len(events))) if 0 < t @ events < 11]
    assert len(targets) > 2
    # Percentages are hidden by these ranges, so their sites must be in the same order.
    assert view.fit.provider_draws()["site_events"][0, :, 0].to_numpy().tolist() == events.tolist()
    assert np.mean(shown) > 0.3
    for target in targets:
        ends = [linprog(way * target, A_eq=known, b_eq=known @ events).fun for way in (1, -1)]
        assert sum(ends) < -0.5
    assert "the average at the same hospitals" in said_of(view)


def test_a_provider_that_is_worsening_is_named_and_its_small_past_hidden():
    table = pd.DataFrame({"id": [*"ABCDEF"] * 3, "year": np.repeat([2017, 2018, 2019], 6)})
    table = table.assign(n=2000, y=100)
    table.loc[table["id"] == "A", "y"] = [5, 60, 220]
    model = bp.ProviderModel(table, "y ~ 1", levels="id", trials="n", period="year", noun="trust")
    view = publish(model.fit(**QUICK), 11)
    tables = result_tables(view)
    assert "Worsening: trust A." in said_of(view)
    assert "Clearly worse: trust A." in said_of(view)
    assert tables["history"].groupby("period")["hidden"].sum().tolist() == [2, 0, 0]
    assert tables["trends"].loc[0, ["trend", "hidden"]].tolist() == ["worsening", True]
    assert tables["forecast"]["mean"].equals(view.fit.forecast(overall=True)["mean"])
    assert view.next_period().rates()["upper"].equals(view.forecast()["upper"])


def test_a_rounded_percentage_of_few_events_is_hidden():
    table = pd.DataFrame({"id": [*"ABCD"], "y": [2, 9, 20, 30], "n": [300, 310, 900, 900]})
    fit = bp.ProviderModel(table, "y ~ 1", levels="id", trials="n", percent="y").fit(**QUICK)
    assert publish(fit, 11).rates()["hidden"].tolist() == [True, True, False, False]
    fit = bp.ProviderModel(table, "y ~ 1", levels="id", trials="n", percent="Y").fit(**QUICK)
    assert publish(fit, 11).rates()["hidden"].tolist() == [True, True, False, False]


def test_the_overall_mean_of_shrunken_estimates_is_the_publishers():
    rng, noise = np.random.default_rng(1), np.geomspace(0.004, 8, 150)
    kept = 0.15**2 / (0.15**2 + noise)
    logs, sd = kept * rng.normal(0, np.sqrt(0.15**2 + noise)), np.sqrt(kept * noise)
    table = pd.DataFrame({"id": range(150), "y": np.exp(logs), "se": np.exp(logs) * sd})
    roles = {"levels": "id", "se": "se", "link": "log", "shrunken": True}
    view = publish(bp.ProviderModel(table, "y ~ 1", **roles).fit(**QUICK))
    said = said_of(view)
    stated = float(re.search(r"estimates of “y” was (\d+\.\d+)", said)[1])
    low, high = map(float, re.search(r"from about (\S+) to (\d+\.\d+)", said).groups())
    for mean in (stated, np.sqrt(low * high), result_tables(view)["totals"]["observed"][0]):
        assert mean == pytest.approx(table["y"].mean(), rel=0.04)


def test_persistence_is_stated_from_one_period_to_the_next_however_long():
    table, _ = bp.simulate.indicators(30, 1, years=[2010, 2013, 2016], persistence=0.8, seed=1)
    roles = {"levels": "facility", "trials": "eligible", "period": "year"}
    fit = bp.ProviderModel(table, "events ~ 1", **roles).fit(**QUICK)
    kept = (fit.draws("persistence_facility") ** 3).mean()
    assert f"to the next with a correlation of {kept:.2f} " in said_of(fit)


def test_a_provider_is_named_by_its_whole_path():
    paths = pd.MultiIndex.from_product([[*"XYZ"], [*"ab"], [1, 2, 3]])
    table = paths.to_frame(index=False, name=["hospital", "ward", "doctor"]).assign(n=500, y=50)
    table.loc[0, "y"] = 200
    fit = bp.ProviderModel(table, "y ~ 1", levels=list(table)[:3], trials="n").fit(**QUICK)
    assert "Clearly worse: doctor 1 at ward a at hospital X." in said_of(fit)


def test_a_gap_that_allows_for_expected_events_says_so():
    table = pd.concat([COUNTS.assign(ward="x"), COUNTS.assign(ward="y", days=COUNTS["days"] / 3)])
    roles = {"levels": "id", "strata": "ward", "exposure": "days", "expected_events": "e"}
    said = said_of(bp.ProviderModel(table, "y ~ 1", **roles).fit(**QUICK))
    assert re.search(r"For like patients at the same id, the rate is [\d.]+ per 1,000 ", said)


@pytest.mark.parametrize("more", [{"fixed": "id"}, {"strata": "measure"}])
def test_fixed_effects_and_strata_that_were_replaced_are_given_no_trend(more):
    table = pd.DataFrame({"id": [*"ABCD"] * 2, "year": [1] * 4 + [2] * 4, "y": [0, *[3] * 7]})
    roles = {"levels": "id", "trials": "n", "period": "year", **more}
    table["measure"] = table["year"].map({1: "old", 2: "new"})
    view = publish(bp.ProviderModel(table.assign(n=60), "y ~ 1", **roles).fit(**QUICK))
    assert "trends" not in result_tables(view)
    assert "worsened" not in said_of(view)


def test_an_attribute_sets_the_peers_of_the_levels_that_have_it(tmp_path):
    sizes = {"crossed": {"surgeon": 12}, "strata": 1, "intercept": -0.5}
    visits, _ = bp.simulate.visits({"hospital": 6}, 200, **sizes, link="logit", seed=1)
    visits["state"] = np.where(visits["hospital"].isin(["H1", "H6"]), "x", "y")
    visits["trained"] = np.where(visits["surgeon"] < "S07", "here", "abroad")
    first = visits["hospital"] == "H1"
    visits.loc[first, "outcome"] = 1 * (np.arange(first.sum()) < 4)
    roles = {"levels": "hospital", "crossed": "surgeon", "attributes": ["state", "trained"]}
    fit = bp.ProviderModel(visits, "outcome ~ 1", **roles).fit(**QUICK)
    view = publish(fit, within="state")
    assert view.rates("hospital").equals(fit.rates("hospital", within="state"))
    assert view.rates("surgeon").equals(fit.rates("surgeon"))
    page = bp.report(view, tmp_path / "report.html").read_text("utf-8")
    assert "Each hospital is compared with the overall average of the same state." in page
    assert "Each surgeon is compared with the overall average at the same hospital." in page
    assert "the average for their trained at the same hospitals" in said_of(fit, within="trained")
    # Each row tells its state's rate, so the cover must be in the same state.
    hidden = publish(fit, 11, within="state").rates("hospital").set_index("hospital")["hidden"]
    assert hidden[["H1", "H6"]].all()
    with pytest.raises(bp.DataError, match="cannot be hidden within 'trained'"):
        findings(fit, within="trained", hide_counts_below=11)
    with pytest.raises(bp.DataError, match="`within` must name"):
        findings(fit, within="county")


def test_a_hospital_that_has_closed_is_given_no_estimate(tmp_path):
    table = pd.DataFrame({"id": [*"ABCDEF"] * 2, "year": np.repeat([2018, 2019], 6), "n": 500})
    table = table.assign(y=range(20, 80, 5))[:-1]
    model = bp.ProviderModel(table, "y ~ 1", levels="id", trials="n", period="year", noun="trust")
    fit = model.fit(**QUICK)
    assert sorted(bp.plots.caterpillar(fit).marks[0][1].index) == [0, 1, 2, 3, 4]
    lines = {line.get_label(): line for line in bp.plots.course(fit, "F").axes[0].lines}
    assert np.isnan(lines["Smoothed, with interval"].get_ydata()).tolist() == [False, True]
    assert "Forecast" not in lines
    assert "Not shown: 1 with no cases" in bp.plots.changes(fit).get_suptitle()
    page = bp.report(fit, tmp_path / "report.html").read_text("utf-8")
    assert "6 trusts, in 2019 (1 with no results)" in page
    assert "It has no cases then, and so no estimate." in page
    assert "That draws on all 2 periods" in page
    chance = fit.ranks().set_index("tier").loc[3, "p_tier_3"]
    assert f"tier 3 of 5, and the chance that it belongs there is {chance:.0%}." in page


def test_a_verdict_that_rests_on_earlier_years_says_so(tmp_path):
    table = pd.DataFrame({"id": [*"ABCDEFGH"] * 4, "year": np.repeat(range(2016, 2020), 8)})
    table = table.assign(n=5000, y=[1000, 300, 400, 450, 500, 500, 550, 600] * 4)
    table.loc[24, ["n", "y"]] = 30, 5
    model = bp.ProviderModel(table, "y ~ 1", levels="id", trials="n", period="year", noun="trust")
    view = publish(model.fit(**QUICK))
    assert "A (its counts of 2019 alone are within chance)" in said_of(view)
    assert "H (its" not in said_of(view)
    page = bp.report(view, tmp_path / "report.html").read_text("utf-8")
    assert "Its counts of 2019 alone are within the limits of chance." in page
