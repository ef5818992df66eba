"""One pass over rows and draws, for all that standardised rates need of the patients."""

import numpy as np
import xarray as xr

from bayesprov.arrays import Floats
from bayesprov.results.provider.population import Census, Population, joined
from bayesprov.results.provider.row_blocks import Rows, add_up, rate_function, shifted
from bayesprov.results.provider.row_likelihood import completed_outcome
from bayesprov.threads import on_threads, parts


def standardise(rows: Rows, chains: int) -> xr.Dataset:
    """Return each level's expected and excess events, the population, and its observed events.

    Predicted events are their sum. Held apart, a small excess keeps its digits in single precision.
    """
    hierarchy = rows.hierarchy
    shapes = [(hierarchy.draws, *level.cases.shape) for level in hierarchy.levels]
    expected = [np.empty(shape, np.float32) for shape in shapes]
    excess = [np.empty(shape, np.float32) for shape in shapes]

    def record(draws: slice) -> Population:
        predicted, averages, population = _count_events(rows, draws)
        for depth, average in enumerate(averages):
            expected[depth][draws] = average.transpose(2, 0, 1)
            excess[depth][draws] = (hierarchy.sum_up(predicted, depth) - average).transpose(2, 0, 1)
        return population

    def by_chain(dims: tuple[str, str], values: Floats) -> tuple[tuple[str, ...], Floats]:
        return ("chain", "draw", *dims), values.reshape(chains, -1, *values.shape[1:])

    population = joined(on_threads(record, parts(hierarchy.draws)))
    observed = np.bincount(rows.stratum, completed_outcome(rows), len(rows.design.strata))
    dataset = xr.Dataset({"all_events": ("stratum", observed)}, {"predictor": population.grid})
    dataset["population_weight"] = by_chain(("stratum", "predictor"), population.weights)
    for depth, level in enumerate(hierarchy.levels):
        dataset[f"expected_{level.name}"] = by_chain((level.name, "stratum"), expected[depth])
        dataset[f"excess_{level.name}"] = by_chain((level.name, "stratum"), excess[depth])
    return dataset


def fixed_average(rows: Rows, chains: int) -> xr.Dataset:
    """Return the fixed effect at which each stratum's expected events equal its predicted ones.

    Zero will not serve. It is the plain mean of unshrunken effects, which small providers with few
    events or none drag down, so that most others would seem to lie above average.
    """
    hierarchy = rows.hierarchy
    cases = hierarchy.levels[0].cases.sum(axis=0)

    def solve(draws: slice) -> Floats:
        predicted, _, population = _count_events(rows, draws)
        (mean,), spread = hierarchy.average(0, draws)
        effects = np.zeros(mean.shape)
        for stratum in np.flatnonzero(cases).tolist():
            rate = predicted[:, stratum].sum(axis=0) / cases[stratum]
            effects[stratum] = population.shift_for(stratum, rate, spread[stratum]) - mean[stratum]
        return effects.T

    effects = np.vstack(on_threads(solve, parts(hierarchy.draws))).reshape(chains, -1, len(cases))
    return xr.Dataset({"fixed_average": (("chain", "draw", "stratum"), effects)})


def _count_events(rows: Rows, draws: slice) -> tuple[Floats, list[Floats], Population]:
    """Return the innermost units' predicted events, each level's expected ones, the population."""
    hierarchy, innermost = rows.hierarchy, len(rows.cell) - 1
    own = hierarchy.total(innermost, draws)
    scenarios = [(own, rate_function(hierarchy.link, np.zeros(own.shape[1:])), rows.cell[-1])]
    for depth, level in enumerate(hierarchy.levels):
        mean, spread = hierarchy.average(depth, draws)
        to_rates = rate_function(hierarchy.link, spread)
        scenarios.append((mean[level.parent], to_rates, rows.cell[depth]))
    totals: list[Floats] = [np.zeros(shifts.shape) for shifts, _, _ in scenarios]
    census = Census(rows, draws)
    for block, predictors in rows.blocks(draws):
        census.add(block, predictors)
        for total, (shifts, to_rates, cell) in zip(totals, scenarios, strict=True):
            values = shifted(predictors, shifts, cell[block])
            to_rates(values, rows.stratum[block])
            add_up(total, values, rows.trials[block], cell[block])
    return totals[0], totals[1:], census.population()
