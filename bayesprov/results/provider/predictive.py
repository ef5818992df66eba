"""Replicate the providers' events: under their own effects, under new ones, or under none."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr
from numpy.random import Generator

from bayesprov.arrays import Floats
from bayesprov.results.estimates import estimates
from bayesprov.results.provider.hierarchy import Hierarchy
from bayesprov.results.provider.row_blocks import Rows, add_up, rate_function, shifted
from bayesprov.results.provider.row_likelihood import hidden_counts
from bayesprov.results.provider.standardised_rates import observed_rates
from bayesprov.threads import gathered, on_threads, parts

type Effects = Literal["own", "new"]
type Reference = Literal["average", "any"]


def _rates(
    rows: Rows, shifts: Floats, depth: int, draws: slice, spread: Floats | None = None
) -> Iterator[tuple[slice, Floats]]:
    """Yield blocks of rows and their rates, given the total effects of the units at a depth."""
    spread = np.zeros(shifts.shape[1:]) if spread is None else spread
    to_rates, shifts = rate_function(rows.design.link, spread), np.ascontiguousarray(shifts)
    for block, predictors in rows.blocks(draws):
        rates = shifted(predictors, shifts, rows.cell[depth][block])
        to_rates(rates, rows.stratum[block])
        yield block, rates


def _new_effects(hierarchy: Hierarchy, depth: int, draws: slice, rng: Generator) -> Floats:
    """Return totals in which the effects from a depth down are drawn anew around their targets."""
    total = hierarchy.inherited(depth, draws)
    for level in hierarchy.levels[depth:]:
        total = total[level.parent] + level.target(draws) + level.fresh(draws, rng)
    return total


def _reference_rates(
    rows: Rows, depth: int, reference: Reference, draws: slice, rng: Generator
) -> Iterator[tuple[slice, Floats]]:
    """Yield the rates at an average unit, or at any one: a new unit with new ones within it.

    Unlike `_new_effects`, these owe nothing to a unit's own traits.
    """
    hierarchy = rows.hierarchy
    if reference == "average":
        average, spread = hierarchy.average(depth, draws)
        return _rates(rows, average[hierarchy.levels[depth].parent], depth, draws, spread)
    total = hierarchy.inherited(depth, draws)
    for below, level in enumerate(hierarchy.levels[depth:]):
        total = total[level.parent] + level.fresh(draws, rng)
        if level.traits.size:
            mean, variance = level.target_moments(draws, by_patient=below > 0)
            total += rng.normal(mean, np.sqrt(variance), (len(total), 1, len(mean)))
    return _rates(rows, total, -1, draws)


def predictive_moments(rows: Rows, depth: int, reference: Reference, seed: int) -> xr.Dataset:
    """Return the mean and variance of each unit's events, were it the reference provider.

    The last `part` is all strata together.
    """
    hierarchy = rows.hierarchy
    level = hierarchy.levels[depth]

    def moments(draws: slice) -> Floats:
        rng = np.random.default_rng([seed, depth, draws.start])
        events, squares = np.zeros((2, *level.cases.shape, draws.stop - draws.start))
        for block, rates in _reference_rates(rows, depth, reference, draws, rng):
            add_up(events, rates, rows.trials[block], rows.cell[depth][block])
            add_up(squares, np.square(rates, rates), rows.trials[block], rows.cell[depth][block])
        if hierarchy.residual_sd is None:
            noise = (events - squares).mean(axis=2)
        else:
            within = hierarchy.average(depth, draws)[1] if reference == "average" else 0.0
            noise = level.cases * np.mean(hierarchy.residual_sd[draws] ** 2 + within**2, axis=-1)
        events, noise = (np.hstack([a, a.sum(axis=1, keepdims=True)]) for a in (events, noise))
        return np.array([events.mean(axis=2), events.var(axis=2) + noise])

    slices = parts(hierarchy.draws)
    means, variances = np.stack(on_threads(moments, slices), axis=1)
    sizes = [draws.stop - draws.start for draws in slices]
    mean = np.average(means, axis=0, weights=sizes)
    variance = np.average(variances + (means - mean) ** 2, axis=0, weights=sizes)
    named = {f"{reference}_mean_{level.name}": mean, f"{reference}_variance_{level.name}": variance}
    return xr.Dataset({name: ((level.name, "part"), values) for name, values in named.items()})


def replicate_events(rows: Rows, depth: int, effects: Effects, seed: int) -> Floats:
    """Return one replicate of each unit's events in each draw, as draws by units by strata."""
    hierarchy, sd = rows.hierarchy, rows.hierarchy.residual_sd
    cases, ones = hierarchy.levels[depth].cases, np.ones(len(rows.trials))

    def replicate(draws: slice) -> Floats:
        rng = np.random.default_rng([seed, depth, draws.start])
        new_from = depth if effects == "new" else len(hierarchy.levels)
        shifts = _new_effects(hierarchy, new_from, draws, rng)
        events = np.zeros((*cases.shape, shifts.shape[2]))
        for block, rates in _rates(rows, shifts, -1, draws):
            trials = rows.trials[block, None]
            if sd is not None:
                outcomes = rates * trials
            elif (trials == 1).all():
                outcomes = rng.random(rates.shape) < rates
            else:
                outcomes = rng.binomial(trials.astype(np.int64), rates)
            add_up(events, outcomes.astype(float), ones[block], rows.cell[depth][block])
        if sd is not None:
            events += rng.normal(0, np.sqrt(cases)[..., None] * sd[draws])
        return events

    return gathered(replicate, hierarchy.draws, np.float32 if sd is None else np.float64)


def check_table(
    rows: Rows, depth: int, replicates: Floats, cells: pd.DataFrame, seed: int, ci_prob: float
) -> pd.DataFrame:
    """Set each cell's observed rate beside its replicated ones, with the tail probability.

    A hidden count is drawn from its range, so its uncertainty enters the probability.
    """
    design, pooled = rows.design, len(cells) < replicates[0].size
    replicates = replicates.sum(axis=2) if pooled else replicates.reshape(len(replicates), -1)
    cell = rows.cell[depth] // len(design.strata) if pooled else rows.cell[depth]
    cases = cells["cases"].where(cells["cases"] > 0)
    replicated = estimates(replicates, ci_prob).div(cases, axis=0)
    replicates -= np.bincount(cell, np.where(design.censored, 0, design.outcome), len(cells))
    rng = np.random.default_rng(seed)
    for chosen, counts, probabilities in hidden_counts(rows):
        passed = probabilities.cumsum(axis=2)[..., :-1] < rng.random(
            (len(chosen), len(replicates), 1)
        )
        np.subtract.at(
            replicates.T, cell[chosen], np.take_along_axis(counts, passed.sum(axis=2), 1)
        )
    higher = ((replicates > 0).mean(axis=0) + (replicates >= 0).mean(axis=0)) / 2
    table = pd.concat([cells.assign(observed=observed_rates(cells)), replicated], axis=1)
    return table.assign(p_higher=np.where(cases > 0, higher, np.nan))
