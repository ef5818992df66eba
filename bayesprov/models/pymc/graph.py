"""The PyMC model, which defines the posterior that every sampler draws from."""

import warnings
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.model.transform.optimization import freeze_dims_and_data

from bayesprov.arrays import Integers
from bayesprov.data.design import Design
from bayesprov.models.pymc.effects import add_cholesky, add_effects, add_other
from bayesprov.models.pymc.outcome import add_outcome
from bayesprov.models.specification import Specification
from bayesprov.results.posterior import index_coordinates


def build_graph(specification: Specification) -> pm.Model:
    # PyTensor remarks on each of our NumPy samplers whenever a user draws from the prior.
    ours = "(effect_|partial_correlation_|outcome_rv|suppressed_rv)"
    warnings.filterwarnings("ignore", f"Numba will use object mode to run CustomDist_{ours}")
    design, scales = specification.design, specification.scales
    strata = len(design.strata)
    with pm.Model(coords=index_coordinates(design)) as model:
        intercept, predictor = _add_regression(specification)
        total = intercept[:, None]  # strata by units, the order that `az.summary` labels rightly
        random_levels = {level.name: level for level in specification.random_levels}
        for depth, level in enumerate(design.levels):
            total = total[:, level.parent]
            if level.name in random_levels:
                cholesky = add_cholesky(random_levels[level.name], strata)
                centred = _is_well_measured(specification, depth)
                total += add_effects(level.name, cholesky, total, centred)
            else:
                scale, dims = specification.intercept.scale, ("stratum", level.name)
                total += pm.ZeroSumNormal(f"effect_{level.name}", scale, dims=dims)
        units = design.levels[-1].size if design.levels else 1
        predictor += total.ravel()[design.stratum.astype(np.int64) * units + design.unit]
        identity = design.link == "identity"
        residual_sd = pm.HalfNormal("residual_sd", scales.outcome_sd) if identity else None
        add_outcome(design, predictor, residual_sd)
    # Constant shapes compile to quicker code, and PyTensor mis-shapes a variable one of length 1.
    return freeze_dims_and_data(model)


def _add_regression(specification: Specification) -> tuple[Any, Any]:
    """Return the intercepts at the covariates' means, and the rest of the fixed predictor."""
    design, scales, prior = specification.design, specification.scales, specification.intercept
    name = "intercept_at_means" if design.terms else "intercept"
    if prior.other is None:
        intercept = pm.Normal(name, prior.mean, prior.scale, dims="stratum")
    else:
        intercept = add_other(name, prior, "stratum")
    offset = design.offset if design.offset.any() else 0.0
    if not design.terms:
        return intercept, offset
    priors = specification.coefficients
    if priors[0].other is None:
        means, sds = np.transpose([(prior.mean, prior.scale) for prior in priors])
        per_sd = pm.Normal("coefficient_per_sd", means, sds, dims="term")
    else:
        per_sd = add_other("coefficient_per_sd", priors[0], "term")
    coefficient = pm.Deterministic("coefficient", per_sd / scales.covariate_sd, dims="term")
    pm.Deterministic("intercept", intercept - coefficient @ scales.covariate_mean, dims="stratum")
    standardised = (design.covariates - scales.covariate_mean) / scales.covariate_sd
    return intercept, offset + pt.dot(standardised, per_sd)


def _is_well_measured(specification: Specification, depth: int) -> bool:
    """Say whether a level's cells differ far more than by chance, so that NUTS should centre."""
    design = specification.design
    level, strata = design.levels[depth], len(design.strata)
    unit = design.unit_at(depth).astype(np.int64)
    own = _cell_means(design, unit * strata + design.stratum)
    parent = _cell_means(design, level.parent[unit] * strata + design.stratum)
    overall = design.outcome.sum() / design.trials.sum()
    if design.link == "identity":
        noise = (
            specification.scales.outcome_sd**2
            - design.trials @ (own - overall) ** 2 / design.trials.sum()
        )
    else:
        noise = overall * (1 - overall)
    between = design.trials @ (own - parent) ** 2 / (level.size * strata)
    return level.size >= 20 and between > 8 * noise


def _cell_means(design: Design, cell: Integers) -> Any:
    """Return the mean outcome of each row's cell."""
    return (np.bincount(cell, design.outcome) / np.maximum(np.bincount(cell, design.trials), 1))[
        cell
    ]
