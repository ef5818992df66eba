"""One level's SDs, correlations and effects in the PyMC model."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.random import Generator
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.transforms import Transform
from scipy.special import betaln, gammaln, multigammaln
from scipy.stats import invwishart

from bayesprov.arrays import Floats
from bayesprov.models.free_variables import partial_correlations
from bayesprov.models.priors import LKJ, Wishart
from bayesprov.models.specification import RandomLevel, ScalarPrior


def add_other(name: str, prior: ScalarPrior, dim: str) -> Any:
    """Repeat the user's own distribution along a dimension."""
    model = pm.modelcontext(None)
    repeated = change_dist_size(prior.other, (len(model.coords[dim]),))
    return model.register_rv(repeated, name, dims=(dim,))


def add_cholesky(level: RandomLevel, strata: int) -> Any:
    """Add a level's SDs and correlations, and return the Cholesky factor of its covariance."""
    name = level.name
    if isinstance(level.covariance, Wishart):
        cholesky = _wishart_cholesky(name, level.covariance, strata)
        sd = pm.Deterministic(f"sd_{name}", pt.sqrt((cholesky**2).sum(axis=1)), dims="stratum")
        factor = cholesky / sd[:, None]
    else:
        assert level.sd is not None
        if level.sd.other is None:
            sd = pm.HalfNormal(f"sd_{name}", level.sd.scale, dims="stratum")
        else:
            sd = add_other(f"sd_{name}", level.sd, "stratum")
        if strata == 1:
            return sd[:, None]
        factor = _correlation_factor(_add_partial_correlations(level, strata), strata)
        cholesky = sd[:, None] * factor
    if strata > 1:
        correlation = (factor @ factor.T)[np.triu_indices(strata, 1)]
        pm.Deterministic(f"correlation_{name}", correlation, dims="pair")
    return cholesky


def _below_diagonal(pairs: Any, strata: int) -> Any:
    first, second = np.triu_indices(strata, 1)
    return pt.zeros((strata, strata))[second, first].set(pairs)


def _wishart_cholesky(name: str, prior: Wishart, strata: int) -> Any:
    """Apply Bartlett's decomposition: with R = K K', the factor is K inv(B)."""
    assert prior.df is not None
    degrees = prior.df - np.arange(strata)[::-1]
    bartlett = pt.diag(pt.sqrt(pm.ChiSquared(f"bartlett_squares_{name}", degrees, dims="stratum")))
    if strata > 1:
        bartlett += _below_diagonal(pm.Normal(f"bartlett_normals_{name}", dims="pair"), strata)
    inverse = pt.linalg.solve_triangular(bartlett, pt.eye(strata), lower=True)
    return np.linalg.cholesky(np.asarray(prior.R, float)) @ inverse


def _correlation_factor(pairs: Any, strata: int) -> Any:
    """Each entry takes a share, its partial correlation, of the length that its row has left."""
    shares = _below_diagonal(pairs, strata)
    log_left = pt.log1p(-(shares**2)) / 2
    return (shares + np.eye(strata)) * pt.exp(log_left @ np.triu(np.ones((strata, strata)), 1))


