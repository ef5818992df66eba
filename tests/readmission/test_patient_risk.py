import numpy as np
import pytest
from scipy.special import expit, log_expit, softmax

from bayesprov.readmission.patient_risk import integrated_risk


def on_a_fine_grid(predictor, sd, outcome):
    z = np.linspace(-25, 25, 10_001)
    log_belief, risks = -(z**2) / 2, []
    for own, y in zip(predictor, outcome, strict=True):
        risks.append(softmax(log_belief) @ expit(own + sd * z))
        if not np.isnan(y):
            log_belief = log_belief + log_expit((2 * y - 1) * (own + sd * z))
    return risks


@pytest.mark.parametrize("sd", [0.0, 0.3, 1.0, 4.0])
def test_agrees_with_brute_force_integration(sd):
    rng = np.random.default_rng(1)
    histories = [[1], [0], [1, 0, 1], [1, np.nan, 0], [0] * 60, [1] * 60, rng.integers(0, 2, 200)]
    starts = np.cumsum([0, *map(len, histories)])
    outcome, sds = np.concatenate(histories).astype(float), np.array([sd, 0.8 * sd])
    predictor = rng.normal(-2, 1, (len(outcome), 2))
    risk = integrated_risk(predictor, sds, outcome, starts)
    for rows in map(slice, starts, starts[1:]):
        for draw in range(2):
            expected = on_a_fine_grid(predictor[rows, draw], sds[draw], outcome[rows])
            assert risk[rows, draw] == pytest.approx(expected, abs=1e-5)


def test_extreme_predictors_and_long_histories_stay_finite():
    predictor = np.tile([[-900.0], [900.0], [0.0]], (700, 1))
    risk = integrated_risk(predictor, np.ones(1), np.tile([1.0, 0, 1], 700), np.array([0, 2100]))
    assert ((risk >= 0) & (risk <= 1 + 1e-12)).all()
