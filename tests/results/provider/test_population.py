import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesprov.families.links import inverse_link
from bayesprov.results.provider.population import Population
from bayesprov.results.provider.rate_kernels import GRID_STEP, spread_on_grid
from bayesprov.results.provider.row_blocks import rate_function

LINKS = st.sampled_from(["logit", "probit"])
NODES = np.linspace(-9, 9, 4001)
WEIGHTS = np.exp(-(NODES**2) / 2) / np.exp(-(NODES**2) / 2).sum()


def population_of(link, predictors, shares):
    grid = np.arange(-60, 60, GRID_STEP)
    weights = np.zeros((1, predictors.shape[1], len(grid)))
    spread_on_grid(weights, grid[0], predictors, shares, np.zeros(len(shares), np.int64))
    return Population(link, grid, weights.transpose(1, 0, 2))


@given(LINKS, st.integers(1, 30), st.floats(0, 30), st.integers(0, 1000))
def test_the_interpolant_is_accurate_to_1e_8(link, patients, scale, seed):
    rng = np.random.default_rng(seed)
    predictors, shares = rng.normal(0, scale, (patients, 3)), rng.dirichlet(np.ones(patients))
    shifts = rng.normal(0, 3, (50, 3))
    exact = shares @ inverse_link(link, predictors + shifts[:, None])
    rates = population_of(link, predictors, shares).rates(0, shifts, slice(3))
    assert np.abs(rates - exact).max() < 1e-8


@pytest.mark.parametrize("link", ["logit", "probit"])
@pytest.mark.parametrize("sd", [0, 0.01, 0.1, 0.2, 0.3, 0.5, 0.8, 1.2, 2, 4, 10])
def test_averaging_over_a_normal_effect_is_accurate_to_1e_8(link, sd):
    predictors = np.linspace(-12, 12, 193)[:, None]
    exact = inverse_link(link, predictors + sd * NODES) @ WEIGHTS
    one_patient = population_of(link, np.zeros((1, 1)), np.ones(1))
    assert (
        np.abs(one_patient.mean_rates(0, predictors, np.full(1, sd), slice(1))[:, 0] - exact).max()
        < 1e-8
    )
    rate_function(link, np.full((1, 1), float(sd)))(predictors, np.zeros(len(predictors), np.int64))
    assert np.abs(predictors[:, 0] - exact).max() < 1e-8


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_rare_events_keep_their_digits(link):
    values = np.linspace(-30, 0, 61)[:, None]
    exact = inverse_link(link, values)
    rate_function(link, np.zeros((1, 1)))(values, np.zeros(len(values), np.int64))
    np.testing.assert_allclose(values, exact, rtol=1e-10)
