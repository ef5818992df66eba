import gzip
import tracemalloc
import zipfile
from datetime import date
from importlib.resources import files
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from bayesprov import DataError, DataWarning, ProviderModel, datasets, read_table
from bayesprov.data.encoding import encode
from bayesprov.io.reading import as_frame
from tests.encoded import encode_counts

TABLE = pd.DataFrame(
    {
        "hospital": ["010001", "010005", "450010"],
        "name": ["Pe\u00f1a, Mercy", "H\u00f4tel-Dieu", "St Luke\u2019s"],
        "cases": [1200, 35, 7],
        "cost": [1234.5, -0.25, np.nan],
        "deaths": [12, 0, 1],
    }
)
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")
EUROPEAN = TABLE.to_csv(index=False, lineterminator="\n", sep=";", decimal=",")
HEADER, *ROWS = CLEAN.splitlines(keepends=True)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


SAVED_AS = {
    "clean": CLEAN,
    "BOM": CLEAN.encode("utf-8-sig"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "Excel's Unicode text": TABLE.to_csv(index=False, sep="\t").encode("utf-16"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "pipes": TABLE.to_csv(index=False, sep="|"),
    "all quoted": TABLE.to_csv(index=False, quoting=1),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200").replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1200", "1\u00a0200").replace("1234", "1 234"),
    "thousands commas": CLEAN.replace("1200", '"1,200"').replace("1234.5", '"1,234.5"'),
    "typographic minus": CLEAN.replace("-0.25", "\u22120.25"),
    "NA": CLEAN.replace("7,,", "7,N/A,"),
    "titles": "Deaths, 2024\n\n" + CLEAN,
    "padded titles": "Deaths,,,,\nYear,2024,,,\n,,,,\n" + CLEAN,
    "comments": "# Exported: today\n# Source: registry\n" + CLEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "group header": "Who,,Counts,,\n" + CLEAN,
    "empty rows": "".join([HEADER, ROWS[0], "\n   \n,,,,\n", *ROWS[1:], ",,,,\n\n"]),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows": HEADER + "".join(ROWS).replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", ", ").replace(",  ", ", ").replace("\n", " \n"),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_as_people_save_it(saved, way):
    assert_frame_equal(read_table(saved(SAVED_AS[way])), TABLE)


@pytest.mark.parametrize("suffix", [".csv.gz", ".csv.bz2", ".csv.xz", ".csv.zip"])
def test_compression(tmp_path, suffix):
    TABLE.to_csv(tmp_path / f"table{suffix}", index=False)
    assert_frame_equal(read_table(tmp_path / f"table{suffix}"), TABLE)


@pytest.mark.parametrize("word", ["\u6212\u810a\u62c5\u759a", "\u22120.44 \u2103", "\u0413\u0443"])
def test_utf8_is_never_taken_for_windows_text(saved, word):
    assert set(read_table(saved("a,b\n" + f"{word},1\n" * 50)).a) == {word}


@pytest.mark.parametrize("code", ["010001", "14E169", "008.45", "12345678901234567890", "0x1F"])
def test_a_code_far_down_a_column_keeps_it_text(saved, code):
    ids = ["450010"] * 5000 + [code]
    assert read_table(saved("id,y\n" + ",1\n".join(ids) + ",1\n")).id.tolist() == ids


def test_long_ids_beside_a_gap_stay_exact(saved):
    assert read_table(saved("id,y\n9007199254740993,1\n,0\n")).id[0] == "9007199254740993"


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=30),
    st.sampled_from([(",", "."), ("\t", "."), (";", ",")]),
)
def test_numbers_come_back_exactly(tmp_path_factory, values, marks):
    table, path = pd.DataFrame({"x": values, "half": 0.5}), tmp_path_factory.mktemp("n") / "t.csv"
    table.to_csv(path, index=False, sep=marks[0], decimal=marks[1])
    assert_frame_equal(read_table(path), table, check_exact=True)


def test_small_shapes(saved):
    assert read_table(saved("y\n1\n0\n")).y.tolist() == [1, 0]
    assert read_table(saved(HEADER)).shape == (0, 5)
    assert list(read_table(saved(TABLE.to_csv()))) == ["column 1", *TABLE]
    assert list(read_table(saved("a,b,c,\n1,2,3,4\n5,6,7,8\n"))) == ["a", "b", "c", "column 4"]
    assert read_table(saved("a,b\nTRUE,None\nfalse,x\n")).to_numpy().tolist() == [
        [True, "None"],
        [False, "x"],
    ]


