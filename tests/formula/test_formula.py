import json

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayesprov import DataError, DataWarning
from bayesprov.data.encoding import encode
from bayesprov.formula.covariates import Covariates, formula_columns, outcome_column

RICH = "y ~ scale(age) * sex + bs(cost, df=5) + cr(age, df=3):race + poly(stays, 2) + C(kind, 2)"


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(1)
    rows = 400
    return pd.DataFrame(
        {
            "y": rng.integers(0, 2, rows),
            "age": rng.uniform(18, 99, rows),
            "cost": rng.lognormal(8, 1, rows),
            "stays": rng.poisson(3, rows),
            "kind": rng.integers(1, 4, rows),
            "sex": rng.choice(["female", "male"], rows),
            "race": rng.choice(["black", "other", "white"], rows),
        }
    )


def matrix_of(table, right, **options):
    design = encode(table, f"y ~ {right}", **options).design
    return pd.DataFrame(design.covariates, columns=design.terms)


def assert_same_span(ours, theirs):
    ours, theirs = (np.asarray(m) / np.linalg.norm(m, axis=0) for m in (ours, theirs))
    rank = np.linalg.matrix_rank
    assert ours.shape[1] == rank(ours) == rank(theirs) == rank(np.c_[ours, theirs], tol=1e-8)


@pytest.mark.parametrize(
    "right",
    [
        "age + sex + C(kind)",
        "age * sex * race",
        "age:sex",
        "sex:race",
        "sex:race:C(kind)",
        "sex + race:C(kind):age",
        "(age + sex + race)**2 - age:race",
        "race / age",
        "log(cost) + np.log1p(stays) + np.sqrt(age) + I(age**2 / 100) + exp(kind)",
        "scale(age) + center(cost) + poly(stays, 3)",
        "bs(age, knots=[40, 60], degree=2)",
    ],
)
def test_the_columns_are_those_of_formulaic(table, right):
    ours, theirs = matrix_of(table, right), formulaic.model_matrix(right, table)
    assert_same_span(ours.assign(one=1.0), theirs)
    shared = [name for name in ours if name in theirs and not name.startswith("bs")]
    assert_allclose(ours[shared], theirs[shared], atol=1e-12)


def test_a_natural_spline_spans_the_textbook_basis_and_is_linear_outside(table):
    encoded = encode(table, "y ~ cr(age, df=4)")
    knots = np.array(encoded.covariates.learned["cr(age, df=4)"]["knots"])
    assert_allclose(knots, table.age.quantile([0, 0.25, 0.5, 0.75, 1]), atol=1)
    age = np.linspace(0, 130, 200)
    cubes = np.maximum(age[:, None] - knots, 0) ** 3
    steps = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    ours = encoded.covariates.matrix(pd.DataFrame({"age": age}))
    assert_same_span(
        np.c_[age * 0 + 1, ours], np.c_[age * 0 + 1, age, steps[:, :-1] - steps[:, -1:]]
    )


@pytest.mark.parametrize(
    ("right", "terms"),
    [
        ("sex", []),
        ("age * sex", ["age", "age:sex[T.male]"]),
        ("age + age:sex", ["age", "age:sex[T.male]"]),
        ("age:sex", ["age:sex[female]", "age:sex[male]"]),
        ("age * C(sex)", ["age", "age:C(sex)[T.male]"]),
        (
            "race:sex",
            [f"race[T.{r}]:sex[{s}]" for r in ("other", "white") for s in ("female", "male")],
        ),
    ],
)
def test_the_strata_intercepts_stand_for_their_main_effect(table, right, terms):
    ours = matrix_of(table, right, strata="sex")
    assert list(ours) == terms
    intercepts = pd.get_dummies(table.sex, dtype=float)
    assert_same_span(ours.join(intercepts), formulaic.model_matrix(f"sex + {right}", table))


def test_numbered_strata_interact_as_categories(table):
    names = list(matrix_of(table, "age * kind", strata="kind"))
    assert names == ["age", "age:kind[T.2]", "age:kind[T.3]"]


