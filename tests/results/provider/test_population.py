import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from bayesprov.families.averaging import grid_step, rates_at
from bayesprov.families.binomial import Binomial
from bayesprov.results.provider.population import Population
from bayesprov.results.provider.rate_kernels import spread_on_grid
from tests.cases import INVERSE_LINK

LINKS = st.sampled_from(["logit", "probit"])
NODES = np.linspace(-12, 12, 4001)
WEIGHTS = np.exp(-(NODES**2) / 2) / np.exp(-(NODES**2) / 2).sum()


def population_of(link, predictors, shares):
    step, draws = grid_step(link), predictors.shape[1]
    grid = np.arange(-60, 60, step)
    weights = np.zeros((1, draws, len(grid)))
    spread_on_grid(weights, grid[0], step, predictors, shares, np.zeros(len(shares), np.int64))
    return Population(Binomial(link), grid, weights.transpose(1, 0, 2), np.zeros((draws, 1)))


@given(LINKS, st.integers(1, 30), st.floats(0, 30), st.integers(0, 1000))
def test_the_interpolant_keeps_the_digits_of_any_rate(link, patients, scale, seed):
    rng = np.random.default_rng(seed)
    predictors, shares = rng.normal(0, scale, (patients, 3)), rng.dirichlet(np.ones(patients))
    shifts = rng.normal(0, 3, (50, 3))
    exact = shares @ INVERSE_LINK[link](predictors + shifts[:, None])
    rates = population_of(link, predictors, shares).rates(0, shifts, slice(3))
    assert np.abs(rates - exact).max() < 1e-7
    assert_allclose(rates, exact, rtol=1e-5, atol=1e-20)


@pytest.mark.parametrize("link", ["logit", "probit"])
@pytest.mark.parametrize("sd", [0, 0.01, 0.1, 0.2, 0.3, 0.5, 0.8, 1.2, 2, 4, 10])
def test_averaging_over_a_normal_effect_keeps_them_too(link, sd):
    predictors, spread = np.linspace(-9, 9, 145)[:, None], np.full(1, float(sd))
    exact = INVERSE_LINK[link](predictors + sd * NODES) @ WEIGHTS
    one_patient = population_of(link, np.full((1, 1), 0.01), np.ones(1))
    on_the_grid = one_patient.rates(0, predictors - 0.01, slice(1), spread)
    for rates in (on_the_grid, rates_at(link, predictors.copy(), spread)):
        assert np.abs(rates[:, 0] - exact).max() < 1e-8
        assert_allclose(rates[:, 0], exact, rtol=1e-5)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_rare_events_keep_their_digits(link):
    values = np.linspace(-30, 0, 61)[:, None]
    assert_allclose(rates_at(link, values.copy()), INVERSE_LINK[link](values), rtol=1e-10)
