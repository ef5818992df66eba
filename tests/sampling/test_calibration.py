"""Simulation-based calibration: a truth drawn from the prior ranks uniformly among the draws."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import stats

from bayesprov.sampling.draws import Request
from bayesprov.sampling.tuned import choose_sampler, run_chains
from tests.cases import INVERSE_LINK, count_model, counts
from tests.sampling.shapes import OPTIONS, mixed_kinds, model_of

KEPT, THINNING = 39, 8


def draw_level(design, level, rng):
    """Return a level's parameters, and its effects by unit and slot."""
    strata, times, persistence = len(design.strata), np.array(design.times or [0]), rng.random()
    matrix = np.atleast_2d(stats.invwishart.rvs(strata + 1, np.eye(strata), random_state=rng))
    correlation = matrix / np.sqrt(np.outer(np.diag(matrix), np.diag(matrix)))
    sd = np.abs(rng.normal(size=strata))
    drift = persistence ** np.abs(times - times[:, None])
    covariance = np.kron(drift, correlation * np.outer(sd, sd))
    effects = rng.multivariate_normal(np.zeros(len(covariance)), covariance, level.size)
    pairs = correlation[np.triu_indices(strata, 1)]
    return {
        "sd": sd,
        "correlation": pairs,
        "persistence": persistence,
        "effect": effects[0],
    }, effects


def draw_truth(design, rng):
    """Draw parameters and an outcome from the prior, by none of the package's own code."""
    standardised = (design.covariates - design.covariates.mean(0)) / design.covariates.std(0)
    per_sd, centred = rng.normal(size=len(design.terms)), rng.normal(size=design.shape).ravel()
    truth = {"coefficient": per_sd / design.covariates.std(0), "residual_sd": abs(rng.normal())}
    truth["intercept"] = centred - truth["coefficient"] @ design.covariates.mean(0)
    truth["shape"] = shape = truth["residual_sd"] ** -2
    x = centred[design.slot] + standardised @ per_sd
    for level in design.levels:
        parameters, effects = draw_level(design, level, rng)
        truth |= {f"{name}_{level.name}": value for name, value in parameters.items()}
        x += effects[level.unit, design.slot]
    draw = {
        "binomial": lambda: rng.binomial(design.trials.astype(int), INVERSE_LINK[family.link](x)),
        "normal": lambda: rng.normal(x, truth["residual_sd"]),
        "estimate": lambda: rng.normal(x, design.error),
        "poisson": lambda: rng.poisson(design.trials * np.exp(x)),
        "negative_binomial": lambda: rng.poisson(np.exp(x) * rng.gamma(shape, 1 / shape, len(x))),
    }
    outcome = np.zeros(len(x))
    for k, family in enumerate(design.families):
        outcome = np.where(design.stratum == k, draw[family.name](), outcome)
    return truth, outcome


def ranks(model, replicates, sampler="tree", thinning=THINNING):
    target, rng = model.specification.target(), np.random.default_rng(1)
    target = replace(
        target,
        scales=replace(target.scales, outcome_sd=1.0),
        intercept_mean=0.0,
        intercept_sd=1.0,
        coefficient_sd=np.ones(len(target.design.terms)),
        residual_scale=1.0,
        levels=tuple(level._replace(sd_precision=1.0) for level in target.levels),
    )
    kind, found = choose_sampler(target), []
    assert kind.name == sampler
    for seed in range(replicates):
        truth, outcome = draw_truth(target.design, rng)
        design = replace(target.design, outcome=outcome, outcome_upper=outcome)
        request = Request(seed, 1, KEPT * thinning, False)
        [run] = run_chains(replace(target, design=design), request, kind)
        draws = run.population | {name: values[:, :, 0] for name, values in run.effects.items()}
        below = [
            values[0, ::thinning].reshape(KEPT, -1) < truth[name] for name, values in draws.items()
        ]
        found.append(np.hstack(below).sum(axis=0))
    return np.array(found)


def assert_uniform(ranks):
    """Test each parameter's ranks for shift, for spread and for any other shape."""
    uniform = np.arange(KEPT + 1)
    p_values = []
    for feature in (lambda r: r, lambda r: (r - KEPT / 2) ** 2):
        error = feature(uniform).std() / np.sqrt(len(ranks))
        p_values += list(
            2 * stats.norm.sf(abs(feature(ranks).mean(0) - feature(uniform).mean()) / error)
        )
    p_values += [
        stats.chisquare(np.bincount(column // 5, minlength=8)).pvalue for column in ranks.T
    ]
    assert min(p_values) > 0.001 / len(p_values)


LONG = {
    **{
        f"{family}-{strata}": partial(model_of, family, strata, (5, 2), 3)
        for family in OPTIONS
        for strata in (1, 3)
    },
    "mixed kinds": partial(mixed_kinds, 10),
    "nearly nested": partial(model_of, "logit", 2, (5, 2), 4, away=0.15),
    "fully crossed": partial(model_of, "poisson", 1, (5, 2), 5, away=1.0),
    "crossed in regions": partial(model_of, "negative binomial", 1, (3, 2, 2), 4, away=0.4),
    "crossed normal": partial(model_of, "normal", 2, (5, 2), 3, away=0.5),
    "periods": partial(model_of, "probit", 2, (4, 2), 10, times=(2015, 2016, 2019)),
}


def test_ranks_are_uniform():
    assert_uniform(ranks(model_of("logit", 2, (5, 2), 3), 100))


@pytest.mark.slow
@pytest.mark.parametrize("name", LONG)
def test_ranks_are_uniform_in_a_long_run(name):
    assert_uniform(ranks(LONG[name](), 250, thinning=12))


@pytest.mark.slow
def test_ranks_are_uniform_on_a_grid():
    assert_uniform(ranks(count_model(counts(6, facilities=12, trials=10)), 500, "grid"))


@pytest.mark.slow
@pytest.mark.parametrize("family", ["logit", "normal", "negative binomial", "estimate"])
def test_ranks_are_uniform_for_patients_in_periods(family):
    assert_uniform(ranks(model_of(family, 2, (8,), 6, times=(2015, 2016, 2019)), 250, "grid"))
