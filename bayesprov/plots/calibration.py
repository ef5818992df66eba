"""Observed against predicted rates."""

from itertools import cycle

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bayesprov.plots.checks import require_table
from bayesprov.plots.labels import PERCENT
from bayesprov.plots.method_looks import MARKERS, method_looks
from bayesprov.plots.style import GREY, SERIES, new_figure, styled

_COLUMNS = ["predicted", "observed", "lower", "upper"]


@styled
def calibration(table: pd.DataFrame, *, by: str | None = None, rates: bool | None = None) -> Figure:
    """Draw each risk group's observed rate, with its interval, against its predicted rate.

    Parameters
    ----------
    table
        A fit's `calibration()` table.
    by
        A column that splits the table into series. By default `method`, where there is one.
    rates
        Whether to show percentages. By default it does where all values lie between 0 and 1.

    Examples
    --------
    >>> counts = bp.datasets.surgical()
    >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
    >>> figure = bp.plots.calibration(model.fit(seed=1).calibration())
    """
    require_table(table, [*_COLUMNS, *filter(None, [by])], "`fit.calibration(...)`")
    shares = table[["predicted", "observed"]]
    rates = not ((shares < 0) | (shares > 1)).any(axis=None) if rates is None else rates
    by = "method" if by is None and "method" in table else by
    figure = new_figure(5.6, 5.4)
    axes = figure.subplots()
    axes.axline(
        (0, 0), slope=1, color=GREY, linestyle="--", linewidth=1, label="Perfect calibration"
    )
    series = [("Risk groups", table)] if by is None else table.groupby(by, sort=False)
    looks = method_looks() if by == "method" else {}
    for (name, rows), colour, marker in zip(series, cycle(SERIES), cycle(MARKERS)):
        look = looks.get(str(name), {"label": str(name), "color": colour, "marker": marker})
        axes.vlines(rows["predicted"], rows["lower"], rows["upper"], look["color"], linewidth=1)
        axes.plot(rows["predicted"], rows["observed"], markersize=4.5, linewidth=1, **look)
    low, high = table[_COLUMNS].min(axis=None), table[_COLUMNS].max(axis=None)
    margin = 0.05 * (high - low) or 0.05
    limits = (max(low - margin, 0) if rates else low - margin, high + margin)
    what = "rate" if rates else "mean"
    axes.set(xlim=limits, ylim=limits, aspect="equal", title="Calibration")
    axes.set(xlabel=f"Predicted {what}", ylabel=f"Observed {what}, with its interval")
    if rates:
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(PERCENT)
    axes.grid(True)
    axes.legend(loc="best")
    return figure
