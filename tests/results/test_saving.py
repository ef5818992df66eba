import json
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import bayesprov as bp
from bayesprov.results.saving import _CHUNK_VALUES, _chunk
from tests.saved_fits import every_table, stays

pytestmark = pytest.mark.filterwarnings(
    "ignore::bayesprov.ConvergenceWarning", "error::xarray.SerializationWarning"
)

FORMAT_1 = Path(__file__).with_name("format_1")
QUICK = {"seed": 3, "chains": 2, "draws": 100}
ODD_LABELS = ["010001", "10001", "Zoë's $1 <b>", "東京", "a/b", "=1+1", "🏥", "1e5"]


def visits(link):
    sizes = {"hospital": 8, "doctor": 3}
    return bp.simulate.visits(sizes, 30, sd=0.5, link=link, seed=1)[0]


def numbers_of(ids):
    return ids.str[1:].astype(int)


def provider_model(link):
    table, options = visits(link), {"strata": "stratum"}
    if link == "logit":
        table["hospital"] = np.array(ODD_LABELS)[numbers_of(table["hospital"]) - 1]
        table["doctor"] = (numbers_of(table["doctor"]) % 3).map("Dr Ø{}".format)
        table["stratum"] = table["stratum"].map({"female": "♀", "male": "♂"})
        table["outcome"] += 1
        options |= {"event": np.int64(2), "mundlak": ("x1",), "leading_zeros": "keep"}
    elif link == "probit":
        table["hospital"] = numbers_of(table["hospital"]) + 2**60
        table["doctor"] = numbers_of(table["doctor"])
        table["stratum"] = table["stratum"] == "male"
        options |= {"fixed": "hospital", "higher_is_better": True}
    else:
        table["beds"] = numbers_of(table["hospital"]) * 10
        table["stratum"] = table["stratum"].map({"female": 0.5, "male": 1.5})
        options |= {"traits": "log(beds)"}
    table = table.rename(columns={"doctor": "médecin (id) #"})
    levels = ["hospital", "médecin (id) #"]
    return bp.ProviderModel(table, "outcome ~ x1", levels=levels, link=link, **options)


def composite_model():
    counts = bp.simulate.indicators(20, 3, mean=-2, seed=1)[0].iloc[1:]
    counts = counts.assign(
        facility=numbers_of(counts["facility"]),
        events=counts["events"].mask(counts["events"].between(1, 2)),
        risk=0.1 + counts.index % 5 / 100,
    )
    columns = {"provider": "facility", "indicator": "indicator", "trials": "eligible"}
    options = {"expected": "risk", "suppressed_below": 3, "higher_is_better": ["QI02"]}
    return bp.CompositeModel(counts, events="events", **columns, **options)


def readmission_model(method):
    formula = "readmitted ~ cr(x1, df=3) + scale(x2) * ward"
    return bp.ReadmissionModel(stays(), formula, patient="patient", order="visit", method=method)


def surgical_model():
    counts = bp.datasets.surgical()
    return bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")


LINKS = ("logit", "probit", "identity")
METHODS = ("first", "all", "gee", "cwgee", "hierarchical")
CASES = (*LINKS, *METHODS, "composite", "surgical")


@pytest.fixture(scope="module")
def fits():
    models = {link: provider_model(link) for link in LINKS}
    models |= {method: readmission_model(method) for method in METHODS}
    models |= {"composite": composite_model(), "surgical": surgical_model()}
    return {name: model.fit(**QUICK) for name, model in models.items()}


@pytest.fixture(scope="module")
def files(fits, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fits")
    for name, fit in fits.items():
        fit.save(folder / f"{name}.nc")
    return {name: folder / f"{name}.nc" for name in fits}


@pytest.fixture(scope="module")
def tables_in_a_new_process(files):
    script = (
        "import pickle, sys, bayesprov as bp; from tests.saved_fits import every_table;"
        "tables = [every_table(bp.load(path)) for path in sys.argv[1:]];"
        "assert 'pymc' not in sys.modules; pickle.dump(tables, sys.stdout.buffer)"
    )
    command = [sys.executable, "-c", script, *files.values()]
    done = subprocess.run(
        command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2], check=True
    )
    return dict(zip(files, pickle.loads(done.stdout), strict=True))


@pytest.fixture
def copy(files, tmp_path):
    return lambda name: Path(shutil.copy(files[name], tmp_path / "copy.nc"))


def edit_about(path, edit):
    with h5py.File(path, "r+") as file:
        about = json.loads(file.attrs["bayesprov_about"])
        edit(about)
        file.attrs["bayesprov_about"] = json.dumps(about)


