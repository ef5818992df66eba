"""Chains of the tree sampler, which serves any levels, covariates and link."""

from numpy.random import Generator

from bayesprov.arrays import Floats
from bayesprov.sampling.target import Target
from bayesprov.sampling.tree.kernels.density import (
    spread_density,
    update_coefficients,
    update_excess,
)
from bayesprov.sampling.tree.kernels.sweeps import run_sweeps
from bayesprov.sampling.tree.layout import lay_out, new_state
from bayesprov.sampling.tree.stand_in import approximate

_DISPERSION = 2.0  # chains start this many times wider than the posterior, so that R-hat can tell


class TreeSampler:
    """What the chains share."""

    def __init__(self, target: Target) -> None:
        self.layout = lay_out(target)
        self.approximation = approximate(self.layout, target.scales.outcome_sd)

    def start(self, rng: Generator) -> "TreeChain":
        return TreeChain(self, rng)


class TreeChain:
    def __init__(self, sampler: TreeSampler, rng: Generator) -> None:
        self.layout, self.rng = sampler.layout, rng
        self.state = state = new_state(sampler.layout)
        terms, tree, prior = sampler.layout[:3]
        fit = sampler.approximation
        self.stand_in = fit.stand_in
        for particle, mode, axes in (
            (state.spread, fit.spread, fit.spread_axes),
            (state.coefficients, fit.coefficients, fit.coefficient_axes),
        ):
            particle.axes[:] = axes
            particle.position[:] = mode + _DISPERSION * rng.standard_normal(len(mode)) @ axes
        state.spread.angle[:] = fit.spread_angle
        state.whitened[:] = rng.standard_normal(state.whitened.shape)
        update_coefficients(terms, self.stand_in, state)
        spread_density(terms, tree, prior, self.stand_in, state)
        update_excess(terms, tree, self.stand_in, state, state.score[:0])

    def run(self, start: int, stop: int, stride: int, population: Floats, effects: Floats) -> None:
        layout, strata = self.layout, self.state.total.shape[1]
        model = (layout.terms, layout.tree, layout.prior, self.stand_in)
        run_sweeps(*model, self.state, self.rng, start, stop, stride, population, effects)
        recorded = population[max(start, 0) : max(stop, 0), strata:]
        recorded[:, layout.column_order] = recorded[:, : len(layout.column_order)].copy()
