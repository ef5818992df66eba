import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from bayesprov.families import kernels
from bayesprov.families.kernels import evaluate_censored
from bayesprov.sampling.kernels.metropolis import acceptance

POINTS = np.concatenate([np.linspace(-45, 45, 20001), [-1e6, -800.0, 800.0, 1e6]])
CODES = {"logit": kernels.LOGIT, "probit": kernels.PROBIT}
LOG_CDF = {"logit": special.log_expit, "probit": special.log_ndtr}


def exact_slope(link, x):
    if link == "logit":
        return special.expit(-x)
    return np.sqrt(2 / np.pi) / special.erfcx(-x / np.sqrt(2))


def evaluated(family, outcome, size, x, shape=1.0):
    outcome, size, value = (each.astype(float) for each in np.broadcast_arrays(outcome, size, x))
    slope = np.empty(len(value))
    kernels.evaluate_rows(family, outcome, size, shape, value, slope)
    return value, slope


@pytest.mark.parametrize("link", LOG_CDF)
@pytest.mark.parametrize(("events", "others"), [(1, 0), (0, 1), (2, 3)])
def test_log_cdf_and_slope_match_scipy_far_into_both_tails(link, events, others):
    value, slope = evaluated(CODES[link], events, events + others, POINTS)
    wanted = events * LOG_CDF[link](POINTS) + others * LOG_CDF[link](-POINTS)
    np.testing.assert_allclose(value, wanted, rtol=1e-12, atol=1e-12)
    wanted = events * exact_slope(link, POINTS) - others * exact_slope(link, -POINTS)
    np.testing.assert_allclose(slope, wanted, rtol=1e-12, atol=1e-12)


def test_the_probit_s_table_matches_scipy_up_to_its_ends():
    x = np.linspace(-7.99999, 7.99999, 40001)
    sign = np.resize([1, -1, -1], len(x))
    value, slope = evaluated(kernels.PROBIT, 3 * (sign > 0), 3, x)
    np.testing.assert_allclose(value, 3 * special.log_ndtr(sign * x), rtol=1e-14, atol=1e-14)
    np.testing.assert_allclose(slope, 3 * sign * exact_slope("probit", sign * x), atol=1e-9)


@given(st.integers(0, 5000), st.floats(-12, 12), st.floats(-6, 12))
def test_counts_match_scipy_up_to_the_count_s_factorial(count, x, log_shape):
    shape, around = np.exp(log_shape), x + np.array([-1e-5, 0, 1e-5])
    ways = kernels.log_shape_terms(np.array([1.0 * count]), np.ones(1), shape)
    for family, more, wanted in (
        (kernels.POISSON, 0, stats.poisson(np.exp(x))),
        (kernels.NEGATIVE_BINOMIAL, ways, stats.nbinom(shape, special.expit(log_shape - x))),
    ):
        value, slope = evaluated(family, count, 1, around, shape)
        log_mass = value[1] + more - special.gammaln(count + 1)
        assert log_mass == pytest.approx(wanted.logpmf(count), rel=1e-6, abs=1e-6)
        assert slope[1] == pytest.approx((value[2] - value[0]) / 2e-5, rel=1e-5, abs=1e-4)


def test_a_negative_binomial_of_enormous_shape_is_a_poisson():
    counts, shape = np.arange(20.0), 1e15
    value = evaluated(kernels.NEGATIVE_BINOMIAL, counts, 1, 1.5, shape)[0].sum()
    value += kernels.log_shape_terms(counts, np.ones(20), shape)
    assert value == pytest.approx(evaluated(kernels.POISSON, counts, 1, 1.5)[0].sum(), abs=1e-9)


@pytest.mark.parametrize("family", range(kernels.NEGATIVE_BINOMIAL + 1))
@pytest.mark.parametrize("outcome", [0, 1, 2])
def test_a_predictor_that_is_not_a_number_is_never_accepted(family, outcome):
    value, _ = evaluated(family, outcome, 2, np.full(40, np.nan), 2.0)
    assert np.isnan(value).all()
    assert np.isnan(evaluate_censored(family, np.nan, 0.0, 1.0, 2.0)[0])
    assert acceptance(value.sum()) == acceptance(-value.sum()) == acceptance(np.inf) == 0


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

    value, slope = evaluate_censored(CODES[link], x, *map(float, (lowest, count[-1], trials)))
    assert value == pytest.approx(log_mass(x), rel=1e-10, abs=1e-8)
    assert slope == pytest.approx(
        (log_mass(x + 1e-4) - log_mass(x - 1e-4)) / 2e-4, rel=1e-5, abs=1e-5
    )


def test_censored_mass_matches_the_binomial_cdf():
    value, _ = evaluate_censored(CODES["logit"], -2.0, 0.0, 10.0, 60.0)
    assert value == pytest.approx(stats.binom.logcdf(10, 60, special.expit(-2.0)))