@pytest.mark.parametrize("name", CASES)
def test_a_new_process_gives_exactly_the_same_tables(name, fits, tables_in_a_new_process):
    before, after = every_table(fits[name]), tables_in_a_new_process[name]
    assert list(before) == list(after)
    for title, table in before.items():
        pd.testing.assert_frame_equal(after[title], table, check_exact=True, obj=title)


def test_a_loaded_fit_can_be_saved_over_its_own_file(fits, copy):
    path = copy("logit")
    bp.load(path).save(path, overwrite=True)
    again = bp.load(path)
    assert again.model is None
    assert again.about == fits["logit"].about
    pd.testing.assert_frame_equal(again.rates(), fits["logit"].rates(), check_exact=True)


def test_arviz_opens_the_file_as_it_is(fits, copy):
    import arviz as az

    with az.from_netcdf(copy("logit")) as tree:
        summary = az.summary(tree, var_names="sd_hospital", round_to="none")
        assert all("draw" in variable.dims for variable in tree.posterior.data_vars.values())
    np.testing.assert_allclose(summary["mean"], fits["logit"].draws("sd_hospital").mean(axis=0))


@pytest.mark.parametrize("name", METHODS)
def test_a_readmission_file_holds_nothing_by_patient(name, files):
    content = files[name].read_bytes()
    assert b"ward[T." in content  # text is stored plainly, so an id would be found
    assert b"secret" not in content
    for group in xr.load_datatree(files[name]).children.values():
        assert set(group.dims) <= {"chain", "draw", "stratum", "term"}


def test_groups_with_a_value_per_patient_are_not_saved(fits, tmp_path):
    idata = fits["probit"].idata.copy()
    idata["observed_data"] = xr.Dataset({"outcome": ("row", visits("probit")["outcome"])})
    replace(fits["probit"], idata=idata).save(tmp_path / "fit.nc")
    groups = xr.load_datatree(tmp_path / "fit.nc").children
    assert "observed_data" not in groups
    assert all(len(visits("probit")) not in group.sizes.values() for group in groups.values())


def test_row_level_checks_ask_for_the_data_again(fits, files):
    loaded = bp.load(files["surgical"])
    with pytest.raises(bp.DataError, match="data="):
        loaded.predictive_check()
    again = loaded.predictive_check(data=bp.datasets.surgical())
    pd.testing.assert_frame_equal(again, fits["surgical"].predictive_check())


def test_saving_never_overwrites_unasked(fits, copy):
    path = copy("gee")
    with pytest.raises(bp.DataError, match="already exists"):
        fits["surgical"].save(path)
    assert bp.load(path).method == "gee"


def test_a_formula_in_a_file_is_never_run(fits, tmp_path):
    about, witness = fits["gee"].about, tmp_path / "ran"
    formula = f"readmitted ~ I(open({str(witness)!r}, 'w').write('x'))"
    about = replace(about, formula=formula, covariates=about.covariates | {"formula": formula})
    replace(fits["gee"], about=about).save(tmp_path / "fit.nc")
    loaded = bp.load(tmp_path / "fit.nc")
    with pytest.raises(bp.DataError):
        loaded.predict(stays())
    assert not witness.exists()


def test_a_newer_format_is_refused(copy):
    with h5py.File(path := copy("gee"), "r+") as file:
        file.attrs.update(bayesprov_format=3, bayesprov_version="7.0")
    with pytest.raises(bp.DataError, match=r"has format 3.*Upgrade to bayesprov 7\.0"):
        bp.load(path)


def test_other_files_are_refused(fits, tmp_path):
    fits["gee"].idata.to_netcdf(tmp_path / "arviz.nc", engine="h5netcdf")
    (tmp_path / "pickle.nc").write_bytes(pickle.dumps({"posterior": 1}))
    (tmp_path / "empty.nc").touch()
    for path in tmp_path.iterdir():
        with pytest.raises(bp.DataError, match="not a fit saved by bayesprov"):
            bp.load(path)
    with pytest.raises(bp.DataError, match=r"There is no file.*fit\.nc"):
        bp.load(tmp_path)


@pytest.mark.parametrize("share", [0.001, 0.5, 0.999])
def test_a_truncated_file_is_refused(share, copy):
    content = (path := copy("composite")).read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(bp.DataError, match="damaged or incomplete"):
        bp.load(path)


