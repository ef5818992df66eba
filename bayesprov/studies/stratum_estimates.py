"""Providers' effects as estimated from each stratum alone, and what theory expects of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy.special import bdtr

from bayesprov.arrays import Floats
from bayesprov.data.design import Design
from bayesprov.families.links import information, inverse_link, score_weight
from bayesprov.models.mixed import MixedModel
from bayesprov.results.mixed_fit import MixedFit
from bayesprov.results.posterior import correlation_matrices
from bayesprov.studies.subsets import stratum_alone
from bayesprov.studies.tree_moments import shrunken_covariances

_INFORMATION_DRAWS = 8


@dataclass(frozen=True, eq=False)
class StratumEstimates:
    """Units by strata for each level, with NaN where a unit has no cases."""

    shrunken: dict[str, Floats]
    unshrunken: dict[str, Floats]
    converged: list[bool]  # by stratum


def fit_each_stratum(model: MixedModel[Any], seed: int, **options: Any) -> StratumEstimates:
    """Fit the strata one at a time, keeping only their estimates."""
    design = model.encoded.design
    shrunken, unshrunken = (
        {level.name: np.full((level.size, len(design.strata)), np.nan) for level in design.levels}
        for _ in range(2)
    )
    converged = []
    for stratum, own_seed in enumerate(
        np.random.SeedSequence(seed).generate_state(len(design.strata))
    ):
        if not design.trials[design.stratum == stratum].any():
            converged.append(True)
            continue
        alone, positions = stratum_alone(model, stratum)
        fit = alone.fit(seed=int(own_seed), **options)
        converged.append(fit.converged)
        for name, units, (effects, raw) in zip(shrunken, positions, _estimates(fit), strict=True):
            shrunken[name][units, stratum], unshrunken[name][units, stratum] = effects, raw
    return StratumEstimates(shrunken, unshrunken, converged)


def _estimates(fit: MixedFit) -> Iterator[tuple[Floats, Floats]]:
    """Yield each level's posterior means, and its scores over information at an effect of zero."""
    design = fit.model.encoded.design
    predictor = _population_predictor(fit)
    for depth, level in enumerate(design.levels):
        unit, mean = design.unit_at(depth), inverse_link(design.link, predictor)
        residual = _events(design, mean) - design.trials * mean
        score = np.bincount(unit, score_weight(design.link, predictor) * residual)
        precision = np.bincount(unit, design.trials * information(design.link, predictor))
        effects = fit.draws(f"effect_{level.name}")[..., 0].mean(axis=0, dtype=float)
        raw = np.divide(score, precision, out=np.full(level.size, np.nan), where=precision > 0)
        yield np.where(np.bincount(unit, design.trials) > 0, effects, np.nan), raw
        predictor = predictor + effects[unit]


def _population_predictor(fit: MixedFit) -> Floats:
    design = fit.model.encoded.design
    predictor = design.offset + fit.draws("intercept").mean(axis=0)[design.stratum]
    if design.terms:
        predictor += design.covariates @ fit.draws("coefficient").mean(axis=0)
    return predictor


def _events(design: Design, chance: Floats) -> Floats:
    """Return the outcomes, with each censored count replaced by its mean within its range."""
    hidden, events = design.censored, design.outcome.astype(float)
    low, high, p = design.outcome[hidden], design.outcome_upper[hidden], chance[hidden]
    trials = design.trials[hidden].astype(int)

    def within(less: int) -> Floats:
        below = np.where(low > less, bdtr((low - less - 1).clip(0), trials - less, p), 0)
        return bdtr(np.minimum(high, trials) - less, trials - less, p) - below

    # A range too unlikely to have a probability has its mean at the end nearer the expected count.
    nearest, mass = np.clip(trials * p, low, high), within(0)
    events[hidden] = np.divide(trials * p * within(1), mass, out=nearest, where=mass > 1e-12)
    return events


def predict_stratified(fit: MixedFit) -> dict[str, Floats]:
    """Return by level the matrix of stratified correlations that the joint fit implies."""
    design, names = fit.model.encoded.design, fit.about.random_levels
    strata, parents = len(design.strata), [lv.parent for lv in design.levels[-len(names) :]]
    covariances = []
    for name in names:
        sd, pairs = (fit.draws(f"{part}_{name}").mean(axis=0) for part in ("sd", "correlation"))
        covariances.append(correlation_matrices(pairs, strata) * np.outer(sd, sd))
    seen = [fit.idata["providers"][f"cases_{name}"].to_numpy() > 0 for name in names]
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
    strata = len(design.strata)
    cell = design.unit.astype(np.int64) * strata + design.stratum

    def by_cell(values: Floats) -> Floats:
        return np.bincount(cell, values, design.levels[-1].size * strata).reshape(-1, strata)

    if design.link == "identity":
        yield by_cell(design.trials) / fit.draws("residual_sd").mean() ** 2
        return
    predictor = _population_predictor(fit)
    effects = [fit.draws(f"effect_{level.name}") for level in design.levels]
    for draw in np.linspace(0, len(effects[0]) - 1, _INFORMATION_DRAWS, dtype=int):
        total = np.zeros((1, strata))
        for level, drawn in zip(design.levels, effects, strict=True):
            total = total[level.parent] + drawn[draw]
        yield by_cell(design.trials * information(design.link, predictor + total.ravel()[cell]))
