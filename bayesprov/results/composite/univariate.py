"""What each cell's rate would be if its indicator were shrunken alone, by quadrature.

A cell's posterior given its own data, its target and its indicator's SD is one-dimensional. Its
mean is averaged over the fit's draws of those two. With no correlation that is the joint posterior
mean itself, so any gap between the two is the doing of the provider's other cells.
"""

import numpy as np

from bayesprov.arrays import Floats
from bayesprov.families.family import Family
from bayesprov.families.observed import Observed
from bayesprov.results.composite.cell_draws import CellDraws
from bayesprov.threads import on_threads, parts

_MOST_SLICES = 8
_CHUNK_CELLS = 1000
_NODES, _NODES_FOR_WIDE_RANGES, _WIDE = 40, 120, 30  # a wide range of counts has sharp edges
_NARROWEST = 1e-13  # of the bounds' size; nearer ones would round to the same nodes for ever
_DROP = 24.5  # in log density: 7 SDs of a normal


def population_and_univariate(draws: CellDraws) -> Floats:
    """Return both rates, each providers by indicators."""
    counts = draws.counts
    centres = draws.intercept.mean(axis=0) + counts.offset + draws.traits @ draws.slopes.mean(0).T
    starts = np.where(counts.measured, counts.own_predictor(centres), centres)

    def of_indicator(part: slice) -> Floats:
        k, family = part.start, counts.families[part.start]
        mean, slopes = draws.intercept[:, k], draws.slopes[:, k]
        # A provider's own target is less sure than the intercept, so its points lie further apart.
        weights = np.column_stack([np.ones(len(draws.traits)), draws.traits])
        covariance = np.atleast_2d(np.cov(np.column_stack([mean, slopes]).T, ddof=0))
        variance = (weights @ covariance * weights).sum(axis=1)
        stretch = np.sqrt(variance / covariance[0, 0]) if slopes.size else weights[:, 0]
        cells = np.column_stack([*counts.rows(k), starts[:, k], centres[:, k], stretch])
        distinct, copy_of = np.unique(cells, axis=0, return_inverse=True)
        points = representative_points(mean - mean.mean(), draws.sd[:, k], family.by_ratio)
        chunks = parts(len(distinct), _CHUNK_CELLS)
        return np.hstack([_average(family, distinct[rows], points) for rows in chunks])[:, copy_of]

    rates = np.stack(on_threads(of_indicator, parts(len(counts.families), 1)), axis=-1)
    rates[1] = np.where(counts.exact, counts.observed, rates[1])
    return rates


def representative_points(mean: Floats, sd: Floats, curved: bool) -> Floats:
    """Return rows of (weight, mean, SD) that stand for the draws in a smooth average.

    The draws are sliced by SD, the more finely the less it is known, and under a `curved` link by
    each unit of the mean. Four points match each part's means and covariance.
    """
    slices = min(int(20 * sd.std() / sd.mean()) + 1, _MOST_SLICES)
    depth = (mean.max() - mean) * curved
    band = np.minimum(depth, 4 * np.sqrt(depth)).astype(int)  # wider where rates are nearly 0
    labels = band * slices + sd.argsort().argsort() * slices // len(sd)
    points = []
    for label in np.unique(labels):
        part = np.column_stack([mean, sd])[labels == label]
        variances, axes = np.linalg.eigh(np.cov(part.T, ddof=0))
        reach = (axes * np.sqrt(2 * variances.clip(0))).T
        centre, weight = part.mean(axis=0), len(part) / len(sd) / 4
        points += [(weight, *(centre + step)) for step in (*reach, *-reach)]
    return np.array(points)


def _average(family: Family, cells: Floats, points: Floats) -> Floats:
    """Average both rates over the points."""
    rows, (start, centre, stretch) = Observed(*cells.T[:4]), cells.T[4:]
    weights, sds = points[:, 0], np.abs(points[:, 2:])
    centres = centre + points[:, 1:2] * stretch
    # Priors that are alike can share their nodes, and so the work of the likelihood.
    alike = np.ptp(centres, axis=0).max() < sds.min() and sds.max() < 1.3 * sds.min()
    means = []
    for part in parts(len(points), len(points) if alike else 1):
        reach = np.sqrt(2 * _DROP) * sds[part].max()
        lowest = np.minimum(centres[part].min(axis=0), start) - reach
        highest = np.maximum(centres[part].max(axis=0), start) + reach
        means.append(_mean_rates(family, rows, centres[part], sds[part], lowest, highest))
    return np.array([weights @ family.rate(centres), weights @ np.vstack(means)])


def _mean_rates(
    family: Family, rows: Observed, centres: Floats, sds: Floats, lowest: Floats, highest: Floats
) -> Floats:
    """Return the posterior mean rates, priors by cells, by the trapezium rule between two bounds.

    Every family's posterior is log-concave, so the nodes near its peak enclose all of its mass.
    Where they are few, the rule is applied again between them.
    """
    count = _NODES_FOR_WIDE_RANGES if (rows.outcome_upper - rows.outcome > _WIDE).any() else _NODES
    nodes = np.linspace(lowest, highest, count)
    log_mass = ((nodes - centres[:, None]) / sds[:, None]) ** 2 / -2
    log_mass += family.log_likelihood(rows, nodes)
    log_mass -= log_mass.max(axis=1, keepdims=True)
    near = (log_mass > -_DROP).any(axis=0)
    first, last = (near.argmax(axis=0) - 1).clip(0), count - near[::-1].argmax(axis=0).clip(1)
    coarse = (last - first < 0.7 * count) & (highest - lowest > _NARROWEST * np.abs(lowest))
    means, mass = np.empty(centres.shape), np.exp(log_mass[..., ~coarse])
    means[:, ~coarse] = (mass * family.rate(nodes[:, ~coarse])).sum(axis=1) / mass.sum(axis=1)
    if len(again := np.flatnonzero(coarse)):
        bounds = nodes[first[again], again], nodes[last[again], again]
        means[:, again] = _mean_rates(family, rows.take(again), centres[:, again], sds, *bounds)
    return means
