import numpy as np
import pytest
from scipy import stats
from sklearn.calibration import calibration_curve
from statsmodels.stats.proportion import proportion_confint

from bayesprov.results.calibration import calibration_table

RNG = np.random.default_rng(1)
RISK = RNG.uniform(0.1, 0.6, 1000)
EVENTS = (RNG.random(1000) < RISK).astype(float)


def test_agrees_with_scikit_learn_and_jeffreys():
    table = calibration_table(RISK, EVENTS, ci_prob=0.9)
    observed, predicted = calibration_curve(EVENTS, RISK, n_bins=10, strategy="quantile")
    assert table["observed"].to_numpy() == pytest.approx(observed)
    assert table["predicted"].to_numpy() == pytest.approx(predicted)
    limits = proportion_confint(table["events"], table["cases"], 0.1, "jeffreys")
    assert pytest.approx(np.array(limits)) == table[["lower", "upper"]].to_numpy().T


def test_a_patient_repeated_adds_no_certainty():
    once = calibration_table(RISK, EVENTS)
    thrice = calibration_table(*np.tile([RISK, EVENTS], 3), cluster=np.tile(np.arange(1000), 3))
    assert thrice[["lower", "upper"]].to_numpy() == pytest.approx(
        once[["lower", "upper"]].to_numpy()
    )


def test_ties_stay_together_and_empty_cells_count_for_nothing():
    table = calibration_table(*np.array([[0.1, 0.1, 0.5, 0.9], [0, 0, 7, 0], [10, 30, 20, 0]]))
    assert table[["cases", "events", "observed"]].to_numpy().tolist() == [[40, 0, 0], [20, 7, 0.35]]
    assert table["lower"][0] == 0


def test_a_continuous_outcome_has_a_normal_interval():
    values = 100 * RISK
    table = calibration_table(RISK, values, continuous=True, groups=1)
    limits = stats.norm.interval(0.95, values.mean(), stats.sem(values, ddof=0))
    assert table[["lower", "upper"]].to_numpy()[0] == pytest.approx(limits)
