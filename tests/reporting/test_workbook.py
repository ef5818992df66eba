import openpyxl
import pandas as pd
import pytest

import bayesprov as bp
from bayesprov.reporting.findings import findings
from bayesprov.reporting.tables import result_tables

FRONT = ["Findings", "Contents", "Columns"]


@pytest.mark.parametrize("name", ["provider_fit", "composite_fit", "readmission_fit"])
def test_the_workbook_holds_the_published_tables_and_explains_them(
    request, name, view_of, tmp_path
):
    fit = view_of(request.getfixturevalue(name), 11)
    path = bp.report(fit, tmp_path / "tables.xlsx")
    sheets = pd.read_excel(path, sheet_name=None, engine="openpyxl")
    tables = result_tables(fit)
    assert list(sheets) == [*FRONT, *sheets["Contents"]["sheet"]]
    assert " ".join(findings(fit)) in " ".join(sheets["Findings"].iloc[:, 0])
    for sheet, table in zip(sheets["Contents"]["sheet"], tables.values(), strict=True):
        assert list(sheets[sheet]) == list(table)
        assert set(table) <= set(sheets["Columns"]["column"])
        numbers = table.select_dtypes("number").astype(float)
        pd.testing.assert_frame_equal(sheets[sheet][list(numbers)].astype(float), numbers)


@pytest.mark.parametrize("ids", [["=1+1", "010001", "@A1", "http://a.org", "{=A1}"], range(5)])
def test_ids_and_users_words_stay_text(ids, tmp_path):
    level = "=the hospital in which the patient was seen"
    counts = pd.DataFrame({level: [*ids] * 2, "y": range(20, 30), "n": 2000})
    counts["sex"] = ["f"] * 5 + ["m"] * 5
    fit = bp.ProviderModel(counts, "y ~ sex", levels=level, trials="n").fit(seed=1)
    book = openpyxl.load_workbook(bp.report(fit, tmp_path / "t.XLSX", title="=2+2"))
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert not any(cell.hyperlink for cell in cells)
    rates = {column[0].value: column[1:] for column in book["rates"].iter_cols()}
    assert {cell.value for cell in rates[level]} == set(map(str, ids))
    assert [rates[name][0].number_format for name in (level, "cases", "mean")] == [
        "@",
        "#,##0",
        "#,##0.0000",
    ]
    assert book["coefficients"]["A3"].value == "sex = m"


def test_a_workbook_is_no_providers_own_sheet(provider_fit, tmp_path):
    with pytest.raises(bp.DataError, match="holds all providers"):
        bp.report(provider_fit, tmp_path / "t.xlsx", provider="H1")
