"""One provider's estimate among those of all the others."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bayesprov.errors import DataError
from bayesprov.messages import singular
from bayesprov.plots.card_parts import PALE
from bayesprov.plots.checks import require_table
from bayesprov.plots.labels import PERCENT, called, folded, short
from bayesprov.plots.style import INK, WIDTH, new_figure, styled


@styled
def standing(table: pd.DataFrame, row: int, level: str, what: str, *, rates: bool = True) -> Figure:
    """Draw one row's `mean` and interval over a histogram of every row's, naming no other.

    `level` is the table's column of ids, and `what` labels the axis.

    Examples
    --------
    >>> counts = bp.datasets.surgical()
    >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
    >>> figure = bp.plots.standing(model.fit(seed=1).rates(), 7, "hospital", "Deaths")
    """
    source = "`fit.rates(overall=True)` or `fit.composite()`"
    require_table(table, [level, "mean", "lower", "upper", "observed"], source)
    if any(table[name].nunique() > 1 for name in ("stratum", "indicator") if name in table):
        raise DataError(f"Pass the table from {source}, or the rows of one stratum or indicator.")
    if "direction" in table and table["direction"].str.startswith("rank").any():
        raise DataError(f"Pass the table from {source}, not one of ranks.")
    if not (isinstance(row, int | np.integer) and -len(table) <= row < len(table)):
        raise DataError(f"`row` must be a position from 0 to {len(table) - 1}, not {row!r}.")
    own, means = table.iloc[row], table["mean"].dropna()
    figure = new_figure(WIDTH, 3.2)
    axes = figure.subplots()
    bins = int(np.clip(2 * np.sqrt(len(means)), 8, 50))
    top = axes.hist(means, bins, color=PALE, edgecolor="white", linewidth=0.5)[0].max()  # type: ignore[union-attr]
    axes.plot([own["lower"], own["upper"]], [1.12 * top] * 2, color=INK, lw=2)
    axes.vlines(own["mean"], 0, 1.12 * top, INK, "dotted", lw=1)
    axes.plot(own["mean"], 1.12 * top, "o", color=INK, ms=8)
    interval = "" if np.isnan(own["lower"]) else ", with its interval"
    name = called(singular(level), short(own[level], 50))
    axes.set_title(folded(f"Where {name} stands{interval}"))
    axes.set(xlabel=what, ylabel="Providers", ylim=(0, 1.22 * top))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    if rates:
        axes.xaxis.set_major_formatter(PERCENT)
    return figure
