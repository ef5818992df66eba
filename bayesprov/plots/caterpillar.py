"""Standardised rates with their intervals, from best to worst."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bayesprov.messages import singular
from bayesprov.plots import card_parts
from bayesprov.plots.labels import PERCENT, label_providers, short
from bayesprov.plots.style import INK, new_figure, styled
from bayesprov.results.cards.flags import MIN_CASES, TOO_FEW
from bayesprov.results.cards.ranking import direction_text
from bayesprov.results.provider.fit import ProviderFit
from bayesprov.results.provider.standardised_rates import Method


@styled
def caterpillar(
    fit: ProviderFit,
    level: str | None = None,
    method: Method = "indirect",
    *,
    stratum: Any = None,
    min_cases: int = MIN_CASES,
    ci_prob: float = 0.95,
) -> Figure:
    """Draw each provider's standardised rate and interval, coloured by its flag.

    Without a `stratum`, it shows all patients together. The other options are those of `rates`.
    """
    options = {"method": method, "min_cases": min_cases, "ci_prob": ci_prob}
    table = card_parts.table_for(fit, "rates", level, stratum, **options)
    level, additive = fit.level_named(level), not fit.about.family.by_ratio
    table["name"] = card_parts.provider_names(fit, level)
    table = table.sort_values("mean", ascending=not fit.higher_is_better, ignore_index=True)
    place = np.arange(1, len(table) + 1)

    figure = new_figure(8.5, 5)
    axes = figure.subplots()
    for flag, colour in card_parts.FLAG_COLOURS.items():
        if (chosen := table["flag"] == flag).any():
            look = {"color": colour, "label": f"{flag.capitalize()} ({chosen.sum():,})"}
            card_parts.draw_intervals(axes, place[chosen], table[chosen], len(table), **look)
    card_parts.join_if_dense(axes, table["mean"])
    # The intervals of providers with too few cases would squash the rest, so they run off the top.
    top = np.fmax(table["upper"][table["flag"] != TOO_FEW].max(), table["mean"].max())
    if table["upper"].max() > top and (table["flag"] != TOO_FEW).any():
        bottom = min(table["lower"].min(), table["mean"].min())
        axes.set_ylim(bottom - 0.04 * (top - bottom), top + 0.06 * (top - bottom))
    if method == "indirect":
        average = (
            table["mean"] - table["difference"] if additive else table["mean"] / table["ratio"]
        )
        axes.axhline(average.median(), color=INK, lw=1, ls="--", label="All patients")
    elif level == fit.about.levels[0]:  # further in, each has an average of its own
        label = f"Average {singular(level)}"
        axes.axhline(table["expected"][0], color=INK, lw=1, ls="--", label=label)
    what = fit.about.family.measure
    label_providers(axes, table["name"], level, what)
    axes.set_ylabel(
        f"{method.capitalize()}ly standardised {what} of {short(fit.about.outcome)}"
        f"\n({direction_text(fit.higher_is_better)})"
    )
    heading = f"Standardised {what}s by {singular(level)}, with {100 * ci_prob:g}% intervals"
    if method == "direct" and (depth := fit.about.levels.index(level)):
        parent = singular(fit.about.levels[depth - 1])
        heading += f"\nRates include the {parent}'s effect, and flags compare within the {parent}"
    axes.set_title(card_parts.title(heading, stratum))
    if fit.about.family.is_share:
        axes.yaxis.set_major_formatter(PERCENT)
    card_parts.finish(axes, 5)
    return figure
