"""Reports on a composite of mixed families, with names, domains and periods."""

import re

import numpy as np
import pandas as pd
import pytest

import bayesprov as bp
from bayesprov.reporting.columns import MEANINGS, entry_for
from bayesprov.reporting.disclosure.published import publish
from bayesprov.reporting.findings import findings
from bayesprov.reporting.tables import result_tables

ROLES = {"provider": "facility", "indicator": "indicator", "events": "events", "trials": "eligible"}
QUICK = {"seed": 1, "draws": 200, "chains": 2, "warn": False}


@pytest.fixture(scope="module")
def mixed():
    families = ["binomial", "poisson", "estimate", "binomial"]
    table, _ = bp.simulate.indicators(30, 4, family=families, mean=[-1, 0, 0, -1], seed=1)
    table["name"] = "Home, no. " + table["facility"].str[-2:]
    table["topic"] = np.where(table["indicator"] < "QI03", "harm", "care")
    kinds = {"expected_events": "expected_events", "estimate": "estimate", "se": "se"}
    who = {"label": "name", "noun": "nursing home", "domain": "topic"}
    return bp.CompositeModel(table, **ROLES, **kinds, **who).fit(**QUICK)


@pytest.fixture(scope="module")
def years():
    table, _ = bp.simulate.indicators(15, 2, years=[2017, 2018, 2019], mean=-1.2, seed=1)
    rate = {2017: 0.1, 2018: 0.25, 2019: 0.6}
    own = table["facility"] == "F00001"
    table.loc[own, "eligible"], table.loc[own, "events"] = 1000, 1000 * table["year"].map(rate)
    return bp.CompositeModel(table, **ROLES, period="year").fit(**QUICK)


@pytest.mark.parametrize("name", ["mixed", "years"])
def test_every_column_has_a_rule(request, name):
    view = publish(request.getfixturevalue(name))
    names = {entry_for(column) for table in result_tables(view).values() for column in table}
    assert names - {*MEANINGS, *view.own_columns} == set()


def test_each_indicator_hides_the_counts_of_its_own_family(mixed):
    exact, shown = mixed.rates(), result_tables(mixed, hide_counts_below=11)["rates"]
    binomial, estimated = exact["indicator"].isin(["QI01", "QI04"]), exact["indicator"] == "QI03"
    small = exact["events"].between(1, 10) | binomial & exact.eval("0 < trials - events < 11")
    assert small[exact["indicator"] == "QI02"].any()
    assert shown["hidden"][small].all()
    assert not shown["hidden"][estimated].any()
    assert shown.loc[small, ["events", "trials", "observed", "p_worse"]].isna().all(axis=None)
    assert set(shown["own_counts"][small].dropna()) <= {"far above", "far below"}
    assert shown["name"].equals(exact["name"])


def test_findings_speak_of_names_nouns_domains_and_expected_events(mixed):
    said, cells = " ".join(findings(mixed)[not mixed.converged :]), mixed.rates()
    assert "4 indicators in 2 domains" in said
    assert "in standard deviations between nursing homes" in said
    assert not re.search("facilit", said)
    for row in cells[cells["own_counts"].str.startswith("far", na=False)].itertuples():
        assert re.search(rf"{row.name} \({row.facility}\) on [^;]*“{row.indicator}”", said)
    counts = cells.query("indicator == 'QI02'")[["events", "trials"]].sum()
    assert f"a ratio of {counts['events'] / counts['trials']:.2f}" in said
    worse = (mixed.flags(domain="harm")["flag"] == "worse").sum()
    assert re.search(rf"In “harm”[^.]* and {worse or 'none'} clearly worse", said)
    domain = result_tables(mixed)["domains"].query("domain == 'care'").reset_index()
    assert domain["mean"].equals(mixed.composite(domain="care")["mean"])


def test_an_indicator_with_over_half_of_the_variance_is_named(composite_fit):
    heavy = findings(composite_fit, weights={"QI01": 1, "QI02": 8, "QI03": 1})
    assert any(text.startswith("“QI02” alone makes") for text in heavy)
    assert "alone makes" not in " ".join(findings(composite_fit, weights="equal"))


def test_a_rounded_percentage_of_few_events_is_hidden():
    table = pd.DataFrame({"facility": [*"ABCD"], "indicator": "falls", "events": [2, 9, 20, 30]})
    model = bp.CompositeModel(
        table.assign(eligible=[300, 310, 900, 900]), **ROLES, percent="events"
    )
    assert publish(model.fit(**QUICK), 11).rates()["hidden"].tolist() == [True, True, False, False]


def test_the_findings_name_who_is_worsening_and_the_tables_follow_the_period(years):
    said = " ".join(findings(years))
    assert "describe 2019, informed by all 3 periods" in said
    assert re.search(r"Worsening: facilit\w+ F00001", said)
    tables = result_tables(years, period=2018)
    assert tables["flags"].equals(years.flags(period=2018))
    assert tables["trends"].equals(years.trends(between=(2017, 2018)))
    assert "forecast" not in tables
    assert "trends" not in result_tables(years, period=2017)


def test_small_counts_stay_hidden_in_every_period(years):
    view, exact = publish(years, 11, period="all"), years.rates(period="all")
    tables, small = result_tables(view), exact["events"].between(1, 10)
    hidden = tables["rates"]["hidden"]
    assert hidden[small].all()
    assert (hidden.groupby([exact["period"], exact["indicator"]]).sum() != 1).all()
    assert tables["forecast"]["hidden"].tolist() == hidden[exact["period"] == 2019].tolist()
    for stem, table in tables.items():  # no count is a total over periods
        assert "period" in table or stem == "forecast" or not {"cases", "events"} & set(table)
    grid = hidden.to_numpy().reshape(3, 15, 2).transpose(1, 0, 2)
    blank = grid[:, None] | grid[:, -1, :, None, None]
    blank[:, [0, 1], -1, [0, 1]] = grid.any(axis=(1, 2))[:, None]
    assert (view.explanations()["evidence"].isnull() == blank).all()


def test_the_ratio_to_expected_events_counts_the_cells_that_were_hidden():
    cells = pd.MultiIndex.from_product([range(60), [*"abc"]], names=["facility", "indicator"])
    events = np.random.default_rng(1).binomial(100, 0.09, len(cells))
    table = cells.to_frame(index=False).assign(eligible=100, risk=0.09)
    table["events"] = np.where(events < 11, np.nan, events)
    fit = bp.CompositeModel(table, **ROLES, expected="risk", suppressed_below=11).fit(**QUICK)
    totals = result_tables(fit)["indicators"]
    assert totals["expected_events"].tolist() == pytest.approx([540] * 3)
    # The cells that are shown have a ratio of at least 11 / 9.
    assert totals["observed_ratio"].mean() == pytest.approx(events.mean() / 9, abs=0.07)


def test_a_provider_whose_indicators_count_no_patients_still_has_results():
    rows = [(at, name, 20, np.nan, 20.0) for at in range(12) for name in "abc"]
    rows += [(at, "d", 10, 100, np.nan) for at in range(5)]
    table = pd.DataFrame(rows, columns=[*ROLES.values(), "e"])
    fit = bp.CompositeModel(table, **ROLES, expected_events="e").fit(**QUICK)
    assert "no published results" not in " ".join(findings(fit))
