"""Recover the PyMC model's free variables from the reported ones, without importing PyMC.

With them a posterior from the tuned sampler works in PyMC's predictive and likelihood functions.
"""

import numpy as np

from bayesprov.arrays import Floats
from bayesprov.models.priors import Wishart
from bayesprov.models.specification import Specification
from bayesprov.results.posterior import correlation_matrices


def free_variables(specification: Specification, draws: dict[str, Floats]) -> dict[str, Floats]:
    design, scales = specification.design, specification.scales
    free = design.families[0].free_dispersion(draws)
    for term in design.levels:
        if (slopes := draws.get(f"slope_{term.name}")) is not None:
            free[f"slope_per_sd_{term.name}"] = slopes * term.centred_traits.std(axis=0)
    if "coefficient" in draws:
        free["coefficient_per_sd"] = draws["coefficient"] * scales.covariate_sd
        shift = draws["coefficient"] @ scales.covariate_mean
        free["intercept_at_means"] = draws["intercept"] + shift.reshape(
            *shift.shape, *(1,) * len(design.shape)
        )
    strata = len(design.strata)
    first, second = np.triu_indices(strata, 1)
    for level in specification.random_levels:
        name, sd = level.name, draws[f"sd_{level.name}"]
        pairs = draws.get(f"correlation_{name}", sd[..., :0])
        factor = np.linalg.cholesky(correlation_matrices(pairs, strata))
        if isinstance(level.covariance, Wishart):
            scale_factor = np.linalg.cholesky(np.asarray(level.covariance.R, float))
            bartlett = np.linalg.solve(sd[..., None] * factor, scale_factor)
            free[f"bartlett_squares_{name}"] = np.einsum("...kk->...k", bartlett) ** 2
            below: dict[str, Floats] = {f"bartlett_normals_{name}": bartlett[..., second, first]}
        else:
            below = {f"partial_correlation_{name}": partial_correlations(factor)}
        free |= below if strata > 1 else {}
    return free


def partial_correlations(cholesky: Floats) -> Floats:
    """Return each entry below the diagonal as a share of the length that its row has left."""
    first, second = np.triu_indices(cholesky.shape[-1], 1)
    left = np.sqrt(np.cumsum(cholesky[..., ::-1] ** 2, axis=-1))[..., ::-1]
    return cholesky[..., second, first] / left[..., second, first]