@pytest.mark.parametrize(
    "options",
    ["'white'", "reference='White'", "Treatment('white')", "contr.treatment(base='white')"],
)
def test_a_reference_category_can_be_chosen(table, options):
    expected = np.c_[table.race == "black", table.race == "other"]
    assert_array_equal(matrix_of(table, f"C(race, {options})"), expected)


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("I(age^2/100)", lambda t: t.age**2 / 100),
        ("I(40 <= age < 65)", lambda t: t.age.between(40, 65)),
        ("I((age > 65) & (sex == 'Male'))", lambda t: (t.age > 65) & (t.sex == "male")),
        ("I((age > 65) | (kind != 1))", lambda t: (t.age > 65) | (t.kind != 1)),
        ("I(race not in ['white', 'black'])", lambda t: t.race == "other"),
        ("minimum(stays, 4)", lambda t: t.stays.clip(upper=4)),
        ("C(age >= 65)", lambda t: t.age >= 65),
    ],
)
def test_expressions(table, right, expected):
    assert_allclose(matrix_of(table, right).iloc[:, 0], expected(table).astype(float))


def test_unusual_names(table):
    names = {"y": "died ~ 30d", "cost": "cost ($)", "age": "age.years", "sex": "class"}
    formula = "`died ~ 30d` ~ log(`cost ($)`) + age.years + sqrt(age.years) + class"
    assert outcome_column(formula) == "died ~ 30d"
    assert formula_columns(formula) == ("cost ($)", "age.years", "class")
    terms = encode(table.rename(columns=names), formula).design.terms
    assert terms == ("log(cost ($))", "age.years", "sqrt(age.years)", "class[T.male]")


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("y ~ age + (1|hospital)", "levels="),
        ("y ~ (1 + age || hospital)", "levels="),
        ("y ~ 0 + age", "always has an intercept"),
        ("y ~ age - 1", "always has an intercept"),
        ("y ~ age + age^2", r"I\(x\*\*2\)"),
        ("y ~ .", "Name each covariate"),
        ("y ~ offset(age)", "expected="),
        ("cbind(y, stays) ~ age", "trials="),
        ("age + sex", "A formula reads"),
        ("y ~", "A formula reads"),
        (None, "A formula reads"),
        ("y ~ age +", "cannot be read"),
        ("y ~ log(age", "cannot be read"),
        ("y ~ length of stay", "backticks"),
        ("y ~ 2 * age", "no column|cannot be read"),
        ("y ~ I(age > 1 & stays < 2)", "brackets"),
        ("y ~ log(bs(age, df=4))", "cannot hold"),
        ("y ~ bs(age, dof=4)", "called as bs"),
        ("y ~ bs(age, df=1)", "df must be"),
        ("y ~ poly(kind, 3)", "distinct values"),
        ("y ~ C(race, 'asian')", "not among"),
        ("y ~ log(stays)", r"'stays' gives no finite value of log\(stays\).*: 0 \(row"),
        ("y ~ bs(log(stays), df=4)", "no finite value"),
        ("y ~ log(sex)", "not a finite number"),
        ("y ~ agee", "Did you mean 'age'"),
        ("y ~ " + "*".join("abcdefghijklmnopqrstuvwx"), "limit is 2,000"),
    ],
)
def test_mistakes_are_explained(table, formula, cause):
    with pytest.raises(DataError, match=cause):
        encode(table, formula)


