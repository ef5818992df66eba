"""Score a composite's observed and shrunken rates as forecasts of a later period."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.arrays import Floats
from bayesprov.columns.periods import periods
from bayesprov.columns.spelling import folded, header_key
from bayesprov.columns.values import column, match_ids
from bayesprov.data.design import EffectTerm
from bayesprov.data.encoding import Encoded, encode_as
from bayesprov.errors import DataError
from bayesprov.io.reading import Table, as_frame
from bayesprov.messages import counted, listed, warn
from bayesprov.models.mixed import MixedModel
from bayesprov.results.composite.cell_counts import CellCounts
from bayesprov.results.composite.fit import CompositeFit
from bayesprov.results.composite.weighting import Weights
from bayesprov.studies.runner import chains_of


def forecast_check(fit: CompositeFit, later: Table, weights: Weights = None) -> pd.DataFrame:
    """Score a fit's estimates as forecasts of a later period.

    The estimates are the ``"observed"`` rate, the indicator's ``"pooled"`` rate, and the
    ``"univariate"`` and ``"joint"`` shrunken rates. For a fit of several periods those are of the
    last period alone, and beside them stand the joint estimate of the ``"pooled years"`` and the
    fit's own ``"forecast"``. That takes two more fits.

    All are scored on the cells with a published rate in both the last period and the later one.
    Under `expected=`, each is first moved to the later period's case mix.

    Parameters
    ----------
    fit
        Of the earlier periods alone. It may have been read from a file.
    later
        A table, or the path of one, with the same columns and one later period's patients.
    weights
        Of the composite, as in `CompositeFit.composite`.

    Returns
    -------
    pandas.DataFrame
        The `rmse`, `mae` and `bias` of each `estimate` on each `target`: ``"cell rates"``
        (weighted by later cases), each provider's ``"composite scores"``, and where there are
        counts each provider's ``"total events"``. Rates in different units are first divided by
        their SDs in the later period, as are those of a standardised composite. `count` is how
        many were compared. `excess` is the `rmse` less the joint estimate's, and `excess_se` its
        standard error, with providers as the independent units.

    Warns
    -----
    DataWarning
        If some later providers or indicators are not in the fit, or some later counts are hidden.

    Examples
    --------
    >>> counts, _ = bp.simulate.indicators(40, 3, years=2, seed=1)
    >>> roles = {"indicator": "indicator", "events": "events", "trials": "eligible"}
    >>> fit = bp.CompositeModel(counts.query("year == 1"), provider="facility", **roles).fit(seed=1)
    >>> bp.forecast_check(fit, counts.query("year == 2"))["estimate"].unique().tolist()
    ['observed', 'pooled', 'univariate', 'joint']
    """
    if not isinstance(fit, CompositeFit):
        raise DataError(f"`fit` must be the fit of a CompositeModel, not {type(fit).__name__}.")
    fit = fit.whole
    encoded, ahead = _read_later(fit, later)
    before, after, weighting = fit.counts, _laid_out(fit, encoded), fit.weighting(weights)
    shared = before.published & after.published
    if not shared.any():
        raise DataError("No cell has a published rate in both periods. Check the ids and names.")
    if hidden := int((before.published & after.hidden).sum()):
        warn(
            f"{counted(hidden, 'later count')} hidden, and not scored. Those are the low ones, so "
            "every estimate will seem to fall short."
        )
    actual, cases = np.where(shared, after.observed, np.nan), after.trials * shared
    to_usual_mix = before.usual_offset - after.offset
    spread = pd.DataFrame(actual).std().replace(0, np.nan).to_numpy()
    unit, events = spread if weighting.standardised else 1, cases * before.has("is_count")
    actual_score = weighting.score(before.shifted(actual, to_usual_mix) / unit)
    good = np.array(fit.about.higher_is_better)
    sign = np.where(good & ~good.all(), -1, 1)  # good and adverse events do not add

    cells, scores, totals = {}, {}, {}
    estimates = _over_periods(fit, encoded, ahead) if len(fit.periods) else _estimates(fit)
    for name, standardised in estimates.items():
        estimate = np.where(shared, standardised, np.nan)
        cells[name] = before.shifted(estimate, -to_usual_mix) - actual
        scores[name] = (weighting.score(estimate / unit) - actual_score)[:, None]
        totals[name] = np.nansum(sign * events * cells[name], axis=1, keepdims=True)
    if len(set(before.families)) > 1 or not (before.has("is_count") | before.has("is_share")).all():
        cells = {name: errors / spread for name, errors in cells.items()}
        cases = cases / np.where(cases.any(axis=0), cases.sum(axis=0), 1)
    tables = [
        _scored("cell rates", cells, cases),
        _scored("composite scores", scores, 1.0 * ~np.isnan(scores["joint"])),
        _scored("total events", totals, 1.0 * events.any(axis=1, keepdims=True)),
    ]
    return pd.concat(tables, ignore_index=True).query("count > 0")


def _read_later(fit: CompositeFit, later: Table) -> tuple[Encoded, int]:
    """Encode the later rows, and say how many periods they lie ahead."""
    roles, ahead = fit.about.roles, 1
    bare = replace(roles, period=None, label=None, attributes=(), traits=None, domain=None)
    frame = as_frame(later, ids=list(roles.ids), needed=bare.columns())
    if roles.period is not None and header_key(roles.period) in map(header_key, frame.columns):
        cells = column(frame, roles.period)
        stated = periods(cells).labels
        known = pd.Series([*fit.periods, *stated], name=roles.period).astype(str)
        if getattr(cells.dtype, "ordered", False):
            known = known.astype(pd.CategoricalDtype(cells.cat.categories.astype(str), True))
        found = periods(known)
        if found.codes[len(fit.periods) :].tolist() != [len(fit.periods)]:
            raise DataError(
                f"`later` must hold one period after {fit.periods[-1]}, but its column "
                f"{roles.period!r} holds {listed(stated)}. Keep only the rows of such a period."
            )
        gaps = np.diff(found.times)
        ahead = max(round(gaps[-1] / gaps[:-1].min()), 1)
    return encode_as(frame, bare), ahead


def _laid_out(fit: CompositeFit, later: Encoded) -> CellCounts:
    """Lay the later rows out by the fit's providers and indicators."""
    design = later.design
    providers, notes = match_ids(design.levels[0].labels[fit.provider], fit.providers)
    stated = pd.Index(map(folded, design.strata), name=fit.about.roles.strata)
    indicators, more = match_ids(stated, pd.Index(map(folded, fit.strata)))
    for note in notes + more:
        warn(f"{note} They are not in the fit, and are not scored.")
    for name, family, at in zip(design.strata, design.families, indicators, strict=True):
        if at >= 0 and family != fit.about.families[at]:
            raise DataError(
                f"The indicator {name!r} was fitted as {fit.about.families[at]}, but its later "
                f"rows are {family}. Fill the same columns in both."
            )
    found = np.ix_(providers >= 0, indicators >= 0)
    place = np.ix_(providers[providers >= 0], indicators[indicators >= 0])
    counts = fit.counts.changed(np.zeros_like)
    for name, values in CellCounts.of(design).arrays.items():
        counts.arrays[name][place] = values[found]
    return counts


