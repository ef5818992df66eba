"""The PyMC model works with PyMC's own functions, on draws from either sampler."""

import numpy as np
import pymc as pm
import pytest
from scipy import special

import bayesprov as bp
from tests.cases import assert_same_posterior, count_model, counts, patient_model, reported_draws

QUICKLY = {"compile_kwargs": {"mode": "FAST_COMPILE"}}


@pytest.fixture(scope="module", params=[(), "hospital"], ids=["random", "fixed"])
def fit(request):
    return patient_model("probit", 3, fixed=request.param).fit(seed=1)


def some_draws(fit):
    return fit.idata.isel(chain=[0], draw=slice(200))


def predictor(fit, draws):
    design, posterior = fit.model.encoded.design, draws["posterior"].dataset.isel(chain=0)
    total = posterior["intercept"].values[:, design.stratum]
    for level in design.levels:
        total += posterior[f"effect_{level.name}"].values[:, design.stratum, level.unit]
    return total + posterior["coefficient"].values @ design.covariates.T


def test_tuned_draws_hold_every_free_variable(fit):
    graph = fit.model.pymc
    for name in (variable.name for variable in graph.free_RVs):
        assert fit.idata["posterior"][name].dims[2:] == tuple(graph.named_vars_to_dims[name])


def test_log_likelihood_of_tuned_draws(fit):
    draws = some_draws(fit)
    pm.compute_log_likelihood(draws, model=fit.model.pymc, progressbar=False, **QUICKLY)
    sign = 2 * fit.model.encoded.design.outcome - 1
    wanted = special.log_ndtr(sign * predictor(fit, draws))
    np.testing.assert_allclose(draws["log_likelihood"]["outcome"][0], wanted, atol=1e-5)


def test_posterior_predictive_uses_each_providers_own_effects(fit):
    draws = some_draws(fit)
    replicated = pm.sample_posterior_predictive(
        draws, fit.model.pymc, random_seed=1, progressbar=False, **QUICKLY
    )["posterior_predictive"]["outcome"].values[0]
    chance = special.ndtr(predictor(fit, draws))
    scores = (replicated - chance).sum(0) / np.sqrt((chance * (1 - chance)).sum(0))
    assert np.mean(scores**2) == pytest.approx(1, abs=4 * np.sqrt(2 / len(scores)))


def test_prior_predictive_effects_have_the_drawn_covariance():
    model = count_model(counts(2, facilities=500))
    prior = pm.sample_prior_predictive(20, model.pymc, random_seed=1, **QUICKLY)
    effects, drawn = (
        prior["prior"]["effect_facility"].values[0],
        prior["prior"].dataset.isel(chain=0),
    )
    np.testing.assert_allclose(effects.std(axis=2), drawn["sd_facility"], rtol=0.13)
    found = np.arctanh([np.corrcoef(draw)[0, 1] for draw in effects])
    np.testing.assert_allclose(found, np.arctanh(drawn["correlation_facility"][:, 0]), atol=0.18)
    assert (prior["prior_predictive"]["outcome"] <= model.encoded.design.trials).all()


def test_a_prior_outside_the_tuned_family_runs_on_nuts(tmp_path):
    table = counts(1, facilities=40, trials=60)
    # A half-t with this many degrees of freedom is the default half-normal in all but name.
    priors = bp.Priors(sd=pm.HalfStudentT.dist(nu=1e6, sigma=1))
    nuts, tuned = count_model(table, priors=priors).fit(seed=1), count_model(table).fit(seed=1)
    assert nuts.about.sampler == "nuts"
    assert nuts.converged
    assert "a prior that is not normal" in repr(nuts)
    nuts.save(tmp_path / "fit.nc")
    assert bp.load(tmp_path / "fit.nc").about == nuts.about
    assert set(nuts.idata["posterior"]) == set(tuned.idata["posterior"])
    assert_same_posterior(reported_draws(nuts), reported_draws(tuned))
