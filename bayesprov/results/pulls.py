"""Split one cell's shrinkage among the indicators.

The log posterior's slope in a facility's logit `k` is `y - n * rate - (P @ d)[k]`, and any such
slope has posterior mean zero. So `rate - y / n` has the mean of `-(P @ d)[k] / n`: a term for each
indicator. For a censored cell `y` is the count's expectation given the rate and its range.
"""

import numpy as np
from scipy.special import expit

from bayesprov.data.design import Floats
from bayesprov.results.cell_counts import CellCounts, expected_within
from bayesprov.results.posterior import correlation_matrices

_CHUNK_DRAWS = 250


def pull_draws(
    counts: CellCounts,
    cell: tuple[int, int],
    intercept: Floats,
    sd: Floats,
    correlation: Floats,
    effect: Floats,
) -> Floats:
    """Return draws by indicators whose means are the pulls. `effect` holds one facility's `d`.

    The cell's own term is the move less the other terms. By the identity its mean is still that of
    `-P[k, k] * d[k] / n`, and the pulls add up without Monte Carlo error.
    """
    provider, own = cell
    trials, effect = counts.trials[provider], effect.astype(float)
    centre = intercept + counts.offset[provider]
    rate = expit(centre + effect)
    events = expected_within(
        centre + effect, counts.lowest[provider], counts.highest[provider], trials
    )
    slope, information = events - trials * rate, trials * (rate * (1 - rate)).mean(axis=0)
    pulls = np.empty_like(effect)
    for start in range(0, len(effect), _CHUNK_DRAWS):
        part = slice(start, start + _CHUNK_DRAWS)
        inverse = np.linalg.inv(correlation_matrices(correlation[part], len(trials)))
        precision = inverse / (sd[part, :, None] * sd[part, None, :])
        if trials[own]:
            steady = _steadied(effect[part], slope[part], information, precision)
            pulls[part] = -precision[:, own] * steady / trials[own]
        else:
            pulls[part] = -precision[:, own] * effect[part] / precision[:, own, own, None]
    pulls[:, own] = 0
    if trials[own]:
        origin = events[:, own] / trials[own]
    else:
        origin = expit(centre[:, own])
        pulls *= _secant(centre[:, own], pulls.sum(axis=1))[:, None]
    pulls[:, own] = rate[:, own] - origin - pulls.sum(axis=1)
    return pulls


def _steadied(effect: Floats, slope: Floats, information: Floats, precision: Floats) -> Floats:
    """Take a Newton step from each draw of `d` towards its conditional mean.

    The step is the log posterior's slope times a matrix that does not depend on `d`. So it has mean
    zero given `P`: it leaves each pull's mean alone and removes most of its noise.
    """
    curvature = precision + np.diag(information)
    return np.linalg.solve(curvature, (information * effect + slope)[..., None])[..., 0]


def _secant(logit: Floats, move: Floats) -> Floats:
    """Return the change in rate per logit over a move."""
    move = np.where(np.abs(move) < 1e-6, 1e-6, move)
    return (expit(logit + move) - expit(logit)) / move
