import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, ndtr

from bayesprov import DataError, DataWarning, limits
from bayesprov.data.encoding import encode

pytestmark = pytest.mark.filterwarnings("error")

ARRAYS = ("outcome", "outcome_upper", "trials", "offset", "covariates", "stratum", "error")
MODEL = {"formula": "y ~ age * race + urgent", "levels": ["hospital", "doctor"], "strata": "sex"}


def visits(rows=240):
    rng = np.random.default_rng(2)
    return pd.DataFrame(
        {
            "hospital": rng.choice(["A", "B", "C"], rows),
            "doctor": rng.choice([5, 100, 7], rows),
            "sex": rng.choice(["female", "male"], rows),
            "race": rng.choice(["black", "other", "white"], rows),
            "age": rng.integers(18, 99, rows),
            "urgent": rng.random(rows) < 0.4,
            "risk": rng.uniform(0.1, 0.9, rows),
            "y": rng.integers(0, 2, rows),
        }
    )


def assert_same(first, second, rows=slice(None)):
    for name in ARRAYS:
        assert_array_equal(getattr(first, name)[rows], getattr(second, name))
    assert (first.terms, first.strata) == (second.terms, second.strata)
    for one, other in zip(first.levels, second.levels, strict=True):
        assert_array_equal(one.unit[rows], other.unit)
        pd.testing.assert_frame_equal(one.labels, other.labels)


def test_doctors_are_keyed_within_their_hospital():
    table = visits()
    encoded = encode(table, **MODEL)
    design = encoded.design
    hospitals, doctors = design.levels
    assert doctors.labels.to_numpy().tolist() == [[h, d] for h in "ABC" for d in (5, 7, 100)]
    assert doctors.parent.tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2]
    assert_array_equal(doctors.labels.iloc[doctors.unit], table[["hospital", "doctor"]])
    assert_array_equal(hospitals.labels.hospital[hospitals.unit], table.hospital)
    assert_array_equal(np.array(design.strata)[design.stratum], table.sex)
    assert "3 of 3 doctor labels recur in more than one hospital" in encoded.notes[0]


def test_ids_are_never_joined_and_nest_three_deep():
    table = pd.DataFrame(
        {
            "a": ["1_2", "1", "1", "1"],
            "b": ["3", "2_3", "x", "x"],
            "c": [1, 1, 1, 2],
            "y": [0, 1] * 2,
        }
    )
    design = encode(table, "y ~ 1", levels=["a", "b", "c"]).design
    assert [level.size for level in design.levels] == [2, 3, 4]
    assert_array_equal(design.levels[2].labels.iloc[design.levels[2].unit], table[["a", "b", "c"]])


def test_no_levels_and_no_strata():
    design = encode(visits(), "y ~ 1").design
    assert (design.levels, design.strata, design.covariates.shape) == ((), ("all",), (240, 0))


def with_unused_categories(table):
    backwards = {
        name: pd.CategoricalDtype([999, *table[name].unique()[::-1]], ordered=True)
        for name in ("hospital", "doctor")
    }
    forwards = {
        name: pd.CategoricalDtype(["unused", *sorted(table[name].unique())])
        for name in ("sex", "race")
    }
    return table.astype(backwards | forwards | {"y": "category", "urgent": "category"})


@pytest.mark.parametrize(
    "convert",
    [
        lambda t: t.convert_dtypes(),
        lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
        lambda t: t.astype(object),
        lambda t: t.astype({"age": "int8", "doctor": "int8", "y": "bool"}),
        lambda t: t.astype({"age": "float32", "doctor": "float64", "y": "uint8"}),
        lambda t: t.astype({"age": "str", "urgent": "str", "y": "str"}),
        lambda t: t.rename(columns=lambda name: f" {name.upper()}"),
        lambda t: t.set_axis([0] * len(t)),
        with_unused_categories,
    ],
)
def test_every_dtype_gives_the_same_design(convert):
    model = MODEL | {"formula": "y ~ age * race + urgent + I(age * age) + age:doctor_age"}
    table = visits().assign(doctor_age=np.arange(240) % 90)
    assert_same(encode(table, **model).design, encode(convert(table), **model).design)


