"""Composite scores with their intervals."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bayesprov.plots.composite_parts import (
    PERCENT,
    label_providers,
    require_composite,
    weights_text,
)
from bayesprov.plots.style import BLUE, ORANGE, SKY, new_figure, styled
from bayesprov.results.composite_fit import CompositeFit
from bayesprov.results.ranking import direction_text
from bayesprov.results.weighting import DEFAULT_SCHEME, Weights

_MOST_CLIPPED_SHARE = 0.02


@styled
def composite(
    fit: CompositeFit, weights: Weights = DEFAULT_SCHEME, *, ci_prob: float = 0.95
) -> Figure:
    """Draw each provider's shrunken composite and interval, best first, beside its observed one."""
    require_composite(fit)
    higher = fit.weighting(weights).higher_is_better
    table = fit.composite(weights, ci_prob=ci_prob).dropna(subset="mean")
    table = table.sort_values("mean", ascending=not higher)
    place, size = np.arange(1, len(table) + 1), float(np.clip(40 / np.sqrt(len(table)), 1.5, 6))

    figure = new_figure(8.5, 5)
    axes, dense = figure.subplots(), len(table) > 500
    width = float(np.clip(300 / len(table), 0.25, 2.5))
    bars = axes.vlines(place, table["lower"], table["upper"], SKY, lw=width, rasterized=dense)
    # A few tiny providers' observed scores would squash all the intervals, so they sit at the edge.
    limits = table["observed"].quantile([_MOST_CLIPPED_SHARE, 1 - _MOST_CLIPPED_SHARE])
    low, high = np.fmin(table["lower"].min(), limits.iloc[0]), table["upper"].max()
    observed = table["observed"].clip(low, np.fmax(high, limits.iloc[1])).to_numpy()
    beyond = np.sign(table["observed"] - observed).to_numpy()
    for side, marker, label in (
        (0, "o", "Observed"),
        (1, "^", "Off the top"),
        (-1, "v", "Off the bottom"),
    ):
        if (at := beyond == side).any():
            look: Any = {"ms": max(size, 4) if side else size, "mew": 0, "rasterized": dense}
            axes.plot(place[at], observed[at], marker, color=ORANGE, label=label, **look)
    axes.plot(place, table["mean"], "o", color=BLUE, ms=size, mew=0, label="Shrunken")
    bars.set_label(f"{100 * ci_prob:g}% interval")
    label_providers(axes, table[fit.provider], fit.provider, "shrunken score")
    kind = "Risk-standardised composite" if fit.risk_adjusted else "Composite"
    axes.set(ylabel=f"{kind} rate ({direction_text(higher)})")
    axes.set_title(f"Composite scores under {weights_text(weights)}")
    axes.yaxis.set_major_formatter(PERCENT)
    axes.grid(axis="y")
    axes.set_axisbelow(True)
    legend = figure.legend(loc="outside lower center", ncols=5, markerscale=5 / max(size, 3))
    legend.get_lines()[0].set_linewidth(2)
    return figure
