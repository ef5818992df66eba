"""Each provider's probability of each tier."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from bayesprov.plots.checks import require_fit
from bayesprov.plots.labels import MOST_NAMED, PERCENT, label_providers, weights_text
from bayesprov.plots.style import INK, new_figure, styled
from bayesprov.results.cards.ranking import direction_text, tier_of
from bayesprov.results.composite.fit import CompositeFit
from bayesprov.results.composite.weighting import DEFAULT_SCHEME, Weights

_MOST_BARS = 200


@styled
def tiers(fit: CompositeFit, weights: Weights = DEFAULT_SCHEME, n: int = 5) -> Figure:
    """Stack each provider's tier probabilities, in order of its shrunken composite.

    Past 200 providers, each bar is the average of some neighbours.
    """
    require_fit(fit, "CompositeModel")
    higher = fit.weighting(weights).higher_is_better
    order = fit.composite(weights)["mean"].dropna().sort_values(ascending=not higher).index
    table = fit.tiers(weights, n).loc[order]
    shares = table[[f"p_tier_{tier + 1}" for tier in range(n)]].to_numpy()
    per_bar = -(-len(table) // _MOST_BARS)
    edges = np.r_[0 : len(table) : per_bar, len(table)]
    bars = np.add.reduceat(shares, edges[:-1]) / np.diff(edges)[:, None]

    figure = new_figure(8.5, 4.8)
    axes, tops = figure.subplots(), bars.cumsum(axis=1)
    colours = colormaps["RdYlBu_r"](np.linspace(0.06, 0.94, n))
    for tier, colour in enumerate(colours):
        end = {0: ", the best", n - 1: ", the worst"}.get(tier, "")
        label = f"Tier {tier + 1}{end}" if end or n <= 10 else None
        below = tops[:, tier] - bars[:, tier]
        axes.stairs(
            tops[:, tier], edges + 0.5, baseline=below, fill=True, color=colour, label=label
        )
    if len(table) <= MOST_NAMED:
        axes.vlines(edges + 0.5, 0, 1, "white", linewidth=1.5)
    cuts = np.flatnonzero(np.diff(tier_of(np.arange(1.0, len(table) + 1), n))) + 1.5
    axes.vlines(cuts, 0, 1, INK, "dashed", linewidth=1, label="Edges of the assigned tiers")
    about = f"shrunken score ({direction_text(higher)})" + f", {per_bar} to a bar" * (per_bar > 1)
    label_providers(axes, table[fit.provider], fit.provider, about)
    axes.set(xlim=(0.5, len(table) + 0.5), ylim=(0, 1), ylabel="Probability of each tier")
    axes.set_title(f"How sure the tiers are under {weights_text(weights)}")
    axes.yaxis.set_major_formatter(PERCENT)
    figure.legend(loc="outside lower center", ncols=6, columnspacing=1, handlelength=1.3)
    return figure