@pytest.mark.parametrize(
    ("line", "decimal"), [("a;1.200", ","), ("a;1,200", "."), ("a\t1,200", ".")]
)
def test_thousands_or_decimals_are_not_guessed(saved, line, decimal):
    path = saved(f"id{line[1]}n\n{line}\nb{line[1]}35\n")
    with pytest.raises(DataError, match=r"'n'.*decimal="):
        read_table(path)
    assert read_table(path, decimal=decimal).n.tolist() == [1200, 35]
    assert read_table(path, decimal=line[3]).n.tolist() == [1.2, 35]


def test_counts_beside_markers_lose_their_local_spelling(saved):
    path = saved("site;kind;k;n;risk\na;x;1.000;9.000;0,1\nb;x;<11;40;0,2\n")
    names = {"provider": "site", "indicator": "kind", "events": "k", "trials": "n"}
    design = encode_counts(path, **names, suppressed_below=11).design
    assert (design.outcome_upper.tolist(), design.trials.tolist()) == ([1000, 10], [9000, 40])


def test_options_override_detection(saved):
    path = saved("x,y,z,w\n\u0438\u043c\u044f:n\nNA:5\n".encode("cp1251"))
    table = read_table(path, encoding="cp1251", sep=":", skiprows=1, text=["N"], na_values=[])
    assert table.to_dict("list") == {"\u0438\u043c\u044f": ["NA"], "n": ["5"]}


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("", "t.csv", "is empty"),
        (CLEAN + "Source: registry\n", "t.csv", "5 fields.*'Source: registry'"),
        (CLEAN.replace('"', ""), "t.csv", "5 fields.*Mercy"),
        ('a,b\n1,x\n2,"y\n3,z\n4,w\n', "t.csv", "never closed"),
        (b"\x81\x8d\x8f\xff" * 9, "t.csv", "encoding="),
        *((CLEAN, f"t.{end}", "cannot be read") for end in ("csv.gz", "zip", "xz", "xlsx")),
        *((CLEAN, f"t.{end}", "cannot be read") for end in ("parquet", "dta", "sas7bdat", "xpt")),
        (CLEAN, "t.sav", "cannot be read"),
        (b"\0", "t.csv", "1 NUL byte"),
        (CLEAN.replace("35", "3\x005"), "t.csv", "1 NUL byte, the first on line 3"),
        pytest.param(",".join(["abcdef"] * 200_000) + "\n1", "t.csv", "200,000 columns", id="wide"),
    ],
)
def test_unreadable_files(saved, content, name, cause):
    with pytest.raises(DataError, match=cause):
        read_table(saved(content, name))


def test_an_absent_file_and_an_archive_of_several(tmp_path):
    with pytest.raises(DataError, match="no file"):
        read_table(tmp_path / "two.zip")
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        archive.writestr("a.csv", CLEAN)
        archive.writestr("b.csv", CLEAN)
    with pytest.raises(DataError, match=r"'a.csv', 'b.csv'"):
        read_table(tmp_path / "two.zip")


def test_a_workbook_with_notes_a_title_and_a_margin(tmp_path):
    table = TABLE.assign(day=pd.Timestamp("2024-01-02"))
    with pd.ExcelWriter(path := tmp_path / "book.xlsx", engine="openpyxl") as book:
        pd.DataFrame({"Read me": ["Counts for 2024"]}).to_excel(
            book, sheet_name="Notes", index=False
        )
        table.to_excel(book, sheet_name="2024", index=False, startrow=2, startcol=1)
        book.sheets["2024"]["B1"] = "Deaths"
    assert_frame_equal(read_table(path), table)
    with pd.ExcelWriter(path, engine="openpyxl", mode="a") as book:
        table.head(2).to_excel(book, sheet_name="2025", index=False)
    with pytest.warns(DataWarning, match="'2024' was read"):
        read_table(path)
    assert read_table(path, sheet="2025", text="cases").cases.tolist() == ["1200", "35"]


def test_an_old_excel_file_that_statsmodels_ships():
    path = files("statsmodels") / "datasets/macrodata/src/macrodata.xls/macrodata.xls"
    table = read_table(path, sheet="Monthly")
    assert table.loc[0, ["DATE", "TB3MS"]].tolist() == [pd.Timestamp("1934-01-01"), 0.72]


def test_parquet_keeps_a_named_index(tmp_path):
    TABLE.set_index("hospital").to_parquet(tmp_path / "t.parquet")
    assert_frame_equal(read_table(tmp_path / "t.parquet"), TABLE)


