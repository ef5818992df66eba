"""Posterior predictive checks and funnel limits, against replicates drawn row by row."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesprov as bp
from bayesprov.results.posterior import correlation_matrices
from tests import cases
from tests.report_cards import BruteForce, fit_of, levels_of, short_fit

DRAWS = 1000  # a chain
OTHERS = [("expected events", 0), ("stays", 1), ("crossed", 2)]


def replicate(fit, depth, kind, overall, repeats=3):
    """Return replicated events, as replicates by cells."""
    slow, rng, totals = BruteForce(fit), np.random.default_rng(0), []
    strata = len(fit.strata)
    cell = slow.unit[depth] if overall else slow.unit[depth] * strata + slow.stratum
    members = cell[:, None] == np.arange(
        slow.design.levels[depth].size * (1 if overall else strata)
    )
    for _ in range(repeats):
        predictor = slow.patient.copy()
        for at, name in enumerate(fit.about.levels):
            effect, target = slow.effect[at], slow.target[at]
            # Doctors whose effects add up to nothing leave a hospital's mean as it is.
            is_linear = fit.about.family.link == "identity"
            if kind == "average" and (at == depth or (at > depth and is_linear)):
                continue
            # An average hospital has the average rate: each patient there might see any doctor.
            unit = np.arange(len(cell)) if at > depth and kind == "average" else slow.unit[at]
            shape = (len(effect), unit.max() + 1, strata)
            if at >= depth and kind != "own":
                pairs = (
                    fit.draws(f"correlation_{name}", thinned=True) if strata > 1 else target[:, :0]
                )
                factor = np.linalg.cholesky(correlation_matrices(pairs, strata))
                effect = (
                    rng.normal(size=shape)
                    @ factor.mT
                    * fit.draws(f"sd_{name}", thinned=True)[:, None]
                )
                if kind != "new":
                    among = target[:, slow.unit[at]] if at > depth else target
                    target = rng.normal(among.mean(1)[:, None], among.std(1)[:, None], shape[:2])
                effect += target[..., None]
            predictor += effect[:, unit, slow.stratum]
        if fit.about.family.link == "identity":
            outcome = rng.normal(predictor, fit.draws("residual_sd", thinned=True)[:, None])
        elif fit.about.family.name == "negative_binomial":
            shape = fit.draws("shape", thinned=True)[:, None]
            outcome = rng.negative_binomial(shape, shape / (shape + np.exp(predictor)))
        elif fit.about.family.name == "poisson":
            outcome = rng.poisson(slow.trials * np.exp(predictor))
        else:
            outcome = rng.binomial(slow.trials.astype(int), slow.link(predictor))
        totals.append(outcome @ members.astype(float))
    return np.vstack(totals)


def assert_same_moments(mean, sd, replicates):
    """Allow 4.5 Monte Carlo errors, for a few thousand comparisons in all."""
    error = 4.5 * np.sqrt(1 / (2 * DRAWS) + 1 / len(replicates))
    squares = (replicates - replicates.mean(axis=0)) ** 2
    assert (abs(mean - replicates.mean(axis=0)) <= error * replicates.std(axis=0)).all()
    assert (abs(sd**2 - squares.mean(axis=0)) <= error * squares.std(axis=0) + 0.002).all()


@pytest.mark.parametrize(("shape", "depth"), [*levels_of("identity", "counts", "traits"), *OTHERS])
@pytest.mark.parametrize(("effects", "overall"), [("own", False), ("new", True)])
def test_checks_match_brute_force(shape, depth, effects, overall):
    fit = fit_of(shape, DRAWS)
    table = fit.predictive_check(fit.about.levels[depth], effects=effects, overall=overall)
    assert table["p_higher"].isna().equals(table["cases"] == 0)
    replicates = replicate(fit, depth, effects, overall)[:, table["cases"] > 0]
    table = table[table["cases"] > 0]
    assert_same_moments(table["mean"] * table["cases"], table["sd"] * table["cases"], replicates)
    higher = (1 + np.sign(replicates - table["events"].to_numpy()).mean(axis=0)) / 2
    assert np.nanmax(abs(table["p_higher"].to_numpy() - higher)) < 4.5 * 0.5 / np.sqrt(1.5 * DRAWS)


def test_a_hidden_count_is_drawn_from_its_range():
    fit = fit_of("counts", DRAWS)
    slow, found = BruteForce(fit), fit.predictive_check()["p_higher"]
    rates, counts = slow.link(slow.predictor), np.arange(1, 5)
    assert slow.design.censored.sum() > 5
    for row in np.flatnonzero(slow.design.censored):
        chance = stats.binom(slow.trials[row], rates[:, [row]])
        masses = chance.pmf(counts)
        higher = ((chance.sf(counts) + masses / 2) * masses).sum(axis=1) / masses.sum(axis=1)
        assert found[slow.unit[0][row] * 3 + slow.stratum[row]] == pytest.approx(
            higher.mean(), abs=0.045
        )


def test_new_effects_find_the_provider_that_does_not_belong():
    table = cases.counts(strata=1, facilities=80, sd=0.2, trials=200)
    table.loc[7, ["events", "eligible"]] = 150, 300
    check = short_fit(cases.count_model(table), DRAWS).predictive_check(effects="new")
    assert np.flatnonzero(check["p_higher"] < 0.002).tolist() == [7]


@pytest.mark.parametrize(("shape", "depth"), [*levels_of("identity", "counts", "traits"), *OTHERS])
@pytest.mark.parametrize(("kind", "overall"), [("average", False), ("any", True)])
def test_replicates_cross_the_limits_no_more_often_than_stated(shape, depth, kind, overall):
    fit = fit_of(shape, DRAWS)
    options = {"overall": overall, "overdispersed": kind == "any", "reference": "provider"}
    table = fit.funnel(fit.about.levels[depth], limits=0.8, **options)
    replicates = replicate(fit, depth, kind, overall)[:, table["cases"] > 0]
    table = table[table["cases"] > 0]
    rates, expected = replicates / table["cases"].to_numpy(), table["expected"].to_numpy()
    error = 4.5 * np.sqrt(1 / (2 * DRAWS) + 1 / len(rates))
    assert (abs(expected - rates.mean(axis=0)) <= error * rates.std(axis=0)).all()
    # One event more would put a count beyond its limit, so no limit is wider than need be.
    step = 0 if shape == "identity" else 1 / table["cases"].to_numpy()
    lower, upper = (
        (expected + limit if shape == "identity" else expected * limit)
        for limit in table[["lower_80", "upper_80"]].to_numpy().T
    )
    for crossed in (rates < lower, rates > upper):
        assert crossed.mean() < 0.1 + 0.02
    for nearly in (rates - step < lower, rates + step > upper):
        assert nearly.mean() > 0.1 - 0.02


def test_positions_agree_with_the_limits():
    fit = fit_of("counts")
    table = fit.funnel(limits=[0.998, 0.5], min_cases=10)
    assert_allclose(table["expected"], fit.rates()["expected"].where(table["cases"] > 0), rtol=1e-6)
    assert (table["position"] == "too few cases").equals(table["cases"] < 10)
    judged = table[table["cases"] >= 10]
    assert judged["position"].isna().equals(judged["events"].isna())
    ratio = judged["observed_ratio"]
    assert (judged["position"] == "above").equals(ratio > judged["upper_50"])
    assert (judged["position"] == "below").equals(ratio < judged["lower_50"])
    assert (judged["beyond"] == 0.998).equals(
        (ratio > judged["upper_99.8"]) | (ratio < judged["lower_99.8"])
    )
    assert {"above", "below", "inside"} <= set(judged["position"])


def test_bad_options_are_refused():
    fit = fit_of("fixed")
    for call, options, message in (
        (fit.funnel, {"limits": 95}, "limits"),
        (fit.funnel, {"level": "hospital", "overdispersed": True}, "fixed"),
        (fit.predictive_check, {"level": "hospital", "effects": "new"}, "fixed"),
        (fit.predictive_check, {"effects": "old"}, "effects"),
    ):
        with pytest.raises(bp.DataError, match=message):
            call(**options)
