"""The PyMC model, which defines the posterior that every sampler draws from."""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.model.transform.optimization import freeze_dims_and_data

from bayesprov.data.design import Design, EffectTerm
from bayesprov.models.pymc.effects import add_cholesky, add_drift, add_effects, add_other
from bayesprov.models.pymc.effects import add_pinned_effects as add_pinned
from bayesprov.models.pymc.outcome import add_outcome
from bayesprov.models.specification import Specification
from bayesprov.results.posterior import index_coordinates


def build_graph(specification: Specification) -> pm.Model:
    design, scales = specification.design, specification.scales
    dims = ("period", "stratum")[-len(design.shape) :]
    with pm.Model(coords=index_coordinates(design)) as model:
        intercept, per_sd = _add_regression(specification, dims)
        # Units come last, which is the order that `az.summary` labels rightly.
        totals: dict[str | None, Any] = {None: intercept[..., None]}
        effects = {}
        for level in design.levels:
            above = totals[level.within][..., level.parent]
            effect = _add_level(specification, level, above, (*dims, level.name))
            totals[level.name], effects[level.name] = (
                above + effect,
                effect.reshape((-1, level.size)),
            )
        standardised = (design.covariates - scales.covariate_mean) / scales.covariate_sd
        predictor = replace(design, covariates=standardised).linear_predictor(
            intercept.ravel(), per_sd, effects
        )
        add_outcome(design, predictor, design.families[0].pymc_dispersion(scales.outcome_sd))
    # Constant shapes compile to quicker code, and PyTensor mis-shapes a variable one of length 1.
    return freeze_dims_and_data(model)


def _add_regression(specification: Specification, dims: tuple[str, ...]) -> tuple[Any, Any]:
    """Return the intercepts at the covariates' means, and the coefficients per SD."""
    design, scales, prior = specification.design, specification.scales, specification.intercept
    name = "intercept_at_means" if design.terms else "intercept"
    if prior.other is None:
        intercept = pm.Normal(name, prior.mean, prior.scale, dims=dims)
    else:
        intercept = add_other(name, prior, dims)
    if not design.terms:
        return intercept, None
    priors = specification.coefficients
    if priors[0].other is None:
        means, sds = np.transpose([(prior.mean, prior.scale) for prior in priors])
        per_sd = pm.Normal("coefficient_per_sd", means, sds, dims="term")
    else:
        per_sd = add_other("coefficient_per_sd", priors[0], ("term",))
    coefficient = pm.Deterministic("coefficient", per_sd / scales.covariate_sd, dims="term")
    pm.Deterministic("intercept", intercept - coefficient @ scales.covariate_mean, dims=dims)
    return intercept, per_sd


def _add_level(
    specification: Specification, level: EffectTerm, above: Any, dims: tuple[str, ...]
) -> Any:
    """Return a level's effects, with what its traits predict of them."""
    design, name = specification.design, f"effect_{level.name}"
    if level.fixed:
        return pm.ZeroSumNormal(
            name, pt.atleast_1d(specification.intercept.scale)[:, None], dims=dims
        )
    target: Any = 0.0
    if (traits := level.centred_traits).size:
        by_trait = ("stratum", f"trait_{level.name}")
        scale = np.reshape(specification.slope_sd, (-1, 1))
        per_sd = pm.Normal(f"slope_per_sd_{level.name}", 0, scale, dims=by_trait)
        slope = pm.Deterministic(f"slope_{level.name}", per_sd / traits.std(axis=0), dims=by_trait)
        target = slope @ traits.T
    (prior,) = (each for each in specification.random_levels if each.name == level.name)
    cholesky = add_cholesky(prior, len(design.strata))
    if design.periods:
        cholesky = pt.linalg.kron(add_drift(level.name, np.array(design.times)), cholesky)
    exact = np.array([family.is_exact for family in design.families])[design.stratum]
    if (exact := exact & (design.trials > 0)).any():
        cells = (design.slot * level.size + level.unit)[exact]
        values = (design.outcome - design.offset)[exact]
        return target + add_pinned(name, cholesky, above + target, cells, values, dims)
    centred = not level.crossed and _is_well_measured(design, level)
    return target + add_effects(name, cholesky, above + target, centred, dims)


def _is_well_measured(design: Design, level: EffectTerm) -> bool:
    """Say whether a level's cells differ far more than by chance, so that NUTS should centre."""
    used, slots = design.trials > 0, int(np.prod(design.shape))
    outcome, trials, slot = design.outcome[used], design.trials[used], design.slot[used]

    def means_by(unit: Any) -> Any:
        cell = np.unique(unit * slots + slot, return_inverse=True)[1]
        return (np.bincount(cell, outcome) / np.bincount(cell, trials))[cell]

    own, parent = means_by(level.unit[used]), means_by(level.parent[level.unit[used]])
    noise = np.zeros(len(design.outcome))
    residual_sd = np.sqrt(np.mean((outcome / trials - own) ** 2)) + 1e-12
    for family, rows in design.by_family():
        observed = design.observed.take(rows)
        rate = (observed.outcome.sum() + 0.5) / (observed.trials.sum() + 1)
        predictor = family.to_link(rate) if family.is_count else np.zeros(())
        noise[rows] = family.variance(observed, predictor, residual_sd)
    chance = np.bincount(slot, noise[used])[slot] / np.bincount(slot, trials)[slot]
    signal = trials @ ((own - parent) ** 2 / chance) / (level.size * slots)
    return bool(level.size >= 20 and signal > 8)
