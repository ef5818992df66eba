import tracemalloc

import numpy as np
import pytest
import xarray as xr
from arviz_stats import compare, loo
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import bayesprov as bp
from bayesprov.results.provider.pareto_smoothing import leave_one_out
from tests import cases
from tests.report_cards import BruteForce, fit_of, short_fit

pytestmark = pytest.mark.filterwarnings("ignore:.*Pareto")


@pytest.mark.parametrize(
    "shape", ["probit", "identity", "counts", "traits", "exposure", "stays", "estimates", "crossed"]
)
def test_loo_is_that_of_arviz_on_the_whole_matrix(shape):
    fit = fit_of(shape)
    slow = BruteForce(fit)
    design, mean = slow.design, slow.link(slow.predictor)
    if shape == "identity":
        values = stats.norm.logpdf(
            design.outcome, mean, fit.draws("residual_sd", thinned=True)[:, None]
        )
    elif shape == "exposure":
        values = stats.poisson.logpmf(design.outcome, design.trials * mean)
    elif shape == "stays":
        size = fit.draws("shape")[:, None]
        values = stats.nbinom.logpmf(design.outcome, size, size / (size + mean))
    elif shape == "estimates":
        values = stats.norm.logpdf(design.outcome, slow.predictor, design.error)
    else:
        counts = design.outcome + np.arange(5)[:, None, None]
        values = np.log(
            (stats.binom.pmf(counts, design.trials, mean) * (counts <= design.outcome_upper)).sum(0)
        )
    tree = fit.idata.copy()
    values = values[:, design.trials > 0].reshape(2, 50, -1)
    tree["log_likelihood"] = xr.Dataset({"y": (("chain", "draw", "row"), values)})
    wanted, found = loo(tree, pointwise=True, reff=1.0), fit.loo()
    assert_allclose(found.elpd_i, wanted.elpd_i, atol=1e-6)
    assert_allclose(found.pareto_k, wanted.pareto_k, atol=1e-5)
    assert_allclose([found.elpd, found.se, found.p], [wanted.elpd, wanted.se, wanted.p], rtol=1e-6)
    assert "nothing about new providers" in repr(found)


@given(st.sampled_from([100, 226, 1000, 4000]), st.sampled_from([0.01, 1, 5, 60]), st.booleans())
def test_smoothing_is_that_of_arviz_for_light_heavy_and_tied_tails(draws, spread, tied):
    values = -spread * np.random.default_rng(draws).chisquare(1, (5, draws))
    if tied:
        values[0] = np.minimum(values[0], np.sort(values[0])[5])
    assert_allclose(leave_one_out(values), array_stats.loo(values[:, None]), rtol=1e-8, atol=1e-9)


def test_a_row_whose_likelihood_never_varies_keeps_it():
    assert_allclose(leave_one_out(np.full((1, 200), -3.0)), [[-3], [np.nan], [0]], atol=1e-12)


def test_arviz_compares_the_results():
    data = {"per_cell": 40}
    formulas = ("y ~ 1", "y ~ age")
    results = {f: short_fit(cases.patient_model(formula=f, data=data), 200).loo() for f in formulas}
    assert compare(results).index.tolist() == ["y ~ age", "y ~ 1"]


def test_one_row_a_provider_draws_a_warning():
    with pytest.warns(UserWarning, match="one row is most"):
        assert fit_of("counts").loo().warning


def test_too_few_draws_are_refused():
    with pytest.raises(bp.DataError, match="at least 100 draws"):
        fit_of("logit", 10).loo()


def test_no_value_is_held_for_every_row_and_draw(monkeypatch):
    monkeypatch.setattr("bayesprov.threads.cpu_count", lambda: 2)
    fit_of("logit").provider_draws()  # compiles the kernels
    rows = cases.patients(units=(20,), per_cell=1000)
    fit = short_fit(bp.ProviderModel(rows, "y ~ age", levels="doctor"), 500)
    tracemalloc.start()
    fit.loo(), fit.rates(), fit.calibration(), fit.predictive_check()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 30e6 < 8 * 1000 * len(rows) / 5