@given(st.permutations(range(240)))
def test_shuffled_rows_give_the_same_design_in_the_callers_order(order):
    table = visits()
    assert_same(encode(table, **MODEL).design, encode(table.iloc[order], **MODEL).design, order)


def test_the_frame_is_untouched_and_the_design_is_its_own():
    table = visits().astype({"y": float, "age": float})
    before = table.copy()
    design = encode(table, **MODEL, link="identity", expected="risk").design
    pd.testing.assert_frame_equal(table, before)
    for array in (getattr(design, name) for name in ARRAYS):
        assert not array.flags.writeable
        assert not any(np.shares_memory(array, table[name].to_numpy()) for name in table)
    assert design.covariates.flags.f_contiguous


def test_missing_values_are_counted_by_column_or_dropped_together():
    table = visits().astype({"y": float, "age": float})
    table.loc[[0, 1], "age"], table.loc[1, "y"], table.loc[7, "sex"] = np.nan, np.nan, " "
    table.loc[7, ["hospital", "race"]] = "Z", "asian"
    table.loc[9, "hospital"], table["unused"] = None, np.nan
    with pytest.raises(DataError, match=r"4 of 240 rows.*1 in 'y'.*2 in 'age'.*missing=\"drop\""):
        encode(table, **MODEL)
    encoded = encode(table, **MODEL, missing="drop")
    assert np.flatnonzero(~encoded.kept).tolist() == [0, 1, 7, 9]
    assert "Left out 4 of 240 rows" in encoded.notes[0]
    assert_same(encoded.design, encode(table[encoded.kept], **MODEL).design)


@pytest.mark.parametrize(
    ("link", "inverse"), [("logit", expit), ("probit", ndtr), ("identity", lambda x: x)]
)
def test_expected_becomes_the_offset(link, inverse):
    table = visits()
    assert_allclose(
        inverse(encode(table, "y ~ 1", link=link, expected="risk").design.offset), table.risk
    )


def test_identity_takes_numbers_or_a_yes_and_no():
    table = visits().assign(
        cost=lambda t: t.age * -1e4, said=lambda t: t.y.map(["no", "Yes"].__getitem__)
    )
    design = encode(table, "cost ~ 1", link="identity", expected="age").design
    assert_array_equal([design.outcome, design.offset], [table.cost, table.age])
    assert_array_equal(encode(table, "said ~ 1", link="identity").design.outcome, table.y)


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda t: t.iloc[:0], {}, "no rows"),
        (lambda t: t.iloc[:1], {}, "one provider"),
        (lambda t: t.assign(y=0), {}, "no events"),
        (lambda t: t.assign(y="yes"), {}, "only events"),
        (lambda t: t.assign(y=2.5), {"link": "identity"}, "one value 2.5"),
        (lambda t: t.assign(y=t.y + 1), {}, "event="),
        (lambda t: t.assign(age=np.nan), {"missing": "drop"}, "Every row"),
        (lambda t: t.assign(age=t.age.replace(t.age[3], np.inf)), {}, "no finite value"),
        (lambda t: t.assign(age=pd.Timestamp(0)), {}, "holds dates"),
        (lambda t: t.assign(hospital="A"), {}, "one provider"),
        (lambda t: t.assign(doctor=t.hospital), {}, "cannot be told apart"),
        (lambda t: t.replace({"C": "TOTAL"}), {}, "sum of providers"),
        (lambda t: t.assign(risk=t.risk * 100), {"expected": "risk"}, "percentages"),
        (lambda t: t.assign(risk=t.risk.round()), {"expected": "risk"}, "between 0 and 1"),
        (lambda t: t.assign(race="P" + t.index.astype("str")), {}, "looks like an id"),
        (lambda t: t.assign(sex=t.index), {}, "limit on strata"),
        (lambda t: t.to_dict(), {}, "must be a table"),
        (None, {"levels": ["hospital", "doctor", "a", "b"]}, "limit is 3"),
        (None, {"levels": ["chain"]}, "cannot name a level"),
        (None, {"levels": ["site/ward"]}, "cannot name a level"),
        (None, {"levels": ["hospital", "hospital"]}, "one role"),
        (None, {"strata": "hospital"}, "as a level and again as the strata"),
        (None, {"strata": ["sex", "race"]}, "one column"),
        (None, {"formula": "y ~ C(doctor)"}, "as a level and again as a covariate"),
        (None, {"formula": "y ~ y"}, "one role"),
        (None, {"formula": "y ~ Y"}, "same column"),
        (None, {"link": "log"}, "link="),
        (None, {"missing": "omit"}, "missing="),
        (None, {"suppressed_below": 11}, "trials="),
        (None, {"trials": "age", "event": 1}, "patient rows"),
    ],
)
def test_refusals(change, options, cause):
    with pytest.raises(DataError, match=cause):
        encode(change(visits()) if change else visits(), **(MODEL | options))


