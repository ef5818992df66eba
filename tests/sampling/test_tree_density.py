"""The tree sampler's target is the PyMC model's posterior, and its gradients are right."""

import warnings

import numpy as np
import pytest
from pymc.model.transform.conditioning import remove_value_transforms
from scipy.special import expit
from scipy.stats import norm

import bayesprov as bp
from bayesprov.models.free_variables import free_variables
from bayesprov.sampling.kernels.covariance import record_covariance
from bayesprov.sampling.kernels.dispersion import dispersion_density
from bayesprov.sampling.tree.chain import TreeSampler
from bayesprov.sampling.tree.kernels import density
from bayesprov.sampling.tree.kernels.excess_gradient import excess_gradient
from bayesprov.sampling.tree.kernels.spread import first_coordinate
from tests.cases import count_model, counts, patient_model
from tests.sampling.shapes import mixed_kinds, model_of, poisson_counts


def hidden_counts(link):
    table = counts(strata=2, facilities=6)
    table["risk"] = np.linspace(0.05, 0.3, len(table))
    table["events"] = table["events"].where((table["events"] >= 5) | (table["eligible"] == 0))
    return count_model(table, link=link, expected="risk", suppressed_below=5)


WISHART = bp.Wishart(3.5, [[1.0, 0.3, 0.1], [0.3, 2.0, -0.2], [0.1, -0.2, 0.5]])
MODELS = {
    **{
        f"{link}-{strata}": lambda link=link, strata=strata: patient_model(link, strata, (3, 2))
        for link in ("logit", "probit", "identity")
        for strata in (1, 3)
    },
    "three levels": lambda: patient_model("probit", 2, (2, 2, 2), "y ~ age * group"),
    "merged rows": lambda: patient_model("logit", 2, (3,), "y ~ urgent", {"per_cell": 30}),
    "LKJ": lambda: patient_model("logit", 3, (3,), priors=bp.Priors(1.5, 0.4, 0.7, bp.LKJ(2.5))),
    "Wishart": lambda: patient_model("identity", 3, (3,), priors=bp.Priors(covariance=WISHART)),
    "censored logit": lambda: hidden_counts("logit"),
    "censored probit": lambda: hidden_counts("probit"),
    "linear counts": lambda: count_model(counts(strata=2, facilities=5), link="identity"),
    "censored Poisson": lambda: poisson_counts(4.0, facilities=5, hidden_below=4),
    "negative binomial": lambda: model_of("negative binomial", 2, (3,)),
    "merged negative binomial": lambda: model_of("negative binomial", 1, (3,), 40, formula="y ~ 1"),
    "mixed kinds": lambda: mixed_kinds(6),
    "crossed": lambda: model_of("poisson", 2, (2, 2, 2), away=0.3),
    "crossed normal": lambda: model_of("normal", 2, (3, 2), away=1.0),
    "periods": lambda: model_of("normal", 2, (2, 2), 8, times=(2015, 2016, 2019)),
    "crossed periods": lambda: model_of("estimate", 1, (3, 2), 8, away=0.3, times=(2015, 2017)),
}


