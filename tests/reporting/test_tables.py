import numpy as np
import pandas as pd
import pytest
from scipy.linalg import null_space
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import cross_val_predict

import bayesprov as bp
from bayesprov.reporting.disclosure.notes import without_small_counts
from bayesprov.reporting.disclosure.published import publish
from bayesprov.reporting.export import write_csv
from bayesprov.reporting.tables import result_tables
from bayesprov.results.odds_ratios import odds_ratios


def exported(view, folder):
    """Return the tables as a reader of the files finds them."""
    for stem, table in result_tables(view).items():
        write_csv(table, folder / f"{stem}.csv", overwrite=True)
    return {path.stem: pd.read_csv(path) for path in folder.glob("*.csv")}


def test_tables_are_the_fits_own(provider_fit, composite_fit, view_of):
    tables = result_tables(view_of(provider_fit))
    for stem, own in {
        "rates": provider_fit.rates("doctor"),
        "overall_rates_by_hospital": provider_fit.rates("hospital", overall=True),
        "direct_rates": provider_fit.rates("doctor", "direct", overall=True),
        "correlations": provider_fit.correlations(),
    }.items():
        pd.testing.assert_frame_equal(tables[stem], own, check_dtype=False)
    for weights in ("equal", {"QI01": 1}, {"QI02": 1}):
        own = composite_fit.composite(weights)
        pd.testing.assert_frame_equal(
            result_tables(composite_fit, weights=weights)["composite"], own
        )


def test_changing_a_table_changes_no_later_one(provider_fit, view_of):
    table = result_tables(view_of(provider_fit))["rates"]
    table.loc[0, "mean"] = 99
    assert result_tables(view_of(provider_fit))["rates"].loc[0, "mean"] < 1


@pytest.mark.parametrize("name", ["provider_fit", "composite_fit", "readmission_fit"])
def test_no_exported_count_is_small(request, name, view_of, tmp_path):
    def smallest(below):
        counts = []
        for table in exported(view_of(request.getfixturevalue(name), below), tmp_path).values():
            counts += [table[c] for c in table if c in ("events", "trials") or c.endswith("cases")]
            if (cases := table.get("cases", table.get("trials"))) is not None and "events" in table:
                counts.append(cases - table["events"])
        counts = pd.concat(counts)
        return counts[counts > 0].min()

    assert smallest(None) < 11 <= smallest(11)


def test_no_hidden_count_follows_from_the_exported_totals(provider_fit, view_of, tmp_path):
    tables, cells = exported(view_of(provider_fit, 11), tmp_path), provider_fit.cells()
    sums = [np.ones(len(cells))]
    for table in tables.values():
        if known := [name for name in ("cases", "events", "observed") if name in table]:
            for _, row in table.dropna(subset=known, how="all").iterrows():
                keys = [k for k in ("hospital", "doctor", "stratum") if row.get(k, "all") != "all"]
                sums.append((cells[keys] == row[keys]).all(axis=1).to_numpy(float))
    free = np.abs(null_space(np.array(sums))).max(axis=1) > 1e-8
    small = cells["events"].between(1, 10) | (cells["cases"] - cells["events"]).between(1, 10)
    assert small.sum() > 10
    assert free[small].all()
    assert tables["rates"]["hidden"].sum() < 2 * small.sum()


def test_a_hidden_row_keeps_only_its_verdict_and_a_rounded_estimate(provider_fit, view_of):
    full, tables = (result_tables(view_of(provider_fit, below)) for below in (None, 11))
    for stem in ("rates", "overall_rates", "direct_rates", "effects", "funnel", "ranks"):
        table, hidden = tables[stem].drop(columns="hidden"), tables[stem]["hidden"]
        numbers = (
            table[hidden]
            .drop(columns="out_of", errors="ignore")
            .select_dtypes("number")
            .dropna(axis=1, how="all")
        )
        assert list(numbers) == (["mean", "ratio"] if stem.endswith("rates") else [])
        assert np.allclose(numbers, full[stem].loc[hidden, list(numbers)], rtol=0.05)
        assert (numbers == numbers.map(lambda value: float(f"{value:.2g}"))).all(axis=None)
        pd.testing.assert_frame_equal(table[~hidden], full[stem][~hidden], check_dtype=False)
    assert tables["rates"]["flag"].equals(full["rates"]["flag"])


def test_a_composite_hides_the_sums_that_hold_a_hidden_cell(composite_fit):
    tables = result_tables(composite_fit, hide_counts_below=11)
    cells = tables["rates"]
    partly = cells.groupby("facility")["hidden"].any().to_numpy()
    assert 0 < partly.mean() < 1
    for stem, name in [("composite", "observed"), ("ranks", "observed"), ("flags", "cases")]:
        assert (tables[stem][name].isna() == partly).all()
    assert cells.loc[cells["hidden"], ["univariate", "outside", "sd"]].isna().all(axis=None)
    assert (cells.groupby("indicator")["hidden"].sum() != 1).all()
    # The score of one indicator is that cell's rate, and its interval would tell the cases.
    alone = result_tables(composite_fit, hide_counts_below=11, weights={"QI01": 1})["composite"]
    assert (alone["sd"].isna() == cells["hidden"].to_numpy()[::3]).all()


