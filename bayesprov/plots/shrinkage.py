"""From observed to shrunken rates, with nontypical cells picked out."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from bayesprov.columns.lookup import positions_of
from bayesprov.formats import format_in
from bayesprov.plots import card_parts
from bayesprov.plots.labels import count_text, in_units, short, wrapped
from bayesprov.plots.style import BLUE, GREY, INK, VERMILION, WIDTH, new_figure, styled
from bayesprov.plots.subject import Subject, place_in
from bayesprov.results.composite.fit import CompositeFit

_COLOURS = {"typical": BLUE, "nontypical": VERMILION, "imputed": GREY}
_RATES = ["observed", "mean", "population"]
_MARKERS = {"typical": "o", "nontypical": "D", "imputed": "s"}


@styled
def shrinkage(
    fit: CompositeFit, provider: Any = None, *, indicator: Any = None, period: Any = None
) -> Figure:
    """Draw how far, and which way, the observed rates were shrunken.

    With no `provider` there is a panel for each indicator, or for those named, and a point for
    each provider with a published rate. One far beyond the others is drawn at the edge. With a
    `provider` there is a row for each indicator, in SDs from the population if their units differ.

    Examples
    --------
    >>> counts, _ = bp.simulate.indicators(40, 3, seed=1)
    >>> roles = {"indicator": "indicator", "events": "events", "trials": "eligible"}
    >>> fit = bp.CompositeModel(counts, provider="facility", **roles).fit(seed=1)
    >>> figure = bp.plots.shrinkage(fit, "F00001")
    """
    subject = Subject.of(fit, None, None, {"period": period}, "CompositeModel")
    cells, count = subject.fit.point_rates(), len(fit.strata)
    cells = cells.assign(column=cells.index % count).set_axis(cells.index // count)
    if indicator is not None:
        named = indicator if isinstance(indicator, list) else [indicator]
        names = fit.strata[positions_of(named, fit.strata, "indicator")]
        cells = cells[cells["indicator"].isin(names)]
    if provider is None:
        return _all_providers(subject.fit, cells)
    place = place_in(fit.ids(), provider)
    return _one_provider(fit, cells.loc[[place]], subject.called(short(subject.names[place])))


def _one_provider(fit: CompositeFit, cells: pd.DataFrame, title: str) -> Figure:
    figure = new_figure(WIDTH, 2.1 + 0.25 * len(cells))
    axes, cells = figure.subplots(), cells.assign(row=np.arange(len(cells)))
    families = [fit.about.families[column] for column in cells["column"]]
    units = {(family.measure, family.is_share) for family in families}
    if len(units) == 1 and families[0].is_count:
        unit = in_units(axes.xaxis, format_in(families[0], cells["mean"]))
        axes.set_xlabel(families[0].measure.capitalize() + unit)
    else:
        axes.set_xlabel("SDs above the population")
        sds = fit.draws(f"sd_{fit.provider}").mean(axis=0)[cells["column"]]
        with np.errstate(divide="ignore"):  # a rate of 0 lies infinitely far, and is not drawn
            linked = np.array(
                [f.to_link(r) for f, r in zip(families, cells[_RATES].to_numpy(), strict=True)]
            )
        cells[_RATES] = np.where(np.isinf(linked), np.nan, linked - linked[:, -1:]) / sds[:, None]
    axes.plot("population", "row", "|", data=cells, color=INK, ms=12, mew=1.5, label="Population")
    hollow: Any = {"color": INK, "markerfacecolor": "white", "markersize": 6.5}
    axes.plot("observed", "row", "o", data=cells, label="Observed", **hollow)
    for mark, colour in _COLOURS.items():
        rows = cells[cells["shrinkage"] == mark]
        if len(rows):
            label = "Imputed" if mark == "imputed" else f"Shrunken, {mark}"
            axes.hlines(rows["row"], rows["observed"], rows["mean"], color=colour, zorder=1.8)
            axes.plot("mean", "row", _MARKERS[mark], data=rows, color=colour, ms=5, label=label)
    axes.set_yticks(cells["row"], [short(name, 22) for name in cells["indicator"]])
    texts = list(map(count_text, families, cells["events"], cells["trials"]))
    right = axes.secondary_yaxis("right")
    right.set_ticks(cells["row"], texts, color="#5F6368")
    right.tick_params(length=0)
    right.spines["right"].set_visible(False)
    axes.set_ylim(len(cells) - 0.4, -0.6)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    figure.suptitle(f"Shrinkage at {title}")
    axes.grid(axis="y")
    figure.legend(loc="outside lower center", ncols=3, columnspacing=1.2, handletextpad=0.2)
    return figure


def _all_providers(fit: CompositeFit, cells: pd.DataFrame) -> Figure:
    # Where each cell has its own population rate, that becomes the origin.
    first = cells.groupby("column")["population"].transform("first")
    own = not np.allclose(cells["population"], first, rtol=1e-4, atol=0)
    origin = cells["population"] * own
    cells = cells.assign(size=cells["mean"], **{name: cells[name] - origin for name in _RATES})
    by_indicator = cells.groupby("column")
    count = by_indicator.ngroups
    columns = min(int(np.ceil(np.sqrt(count))), 6)
    rows, side = -(-count // columns), max((WIDTH - 0.2) / columns, 1.8)
    figure = new_figure(columns * side + 0.2, rows * min(side, 4) + 1.1)
    for place, (_, group) in enumerate(by_indicator, 1):
        axes, cell = figure.add_subplot(rows, columns, place), group.iloc[0]
        _panel(axes, group, side)
        write = format_in(fit.about.families[cell["column"]], group["size"])
        unit, _ = in_units(axes.xaxis, write), in_units(axes.yaxis, write)
        axes.set_title(wrapped(f"{cell['indicator']}{unit}", int(9 * side)), fontsize=10)
    less = ", less the population's for such a provider" * own
    figure.supylabel("Shrunken" + ", less the population's" * own, fontsize=10)
    figure.supxlabel(f"Observed{less}", fontsize=10)
    handles = [
        Line2D([], [], color=BLUE, marker="o", linestyle="", label="Typical"),
        Line2D([], [], color=VERMILION, marker="D", linestyle="", label="Nontypical"),
        Line2D([], [], color=INK, linewidth=1, label="Population"),
        Line2D([], [], color=GREY, linewidth=1, linestyle="--", label="No shrinkage"),
    ]
    figure.legend(
        handles=handles, loc="outside upper center", ncols=4, columnspacing=1, handlelength=1.2
    )
    return figure


def _panel(axes: Axes, cells: pd.DataFrame, side: float) -> None:
    population, cells = cells["population"].iloc[0], cells.dropna(subset="observed")
    # A few tiny providers' results would squash the rest, so they wait at the edge.
    low, high = cells["observed"].quantile([0.05, 0.95])
    if high > low:
        cells["observed"] = cells["observed"].clip(2 * low - high, 2 * high - low)
    size = float(np.clip(25 * side / np.sqrt(len(cells) + 1), 1.2, 6))
    look: Any = {"ms": size, "mew": 0, "alpha": 0.75, "rasterized": len(cells) > 200}
    for mark in ("typical", "nontypical"):
        rows = cells[cells["shrinkage"] == mark]
        axes.plot("observed", "mean", _MARKERS[mark], data=rows, color=_COLOURS[mark], **look)
    axes.axhline(population, color=INK, linewidth=1)
    axes.axline((population, population), slope=1, color=GREY, linewidth=1, linestyle="--")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(
            MaxNLocator(int(1.7 * side), steps=[1, 2, 2.5, 5, 10], min_n_ticks=2)
        )
    card_parts.record_marks(axes, cells[[]].assign(x=cells["observed"], y=cells["mean"]))
