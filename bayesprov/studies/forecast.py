"""Score a composite's observed and shrunken rates as forecasts of a later period."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.arrays import Floats
from bayesprov.columns.spelling import folded
from bayesprov.columns.values import match_ids
from bayesprov.data.encoding import encode_counts
from bayesprov.errors import DataError
from bayesprov.io.reading import Table
from bayesprov.messages import counted, warn
from bayesprov.results.composite.cell_counts import CellCounts, shift_rates
from bayesprov.results.composite.fit import CompositeFit
from bayesprov.results.composite.weighting import DEFAULT_SCHEME, Weights


def forecast_check(
    fit: CompositeFit, later: Table, weights: Weights = DEFAULT_SCHEME
) -> pd.DataFrame:
    """Score the observed, pooled, univariate and joint estimates against a later period.

    All four are scored on the same cells: those with a published rate in both periods. Under
    `expected=`, each estimate is first moved to the later period's case mix.

    Parameters
    ----------
    fit
        Of the earlier period alone. It may have been read from a file.
    later
        A table, or the path of one, with the same columns and other patients.
    weights
        Of the composite, as in `CompositeFit.composite`.

    Returns
    -------
    pandas.DataFrame
        The `rmse`, `mae` and `bias` of each `estimate` on each `target`: ``"cell rates"``
        (weighted by later cases), each provider's ``"composite scores"``, and each provider's
        ``"total events"``. `count` is how many were compared. `excess` is the `rmse` less the joint
        estimate's, and `excess_se` its standard error, with providers as the independent units.

    Warns
    -----
    DataWarning
        If some later providers or indicators are not in the fit, or some later counts are hidden.
    """
    if not isinstance(fit, CompositeFit):
        raise DataError(f"`fit` must be the fit of a CompositeModel, not {type(fit).__name__}.")
    if fit.about.times or not all(each.is_count and each.is_share for each in fit.about.families):
        raise DataError(
            "forecast_check scores events among cases from one period. Fit those indicators alone, "
            "without period=."
        )
    before, after, weighting = fit.counts, _later_counts(fit, later), fit.weighting(weights)
    shared = before.published & after.published
    if not shared.any():
        raise DataError("No cell has a published rate in both periods. Check the ids and names.")
    if hidden := int((before.published & (after.highest > after.lowest)).sum()):
        warn(
            f"{counted(hidden, 'later count')} hidden, and not scored. Those are the low ones, so "
            "every estimate will seem to fall short."
        )
    actual, cases = np.where(shared, after.observed, np.nan), after.trials * shared
    to_usual_mix = before.usual_offset - after.offset
    actual_score = weighting.score(shift_rates(actual, to_usual_mix))
    sign = np.where(fit.weighting("equal").flipped, -1, 1)  # good and adverse events do not add

    cells, scores, totals = {}, {}, {}
    for name, standardised in _estimates(fit).items():
        estimate = np.where(shared, standardised, np.nan)
        cells[name] = shift_rates(estimate, -to_usual_mix) - actual
        scores[name] = (weighting.score(estimate) - actual_score)[:, None]
        totals[name] = np.nansum(sign * cases * cells[name], axis=1, keepdims=True)
    tables = [
        _scored("cell rates", cells, cases),
        _scored("composite scores", scores, 1.0 * ~np.isnan(scores["joint"])),
        _scored("total events", totals, 1.0 * shared.any(axis=1, keepdims=True)),
    ]
    return pd.concat(tables, ignore_index=True)


def _later_counts(fit: CompositeFit, later: Table) -> CellCounts:
    """Lay the later rows out by the fit's providers and indicators."""
    roles = fit.about.roles
    same = ("trials", "expected", "missing", "suppressed_below")
    names = {"provider": fit.provider, "indicator": roles.strata, "events": roles.outcome}
    options: dict[str, Any] = names | {name: getattr(roles, name) for name in same}
    design = encode_counts(later, **options).design
    providers, notes = match_ids(design.levels[0].labels[fit.provider], fit.providers)
    stated = pd.Index(map(folded, design.strata), name=roles.strata)
    indicators, more = match_ids(stated, pd.Index(map(folded, fit.strata)))
    for note in notes + more:
        warn(f"{note} They are not in the fit, and are not scored.")
    found = np.ix_(providers >= 0, indicators >= 0)
    place = np.ix_(providers[providers >= 0], indicators[indicators >= 0])
    grids = np.zeros((4, *fit.counts.trials.shape))
    for grid, values in zip(grids, vars(CellCounts.of(design)).values(), strict=True):
        grid[place] = values[found]
    return CellCounts(*grids)


def _estimates(fit: CompositeFit) -> dict[str, Floats]:
    """Return each estimate of every cell, at its indicator's usual case mix."""
    counts, cells = fit.counts, fit.point_rates()
    univariate, joint = (
        cells[name].to_numpy().reshape(counts.trials.shape) for name in ("univariate", "mean")
    )
    return {
        "observed": counts.standardised(counts.observed),
        "pooled": counts.likely_events(joint).sum(axis=0) / counts.trials.sum(axis=0).clip(1),
        "univariate": counts.standardised(univariate),
        "joint": counts.standardised(joint),
    }


def _scored(target: str, errors: Mapping[str, Floats], weight: Floats) -> pd.DataFrame:
    """Summarise each estimate's errors, which have a row for each provider."""
    error = np.nan_to_num(list(errors.values()))
    with np.errstate(invalid="ignore"):
        share = weight / weight.sum()
        squares = (share * error**2).sum(axis=2)
        rmse = np.sqrt(squares.sum(axis=1, keepdims=True))
        # Each provider's first-order influence on the root of a weighted mean square.
        influence = np.nan_to_num((squares - rmse**2 * share.sum(axis=1)) / (2 * rmse))
    joint = list(errors).index("joint")
    columns = {
        "target": target,
        "estimate": list(errors),
        "count": np.count_nonzero(weight),
        "rmse": rmse[:, 0],
        "mae": (share * np.abs(error)).sum(axis=(1, 2)),
        "bias": (share * error).sum(axis=(1, 2)),
        "excess": (rmse - rmse[joint])[:, 0],
        "excess_se": np.linalg.norm(influence - influence[joint], axis=1),
    }
    return pd.DataFrame(columns)
