"""The densities on which the grid's moves are accepted are that of the PyMC model."""

import numpy as np
import pytest
from pymc.model.transform.conditioning import remove_value_transforms
from scipy.special import expit

import bayesprov as bp
from bayesprov.models.free_variables import free_variables
from bayesprov.models.pymc.graph import build_graph
from bayesprov.sampling.grid.chain import GridSampler
from bayesprov.sampling.grid.kernels.indicator_density import propose_cells
from bayesprov.sampling.grid.kernels.indicator_move import detach
from bayesprov.sampling.grid.kernels.provider_move import propose_persistence
from bayesprov.sampling.grid.kernels.shared_moves import covariate_density, remember_start
from bayesprov.sampling.grid.kernels.state import FIXED
from bayesprov.sampling.kernels.dispersion import dispersion_density
from tests.sampling.grid.grids import UNEVEN, Case

PROVIDERS = 6
WISHART = bp.Priors(covariance=bp.Wishart(3.5, [[1.0, 0.3, 0.1], [0.3, 2, -0.2], [0.1, -0.2, 0.5]]))
# The last indicator is the one that moves.
CASES = {
    "rounded, with traits": Case(("minutes", "poisson", "rounded"), PROVIDERS, traits=2),
    "exact, in periods": Case(("logit", "minutes", "exact"), PROVIDERS, UNEVEN, traits=1),
    "hidden, with covariates": Case(("logit", "hidden"), PROVIDERS, UNEVEN, covariates=2),
    "patients": Case(("normal",) * 2, PROVIDERS, (0.0, 2.0), covariates=5, rows=3),
    "patients' stays": Case(("stays",) * 2, PROVIDERS, covariates=1, rows=3),
    "minutes, LKJ": Case(
        ("poisson", "logit", "minutes"), PROVIDERS, priors=bp.Priors(covariance=bp.LKJ(2.5))
    ),
    "probit, Wishart": Case(("estimate", "poisson", "probit"), PROVIDERS, UNEVEN, priors=WISHART),
}


class Coordinates:
    """A chain, whose moves' densities and PyMC's free variables are functions of one vector."""

    def __init__(self, case):
        self.specification = case.specification()
        self.target = self.specification.target()
        self.chain = GridSampler(self.target).start(np.random.default_rng(0))
        self.grid, self.state = self.chain.grid, self.chain.state
        self.last = len(case.kinds) - 1
        self.free = self.grid.precision[:, 0] < FIXED  # indicators by periods by lanes
        self.free[..., PROVIDERS:] = False
        self.chain.run(-3, -2, 1, np.empty((0, 0)), np.empty((0, 0, 0), np.float32))
        self.moving = np.arange(len(self.state.indicator.regression.position)) != self.last
        graph = remove_value_transforms(build_graph(self.specification))
        self.names = [variable.name for variable in graph.free_RVs]
        self.logp = graph.compile_logp(mode="FAST_COMPILE")

    def attached(self):
        """Undo what an earlier test did to P."""
        self.state.precision[:] = np.linalg.inv(self.state.covariance)
        return self.state

    def detached(self):
        """Return the last indicator's log v and regression."""
        variance = detach(self.attached(), self.last)
        return np.append(np.log(variance), self.state.indicator.regression.position[self.moving])

    def indicator(self, point):
        """The point is log v, the regression and z."""
        state, k, indicator = self.state, self.last, self.state.indicator
        log_variance, regression, z = np.split(point, [1, 1 + self.moving.sum()])
        indicator.regression.position[self.moving] = regression
        indicator.whitened[0][self.free[k]] = z
        density, self.slope = propose_cells(self.grid, state, k, np.exp(log_variance[0]), True)
        total, covariance = state.cells.total.copy(), state.covariance.copy()
        coefficients = state.coefficients.copy()
        total[k], coefficients[k] = indicator.proposed.total, regression[k:]
        covariance[k] = covariance[:, k] = indicator.covariance
        return density, self.variables(total, coefficients, covariance, state.drift.log_odds)

    def persistence(self, point):
        """The point is the log odds and z."""
        state = self.attached()
        state.providers.whitened[0, 0].swapaxes(0, 1)[self.free] = point[1:]
        density = propose_persistence(self.grid, state, point[0])
        parts = (state.proposed.total, state.coefficients, state.covariance, point[0])
        return density, self.variables(*parts)

    def shared(self, point):
        """The point is the covariates' coefficients, and then the log of any dispersion."""
        state, shared = self.state, self.state.shared
        shared.covariates.position[:], log_dispersion = np.split(point, [len(shared.fall)])
        shared.log_dispersion[0] = log_dispersion.sum()
        density = covariate_density(self.grid, state)
        if len(log_dispersion):
            density += dispersion_density(self.grid.dispersion, log_dispersion[0])
        parts = (state.cells.total, state.coefficients, state.covariance, state.drift.log_odds)
        return density, self.variables(*parts)

    def variables(self, total, coefficients, covariance, log_odds):
        schedule, design, size = self.chain.schedule, self.target.design, len(covariance)
        sd, traits = np.sqrt(np.diag(covariance)), self.state.columns[0, size:]
        rest = [*sd, *(covariance / np.outer(sd, sd))[np.triu_indices(size, 1)]]
        rest += [expit(log_odds)] * bool(design.periods)
        dispersion, log_value = self.grid.dispersion, self.state.shared.log_dispersion[0]
        rest += [np.exp(log_value)] * dispersion.has_residual_sd
        rest += [np.exp(-2 * log_value)] * dispersion.has_shape
        vector = np.empty(sum(self.target.population_sizes().values()))
        vector[schedule.coefficient_at] = coefficients
        vector[schedule.covariate_at] = self.state.shared.covariates.position
        vector[schedule.covariance_at :][: len(rest)] = rest
        named = self.target.name_population(vector)
        effect = total[:, 0] - coefficients[:, len(traits) :, None]
        effect -= np.tensordot(coefficients[:, : len(traits)], traits, 1)
        effect = effect.swapaxes(0, 1)
        named["effect_facility"] = effect[..., :PROVIDERS].reshape(*design.shape, PROVIDERS)
        named |= free_variables(self.specification, named)
        named["free_effect_facility"] = effect[self.free.swapaxes(0, 1)]
        return {name: named[name] for name in self.names}


