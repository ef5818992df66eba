"""One level's SDs, correlations and effects in the PyMC model."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.transforms import Transform
from scipy.special import betaln, gammaln, multigammaln

from bayesprov.arrays import Floats, Integers
from bayesprov.models.priors import LKJ, Wishart
from bayesprov.models.specification import RandomLevel, ScalarPrior

_CHOLESKY, _ABOVE = 1, 2  # among the inputs that PyMC gives a transform, after the size


def add_other(name: str, prior: ScalarPrior, dims: tuple[str, ...]) -> Any:
    """Repeat the user's own distribution along some dimensions."""
    model = pm.modelcontext(None)
    repeated = change_dist_size(prior.other, tuple(len(model.coords[dim]) for dim in dims))
    return model.register_rv(repeated, name, dims=dims)


def add_drift(name: str, times: Floats) -> Any:
    """Add a level's persistence, and return the Cholesky factor of the periods' correlations."""
    persistence = pm.Uniform(f"persistence_{name}")
    fresh = pt.concatenate([[1.0], pt.sqrt(1 - persistence ** (2 * np.diff(times)))])
    return pt.tril(persistence ** np.abs(times[:, None] - times)) * fresh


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
            sd = add_other(f"sd_{name}", level.sd, ("stratum",))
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
        dist=partial(_partials_draw, strata, eta),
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


def _partials_draw(strata: int, eta: float | None, _zeros: Any, _size: Any) -> Any:
    first, second = np.triu_indices(strata, 1)
    if eta is not None:
        shape = eta + (strata - 2 - first) / 2
        return 2 * pm.Beta.dist(shape, shape) - 1
    squares = pm.ChiSquared.dist(np.arange(strata) + 2.0)
    normals = _below_diagonal(pm.Normal.dist(shape=len(first)), strata)
    factor = _inverse(pt.diag(pt.sqrt(squares)) + normals)  # of an inverse Wishart, by Bartlett
    return factor[second, first] / pt.sqrt(factor**2 @ np.tri(strata))[second, first]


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

    name = "whitened"

    def __init__(self, dimensions: int) -> None:
        self.ndim_supp = dimensions

    def forward(self, value: Any, *inputs: Any) -> Any:
        return _times(_inverse(inputs[_CHOLESKY]), value)

    def backward(self, value: Any, *inputs: Any) -> Any:
        return _times(inputs[_CHOLESKY], value)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return value.shape[-1] * _log_determinant(inputs[_CHOLESKY])


class _AddParent(_Whiten):
    """Sample each unit's total, which suits units with much data."""

    name = "total"

    def forward(self, value: Any, *inputs: Any) -> Any:
        return value + inputs[_ABOVE]

    def backward(self, value: Any, *inputs: Any) -> Any:
        return value - inputs[_ABOVE]

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.zeros(())


def _times(matrix: Any, effects: Any) -> Any:
    """Multiply each unit's effects, over all periods and strata, by a matrix."""
    if effects.ndim == 2:
        return matrix @ effects
    return (matrix @ effects.reshape((-1, effects.shape[-1]))).reshape(effects.shape)


def _inverse(cholesky: Any) -> Any:
    return pt.linalg.solve_triangular(cholesky, pt.eye(cholesky.shape[-1]), lower=True)


def _log_determinant(cholesky: Any) -> Any:
    return pt.log(pt.diagonal(cholesky, axis1=-2, axis2=-1)).sum(axis=-1)


def _effect_logp(effect: Any, cholesky: Any, _above: Any = None) -> Any:
    whitened = _times(_inverse(cholesky), effect)
    standard = -0.5 * (whitened**2 + np.log(2 * np.pi)).sum()
    return standard - effect.shape[-1] * _log_determinant(cholesky)


def add_effects(name: str, cholesky: Any, above: Any, centred: bool, dims: tuple[str, ...]) -> Any:
    """Add Normal(0, L L') effects for each unit. The totals `above` them serve only to help NUTS.

    PyMC's `MvNormal` wants the units first, and its `MatrixNormal` a matrix of units by units.
    """
    core = ",".join("tqn"[-len(dims) :])
    return pm.CustomDist(
        name,
        cholesky,
        above,
        dist=lambda cholesky, above, _size: _times(cholesky, pm.Normal.dist(shape=above.shape)),
        logp=_effect_logp,
        support_point=lambda _rv, _size, _cholesky, above: pt.zeros_like(above),
        signature=f"(s,s),({core})->({core})",
        default_transform=(_AddParent if centred else _Whiten)(len(dims)),
        dims=dims,
    )


def add_pinned_effects(
    name: str, cholesky: Any, above: Any, cells: Integers, totals: Floats, dims: tuple[str, ...]
) -> Any:
    """Add effects of which some are known, since exact scores give these flat cells' totals."""
    shape = [len(pm.modelcontext(None).coords[dim]) for dim in dims]
    free = np.setdiff1d(np.arange(np.prod(shape)), cells)
    flat = pt.zeros(np.prod(shape))[cells].set(totals - above.ravel()[cells])
    if len(free):
        flat = flat[free].set(pm.Flat(f"free_{name}", shape=len(free)))
    effect = pm.Deterministic(name, flat.reshape(shape), dims=dims)
    pm.Potential(f"density_{name}", _effect_logp(effect, cholesky))
    return effect
