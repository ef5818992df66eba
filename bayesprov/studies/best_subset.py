"""Best-subset search on a full model's Wald statistics, by branch and bound.

Leaving out the columns E costs b[E]' inv(V[E, E]) b[E], which approximates the rise in deviance
(Lawless and Singhal 1978) and needs no refit. Each column kept costs 2, as in Mallows's Cp.
"""

from typing import NamedTuple

import numpy as np

from bayesprov.arrays import Booleans, Floats, Integers

PENALTY = 2.0
MOST_NODES = 300_000


class _Node(NamedTuple):
    """The undecided columns, given that the coefficients of those left out are 0."""

    cost: float
    kept: Booleans  # by variable, the undecided ones included
    owner: Integers
    estimates: Floats
    covariance: Floats


def best_subset(estimates: Floats, covariance: Floats, owner: Integers) -> tuple[Booleans, bool]:
    """Return which variables the cheapest subset keeps, and whether the search was complete.

    `owner` numbers each column's variable. A variable's columns are kept or left out together.
    """
    penalties = PENALTY * np.bincount(owner)
    lowest, best = np.inf, penalties > 0
    nodes = [_Node(0.0, best, owner, estimates, covariance)]
    for _ in range(MOST_NODES):
        node = nodes.pop()
        if not len(node.owner):
            lowest, best = (node.cost, node.kept) if node.cost < lowest else (lowest, best)
        elif node.cost + _least_further_cost(node, penalties) < lowest:
            nodes += _branches(node, penalties)
        if not nodes:
            break
    return best, not nodes


def _least_further_cost(node: _Node, penalties: Floats) -> float:
    """Bound the covariance by a diagonal one, under which each variable is decided on its own."""
    sds = np.sqrt(node.covariance.diagonal())
    largest = np.linalg.eigvalsh(node.covariance / np.outer(sds, sds))[-1]
    losses = np.bincount(node.owner, (node.estimates / sds) ** 2, len(penalties)) / largest
    return float(np.minimum(losses, penalties).sum())


def _branches(node: _Node, penalties: Floats) -> list[_Node]:
    """Keep or leave out the variable of the strongest column. The cheaper branch comes last."""
    cost, kept, owner, estimates, covariance = node
    chosen = owner[np.argmax(estimates**2 / covariance.diagonal())]
    own, rest = np.flatnonzero(owner == chosen), np.flatnonzero(owner != chosen)
    between, within = covariance[own][:, rest], covariance[rest][:, rest]
    solved = np.linalg.solve(covariance[own][:, own], np.column_stack([estimates[own], between]))
    keep = _Node(cost + penalties[chosen], kept, owner[rest], estimates[rest], within)
    leave = _Node(
        cost + float(estimates[own] @ solved[:, 0]),
        kept & (np.arange(len(kept)) != chosen),
        owner[rest],
        estimates[rest] - solved[:, 0] @ between,
        within - between.T @ solved[:, 1:],
    )
    return [leave, keep] if leave.cost > keep.cost else [keep, leave]
