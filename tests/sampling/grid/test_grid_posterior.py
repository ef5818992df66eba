"""The grid sampler's means, spreads and tails match independent ones, within Monte Carlo error."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import nutpie
import pytest
from arviz_stats.base import array_stats
from scipy import stats
from scipy.special import expit

import bayesprov as bp
from bayesprov.models.pymc.graph import build_graph
from bayesprov.models.specification import specify
from bayesprov.sampling.draws import Request
from bayesprov.sampling.grid.chain import GridSampler
from bayesprov.sampling.tree.chain import TreeSampler
from bayesprov.sampling.tuned import sample_tuned
from tests.cases import assert_same_posterior
from tests.sampling.grid.grids import EVERY_KIND, UNEVEN, Case, run_grid, scalars
from tests.sampling.shapes import model_of


def assert_weighted_draws_agree(drawn, truth, weight):
    """Compare chains with weighted draws from the prior, with a 1 in 1,000 false alarm."""
    weight, scores = weight / weight.sum(), {}
    assert 1 / (weight @ weight) > 2000
    for name, chains in drawn.items():
        low, centre, high = np.quantile(chains, [0.05, 0.5, 0.95])
        features = [(x, np.abs(x - centre), x < low, x > high) for x in (chains, truth[name])]
        for label, one, other in zip(("mean", "spread", "lower", "upper"), *features, strict=True):
            wanted = weight @ other
            error = np.hypot(array_stats.mcse(1.0 * one), np.linalg.norm(weight * (other - wanted)))
            scores[f"{label} of {name}"] = abs(one.mean() - wanted) / error
    worst = max(scores, key=scores.get)
    limit = stats.norm.isf(0.0005 / len(scores))
    assert scores[worst] < limit, f"{worst} differs by {scores[worst]:.1f} Monte Carlo errors"


def test_counts_that_no_normal_resembles_match_importance_sampling():
    """Counts of none and of all cut the prior off on one side, so acceptance matters most."""
    case = Case(("logit", "poisson"), providers=2, times=(0.0, 2.0))
    period, unit, stratum = np.array([[0, 0, 1, 1, 1], [0, 1, 0, 1, 1], [0, 0, 1, 0, 1]])
    events, trials = np.array([[0.0, 30, 0, 1, 0], [30, 30, 20, 1, 3]])
    design = case.empty_design(np.random.default_rng(0))
    design = replace(
        design,
        **{"outcome": events, "outcome_upper": events, "trials": trials},
        **{"error": 0 * events, "offset": 0 * events, "covariates": np.empty((5, 0))},
        **{"stratum": stratum, "period": period, "levels": (replace(design.levels[0], unit=unit),)},
    )
    target = specify(design, bp.Priors(intercept=3.0, sd=3.0)).target()
    drawn = scalars(run_grid(target, 2500))

    rng, count = np.random.default_rng(1), 400_000
    intercept = rng.normal(target.intercept_mean, 3, (count, 2, 2))
    sd, correlation = np.abs(rng.normal(0, 3, (count, 2))), rng.uniform(-1, 1, (count, 1, 1))
    persistence, effect = rng.random(count), rng.standard_normal((count, 2, 2, 2))
    effect[:, :, 1] = correlation * effect[:, :, 0] + np.sqrt(1 - correlation**2) * effect[:, :, 1]
    carried = persistence[:, None, None] ** 2
    effect[:, 1] = carried * effect[:, 0] + np.sqrt(1 - carried**2) * effect[:, 1]
    effect *= sd[:, None, :, None]
    total = intercept[:, period, stratum] + effect[:, period, stratum, unit]
    of_shares = expit(total) ** events * expit(-total) ** (trials - events)
    weight = np.where(stratum == 0, of_shares, np.exp(-trials * np.exp(total))).prod(axis=1)
    truth = {"intercept": intercept, "sd_facility": sd, "correlation_facility": correlation}
    truth |= {"persistence_facility": persistence, "effect_facility": effect}
    truth = {name: x[0] for name, x in scalars({k: v[None] for k, v in truth.items()}).items()}
    assert_weighted_draws_agree(drawn, truth, weight)


CASES = {
    "binomial": Case(("logit",) * 5, 30),
    "poisson": Case(("poisson", "hidden", "poisson"), 30),
    "estimates": Case(("estimate", "minutes", "estimate")),
    "exact scores": Case(("exact", "exact", "logit")),
    "mixed, with traits": Case(EVERY_KIND, traits=2),
    "one indicator, with traits": Case(("logit",), traits=2),
    "one indicator in periods, with covariates": Case(("probit",), times=UNEVEN, covariates=2),
    "mixed, in periods": Case(EVERY_KIND[:-1], 15, UNEVEN, traits=1),
    "patients in periods": Case(("logit",) * 3, 12, UNEVEN, covariates=2, rows=2),
    "patients' stays": Case(("stays",) * 2, 12, UNEVEN, covariates=1, rows=6),
    "persistent": Case(("logit", "poisson"), 25, (0, 1, 2, 4, 5, 9), persistence=0.97),
    "twelve periods": Case(("poisson",), 8, tuple(np.arange(12) ** 1.2), persistence=0.95),
    "several tiles": Case(("logit", "poisson"), 270, correlation=0.9),
    "LKJ": Case(("logit",) * 4, priors=bp.Priors(1.5, None, 0.7, bp.LKJ(2))),
    "Wishart": Case(
        ("logit",) * 4, times=UNEVEN, priors=bp.Priors(covariance=bp.Wishart(5.5, (1.5, 0.5)))
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_same_posterior_as_nuts(name):
    specification = CASES[name].specification()
    drawn = run_grid(specification.target(), 4000)
    compiled = nutpie.compile_pymc_model(build_graph(specification), var_names=list(drawn))
    # Short steps, since a reference must not miss the corners.
    options = {"tune": 500, "chains": 4, "target_accept": 0.95, "progress_bar": False}
    trace = nutpie.sample(compiled, draws=1500, seed=1, **options).posterior
    assert_same_posterior(scalars(drawn), scalars({each: trace[each].values for each in drawn}))


@pytest.mark.parametrize("family", ["logit", "normal", "negative binomial"])
def test_patients_in_periods_have_the_posterior_that_the_tree_gives(family):
    options = {"times": (2015, 2016, 2019), "formula": "y ~ age + urgent + seniority"}
    target = model_of(family, 2, (10,), 15, **options).specification.target()
    on_grid, on_tree = (
        sample_tuned(target, Request(1, 4, 1500, False), kind)
        for kind in (GridSampler, TreeSampler)
    )
    assert on_grid.acceptance["covariates"] > 0.7
    assert_same_posterior(*(scalars(each.population | each.effects) for each in (on_grid, on_tree)))


def test_one_level_is_tuned_for_any_number_of_strata_and_periods():
    model = model_of("negative binomial", 6, (5,), 60, times=tuple(range(1980, 2020)))
    about = model.fit(seed=1, chains=1, draws=8, warn=False).about
    assert about.scheme == "grid"
    assert {"covariates", "dispersion", "persistence"} <= set(about.acceptance)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_an_estimates_unit_changes_nothing(unit):
    design = Case(("logit", "estimate", "exact"), times=UNEVEN).specification().design
    factor = np.array([1, unit, unit])
    names = ("outcome", "outcome_upper", "error", "offset")
    scaled = replace(
        design, **{name: getattr(design, name) * factor[design.stratum] for name in names}
    )
    first, second = (run_grid(specify(each, None).target(), 500) for each in (design, scaled))
    second["sd_facility"], second["intercept"] = (
        second[n] / factor for n in ("sd_facility", "intercept")
    )
    second["effect_facility"] = second["effect_facility"] / np.tile(factor, len(UNEVEN))[:, None]
    assert_same_posterior(scalars(first), scalars(second))


def test_an_exact_score_fixes_its_cell_and_no_other():
    target = Case(("exact", "logit"), times=UNEVEN).specification().target()
    drawn, design = run_grid(target, 200, chains=1), target.design
    total = drawn["intercept"].reshape(200, -1, 1) + drawn["effect_facility"][0]
    known = design.stratum == 0
    cells = design.slot[known], design.levels[0].unit[known]
    assert np.abs(total[:, *cells] - (design.outcome - design.offset)[known]).max() < 1e-5
    assert (total.std(axis=0) < 0.01).sum() == known.sum()


def test_draws_do_not_depend_on_how_a_run_is_divided():
    target = Case(EVERY_KIND, times=UNEVEN, traits=1).specification().target()
    sampler, runs = GridSampler(target), []
    for ends in ([-5, 6], [-5, -2, 0, 0, 1, 6]):
        chain = sampler.start(np.random.default_rng(1))
        population = np.zeros((6, sum(target.population_sizes().values())))
        for start, stop in pairwise(ends):
            chain.run(start, stop, 2, population, np.zeros((3, 20, 15), np.float32))
        runs.append((population.tolist(), chain.acceptance()))
    assert runs[0] == runs[1]


@pytest.mark.parametrize(("indicators", "years"), [(1, 1), (2, 1), (1, 3)])
def test_a_composite_with_traits_runs_on_the_grid_and_reports_each_move(indicators, years):
    table, _ = bp.simulate.indicators(20, indicators, years=years, persistence=0.8, seed=1)
    table["beds"] = table["facility"].factorize()[0] ** 2
    columns = {"provider": "facility", "indicator": "indicator", "events": "events"}
    columns |= {"trials": "eligible", "period": "year" if years > 1 else None}
    about = (
        bp.CompositeModel(table, traits="beds", **columns).fit(seed=1, draws=100, warn=False).about
    )
    moves = {"cells", "single cells", "regression", "overall sd", "residual sd", "providers"}
    assert about.scheme == "grid"
    assert set(about.acceptance) - {"persistence"} == {*moves, "covariance"}
    assert ("persistence" in about.acceptance) == (years > 1)
    assert all(0 < rate <= 1 for rate in about.acceptance.values())
