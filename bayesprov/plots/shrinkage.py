"""From observed to shrunken rates, with nontypical cells picked out."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from bayesprov.columns.lookup import positions_of
from bayesprov.messages import singular
from bayesprov.plots.checks import require_fit
from bayesprov.plots.labels import PERCENT, short, wrapped
from bayesprov.plots.style import BLUE, GREY, INK, VERMILION, new_figure, styled
from bayesprov.results.composite.fit import CompositeFit

_COLOURS = {"typical": BLUE, "nontypical": VERMILION, "imputed": GREY}
_MARKERS = {"typical": "o", "nontypical": "D", "imputed": "s"}


@styled
def shrinkage(fit: CompositeFit, provider: Any = None, *, indicator: Any = None) -> Figure:
    """Draw how far, and which way, the observed rates were shrunken.

    With no `provider` there is a panel for each indicator, or for those named, and a point for
    each provider with a published rate. With one there is a row for each of its indicators.
    """
    require_fit(fit, "CompositeModel")
    cells = fit.point_rates()
    if indicator is not None:
        named = indicator if isinstance(indicator, list) else [indicator]
        names = fit.strata[positions_of(named, fit.strata, "indicator")]
        cells = cells[cells["indicator"].isin(names)]
    if provider is None:
        return _all_providers(cells, fit.risk_adjusted)
    name = fit.providers[positions_of([provider], fit.providers, fit.provider)[0]]
    title = f"{singular(fit.provider)} {short(name)}"
    return _one_provider(cells[cells[fit.provider] == name], title)


def _one_provider(cells: pd.DataFrame, title: str) -> Figure:
    figure = new_figure(8, 1.9 + 0.25 * len(cells))
    axes, cells = figure.subplots(), cells.assign(row=np.arange(len(cells)))
    axes.plot("population", "row", "|", data=cells, color=INK, ms=12, mew=1.5, label="Population")
    hollow: Any = {"color": INK, "markerfacecolor": "white", "markersize": 6.5}
    axes.plot("observed", "row", "o", data=cells, label="Observed", **hollow)
    for mark, colour in _COLOURS.items():
        rows = cells[cells["shrinkage"] == mark]
        if len(rows):
            label = "Imputed" if mark == "imputed" else f"Shrunken, {mark}"
            axes.hlines(rows["row"], rows["observed"], rows["mean"], color=colour, zorder=1.8)
            axes.plot("mean", "row", _MARKERS[mark], data=rows, color=colour, ms=5, label=label)
    axes.set_yticks(cells["row"], [short(name) for name in cells["indicator"]])
    texts = list(map(_count_text, cells["events"], cells["trials"]))
    right = axes.secondary_yaxis("right")
    right.set_ticks(cells["row"], texts, fontsize=9, color="#5F6368")
    right.tick_params(length=0)
    right.spines["right"].set_visible(False)
    axes.set(ylim=(len(cells) - 0.4, -0.6), xlabel="Rate", title=f"Shrinkage at {title}")
    axes.xaxis.set_major_formatter(PERCENT)
    axes.grid(axis="y")
    axes.set_axisbelow(True)
    figure.legend(loc="outside lower center", ncols=5, columnspacing=1.2, handletextpad=0.2)
    return figure


def _count_text(events: float, trials: float) -> str:
    if not trials > 0:
        return "hidden" if np.isnan(trials) else "no counts"
    return f"hidden, of {trials:,.0f}" if np.isnan(events) else f"{events:,.0f} of {trials:,.0f}"


def _all_providers(cells: pd.DataFrame, risk_adjusted: bool) -> Figure:
    if risk_adjusted:
        # Each cell has its own population rate, so that becomes the origin.
        rates = ["observed", "mean", "population"]
        cells = cells.assign(**{name: cells[name] - cells["population"] for name in rates})
    by_indicator = cells.groupby("indicator", sort=False)
    count = by_indicator.ngroups
    columns = count if count <= 3 else min(int(np.ceil(np.sqrt(count))), 6)
    rows, side = -(-count // columns), 5.0 if count == 1 else 3.0 if count <= 6 else 2.0
    figure = new_figure(max(columns * side + 0.4, 7), rows * side + 1.1)
    for place, (name, group) in enumerate(by_indicator, 1):
        axes = figure.add_subplot(rows, columns, place)
        _panel(axes, group, side)
        axes.set_title(wrapped(name, int(11 * side)), fontsize=10 if count <= 6 else 9)
    less = ", less the population rate for the same case mix" if risk_adjusted else ""
    figure.supylabel(f"Shrunken rate{', less the population rate' * risk_adjusted}", fontsize=10)
    figure.supxlabel(f"Observed rate{less}", fontsize=10)
    handles = [
        Line2D([], [], color=BLUE, marker="o", linestyle="", label="Typical"),
        Line2D([], [], color=VERMILION, marker="D", linestyle="", label="Nontypical"),
        Line2D([], [], color=INK, linewidth=1, label="Population rate"),
        Line2D([], [], color=GREY, linewidth=1, linestyle="--", label="No shrinkage"),
    ]
    figure.legend(handles=handles, loc="outside upper center", ncols=4)
    return figure


def _panel(axes: Axes, cells: pd.DataFrame, side: float) -> None:
    population, cells = cells["population"].iloc[0], cells.dropna(subset="observed")
    size = float(np.clip(25 * side / np.sqrt(len(cells) + 1), 1.2, 6))
    look: Any = {"ms": size, "mew": 0, "alpha": 0.75, "rasterized": len(cells) > 200}
    for mark in ("typical", "nontypical"):
        rows = cells[cells["shrinkage"] == mark]
        axes.plot("observed", "mean", _MARKERS[mark], data=rows, color=_COLOURS[mark], **look)
    axes.axhline(population, color=INK, linewidth=1)
    axes.axline((population, population), slope=1, color=GREY, linewidth=1, linestyle="--")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(
            MaxNLocator(int(1.7 * side), steps=[1, 2, 2.5, 5, 10], min_n_ticks=3)
        )
        axis.set_major_formatter(PERCENT)
    axes.tick_params(labelsize=8.5)
