import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from bayesprov.families.kernels import LINK_CODES, evaluate_censored, evaluate_terms

POINTS = np.concatenate([np.linspace(-45, 45, 20001), [-1e6, -800.0, 800.0, 1e6]])
LOG_CDF = {"logit": special.log_expit, "probit": special.log_ndtr}


def exact_slope(link, x):
    if link == "logit":
        return special.expit(-x)
    return np.sqrt(2 / np.pi) / special.erfcx(-x / np.sqrt(2))


@pytest.mark.parametrize("link", LOG_CDF)
@pytest.mark.parametrize("weight", [1.0, -1.0])
def test_log_cdf_and_slope_match_scipy_far_into_both_tails(link, weight):
    value, slope = POINTS.copy(), np.empty(len(POINTS))
    evaluate_terms(LINK_CODES[link], np.full(len(POINTS), weight), value, slope)
    x = weight * POINTS
    np.testing.assert_allclose(value, LOG_CDF[link](x), rtol=1e-12, atol=1e-12)
    np.testing.assert_allclose(slope, weight * exact_slope(link, x), rtol=1e-12, atol=1e-12)


@given(
    link=st.sampled_from(list(LOG_CDF)),
    x=st.floats(-30, 30),
    lowest=st.integers(0, 1),
    trials=st.integers(2, 5000),
)
def test_censored_mass_is_a_sum_of_binomial_terms(link, x, lowest, trials):
    count = np.arange(lowest, min(10, trials) + 1)
    ways = np.log(special.comb(trials, count))

    def log_mass(x):
        terms = ways + count * LOG_CDF[link](x) + (trials - count) * LOG_CDF[link](-x)
        return special.logsumexp(terms)

    value, slope = evaluate_censored(LINK_CODES[link], x, *map(float, (lowest, count[-1], trials)))
    assert value == pytest.approx(log_mass(x), rel=1e-10, abs=1e-8)
    assert slope == pytest.approx(
        (log_mass(x + 1e-4) - log_mass(x - 1e-4)) / 2e-4, rel=1e-5, abs=1e-5
    )


def test_censored_mass_matches_the_binomial_cdf():
    value, _ = evaluate_censored(LINK_CODES["logit"], -2.0, 0.0, 10.0, 60.0)
    assert value == pytest.approx(stats.binom.logcdf(10, 60, special.expit(-2.0)))
