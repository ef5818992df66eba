"""Composite scores with their intervals."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesprov.plots.checks import require_fit
from bayesprov.plots.labels import PERCENT, label_providers, weights_text
from bayesprov.plots.style import BLUE, GREY, INK, ORANGE, new_figure, styled
from bayesprov.results.cards.ranking import direction_text
from bayesprov.results.composite.fit import CompositeFit
from bayesprov.results.composite.weighting import DEFAULT_SCHEME, Weights

_BARS = "#A9D8F3"  # pale, so that the observed scores show against them
_MOST_CLIPPED_SHARE = 0.02


@styled
def composite(
    fit: CompositeFit, weights: Weights = DEFAULT_SCHEME, *, ci_prob: float = 0.95
) -> Figure:
    """Draw each provider's shrunken composite and interval, best first, beside its observed one."""
    require_fit(fit, "CompositeModel")
    higher = fit.weighting(weights).higher_is_better
    table = fit.composite(weights, ci_prob=ci_prob).dropna(subset="mean")
    table = table.sort_values("mean", ascending=not higher)
    place, size = np.arange(1, len(table) + 1), float(np.clip(40 / np.sqrt(len(table)), 1.5, 6))

    figure = new_figure(8.5, 5.3)
    axes, dense = figure.subplots(), len(table) > 500
    width = float(np.clip(300 / len(table), 0.25, 2.5))
    bars = axes.vlines(place, table["lower"], table["upper"], _BARS, lw=width, rasterized=dense)
    _observed(axes, table.assign(place=place), size, dense)
    axes.plot(place, table["mean"], "o", color=BLUE, ms=size, mew=0, label="Shrunken")
    bars.set_label(f"{100 * ci_prob:g}% interval")
    label_providers(axes, table[fit.provider], fit.provider, "shrunken score")
    kind = "Risk-standardised composite" if fit.risk_adjusted else "Composite"
    axes.set(ylabel=f"{kind} rate ({direction_text(higher)})")
    axes.set_title(f"Composite scores under {weights_text(weights)}")
    axes.yaxis.set_major_formatter(PERCENT)
    axes.grid(axis="y")
    axes.set_axisbelow(True)
    legend = figure.legend(loc="outside lower center", ncols=3)
    for key in legend.get_lines():
        key.set(linewidth=2, markersize=6)
    return figure


def _observed(axes: Axes, table: pd.DataFrame, size: float, dense: bool) -> None:
    # A few tiny providers' observed scores would squash all the intervals, so they sit at the edge.
    scores = table["observed"]
    low = np.fmin(table["lower"].min(), scores.quantile(_MOST_CLIPPED_SHARE, "lower"))
    high = np.fmax(table["upper"].max(), scores.quantile(1 - _MOST_CLIPPED_SHARE, "higher"))
    within, whole = scores.between(low, high), np.isclose(table["observed_share"], 1)
    for shown, marker, colour, label in (
        (within & ~whole, "o", GREY, "Observed, on only some indicators"),
        (within & whole, "o", ORANGE, "Observed"),
        (scores > high, "^", INK, "Observed, off the scale"),
        (scores < low, "v", INK, None if (scores > high).any() else "Observed, off the scale"),
    ):
        if shown.any():
            points = table["place"][shown], scores[shown].clip(low, high)
            look: Any = {"ms": size if marker == "o" else max(size, 3.5), "rasterized": dense}
            axes.plot(*points, marker, color=colour, label=label, mew=0, **look)
