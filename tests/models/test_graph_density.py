"""The density of `model.pymc`, against SciPy, for every family and kind of effect term."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from pymc.model.transform.conditioning import remove_value_transforms
from scipy import special, stats

from bayesprov.data.design import Design, EffectTerm
from bayesprov.families.binomial import Binomial
from bayesprov.families.estimate import Estimate, ExactScore
from bayesprov.families.negative_binomial import NegativeBinomial
from bayesprov.families.normal import Normal
from bayesprov.families.poisson import Poisson
from bayesprov.models.pymc.graph import build_graph
from bayesprov.models.specification import specify

UNITS, TIMES = 4, (0.0, 1.0, 3.5)


def term(name, unit, **options):
    size = unit.max() + 1
    return EffectTerm(name, unit, pd.DataFrame({name: range(size)}), np.zeros(size, int), **options)


def design_of(families, periods=False, crossed=False, traits=False):
    rng = np.random.default_rng(0)
    period, unit, stratum = np.indices((3 if periods else 1, UNITS, 2)).reshape(3, -1)[:, 1:]
    rows = len(unit)
    outcome, trials, error = rng.integers(0, 6, rows) * 1.0, np.ones(rows), np.zeros(rows)
    upper = outcome.copy()
    for k, family in enumerate(families):
        own = np.flatnonzero(stratum == k)
        if family.name in ("binomial", "poisson"):
            trials[own] = 60
            upper[own[:2]] += [3, 40]
        error[own] = 0.4 * (family.name == "estimate")
    described = pd.DataFrame({"beds": rng.normal(size=UNITS)}) if traits else None
    levels = [term("hospital", unit, traits=described)]
    levels += [term("surgeon", np.arange(rows) % 3, crossed=True)] * crossed
    observed = (outcome, upper, trials, error, rng.normal(-1, 0.3, rows))
    design = Design(*observed, np.empty((rows, 0)), (), stratum, ("a", "b"), families, (*levels,))
    return replace(design, period=period, periods=(1, 2, 4), times=TIMES) if periods else design


def scipy_log_likelihood(family, row, x, point):
    lowest, highest, trials, error = row
    if family.is_exact:
        return 0.0
    if family.is_quadratic:
        return stats.norm.logpdf(lowest, x, error or point["residual_sd"])
    shape = point.get("overdispersion", 1.0) ** -2
    distribution = {
        "binomial": stats.binom(
            trials, (special.ndtr if family.link == "probit" else special.expit)(x)
        ),
        "poisson": stats.poisson(trials * np.exp(x)),
        "negative_binomial": stats.nbinom(shape, shape / (shape + np.exp(x))),
    }[family.name]
    return special.logsumexp(distribution.logpmf(np.arange(lowest, highest + 1)))


def random_point(graph, rng):
    shapes = {name: value.shape for name, value in graph.initial_point().items()}
    return {name: rng.uniform(0.2, 0.8, shape) for name, shape in shapes.items()}


def wanted_density(design, point):
    """Return it, and the rows' part, up to the priors that are uniform."""
    scales = specify(design, None).scales
    unit, periods = scales.outcome_sd, max(len(design.periods), 1)
    density = stats.norm.logpdf(point["intercept"], scales.outcome_mean, 2.5 * unit).sum()
    x = design.offset + point["intercept"].ravel()[design.slot]
    for name in {"residual_sd", "overdispersion"} & set(point):
        density += stats.halfnorm.logpdf(point[name], scale=unit)
    for level in design.levels:
        name, sd = level.name, point[f"sd_{level.name}"]
        density += stats.halfnorm.logpdf(sd, scale=unit).sum() + np.log(0.5)
        if level.traits is not None:
            per_sd = point[f"slope_per_sd_{name}"][:, 0]
            density += stats.norm.logpdf(per_sd, 0, unit).sum()
            x += per_sd[design.stratum] * stats.zscore(level.traits["beds"].to_numpy())[level.unit]
        if f"effect_{name}" in point:
            effect = point[f"effect_{name}"].reshape(-1, level.size)
        else:
            effect, exact = np.full((2 * periods, level.size), np.nan), design.stratum == 1
            effect[design.slot[exact], level.unit[exact]] = (design.outcome - x)[exact]
            effect[np.isnan(effect)] = point[f"free_effect_{name}"]
        x += effect[design.slot, level.unit]
        rho = point[f"partial_correlation_{name}"][0]
        lags = np.abs(np.subtract.outer(TIMES[:periods], TIMES[:periods]))
        over_time = point.get(f"persistence_{name}", 1.0) ** lags
        covariance = np.kron(over_time, np.outer(sd, sd) * np.array([[1, rho], [rho, 1]]))
        density += stats.multivariate_normal(cov=covariance).logpdf(effect.T).sum()
    rows = zip(design.stratum, zip(*design.observed, strict=True), x, strict=True)
    by_row = [scipy_log_likelihood(design.families[k], row, at, point) for k, row, at in rows]
    return density + sum(by_row), x, np.array(by_row)


CASES = {
    "probit, crossed": design_of((Binomial("probit"),) * 2, crossed=True),
    "normal, periods": design_of((Normal(),) * 2, periods=True),
    "negative binomial": design_of((NegativeBinomial(),) * 2),
    "mixed, traits": design_of((Poisson(per="exposure"), Estimate()), traits=True),
    "exact scores": design_of((Binomial(), ExactScore()), periods=True, traits=True),
}


@pytest.mark.parametrize("design", CASES.values(), ids=CASES)
def test_the_graph_and_the_families_have_scipys_density(design):
    graph = remove_value_transforms(build_graph(specify(design, None)))
    point = random_point(graph, np.random.default_rng(1))
    wanted, x, by_row = wanted_density(design, point)
    assert graph.compile_logp(mode="FAST_COMPILE")(point) == pytest.approx(wanted, rel=1e-9)
    dispersion = point.get("residual_sd", point.get("overdispersion", 1.0) ** -2)
    for family, rows in design.by_family():
        found = family.log_likelihood(design.observed.take(rows), x[rows], dispersion)
        np.testing.assert_allclose(found, by_row[rows], rtol=1e-9)


def test_prior_draws_of_correlations_have_uniform_margins():
    design = replace(CASES["negative binomial"], strata=tuple("abcd"), families=(Poisson(),) * 4)
    graph = build_graph(specify(design, None))
    draws = pm.draw(graph["correlation_hospital"], 500, random_seed=1, mode="FAST_COMPILE")
    assert min(stats.kstest(pair, "uniform", (-1, 2)).pvalue for pair in draws.T) > 1e-4