@pytest.mark.parametrize(
    "code",
    [
        "open('MARK', 'w')",
        "I(age.to_csv('MARK'))",
        "{np.save('MARK', age)}",
        "bs(age, df=open('MARK', 'w'))",
        "C(sex, [open('MARK', 'w') for _ in age])",
    ],
)
def test_a_formula_never_runs_code(table, tmp_path, code):
    formula = "y ~ " + code.replace("MARK", (tmp_path / "mark").as_posix())
    with pytest.raises(DataError):
        encode(table, formula)
    saved = encode(table, "y ~ age").covariates.to_json() | {"formula": formula}
    with pytest.raises(DataError):
        Covariates.from_json(saved)
    assert not any(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore::bayesprov.DataWarning")
class TestNewData:
    @pytest.fixture
    def encoded(self, table):
        return encode(table, RICH, strata="sex")

    def test_a_few_rows_are_encoded_as_in_training_after_saving(self, table, encoded):
        loaded = Covariates.from_json(json.loads(json.dumps(encoded.covariates.to_json())))
        untidy = table.iloc[:3].assign(race=table.race.str.upper() + " ").astype({"kind": "str"})
        assert_array_equal(loaded.matrix(untidy), encoded.design.covariates[:3])
        assert loaded.groups == encoded.covariates.groups
        assert sum(loaded.groups.values(), ()) == loaded.terms
        assert set(loaded.columns) == set(table) - {"y"}
        assert loaded.matrix(table.iloc[:0]).shape == (0, len(loaded.terms))

    def test_no_patients_value_is_saved(self, table, encoded):
        saved = json.dumps(encoded.covariates.to_json())
        assert not [value for value in [*table.age, *table.cost] if str(value)[:9] in saved]

    def test_new_categories_and_gaps_are_refused(self, table, encoded):
        with pytest.raises(DataError, match=r"has not seen.*'asian'"):
            encoded.covariates.matrix(table.assign(race="asian"))
        with pytest.raises(DataError, match="'age' is missing in 400 rows"):
            encoded.covariates.matrix(table.assign(age=np.nan))

    def test_a_b_spline_is_held_at_its_boundary(self, table):
        covariates = encode(table, "y ~ bs(age, df=4)").covariates
        assert_array_equal(*covariates.matrix(pd.DataFrame({"age": [110, 500]})))

    @pytest.mark.parametrize("damage", [{"learned": {}}, {"categories": {}}, {"terms": None}])
    def test_damage_is_noticed_on_loading(self, encoded, damage):
        with pytest.raises(DataError, match="damaged"):
            Covariates.from_json(encoded.covariates.to_json() | damage)


def test_numbers_as_text_are_numbers_and_padded_codes_are_categories(table):
    as_text = table.astype({"age": "str"}).assign(kind="0" + table.kind.astype("str"))
    assert list(matrix_of(as_text, "age + kind")) == ["age", "kind[T.02]", "kind[T.03]"]
    as_text.loc[5, "age"] = "about 70"
    with pytest.raises(DataError, match=r"'about 70' \(row 5\)"):
        matrix_of(as_text, "age")


@pytest.mark.parametrize("spelling", ["${}", "{} kg", "{},5"])
def test_measurements_with_units_are_not_taken_for_categories(table, spelling):
    with pytest.raises(DataError, match="'age' is not a finite number"):
        matrix_of(table.assign(age=(table.age // 3).astype(int).map(spelling.format)), "age")


def test_a_stray_leading_zero_is_not_taken_for_a_code(table):
    padded = table.assign(stays=table.stays.astype("str").replace("3", "03"))
    with pytest.raises(DataError, match="codes or numbers"):
        matrix_of(padded, "stays")
    assert_array_equal(matrix_of(padded, "I(stays)"), table[["stays"]])


def test_a_zero_padded_age_is_not_taken_for_categories(table):
    age = table.age.astype(int).clip(60, 89)
    padded = table.assign(age=age.map("{:03}".format))
    with pytest.raises(DataError, match=r"leading zeros in '060'.*I\(age\)"):
        matrix_of(padded, "age")
    assert_array_equal(matrix_of(padded, "I(age)").iloc[:, 0], age)


def test_a_comparison_hides_no_undefined_value(table):
    with pytest.raises(DataError, match="gives no finite value"):
        encode(table, "y ~ I(stays / (stays * kind) > 0.5)")


def test_a_mistyped_label_is_named(table):
    with pytest.warns(DataWarning, match="names 'whte', which no row has"):
        encode(table, 'y ~ I(race in ["Black", "whte"])')
