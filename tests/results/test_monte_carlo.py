import numpy as np
import pytest
from scipy.signal import lfilter

from bayesprov.results.estimates import mean_and_error


@pytest.mark.parametrize("memory", [0, 0.8])
def test_the_error_matches_an_autoregression(memory):
    draws = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(3001, 400)), axis=0)
    mean, error = mean_and_error(draws.astype(np.float32).reshape(-1, 20, 20))
    np.testing.assert_allclose(mean.ravel(), draws.mean(axis=0), atol=1e-6)
    assert error.mean() == pytest.approx(1 / (1 - memory) / np.sqrt(3001), rel=0.08)
