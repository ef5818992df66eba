"""Split one cell's shrinkage among the indicators.

The log posterior's slope in a facility's logits is `y - n * rate - P @ d`, and any such slope has
posterior mean zero. For a censored cell `y` is the count's expectation given the rate and its
range. Two splits follow, each with a term for every indicator:

- Pulls. `rate[k] - y[k] / n[k]` has the mean of `-(P @ d)[k] / n[k]`.
- Evidence. For any fixed diagonal `W`, `d` has the mean of `inv(P + W) @ (W @ d + y - n * rate)`,
  which is one Newton step from `d`. With `W` the counts' information, the last factor's terms
  hardly depend on `d`: each is what one indicator's count says, and is zero for an empty cell.
"""

import numpy as np
from scipy.special import expit

from bayesprov.arrays import Floats
from bayesprov.results.composite.cell_counts import CellCounts, expected_within
from bayesprov.results.posterior import correlation_matrices

_CHUNK_DRAWS = 250


def split_draws(
    counts: CellCounts,
    cell: tuple[int, int],
    intercept: Floats,
    sd: Floats,
    correlation: Floats,
    effect: Floats,
) -> Floats:
    """Return draws by (pull, evidence) by indicators. `effect` holds one facility's `d`.

    The cell's own term is the move less the other terms. By the identity its pull still has the
    mean of `-P[k, k] * d[k] / n`, and each split adds up without Monte Carlo error.
    """
    provider, own = cell
    trials, effect = counts.trials[provider], effect.astype(float)
    centre = intercept + counts.offset[provider]
    logits = centre + effect
    rate = expit(logits)
    events = expected_within(logits, counts.lowest[provider], counts.highest[provider], trials)
    information = trials * (rate * (1 - rate)).mean(axis=0)
    said = information * effect + events - trials * rate

    splits = np.empty((len(effect), 2, len(trials)))
    pulls, evidence = splits[:, 0], splits[:, 1]
    for start in range(0, len(effect), _CHUNK_DRAWS):
        part = slice(start, start + _CHUNK_DRAWS)
        inverse = np.linalg.inv(correlation_matrices(correlation[part], len(trials)))
        precision = inverse / (sd[part, :, None] * sd[part, None, :])
        terms = np.linalg.inv(precision + np.diag(information)) * said[part, None]
        evidence[part] = terms[:, own]
        if trials[own]:  # the Newton step has the mean of `d` given `P`, and less noise
            pulls[part] = -precision[:, own] * terms.sum(axis=2) / trials[own]
        else:
            pulls[part] = -precision[:, own] * effect[part] / precision[:, own, own, None]

    splits[:, :, own] = 0
    evidence *= _secant(logits[:, own], -evidence.sum(axis=1))[:, None]
    if trials[own]:
        origin = events[:, own] / trials[own]
    else:
        origin = expit(centre[:, own])
        pulls *= _secant(centre[:, own], pulls.sum(axis=1))[:, None]
    splits[:, :, own] = (rate[:, own] - origin)[:, None] - splits.sum(axis=2)
    return splits


def _secant(logit: Floats, move: Floats) -> Floats:
    """Return the change in rate per logit over a move."""
    move = np.where(np.abs(move) < 1e-6, 1e-6, move)
    return (expit(logit + move) - expit(logit)) / move
