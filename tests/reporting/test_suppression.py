"""Try to recover hidden counts by linear programming, which shares nothing with the network."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import block_diag
from scipy.optimize import linprog

from bayesprov.families.binomial import Binomial
from bayesprov.families.estimate import Estimate
from bayesprov.families.normal import Normal
from bayesprov.families.poisson import Poisson
from bayesprov.reporting.disclosure.suppression import Counts, cells_to_hide, crossed_cells_to_hide

BELOW = 11


def summing_matrix(parents, strata):
    """Return every cell, totals included, as a sum of innermost cells."""
    rows = [np.eye(len(parents[-1]))]
    for parent in reversed(parents):
        rows.insert(0, np.eye(parent.max() + 1)[parent].T @ rows[0])
    return np.kron(np.vstack(rows), np.vstack([np.eye(strata), np.ones(strata)]))


def small(counts):
    return (counts > 0) & (counts < BELOW)


def recoverable(cases, events, sums, hidden, judged=slice(None)):
    """Return the small counts that the shown cells, and every row's verdict, leave one value."""
    truth = np.r_[events.ravel(), (cases - events).ravel()]
    kinds, sizes = block_diag(sums, sums), np.hstack([sums, sums])
    targets, sizes = np.vstack([kinds, sizes]), sizes[judged]
    shown, n = kinds[np.tile(~hidden, 2)], sizes @ truth
    limits = np.r_[-np.where(n >= 25, 25, n > 0), np.where(n >= 25, 1e6, 24 * (n > 0))]
    known = {"A_eq": shown, "b_eq": shown @ truth, "A_ub": np.vstack([-sizes, sizes])}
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
    return *random_counts(rng, (units, rng.integers(1, 4))), parents


def random_counts(rng, shape):
    cases = rng.choice(
        [0, 1, 6, 24, 25, 80, 200], shape, p=[0.08, 0.06, 0.06, 0.05, 0.05, 0.3, 0.4]
    )
    events = rng.binomial(cases, rng.choice([0, 0.03, 0.4, 1], shape, p=[0.15, 0.1, 0.7, 0.05]))
    return cases.astype(float), events.astype(float)


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.booleans())
def test_no_small_count_can_be_worked_out(seed, peers):
    cases, events, parents = random_table(seed)
    masks = cells_to_hide(Counts.of(Binomial(), cases, events), parents, BELOW, peers=peers)
    if peers and len(parents) > 1:  # each shown provider tells its group's rate
        filled = (summing_matrix(parents, cases.shape[1]) @ cases.ravel() > 0).reshape(
            -1, masks[0].size
        )
        own = filled[1 + len(parents[0]) :][: len(parents[1])]
        assert masks[2][masks[1][parents[1]] & own].all()
    if masks[0][0, -1]:
        assert small(np.array([events.sum(), (cases - events).sum()])).any()
    else:
        sums = summing_matrix(parents, cases.shape[1])
        assert recoverable(cases, events, sums, np.vstack(masks).ravel()) == []


def test_hiding_small_cells_alone_would_not_do():
    cases, events = np.full((3, 2), 100.0), np.array([[3.0, 40], [30, 20], [50, 60]])
    parents = [np.zeros(3, int)]
    only_small = small(summing_matrix(parents, 2) @ events.ravel())
    assert recoverable(cases, events, summing_matrix(parents, 2), only_small) == [3]
    population, providers = cells_to_hide(Counts.of(Binomial(), cases, events), parents, BELOW)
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
    ],
)
def test_plain_lists(cases, events, hidden):
    masks = cells_to_hide(Counts.of(Binomial(), cases, events), [np.zeros(len(cases), int)], BELOW)
    assert masks[1].tolist() == [[bool(each)] * 2 for each in hidden]


def test_a_stratum_with_few_events_in_all_is_hidden_whole():
    cases, events = np.full((3, 3), 100.0), np.array([[0.0, 40, 40], [4, 20, 40], [0, 60, 40]])
    population, providers = cells_to_hide(
        Counts.of(Binomial(), cases, events), [np.zeros(3, int)], BELOW
    )
    assert population[0, :-1].sum() == 2
    assert providers[:, :-1][:, population[0, :-1]].all()


