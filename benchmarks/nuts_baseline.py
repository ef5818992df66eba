"""The peer: each posterior written by hand in PyMC, in its fastest known form, on nutpie."""

import time

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt

from bayesprov.blas import one_blas_thread
from bayesprov.models.priors import Wishart


def _cholesky(name, strata, priors):
    """Return a covariance's factor, and record its SDs and correlations."""
    if isinstance(prior := priors.covariance, Wishart):
        scale = np.linalg.inv(prior.R)
        precision = pm.Wishart(f"precision_{name}", prior.df, scale, initval=3 * np.eye(strata))
        cholesky = pt.linalg.cholesky(pt.linalg.inv(precision))
        sd = pm.Deterministic(f"sd_{name}", pt.sqrt((cholesky**2).sum(1)))
        factor = cholesky / sd[:, None]
    else:
        sd = pm.HalfNormal(f"sd_{name}", priors.sd.scale, shape=strata)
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


def _whitened_effects(design, level, cholesky):
    """Return periods by units by strata, from standard normal innovations."""
    periods, strata = len(design.times) or 1, len(design.strata)
    fresh = pm.Normal(f"z_{level.name}", shape=(periods * level.size, strata)) @ cholesky.T
    if design.periods:
        persistence, times = pm.Uniform(f"persistence_{level.name}"), np.array(design.times)
        spread = pt.concatenate([[1.0], pt.sqrt(1 - persistence ** (2 * np.diff(times)))])
        weights = pt.tril(persistence ** np.abs(times[:, None] - times)) * spread
        fresh = weights @ fresh.reshape((periods, -1))
    return fresh.reshape((periods, level.size, strata))


def _log_likelihood(family, rows, predictor):
    """Return the sum over some rows, without its constants."""
    if family.link == "probit":
        return pt.log(0.5 * pt.erfc((1 - 2 * rows.outcome) / np.sqrt(2) * predictor)).sum()
    if family.name == "binomial":
        return (rows.outcome * predictor - rows.trials * pt.softplus(predictor)).sum()
    if family.name == "poisson":
        return (rows.outcome * predictor - rows.trials * pt.exp(predictor)).sum()
    if family.name == "estimate":
        return -0.5 * (((predictor - rows.outcome) / rows.error) ** 2).sum()
    shape = pm.Deterministic("shape", pm.HalfNormal("root_dispersion", 1) ** -2)
    values, counts = np.unique(rows.outcome, return_counts=True)
    odds = predictor - pt.log(shape)
    of_shape = (counts * (pt.gammaln(values + shape) - pt.gammaln(shape))).sum()
    return of_shape + (rows.outcome * odds - (rows.outcome + shape) * pt.softplus(odds)).sum()


def build(specification):
    """Centre the levels whose units have over 100 rows, and whiten all others."""
    design, strata, prior = (
        specification.design,
        len(specification.design.strata),
        specification.intercept,
    )
    period, stratum = np.divmod(design.slot, strata)
    with pm.Model() as model:
        intercept = pm.Normal("intercept", prior.mean, prior.scale, shape=design.shape)
        total, others = intercept.reshape((-1, 1, strata)), []
        for level, priors in zip(design.levels, specification.random_levels, strict=True):
            cholesky, shape = _cholesky(level.name, strata, priors), (level.size, strata)
            cell = (period * level.size + level.unit) * strata + stratum
            above = total[:, level.parent] if level.within else total
            if level.crossed:
                others.append(_whitened_effects(design, level, cholesky).ravel()[cell])
                continue
            if design.periods or len(design.outcome) <= 100 * level.size:
                total = above + _whitened_effects(design, level, cholesky)
            elif strata == 1:
                total = pm.Normal(f"total_{level.name}", above[0], cholesky, shape=shape)[None]
            else:
                total = pm.MvNormal(f"total_{level.name}", above[0], chol=cholesky, shape=shape)[
                    None
                ]
            innermost = cell
        if design.terms:
            centred = np.ascontiguousarray(design.covariates - design.covariates.mean(0))
            sd = 1 / centred.std(0)
            others.append(centred @ pm.Normal("coefficient", 0, sd, shape=len(sd)))
        for at, (family, rows) in enumerate(design.by_family()):
            predictor = sum((each[rows] for each in others), total.ravel()[innermost[rows]])
            if design.offset.any():
                predictor += design.offset[rows]
            pm.Potential(
                f"outcome_{at}", _log_likelihood(family, design.observed.take(rows), predictor)
            )
    return model


def sample(specification, draws, seed):
    """Return the population's draws and the seconds that two chains took, less compilation."""
    names = list(specification.target().population_sizes())
    compiled = nutpie.compile_pymc_model(build(specification), var_names=names)
    options = {"chains": 2, "tune": 400, "save_warmup": False, "progress_bar": False}
    start = time.perf_counter()
    with one_blas_thread():  # or its threads and the chains' fight over the cores
        trace = nutpie.sample(compiled, draws=draws, seed=seed, **options)
    return trace.posterior.to_dataset()[names], time.perf_counter() - start
