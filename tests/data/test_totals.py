import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesprov as bp
from bayesprov import DataError
from bayesprov.data.encoding import encode
from tests.encoded import encode_counts

COUNTS = ["deaths", "operations"]


def surgical_with(name, deaths=208, operations=2814):
    row = pd.DataFrame({"hospital": [name], "deaths": deaths, "operations": operations})
    return pd.concat([bp.datasets.surgical(), row], ignore_index=True)


def counts(seed=0, **sizes):
    """Return a row for each combination of these keys' values."""
    rng = np.random.default_rng(seed)
    table = pd.MultiIndex.from_product(list(sizes.values()), names=list(sizes)).to_frame(False)
    cases = rng.integers(20, 400, len(table))
    return table.assign(operations=cases, deaths=rng.binomial(cases, 0.1))


def with_sums(table, over, label, within):
    sums = table.groupby(within, as_index=False)[COUNTS].sum().assign(**{over: label})
    return pd.concat([table, sums], ignore_index=True)


def encoded(table, levels="hospital", **options):
    return encode(table, "deaths ~ 1", levels=levels, **{"trials": "operations"} | options)


def assert_drops(table, parts, cause, **options):
    """The first `parts` rows are real, and the rest are totals."""
    with pytest.raises(DataError, match=rf'{cause}.*totals="drop"'):
        encoded(table, **options)
    result = encoded(table, totals="drop", **options)
    assert result.kept.tolist() == [True] * parts + [False] * (len(table) - parts)
    assert result.notes[0].startswith(f"Left out {len(table) - parts} of {len(table)} rows")
    assert encoded(table, totals="keep", **options).kept.all()


@pytest.mark.parametrize("name", ["Overall", "National", "ENGLAND", "Total:", "M", "999"])
def test_a_row_of_sums_is_a_total_whatever_its_label(name):
    assert_drops(surgical_with(name), 12, f"'{name}', a sum of providers")


@pytest.mark.parametrize(
    "name", ["Overall", "ENGLAND", "NYS - All Hospitals", "Total (n=12)", "Ohio total", "U.S."]
)
def test_a_label_on_the_largest_row_shows_a_total_whose_sum_is_spoilt(name):
    assert_drops(surgical_with(name, 230, 3000), 12, "label says so")


def test_the_label_may_be_in_another_column_and_the_id_blank():
    table = surgical_with(None, 230, 3000).assign(name=[*"abcdefghijkl", "STATEWIDE"])
    with pytest.raises(DataError, match="its 'name' is 'STATEWIDE'"):
        encoded(table)
    assert encoded(table, totals="drop").design.levels[0].size == 12


def test_hidden_counts_with_their_denominators_do_not_hide_a_total():
    table = surgical_with("999").astype({"deaths": object})
    table.loc[table.deaths.isin([8, 9]), "deaths"] = "<11"
    assert_drops(table, 12, "sum of the others", suppressed_below=11)


def test_a_total_with_any_label_is_just_above_the_published_rest_in_every_stratum():
    parts = counts(hospital=[f"H{at}" for at in range(80)], kind=range(8))
    table = with_sums(parts, "hospital", "California", ["kind"])
    table.loc[table.hospital == "H3", COUNTS] = np.nan
    assert_drops(table, 640, "'California'", strata="kind")
    table.loc[table.hospital == "California", "deaths"] //= 1.1  # a real hospital, and a good one
    assert encoded(table, strata="kind").kept.all()


def test_rounded_expected_events_add_up_too():
    table = surgical_with("999").assign(operations=lambda t: (t.operations * 0.0731).round(1))
    assert_drops(table, 12, "sum of the others", trials=None, expected_events="operations")


def test_a_national_estimate_is_the_most_precise():
    table = pd.DataFrame({"hospital": [*"ABCD", "National"], "deaths": [1.0, 5, 9, 2, 4]})
    assert_drops(table.assign(se=[1, 1, 1, 1, 0.9]), 4, "label", trials=None, se="se")


@pytest.mark.parametrize(
    ("name", "deaths", "operations"),
    [
        ("National Jewish Health", 400, 5000),
        ("All Saints", 400, 5000),
        ("Total Health Care", 400, 5000),
        ("England", 3, 40),
        ("Salud Total", 3, 40),
        ("All Saints Hospitals", 30, 400),
        ("M", 190, 2814),
    ],
)
def test_ordinary_hospitals_are_kept(name, deaths, operations):
    assert encoded(surgical_with(name, deaths, operations)).design.levels[0].size == 13


def test_the_largest_of_a_few_similar_hospitals_may_be_called_regional():
    table = pd.DataFrame({"hospital": ["Regional", *"ABCD"], "deaths": [50, 41, 33, 35, 20]})
    assert encoded(table.assign(operations=[900, 800, 700, 600, 400])).kept.all()


@pytest.mark.parametrize(
    ("name", "operations"), [("All acute trusts", 400), ("All NY sites", 3000)]
)
def test_a_class_of_providers_is_a_total(name, operations):
    assert_drops(surgical_with(name, 30, operations), 12, "label says so")