@pytest.mark.parametrize(
    ("family", "sizes", "events", "hidden"),
    [
        (Normal(), [5, 60, 70], [2.5, 3, 4], [1, 1, 0]),
        (Normal(), [50, 60, 70], [2.5, 3, 4], [0, 0, 0]),
        (Poisson(per="expected events"), [0.7, 2, 30, 40], [0, 12, 30, 45], [0, 0, 0, 0]),
        (Poisson(per="expected events"), [0.7, 20, 30, 40], [6, 12, 30, 38], [1, 1, 0, 0]),
        (Poisson(per="exposure"), [900, 800, 700], [3, 20, 30], [1, 0, 1]),
        (Poisson(), [5, 60, 70], [40, 500, 600], [1, 1, 0]),  # days of five patients
        (Poisson(), [50, 60, 70], [4, 500, 600], [1, 1, 0]),
        (Estimate(), [1, 1, 1], [2, 3, 4], [0, 0, 0]),
    ],
)
def test_each_family_hides_what_counts_patients(family, sizes, events, hidden):
    masks = cells_to_hide(Counts.of(family, sizes, events), [np.zeros(len(sizes), int)], BELOW)
    assert masks[1][:, 0].tolist() == list(map(bool, hidden))


def crossed_recoverable(cases, events, parents, surgeon, masks):
    """The reader knows who works where. A pair's own count, though in no table, is a target."""
    strata = cases.shape[1]
    columns = np.vstack([np.eye(strata), np.ones(strata)])
    surgeons = np.kron(np.eye(surgeon.max() + 1)[surgeon].T, columns)
    sums = np.vstack([summing_matrix(parents, strata), surgeons])
    pairs = np.ones((len(cases), strata + 1), bool)
    hidden = np.vstack([*masks[:-1], pairs, masks[-1]]).ravel()
    judged = np.vstack([*(m | True for m in masks[:-1]), ~pairs, masks[-1] | True]).ravel()
    return recoverable(cases, events, sums, hidden, judged)


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_no_small_count_follows_from_two_crossed_levels(seed):
    rng = np.random.default_rng(seed)
    works = rng.random((4, 6)) < rng.choice([0.05, 0.2, 0.6])
    works[np.r_[:4, rng.integers(0, 4, 2)], np.arange(6)] = True
    hospital, surgeon = np.nonzero(works)
    above = [np.zeros(4, int)] if seed % 2 else [np.zeros(2, int), np.array([0, 0, 1, 1])]
    parents = [*above, hospital]
    cases, events = random_counts(rng, (len(hospital), rng.integers(1, 3)))
    counts, peers = Counts.of(Binomial(), cases, events), seed % 4 == 0
    masks = crossed_cells_to_hide(counts, parents, surgeon, BELOW, peers=peers)
    assert not masks[0][0, -1]
    if peers:  # each shown hospital tells its group's rate
        filled = np.eye(4)[hospital].T @ np.c_[cases, cases.sum(axis=1)] > 0
        assert masks[2][masks[1][parents[1]] & filled].all()
    assert crossed_recoverable(cases, events, parents, surgeon, masks) == []


def test_hiding_each_crossed_level_on_its_own_would_not_do():
    hospital, surgeon = np.array([0, 0, 1, 1, 2, 2, 3]), np.array([0, 1, 2, 3, 3, 4, 5])
    cases = np.array([[90.0], [100], [40], [100], [100], [100], [100]])
    events = np.array([[4.0], [30], [20], [30], [30], [30], [30]])
    parents = [np.zeros(4, int), hospital]
    apart = [np.zeros((1, 2), bool), np.zeros((4, 2), bool), np.zeros((6, 2), bool)]
    apart[2][[0, 2]] = True  # enough for the list of surgeons
    assert 4 in crossed_recoverable(cases, events, parents, surgeon, apart)
    masks = crossed_cells_to_hide(Counts.of(Binomial(), cases, events), parents, surgeon, BELOW)
    assert not masks[1].any()
    assert masks[2][:2].all()
