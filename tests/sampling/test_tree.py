"""The tree sampler is exact whatever its stand-in, its units and the size of its cells."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import special

import bayesprov as bp
from bayesprov.sampling import tuned
from bayesprov.sampling.draws import Request
from bayesprov.sampling.tree.chain import TreeSampler
from bayesprov.sampling.tree.kernels.density import spread_density
from tests.cases import assert_same_posterior, count_model, counts, patients, reported_draws
from tests.sampling.shapes import model_of, quietly


class Spoiled(TreeSampler):
    """Every cell's stand-in is off centre, which only the acceptance steps can put right."""

    def __init__(self, target):
        super().__init__(target)
        stand_in = self.layout.model.stand_in
        error = np.random.default_rng(0).normal(0.15, 0.3, len(stand_in.linear))
        stand_in.linear[:] += error * np.sqrt(stand_in.precision)


class NeverRefusing(Spoiled):
    def __init__(self, target):
        super().__init__(target)
        self.layout = self.layout._replace(model=replace(self.layout.model, is_quadratic=True))


def scalars(target, kind, seed):
    [run] = tuned.run_chains(target, Request(seed, 4, 2500, False), kind)
    return {
        f"{name}[{i}]": values.astype(float)
        for name, draws in (run.population | run.effects).items()
        for i, values in enumerate(np.moveaxis(draws.reshape(4, 2500, -1), -1, 0))
    }


@pytest.mark.parametrize("away", [None, 0.5])
def test_acceptance_makes_up_for_a_wrong_stand_in(away):
    target = model_of("poisson", 1, (4, 2), 6, away=away).specification.target()
    wanted = scalars(target, TreeSampler, 1)
    assert_same_posterior(wanted, scalars(target, Spoiled, 2))
    with pytest.raises(AssertionError, match="Monte Carlo errors"):
        assert_same_posterior(wanted, scalars(target, NeverRefusing, 2))


@pytest.mark.parametrize("unit", [1e-7, 1e7, 1e9])
def test_a_continuous_outcome_has_the_same_posterior_in_any_unit(unit):
    rows = patients("identity", 1, (12,), per_cell=2000, sd=0.03)

    def draws(unit, seed):
        table = rows.assign(y=unit * rows["y"])
        fit = bp.ProviderModel(table, "y ~ urgent", levels="doctor", link="identity").fit(seed=seed)
        assert fit.about.scheme == "tree"
        return {name: values / unit for name, values in reported_draws(fit).items()}

    assert_same_posterior(draws(1.0, 1), draws(unit, 2))


@pytest.mark.parametrize("cases", [1e8, 1e9, 1e11])
@pytest.mark.parametrize("link", ["logit", "probit", "log"])
def test_huge_hospitals_are_where_their_own_counts_put_them(link, cases):
    rng = np.random.default_rng(0)
    rate = special.expit(rng.normal(-2, 0.6, 20))
    table = pd.DataFrame({"hospital": range(20), "cases": cases, "y": np.round(cases * rate)})
    size = {"exposure": "cases"} if link == "log" else {"trials": "cases", "link": link}
    fit = bp.ProviderModel(table, "y ~ 1", levels="hospital", **size).fit(seed=1)
    assert fit.converged
    assert fit.about.scheme == "tree"
    totals = fit.draws("effect_hospital")[..., 0].astype(float) + fit.draws("intercept")
    inverse = {"logit": special.expit, "probit": special.ndtr, "log": np.exp}[link]
    variance = rate * (1 if link == "log" else 1 - rate) / cases
    scores = ((inverse(totals) - table["y"].to_numpy() / cases) / np.sqrt(variance)).reshape(
        4, -1, 20
    )
    for values, wanted in ((scores, 0), (scores**2, 1)):
        errors = array_stats.mcse(values, chain_axis=0, draw_axis=1)
        assert (np.abs(values.mean(axis=(0, 1)) - wanted) < 5 * errors).all()


def test_poisson_cells_of_none_and_of_millions_converge_together():
    rng = np.random.default_rng(0)
    expected = 10 ** rng.uniform(-2, 7, 60)
    events = rng.poisson(expected * np.exp(rng.normal(0, 3, 60)))
    table = pd.DataFrame({"hospital": range(60), "expected": expected, "y": events})
    options = {"levels": "hospital", "expected_events": "expected", "totals": "keep"}
    fit = quietly(bp.ProviderModel, table, "y ~ 1", **options).fit(seed=1)
    assert fit.about.scheme == "tree"
    assert fit.about.acceptance["hospital effects"] > 0.8
    assert 2 < fit.draws("sd_hospital").mean() < 4


def test_a_crossed_level_with_one_site_each_gives_the_nested_draws():
    rows = patients(units=(6, 3))
    nested = bp.ProviderModel(rows, "y ~ age", levels=["hospital", "doctor"])
    crossed = quietly(bp.ProviderModel, rows, "y ~ age", levels="hospital", crossed="doctor")
    first, second = (model.fit(seed=1) for model in (nested, crossed))
    assert second.about.scheme == "tree"
    for name in ("intercept", "sd_doctor", "effect_hospital", "effect_doctor"):
        np.testing.assert_array_equal(first.draws(name), second.draws(name))


def test_a_fit_records_how_often_each_move_that_it_made_was_accepted():
    fit = model_of("negative binomial", 1, (8,), 20).fit(seed=1)
    spread = ["spread on the marginal", "spread", "guided spread"]
    assert list(fit.about.acceptance) == ["doctor effects", *spread, "coefficients", "shape"]
    assert all(0.3 < rate < 1 for rate in fit.about.acceptance.values())
    # A chain's coefficients change in just those sweeps that accept their move.
    changes = np.diff(fit.idata["population"]["coefficient"].to_numpy(), axis=1) != 0
    assert fit.about.acceptance["coefficients"] == pytest.approx(changes.mean(), abs=0.002)


def test_many_strata_and_periods_are_declined_with_the_reason_unless_rows_are_many():
    def obstacle(periods, per_cell):
        model = model_of("logit", 2, (3, 2), per_cell, times=tuple(range(2000, 2000 + periods)))
        return tuned.obstacle(model.specification.target())

    assert not obstacle(12, 30)
    assert not obstacle(15, 300)
    assert "30 strata times periods" in obstacle(15, 30)


def test_no_chain_is_flung_to_an_sd_of_nothing_where_providers_are_all_alike():
    table = counts(4, facilities=12).assign(events=10, eligible=100)
    target = count_model(
        table[(table["facility"] < 5) | (table.index % 4 > 0)]
    ).specification.target()
    sampler, population = TreeSampler(target), np.empty((0, 0))
    # An SD's long lower tail widens its axis, and a start as far above it is on a steep wall.
    sampler.centre.spread.axes[:, -1] *= 3
    for rng in np.random.default_rng(0).spawn(150):
        chain = sampler.start(rng)
        chain.run(-100, -97, 1, population, np.empty((0, 0, 0), np.float32))
        assert chain.state.spread.position.min() > -40


def test_a_diverged_path_is_never_accepted_under_a_heavy_tailed_prior():
    table = counts(3, facilities=12, trials=60, intercept=-1.0, sd=0.5)
    target = count_model(table, priors=bp.Priors.shwartz()).specification.target()
    rng = np.random.default_rng(0)
    chain = TreeSampler(target).start(rng)
    usual = spread_density(chain.model, chain.state)
    for _ in range(300):
        chain.state.spread.position[:] = rng.normal(0, 8, 9) + 25 * (np.arange(9) == 3)
        assert not spread_density(chain.model, chain.state) > usual
