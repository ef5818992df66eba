"""What a count of events tells of a provider's effect, by quadrature over the effects."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammaln, softmax

from bayesprov.arrays import Floats
from bayesprov.families.family import Family
from bayesprov.families.observed import Observed

_GRID = np.linspace(-6, 6, 241)  # of the effect, in SDs
_WEIGHTS = np.exp(-(_GRID**2) / 2) / np.exp(-(_GRID**2) / 2).sum()


def intercept_for(family: Family, rate: float, sd: float) -> float:
    """Return the intercept at which effects with that SD give that overall rate."""
    reach = 40 + sd * _GRID[-1]
    return brentq(lambda at: _WEIGHTS @ family.rate(at + sd * _GRID) - rate, -reach, reach)


def mean_information(family: Family, rate: float, sd: float) -> float:
    """Return one patient's information, averaged over the effects."""
    predictor = intercept_for(family, rate, sd) + sd * _GRID
    return float(_WEIGHTS @ family.information(Observed.of(), predictor))


def binary_correlation(
    correlation: float, sds: Floats, sizes: Floats, family: Family, rates: Floats, shrunken: bool
) -> float:
    """Return the correlation of two strata's estimates, given each provider's two sizes."""
    curves, positions, variances = [], [], []
    for sd, rate, patients in zip(sds, rates, np.rint(sizes).clip(1).T, strict=True):
        distinct, position = np.unique(patients, return_inverse=True)
        estimator = _posterior_mean if shrunken else _proportion
        intercept = intercept_for(family, rate, sd)
        moments = [estimator(family, intercept, sd, size) for size in distinct]
        curves.append(np.array([curve for curve, _ in moments]))
        variances.append(np.array([variance for _, variance in moments])[position].mean())
        positions.append(position)
    # Errors are independent, so the covariance is that of the estimates' means given the effects.
    second_effect = correlation * _GRID[:, None] + np.sqrt(1 - correlation**2) * _GRID
    given_first = np.array(
        [np.interp(second_effect, _GRID, curve) @ _WEIGHTS for curve in curves[1]]
    )
    covariance = ((curves[0] * _WEIGHTS) @ given_first.T)[tuple(positions)].mean()
    return float(covariance / np.sqrt(np.prod(variances)))


def _proportion(
    family: Family, intercept: float, sd: float, patients: float
) -> tuple[Floats, float]:
    """Return the centred proportion's mean at each effect, and its variance over all of them."""
    chance = family.rate(intercept + sd * _GRID)
    centred = chance - _WEIGHTS @ chance
    return centred, float(_WEIGHTS @ (centred**2 + chance * (1 - chance) / patients))


def _posterior_mean(
    family: Family, intercept: float, sd: float, patients: float
) -> tuple[Floats, float]:
    """Return the shrunken effect's mean at each effect, and its variance over all of them."""
    predictor = intercept + sd * _GRID
    chance, other = (family.rate(sign * predictor).clip(1e-300) for sign in (1, -1))
    # One count stands for those too close to tell apart on the grid, so any size costs the same.
    counts = patients * chance + _GRID * np.sqrt(patients * chance * other)
    counts = np.union1d(np.floor(counts), np.floor(counts) + 1)
    counts = np.unique(counts.clip(0, patients))
    log_ways = np.log(np.gradient(counts)) - gammaln(counts + 1) - gammaln(patients - counts + 1)
    likelihood = softmax(log_ways[:, None] + np.outer(counts, np.log(chance / other)), axis=0)
    marginal = likelihood @ _WEIGHTS
    estimate = likelihood @ (_WEIGHTS * _GRID) / np.maximum(marginal, 1e-300)
    return estimate @ likelihood, float(marginal @ estimate**2)
