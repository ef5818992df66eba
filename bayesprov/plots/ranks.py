"""Expected ranks with their intervals."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bayesprov.messages import singular
from bayesprov.plots import card_parts
from bayesprov.plots.labels import label_providers, short
from bayesprov.plots.style import BLUE, INK, SKY, new_figure, styled
from bayesprov.results.provider.fit import ProviderFit
from bayesprov.results.provider.standardised_rates import Method


@styled
def ranks(
    fit: ProviderFit,
    level: str | None = None,
    method: Method = "direct",
    *,
    stratum: Any = None,
    ci_prob: float = 0.95,
) -> Figure:
    """Draw each provider's expected rank and rank interval, and pick out those in a known half.

    Without a `stratum`, it shows all patients together.
    """
    table = card_parts.table_for(fit, "ranks", level, stratum, method=method, ci_prob=ci_prob)
    level, count = fit.level_named(level), len(table)
    table["name"] = card_parts.provider_names(fit, level)
    table = table.sort_values("mean", ignore_index=True)
    place, middle = np.arange(1, count + 1), (count + 1) / 2
    settled = (table["upper"] < middle) | (table["lower"] > middle)

    figure = new_figure(8.5, 5)
    axes = figure.subplots()
    for chosen, colour, text in (
        (~settled, SKY, "Could be in either half"),
        (settled, BLUE, "In a known half"),
    ):
        if chosen.any():
            look = {"color": colour, "label": f"{text} ({chosen.sum():,})"}
            card_parts.draw_intervals(axes, place[chosen], table[chosen], count, **look)
    card_parts.join_if_dense(axes, table["mean"])
    axes.axhline(middle, color=INK, lw=1, ls="--", label="Middle rank")
    label_providers(axes, table["name"], level, "expected rank")
    axes.set_ylabel(f"{table['direction'][0].capitalize()} of {short(fit.about.outcome)}")
    axes.set_ylim(count + 0.5 + count / 50, 0.5 - count / 50)
    ticks = np.array(MaxNLocator(6, integer=True).tick_values(1, count))
    axes.set_yticks([1, *ticks[(ticks > 1 + count / 20) & (ticks <= count)]])
    heading = f"Expected ranks by {singular(level)}, with {100 * ci_prob:g}% intervals"
    axes.set_title(card_parts.title(heading, stratum))
    card_parts.finish(axes, 4)
    return figure
