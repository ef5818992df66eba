"""Providers' effects in one stratum against another: the joint model beside stratified fits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bayesprov.errors import DataError
from bayesprov.messages import singular
from bayesprov.plots.checks import require_table
from bayesprov.plots.style import BLUE, GREY, VERMILION, new_figure, styled


@styled
def stratum_against_stratum(
    effects: pd.DataFrame,
    correlations: pd.DataFrame | None = None,
    *,
    strata: Sequence[Any] | None = None,
) -> Figure:
    """Plot each provider that has cases in two strata, as each approach estimates it.

    Parameters
    ----------
    effects
        The table from `bayesprov.stratified_effects`.
    correlations
        ``fit.correlations()``, to print the joint model's estimate. The joint points' own
        correlation is no estimate: shrinkage draws them closer to a line than the true effects lie.
    strata
        The two to plot. By default the first two.

    Examples
    --------
    >>> counts, _ = bp.simulate.indicators(40, 2, seed=1)
    >>> roles = {"levels": "facility", "strata": "indicator", "trials": "eligible"}
    >>> fit = bp.ProviderModel(counts, "events ~ 1", **roles).fit(seed=1)
    >>> figure = bp.plots.stratum_against_stratum(bp.stratified_effects(fit, seed=1))
    """
    require_table(effects, ["stratum", "joint", "stratified"], "`bp.stratified_effects`")
    known = effects["stratum"].unique().tolist()
    pair = known[:2] if strata is None else list(strata)
    if len(set(pair)) != 2 or len(pair) != 2 or not set(pair) <= set(known):
        raise DataError(f"`strata` must be two of {known}, not {pair}.")
    ids = list(effects.columns[: effects.columns.get_loc("stratum")])
    wide = effects.pivot(index=ids, columns="stratum", values=["joint", "stratified"])
    wide = wide[wide["stratified"][pair].notna().all(axis=1)]
    if len(wide) < 3:
        raise DataError(f"Only {len(wide)} providers have cases in both of {pair}. It takes three.")

    level, pearson = ids[-1], wide["stratified"][pair].corr().iloc[0, 1]
    titles = {
        "joint": f"Joint model{_estimate(correlations, level, pair)}",
        "stratified": f"Each stratum alone: {pearson:.2f}",
    }
    figure = new_figure(8.0, 4.5)
    reach = 1.06 * max(wide[name][pair].abs().max(axis=None) for name in titles)
    crowding = np.clip(300 / len(wide), 0.03, 1) ** 0.5
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, (name, title), colour in zip(panels, titles.items(), (BLUE, VERMILION), strict=True):
        axes.axline((0, 0), slope=1, color=GREY, linewidth=0.8, zorder=0)
        points = wide[name][pair].to_numpy().T
        marks = {"s": 18 * crowding, "alpha": 0.7 * crowding, "linewidths": 0, "rasterized": True}
        axes.scatter(*points, color=colour, **marks)
        axes.set(title=title, xlim=(-reach, reach), ylim=(-reach, reach))
        axes.set_xlabel(f"Effect for {pair[0]} (link scale)")
    panels[0].set_ylabel(f"Effect for {pair[1]} (link scale)")
    heading = f"Correlation of {singular(level)} effects between strata"
    figure.suptitle(f"{heading} ({len(wide):,} in both)")
    return figure


def _estimate(correlations: pd.DataFrame | None, level: str, pair: list[Any]) -> str:
    if correlations is None:
        return ""
    columns = ["level", "first", "second", "mean", "lower", "upper"]
    require_table(correlations, columns, "`fit.correlations()`")
    in_pair = correlations[["first", "second"]].isin(pair).all(axis=1)
    rows = correlations[in_pair & (correlations["level"] == level)]
    if len(rows) != 1:
        raise DataError(f"`correlations` must hold one row for {level!r} and the strata {pair}.")
    mean, lower, upper = rows[["mean", "lower", "upper"]].iloc[0]
    return f": {mean:.2f} ({lower:.2f} to {upper:.2f})"
