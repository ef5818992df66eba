import pandas as pd
import pytest

import bayesprov as bp
from bayesprov.reporting.export import write_csv


@pytest.mark.parametrize("dtype", [object, "str", "category"])
def test_labels_cannot_become_formulas(tmp_path, dtype):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r=1", "-1\n=2"]
    plain = ["010001", "-5", 'St. "Mary", Zürich', "a=b", "two\nlines"]
    table = pd.DataFrame({"=id": pd.Series(formulas + plain, dtype=dtype), "effect": -1 / 3})
    write_csv(table, tmp_path / "t.csv")
    back = pd.read_csv(tmp_path / "t.csv", dtype={"'=id": str})
    assert back["'=id"].tolist() == [f"'{label}" for label in formulas] + plain
    assert back["effect"].tolist() == pytest.approx([-1 / 3] * len(table), rel=1e-15)
    assert table["=id"].tolist() == formulas + plain


def test_a_file_is_not_replaced_unasked(tmp_path):
    (path := tmp_path / "t.csv").write_text("earlier")
    with pytest.raises(bp.DataError, match="already exists"):
        write_csv(pd.DataFrame({"a": [1]}), path)
    assert path.read_text() == "earlier"
