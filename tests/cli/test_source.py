import pandas as pd
import pytest

import bayesprov as bp
from bayesprov.cli.flags import Source
from bayesprov.cli.source import read_source


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "in.csv").write_text(
        "Id,Year,Age band\n007,2017,<50\n7,2018,>=50\n8,,<50\n9,2019,\n"
    )
    return path


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        (["year=2017"], ["007"]),
        (["Year == 2017", "year=2019"], ["007", "9"]),
        (["year!=2017"], ["7", "8", "9"]),
        (["year!=2017", "year!="], ["7", "9"]),
        (["age_band=>=50"], ["7"]),
        (["age band=<50", "id!=8"], ["007"]),
        (["id=7"], ["7"]),
        (["year>2017"], ["7", "9"]),
        (["year>=2017", "year < 2019"], ["007", "7"]),
    ],
)
def test_where_keeps_the_rows_that_it_names(file, where, ids):
    table, notes = read_source(Source(file, where=where), ["id"])
    assert table["Id"].tolist() == ids
    assert notes[1].startswith(f"Left out {4 - len(ids)} row")


def test_conditions_that_exclude_each_other_are_refused(file):
    with pytest.raises(bp.DataError, match="No row meets"):
        read_source(Source(file, where=["year=2017", "id=8"]), ["id"])


def test_no_note_quotes_a_value_that_may_identify_a_patient(tmp_path):
    pd.DataFrame({"stay": range(5000, 5100), "age": 1}).to_csv(tmp_path / "in.csv", index=False)
    table, notes = read_source(Source(tmp_path / "in.csv", where=["stay!=5042"]), [])
    assert len(table) == 99 and "5042" not in " ".join(notes)


@pytest.mark.parametrize("where", ["hospital!=H03", "name!=Mercy 03", "name=Mercy 03"])
def test_no_note_names_a_provider(tmp_path, where):
    ids = [f"H{number:02}" for number in range(8)] * 3
    names = [each.replace("H", "Mercy ") for each in ids]
    table = pd.DataFrame({"hospital": ids, "name": names, "year": sorted([2017, 2018, 2019] * 8)})
    table.to_csv(path := tmp_path / "in.csv", index=False)
    note = read_source(Source(path, where=[where, "year!=2018"]), ["hospital"])[1][-1]
    assert "03" not in note and "year is not 2018" in note