def _add_partial_correlations(level: RandomLevel, strata: int) -> Any:
    eta = level.covariance.eta if isinstance(level.covariance, LKJ) else None
    return pm.CustomDist(
        f"partial_correlation_{level.name}",
        np.zeros(strata * (strata - 1) // 2),
        logp=partial(_partials_logp, strata, eta),
        random=partial(_partials_draw, strata, eta),
        support_point=lambda _rv, _size, zeros: zeros,
        signature="(p)->(p)",
        default_transform=_Tanh(),
        dims="pair",
    )


def _partials_logp(strata: int, eta: float | None, pairs: Any, _zeros: Any) -> Any:
    """Return the density of LKJ(eta), or of uniform margins where eta is None."""
    column, log_left = np.triu_indices(strata, 1)[0], pt.log1p(-(pairs**2))
    jacobian_power = (strata - 2 - column) / 2
    if eta is not None or strata == 2:
        shape = (eta or 1.0) + jacobian_power  # they are independent betas on (-1, 1)
        return ((shape - 1) * log_left - betaln(0.5, shape)).sum()
    factor, df = _correlation_factor(pairs, strata), strata + 1
    inverse = pt.linalg.solve_triangular(factor, pt.eye(strata), lower=True)
    tilt = df / 2 * pt.log((inverse**2).sum(axis=0)).sum()
    constant = strata * gammaln(df / 2) - multigammaln(df / 2, strata)
    return constant + ((jacobian_power - df) * log_left).sum() - tilt


def _partials_draw(
    strata: int, eta: float | None, _zeros: Any, rng: Generator, size: Any
) -> Floats:
    size, column = tuple(() if size is None else size), np.triu_indices(strata, 1)[0]
    if eta is not None:
        shape = eta + (strata - 2 - column) / 2
        return 2 * rng.beta(shape, shape, (*size, len(column))) - 1
    covariance = invwishart.rvs(strata + 1, np.eye(strata), int(np.prod(size)), random_state=rng)
    return partial_correlations(np.linalg.cholesky(covariance)).reshape(*size, len(column))


class _Tanh(Transform):
    name, ndim_supp = "tanh", 1

    def forward(self, value: Any, *inputs: Any) -> Any:
        return pt.arctanh(value)

    def backward(self, value: Any, *inputs: Any) -> Any:
        return pt.tanh(value)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return -2 * pt.log(pt.cosh(value)).sum(axis=-1)


class _Whiten(Transform):
    """Sample standard normal coordinates, which suits units with little data."""

    name, ndim_supp = "whitened", 2

    def forward(self, value: Any, *inputs: Any) -> Any:
        return _inverse(inputs[-2]) @ value

    def backward(self, value: Any, *inputs: Any) -> Any:
        return inputs[-2] @ value

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return value.shape[-1] * _log_determinant(inputs[-2])


class _AddParent(Transform):
    """Sample each unit's total, which suits units with much data."""

    name, ndim_supp = "total", 2

    def forward(self, value: Any, *inputs: Any) -> Any:
        return value + inputs[-1]

    def backward(self, value: Any, *inputs: Any) -> Any:
        return value - inputs[-1]

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.zeros_like(value[..., 0, 0])


def _inverse(cholesky: Any) -> Any:
    return pt.linalg.solve_triangular(cholesky, pt.eye(cholesky.shape[-1]), lower=True)


def _log_determinant(cholesky: Any) -> Any:
    return pt.log(pt.diagonal(cholesky, axis1=-2, axis2=-1)).sum(axis=-1)


def _effect_logp(effect: Any, cholesky: Any, _parent_total: Any) -> Any:
    whitened = _inverse(cholesky) @ effect
    standard = -0.5 * (whitened**2 + np.log(2 * np.pi)).sum(axis=(-2, -1))
    return standard - effect.shape[-1] * _log_determinant(cholesky)


def _effect_draw(cholesky: Floats, parent_total: Floats, rng: Generator, size: Any) -> Floats:
    shape = parent_total.shape if size is None else (*size, *parent_total.shape[-2:])
    return cholesky @ rng.standard_normal(shape)


def add_effects(name: str, cholesky: Any, parent_total: Any, centred: bool) -> Any:
    """Add a Normal(0, L L') column for each unit. The parents' totals serve only to help NUTS."""
    return pm.CustomDist(
        f"effect_{name}",
        cholesky,
        parent_total,
        logp=_effect_logp,
        random=_effect_draw,
        support_point=lambda _rv, _size, _cholesky, total: pt.zeros_like(total),
        signature="(q,q),(q,n)->(q,n)",
        default_transform=_AddParent() if centred else _Whiten(),
        dims=("stratum", name),
    )