def test_estimates_do_not_give_hidden_counts_back(tmp_path):
    rng = np.random.default_rng(1)
    cases = rng.integers(25, 120, 800)
    events = rng.binomial(cases, 1 / (1 + np.exp(2.4 - rng.normal(0, 0.5, len(cases)))))
    counts = pd.DataFrame({"unit": np.arange(len(cases)), "y": events, "n": cases})
    fit = bp.ProviderModel(counts, "y ~ 1", levels="unit", trials="n").fit(seed=1)
    small = (events > 0) & (events < 11)
    guessing = np.bincount(events[small]).max() / small.sum()

    # Blanking events and observed rates alone fails: the posterior's slope gives them back.
    full = result_tables(fit)
    predicted = full["rates"].eval("cases * expected * ratio")
    slope = full["effects"]["mean"] / full["variation"]["mean"][0] ** 2
    assert ((predicted + slope).round() == events)[small].mean() > 0.95

    # A learner that is even shown other hidden rows' true counts, and reads every column.
    tables = exported(publish(fit, 11), tmp_path).values()
    columns = pd.concat([t.drop(columns="unit") for t in tables if "unit" in t], axis=1)
    columns = pd.get_dummies(columns.set_axis(range(columns.shape[1]), axis=1)[small])
    columns = columns.dropna(axis=1, how="all").to_numpy(float)
    learner = ExtraTreesClassifier(60, min_samples_leaf=8, random_state=1)
    right = (cross_val_predict(learner, columns, events[small], cv=3) == events[small]).mean()
    print(f"{small.sum()} hidden: {right:.1%} recovered, {guessing:.1%} by guessing")
    assert right < 0.5


def test_a_continuous_outcome_hides_only_small_samples(visits):
    table = visits.assign(cost=visits["x1"] + np.random.default_rng(1).normal(size=len(visits)))
    fit = bp.ProviderModel(table, "cost ~ 1", levels="doctor", link="identity").fit(seed=1)
    rates = result_tables(fit, hide_counts_below=11)["rates"]
    assert (rates["hidden"] == (fit.cells()["cases"] < 11)).all()


def test_data_with_few_events_in_all_are_refused():
    counts = pd.DataFrame({"unit": list("abc"), "y": [1, 0, 3], "n": 50})
    fit = bp.ProviderModel(counts, "y ~ 1", levels="unit", trials="n").fit(seed=1)
    with pytest.raises(bp.DataError, match="whole data set"):
        result_tables(fit, hide_counts_below=11)


@pytest.mark.parametrize(("lost", "said"), [(3, "under 11 rows"), (12, "13 rows")])
def test_notes_give_no_small_number_of_rows(visits, lost, said):
    table = visits.reset_index(drop=True).astype({"outcome": float})
    table.loc[: lost - 1, "x1"] = table.loc[500, "outcome"] = np.nan
    (note,) = bp.ProviderModel(table, "outcome ~ x1", levels="doctor", missing="drop").about.notes
    assert without_small_counts(note, 11) == f"Left out {said} for missing values."
    assert without_small_counts(note, None) == note


def test_a_note_tells_neither_the_rows_given_nor_whose_were_left_out():
    note = "Left out 30 of 900 rows for missing values (30 in 'age')."
    said = without_small_counts(f"{note} They belong to 'H3' (2 of 9). Their rate is 3.3%.", 11)
    assert said == note.replace(" of 900", "")


def test_notes_give_no_small_number_of_readmissions(readmission_fit):
    note = next(note for note in readmission_fit.notes if "% readmitted" in note)
    assert without_small_counts(note, 11) == note
    assert "%" not in without_small_counts(note, 2000)


def test_hidden_rows_count_towards_the_false_flags_expected():
    counts = pd.DataFrame({"hospital": range(400), "cases": 100})
    rng = np.random.default_rng(1)
    counts["events"] = rng.binomial(100, rng.beta(3, 15, 400))
    fit = bp.ProviderModel(counts, "events ~ 1", levels="hospital", trials="cases").fit(seed=1)
    tables, exact = result_tables(fit, hide_counts_below=11), fit.flag_counts()
    assert tables["rates"].query("flag == 'better'")["hidden"].mean() > 0.9
    assert exact["expected_false"][0] > 0.1
    pd.testing.assert_frame_equal(tables["flag_counts"], exact.round(1))


def test_a_stratum_called_all_is_counted_apart_from_the_overall_flags(visits):
    table = visits.replace({"stratum": {"male": "all"}})
    fit = bp.ProviderModel(table, "outcome ~ 1", levels="hospital", strata="stratum").fit(seed=1)
    providers = result_tables(fit)["flag_counts"]["providers"].to_numpy()
    assert providers.reshape(-1, 4).sum(axis=1).tolist() == [8, 8, 8]


def test_a_note_gives_no_bound_tighter_than_the_threshold():
    note = "For 'ward', on which under 5 patients differ, the intervals are too narrow."
    assert without_small_counts(note, 11) == note.replace("5", "11")
    assert without_small_counts(note, 4) == note


def test_a_vague_odds_ratio_lies_inside_its_interval():
    stays, _ = bp.simulate.discharges(300, covariates=1, seed=1)
    stays["rare"] = (stays["readmitted"] == 1).cumsum().eq(1) & (stays["readmitted"] == 1)
    with pytest.warns(bp.DataWarning, match="only events"):
        model = bp.ReadmissionModel(
            stays, "readmitted ~ rare", patient="patient", order="visit", method="all"
        )
    fit = model.fit(seed=1)
    (row,) = odds_ratios(fit).itertuples()
    logs = fit.draws("coefficient")
    assert row.lower < row.mean < row.upper
    assert 2 * row.mean < np.exp(logs).mean()
    assert row.mean == pytest.approx(np.exp(logs.mean()))
