"""The pulls that take one cell from its observed to its shrunken rate."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from bayesprov.arguments import whole
from bayesprov.columns.lookup import positions_of
from bayesprov.messages import singular
from bayesprov.plots.checks import require_fit
from bayesprov.plots.labels import PERCENT, short
from bayesprov.plots.style import BLUE, GREY, INK, ORANGE, new_figure, styled
from bayesprov.results.composite.fit import CompositeFit


@styled
def pulls(fit: CompositeFit, provider: Any, indicator: Any, *, most: int = 8) -> Figure:
    """Draw `fit.explain(provider, indicator)`: the pulls, and the evidence as steps.

    The `most` strongest of the other indicators have a row each, and the rest share one.
    """
    require_fit(fit, "CompositeModel")
    table = fit.explain(provider, indicator)
    own = int(positions_of([indicator], fit.strata, "indicator")[0])
    cell, steps = table.iloc[own], _steps(table, own, whole("most", most, 1))
    start = cell["shrunken"] - steps["evidence"].sum()
    ends, last = start + steps["evidence"].cumsum().to_numpy(), len(steps) + 1

    figure = new_figure(10, 2.6 + 0.38 * len(steps))
    balance, path = figure.subplots(1, 2, sharey=True, width_ratios=[2, 3])
    _bars(balance, steps["pull"], 0.0, margin=0.4)
    balance.axvline(0, color=GREY, linewidth=0.8)
    balance.set(title="Pulls at the balance", xlabel="Percentage points")
    balance.xaxis.set_major_formatter(lambda pull, _: PERCENT(pull).removesuffix("%"))

    _bars(path, steps["evidence"], ends - steps["evidence"], margin=0.22)
    path.vlines([start, *ends], range(last), range(1, last + 1), GREY, lw=0.8, zorder=0)
    path.plot(start, 0, "o", color=INK, markerfacecolor="white", markersize=8)
    path.plot(cell["shrunken"], last, "o", color=INK, markersize=8)
    label = f"Population rate, {cell['population']:.1%}"
    line = path.axvline(cell["population"], color=INK, lw=1, linestyle="--", label=label, zorder=0)
    path.set(title="What each one's own counts add", xlabel="Rate", ylim=(last + 0.6, -0.6))
    path.xaxis.set_major_formatter(PERCENT)

    labels = [f"{_origin(cell)}: {start:.1%}", *steps.index, f"Shrunken: {cell['shrunken']:.1%}"]
    balance.set_yticks(range(len(labels)), labels)
    figure.suptitle(f"What moves {short(indicator)} at {singular(fit.provider)} {short(provider)}")
    keys = [Patch(color=BLUE, label="Down"), Patch(color=ORANGE, label="Up"), line]
    figure.legend(handles=keys, loc="outside lower center", ncols=3)
    return figure


def _bars(axes: Axes, sizes: pd.Series, left: Any, margin: float) -> None:
    colours = [ORANGE if size > 0 else BLUE for size in sizes]
    bars = axes.barh(np.arange(1, len(sizes) + 1), sizes, 0.6, left=left, color=colours)
    places = 2 if sizes.abs().max() < 0.01 else 1
    texts = [f"{100 * size:+.{places}f}" for size in sizes]
    axes.bar_label(bars, texts, padding=3, fontsize=9, bbox={"color": "white", "pad": 0})
    axes.use_sticky_edges = False
    axes.margins(x=margin)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3))


def _origin(cell: pd.Series) -> str:
    if not cell["trials"]:
        return "No cases, so the population's"
    if np.isnan(cell["events"]):
        return f"Hidden count of {cell['trials']:,}, likely"
    return f"Observed, {cell['events']:,.0f} of {cell['trials']:,}"


def _steps(table: pd.DataFrame, own: int, most: int) -> pd.DataFrame:
    sizes = table[["pull", "evidence"]]
    others = table.drop(index=own).sort_values("evidence", key=abs, ascending=False)
    labels = ["The population" if table["trials"][own] else "The population's spread"]
    for _, row in others.iloc[:most].iterrows():
        seen = "no rate" if np.isnan(row["observed"]) else f"observed {row['observed']:.1%}"
        labels.append(f"{short(row['indicator'], 26)} (r = {row['correlation']:.2f}, {seen})")
    steps = sizes.loc[[own, *others.index[:most]]].set_axis(labels)
    if len(rest := others.index[most:]):
        steps.loc[f"The other {len(rest)}"] = sizes.loc[rest].sum()
    return steps
