"""ArviZ reads the posterior under the right labels, and the tables read it without a copy."""

import tracemalloc
from itertools import product

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr

import bayesprov as bp
from bayesprov.results.posterior import restore_layout
from tests.cases import counts, patients

pytestmark = pytest.mark.filterwarnings("ignore::bayesprov.ConvergenceWarning")

QUICK = {"seed": 1, "chains": 2, "draws": 40}
LEVELS = ["hospital", "lead doctor"]


def provider_model(**options):
    rows = patients(strata=3, units=(4, 2)).rename(columns={"doctor": "lead doctor"})
    rows["lead doctor"] = (rows["lead doctor"] % 2).map("Dr {}".format)  # the same at each hospital
    return bp.ProviderModel(rows, "y ~ age", levels=LEVELS, strata="group", **options)


def composite_model():
    columns = {"provider": "facility", "indicator": "indicator", "trials": "eligible"}
    return bp.CompositeModel(counts(3, facilities=5), events="events", **columns)


FITS = {
    "random": lambda: provider_model().fit(**QUICK),
    "fixed": lambda: provider_model(fixed="hospital").fit(**QUICK),
    "composite": lambda: composite_model().fit(**QUICK),
    "nuts": lambda: composite_model().fit(sampler="nuts", **QUICK),
}


@pytest.fixture(scope="module", params=FITS)
def made(request, tmp_path_factory):
    fit, path = FITS[request.param](), tmp_path_factory.mktemp("fit") / "fit.nc"
    fit.save(path)
    return fit, path


@pytest.fixture(params=["fitted", "loaded"])
def fit(request, made):
    return made[0] if request.param == "fitted" else bp.load(made[1])


def assert_summary_labels_are_right(tree):
    wanted = {}
    for name, variable in tree["posterior"].data_vars.items():
        dims = variable.dims[2:]
        for labels in product(*(variable[dim].to_numpy() for dim in dims)):
            draws = variable.sel(dict(zip(dims, labels, strict=True)))
            wanted[f"{name}[{', '.join(map(str, labels))}]"] = float(draws.mean())
    found = az.summary(tree, round_to="none")["mean"]
    assert found.to_dict() == pytest.approx(wanted, abs=1e-5)


def test_arviz_gives_every_label_its_own_mean(fit):
    assert_summary_labels_are_right(fit.idata)


def test_arviz_gives_every_label_in_a_file_its_own_mean(made):
    assert_summary_labels_are_right(az.from_netcdf(made[1]).load())


def test_summaries_agree_with_the_table_of_effects(fit):
    plain = az.summary(fit.idata, round_to="none")
    for level in fit.about.levels:
        effects, name = fit.effects(level), f"effect_{level}"
        units = effects[level]
        if level == "lead doctor":
            units = list(zip(effects["hospital"], units, strict=True))
        labels = [f"{name}[{s}, {unit}]" for s, unit in zip(effects["stratum"], units, strict=True)]
        for table in (plain, fit.summary(["intercept", name])):
            np.testing.assert_allclose(table.loc[labels, "mean"], effects["mean"], atol=1e-5)


@pytest.mark.parametrize("sampler", [pytest.param("pymc", marks=pytest.mark.slow), "nutpie"])
def test_arviz_labels_draws_from_the_pymc_model(sampler):
    graph = provider_model(fixed="hospital").pymc
    options = {"draws": 20, "tune": 30, "chains": 2, "cores": 1, "random_seed": 1}
    tree = pm.sample(model=graph, nuts_sampler=sampler, progressbar=False, **options)
    for level in LEVELS:
        assert tree["posterior"][f"effect_{level}"].dims == ("chain", "draw", "stratum", level)
    assert_summary_labels_are_right(tree)


def test_draws_are_units_by_strata_and_no_copy(fit):
    posterior = fit.idata["posterior"]
    assert set(posterior.coords) == set(posterior.dims)
    names = {f"effect_{level}": level for level in fit.about.levels}
    names |= {"rate": "facility"} if fit.about.model == "CompositeModel" else {}
    for name, level in names.items():
        draws, variable = fit.draws(name), posterior[name]
        assert variable.dims == ("chain", "draw", "stratum", level)
        assert draws[0].flags.c_contiguous and np.shares_memory(draws, variable.to_numpy())
        np.testing.assert_array_equal(draws[:, 3, 1], variable[:, :, 1, 3].to_numpy().ravel())


def test_nuts_gives_each_cell_its_own_draws():
    table = counts(3, facilities=5).assign(eligible=10_000, events=np.arange(1, 16) * 600)
    columns = {"provider": "facility", "indicator": "indicator", "trials": "eligible"}
    fit = bp.CompositeModel(table, events="events", **columns).fit(sampler="nuts", **QUICK)
    # A cell's standard error is at most 0.005, and the cells are 0.06 apart.
    np.testing.assert_allclose(fit.rates()["mean"], table["events"] / 10_000, atol=0.02)


@pytest.mark.parametrize("shape", [(3, 701, 3, 401), (2, 5, 2, 130_000), (2, 900, 1, 1000)])
def test_the_layout_is_restored_without_a_second_copy(shape):
    values = np.random.default_rng(1).random(shape, np.float32)
    posterior = xr.DataTree(xr.Dataset({"x": (("chain", "draw", "stratum", "u"), values.copy())}))
    tracemalloc.start()
    restore_layout(posterior)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 2
    assert posterior["x"].to_numpy().mT.flags.c_contiguous
    np.testing.assert_array_equal(posterior["x"], values)
