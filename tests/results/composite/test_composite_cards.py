from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesprov as bp
from tests import cases
from tests.report_cards import short_fit

ROLES = {"provider": "facility", "indicator": "indicator", "events": "events", "trials": "eligible"}


@cache
def fitted(good):
    table = cases.counts(strata=3, facilities=60, sd=1.0, rho=0.0, intercept=-3.0, trials=100)
    table.loc[table["facility"] == 5, ["events", "eligible"]] = 0
    return short_fit(
        bp.CompositeModel(table, **ROLES, higher_is_better=good, min_indicators=1), 200
    )


@pytest.mark.parametrize("good", [False, True, (1,)])
@pytest.mark.parametrize("weights", ["equal", "facility-opportunity"])
def test_flags_and_reliability_match_brute_force(good, weights):
    fit = fitted(good)
    scored = fit.counts.trials.any(axis=1)
    rates, trials = fit.draws("rate")[:, scored].astype(float), fit.counts.trials[scored]
    if good == (1,):
        rates[..., 1] = 1 - rates[..., 1]
    shares = np.ones(3) if weights == "equal" else trials
    ratio = (rates * shares).sum(axis=2) / (rates.mean(axis=1, keepdims=True) * shares).sum(axis=2)
    lower, upper = np.quantile(ratio, [0.025, 0.975], axis=0)
    high, low = ("better", "worse") if good is True else ("worse", "better")
    conditions = [trials.sum(axis=1) < 100, lower > 1, upper < 1]
    wanted = np.select(conditions, ["too few cases", high, low], "no different")

    table = fit.flags(weights, min_cases=100, margin=0.01)
    assert table[~scored][["cases", "flag"]].to_numpy().tolist() == [[0, "too few cases"]]
    assert table["flag"][scored].tolist() == wanted.tolist()
    assert len(set(wanted)) == 4
    assert_allclose(table["ratio"][scored], ratio.mean(axis=0), rtol=1e-5)
    assert_allclose(table[f"p_{high}"][scored], (ratio > 1.01).mean(axis=0), atol=0.003)
    counts = fit.flag_counts(weights, min_cases=100).set_index("flag")["providers"]
    assert counts.to_dict() == table["flag"].value_counts().to_dict()

    scores = np.log(ratio) - np.log(ratio).mean(axis=1, keepdims=True)
    noise = scores.var(axis=0, ddof=1)
    reliability = (1 - noise / (scores.mean(axis=0).var() + noise.mean())).clip(0)
    assert_allclose(fit.reliability(weights)["reliability"][scored], reliability, atol=1e-4)


def test_reliability_grows_with_volume():
    fit = fitted(False)
    groups = fit.reliability_by_volume(groups=2)
    assert groups["providers"].sum() == 59
    assert groups["reliability"].is_monotonic_increasing
    assert fit.cases_needed(target=0.9)["cases"][0] > 8 * fit.cases_needed(target=0.5)["cases"][0]


def test_prior_sensitivity_takes_a_composite():
    with pytest.warns(bp.ConvergenceWarning):
        table = cases.counts(strata=3, facilities=60)
        fit = bp.CompositeModel(table, **ROLES).fit(seed=1, draws=50)
    found = bp.prior_sensitivity(
        fit, {"tight": bp.Priors(covariance=bp.Wishart(1e4, 1))}, weights="equal"
    )
    flagged = fit.flags("equal")["flag"].isin(["better", "worse"])
    assert found.changes["facility"].tolist() == fit.providers[flagged].tolist() != []
