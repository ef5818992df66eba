"""The published view shows only what it has a rule for."""

from dataclasses import replace

import pandas as pd
import pytest

import bayesprov as bp
from bayesprov.reporting.columns import MEANINGS, entry_for
from bayesprov.reporting.disclosure.notes import naming_nobody
from bayesprov.reporting.disclosure.published import publish
from bayesprov.reporting.findings import findings
from bayesprov.reporting.tables import result_tables

FITS = ["provider_fit", "composite_fit", "readmission_fit"]


def with_method(fit, name, method):
    """Return the fit as a later release might have it, with a new or a changed table."""
    return type("Later", (type(fit),), {name: method})(fit.idata, fit.about, fit.model)


@pytest.mark.parametrize("name", FITS)
def test_an_unknown_table_is_withheld(request, name):
    fit = with_method(request.getfixturevalue(name), "deaths", lambda _: pd.DataFrame({"n": [3]}))
    view = publish(fit, 11)
    for table in ("deaths", "cells", "idata", "model", "counts"):
        with pytest.raises(AttributeError, match="withheld"):
            getattr(view, table)
    with pytest.raises(bp.DataError, match="withheld"):
        view.table("deaths")
    with pytest.raises(bp.DataError, match="withheld"):
        view.draws("effect_doctor")


@pytest.mark.parametrize(
    ("name", "table"),
    [("provider_fit", "rates"), ("composite_fit", "composite"), ("composite_fit", "variation")],
)
def test_an_unknown_column_is_withheld(request, name, table):
    fit = request.getfixturevalue(name)
    later = with_method(fit, table, lambda _, *a: getattr(fit, table)(*a).assign(deaths=3))
    assert "deaths" in publish(later).table(table)
    pd.testing.assert_frame_equal(publish(later, 11).table(table), publish(fit, 11).table(table))


def test_rows_in_another_order_keep_their_masks(provider_fit):
    later = with_method(provider_fit, "rates", lambda _, *a: provider_fit.rates(*a)[::-1])
    usual = publish(provider_fit, 11).rates()
    pd.testing.assert_frame_equal(publish(later, 11).rates().sort_index(), usual)


def test_the_explanation_of_a_hidden_cell_is_hidden(composite_fit):
    view = publish(composite_fit, 11)
    hidden = view.rates().pivot(index="facility", columns="indicator", values="hidden")
    provider = hidden.index[hidden.sum(axis=1) == 1][0]
    for indicator, is_hidden in hidden.loc[provider].items():
        evidence = view.explanations()["evidence"].sel(facility=provider, indicator=indicator)
        expected = hidden.loc[provider] | is_hidden | (hidden.columns == indicator)
        assert evidence.isnull().to_numpy().tolist() == expected.tolist()


@pytest.mark.parametrize("name", FITS)
def test_every_exported_column_is_explained(request, name, view_of):
    fit = view_of(request.getfixturevalue(name))
    names = {entry_for(column) for table in result_tables(fit).values() for column in table}
    assert names - {*MEANINGS, *fit.own_columns} == set()


def test_one_view_computes_each_table_once(provider_fit):
    calls = []

    def reliability(_, *arguments, **options):
        calls.append(arguments)
        return provider_fit.reliability(*arguments, **options)

    view = publish(with_method(provider_fit, "reliability", reliability), 11)
    result_tables(view)
    findings(view)
    assert sorted(calls) == [("doctor",), ("hospital",)]
    with pytest.raises(bp.DataError, match="has its options already"):
        findings(view, hide_counts_below=1)


def test_a_sheet_has_no_note_that_could_name_another(readmission_fit):
    notes = (
        "Left out 1,204 rows, to keep those where hospital is not H03 or H25.",
        "Left out 30 of 900 rows for missing values (30 in 'age'). 'H03' lost all of them.",
        "12 hidden counts ('<11') taken as censored: from 1 to 10 events.",
        "1320 is the only hospital in its region.",
    )
    view = publish(replace(readmission_fit, about=replace(readmission_fit.about, notes=notes)))
    assert naming_nobody(view.notes) == [
        "Left out 1,204 rows.",
        "Left out 30 of 900 rows for missing values.",
        "12 hidden counts taken as censored.",
        "The full report has more on the data.",
    ]
