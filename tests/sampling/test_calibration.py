"""Simulation-based calibration: a truth drawn from the prior ranks uniformly among the draws."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bayesprov.sampling.draws import Request
from bayesprov.sampling.tuned import run_chains
from tests.cases import INVERSE_LINK, count_model, counts, patient_model

KEPT, THINNING = 39, 8


def draw_truth(target, rng):
    """Draw parameters and an outcome from the prior, by none of the package's own code."""
    design, strata = target.design, len(target.design.strata)
    standardised = (design.covariates - design.covariates.mean(0)) / design.covariates.std(0)
    per_sd, centred = (
        rng.normal(0, 1, len(design.terms)),
        rng.normal(0, target.intercept_sd, strata),
    )
    truth = {"coefficient": per_sd / design.covariates.std(0)}
    truth["intercept"] = centred - truth["coefficient"] @ design.covariates.mean(0)
    predictor = centred[design.stratum] + standardised @ per_sd
    for depth, level in enumerate(design.levels):
        matrix = np.atleast_2d(stats.invwishart.rvs(strata + 1, np.eye(strata), random_state=rng))
        correlation = matrix / np.sqrt(np.outer(np.diag(matrix), np.diag(matrix)))
        sd = np.abs(rng.normal(size=strata))
        effect = rng.multivariate_normal(
            np.zeros(strata), correlation * np.outer(sd, sd), level.size
        )
        predictor += effect[design.unit_at(depth), design.stratum]
        truth[f"sd_{level.name}"], truth[f"effect_{level.name}"] = sd, effect[0]
        truth[f"correlation_{level.name}"] = correlation[np.triu_indices(strata, 1)]
    mean = INVERSE_LINK[design.link](predictor)
    if design.link == "identity":
        truth["residual_sd"] = np.abs(rng.normal(size=1))
        return truth, rng.normal(mean, truth["residual_sd"])
    return truth, rng.binomial(design.trials.astype(int), mean).astype(float)


def ranks(model, replicates):
    target, rng = model.specification.target(), np.random.default_rng(1)
    target = replace(
        target,
        intercept_mean=0.0,
        intercept_sd=1.0,
        coefficient_sd=np.ones(len(target.design.terms)),
        residual_scale=1.0,
        levels=tuple(level._replace(sd_precision=1.0) for level in target.levels),
    )
    found = []
    for seed in range(replicates):
        truth, outcome = draw_truth(target, rng)
        design = replace(target.design, outcome=outcome, outcome_upper=outcome)
        request = Request(seed, 1, KEPT * THINNING, False)
        [(population, effects, _)] = run_chains(replace(target, design=design), request)
        draws = population | {name: values[:, :, 0] for name, values in effects.items()}
        below = [
            values[0, ::THINNING].reshape(KEPT, -1) < truth[name] for name, values in draws.items()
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


def sparse(link, strata):
    return patient_model(link, strata, (5, 2), data={"per_cell": 3})


def test_ranks_are_uniform():
    assert_uniform(ranks(sparse("logit", 2), 150))


@pytest.mark.slow
@pytest.mark.parametrize("strata", [1, 2, 3, 4])
@pytest.mark.parametrize("link", ["logit", "probit", "identity"])
def test_ranks_are_uniform_in_a_long_run(link, strata):
    assert_uniform(ranks(sparse(link, strata), 400))


@pytest.mark.slow
def test_ranks_are_uniform_on_a_grid():
    assert_uniform(ranks(count_model(counts(6, facilities=12, trials=10)), 1000))