def _means(fit: CompositeFit, name: str = "mean") -> Floats:
    return fit.point_rates()[name].to_numpy().reshape(fit.counts.trials.shape)


def _estimates(fit: CompositeFit) -> dict[str, Floats]:
    """Return each estimate of every cell, at its indicator's usual case mix."""
    counts, joint = fit.counts, _means(fit)
    return {
        "observed": counts.standardised(counts.observed),
        "pooled": counts.mean_rate(counts.rate_of(counts.likely_events(joint))),
        "univariate": counts.standardised(_means(fit, "univariate")),
        "joint": counts.standardised(joint),
    }


def _over_periods(fit: CompositeFit, like: Encoded, ahead: int) -> dict[str, Floats]:
    last, pooled = fit.counts, _pooled(fit)
    models = (_Refit(fit, like, each) for each in (last, pooled))
    alone, together = (model.fit(seed=fit.about.seed, chains=chains_of(fit)) for model in models)
    return _estimates(alone) | {
        "pooled years": last.shifted(_means(together), last.usual_offset - pooled.offset),
        "forecast": last.standardised(_means(fit.next_period(ahead))),
    }


def _pooled(fit: CompositeFit) -> CellCounts:
    """Add up each cell's periods, with each period's departure from the last as its offset."""
    cells = CellCounts.from_group(fit.idata["counts"].to_dataset(), fit.about)
    intercept = fit.draws("intercept").mean(axis=0)
    offset, counted = cells.offset + (intercept - intercept[-1])[:, None], cells.has("is_count")
    weight = cells.trials / np.where(cells.error > 0, cells.error, 1) ** 2
    total = np.where(weight.any(axis=0), weight.sum(axis=0), np.inf)
    value = (weight * (cells.lowest - offset)).sum(axis=0) / total
    expected = (weight * cells.rate(offset * counted)).sum(axis=0) / total
    present = cells.measured.any(axis=0)
    return replace(
        cells,
        lowest=np.where(counted, cells.lowest.sum(axis=0), value),
        highest=np.where(counted, cells.highest.sum(axis=0), value),
        trials=np.where(counted, cells.trials.sum(axis=0), present),
        error=cells.error.any(axis=0) / np.sqrt(total),
        offset=np.where(present & counted, cells.to_link(expected), 0),
    )


class _Refit(MixedModel[CompositeFit]):
    """The model of one period's cells, rebuilt from a fit that may have no model."""

    _fit_class = CompositeFit

    def __init__(self, fit: CompositeFit, like: Encoded, counts: CellCounts) -> None:
        cells, ids = np.nonzero(counts.measured), fit.ids()
        traits = fit.idata["providers"].get(f"centred_traits_{fit.provider}")
        table = None if traits is None else pd.DataFrame(traits.to_numpy()).rename(columns=str)
        level = EffectTerm(fit.provider, cells[0], ids, np.zeros(len(ids), int), traits=table)
        rows = counts.take(cells)
        design = replace(
            like.design,
            **rows.rows(slice(None))._asdict(),
            offset=rows.offset,
            covariates=np.empty((len(rows.trials), 0), order="F"),
            stratum=cells[1],
            strata=tuple(fit.strata),
            families=counts.families,
            levels=(level,),
        )
        vars(self)["counts"] = counts
        priors = None if fit.model is None else fit.model.priors
        self._define(replace(like, design=design), priors, fit.about.with_design(design))

    def _groups(self) -> dict[str, Any]:
        return {"counts": vars(self)["counts"].to_group(self.about.levels[0])}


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
