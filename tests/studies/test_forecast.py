import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import bayesprov as bp
from tests.composite_cases import awkward_counts, awkward_fit, model, plain_fit, two_years

KEYS = ["facility", "indicator"]


def paired(fit, later):
    cells = fit.rates().merge(later, on=KEYS, suffixes=("", "_later"))
    cells["actual"] = pd.to_numeric(cells["events_later"], "coerce") / cells["eligible"]
    return cells.dropna(subset=["observed", "actual"]).rename(columns={"mean": "joint"})


def root_mean_square(errors, weights=None):
    return np.sqrt(np.average(errors**2, weights=weights))


@pytest.mark.parametrize("estimate", ["observed", "pooled", "univariate", "joint"])
def test_all_three_targets_match_brute_force(estimate):
    later = two_years()[1].sample(150, random_state=0)
    table = bp.forecast_check(plain_fit(), later, "equal").set_index(["estimate", "target"])
    totals = two_years()[0].groupby("indicator")[["events", "eligible"]].sum()
    cells = paired(plain_fit(), later)
    cells["pooled"] = cells["indicator"].map(totals["events"] / totals["eligible"])
    error, cases = cells[estimate] - cells["actual"], cells["eligible"]
    for target, errors, weights in (
        ("cell rates", error, cases),
        ("composite scores", error.groupby(cells["facility"]).mean(), None),
        ("total events", (error * cases).groupby(cells["facility"]).sum(), None),
    ):
        row = table.loc[estimate, target]
        assert row["count"] == len(errors)
        assert row["rmse"] == pytest.approx(root_mean_square(errors, weights))
        assert row["mae"] == pytest.approx(np.average(errors.abs(), weights=weights))
        assert row["bias"] == pytest.approx(np.average(errors, weights=weights))


def test_the_standard_error_matches_a_bootstrap_of_providers():
    later = two_years()[1]
    cells = paired(plain_fit(), later)
    times = np.random.default_rng(0).multinomial(60, np.full(60, 1 / 60), 2000).repeat(3, axis=1)
    weights = times * cells["eligible"].to_numpy()
    squares = cells[["observed", "joint"]].sub(cells["actual"], axis=0).to_numpy() ** 2
    observed, joint = np.sqrt(weights @ squares / weights.sum(axis=1, keepdims=True)).T
    row = bp.forecast_check(plain_fit(), later).iloc[0]
    assert row["excess_se"] == pytest.approx(np.std(observed - joint), rel=0.15)


def test_estimates_move_to_the_later_case_mix_and_hidden_counts_are_named():
    later = awkward_counts(year=1)
    with pytest.warns(bp.DataWarning, match="later counts hidden"):
        table = bp.forecast_check(awkward_fit(), later).set_index(["estimate", "target"])
    cells = paired(awkward_fit(), later)
    moved = expit(logit(cells["joint"]) - logit(cells["expected"]) + logit(cells["expected_later"]))
    expected = root_mean_square(moved - cells["actual"], cells["eligible"])
    assert table.loc[("joint", "cell rates"), "rmse"] == pytest.approx(expected)


def test_ids_without_a_partner_are_counted():
    later = two_years()[1]
    renamed = later.replace({"F00001": "new"}).assign(indicator=later["indicator"].str.lower())
    with pytest.warns(bp.DataWarning, match="1 of 60 ids"):
        assert bp.forecast_check(plain_fit(), renamed)["count"][0] == 177
    with pytest.warns(bp.DataWarning), pytest.raises(bp.DataError, match="both periods"):
        bp.forecast_check(plain_fit(), later.assign(facility="x" + later["facility"]))


def test_lost_leading_zeros_are_named():
    first, later = (year.assign(facility=year["facility"].str[1:]) for year in two_years())
    with pytest.raises(bp.DataError, match="leading zeros"):
        bp.forecast_check(model(first).fit(seed=1), later.astype({"facility": int}))


@pytest.mark.filterwarnings("ignore:.*no partner")
def test_california_2017_forecasts_2018_as_nuts_does(real_file):
    counts = bp.read_table(real_file("ca_mortality_2017_2018"))
    columns = {
        "provider": "hospital",
        "indicator": "condition",
        "events": "deaths",
        "trials": "cases",
    }
    fit = bp.CompositeModel(counts.query("year == 2017"), **columns).fit(seed=1)
    table = bp.forecast_check(fit, counts.query("year == 2018")).query("target == 'cell rates'")
    assert set(table["count"]) == {2473}
    np.testing.assert_allclose(100 * table["rmse"], [2.518, 2.433, 2.181, 2.138], atol=0.01)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*no partner")
def test_california_forecasts_2015_better_from_drift_than_from_one_year_or_all(real_file):
    conditions = ["AMI", "Acute Stroke", "GI Hemorrhage", "Heart Failure", "PCI", "Craniotomy"]
    rows = bp.read_table(real_file("ca_mortality_2010_2015")).dropna(
        subset=["OSHPDID", "# of Cases"]
    )
    rows = rows[rows["Procedure/Condition"].isin([*conditions, "Carotid Endarterectomy"])]
    fit = bp.CompositeModel(
        rows.query("YEAR < 2015"),
        provider="OSHPDID",
        indicator="Procedure/Condition",
        events="# of Deaths",
        trials="# of Cases",
        period="YEAR",
        missing="drop",
        impossible="drop",
    ).fit(seed=1, chains=2)
    table = bp.forecast_check(fit, rows.query("YEAR == 2015")).query("target == 'cell rates'")
    errors = 100 * table.set_index("estimate")["rmse"]
    print(errors)
    assert set(table["count"]) == {1660}
    np.testing.assert_allclose(errors[["observed", "joint"]], [2.516, 2.149], atol=0.01)
    assert errors["forecast"] <= 2.10
    assert errors["forecast"] < errors["pooled years"] < errors["joint"]
