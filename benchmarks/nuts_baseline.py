"""The peer: each posterior written by hand in PyMC, in its fastest known form, on nutpie."""

import time

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt

from bayesprov.blas import one_blas_thread
from bayesprov.models.priors import Wishart


def _cholesky(name, strata, prior):
    """Return a covariance's factor, and record its SDs and correlations."""
    if isinstance(prior, Wishart):
        scale = np.linalg.inv(prior.R)
        precision = pm.Wishart(f"precision_{name}", prior.df, scale, initval=3 * np.eye(strata))
        cholesky = pt.linalg.cholesky(pt.linalg.inv(precision))
        sd = pm.Deterministic(f"sd_{name}", pt.sqrt((cholesky**2).sum(1)))
        factor = cholesky / sd[:, None]
    else:
        sd = pm.HalfNormal(f"sd_{name}", 1, shape=strata)
        if strata == 1:
            return sd[:, None]
        if strata == 2:
            rho = pm.Uniform(f"correlation_{name}", -1, 1)
            return pt.stack([sd[0], 0.0, sd[1] * rho, sd[1] * pt.sqrt(1 - rho**2)]).reshape((2, 2))
        factor = pm.LKJCorr(f"factor_{name}", n=strata, eta=1)
        inverse = pt.linalg.solve_triangular(factor, pt.eye(strata), lower=True)
        tilt = 2 * pt.log(pt.diag(factor)).sum() + pt.log((inverse**2).sum(0)).sum() / 2
        pm.Potential(f"uniform_margins_{name}", -(strata + 1) * tilt)
    pm.Deterministic(f"correlation_{name}", (factor @ factor.T)[np.triu_indices(strata, 1)])
    return sd[:, None] * factor


def build(specification):
    """Centre the outer levels whose units have over 100 rows, and whiten all others."""
    design, strata = specification.design, len(specification.design.strata)
    with pm.Model() as model:
        total = pm.Normal("intercept", 0, specification.intercept.scale, shape=strata)[None, :]
        for level, prior in zip(design.levels, specification.random_levels, strict=True):
            cholesky, shape = _cholesky(level.name, strata, prior.covariance), (level.size, strata)
            above = total[0] if level is design.levels[0] else total[level.parent]
            if level is not design.levels[-1] and len(design.outcome) > 100 * level.size:
                total = pm.MvNormal(f"total_{level.name}", above, chol=cholesky, shape=shape)
            else:
                total = above + pm.Normal(f"z_{level.name}", shape=shape) @ cholesky.T
        predictor = total.ravel()[design.unit.astype(int) * strata + design.stratum]
        if design.terms:
            centred = np.ascontiguousarray(design.covariates - design.covariates.mean(0))
            sd = 1 / centred.std(0)
            predictor += centred @ pm.Normal("coefficient", 0, sd, shape=len(sd))
        if design.link == "probit":
            signed = (1 - 2 * design.outcome) / np.sqrt(2) * predictor
            pm.Potential("outcome", pt.log(0.5 * pt.erfc(signed)).sum())
        else:
            terms = design.outcome * predictor - design.trials * pt.softplus(predictor)
            pm.Potential("outcome", terms.sum())
    return model


def sample(specification, draws, seed):
    """Return the population's draws and the seconds that two chains took, less compilation."""
    sizes = specification.target().population_sizes()
    names = [name for name, size in sizes.items() if size]
    compiled = nutpie.compile_pymc_model(build(specification), var_names=names)
    options = {"chains": 2, "tune": 400, "save_warmup": False, "progress_bar": False}
    start = time.perf_counter()
    with one_blas_thread():  # or its threads and the chains' fight over the cores
        trace = nutpie.sample(compiled, draws=draws, seed=seed, **options)
    return trace.posterior.to_dataset()[names], time.perf_counter() - start
