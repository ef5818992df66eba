"""What the figures of a report card share."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from bayesprov.plots.labels import folded, label_providers
from bayesprov.plots.style import BLUE, GREY, INK, VERMILION, WIDTH, new_figure
from bayesprov.plots.subject import Subject
from bayesprov.results.cards.flags import BETTER, NO_DIFFERENT, TOO_FEW, WORSE

PALE = "#D5D8DC"
FLAG_COLOURS = {TOO_FEW: PALE, NO_DIFFERENT: GREY, BETTER: BLUE, WORSE: VERMILION}  # back to front
DENSE = 500  # providers, beyond which marks are rasterised so that files stay small


def new_axes() -> Axes:
    return new_figure(WIDTH, 4.8).subplots()


def record_marks(axes: Axes, marks: pd.DataFrame) -> None:
    """Note in `StyledFigure.marks` where each provider is drawn."""
    figure: Any = axes.figure
    figure.marks += ((axes, marks),)


def dots(providers: int, crowding: float = 1) -> dict[str, Any]:
    """Return the look of points that shrink as they become many."""
    size = float(np.clip(45 / np.sqrt(providers * crowding), 1.5, 6))
    return {"ms": size, "mew": 0, "rasterized": providers > DENSE}


def draw_in_order(
    subject: Subject,
    table: pd.DataFrame,
    groups: pd.Series,
    colours: dict[str, str],
    *,
    falling: bool,
    order: str = "from best to worst",
) -> tuple[Axes, pd.DataFrame]:
    """Draw each row's `mean` and interval in its group's colour. Return the rows with their `x`."""
    table = table.dropna(subset="mean").sort_values("mean", ascending=not falling, kind="stable")
    table["x"], axes, count = np.arange(1, len(table) + 1), new_axes(), max(len(table), 1)
    thin: Any = {"lw": float(np.clip(250 / count, 0.3, 2)), "rasterized": count > DENSE}
    for name, colour in colours.items():
        if len(rows := table[groups[table.index] == name]):
            label = f"{name.capitalize()} ({len(rows):,})"
            axes.vlines(rows["x"], rows["lower"], rows["upper"], colour, alpha=0.7, **thin)
            axes.plot(rows["x"], rows["mean"], "o", color=colour, label=label, **dots(count))
    if table["lower"].count() > DENSE:  # the intervals merge, and would hide their own points
        axes.plot(table["x"], table["mean"], color=INK, lw=1.2)
    label_providers(axes, subject.names[table.index], subject.noun, order)
    record_marks(axes, table[["x", "lower", "upper"]].assign(y=table["mean"]))
    return axes, table


def log_cases_axis(axes: Axes, label: str) -> None:
    axes.set(xscale="log", xlabel=f"{label} (log scale)")
    low, high = axes.get_xlim()
    if high < 1.01 * low:  # equal volumes differ by rounding, which matplotlib would zoom in on
        low, high = axes.set_xlim(low / 1.15, high * 1.15)
    steps = (1,) if high > 300 * low else (1, 2, 5) if high > 5 * low else range(1, 10)
    axes.xaxis.set_major_locator(LogLocator(subs=tuple(steps)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda cases, _: f"{cases:,.10g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())


def scatter_within(axes: Axes, x: Any, y: Any, bounds: tuple[float, float], **look: Any) -> None:
    """Draw points, and those beyond the bounds as arrowheads at the edge."""
    x, y, label = np.asarray(x), np.asarray(y), look.pop("label")
    arrows: dict[str, Any] = look | {"ms": max(look["ms"], 4)}
    for marker, shown in (("^", y > bounds[1]), ("v", y < bounds[0])):
        axes.plot(x[shown], y[shown].clip(*bounds), marker, **arrows)
    shown = (y >= bounds[0]) & (y <= bounds[1])
    axes.plot(x[shown], y[shown], "o", label=label, **look)


def finish(axes: Axes, title: str, columns: int = 3) -> Any:
    """Add the title, the grid, and a legend whose marks show however small the points are."""
    axes.figure.suptitle(folded(title), x=0.02, ha="left", size=11)
    axes.grid(axis="y")
    spacing: Any = {"columnspacing": 1, "handlelength": 1.4, "handletextpad": 0.4}
    legend = axes.figure.legend(loc="outside lower center", ncols=columns, **spacing)
    for line in legend.get_lines():
        line.set(markersize=6, alpha=1)
    return axes.figure
