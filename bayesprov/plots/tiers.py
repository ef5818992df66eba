"""Each provider's probability of each tier."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from bayesprov.plots import card_parts
from bayesprov.plots.labels import MOST_NAMED, PERCENT, label_providers
from bayesprov.plots.style import INK, styled
from bayesprov.plots.subject import Subject
from bayesprov.results.cards.ranking import direction_text
from bayesprov.results.composite.fit import CompositeFit
from bayesprov.results.composite.weighting import Weights

_MOST_BARS = 200


@styled
def tiers(
    fit: CompositeFit, weights: Weights = None, n: int | None = None, **options: Any
) -> Figure:
    """Stack each provider's tier probabilities, in order of its tier and its composite score.

    Past 200 providers, each bar is the average of some neighbours. The `options` are those of the
    fit's `tiers`, such as `cuts`, `domain` and `period`.

    Examples
    --------
    >>> counts, _ = bp.simulate.indicators(40, 3, seed=1)
    >>> roles = {"indicator": "indicator", "events": "events", "trials": "eligible"}
    >>> fit = bp.CompositeModel(counts, provider="facility", **roles).fit(seed=1)
    >>> figure = bp.plots.tiers(fit, n=3)
    """
    subject = Subject.of(fit, weights, None, options, "CompositeModel")
    higher, table = subject.higher_is_better, subject.table("tiers", n=n)
    table = table.assign(mean=subject.table("composite")["mean"]).dropna(subset="tier")
    table = table.sort_values(["tier", "mean"], ascending=[True, not higher])
    shares = table.filter(regex=r"^p_tier_\d+$").to_numpy()
    n = shares.shape[1]
    per_bar = -(-len(table) // _MOST_BARS)
    edges = np.r_[0 : len(table) : per_bar, len(table)]
    bars = np.add.reduceat(shares, edges[:-1]) / np.diff(edges)[:, None]

    axes, tops = card_parts.new_axes(), bars.cumsum(axis=1)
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
    cuts = np.flatnonzero(np.diff(table["tier"].to_numpy(int))) + 1.5
    axes.vlines(cuts, 0, 1, INK, "dashed", linewidth=1, label="Edges of the tiers")
    order = f"best first ({direction_text(higher)})" + f", {per_bar} to a bar" * (per_bar > 1)
    label_providers(axes, subject.names[table.index], subject.noun, order)
    axes.set(xlim=(0.5, len(table) + 0.5), ylim=(0, 1), ylabel="Probability of each tier")
    axes.yaxis.set_major_formatter(PERCENT)
    card_parts.record_marks(
        axes, table[[]].assign(x=np.arange(1, len(table) + 1), y=0.5, lower=0, upper=1)
    )
    return card_parts.finish(axes, subject.title("How sure the tiers are"))
