"""Exact best-subset search on a full model's Wald statistics, by branch and bound.

Leaving out the columns E costs b[E]' inv(V[E, E]) b[E], which approximates the rise in deviance
(Lawless and Singhal 1978) and needs no refit. Each column kept costs 2, as in Mallows's Cp.
"""

import numpy as np

from bayesprov.data.design import Booleans, Floats, Integers
from bayesprov.errors import DataError

PENALTY = 2.0
_MOST_NODES = 1_000_000


def best_subset(estimates: Floats, covariance: Floats, variable: Integers) -> Booleans:
    """Return which variables the cheapest subset keeps. `variable` numbers the columns' owners."""
    variables = int(variable.max()) + 1
    penalties = PENALTY * np.bincount(variable, minlength=variables)
    best_cost, best = np.inf, np.ones(variables, bool)
    # A node holds the undecided columns' estimates and covariance, given that those left out are 0.
    nodes = [(0.0, best, variable, estimates, covariance)]
    for _ in range(_MOST_NODES):
        if not nodes:
            return best
        cost, kept, owner, values, spread = nodes.pop()
        if not len(owner):
            if cost < best_cost:
                best_cost, best = cost, kept
            continue
        squares = np.bincount(owner, values**2 / np.diag(spread), variables)
        if cost + _least_further_cost(owner, values, spread, penalties) >= best_cost:
            continue
        chosen = np.argmax(
            np.where(np.bincount(owner, minlength=variables), squares / penalties, -1)
        )
        own, rest = np.flatnonzero(owner == chosen), np.flatnonzero(owner != chosen)
        between, within = spread[own][:, rest], spread[rest][:, rest]
        solved = np.linalg.solve(spread[own][:, own], np.column_stack([values[own], between]))
        loss, without = values[own] @ solved[:, 0], kept & (np.arange(variables) != chosen)
        keep = (cost + penalties[chosen], kept, owner[rest], values[rest], within)
        given = (values[rest] - solved[:, 0] @ between, within - between.T @ solved[:, 1:])
        drop = (cost + loss, without, owner[rest], *given)
        nodes += [drop, keep] if loss > penalties[chosen] else [keep, drop]
    if not nodes:
        return best
    raise DataError(f"The best-subset search over {variables} variables is too large.")


def _least_further_cost(
    owner: Integers, values: Floats, spread: Floats, penalties: Floats
) -> float:
    sds = np.sqrt(np.diag(spread))
    largest = np.linalg.eigvalsh(spread / np.outer(sds, sds))[-1]
    losses = np.bincount(owner, (values / sds) ** 2, len(penalties)) / largest
    return float(np.minimum(losses, penalties).sum())
