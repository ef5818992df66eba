"""Unshrunken ratios inside posterior predictive limits."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bayesprov.errors import DataError
from bayesprov.plots import card_parts
from bayesprov.plots.style import BLUE, GREY, INK, VERMILION, styled
from bayesprov.plots.subject import Subject
from bayesprov.results.cards.flags import TOO_FEW
from bayesprov.results.provider.fit import ProviderFit
from bayesprov.results.provider.funnel import ABOVE, BELOW, INSIDE, Funnel, checked_limits


@styled
def funnel(
    fit: ProviderFit,
    level: str | None = None,
    *,
    stratum: Any = None,
    limits: float | Sequence[float] = (0.95, 0.998),
    scale: float = 1.0,
    **options: Any,
) -> Figure:
    """Draw each provider's observed over expected events against its effective cases.

    A point's colour says which side of the narrowest limits it lies on. Without a `stratum`, it
    shows all patients together. `scale` multiplies points and limits alike, as 100 does for
    standardised mortality ratios. The `options` are those of the fit's `funnel`.

    Examples
    --------
    >>> counts = bp.datasets.surgical()
    >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
    >>> figure = bp.plots.funnel(model.fit(seed=1), scale=100)
    """
    if isinstance(scale, bool) or not (isinstance(scale, int | float) and 0 < scale < np.inf):
        raise DataError(f"`scale` must be a positive number, not {scale!r}.")
    subject = Subject.of(fit, level, stratum, options | {"limits": limits}, "ProviderModel")
    table, noun, additive = subject.table("funnel"), subject.noun, not subject.family.by_ratio
    # The limits are those of all providers together, of which a published view hides some.
    shape = Funnel.of(subject.fit, subject.table("funnel", exact=True))
    limits, hidden = checked_limits(limits), table["events"].isna().sum()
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

    axes = card_parts.new_axes()
    above, below = (BLUE, VERMILION) if fit.higher_is_better else (VERMILION, BLUE)
    look = card_parts.dots(len(table), 1 / 2)
    colours = {TOO_FEW: card_parts.PALE, INSIDE: GREY, BELOW: below, ABOVE: above}
    for position, colour in colours.items():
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
    card_parts.record_marks(axes, table[[]].assign(x=sizes, y=table["value"].clip(*bounds)))
    size = subject.family.size
    card_parts.log_cases_axis(axes, "Precision" if size == "estimates" else f"Effective {size}")
    what = "observed less expected" if additive else "observed over expected"
    axes.set_ylabel(subject.axis_label(what + f", times {scale:g}" * (scale != 1)))
    heading = subject.title(f"Each {noun}'s own results, and the limits of chance")
    against = f"any {noun}" if options.get("overdispersed") else subject.against
    note = f"\n{hidden:,} with hidden counts not shown" if hidden else ""
    return card_parts.finish(axes, f"{heading}\nAgainst {against}{note}", 2)
