"""A truth drawn from the prior ranks uniformly among the draws, and intervals cover a fixed one."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import bayesprov as bp
from bayesprov.sampling.target import Scales
from tests.sampling.grid.grids import UNEVEN, Case, run_grid
from tests.sampling.test_calibration import KEPT, assert_uniform, draw_level

THINNING = 4
MIXED = ("logit", "poisson", "estimate", "exact", "rounded")


def draw_truth(rng, design):
    """Return parameters under unit priors, and each row's total."""
    level, traits = design.levels[0], design.levels[0].centred_traits
    parameters, effects = draw_level(design, level, rng)
    intercept = rng.normal(size=design.shape)
    slope = rng.normal(size=(len(design.strata), traits.shape[1])) / traits.std(axis=0)
    truth = {f"{name}_facility": value for name, value in (parameters | {"slope": slope}).items()}
    total = intercept.ravel()[design.slot] + effects[level.unit, design.slot]
    return truth | {"intercept": intercept}, total + (slope @ traits.T)[design.stratum, level.unit]


def ranks(case, replicates):
    target, rng, found = case.specification().target(), np.random.default_rng(1), []
    target = replace(
        target,
        scales=Scales(np.empty(0), np.empty(0), 0.0, 1.0),
        intercept_mean=0.0,
        intercept_sd=1.0,
        slope_sd=1.0,
        levels=(target.levels[0]._replace(sd_precision=1.0),),
    )
    for seed in range(replicates):
        truth, total = draw_truth(rng, target.design)
        observed = replace(target, design=case.observe(rng, target.design, total))
        drawn = run_grid(observed, KEPT * THINNING, chains=1, seed=seed)
        drawn["effect_facility"] = drawn["effect_facility"][..., 0]
        below = [(x[0, ::THINNING] < truth[name]).reshape(KEPT, -1) for name, x in drawn.items()]
        found.append(np.hstack(below).sum(axis=0))
    return np.array(found)


def test_ranks_are_uniform():
    assert_uniform(ranks(Case(("logit", "exact"), 12, (0.0, 2.0), traits=1), 80))


LONG = {
    "binomial": Case(("logit",) * 6, 12),
    "poisson": Case(("poisson", "hidden", "poisson"), 12),
    "estimates and scores": Case(("estimate", "exact", "estimate"), 12),
    "mixed, with traits": Case(MIXED, 12, traits=2),
    "mixed, in periods": Case(MIXED, 12, UNEVEN, traits=1),
    "one indicator in periods": Case(("logit",), 12, (0, 1, 2, 4, 5, 9, 10, 10.5)),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", LONG)
def test_ranks_are_uniform_in_a_long_run(name):
    assert_uniform(ranks(LONG[name], 400))


def coverage_of_years(seed):
    """Say if the persistence is covered, and what share of the latest true rates are."""
    rng = np.random.default_rng([1, seed])
    mean = rng.uniform(-4, -2, 8) + rng.normal(0, 0.1, (6, 8))
    options = {"years": 6, "persistence": 0.9, "residents": 150, "sd": rng.uniform(0.25, 0.6, 8)}
    table, truth = bp.simulate.indicators(330, 8, mean=mean, seed=seed, **options)
    columns = {"provider": "facility", "indicator": "indicator", "period": "year"}
    target = bp.CompositeModel(
        table, events="events", trials="eligible", **columns
    ).specification.target()
    drawn = run_grid(target, 200, chains=1, seed=seed)
    latest = drawn["intercept"][0, :, -1, :, None] + drawn["effect_facility"][0, :, -8:]
    rates = target.design.families[0].rate(latest)
    pairs = ((drawn["persistence_facility"][0], 0.9), (rates, truth.rates.loc[6].to_numpy().T))
    # This method's limits hold a further draw with their stated chance, however few the draws.
    limits = (np.quantile(draws, [0.025, 0.975], axis=0, method="weibull") for draws, _ in pairs)
    return [
        np.mean((low < true) & (true < high))
        for (low, high), (_, true) in zip(limits, pairs, strict=True)
    ]


@pytest.mark.slow
def test_intervals_cover_the_persistence_and_the_latest_rates():
    persistence, rates = np.transpose([coverage_of_years(seed) for seed in range(100)])
    print(f"Covered: persistence {persistence.mean():.1%}, latest rates {rates.mean():.2%}")
    assert stats.binomtest(int(persistence.sum()), len(persistence), 0.95).pvalue > 0.001
    assert 0.94 < rates.mean() < 0.96
