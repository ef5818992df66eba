"""The covariance between two strata of separately shrunken effects, in any nested design.

Each stratum's estimates are linear in its cells' scores, so one pass up the tree and one down give
their second moments. They are exact for a continuous outcome with known variances.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayesprov.arrays import Floats, Integers


class _Upward(NamedTuple):
    """What units know from below. A score is precision times the total effect, plus noise."""

    precision: Floats  # the two strata by units
    noise: Floats  # the covariance of the two scores' noise
    kept: Floats  # the share of a score that is left once the unit's own effect is integrated out
    passed_noise: Floats  # the noise of what is left, which includes the unit's own effect


def shrunken_covariances(
    parents: Sequence[Integers],
    covariances: Sequence[Floats],
    precision: Floats,
    pair: tuple[int, int],
) -> list[Floats]:
    """Return, by level and unit, the covariance of its estimates in a pair of strata.

    Parameters
    ----------
    parents
        Each random level's positions in the one above, outermost first. The outermost level's
        parents have means that are estimated without shrinkage: the intercept, or fixed effects.
    covariances
        Each level's true covariance matrix.
    precision
        The information in each cell, innermost units by strata.
    pair
        Two strata, or one twice for its variances.
    """
    strata = list(pair)
    variances = [np.diag(matrix)[strata][:, None] for matrix in covariances]
    below = precision[:, strata].T
    noise = below[0] * (pair[0] == pair[1])  # the strata have different patients
    upward: list[_Upward] = []
    for depth in reversed(range(len(parents))):
        kept = 1 / (1 + variances[depth] * below)
        passed = kept.prod(axis=0) * (noise + below.prod(axis=0) * covariances[depth][pair])
        upward.insert(0, _Upward(below, noise, kept, passed))
        size = len(parents[depth - 1]) if depth else parents[0].max() + 1
        below = np.array([np.bincount(parents[depth], each, size) for each in kept * below])
        noise = np.bincount(parents[depth], passed, size)

    # A unit's estimated total effect errs by `gain` times its score's noise, plus what is above it.
    gain = np.divide(1, below, out=np.zeros_like(below), where=below > 0)
    error = gain.prod(axis=0) * noise
    result = []
    for parent, unit, variance, matrix in zip(parents, upward, variances, covariances, strict=True):
        gain, error = gain[:, parent], error[parent]
        passed = unit.kept * unit.precision
        # An estimate is variance * (passed noise - passed precision * parent's error).
        own_share = 1 - (passed * gain).sum(axis=0)
        result.append(
            variance.prod() * (unit.passed_noise * own_share + passed.prod(axis=0) * error)
        )
        # The unit's error is `kept` times (parent's error + variance * noise - own effect).
        cross = gain * unit.kept * (variance[::-1] * unit.noise - unit.precision * matrix[pair])
        own = variance.prod() * unit.noise + matrix[pair]
        error = unit.kept.prod(axis=0) * (error + own + cross.sum(axis=0))
        gain = unit.kept * (unit.kept * gain + variance)
    return result
