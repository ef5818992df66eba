"""The pulls that take one cell from its observed to its shrunken rate."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from bayesprov.arguments import whole
from bayesprov.formats import Decimals, format_in
from bayesprov.plots.labels import count_text, in_units, short
from bayesprov.plots.style import BLUE, GREY, INK, ORANGE, new_figure, styled
from bayesprov.plots.subject import Subject, place_in
from bayesprov.results.composite.fit import CompositeFit


@styled
def pulls(
    fit: CompositeFit, provider: Any, indicator: Any, *, most: int = 8, period: Any = None
) -> Figure:
    """Draw `fit.explain(provider, indicator)`: the pulls, and the evidence as steps.

    The `most` strongest of the provider's other cells have a row each, and the rest share one.

    Examples
    --------
    >>> counts, _ = bp.simulate.indicators(40, 3, seed=1)
    >>> roles = {"indicator": "indicator", "events": "events", "trials": "eligible"}
    >>> fit = bp.CompositeModel(counts, provider="facility", **roles).fit(seed=1)
    >>> figure = bp.plots.pulls(fit, "F00001", "QI02")
    """
    subject = Subject.of(fit, None, indicator, {"period": period}, "CompositeModel")
    table, families = subject.fit.explain(provider, indicator), fit.about.families
    own = subject.column + len(families) * (subject.fit.period_position or 0)
    means = subject.fit.point_rates()["mean"].to_numpy().reshape(-1, len(families))
    writes = [format_in(*each) for each in zip(families, means.T, strict=True)]
    cell, steps = table.iloc[own], _steps(table, own, whole("most", most, 1), writes)
    write, measure = writes[subject.column], subject.family.measure
    start = cell["shrunken"] - steps["evidence"].sum()
    ends, last = start + steps["evidence"].cumsum().to_numpy(), len(steps) + 1

    figure = new_figure(10, 2.6 + 0.38 * len(steps))
    balance, path = figure.subplots(1, 2, sharey=True, width_ratios=[2, 3])
    _bars(balance, steps["pull"], 0.0, 0.4, write)
    balance.axvline(0, color=GREY, linewidth=0.8)
    balance.set(title="Pulls at the balance", xlabel="Pull" + in_units(balance.xaxis, write))

    _bars(path, steps["evidence"], ends - steps["evidence"], 0.22, write)
    path.vlines([start, *ends], range(last), range(1, last + 1), GREY, lw=0.8, zorder=0)
    path.plot(start, 0, "o", color=INK, markerfacecolor="white", markersize=8)
    path.plot(cell["shrunken"], last, "o", color=INK, markersize=8)
    label = f"Population {measure}, {write(cell['population'])}"
    line = path.axvline(cell["population"], color=INK, lw=1, linestyle="--", label=label, zorder=0)
    path.set(title="What each one's own counts add", ylim=(last + 0.6, -0.6))
    path.set_xlabel(measure.capitalize() + in_units(path.xaxis, write))

    origin = "Likely" if np.isnan(cell["observed"]) else "Observed"
    origin = origin if cell["trials"] else "The population's"
    origin += f" ({count_text(subject.family, cell['events'], cell['trials'])})"
    labels = [f"{origin}: {write(start)}", *steps.index, f"Shrunken: {write(cell['shrunken'])}"]
    balance.set_yticks(range(len(labels)), labels)
    name = short(subject.names[place_in(fit.ids(), provider)], 50)
    figure.suptitle(subject.title(f"What moves an estimate at {subject.called(name)}"))
    keys = [Patch(color=BLUE, label="Down"), Patch(color=ORANGE, label="Up"), line]
    figure.legend(handles=keys, loc="outside lower center", ncols=3)
    return figure


def _bars(axes: Axes, sizes: pd.Series, left: Any, margin: float, write: Decimals) -> None:
    colours = [ORANGE if size > 0 else BLUE for size in sizes]
    bars = axes.barh(np.arange(1, len(sizes) + 1), sizes, 0.6, left=left, color=colours)
    texts = [f"{write.scale * size:+.{write.places + 1}f}" for size in sizes]
    axes.bar_label(bars, texts, padding=3, fontsize=9, bbox={"color": "white", "pad": 0})
    axes.use_sticky_edges = False
    axes.margins(x=margin)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3))


def _steps(table: pd.DataFrame, own: int, most: int, writes: list[Decimals]) -> pd.DataFrame:
    sizes = table[["pull", "evidence"]]
    others = table.drop(index=own).sort_values("evidence", key=abs, ascending=False)
    labels = ["The population" if table["trials"][own] else "The population's spread"]
    for place, row in zip(others.index, others.iloc[:most].to_dict("records"), strict=False):
        write, when = writes[place % len(writes)], f" in {row['period']}" if "period" in row else ""
        seen = "no result" if np.isnan(row["observed"]) else f"observed {write(row['observed'])}"
        labels.append(f"{short(row['indicator'], 26)}{when} (r = {row['correlation']:.2f}, {seen})")
    steps = sizes.loc[[own, *others.index[:most]]].set_axis(labels)
    if len(rest := others.index[most:]):
        steps.loc[f"The other {len(rest)}"] = sizes.loc[rest].sum()
    return steps