def test_two_equal_hospitals_are_two_hospitals():
    table = pd.DataFrame({"hospital": ["A", "B"], "deaths": 50, "operations": 1000})
    assert encoded(table).kept.all()


@given(st.integers(0, 10**6), st.sampled_from([None, (500, 500, 1000)]))
def test_chance_matches_among_many_small_groups_are_no_totals(seed, planned):
    rng = np.random.default_rng(seed)
    cases = np.tile(planned, 200) if planned else rng.integers(1, 8, 600)
    table = pd.DataFrame({"hospital": np.arange(600) // 3, "doctor": np.arange(600)})
    table = table.assign(operations=cases, deaths=rng.binomial(cases, 0.2))
    assert encoded(table, ["hospital", "doctor"]).kept.all()


@pytest.mark.parametrize("label", ["zz", lambda sums: "zz" + sums.hospital])
def test_subtotals_of_an_inner_level(label):
    table = counts(hospital=list("ABCDEF"), doctor=list("abcd"))
    table = with_sums(table, "doctor", label, ["hospital"])
    assert_drops(table, 24, "'doctor' holds", levels=["hospital", "doctor"])


@pytest.mark.parametrize("options", [{}, {"strata": "year"}, {"period": "year"}])
def test_a_total_in_some_years_only(options):
    table = counts(hospital=list("ABCDEF"), year=[2017, 2018, 2019])
    assert_drops(with_sums(table, "hospital", "X", ["year"])[:-1], 18, "'X'", **options)


def test_regions_and_the_nation_in_one_column():
    table = counts(hospital=list("ABCDEFGHIJKL")).assign(region=list("nnnnssssvvvv"))
    table = with_sums(table, "hospital", lambda sums: sums.region * 2, ["region"])
    nation = table[:12][COUNTS].sum().to_frame().T.assign(hospital="ENGLAND")
    assert_drops(pd.concat([table, nation], ignore_index=True), 12, "'ENGLAND'.*'nn', 'ss', 'vv'")


@pytest.mark.parametrize("label", ["Overall", "mid"])
@pytest.mark.parametrize("options", [{"strata": "risk"}, {}])
def test_a_stratum_that_adds_up_the_others(label, options):
    table = with_sums(counts(hospital=range(60), risk=["low", "high"]), "risk", label, ["hospital"])
    assert_drops(table, 120, f"'{label}' is the sum of 'high', 'low'|'low', 'high'", **options)


def test_an_indicator_that_adds_up_some_of_the_others():
    table = counts(hospital=range(60), kind=list("abcdef"))
    both = with_sums(table[table.kind.isin(["b", "e"])], "kind", "g", ["hospital"])[120:]
    names = {"provider": "hospital", "indicator": "kind", "events": "deaths"}
    with pytest.raises(DataError, match="'g' is the sum of 'b', 'e'"):
        encode_counts(pd.concat([table, both]), **names, trials="operations")
    assert encode_counts(table, **names, trials="operations").kept.all()


def test_a_stratum_of_all_patients_with_an_unlisted_remainder():
    table = with_sums(counts(hospital=range(30), sex=["f", "m"]), "sex", "All", ["hospital"])
    table.loc[table.sex == "All", "operations"] += 3
    assert_drops(table, 60, "'All' holds all the others", strata="sex")


def test_patients_stacked_again_under_a_stratum():
    rng = np.random.default_rng(1)
    rows = pd.DataFrame({"hospital": rng.integers(0, 9, 900), "risk": rng.choice(["a", "b"], 900)})
    rows["deaths"] = rng.integers(0, 2, 900)
    table = pd.concat([rows, rows.assign(risk="c")])
    with pytest.raises(DataError, match="'c' is the sum"):
        encoded(table, trials=None, strata="risk")


def test_a_stratum_called_total_that_is_none():
    assert encoded(counts(hospital=range(30), hip=["total", "partial", "revision"]), strata="hip")


def test_england_is_a_provider_among_countries_and_a_total_among_hospitals():
    table = pd.DataFrame({"hospital": ["England", "Scotland", "Wales", "Northern Ireland"]})
    table = table.assign(deaths=[560, 61, 33, 17], operations=[5600, 550, 310, 190])
    assert encoded(table).kept.all()
    table.loc[4] = "United Kingdom", 690, 6800
    assert_drops(table, 4, "'United Kingdom'")
    audit = surgical_with("England", 230, 3000).replace({"A": "Wales"})
    assert_drops(audit, 12, "'England'")


def test_pooled_years_do_not_hide_a_stratum_whose_parts_came_later():
    table = counts(hospital=range(40), kind=["a", "b"], year=[2018, 2019])
    table = with_sums(table, "kind", "c", ["hospital", "year"]).query("year > 2018 or kind == 'c'")
    with pytest.raises(DataError, match=r"'c' is the sum of 'a', 'b'. To keep its 40 rows"):
        encoded(table, strata="kind")
