"""Observed against predicted outcomes, in groups of similar predicted risk."""

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtri

from bayesprov.arguments import whole
from bayesprov.arrays import Floats, Integers
from bayesprov.results.estimates import check_ci_prob


def calibration_table(
    predicted: Floats,
    events: Floats,
    trials: Floats | None = None,
    *,
    cluster: Integers | None = None,
    continuous: bool = False,
    grouped_by: Floats | None = None,
    groups: int = 10,
    ci_prob: float = 0.95,
) -> pd.DataFrame:
    """Return `group`, `cases`, `events`, `predicted`, `observed`, `lower` and `upper`.

    Groups hold about equally many cases. Rows with the same prediction stay together, so there may
    be fewer groups than asked for. The interval is Jeffreys's, for the observed rate.

    Parameters
    ----------
    predicted
        Each row's predicted rate.
    events, trials
        Each row's outcome, and its denominator (by default 1).
    cluster
        Each row's patient, as a code from 0. A group whose rows are correlated within patients then
        counts as fewer cases, by its design effect, and has a wider interval.
    continuous
        Whether `events` is a continuous outcome, whose mean has a normal interval.
    grouped_by
        What sorts the rows into groups, if not their predictions.
    """
    check_ci_prob(ci_prob)
    trials = np.ones(len(events)) if trials is None else trials
    cluster = np.arange(len(events)) if cluster is None else cluster
    used = trials > 0
    risk = (predicted if grouped_by is None else grouped_by)[used]
    predicted, events, trials, cluster = predicted[used], events[used], trials[used], cluster[used]
    group = _equal_groups(risk, trials, whole("groups", groups, 1))
    cases, total = np.bincount(group, trials), np.bincount(group, events)
    observed = total / cases
    variance = _variance_of_totals(events - trials * observed[group], group, cluster) / cases**2
    tails = np.array([[(1 - ci_prob) / 2], [(1 + ci_prob) / 2]])
    if continuous:
        lower, upper = observed + ndtri(tails) * np.sqrt(variance)
    else:
        # Spread between rows of counts is what providers' effects explain, so it is not counted.
        repeats = len(np.unique(cluster)) < len(cluster)
        effective = cases.copy()
        np.divide(
            observed * (1 - observed), variance, out=effective, where=repeats & (variance > 0)
        )
        effective = np.minimum(effective, cases)
        lower, upper = betaincinv(
            effective * observed + 0.5, effective * (1 - observed) + 0.5, tails
        )
        lower, upper = np.minimum(lower, observed), np.maximum(upper, observed)
    return pd.DataFrame(
        {
            "group": np.arange(1, len(cases) + 1),
            "cases": cases if (trials % 1).any() else cases.round().astype(np.int64),
            "events": total,
            "predicted": np.bincount(group, trials * predicted) / cases,
            "observed": observed,
            "lower": lower,
            "upper": upper,
        }
    )


def _equal_groups(predicted: Floats, trials: Floats, groups: int) -> Integers:
    """Place each distinct prediction by the share of cases below its own middle case."""
    _, distinct = np.unique(predicted, return_inverse=True)
    cases = np.bincount(distinct, trials)
    below = (np.cumsum(cases) - cases / 2) / cases.sum()
    return np.unique((below * groups).astype(np.int64), return_inverse=True)[1][distinct]


def _variance_of_totals(residual: Floats, group: Integers, cluster: Integers) -> Floats:
    """Return each group's sum of squared cluster totals: the sandwich variance of its total."""
    groups = int(group.max()) + 1
    cells, cell = np.unique(cluster.astype(np.int64) * groups + group, return_inverse=True)
    return np.bincount(cells % groups, np.bincount(cell, residual) ** 2).astype(float)
