from itertools import product

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

import bayesprov as bp
from bayesprov.studies import best_subset as search

COLUMNS = {"patient": "patient", "order": "visit"}
SLOPES = [0.6, -0.5, 0.5] + [0] * 43
FORMULA = "readmitted ~ " + " + ".join(f"x{k}" for k in range(1, 47))


@pytest.fixture(scope="module")
def stays():
    return bp.simulate.discharges(2500, covariates=SLOPES, intercept=-2, seed=1)[0]


@given(st.integers(0, 10_000))
def test_the_search_finds_the_cheapest_of_all_subsets(seed):
    rng = np.random.default_rng(seed)
    owner = np.repeat([0, 1, 3, 4, 5, 6, 7], rng.integers(1, 3, 7))
    covariance = np.cov(rng.normal(size=(len(owner), len(owner) + 4)))
    estimates = rng.multivariate_normal(rng.normal(0, 0.5, len(owner)), covariance)

    def cost(kept):
        out = ~np.array(kept)[owner]
        loss = estimates[out] @ np.linalg.solve(covariance[np.ix_(out, out)], estimates[out])
        return loss + 2 * (~out).sum()

    kept, complete = search.best_subset(estimates, covariance, owner)
    assert complete
    assert cost(kept) == pytest.approx(min(map(cost, product([False, True], repeat=8))))


@pytest.mark.parametrize("method", ["first", "gee"])
def test_46_candidates_are_tested_as_statsmodels_would(stays, method):
    selection = bp.select_variables(stays, FORMULA, method=method, **COLUMNS)
    table = selection.table.set_index("variable")
    kept = table.index[table["selected"]].tolist()
    assert kept[:3] == ["x1", "x2", "x3"] and len(kept) < 10
    assert selection.formula == "readmitted ~ " + " + ".join(kept)
    assert ((table["dropped_at"] == "screen") == (table["p_alone"] >= 0.1)).all()
    assert (table["p_adjusted"][kept] < 0.05).all()

    def p_values(names):
        rows = stays[stays["visit"] == 1] if method == "first" else stays
        clusters = {"groups": rows["patient"].factorize()[0], "use_correction": False}
        robust = {"cov_type": "cluster", "cov_kwds": clusters} if method == "gee" else {}
        model = sm.Logit(rows["readmitted"], sm.add_constant(rows[names]))
        return model.fit(disp=0, **robust).pvalues[names].to_numpy()

    assert table["p_adjusted"][kept].to_numpy() == pytest.approx(p_values(kept), rel=1e-4)
    assert table["p_alone"]["x9"] == pytest.approx(p_values(["x9"])[0], rel=1e-4)


def test_terms_stay_whole_and_the_formula_can_be_fitted(stays):
    # x1 acts only through this interaction, whose main effects say nothing.
    sign = np.where(stays["x4"] > 0, 1, -1)
    table = stays.rename(columns={"x2": "blood sugar", "readmitted": "came back"})
    table = table.assign(sign=sign, mixed=stays["x1"] * sign, band=stays["x3"].clip(-1, 1).round())
    formula = "`came back` ~ bs(`blood sugar`, df=4) + C(band) + sign * mixed"
    selection = bp.select_variables(table, formula, **COLUMNS)
    assert selection.table["selected"].all()
    terms = [
        bp.ReadmissionModel(table, f, **COLUMNS).encoded.design.terms
        for f in (formula, selection.formula)
    ]
    assert terms[0] == terms[1]


def test_variables_without_an_estimate_are_named_and_left_out(stays):
    never = (stays["readmitted"] == 0) & (stays["x5"] > 2)
    table = stays.assign(copy=2 * stays["x1"], never=never)
    with pytest.warns(bp.DataWarning) as caught:
        selection = bp.select_variables(table, "readmitted ~ x1 + copy + never", **COLUMNS)
    assert "left out: 'copy', 'never'" in str(caught[-1].message)
    assert selection.formula == "readmitted ~ x1"


def test_nothing_may_be_selected_and_a_cut_search_says_so(stays, monkeypatch):
    assert bp.select_variables(stays, "readmitted ~ x1", screen=0, **COLUMNS).formula.endswith(
        "~ 1"
    )
    monkeypatch.setattr(search, "MOST_NODES", 2)
    with pytest.warns(bp.DataWarning, match="search stopped"):
        bp.select_variables(stays, "readmitted ~ x1 + x2 + x3", **COLUMNS)


def test_one_patients_category_is_not_made_significant_by_its_sandwich(stays):
    patients = stays.groupby("patient")["readmitted"].agg(["size", "sum"])
    lone = patients.query("size == 2 and sum == 1").index[0]
    table = stays.assign(rare=stays["patient"] == lone)
    with pytest.warns(bp.DataWarning, match="under 5 patients"):
        selection = bp.select_variables(table, "readmitted ~ rare", **COLUMNS)
    assert selection.table["p_alone"][0] > 0.1
