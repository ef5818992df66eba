"""How much of the spread between providers their estimates recover, from draws of their scores."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

from bayesprov.arguments import whole
from bayesprov.arrays import Floats, Integers
from bayesprov.errors import DataError
from bayesprov.threads import parts

_FARTHEST_LOG_CASES = 40.0


def reliabilities(scores: Floats, *, shrunken: bool = True) -> Floats:
    """Return each provider's reliability, from 0 to 1. Scores are draws by providers.

    It is the share of the variance between providers that the data remove from the provider's own
    score. For normal effects with known variances that is signal / (signal + noise). Fixed effects
    are not `shrunken`: their posterior variance is the noise itself, and inflates their spread.
    """
    if scores.shape[1] < 2:
        raise DataError("Reliability is about telling providers apart, and there is only one.")
    # An error that all providers share, such as the intercept's, misplaces none of them.
    shared = scores.mean(axis=1, dtype=float, keepdims=True)
    mean = scores.mean(axis=0, dtype=float) - shared.mean()
    squares = sum(((scores[p] - shared[p] - mean) ** 2).sum(axis=0) for p in parts(len(scores)))
    noise = np.asarray(squares) / (len(scores) - 1)
    if shrunken:
        return np.clip(1 - noise / max(mean.var() + noise.mean(), np.finfo(float).tiny), 0, 1)
    # Noisy providers say little about the signal, so they count for less (DerSimonian and Laird).
    weights = 1 / noise
    spread = weights @ (mean - np.average(mean, weights=weights)) ** 2
    signal = max(spread - (len(mean) - 1), 0) / (weights.sum() - weights @ weights / weights.sum())
    return signal / (signal + noise)


def volume_groups(cases: Integers, groups: int) -> Integers:
    """Number groups of about equally many providers from 1. Equal volumes stay together."""
    below = np.searchsorted(np.sort(cases), cases)
    return np.unique(below * whole("groups", groups, 1) // len(cases), return_inverse=True)[1] + 1


def by_volume(table: pd.DataFrame, groups: int) -> pd.DataFrame:
    """Return `group`, `fewest_cases`, `most_cases`, `providers` and their mean `reliability`."""
    grouped = table.assign(group=volume_groups(table["cases"].to_numpy(), groups)).groupby("group")
    return grouped.agg(
        fewest_cases=("cases", "min"),
        most_cases=("cases", "max"),
        providers=("cases", "size"),
        reliability=("reliability", "mean"),
    ).reset_index()


def cases_for(table: pd.DataFrame, target: float) -> pd.DataFrame:
    """Return `target`, the `cases` that reach it, and the share of providers `reaching` it.

    Reliability grows with cases as n / (n + k), and k is set to match the providers' mean.
    """
    if isinstance(target, bool) or not (isinstance(target, int | float) and 0 < target < 1):
        raise DataError(f"`target` must lie between 0 and 1, such as 0.7, not {target!r}.")
    seen = table[table["cases"] > 0]
    log_cases, mean = np.log(seen["cases"].to_numpy(float)), seen["reliability"].mean()

    def shortfall(log_k: float) -> float:
        return float(expit(log_cases - log_k).mean() - mean)

    cases = np.inf
    if len(seen) and shortfall(_FARTHEST_LOG_CASES) < 0:
        log_k = brentq(shortfall, -_FARTHEST_LOG_CASES, _FARTHEST_LOG_CASES)
        cases = np.ceil(np.exp(log_k) * target / (1 - target))
    reaching = (table["reliability"] >= target).mean()
    return pd.DataFrame({"target": [target], "cases": cases, "reaching": reaching})


def each_stratum(
    table: pd.DataFrame, summarise: Callable[[pd.DataFrame], pd.DataFrame]
) -> pd.DataFrame:
    """Summarise the providers that have a reliability, in each stratum if there are any."""
    table = table.dropna(subset="reliability")
    if "stratum" not in table:
        return summarise(table)
    tables = {stratum: summarise(rows) for stratum, rows in table.groupby("stratum", sort=False)}
    return pd.concat(tables, names=["stratum"]).reset_index("stratum").reset_index(drop=True)
