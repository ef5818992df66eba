"""Odds ratios with their intervals."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from bayesprov.errors import DataError
from bayesprov.plots.checks import require_table
from bayesprov.plots.labels import short
from bayesprov.plots.style import BLUE, GREY, INK, VERMILION, WIDTH, new_figure, styled

_MOST_SHOWN = 30
_FARTHEST = 1000.0


@styled
def odds_ratios(table: pd.DataFrame) -> Figure:
    """Draw each `term`'s `mean` odds ratio from `lower` to `upper`: of over 30, the clearest 30.

    Examples
    --------
    >>> counts = bp.datasets.surgical().eval("large = operations > 200")
    >>> model = bp.ProviderModel(counts, "deaths ~ large", levels="hospital", trials="operations")
    >>> figure = bp.plots.odds_ratios(model.fit(seed=1).odds_ratios())
    """
    source = '`fit.odds_ratios()` or `result_tables(fit)["odds_ratios"]`'
    require_table(table, ["term", "mean", "lower", "upper"], source)
    if "sd" in table or (table["lower"] < 0).any():
        raise DataError(f"These are coefficients, not ratios. Pass the table from {source}.")
    terms = table["term"].str.replace(r"\[T\.(.*?)\](?=:|$)", r" = \1", regex=True)
    terms += (", vs " + table.get("reference", terms.where(terms.isna()))).fillna("")
    count, table = len(table), table.set_index(terms)[["mean", "lower", "upper"]]
    table = table.clip(1 / _FARTHEST, _FARTHEST)
    low, high = np.log(table["lower"]), np.log(table["upper"])
    clearest = ((low + high).abs() / (high - low)).rank(method="first", ascending=False)
    table = table[~(clearest > _MOST_SHOWN)]
    place = np.arange(len(table))
    colours = np.select([table["lower"] > 1, table["upper"] < 1], [VERMILION, BLUE], GREY).tolist()

    figure = new_figure(WIDTH, 1.3 + 0.27 * len(table))
    axes = figure.subplots()
    axes.axvline(1, color=INK, lw=0.8)
    axes.hlines(place, table["lower"], table["upper"], colours, lw=2)
    axes.scatter(table["mean"], place, s=24, c=colours, zorder=3)
    axes.set_yticks(place, [short(term, 36) for term in table.index])
    axes.set(xscale="log", xlabel="Odds ratio (log scale)", ylim=(len(table) - 0.4, -0.6))
    span = np.divide(*axes.get_xlim()[::-1])
    steps = (1,) if span > 50 else (1, 2, 5)
    axes.xaxis.set_major_locator(LogLocator(subs=steps) if span > 8 else MaxNLocator(4))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(lambda ratio, _: f"{ratio:g}")
    figure.suptitle(
        "Odds ratios" + f" (the clearest {len(table)} of {count})" * (count > len(table))
    )
    axes.grid(axis="y")
    return figure
