import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import bayesprov as bp
from tests.cases import count_model, counts, patient_model


def prior_draws(model, name, draws=4000):
    return pm.draw(model.pymc[name], draws, random_seed=1, mode="FAST_COMPILE")


def test_every_correlation_is_uniform_under_the_default():
    for pair in prior_draws(count_model(counts(4)), "correlation_facility").T:
        assert stats.kstest(pair, stats.uniform(-1, 2).cdf).pvalue > 0.001 / 6


def test_lkj_margins_are_beta():
    model = count_model(counts(4), priors=bp.Priors(covariance=bp.LKJ(2)))
    for pair in prior_draws(model, "correlation_facility").T:
        assert stats.kstest(pair, stats.beta(3, 3, -1, 2).cdf).pvalue > 0.001 / 6


def test_shwartz_r_is_the_inverse_scale_as_in_bugs():
    model = count_model(counts(3), priors=bp.Priors.shwartz())
    variables = [model.pymc["sd_facility"], model.pymc["correlation_facility"]]
    sd, pairs = pm.draw(variables, 4000, random_seed=1, mode="FAST_COMPILE")
    correlation = np.ones((len(sd), 3, 3))
    correlation[:, [0, 0, 1], [1, 2, 2]] = correlation[:, [1, 2, 2], [0, 0, 1]] = pairs
    precision = np.linalg.inv(correlation * sd[:, :, None] * sd[:, None, :])
    wanted = 3 * np.linalg.inv(0.005 * (np.eye(3) + 1))
    assert (abs(precision.mean(0) - wanted) < 4 * precision.std(0) / np.sqrt(len(sd))).all()
    assert model.specification.intercept.scale**-2 == pytest.approx(0.0001)


def test_normal_pymc_priors_stay_on_the_tuned_sampler():
    priors = bp.Priors(intercept=pm.Normal.dist(-1, 0.01), sd=pm.HalfNormal.dist(0.5))
    fit = count_model(counts(1), priors=priors).fit(seed=1)
    assert fit.about.sampler == "tuned"
    assert fit.about.priors["facility SD"] == "HalfNormal(0.5)"
    assert fit.draws("intercept").mean() == pytest.approx(-1, abs=0.02)


def test_priors_by_term_reach_their_own_term():
    fit = patient_model(priors=bp.Priors(coefficient={"urgent": 1e-3})).fit(seed=1)
    spread = fit.coefficients().set_index("term")["sd"]
    assert spread["urgent"] == pytest.approx(2e-3, rel=0.1)  # its SD is about a half
    assert spread["age"] > 0.01


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        (lambda: bp.Priors(sd={"ward": 1}), "matches nothing"),
        (lambda: bp.Priors(coefficient=1), "matches nothing"),
        (lambda: bp.Priors(sd=1, covariance=bp.Wishart(3, 1)), "matches nothing"),
        (lambda: bp.Priors(covariance=bp.Wishart(1, 1)), "must exceed"),
        (lambda: bp.Priors(covariance=bp.Wishart(4, np.eye(2))), "shape"),
        (lambda: bp.Priors(covariance=bp.Wishart(4, (1, 2))), "positive definite"),
        (lambda: bp.Priors(covariance="lkj"), "covariance prior must be"),
        (lambda: bp.Priors(covariance=bp.LKJ(0)), "positive number"),
        (lambda: bp.Priors(intercept=-1), "positive number"),
        (lambda: bp.Priors(intercept="wide"), "PyMC distribution"),
        (lambda: bp.Priors(sd=pm.Normal.dist()), "negative values"),
    ],
)
def test_unusable_priors_are_refused(priors, message):
    with pytest.raises(bp.DataError, match=message):
        count_model(counts(3), priors=priors())


def test_a_labelled_r_is_matched_to_the_strata():
    def stated(labels):
        matrix = pd.DataFrame([[2, 0.5], [0.5, 1]], labels, labels)
        return patient_model(priors=bp.Priors(covariance=bp.Wishart(3, matrix)))

    matched = stated(["g1", "g0"]).specification.random_levels[0].covariance.R
    assert matched.tolist() == [[1, 0.5], [0.5, 2]]
    with pytest.raises(bp.DataError, match="no label in Wishart's R 'g0'"):
        stated(["g1", "g2"])


@pytest.mark.parametrize(
    "nested",
    [
        lambda: pm.HalfNormal.dist(pm.Exponential.dist(1)),
        lambda: pm.Truncated.dist(pm.StudentT.dist(3), lower=0),
        lambda: pm.Mixture.dist([0.5, 0.5], pm.HalfNormal.dist([0.1, 1])),
    ],
)
def test_a_prior_built_from_other_distributions_is_refused(nested):
    with pytest.raises(bp.DataError, match="numbers for its parameters"):
        patient_model(priors=bp.Priors(sd=nested()))


def test_a_rate_is_not_shown_as_if_it_were_what_the_user_wrote():
    priors = bp.Priors(sd={"hospital": pm.Exponential.dist(2), "doctor": pm.Gamma.dist(2, 4)})
    texts = patient_model(priors=priors).about.priors
    assert texts["hospital SD"] == "exponential(scale=0.5)"
    assert texts["doctor SD"] == "gamma(2, scale=0.25)"


@pytest.mark.parametrize("flagged", [2, 30, 150, 298])
def test_a_flags_default_prior_is_never_wider_than_2_5(flagged):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"h": np.arange(300) % 6, "y": rng.integers(0, 2, 300)})
    rows = rows.assign(flag=1 * (rows.index < flagged), age=rng.normal(70, 10, 300))
    rows.loc[[0, 1, 298, 299], "y"] = [0, 1, 0, 1]
    target = bp.ProviderModel(rows, "y ~ flag + age", levels="h").specification.target()
    flag, age = target.coefficient_sd / target.scales.covariate_sd
    assert flag == pytest.approx(min(2.5, 1 / rows["flag"].std(ddof=0)))
    assert age == pytest.approx(1 / rows["age"].std(ddof=0))


@pytest.mark.parametrize("asked", [{"draws": 10**9}, {"chains": 10**6}])
def test_an_absurd_number_of_draws_is_refused(asked):
    counts = bp.datasets.surgical()
    model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
    with pytest.raises(bp.DataError, match="at most"):
        model.fit(**asked)