def test_one_changed_bit_in_a_draw_is_noticed(copy):
    with h5py.File(path := copy("composite")) as file:
        chunk = file["posterior/effect_facility"].id.get_chunk_info(0)
    content = bytearray(path.read_bytes())
    content[chunk.byte_offset + chunk.size // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(bp.DataError, match="damaged or incomplete"):
        bp.load(path)


@pytest.mark.parametrize("every_copy", [True, False])
def test_a_changed_id_is_noticed(every_copy, copy):
    path = copy("identity")
    content = path.read_bytes()
    assert b"H3" in content
    path.write_bytes(content.replace(b"H3\0", b"H9\0", -1 if every_copy else 1))
    with pytest.raises(bp.DataError, match="damaged or incomplete"):
        bp.load(path)


def test_a_changed_fact_is_noticed(copy):
    edit_about(path := copy("surgical"), lambda about: about.update(higher_is_better=[True]))
    with pytest.raises(bp.DataError, match="damaged or incomplete"):
        bp.load(path)


def test_a_changed_id_in_format_1_is_noticed(tmp_path):
    path = Path(shutil.copy(FORMAT_1 / "provider.nc", tmp_path))
    with h5py.File(path, "r+") as file:
        file["providers/hospital_of_hospital"][1] = "H93"
    with pytest.raises(bp.DataError, match="damaged or incomplete"):
        bp.load(path)


def test_a_full_disk_loses_nothing(fits, tmp_path):
    resource = pytest.importorskip("resource")
    fit, before = fits["logit"], resource.getrlimit(resource.RLIMIT_FSIZE)
    fit.save(tmp_path / "kept.nc")
    for room in (100, 20_000, 150_000):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))  # writes past this size fail
        try:
            with pytest.raises(OSError, match="too large"):
                fit.save(tmp_path / "kept.nc", overwrite=True)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
        assert [path.name for path in tmp_path.iterdir()] == ["kept.nc"]
    fit.save(tmp_path / "elsewhere.nc")
    for path in tmp_path.iterdir():
        pd.testing.assert_frame_equal(bp.load(path).rates(), fit.rates())


def test_draws_that_the_posterior_holds_are_saved_once(fits, copy):
    with h5py.File(path := copy("composite")) as file:
        assert "population" not in file
    loaded, fitted = (fit.idata["population"].dataset for fit in (bp.load(path), fits["composite"]))
    assert loaded.equals(fitted) and list(loaded) == list(fitted)


def test_a_fit_pickles_after_its_graph_was_built(fits):
    assert fits["surgical"].model.pymc.free_RVs
    again = pickle.loads(pickle.dumps(fits["surgical"]))
    pd.testing.assert_frame_equal(again.rates(), fits["surgical"].rates())
    assert again.model.pymc.free_RVs


def test_a_missing_group_or_fact_is_refused(copy, tmp_path):
    with h5py.File(path := shutil.copy(FORMAT_1 / "composite.nc", tmp_path), "r+") as file:
        del file["counts"]
    with pytest.raises(bp.DataError, match="no group 'counts'"):
        bp.load(path)
    edit_about(path := copy("gee"), lambda about: about.pop("roles"))
    with pytest.raises(bp.DataError, match="damaged or incomplete"):
        bp.load(path)


@given(st.lists(st.integers(1, 10**6), min_size=1, max_size=4))
def test_chunks_fit_within_their_array_and_their_limit(shape):
    chunk = _chunk(tuple(shape))
    assert all(1 <= size <= length for size, length in zip(chunk, shape, strict=True))
    assert np.prod(chunk) <= _CHUNK_VALUES


@pytest.mark.parametrize("name", ["provider", "composite", "readmission"])
@pytest.mark.parametrize("saved_again", [False, True])
def test_files_of_format_1_still_give_their_tables(name, saved_again, tmp_path):
    """`tables.json` holds six evenly spaced rows of each table, as release 0.1 gave them."""
    fit = bp.load(FORMAT_1 / f"{name}.nc")
    if saved_again:
        fit.save(tmp_path / "fit.nc")
        fit = bp.load(tmp_path / "fit.nc")
    tables = every_table(fit)
    for title, wanted in json.loads((FORMAT_1 / "tables.json").read_text())[name].items():
        rows = tables[title].iloc[:: max(-(-len(tables[title]) // 6), 1)][wanted["columns"]]
        found = json.loads(rows.to_json(orient="values", default_handler=str))
        assert len(found) == len(wanted["data"]), title
        for row, wanted_row in zip(found, wanted["data"], strict=True):
            for value, was in zip(row, wanted_row, strict=True):
                close = pytest.approx(was, rel=1e-4, abs=1e-6) if isinstance(was, float) else was
                assert value == close, title
