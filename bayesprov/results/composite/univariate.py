"""What each cell's rate would be if its indicator were shrunken alone, by quadrature.

A cell's posterior given its own count and its indicator's mean and SD is one-dimensional. Its mean
is averaged over the fit's draws of those two. With no correlation that is the joint posterior mean
itself, so any gap between the two is the doing of the provider's other indicators.
"""

import numpy as np
from scipy.special import expit, log_expit, roots_hermitenorm

from bayesprov.arrays import Floats
from bayesprov.results.composite.cell_counts import CellCounts, mix, possible_counts

_NODES, _WEIGHTS = roots_hermitenorm(24)
_LOG_WEIGHTS = np.log(_WEIGHTS) + _NODES**2 / 2
_MOST_SLICES = 8
_CHUNK_CELLS = 2000


def population_and_univariate(counts: CellCounts, mean: Floats, sd: Floats) -> Floats:
    """Return both rates, each providers by indicators, from draws of the means and SDs."""
    rates = np.zeros((2, *counts.trials.shape))
    columns = (counts.lowest, counts.highest, counts.trials, counts.offset)
    for k in range(mean.shape[1]):
        cells = np.column_stack([column[:, k] for column in columns])
        distinct, copy_of = np.unique(cells, axis=0, return_inverse=True)
        points = representative_points(mean[:, k], sd[:, k])
        chunks = np.array_split(distinct, -(-len(distinct) // _CHUNK_CELLS))
        rates[:, :, k] = np.hstack([_average(chunk, points) for chunk in chunks])[:, copy_of]
    return rates


def representative_points(mean: Floats, sd: Floats) -> Floats:
    """Return rows of (weight, mean, SD) that stand for the draws in a smooth average.

    The draws are sliced by SD, the more finely the less it is known, and by each logit of the mean.
    Four points match each part's means and covariance.
    """
    slices = min(int(20 * sd.std() / sd.mean()) + 1, _MOST_SLICES)
    depth = mean.max() - mean
    band = np.minimum(depth, 4 * np.sqrt(depth)).astype(int)  # wider where rates are nearly 0
    parts = band * slices + sd.argsort().argsort() * slices // len(sd)
    points = []
    for label in np.unique(parts):
        part = np.column_stack([mean, sd])[parts == label]
        variances, axes = np.linalg.eigh(np.cov(part.T, ddof=0))
        reach = (axes * np.sqrt(2 * variances.clip(0))).T
        centre, weight = part.mean(axis=0), len(part) / len(sd) / 4
        points += [(weight, *(centre + step)) for step in (*reach, *-reach)]
    return np.array(points)


def _average(cells: Floats, points: Floats) -> Floats:
    """Average both rates over the points. A censored cell is a mixture over its possible counts."""
    lowest, highest, trials, offset = cells.T
    cell, first, events, log_ways = possible_counts(lowest, highest, trials)
    total = np.zeros((2, len(cells)))
    for weight, mean, sd in points:
        log_evidence, rate = _posterior(events, trials[cell], mean + offset[cell], abs(sd))
        total[0] += weight * expit(mean + offset)
        total[1] += weight * mix(rate, log_ways + log_evidence, cell, first)
    return total


def _posterior(events: Floats, trials: Floats, centre: Floats, sd: float) -> tuple[Floats, Floats]:
    """Return the log evidence and the mean rate, by Gauss-Hermite quadrature about the mode."""
    mode, width = _standard_mode(events, trials, centre, sd)
    standard = mode[:, None] + width[:, None] * _NODES
    logit = centre[:, None] + sd * standard
    log_rate = log_expit(logit)
    log_mass = trials[:, None] * log_rate - (trials - events)[:, None] * logit
    log_mass += _LOG_WEIGHTS - standard**2 / 2
    peak = log_mass.max(axis=1)
    mass = np.exp(log_mass - peak[:, None])
    evidence = mass.sum(axis=1)
    return peak + np.log(evidence * width), (mass * np.exp(log_rate)).sum(axis=1) / evidence


def _standard_mode(
    events: Floats, trials: Floats, centre: Floats, sd: float
) -> tuple[Floats, Floats]:
    """Return the posterior's mode and width, in SDs from the centre."""
    information = (events + 0.5) * (trials - events + 0.5) / (trials + 1)
    distance = np.log((events + 0.5) / (trials - events + 0.5)) - centre
    mode = sd * information * distance / (1 + sd**2 * information)
    while True:
        rate = expit(centre + sd * mode)
        curvature = 1 + sd**2 * trials * rate * (1 - rate)
        step = (sd * (events - trials * rate) - mode) / curvature
        if not (step**2 * curvature > 1e-4).any():
            return mode + step, curvature**-0.5
        # Curvature changes by at most a factor of e per logit, so this damping never overshoots.
        mode += np.sign(step) * np.log1p(sd * np.abs(step)) / sd
