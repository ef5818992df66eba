"""Expected ranks with their intervals."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bayesprov.plots import card_parts
from bayesprov.plots.style import BLUE, SKY, styled
from bayesprov.plots.subject import Subject
from bayesprov.results.cards.report_card import ReportCard

_COLOURS = {"could be in either half": SKY, "in a known half": BLUE}


@styled
def ranks(
    fit: ReportCard,
    level: Any = None,
    method: str | None = None,
    *,
    stratum: Any = None,
    **options: Any,
) -> Figure:
    """Draw each provider's expected rank and rank interval, and pick out those in a known half.

    Without a `stratum`, it shows all patients together. A composite takes weights in place of a
    `level`. The `method` and the `options` are those of the fit's `ranks`.

    Examples
    --------
    >>> counts = bp.datasets.surgical()
    >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
    >>> figure = bp.plots.ranks(model.fit(seed=1))
    """
    subject = Subject.of(fit, level, stratum, options | ({"method": method} if method else {}))
    table = subject.table("ranks")
    count, middle = int(table["out_of"].max()), (table["out_of"] + 1) / 2
    settled = (table["upper"] < middle) | (table["lower"] > middle)
    groups = settled.map(dict(zip((False, True), _COLOURS, strict=True)))
    axes, _ = card_parts.draw_in_order(subject, table, groups, _COLOURS, falling=False)
    axes.set_ylabel(table["direction"][0].capitalize())
    axes.set_ylim(count + 0.5 + count / 50, 0.5 - count / 50)
    ticks = np.array(MaxNLocator(6, integer=True).tick_values(1, count))
    axes.set_yticks([1, *ticks[(ticks > 1 + count / 20) & (ticks <= count)]])
    heading = f"Expected ranks with {100 * options.get('ci_prob', 0.95):g}% intervals"
    return card_parts.finish(axes, subject.title(heading))
