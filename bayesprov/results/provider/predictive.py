"""Check a fit against its rows: by replicating providers' events, and by groups of risk."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.random import Generator

from bayesprov.arrays import Floats, Integers
from bayesprov.families.averaging import rates_at
from bayesprov.results.calibration import calibration_table
from bayesprov.results.estimates import estimates
from bayesprov.results.provider.rate_kernels import add_up, shifted
from bayesprov.results.provider.row_blocks import Rows
from bayesprov.threads import Moments, gathered, parts

type Effects = Literal["own", "new"]

_HIDDEN_PER_BLOCK, _MOST_TRIES = 4096, 100


def replicate_rates(
    rows: Rows, depth: int, effects: Effects, overall: bool, seed: int, ci_prob: float
) -> pd.DataFrame:
    """Return the estimates of each cell's replicated rate, and `p_higher`.

    A hidden count is drawn from its range, so its uncertainty enters the probability.
    """
    hierarchy, design, higher = rows.hierarchy, rows.design, Moments()
    published = rows.by_site(rows.outcome_weights * np.where(design.censored, 0, design.outcome))
    hidden = np.flatnonzero(design.censored)

    def by_cell(values: Floats) -> Floats:
        values = hierarchy.sum_up(values, depth)
        return values.sum(axis=1) if overall else values.reshape(-1, *values.shape[2:])

    def replicate(draws: slice) -> Floats:
        rng = np.random.default_rng([seed, depth, draws.start])
        new_from = depth if effects == "new" else len(hierarchy.levels)
        shifts = hierarchy.redrawn(new_from, draws, rng, own_traits=True)
        sums = np.zeros(shifts.shape)
        for block, predictors in rows.blocks(draws):
            predictors = shifted(predictors, shifts, rows.cell[-1][block])
            outcomes = rows.family.draw(
                rng, rows.observed(block), predictors, rows.dispersion(draws)
            )
            add_up(sums, outcomes, rows.outcome_weights[block], rows.cell[-1][block])
        observed = np.repeat(published[..., None], shifts.shape[2], axis=2)
        for chosen in (hidden[block] for block in parts(len(hidden), _HIDDEN_PER_BLOCK)):
            counts = _hidden_counts(rows, chosen, draws, rng)
            add_up(observed, counts, np.ones(len(chosen)), rows.cell[-1][chosen])
        events = by_cell(rows.as_events(sums))
        higher.add(draws, (1 + np.sign(events - by_cell(rows.as_events(observed)))) / 2)
        return events

    precision = np.float32 if rows.family.is_count else np.float64
    events = gathered(replicate, hierarchy.draws, precision)
    cases = pd.Series(by_cell(hierarchy.levels[-1].site_cases))
    table = estimates(events, ci_prob).div(cases.where(cases > 0), axis=0)
    return table.assign(p_higher=np.where(cases > 0, higher.mean_and_sd()[0], np.nan))


def _hidden_counts(rows: Rows, chosen: Integers, draws: slice, rng: Generator) -> Floats:
    """Draw until each count falls in its range. One that never does lies at the nearer end."""
    predictors = rows.predictors(chosen, draws)
    observed = rows.design.observed.take(np.repeat(chosen, predictors.shape[1]))
    counts, waiting = np.empty(predictors.size), np.arange(predictors.size)
    for _ in range(_MOST_TRIES):
        some = observed.take(waiting)
        drawn = rows.family.draw(rng, some, predictors.ravel()[waiting])
        counts[waiting] = drawn.clip(some.outcome, some.outcome_upper)
        if not len(waiting := waiting[counts[waiting] != drawn]):
            break
    return counts.reshape(predictors.shape)


def case_mix_calibration(rows: Rows, groups: int, ci_prob: float) -> pd.DataFrame:
    """Group rows by their risk at an average provider, and compare fitted with observed rates.

    Grouping by the fitted rate itself would sort rows by their own outcomes, through the providers'
    effects, and make a true model look too timid.
    """
    family, trials = rows.family, rows.design.trials
    fitted = rows.over_draws(
        np.arange(len(trials)), lambda _, at: rates_at(family.link, at).mean(1)
    )
    events = rows.completed if family.is_count else family.rate(rows.completed)
    options: dict[str, Any] = {"grouped_by": rows.mean_risk, "groups": groups, "ci_prob": ci_prob}
    table = calibration_table(fitted, events, trials, continuous=not rows.is_yes_or_no, **options)
    if family.by_ratio:
        limits = ["lower", "upper"]
        table[limits] = table[limits].clip(0, 1 if family.is_share else None)
    return table.sort_values("predicted", ignore_index=True)
