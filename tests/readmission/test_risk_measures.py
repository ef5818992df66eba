import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn import metrics

from bayesprov.readmission.risk_measures import MEASURES, risk_measures


@given(st.integers(0, 10_000), st.floats(-6, 3), st.floats(0.2, 4), st.booleans())
def test_agree_with_scikit_learn_and_statsmodels(seed, shift, stretch, tied):
    rng = np.random.default_rng(seed)
    truth, weight = rng.normal(-1, 1, 300), rng.exponential(size=300)
    y = (rng.random(300) < expit(truth)).astype(float)
    risk = expit(shift + stretch * (truth.round() if tied else truth))
    options = {"family": sm.families.Binomial(), "var_weights": weight}
    covariance = np.cov(risk, y, aweights=weight)
    expected = [
        metrics.roc_auc_score(y, risk, sample_weight=weight),
        covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]),
        np.average(risk, weights=weight * y) - np.average(risk, weights=weight * (1 - y)),
        metrics.brier_score_loss(y, risk, sample_weight=weight),
        metrics.d2_brier_score(y, risk, sample_weight=weight),
        sm.GLM(y, np.ones(300), offset=logit(risk), **options).fit(tol=1e-13).params[0],
        sm.GLM(y, sm.add_constant(logit(risk)), **options).fit(tol=1e-13).params[1],
    ]
    assert risk_measures(risk, y, weight) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("risk", "auc", "undefined"),
    [
        ([0.3] * 4, 0.5, {"correlation", "calibration_slope"}),
        ([0.1, 0.2, 0.7, 0.9], 1, {"calibration_slope"}),
    ],
)
def test_an_undefined_measure_is_not_a_number(risk, auc, undefined):
    values = risk_measures(np.array(risk), np.array([0.0, 0, 1, 1]), np.ones(4))
    assert values[0] == auc
    assert {name for name, v in zip(MEASURES, values, strict=True) if np.isnan(v)} == undefined
