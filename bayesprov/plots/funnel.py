"""Unshrunken ratios inside posterior predictive limits."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bayesprov.errors import DataError
from bayesprov.plots import card_parts
from bayesprov.plots.labels import short
from bayesprov.plots.style import BLUE, GREY, INK, VERMILION, new_figure, styled
from bayesprov.results.cards.flags import MIN_CASES, TOO_FEW
from bayesprov.results.cards.ranking import direction_text
from bayesprov.results.provider.fit import ProviderFit
from bayesprov.results.provider.funnel import ABOVE, BELOW, INSIDE, Funnel, checked_limits


@styled
def funnel(
    fit: ProviderFit,
    level: str | None = None,
    *,
    stratum: Any = None,
    limits: float | Sequence[float] = (0.95, 0.998),
    overdispersed: bool = False,
    min_cases: int = MIN_CASES,
    scale: float = 1.0,
) -> Figure:
    """Draw each provider's observed over expected events against its effective cases.

    A point's colour says which side of the narrowest limits it lies on. Without a `stratum`, it
    shows all patients together. `scale` multiplies points and limits alike, as 100 does for
    standardised mortality ratios. The other options are those of the fit's `funnel`.
    """
    if isinstance(scale, bool) or not (isinstance(scale, int | float) and 0 < scale < np.inf):
        raise DataError(f"`scale` must be a positive number, not {scale!r}.")
    options = {"limits": limits, "overdispersed": overdispersed, "min_cases": min_cases}
    table = card_parts.table_for(fit, "funnel", level, stratum, **options)
    noun, additive = fit.about.noun(fit.level_named(level)), not fit.about.family.by_ratio
    limits = checked_limits(limits)
    # The limits are those of all providers together, of which a published view hides some.
    whole = card_parts.table_for(fit.fit, "funnel", level, stratum) if "hidden" in table else table
    shape, hidden = Funnel.of(fit, whole), table["events"].isna().sum()
    table["value"] = scale * table["observed_difference" if additive else "observed_ratio"]
    table = table.dropna(subset=["value", "effective_cases"])
    if table.empty:
        raise DataError(f"No {noun} has a published count to draw.")
    sizes, centre = table["effective_cases"], 0.0 if additive else scale
    # The smallest providers' ratios would squash the rest, so they wait at the edge.
    judged = table[table["position"] != TOO_FEW]
    judged = table if judged.empty else judged
    smallest = judged["effective_cases"].nsmallest(1).to_numpy()
    mouth = [scale * shape.quantile(smallest, (1 + side * limits[-1]) / 2)[0] for side in (-1, 1)]
    bounds = min(mouth[0], judged["value"].min()), max(mouth[1], judged["value"].max())

    figure = new_figure(8, 5.2)
    axes = figure.subplots()
    above, below = (BLUE, VERMILION) if fit.higher_is_better else (VERMILION, BLUE)
    look = {
        "ms": card_parts.marker_size(len(table) / 3),
        "rasterized": len(table) > card_parts.DENSE,
    }
    for position, colour in (
        (TOO_FEW, card_parts.PALE),
        (INSIDE, GREY),
        (BELOW, below),
        (ABOVE, above),
    ):
        if len(rows := table[table["position"] == position]):
            against = "" if position == TOO_FEW else f" {100 * limits[0]:g}% limits"
            label = f"{position.capitalize()}{against} ({len(rows):,})"
            points = rows["effective_cases"], rows["value"]
            card_parts.scatter_within(axes, *points, bounds, color=colour, label=label, **look)
    if not table["value"].between(*bounds).all():
        axes.plot([], [], "^", color=card_parts.PALE, mew=0, label="Off the scale")
    grid = np.geomspace(sizes.min() / 1.15, sizes.max() * 1.15, 300)
    for limit, dashes in zip(limits, cycle(("--", "-", ":", "-."))):
        for side, label in ((-1, "_nolegend_"), (1, f"{100 * limit:g}% limits")):
            curve = scale * shape.quantile(grid, (1 + side * limit) / 2)
            axes.plot(grid, curve, dashes, color=INK, lw=1, label=label)
    axes.axhline(centre, color=INK, lw=0.6)
    margin = 0.04 * (bounds[1] - bounds[0])
    axes.set(xlim=(grid[0], grid[-1]), ylim=(bounds[0] - margin, bounds[1] + margin))
    card_parts.log_cases_axis(axes, "Effective cases")
    what = "Observed less expected" if additive else "Observed over expected"
    what += "" if scale == 1 else f", times {scale:g}"
    outcome = short(fit.about.outcome)
    axes.set_ylabel(f"{what}\n({outcome}; {direction_text(fit.higher_is_better)})")
    heading = f"Each {noun} against the limits for {'any' if overdispersed else 'an average'} one"
    note = f"\n{hidden:,} with hidden counts not shown" if hidden else ""
    axes.set_title(card_parts.title(heading, stratum) + note)
    card_parts.finish(axes, 3)
    return figure