def test_one_stratum_and_a_provider_without_events_stay_in():
    table = visits().assign(sex="female", y=lambda t: t.y * (t.hospital != "A"))
    design = encode(table, **MODEL).design
    assert (design.strata, design.levels[0].size) == (("female",), 3)


def test_limits_refuse_before_the_matrix_is_built(monkeypatch):
    table = visits(20_000).assign(code=lambda t: t.index % 900)
    monkeypatch.setattr(limits, "available_memory", lambda: 1e8)
    tracemalloc.start()
    with pytest.raises(DataError, match=r"20,000 rows by 899 terms needs about 0.3 GB"):
        encode(table, "y ~ C(code)")
    with pytest.raises(DataError, match="limit is 2,000"):
        encode(table, "y ~ C(code) * race")
    assert tracemalloc.get_traced_memory()[1] < 2e7
    tracemalloc.stop()
    monkeypatch.setattr(limits, "MAX_ROWS", 100)
    with pytest.raises(DataError, match="limit is 100"):
        encode(table, "y ~ 1")


@pytest.mark.parametrize("rows", [240, 30_000])
@pytest.mark.parametrize(
    ("extra", "warning"),
    [
        (lambda t: 1e9 + 12 * t.age, "collinear.*: 'age', 'x'\\."),
        (lambda t: t.race == "black", r"collinear.*: 'race\[T.other\]', 'race\[T.white\]', 'x'\."),
        (lambda t: 0.1, "constant.*: 'x'"),
        (lambda t: (t.sex == "male") * 0.1, "constant within each stratum.*: 'x'"),
        (lambda t: "same", "always 'same'"),
        (lambda t: np.where(t.index % 3 + t.y, "b", "a"), "no events.*: 'x = a'\\."),
        (lambda t: np.where(t.index % 3 + t.y, "b", "c"), "no events.*: 'x = c'\\."),
        (lambda t: (t.index % 3 == 0) & (t.y == 1), "only events.*: 'x = 1'\\."),
        (lambda t: (t.index % 3 == 0) | (t.y == 1), "no events.*: 'x = 0'\\."),
    ],
)
def test_uninformative_terms_are_named(extra, warning, rows):
    with pytest.warns(DataWarning, match=warning) as caught:
        encode(visits(rows).assign(x=extra), "y ~ age + race + risk + x", strata="sex")
    assert [record.filename for record in caught] == [__file__]


def test_a_rare_covariate_in_a_long_table_is_not_called_constant():
    table = visits(30_000).assign(rare=0)
    table.loc[[1, 2], ["rare", "y"]] = [[1, 0], [1, 1]]
    assert encode(table, "y ~ rare").design.covariates.sum() == 2


def test_no_covariates_means_no_formulaic():
    script = (
        "import sys, bayesprov.datasets as d, bayesprov.data.encoding as e;"
        "e.encode(d.surgical(), 'deaths ~ 1', trials='operations', levels='hospital');"
        "sys.exit('formulaic' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
