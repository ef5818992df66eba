import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import bayesprov as bp
from tests.report_cards import BruteForce, fit_of, short_fit


@pytest.mark.parametrize("shape", ["logit", "identity", "counts", "traits", "stays", "crossed"])
def test_groups_match_brute_force(shape):
    fit = fit_of(shape)
    slow, table = BruteForce(fit), fit.calibration(groups=4).sort_values("group")
    order = np.argsort(slow.patient.mean(axis=0))
    fitted = slow.link(slow.predictor).mean(axis=0) * slow.trials
    for column, values in (("predicted", fitted), ("observed", slow.completed())):
        by_case = np.repeat(
            (values / np.maximum(slow.trials, 1))[order], slow.trials[order].astype(int)
        )
        groups = np.split(by_case, table["cases"].cumsum()[:-1])
        assert_allclose(table[column], [group.mean() for group in groups], rtol=1e-6)


def test_a_missing_square_shows_and_small_providers_raise_no_false_alarm():
    rng, doctor = np.random.default_rng(0), np.arange(6000) // 5
    age = rng.normal(size=len(doctor))
    died = rng.random(len(age)) < expit(-1 + age + 0.4 * age**2 + rng.normal(size=1200)[doctor])
    rows, misses = pd.DataFrame({"doctor": doctor, "age": age, "died": died}), []
    for formula in ("died ~ age", "died ~ age + I(age**2)"):
        table = short_fit(bp.ProviderModel(rows, formula, levels="doctor"), 100).calibration(
            ci_prob=0.995
        )
        misses.append((~table["predicted"].between(table["lower"], table["upper"])).sum())
    assert misses[0] >= 3
    assert misses[1] <= 1
