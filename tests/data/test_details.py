"""Names, attributes, domains, a composite's traits, and crossed levels."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bayesprov as bp
from bayesprov import DataError
from bayesprov.data.encoding import encode
from bayesprov.messages import singular
from tests.encoded import encode_counts

NESTED = {"levels": ["site", "doctor"]}
CROSSED = {"levels": "site", "crossed": "doctor"}


def visits(rows=400):
    rng = np.random.default_rng(4)
    site, doctor = rng.integers(0, 4, rows), rng.integers(0, 6, rows)
    table = pd.DataFrame({"site": site, "doctor": doctor, "year": rng.integers(2018, 2021, rows)})
    return table.assign(
        y=rng.integers(0, 2, rows),
        age=rng.normal(size=rows),
        name=[f"Site {at}" for at in site],
        state=np.where(site < 2, "NY", "VT"),
        person=[f"Dr {at}" for at in doctor],
    )


def cells():
    table = visits().groupby(["site", "person"], as_index=False).y.agg(["sum", "count"])
    return table.assign(
        topic=np.where(table.person < "Dr 2", "heart", "lung"), beds=10 + table.site
    )


def composite(table, **options):
    names = {"provider": "site", "indicator": "person", "events": "sum", "trials": "count"}
    return encode_counts(table, **names, **options)


@pytest.mark.parametrize("levels", [NESTED, CROSSED])
def test_a_column_belongs_to_the_outermost_level_within_which_it_is_constant(levels):
    options = {"label": "name", "attributes": ["person", "state"], "noun": {"doctor": "surgeon"}}
    sites, doctors = encode(visits(), "y ~ 1", **levels, **options).design.levels
    assert sites.details.to_dict("list") == {
        "name": [f"Site {at}" for at in range(4)],
        "state": ["NY", "NY", "VT", "VT"],
    }
    assert doctors.details.person.tolist() == [f"Dr {at}" for at in doctors.labels.doctor]
    assert (sites.label, doctors.label, sites.noun, doctors.noun) == ("name", None, None, "surgeon")


@pytest.mark.parametrize("options", [{"period": "year"}, {"strata": "year"}, {}])
def test_the_latest_name_stands_in_any_order_of_rows(options):
    table = visits().assign(name=lambda t: t.name + " in " + t.year.astype(str))
    table.loc[(table.site == 0) & (table.year == 2020), "name"] = None
    table.loc[table.site == 1, "name"] = None
    (sites,) = encode(table, "y ~ 1", levels="site", label="name", **options).design.levels
    assert sites.details.name.tolist() == ["Site 0 in 2019", "", "Site 2 in 2020", "Site 3 in 2020"]


def test_attributes_with_gaps_keep_their_kind():
    table = visits().assign(beds=lambda t: (10 * t.site).where(t.site > 0))
    table["rural"] = (table.site > 1).astype("boolean").where(table.site > 0)
    (sites,) = encode(table, "y ~ 1", levels="site", attributes=["beds", "rural"]).design.levels
    assert_array_equal(sites.details.beds, [np.nan, 10, 20, 30])
    assert sites.details.rural.tolist() == ["", "False", "True", "True"]


def test_a_tables_own_names_are_the_default():
    table = visits()
    table.attrs["bayesprov"] = {
        "site": {"label": "name", "attributes": ["state"], "noun": "clinic"}
    }
    (sites,) = encode(table, "y ~ 1", levels="site").design.levels
    assert (list(sites.details), sites.noun) == (["name", "state"], "clinic")
    (sites,) = encode(table.drop(columns="name"), "y ~ 1", levels="site", noun="ward").design.levels
    assert (list(sites.details), sites.noun) == (["state"], "ward")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"attributes": "age"}, "'age' varies within"),
        ({"attributes": "site"}, "one role"),
        ({"attributes": "rank"}, "results use the name"),
        ({"label": {"ward": "name"}}, "dict of them by level"),
        ({"noun": "hospital"}, "dict of them by level"),
        ({"crossed": "doctor"}, "one role"),
        ({"levels": "site", "crossed": "name"}, "cannot be told apart"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(DataError, match=cause):
        encode(visits().assign(rank=1), "y ~ 1", **NESTED | options)


def test_a_crossed_doctor_is_one_unit_and_the_nested_note_says_how():
    table = visits()
    assert 'crossed="doctor"' in encode(table, "y ~ 1", **NESTED).notes[0]
    encoded = encode(table, "y ~ 1", **CROSSED)
    _, doctors = encoded.design.levels
    assert (doctors.size, doctors.crossed, doctors.within, encoded.notes) == (6, True, None, ())
    assert_array_equal(doctors.labels.doctor[doctors.unit], table.doctor)


def test_crossed_means_are_the_nested_ones_where_each_doctor_has_one_site():
    table = visits().assign(doctor=lambda t: 10 * t.site + t.doctor)
    nested, crossed = (encode(table, "y ~ age", mundlak=True, **each) for each in (NESTED, CROSSED))
    assert_allclose(nested.design.covariates, crossed.design.covariates)


def test_a_noun_from_a_header_loses_its_capitals_but_for_acronyms():
    headers = ["Hospital ID", "PROVIDER_CODE", "NHS Trust", "GP", "OSHPDID", "doctor"]
    nouns = ["hospital", "provider", "NHS trust", "GP", "OSHPDID", "doctor"]
    assert list(map(singular, headers)) == nouns


def test_domains_are_by_indicator():
    table = cells()
    assert composite(table, domain="topic").domains == ("heart",) * 2 + ("lung",) * 4
    table.loc[0, "topic"] = "lung"
    with pytest.raises(DataError, match="none or several to 'Dr 0'"):
        composite(table, domain="topic")


def test_a_composites_traits_belong_to_its_providers():
    design = composite(cells(), traits="log(beds)").design
    assert (design.terms, design.covariates.shape) == ((), (24, 0))
    assert_allclose(design.levels[0].traits["log(beds)"], np.log([10, 11, 12, 13]))
    with pytest.raises(DataError, match="one value for each site"):
        composite(cells(), traits="log(count)")
    with pytest.warns(bp.DataWarning), pytest.raises(DataError, match="same for every provider"):
        composite(cells().assign(beds=5), traits="beds")


def test_a_saved_fit_keeps_its_roles_and_names_and_reads_its_rows_again(tmp_path):
    table = visits().assign(y=lambda t: np.resize(["died", "home", "ward", "?"], len(t)))
    table["City/Town"] = table.state.where(table.site > 0)
    model = bp.ProviderModel(
        table,
        "y ~ age",
        **CROSSED,
        label={"site": "name", "doctor": "person"},
        attributes="City/Town",
        event="died",
        no_event=["home", "ward"],
        missing="drop",
    )
    fit = model.fit(seed=1, chains=2, draws=20, warn=False)
    fit.save(tmp_path / "fit.nc")
    loaded = bp.load(tmp_path / "fit.nc")
    assert loaded.about.roles == model.about.roles
    rates = loaded.rates("site")
    assert rates["City/Town"].tolist() == ["", "NY", "VT", "VT"]
    assert loaded.rates("doctor").person.tolist() == [f"Dr {at}" for at in range(6)]
    pd.testing.assert_frame_equal(loaded.calibration(data=table), fit.calibration())
