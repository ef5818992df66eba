"""Try to recover hidden counts by linear programming, which shares nothing with the network."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import block_diag
from scipy.optimize import linprog

from bayesprov.reporting.disclosure.suppression import cells_to_hide

BELOW = 11


def summing_matrix(parents, strata):
    """Return every cell, totals included, as a sum of innermost cells."""
    rows = [np.eye(len(parents[-1]))]
    for parent in reversed(parents):
        rows.insert(0, np.eye(parent.max() + 1)[parent].T @ rows[0])
    return np.kron(np.vstack(rows), np.vstack([np.eye(strata), np.ones(strata)]))


def small(counts):
    return (counts > 0) & (counts < BELOW)


def recoverable(cases, events, parents, hidden):
    """Return the small counts that the shown cells, and every row's verdict, leave one value."""
    sums = summing_matrix(parents, cases.shape[1])
    truth = np.r_[events.ravel(), (cases - events).ravel()]
    kinds, sizes = block_diag(sums, sums), np.hstack([sums, sums])
    shown, n = kinds[np.tile(~hidden, 2)], sizes @ truth
    limits = np.r_[-np.where(n >= 25, 25, n > 0), np.where(n >= 25, 1e6, 24 * (n > 0))]
    known = {"A_eq": shown, "b_eq": shown @ truth, "A_ub": np.vstack([-sizes, sizes])}
    targets = np.vstack([kinds, sizes])
    return [
        target @ truth
        for target in targets[small(targets @ truth)]
        if sum(linprog(sign * target, **known, b_ub=limits).fun for sign in (1, -1)) > -0.5
    ]


def random_table(seed):
    rng = np.random.default_rng(seed)
    parents, units = [], 1
    for _ in range(rng.integers(1, 4)):
        parents.append(np.repeat(np.arange(units), rng.integers(1, 4 if units < 3 else 3, units)))
        units = len(parents[-1])
    shape = (units, rng.integers(1, 4))
    cases = rng.choice(
        [0, 1, 6, 24, 25, 80, 200], shape, p=[0.08, 0.06, 0.06, 0.05, 0.05, 0.3, 0.4]
    )
    events = rng.binomial(cases, rng.choice([0, 0.03, 0.4, 1], shape, p=[0.15, 0.1, 0.7, 0.05]))
    return cases.astype(float), events.astype(float), parents


@settings(max_examples=60)
@given(st.integers(0, 10**6))
def test_no_small_count_can_be_worked_out(seed):
    cases, events, parents = random_table(seed)
    masks = cells_to_hide(cases, events, parents, BELOW)
    if masks[0][0, -1]:
        assert small(np.array([events.sum(), (cases - events).sum()])).any()
    else:
        assert recoverable(cases, events, parents, np.vstack(masks).ravel()) == []


def test_hiding_small_cells_alone_would_not_do():
    cases, events = np.full((3, 2), 100.0), np.array([[3.0, 40], [30, 20], [50, 60]])
    parents = [np.zeros(3, int)]
    only_small = small(summing_matrix(parents, 2) @ events.ravel())
    assert recoverable(cases, events, parents, only_small) == [3]
    population, providers = cells_to_hide(cases, events, parents, BELOW)
    assert not population.any()
    assert providers.sum() == 4
    assert not providers[:, -1].any()


@pytest.mark.parametrize(
    ("cases", "events", "hidden"),
    [
        ([50, 60, 70], [20, 11, 30], [0, 0, 0]),
        ([50, 60, 70], [0, 60, 30], [0, 0, 0]),  # none, and all
        ([50, 60, 70], [20, 55, 30], [1, 1, 0]),  # five non-events
        ([50, 60, 70, 80], [2, 3, 30, 30], [1, 1, 1, 0]),  # the two would add up to five
        ([50, 20, 70], [4, 0, 30], [1, 0, 1]),  # a zero would cover nothing
        ([50, 0, 70], [4, 0, 30], [1, 0, 1]),
        ([50, 60, 70], [np.nan, 20, 30], [0, 0, 0]),  # censored by the publisher
        ([5, 60, 70], None, [1, 1, 0]),
    ],
)
def test_plain_lists(cases, events, hidden):
    cases, events = (None if v is None else np.array(v, float)[:, None] for v in (cases, events))
    masks = cells_to_hide(cases, events, [np.zeros(len(cases), int)], BELOW)
    assert masks[1].tolist() == [[bool(each)] * 2 for each in hidden]


def test_a_stratum_with_few_events_in_all_is_hidden_whole():
    cases, events = np.full((3, 3), 100.0), np.array([[0.0, 40, 40], [4, 20, 40], [0, 60, 40]])
    population, providers = cells_to_hide(cases, events, [np.zeros(3, int)], BELOW)
    assert population[0, :-1].sum() == 2
    assert providers[:, :-1][:, population[0, :-1]].all()
