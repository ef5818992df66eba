"""The pulls that take one cell from its observed to its shrunken rate."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from bayesprov.arguments import whole
from bayesprov.plots.composite_parts import PERCENT, require_composite, short
from bayesprov.plots.style import BLUE, GREY, INK, ORANGE, new_figure, styled
from bayesprov.results.composite_fit import CompositeFit
from bayesprov.results.labels import positions_of


@styled
def pulls(fit: CompositeFit, provider: Any, indicator: Any, *, most: int = 8) -> Figure:
    """Draw `fit.explain(provider, indicator)` as steps from the observed to the shrunken rate.

    The `most` strongest of the other indicators have a step each, and the rest share one.
    """
    require_composite(fit)
    table = fit.explain(provider, indicator)
    own = int(positions_of([indicator], fit.strata, "indicator")[0])
    cell = table.iloc[own]
    steps = _steps(table, own, whole("most", most, 1))
    start = cell["shrunken"] - steps.sum()
    ends, rows = start + steps.cumsum().to_numpy(), np.arange(1, len(steps) + 1)

    figure = new_figure(8.4, 2.3 + 0.4 * len(steps))
    axes = figure.subplots()
    colours = [ORANGE if step > 0 else BLUE for step in steps]
    bars = axes.barh(rows, steps, 0.6, left=ends - steps, color=colours)
    axes.bar_label(bars, [f"{100 * step:+.2f}" for step in steps], padding=4, fontsize=9)
    axes.vlines([start, *ends], np.r_[0, rows], np.r_[rows, len(rows) + 1], GREY, lw=0.8, zorder=0)
    axes.plot(start, 0, "o", color=INK, markerfacecolor="white", markersize=8)
    axes.plot(cell["shrunken"], len(rows) + 1, "o", color=INK, markersize=8)
    label = f"Population rate, {cell['population']:.1%}"
    line = axes.axvline(cell["population"], color=INK, lw=1, linestyle="--", label=label, zorder=0)
    labels = [f"{_origin(cell)}: {start:.1%}", *steps.index, f"Shrunken: {cell['shrunken']:.1%}"]
    axes.set_yticks(range(len(labels)), labels)
    axes.set(
        ylim=(len(labels) - 0.4, -0.6), xlabel="Running total, with pulls in percentage points"
    )
    axes.use_sticky_edges = False
    axes.margins(x=0.14)
    axes.xaxis.set_major_formatter(PERCENT)
    figure.suptitle(f"What pulls {short(indicator)} at {fit.provider} {short(provider)}")
    keys = [Patch(color=BLUE, label="Pulls down"), Patch(color=ORANGE, label="Pulls up"), line]
    figure.legend(handles=keys, loc="outside lower center", ncols=3)
    return figure


def _origin(cell: pd.Series) -> str:
    if not cell["trials"]:
        return "No cases, so the population's"
    if np.isnan(cell["events"]):
        return f"Hidden count of {cell['trials']:,}, likely"
    return f"Observed, {cell['events']:,.0f} of {cell['trials']:,}"


def _steps(table: pd.DataFrame, own: int, most: int) -> pd.Series:
    others = table.drop(index=own).sort_values("pull", key=abs, ascending=False)
    first = "The population" if table["trials"][own] else "The population's spread"
    labels, sizes = [first], [table["pull"][own]]
    for _, row in others.iloc[:most].iterrows():
        seen = "no rate" if np.isnan(row["observed"]) else f"observed {row['observed']:.1%}"
        labels.append(f"{short(row['indicator'], 26)} (r = {row['correlation']:.2f}, {seen})")
        sizes.append(row["pull"])
    if len(others) > most:
        labels.append(f"The other {len(others) - most}")
        sizes.append(others["pull"].iloc[most:].sum())
    return pd.Series(sizes, labels)
