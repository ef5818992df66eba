"""The tree sampler's target is the PyMC model's posterior, and its gradients are right."""

import numpy as np
import pytest
from pymc.model.transform.conditioning import remove_value_transforms
from scipy.stats import norm

import bayesprov as bp
from bayesprov.models.free_variables import free_variables
from bayesprov.sampling.kernels.covariance import record_covariance
from bayesprov.sampling.tree.chain import TreeSampler
from bayesprov.sampling.tree.kernels import density
from bayesprov.sampling.tree.kernels.excess_gradient import excess_gradient
from tests.cases import count_model, counts, patient_model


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
        for strata in (1, 2, 3, 4)
    },
    "three levels": lambda: patient_model("probit", 2, (2, 2, 2), "y ~ age * group"),
    "merged rows": lambda: patient_model("logit", 2, (3,), "y ~ urgent", {"per_cell": 30}),
    "LKJ": lambda: patient_model("logit", 3, (3,), priors=bp.Priors(1.5, 0.4, 0.7, bp.LKJ(2.5))),
    "Wishart": lambda: patient_model("identity", 3, (3,), priors=bp.Priors(covariance=WISHART)),
    "censored logit": lambda: hidden_counts("logit"),
    "censored probit": lambda: hidden_counts("probit"),
    "linear counts": lambda: count_model(counts(strata=2, facilities=5), link="identity"),
}


class Target:
    """The sampler's log density as a function of one vector: spread, coefficients, then z."""

    def __init__(self, model):
        self.specification = model.specification
        self.target = model.specification.target()
        sampler = TreeSampler(self.target)
        chain = sampler.start(np.random.default_rng(0))
        self.layout, self.state, self.stand_in = chain.layout, chain.state, chain.stand_in
        self.arguments = (*self.layout[:3], self.stand_in, self.state)
        tree = self.layout.tree
        self.occupied = np.arange(tree.parent.shape[1]) < tree.used[:, None]
        self.occupied[0] = False  # the root's z is part of the spread
        self.by_unit = self.state.whitened.transpose(0, 2, 1)
        parts = (self.state.spread.position, self.state.coefficients.position)
        self.start = np.concatenate([*parts, self.by_unit[self.occupied].ravel()])
        self.ends = np.cumsum([len(part) for part in parts])

    def __call__(self, point):
        state, (terms, tree, prior) = self.state, self.layout[:3]
        spread, coefficients, whitened = np.split(point, self.ends)
        state.spread.position[:], state.coefficients.position[:] = spread, coefficients
        self.by_unit[self.occupied] = whitened.reshape(self.occupied.sum(), -1)
        density.update_coefficients(terms, self.stand_in, state)
        density.spread_density(*self.arguments)
        density.update_excess(terms, tree, self.stand_in, state, state.score)
        self.marginal = density.spread_density(*self.arguments)
        excess = 0.0 if self.target.design.link == "identity" else state.excess.sum()
        sd = prior.coefficient_precision**-0.5
        log_prior = norm.logpdf(coefficients, prior.coefficient_mean, sd).sum()
        return self.marginal + excess + log_prior - whitened @ whitened / 2

    def variables(self, point):
        """Return the PyMC model's free variables at a point."""
        self(point)
        state, design = self.state, self.target.design
        strata, totals = len(design.strata), state.total.transpose(0, 2, 1)
        parts = [totals[0, 0], state.coefficients.position[np.argsort(self.layout.column_order)]]
        for cholesky in state.up.cholesky[1:]:
            parts.append(np.empty(strata * (strata + 1) // 2))
            record_covariance(cholesky @ cholesky.T, parts[-1])
        if design.link == "identity":
            parts.append(np.exp(state.spread.position[-1:]))
        named = self.target.name_population(np.concatenate(parts))
        effects = totals - totals.reshape(-1, strata)[self.layout.tree.parent]
        effects = np.split(effects[self.occupied], np.cumsum([lv.size for lv in design.levels]))
        named |= {f"effect_{lv.name}": e.T for lv, e in zip(design.levels, effects, strict=False)}
        return named | free_variables(self.specification, named)


def slopes(function, point, indices, step=1e-5):
    shifts = step * np.eye(len(point))[indices]
    return np.array([(function(point + s) - function(point - s)) / (2 * step) for s in shifts])


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return MODELS[request.param]()


@pytest.mark.filterwarnings("ignore::bayesprov.DataWarning")
def test_target_equals_the_pymc_density_up_to_a_constant(model):
    target, graph = Target(model), remove_value_transforms(model.pymc)
    names = [variable.name for variable in graph.free_RVs]
    logp = graph.compile_logp(mode="FAST_COMPILE")

    def flat(point):
        variables = target.variables(point)
        return np.concatenate([np.ravel(variables[name]) for name in names])

    gaps = []
    for noise in np.random.default_rng(1).normal(0, 0.3, (3, len(target.start))):
        point = target.start + noise
        log_jacobian = np.linalg.slogdet(slopes(flat, point, slice(None)))[1]
        variables = target.variables(point)
        gaps.append(logp({name: variables[name] for name in names}) + log_jacobian - target(point))
    assert np.ptp(gaps) < 1e-5


def test_gradients_match_finite_differences(model):
    target = Target(model)
    spread, coefficients = target.ends

    def marginal(point):
        target(point)
        return target.marginal

    of_spread = slopes(marginal, target.start, slice(spread))
    of_coefficients = slopes(target, target.start, slice(spread, coefficients))
    target(target.start)
    np.testing.assert_allclose(target.state.spread.gradient, of_spread, rtol=1e-5, atol=1e-5)
    density.coefficient_density(*target.arguments)
    gradient = target.state.coefficients.gradient
    np.testing.assert_allclose(gradient, of_coefficients, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("strata", [1, 2, 4])
@pytest.mark.parametrize("fixed", [(), ("region",)])
def test_the_excess_gradient_matches_finite_differences(strata, fixed):
    target = Target(patient_model("probit", strata, (3, 2, 2), fixed=fixed))

    def excess(point):
        target(point)
        return target.state.excess.sum()

    wanted, gradient = slopes(excess, target.start, slice(target.ends[0])), np.empty(target.ends[0])
    target(target.start)
    excess_gradient(*target.arguments, gradient)
    np.testing.assert_allclose(gradient, wanted, rtol=1e-5, atol=1e-6)
