import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bayesprov as bp
from bayesprov.results.cards.reliability import cases_for, reliabilities, volume_groups
from tests.report_cards import BruteForce, fit_of, levels_of, short_fit


@pytest.mark.parametrize("shrunken", [True, False])
def test_normal_effects_have_the_textbook_reliability(shrunken):
    rng, noise = np.random.default_rng(0), np.repeat([0.1, 1.0, 9.0], 1000)
    seen, wanted = rng.normal(0, np.sqrt(1 + noise)), 1 / (1 + noise)
    weight = wanted if shrunken else 1
    draws = rng.normal(weight * seen, np.sqrt(weight * noise), (400, len(noise)))
    found = reliabilities(draws + rng.normal(0, 5, (400, 1)), shrunken=shrunken)
    assert_allclose(found.reshape(3, -1).mean(axis=1), wanted[::1000], atol=0.025)


def test_no_differences_mean_no_reliability():
    assert reliabilities(np.random.default_rng(0).normal(size=(4000, 50))).max() < 0.1


@given(st.floats(1, 500), st.floats(0.1, 0.95))
def test_cases_needed_invert_the_curve(half, target):
    cases = np.array([0, 3, 20, 50, 400])
    table = pd.DataFrame({"cases": cases, "reliability": cases / (cases + half)})
    assert cases_for(table, target)["cases"][0] == pytest.approx(
        half * target / (1 - target) + 0.5, abs=0.501
    )


def test_no_number_of_cases_is_enough_without_signal():
    assert cases_for(pd.DataFrame({"cases": [5, 9], "reliability": 0.0}), 0.7)["cases"][0] == np.inf


@given(st.lists(st.integers(0, 20), min_size=1, max_size=40), st.integers(1, 6))
def test_volume_groups_are_ordered_and_keep_ties(cases, groups):
    group = pd.Series(volume_groups(np.array(cases), groups), cases).sort_index()
    assert group.is_monotonic_increasing and group.min() == 1 and group.max() <= groups
    assert (group.groupby(level=0).nunique() == 1).all()


@pytest.mark.parametrize(("shape", "depth"), levels_of("probit", "traits"))
def test_a_fit_matches_brute_force(shape, depth):
    fit = fit_of(shape)
    slow = BruteForce(fit)
    slow.link = lambda predictor: predictor
    rows = np.unique(slow.unit[depth], return_index=True)[1]
    outer = [np.hstack([slow.shift(depth, [r], s) for s in range(len(fit.strata))]) for r in rows]
    scores = slow.direct(depth)[0] - np.stack(outer, axis=1)
    scores -= scores.mean(axis=1, keepdims=True)
    noise = scores.var(axis=0, ddof=1)
    wanted = 1 - noise / (scores.mean(axis=0).var(axis=0) + noise.mean(axis=0))
    assert_allclose(
        fit.reliability(fit.about.levels[depth])["reliability"], wanted.clip(0).ravel(), atol=1e-5
    )


def test_a_fit_recovers_known_variance_components():
    rng, cases = np.random.default_rng(0), np.repeat([2, 8, 32], 300)
    doctor = np.repeat(np.arange(len(cases)), cases)
    rows = pd.DataFrame({"doctor": doctor, "y": rng.normal(rng.normal(size=len(cases))[doctor], 3)})
    fit = short_fit(bp.ProviderModel(rows, "y ~ 1", levels="doctor", link="identity"), 500)
    half = np.mean((fit.draws("residual_sd") / fit.draws("sd_doctor")[:, 0]) ** 2)
    table = fit.reliability_by_volume(groups=3)
    assert table["most_cases"].tolist() == [2, 8, 32]
    assert_allclose(
        table["reliability"], table["most_cases"] / (table["most_cases"] + half), atol=0.02
    )
    assert fit.cases_needed(target=0.8)["cases"][0] == pytest.approx(4 * half, rel=0.05)
    with pytest.raises(bp.DataError, match="target"):
        fit.cases_needed(target=80)
