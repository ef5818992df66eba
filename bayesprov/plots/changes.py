"""Every provider's change between two periods."""

from typing import Any

from matplotlib.figure import Figure

from bayesprov.plots import card_parts
from bayesprov.plots.style import BLUE, GREY, INK, VERMILION, styled
from bayesprov.plots.subject import Subject
from bayesprov.results.cards.flags import TOO_FEW
from bayesprov.results.cards.over_time import IMPROVING, NO_CLEAR_CHANGE, WORSENING, CardOverTime

_COLOURS = {TOO_FEW: card_parts.PALE, NO_CLEAR_CHANGE: GREY, IMPROVING: BLUE, WORSENING: VERMILION}


@styled
def changes(fit: CardOverTime, score: Any = None, *, stratum: Any = None, **options: Any) -> Figure:
    """Draw each provider's change against the others, with its interval, coloured by its trend.

    `score` is a level, or a composite's weights. Without a `stratum`, it shows all patients
    together. The `options` are those of `trends`, such as `between`.

    Examples
    --------
    >>> counts, _ = bp.simulate.indicators(30, 1, years=2, seed=1)
    >>> roles = {"levels": "facility", "trials": "eligible", "period": "year"}
    >>> fit = bp.ProviderModel(counts, "events ~ 1", **roles).fit(seed=1)
    >>> figure = bp.plots.changes(fit)
    """
    subject = Subject.of(fit, score, stratum, options)
    if subject.is_composite and stratum is not None:
        subject = Subject(subject.fit, {stratum: 1}, None, options)
    table, order = subject.table("trends"), "from most improved to most worsened"
    axes, shown = card_parts.draw_in_order(
        subject, table, table["trend"], _COLOURS, falling=subject.higher_is_better, order=order
    )
    axes.axhline(0, color=INK, lw=1, ls="--")
    axes.set_ylabel(subject.axis_label(f"change in {subject.change_unit}"))
    heading = f"Change from {table['from_period'][0]} to {table['to_period'][0]}"
    heading = subject.title(heading, period=False) if stratum is None else f"{heading}: {stratum}"
    left = len(table) - len(shown)
    note = f"\nNot shown: {left:,} with no cases in one of the periods" * bool(left)
    return card_parts.finish(axes, f"{heading}\nAgainst the change that all share{note}")
