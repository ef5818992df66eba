"""Chosen rows under every draw: their predictors, their log-likelihood and their hidden counts."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from bayesprov.arrays import Floats, Integers
from bayesprov.data.design import Design, Link
from bayesprov.families.kernels import LINK_CODES, evaluate_terms
from bayesprov.results.provider.row_blocks import Rows, rate_function
from bayesprov.threads import on_threads, parts

_VALUES_PER_BLOCK = 500_000


def predictors(rows: Rows, chosen: Integers) -> Floats:
    """Return the whole linear predictor, rows by draws."""
    design, hierarchy = rows.design, rows.hierarchy
    strata = len(design.strata)
    _, first, cell_of_row = np.unique(rows.cell[-1][chosen], True, True)
    shifts = hierarchy.intercept.T[rows.stratum[chosen[first]]]
    for level, cell in zip(hierarchy.levels, rows.cell, strict=True):
        unit, stratum = np.divmod(cell[chosen[first]], strata)
        shifts += level.effect[:, unit, stratum].T + level.traits[unit] @ level.slopes.T
    values = design.covariates[chosen] @ hierarchy.coefficient.T
    values += design.offset[chosen, None]
    values += shifts[cell_of_row]
    return values


def by_row(rows: Rows, chosen: Integers, reduce: Callable[[Integers], Floats]) -> Floats:
    """Apply a function to blocks of the chosen rows, and return its results in their order."""
    order = np.argsort(rows.cell[-1][chosen], kind="stable")  # so a block needs few effects
    blocks = parts(len(chosen), _rows_per_block(rows))
    results = np.concatenate(on_threads(lambda block: reduce(chosen[order[block]]), blocks))
    return results[np.argsort(order)]


def _rows_per_block(rows: Rows) -> int:
    widest_range = int((rows.design.outcome_upper - rows.design.outcome).max()) + 1
    return _VALUES_PER_BLOCK // (rows.hierarchy.draws * widest_range)


def fitted_rates(rows: Rows) -> Floats:
    """Return each row's posterior mean rate."""

    def mean_rate(chosen: Integers) -> Floats:
        values = predictors(rows, chosen)
        to_rates = rate_function(rows.design.link, np.zeros((1, values.shape[1])))
        to_rates(values, np.zeros(len(chosen), np.int64))
        return values.mean(axis=1)

    return by_row(rows, np.arange(len(rows.trials)), mean_rate)


def log_likelihood(rows: Rows, chosen: Integers) -> Floats:
    """Return the log-likelihood, rows by draws. A censored row's is that of its whole range."""
    design, values = rows.design, predictors(rows, chosen)
    events, trials = design.outcome[chosen, None], design.trials[chosen, None]
    if (sd := rows.hierarchy.residual_sd) is not None:
        mean = events / trials
        squares = trials * (mean - values) ** 2 + np.where(trials > 1, events * (1 - mean), 0)
        return -trials * np.log(np.sqrt(2 * np.pi) * sd) - squares / (2 * sd**2)
    censored = design.outcome_upper[chosen] > design.outcome[chosen]
    if (trials == 1).all() and not censored.any():
        return _log_rates(design.link, values * (2 * events - 1))
    masses = _log_binomial(design.link, events, trials, values)
    if censored.any():
        masses[censored] = logsumexp(
            _range_masses(design, chosen[censored], values[censored])[1], 2
        )
    return masses


def hidden_counts(rows: Rows) -> Iterator[tuple[Integers, Floats, Floats]]:
    """Yield censored rows, their possible counts, and each count's probability in each draw."""
    censored = np.flatnonzero(rows.design.censored)
    for block in parts(len(censored), _rows_per_block(rows)):
        chosen = censored[block]
        counts, masses = _range_masses(rows.design, chosen, predictors(rows, chosen))
        yield chosen, counts, softmax(masses, axis=2)


def completed_outcome(rows: Rows) -> Floats:
    """Return the outcome, with each censored count replaced by its posterior mean."""
    outcome = np.array(rows.design.outcome, float)
    for chosen, counts, probabilities in hidden_counts(rows):
        outcome[chosen] = (counts * probabilities.mean(axis=1)).sum(axis=1)
    return outcome


def _range_masses(design: Design, chosen: Integers, values: Floats) -> tuple[Floats, Floats]:
    lowest, highest = design.outcome[chosen, None], design.outcome_upper[chosen, None]
    steps = lowest + np.arange((highest - lowest).max() + 1)
    counts, trials = np.minimum(steps, highest), design.trials[chosen, None, None]
    masses = _log_binomial(design.link, counts[:, None], trials, values[..., None])
    return counts, np.where((steps > highest)[:, None], -np.inf, masses)


def _log_binomial(link: Link, events: Floats, trials: Floats, values: Floats) -> Floats:
    ways = gammaln(trials + 1) - gammaln(events + 1) - gammaln(trials - events + 1)
    return ways + events * _log_rates(link, values) + (trials - events) * _log_rates(link, -values)


def _log_rates(link: Link, values: Floats) -> Floats:
    logs = values.flatten()
    evaluate_terms(LINK_CODES[link], np.ones(len(logs)), logs, np.empty(len(logs)))
    return logs.reshape(values.shape)