class Target:
    """The sampler's log density as a function of one vector: spread, coefficients, shape, z."""

    def __init__(self, model):
        self.specification = model.specification
        self.target = model.specification.target()
        chain = TreeSampler(self.target).start(np.random.default_rng(0))
        self.layout, self.model, self.state = chain.layout, chain.model, chain.state
        state, tree = self.state, self.model.tree
        self.occupied = np.arange(tree.parent.shape[1]) < tree.used[:, None]
        self.occupied[0] = False  # the root's z is part of the spread
        self.by_unit = state.whitened.transpose(0, 2, 1)
        shape = [state.log_overdispersion[0]] * self.model.dispersion.has_shape
        parts = (state.spread.position, state.coefficients.position, shape)
        self.start = np.concatenate([*parts, self.by_unit[self.occupied].ravel()])
        self.ends = np.cumsum([len(part) for part in parts])

    def __call__(self, point):
        model, state = self.model, self.state
        spread, coefficients, shape, whitened = np.split(point, self.ends)
        state.spread.position[:], state.coefficients.position[:] = spread, coefficients
        state.log_overdispersion[0] = shape.sum()
        self.by_unit[self.occupied] = whitened.reshape(self.occupied.sum(), -1)
        density.spread_density(model, state)
        density.follow_coefficients(model, state)
        self.marginal = value = density.spread_density(model, state)
        if not model.dispersion.has_residual_sd:
            value += state.excess.sum() - (state.split**2 / self.away_precision).sum() / 2
        if model.dispersion.has_shape:
            value += dispersion_density(model.dispersion, shape.sum())
        sd = model.prior.coefficient_precision**-0.5
        log_prior = norm.logpdf(coefficients, model.prior.coefficient_mean, sd).sum()
        return value + log_prior - whitened @ whitened / 2

    @property
    def away_precision(self):
        return self.model.stand_in.precision[self.state.total.size :]

    def auxiliary_density(self):
        """Return that of the splits given the totals, and of the coefficients that shift them."""
        state, crossing, own = self.state, self.model.crossing, len(self.layout.column_order)
        total, scale = state.cell_total, density.residual_precision(self.model, state)
        mean = total[crossing.site] - total[crossing.own] + total[crossing.home]
        splits = norm(self.away_precision * mean, np.sqrt(self.away_precision / scale))
        shifts = norm(0, self.model.prior.coefficient_precision[own:] ** -0.5)
        return splits.logpdf(state.split).sum() + shifts.logpdf(self.shifts()).sum()

    def shifts(self):
        return self.state.coefficients.position[len(self.layout.column_order) :]

    def variables(self, point):
        """Return the PyMC model's free variables at a point."""
        self(point)
        state, design = self.state, self.target.design
        strata, totals = len(design.strata), state.total.transpose(0, 2, 1)
        parts = [totals[0, 0], state.coefficients.position[np.argsort(self.layout.column_order)]]
        for level, factor in enumerate(state.spread_work.of_strata[1:], 2):
            parts.append(np.empty(strata * (strata + 1) // 2))
            record_covariance(factor @ factor.T, parts[-1])
            if design.periods:
                end = first_coordinate(self.model, state, level)
                parts.append(expit(state.spread.position[end - 1 : end]))
        if self.model.dispersion.has_residual_sd:
            parts.append(np.exp(state.spread.position[-1:]))
        if self.model.dispersion.has_shape:
            parts.append([np.exp(-2 * state.log_overdispersion[0])])
        named = self.target.name_population(np.concatenate(parts))
        effects = totals - totals.reshape(-1, totals.shape[2])[self.model.tree.parent]
        effects = np.split(effects[self.occupied], np.cumsum([lv.size for lv in design.levels]))
        for level, values in zip(design.levels, effects, strict=False):
            named[f"effect_{level.name}"] = values.T.reshape(*design.shape, -1)
        return named | free_variables(self.specification, named)


def slopes(function, point, indices, step=1e-5):
    shifts = step * np.eye(len(point))[indices]
    return np.array([(function(point + s) - function(point - s)) / (2 * step) for s in shifts])


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    with warnings.catch_warnings(action="ignore", category=bp.DataWarning):
        return MODELS[request.param]()


def test_target_equals_the_pymc_density_up_to_a_constant(model):
    target, graph = Target(model), remove_value_transforms(model.pymc)
    names = [variable.name for variable in graph.free_RVs]
    logp = graph.compile_logp(mode="FAST_COMPILE")

    def flat(point):
        variables = target.variables(point)
        return np.concatenate([*(np.ravel(variables[name]) for name in names), target.shifts()])

    gaps, rng = [], np.random.default_rng(1)
    for noise in rng.normal(0, 0.3, (3, len(target.start))):
        point = target.start + noise
        target.state.split_at_zero[:] += rng.normal(size=len(target.state.split))
        log_jacobian = np.linalg.slogdet(slopes(flat, point, slice(None)))[1]
        variables = target.variables(point)
        wanted = logp({name: variables[name] for name in names}) + target.auxiliary_density()
        gaps.append(wanted + log_jacobian - target(point))
    assert np.ptp(gaps) < 1e-5


def test_gradients_match_finite_differences(model):
    target = Target(model)
    spread, coefficients, _ = target.ends

    def marginal(point):
        target(point)
        return target.marginal

    of_spread = slopes(marginal, target.start, slice(spread))
    of_coefficients = slopes(target, target.start, slice(spread, coefficients))
    target(target.start)
    np.testing.assert_allclose(target.state.spread.gradient, of_spread, rtol=1e-5, atol=1e-5)
    value = density.coefficient_density(target.model, target.state)
    gradient = target.state.coefficients.gradient
    np.testing.assert_allclose(gradient, of_coefficients, rtol=1e-5, atol=1e-5)

    moved = target.start.copy()
    moved[spread:coefficients] += 0.2
    rise = -target(target.start) + target(moved)
    assert density.coefficient_density(target.model, target.state) - value == pytest.approx(rise)


@pytest.mark.parametrize("strata", [1, 3])
@pytest.mark.parametrize(
    "options",
    [{}, {"fixed": "region"}, {"away": 0.4}, {"away": 0.4, "times": (2015, 2016, 2018)}],
    ids=str,
)
def test_the_excess_gradient_matches_finite_differences(strata, options):
    target = Target(model_of("probit", strata, (3, 3, 2), **options))

    def excess(point):
        target(point)
        return target.state.excess.sum()

    wanted = slopes(excess, target.start, slice(target.ends[0]))
    target(target.start)
    excess_gradient(target.model, target.state)
    np.testing.assert_allclose(target.state.spread_pull, wanted, rtol=1e-5, atol=1e-6)
