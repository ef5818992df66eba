"""A truth drawn from the prior ranks uniformly among the draws."""

from dataclasses import replace

import numpy as np
import pytest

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