def slopes(function, point, step=1e-5):
    shifts = step * np.eye(len(point))
    return np.array([(function(point + s) - function(point - s)) / (2 * step) for s in shifts])


def assert_same_density(coordinates, move, parameters, cells):
    def flat(point):
        return np.concatenate([np.ravel(value) for value in move(point)[1].values()])

    gaps, rng = [], np.random.default_rng(1)
    for _ in range(3):
        point = np.append(
            parameters * rng.uniform(0.7, 1.3, len(parameters)), rng.normal(size=cells)
        )
        jacobian = slopes(flat, point)
        jacobian = jacobian[:, np.abs(jacobian).max(axis=0) > 1e-7]
        density, variables = move(point)
        gaps.append(coordinates.logp(variables) + np.linalg.slogdet(jacobian)[1] - density)
    assert np.ptp(gaps) < 1e-4


@pytest.fixture(scope="module", params=CASES)
def coordinates(request):
    return Coordinates(CASES[request.param])


def test_an_indicators_density_is_pymcs(coordinates):
    parameters = coordinates.detached()
    assert_same_density(coordinates, coordinates.indicator, parameters, coordinates.free[-1].sum())


def test_an_indicators_gradient_matches_finite_differences(coordinates):
    parameters = coordinates.detached()
    z = np.random.default_rng(1).normal(size=coordinates.free[-1].sum())
    wanted = slopes(lambda point: coordinates.indicator(np.append(point, z))[0], parameters)
    coordinates.indicator(np.append(parameters, z))
    gradient = coordinates.state.indicator.regression.gradient[coordinates.moving]
    np.testing.assert_allclose(gradient, wanted[1:], rtol=1e-4, atol=1e-4)
    if not coordinates.target.design.periods:  # where it is meant to be exact
        assert coordinates.slope == pytest.approx(wanted[0], rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("coordinates", [n for n in CASES if CASES[n].covariates], indirect=True)
def test_the_shared_parameters_density_is_pymcs(coordinates):
    state, shared, rng = coordinates.attached(), coordinates.state.shared, np.random.default_rng(1)
    remember_start(state)
    has_dispersion = bool(coordinates.target.design.families[0].dispersion_name)
    start, gaps = np.append(shared.covariates.position, shared.log_dispersion[:has_dispersion]), []
    for point in start + rng.normal(0, 0.3, (3, len(start))):
        density, variables = coordinates.shared(point)
        log_jacobian = shared.log_dispersion[0]  # the rest is linear
        gaps.append(coordinates.logp(variables) + log_jacobian - density)
    assert np.ptp(gaps) < 1e-6
    wanted = slopes(lambda point: coordinates.shared(point)[0], start)[: len(shared.fall)]
    coordinates.shared(start)
    np.testing.assert_allclose(shared.covariates.gradient, wanted, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("coordinates", [n for n in CASES if CASES[n].times], indirect=True)
def test_the_persistences_density_is_pymcs(coordinates):
    assert_same_density(
        coordinates, coordinates.persistence, np.array([1.5]), coordinates.free.sum()
    )
