"""Rows that are not data, ids that are split, and what is said of rows that are left out."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import bayesprov as bp
from bayesprov import DataError, DataWarning
from bayesprov.data.encoding import encode
from bayesprov.messages import noting, warn

SURGICAL = bp.datasets.surgical()


def hospitals(table, **options):
    return encode(table, "deaths ~ 1", levels="hospital", trials="operations", **options)


def from_lines(tmp_path, table, under_header=(), last=()):
    header, *rows = table.to_csv(index=False).splitlines()
    path = tmp_path / "counts.csv"
    path.write_text("\n".join([header, *under_header, *rows, *last]))
    return hospitals(path)


def patients(rows=300):
    rng = np.random.default_rng(3)
    outcome = np.where(rng.random(rows) < 0.2, "died", "alive")
    return pd.DataFrame({"site": np.repeat(list("ABC"), rows // 3), "y": outcome, "age": 1.0})


@pytest.mark.parametrize(
    "names", [list("ABCDEFGHIJKL"), [f"St {c} General" for c in "ABCDEFGHIJKL"]]
)
@pytest.mark.parametrize(
    "lines",
    [
        {"last": ["Source: state registry,,"]},
        {"last": ["Data are provisional,,", "* means hidden,,"]},
        {"last": ["Source:,state registry,"]},
        {"last": ["hospital,deaths,operations"]},
        {"under_header": ["name,count,count"]},
        {"under_header": [",(n),(n)"]},
    ],
)
def test_a_remark_is_never_a_provider(tmp_path, names, lines):
    encoded = from_lines(tmp_path, SURGICAL.assign(hospital=names), **lines)
    assert encoded.design.levels[0].labels.hospital.tolist() == names
    assert encoded.design.trials.sum() == 2814
    assert "for being remarks" in encoded.notes[0]


@pytest.mark.parametrize(
    "lines", [{"last": ["M,,"]}, {"last": ["M 2,*,*"]}, {"under_header": ["M,Too Few,N/A"]}]
)
def test_a_provider_without_counts_is_no_remark(tmp_path, lines):
    assert from_lines(tmp_path, SURGICAL, **lines).design.levels[0].size == 13


def test_labelled_outcomes_are_no_remarks():
    table = patients().replace({"A": "St Ann", "C": "St Clare"})[["site", "y"]]
    assert encode(table, "y ~ 1", levels="site", event="died").kept.all()


@pytest.mark.parametrize(("early", "late"), [("{}", "{:04}"), ("H{}", "H{:03}"), ("{}", "{}.0")])
def test_ids_that_differ_by_leading_zeros(early, late):
    spelt = [[form.format(number) for number in range(1, 13)] for form in (early, late)]
    table = pd.concat([SURGICAL.assign(hospital=ids) for ids in spelt])
    with pytest.raises(DataError, match=r'12 ids both with and without.*leading_zeros="ignore"'):
        hospitals(table)
    (level,) = hospitals(table, leading_zeros="ignore").design.levels
    assert level.size == 12
    assert (level.unit[:12] == level.unit[12:]).all()
    assert hospitals(table, leading_zeros="keep").design.levels[0].size == 24


def test_doctors_of_two_hospitals_may_be_numbered_differently():
    table = SURGICAL.assign(hospital=list("AB") * 6, doctor=["1", "01", "2", "02", "3", "03"] * 2)
    design = encode(table, "deaths ~ 1", levels=["hospital", "doctor"], trials="operations").design
    assert design.levels[1].size == 6


def test_an_invisible_character_does_not_split_a_hospital():
    table = pd.concat([SURGICAL, SURGICAL.assign(hospital=SURGICAL.hospital + "\u200b")])
    assert hospitals(table).design.levels[0].size == 12


def test_a_hospital_of_unknown_outcomes_is_not_given_a_rate_of_zero():
    table = patients().assign(y=lambda t: t.y.mask(t.site == "C", "unknown"))
    model = {"formula": "y ~ 1", "levels": "site", "event": "died"}
    with pytest.raises(DataError, match="no_event="):
        bp.ProviderModel(table, **model)
    with pytest.raises(DataError, match="100 in 'y'"):
        bp.ProviderModel(table, **model, no_event="alive")
    about = bp.ProviderModel(table, **model, no_event="alive", missing="drop").about
    assert about.units == {"site": 2}
    assert "'C' (100 of 100)" in about.notes[0]


def test_the_note_says_who_lost_rows_and_their_event_rate():
    table = patients().assign(age=np.arange(300.0))
    lost = (table.site == "B") & (table.y == "alive")
    table.loc[lost, "age"] = np.nan
    (note,) = encode(table, "y ~ age", levels="site", event="died", missing="drop").notes
    rest = (table.y[~lost] == "died").mean()
    assert f"'B' ({lost.sum()} of 100). Their event rate is 0.0%, against {rest:.1%}" in note


@pytest.mark.parametrize("name", ["y", "age"])
def test_not_available_is_missing_among_measurements(name):
    table = patients().assign(y=np.sqrt(np.arange(300)), age=np.arange(300) % 70).astype(object)
    table.loc[[4, 150], name] = "Not Available"
    with pytest.raises(DataError, match=f"2 in '{name}'"):
        encode(table, "y ~ age", levels="site", link="identity")
    assert (
        encode(table, "y ~ age", levels="site", link="identity", missing="drop").kept.sum() == 298
    )


def test_impossible_rows_are_refused_or_left_out():
    table = SURGICAL.assign(deaths=SURGICAL.deaths.mask(SURGICAL.hospital == "J", 120))
    with pytest.raises(DataError, match=r'more events than cases.*impossible="drop"'):
        hospitals(table, missing="drop")
    encoded = hospitals(table, impossible="drop")
    assert encoded.design.levels[0].size == 11
    assert "'J' (1 of 1)" in encoded.notes[0]


def test_warnings_are_in_the_notes_even_when_they_are_silenced():
    table = patients().assign(site=np.arange(300))
    with pytest.warns(DataWarning) as caught:
        notes = bp.ProviderModel(table, "y ~ age", levels="site", event="died").about.notes
    assert len(caught) == 2
    assert {str(each.message) for each in caught} <= set(notes)
    with warnings.catch_warnings(action="ignore"):
        assert bp.ProviderModel(table, "y ~ age", levels="site", event="died").about.notes == notes


def test_another_threads_warning_is_not_noted():
    with pytest.warns(DataWarning), noting() as notes, ThreadPoolExecutor(1) as pool:
        pool.submit(warn, "theirs").result()
    assert notes == []
