"""Observed against predicted rates."""

from itertools import cycle

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bayesprov.errors import DataError
from bayesprov.plots.style import GREY, SERIES, new_figure, styled

_COLUMNS = ["predicted", "observed", "lower", "upper"]


@styled
def calibration(table: pd.DataFrame, *, by: str | None = None, rates: bool = True) -> Figure:
    """Draw each risk group's observed rate, with its interval, against its predicted rate.

    Parameters
    ----------
    table
        A fit's `calibration()` table.
    by
        A column that splits the table into series. By default `method`, where there is one.
    rates
        Whether to show percentages. Give False for a continuous outcome.
    """
    if not isinstance(table, pd.DataFrame) or not set(_COLUMNS) <= set(table.columns):
        raise DataError(f"Pass the table from `fit.calibration(...)`, with the columns {_COLUMNS}.")
    by = "method" if by is None and "method" in table else by
    figure = new_figure(5.6, 5.4)
    axes = figure.subplots()
    axes.axline(
        (0, 0), slope=1, color=GREY, linestyle="--", linewidth=1, label="Perfect calibration"
    )
    series = [("Risk groups", table)] if by is None else table.groupby(by, sort=False)
    for (name, rows), colour, marker in zip(series, cycle(SERIES), cycle("os^Dv")):
        axes.vlines(rows["predicted"], rows["lower"], rows["upper"], color=colour, linewidth=1)
        axes.plot(
            rows["predicted"],
            rows["observed"],
            color=colour,
            marker=marker,
            markersize=4.5,
            linewidth=1,
            label=str(name),
        )
    low, high = table[_COLUMNS].min(axis=None), table[_COLUMNS].max(axis=None)
    margin = 0.05 * (high - low) or 0.05
    limits = (max(low - margin, 0) if rates else low - margin, high + margin)
    what = "rate" if rates else "mean"
    axes.set(xlim=limits, ylim=limits, aspect="equal", title="Calibration")
    axes.set(xlabel=f"Predicted {what}", ylabel=f"Observed {what}, with its interval")
    if rates:
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
    axes.grid(True)
    axes.set_axisbelow(True)
    axes.legend(loc="upper left")
    return figure
