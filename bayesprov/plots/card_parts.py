"""What the figures of a report card share."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from bayesprov.columns.lookup import positions_of
from bayesprov.plots.checks import require_fit
from bayesprov.plots.labels import short
from bayesprov.plots.style import BLUE, GREY, INK, VERMILION
from bayesprov.results.cards.flags import BETTER, NO_DIFFERENT, TOO_FEW, WORSE
from bayesprov.results.provider.fit import ProviderFit

PALE = "#D5D8DC"
FLAG_COLOURS = {TOO_FEW: PALE, NO_DIFFERENT: GREY, BETTER: BLUE, WORSE: VERMILION}  # back to front
DENSE = 500  # providers, beyond which marks are rasterised so that files stay small


def table_for(
    fit: ProviderFit, name: str, level: str | None, stratum: Any, **options: Any
) -> pd.DataFrame:
    """Return the rows of one of a fit's tables for a stratum, or with None for all together."""
    require_fit(fit, "ProviderModel")
    if stratum is None:
        return getattr(fit, name)(level, overall=True, **options)
    first = int(positions_of([stratum], fit.strata, "stratum")[0])
    return getattr(fit, name)(level, **options)[first :: len(fit.strata)].reset_index(drop=True)


def title(text: str, stratum: Any) -> str:
    return text if stratum is None else f"{text}: {short(stratum)}"


def provider_names(fit: ProviderFit, level: str | None) -> pd.Series:
    """Return the ids, with those of the outer levels where an id recurs."""
    units = fit.units(level).astype(str)
    own = units.iloc[:, -1]
    return own if own.is_unique else units.agg(", ".join, axis=1)


def marker_size(providers: float) -> float:
    return float(np.clip(45 / np.sqrt(providers), 1.5, 6))


def draw_intervals(axes: Axes, place: Any, rows: pd.DataFrame, providers: int, **look: Any) -> None:
    """Draw `mean` with `lower` to `upper`, as thick as so many providers leave room for."""
    width, dense = float(np.clip(350 / providers, 0.4, 2)), providers > DENSE
    axes.vlines(
        place, rows["lower"], rows["upper"], look["color"], lw=width, alpha=0.7, rasterized=dense
    )
    axes.plot(place, rows["mean"], "o", ms=marker_size(providers), mew=0, rasterized=dense, **look)


def join_if_dense(axes: Axes, means: pd.Series) -> None:
    """Draw a line through the means where the intervals merge, and would hide their own points."""
    if len(means) > DENSE:
        axes.plot(np.arange(1, len(means) + 1), means, color=INK, lw=1.2)


def log_cases_axis(axes: Axes, label: str) -> None:
    axes.set(xscale="log", xlabel=f"{label} (log scale)")
    low, high = axes.get_xlim()
    if high < 1.01 * low:  # equal volumes differ by rounding, which matplotlib would zoom in on
        low, high = axes.set_xlim(low / 1.15, high * 1.15)
    steps = (1,) if high > 1000 * low else (1, 2, 5) if high > 5 * low else range(1, 10)
    axes.xaxis.set_major_locator(LogLocator(subs=tuple(steps)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda cases, _: f"{cases:,.10g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())


def scatter_within(axes: Axes, x: Any, y: Any, bounds: tuple[float, float], **look: Any) -> None:
    """Draw points, and those beyond the bounds as arrowheads at the edge."""
    x, y, label = np.asarray(x), np.asarray(y), look.pop("label")
    arrows: dict[str, Any] = look | {"ms": max(look["ms"], 4)}
    for marker, shown in (("^", y > bounds[1]), ("v", y < bounds[0])):
        axes.plot(x[shown], y[shown].clip(*bounds), marker, mew=0, **arrows)
    shown = (y >= bounds[0]) & (y <= bounds[1])
    axes.plot(x[shown], y[shown], "o", mew=0, label=label, **look)


def finish(axes: Axes, columns: int) -> None:
    """Add the grid, and a legend below whose marks can be seen however small the points are."""
    axes.grid(axis="y")
    axes.set_axisbelow(True)
    for line in axes.figure.legend(loc="outside lower center", ncols=columns).get_lines():
        line.set(markersize=6, alpha=1)