def test_stata_value_labels_keep_their_order(tmp_path):
    table = TABLE.assign(risk=pd.Categorical(["high", None, "low"], ["low", "high"], ordered=True))
    table.to_stata(tmp_path / "t.dta", write_index=False, version=118)
    assert_frame_equal(read_table(tmp_path / "t.dta"), table, check_dtype=False)
    model = {"formula": "deaths ~ 1", "trials": "cases", "levels": ["hospital"], "strata": "risk"}
    table.fillna({"risk": "low"}).to_stata(tmp_path / "t.dta", version=118)
    assert list(encode(tmp_path / "t.dta", **model).design.strata) == ["low", "high"]


def test_stata_labels_are_tidied_and_partial_ones_become_text(tmp_path):
    labels = {"risk": {1: " low", 2: "low ", 3: "high", 9: "N/A"}, "age": {99: "99 or more"}}
    table = pd.DataFrame({"risk": [3, 9, 1, 2], "age": [70, 99, 8, 70]})
    table.to_stata(tmp_path / "t.dta", write_index=False, value_labels=labels)
    risk = pd.Categorical(["high", None, "low", "low"], ["low", "high"], ordered=True)
    wanted = pd.DataFrame({"risk": risk, "age": ["70", "99 or more", "8", "70"]})
    assert_frame_equal(read_table(tmp_path / "t.dta"), wanted)
    assert_frame_equal(read_table(tmp_path / "t.dta", text=["risk"]), wanted.astype("str"))


def test_sas_transport_keeps_its_zeros():
    table = read_table(Path(__file__).with_name("hospitals.xpt"))
    assert_frame_equal(table, TABLE.drop(columns="name"), check_dtype=False, check_exact=True)


def test_a_path_gives_ids_as_text_in_the_order_of_a_frame(saved):
    path = saved("Site ,Deaths,CASES\n900,1,10\n5,2,10\n70,3,10\n")
    model = {"formula": "deaths ~ 1", "trials": "cases", "levels": ["site"]}
    from_path, from_frame = (encode(data, **model).design for data in (path, pd.read_csv(path)))
    assert from_path.levels[0].labels.site.tolist() == ["5", "70", "900"]
    assert from_path.levels[0].unit.tolist() == from_frame.levels[0].unit.tolist() == [2, 0, 1]


SURGICAL = datasets.surgical()
COUNTS = {"formula": "deaths ~ 1", "trials": "operations", "levels": "hospital"}


def written(table, path, **options):
    (table.to_csv if path.suffix == ".csv" else table.to_excel)(path, **{"index": False} | options)
    return path


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
@pytest.mark.parametrize("blank", [1, 3, 5])
@pytest.mark.parametrize("table", [SURGICAL, pd.DataFrame({"id": [*"AB"] * 6, "died": "no"})])
def test_an_unnamed_column_of_remarks_costs_no_rows(tmp_path, name, blank, table):
    remarks = [None] * blank + [f"see note {letter}" for letter in "abcdefghijkl"[blank:]]
    read = read_table(written(table.assign(**{"": remarks}), tmp_path / name))
    assert_frame_equal(read.iloc[:, :-1], table)


GROUPED = [
    ["Hospital", "AMI", None, "HF", None],
    [None, "Numerator", "Denominator", "Numerator", "Denominator"],
]
SHORT_AND_LONG = [
    ["ID", "K1", "N1", "K2", "N2"],
    ["Hospital", "AMI deaths", "AMI cases", "HF deaths", "HF cases"],
]


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
@pytest.mark.parametrize("title", [[], [["Deaths in 2024", *[None] * 4], [None] * 5]])
@pytest.mark.parametrize(
    ("header", "joined"),
    [
        (GROUPED, ["Hospital", "AMI Numerator", "AMI Denominator", "HF Numerator"]),
        (SHORT_AND_LONG, ["ID Hospital", "K1 AMI deaths", "N1 AMI cases", "K2 HF deaths"]),
    ],
)
def test_two_header_rows_are_named_and_can_be_joined(tmp_path, name, title, header, joined):
    rows = [["A", 1, 10, 2, 20], ["B", 3, 30, 4, 40], ["C", 5, 50, 6, 60]]
    sheet = pd.DataFrame([*title, *header, *rows], dtype=object)
    path = written(sheet, tmp_path / name, header=False)
    with pytest.raises(DataError, match=r"two rows.*header_rows=2"):
        read_table(path)
    for options in ({}, {"skiprows": len(title)}):
        table = read_table(path, header_rows=2, **options)
        assert (list(table)[:4], table.to_numpy().tolist()) == (joined, rows)
    assert len(read_table(path, header_rows=1)) >= 3


