"""Providers' effects as estimated from each stratum alone, and what theory expects of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from bayesprov.arrays import Floats
from bayesprov.results.mixed_fit import MixedFit
from bayesprov.results.posterior import correlation_matrices
from bayesprov.studies.runner import chains_of
from bayesprov.studies.subsets import stratum_alone
from bayesprov.studies.tree_moments import shrunken_covariances

_INFORMATION_DRAWS = 8


@dataclass(frozen=True, eq=False)
class StratumEstimates:
    """Units by strata for each level, with NaN where a unit has no cases."""

    shrunken: dict[str, Floats]
    unshrunken: dict[str, Floats]
    converged: dict[int, bool]  # by stratum, of those that have cases


def fit_each_stratum(joint: MixedFit, seed: int, **options: Any) -> StratumEstimates:
    """Fit the strata of a joint fit's model one at a time, keeping only their estimates."""
    design = joint.model.encoded.design
    shrunken, unshrunken = (
        {level.name: np.full((level.size, len(design.strata)), np.nan) for level in design.levels}
        for _ in range(2)
    )
    converged = {}
    seeds = np.random.SeedSequence(seed).generate_state(len(design.strata))
    for stratum, own_seed in enumerate(seeds):
        if not design.trials[design.stratum == stratum].any():
            continue
        alone, positions = stratum_alone(joint.model, stratum)
        fit = alone.fit(seed=int(own_seed), chains=chains_of(joint), **options)
        converged[stratum] = fit.converged
        for name, units, (effects, raw) in zip(shrunken, positions, _estimates(fit), strict=True):
            shrunken[name][units, stratum], unshrunken[name][units, stratum] = effects, raw
    return StratumEstimates(shrunken, unshrunken, converged)


def _estimates(fit: MixedFit) -> Iterator[tuple[Floats, Floats]]:
    """Yield each level's posterior means, and its scores over information at an effect of zero."""
    design = fit.model.encoded.design
    above: dict[str, Floats] = {}
    for level in design.levels:
        score, precision = (
            np.bincount(level.unit, values) for values in _scores_and_information(fit, above)
        )
        effects = fit.draws(f"effect_{level.name}").mean(axis=0, dtype=float)
        raw = np.divide(score, precision, out=np.full(level.size, np.nan), where=precision > 0)
        yield np.where(np.bincount(level.unit, design.trials) > 0, effects[:, 0], np.nan), raw
        above[level.name] = effects.T


def _scores_and_information(fit: MixedFit, effects: dict[str, Floats]) -> Floats:
    """Return both for each row, at these effects and the population parameters' means."""
    design = fit.model.encoded.design
    coefficient = fit.draws("coefficient").mean(axis=0) if design.terms else None
    predictor = design.linear_predictor(fit.draws("intercept").mean(axis=0), coefficient, effects)
    found = np.empty((2, len(predictor)))
    for family, rows in design.by_family():
        dispersion = family.dispersion_name and fit.draws(family.dispersion_name).mean()
        at = design.observed.take(rows), predictor[rows], dispersion
        found[:, rows] = family.score(*at), family.information(*at)
    return found


def predict_stratified(fit: MixedFit) -> dict[str, Floats]:
    """Return by level the matrix of stratified correlations that the joint fit implies."""
    design, names = fit.model.encoded.design, fit.about.random_levels
    strata, parents = len(design.strata), [lv.parent for lv in design.levels[-len(names) :]]
    covariances = []
    for name in names:
        sd, pairs = (fit.draws(f"{part}_{name}").mean(axis=0) for part in ("sd", "correlation"))
        covariances.append(correlation_matrices(pairs, strata) * np.outer(sd, sd))
    seen = [design.totals(level)[0] > 0 for level in design.levels[-len(names) :]]
    # Entry [s, t] sums over the units that have cases in both s and t.
    products, squares = np.zeros((2, len(names), strata, strata))
    for precision in _cell_precisions(fit):
        for first, second in combinations_with_replacement(range(strata), 2):
            found = shrunken_covariances(parents, covariances, precision, (first, second))
            for depth, (moments, has) in enumerate(zip(found, seen, strict=True)):
                products[depth, first, second] += moments @ (has[:, first] & has[:, second])
                if first == second:
                    squares[depth, first] += (moments * has[:, first]) @ has
    with np.errstate(divide="ignore", invalid="ignore"):
        return dict(zip(names, products / np.sqrt(squares * squares.mT), strict=True))


def _cell_precisions(fit: MixedFit) -> Iterator[Floats]:
    """Yield each cell's information, which for events depends on the effects, at a few draws."""
    design = fit.model.encoded.design
    strata, innermost = len(design.strata), design.levels[-1]
    cell = innermost.unit.astype(np.int64) * strata + design.stratum
    effects = {name: fit.draws(f"effect_{name}") for name in fit.about.levels}
    draws = 1 if all(family.is_quadratic for family in design.families) else _INFORMATION_DRAWS
    for draw in np.linspace(0, len(effects[innermost.name]) - 1, draws, dtype=int):
        _, information = _scores_and_information(fit, {k: v[draw].T for k, v in effects.items()})
        yield np.bincount(cell, information, innermost.size * strata).reshape(-1, strata)
