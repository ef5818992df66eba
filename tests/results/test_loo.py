import tracemalloc

import numpy as np
import pytest
import xarray as xr
from arviz_stats import compare, loo
from numpy.testing import assert_allclose
from scipy import stats

import bayesprov as bp
from tests import cases
from tests.report_cards import BruteForce, fit_of, short_fit

pytestmark = pytest.mark.filterwarnings("ignore:.*Pareto")


@pytest.mark.parametrize("shape", ["probit", "identity", "counts", "traits"])
def test_loo_is_that_of_arviz_on_the_whole_matrix(shape):
    fit = fit_of(shape)
    slow = BruteForce(fit)
    design, mean = slow.design, slow.link(slow.predictor)
    if shape == "identity":
        values = stats.norm.logpdf(
            design.outcome, mean, fit.draws("residual_sd", thinned=True)[:, None]
        )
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


def test_a_sample_of_rows_gives_the_same_comparison():
    data = {"per_cell": 40}
    fits = {
        f: short_fit(cases.patient_model(formula=f, data=data), 200) for f in ("y ~ 1", "y ~ age")
    }
    whole, sampled = ({f: fit.loo(max_rows=n) for f, fit in fits.items()} for n in (5000, 200))
    for name, result in sampled.items():
        assert result.subsample_size == 200
        assert abs(result.elpd - whole[name].elpd) < 4 * result.subsampling_se < 0.5
    first, second = (compare(results, round_to="none") for results in (whole, sampled))
    assert first.index.tolist() == second.index.tolist() == ["y ~ age", "y ~ 1"]
    assert_allclose(first[["elpd_diff", "dse"]], second[["elpd_diff", "dse"]], rtol=0.03)


def test_one_row_a_provider_draws_a_warning():
    with pytest.warns(UserWarning, match="one row is most"):
        assert fit_of("counts").loo().warning


def test_too_few_draws_are_refused():
    with pytest.raises(bp.DataError, match="at least 100 draws"):
        fit_of("logit", 10).loo()


def test_no_value_is_held_for_every_row_and_draw(monkeypatch):
    monkeypatch.setattr("bayesprov.results.threads.cpu_count", lambda: 2)
    fit_of("logit").provider_draws()  # compiles the kernels
    rows = cases.patients(units=(20,), per_cell=1000)
    fit = short_fit(bp.ProviderModel(rows, "y ~ age", levels="doctor"), 500)
    tracemalloc.start()
    fit.loo(max_rows=100), fit.rates(), fit.calibration(), fit.predictive_check()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 30e6 < 8 * 1000 * len(rows) / 5