@pytest.mark.parametrize("first", ["Too Few to Report,Not Available", "*,**", "<11,NA", "sup,sup"])
def test_a_first_row_without_numbers_is_no_header(saved, first):
    assert len(read_table(saved(f"id,k,n\nA,{first}\nB,20,30\nC,21,40\n"))) == 3


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_a_mark_is_named(saved, encoding):
    path = saved(SURGICAL.to_csv(index=False).encode(encoding))
    with pytest.raises(DataError, match=f'encoding="{encoding}"'):
        read_table(path)
    assert_frame_equal(read_table(path, encoding=encoding), SURGICAL)


def test_a_file_that_expands_to_gigabytes_is_refused_early(saved, monkeypatch):
    monkeypatch.setattr("bayesprov.io.unpacking._ALWAYS_UNPACKED", 0)
    path = saved(gzip.compress(b"A,1\n" * 2**20) * 200, "t.csv.gz")
    tracemalloc.start()
    with pytest.raises(DataError, match="expands from"):
        read_table(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # of 840 MB


@pytest.mark.parametrize("stray", [None, "H20", "Z1048576", "XFD1048576"])
def test_merged_ids_fill_their_rows_and_a_stray_cell_is_no_row(tmp_path, stray):
    table = SURGICAL.assign(hospital=sorted("ABCDEF" * 2), day=pd.Timestamp("2024-01-02"))
    table.set_index(["hospital", "deaths"]).to_excel(path := tmp_path / "t.xlsx", startrow=1)
    book = openpyxl.load_workbook(path)
    assert len(book.active.merged_cells.ranges) == 6
    book.active["A1"] = "A title across the table"
    book.active.merge_cells("A1:D1")
    if stray:
        book.active[stray] = "x"
    book.save(path)
    assert_frame_equal(read_table(path), table, check_dtype=not stray)


def test_a_cell_with_an_error_is_no_hidden_count(tmp_path):
    table = SURGICAL.assign(deaths=[*range(20, 31), "#VALUE!"])
    with pytest.raises(DataError, match="#VALUE!"):
        ProviderModel(written(table, tmp_path / "t.xlsx"), suppressed_below=11, **COUNTS)


def test_the_sheet_is_the_one_that_has_the_columns(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        TABLE.to_excel(book, sheet_name="Names", index=False)
        SURGICAL.to_excel(book, sheet_name="2024", index=False)
    assert_frame_equal(as_frame(path, ["hospital"], ["Deaths", "operations"]), SURGICAL)
    with pytest.raises(DataError, match=r"'Names', '2024' all have the columns.*sheet="):
        as_frame(path, ["hospital"], ["deaths"])
    with pytest.raises(DataError, match="no sheet '2025'"):
        read_table(path, sheet="2025")


@pytest.mark.parametrize(
    ("name", "write", "options"),
    [
        ("t.sav", pyreadstat.write_sav, {}),
        ("t.zsav", pyreadstat.write_sav, {"compress": True}),
        ("t.xpt", pyreadstat.write_xport, {"file_format_version": 8}),
    ],
)
def test_spss_and_new_transport_files(tmp_path, name, write, options):
    table = TABLE.assign(day=pd.Timestamp("2024-01-02"))
    write(table, tmp_path / name, **options)
    assert_frame_equal(read_table(tmp_path / name), table, check_dtype=False)


@pytest.mark.parametrize("name", ["t.dta", "t.sav"])
def test_codes_that_share_a_label_are_one_category_but_two_providers(tmp_path, name):
    labels = {"site": {1: "Mercy", 2: "Mercy", 3: "City"}}
    write = pyreadstat.write_dta if name == "t.dta" else pyreadstat.write_sav
    write(pd.DataFrame({"site": [1, 2, 3]}), tmp_path / name, variable_value_labels=labels)
    with pytest.warns(DataWarning, match="share a label.*'Mercy'"):
        assert read_table(tmp_path / name).site.tolist() == ["Mercy", "Mercy", "City"]
    assert as_frame(tmp_path / name, ["site"]).site.tolist() == ["Mercy (1)", "Mercy (2)", "City"]


def test_tables_of_polars_and_arrow():
    assert_frame_equal(as_frame(pa.Table.from_pandas(TABLE)), TABLE)
    assert_frame_equal(as_frame(pl.from_pandas(TABLE)), TABLE)
    risk = pl.Series(["high", "low"], dtype=pl.Enum(["low", "high"]))
    table = as_frame(pl.DataFrame({"risk": risk, "day": [date(2024, 1, 2), None]}))
    assert (list(table.risk.cat.categories), table.day.dtype.kind) == (["low", "high"], "M")
    for other in (pl.Series([1]), TABLE.cases, [1]):
        with pytest.raises(DataError, match="table"):
            as_frame(other)
