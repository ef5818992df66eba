"""Standardised rates, or composite scores, with their intervals from best to worst."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesprov.plots import card_parts
from bayesprov.plots.labels import in_units
from bayesprov.plots.style import INK, PURPLE, styled
from bayesprov.plots.subject import Subject
from bayesprov.results.cards.flags import TOO_FEW
from bayesprov.results.composite.fit import CompositeFit
from bayesprov.results.composite.weighting import Weights
from bayesprov.results.provider.fit import ProviderFit


def caterpillar(
    fit: ProviderFit,
    level: str | None = None,
    method: str = "indirect",
    *,
    stratum: Any = None,
    **options: Any,
) -> Figure:
    """Draw each provider's standardised rate and interval, coloured by its flag.

    Without a `stratum`, it shows all patients together. The `options` are those of `rates`, such as
    `reference`, `within`, `period`, `min_cases` and `ci_prob`.

    Examples
    --------
    >>> counts = bp.datasets.surgical()
    >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
    >>> figure = bp.plots.caterpillar(model.fit(seed=1))
    """
    options["method"] = method
    return with_flags(Subject.of(fit, level, stratum, options, "ProviderModel"))


def composite(fit: CompositeFit, weights: Weights = None, **options: Any) -> Figure:
    """Draw each provider's composite score and interval, coloured by its flag.

    A score of rates has the observed one beside it, where that is of all indicators. The `options`
    are those of `flags`, such as `domain`, `reference`, `period` and `ci_prob`.

    Examples
    --------
    >>> counts, _ = bp.simulate.indicators(40, 3, seed=1)
    >>> roles = {"indicator": "indicator", "events": "events", "trials": "eligible"}
    >>> fit = bp.CompositeModel(counts, provider="facility", **roles).fit(seed=1)
    >>> figure = bp.plots.composite(fit, {"QI01": 2, "QI02": 1})
    """
    return with_flags(Subject.of(fit, weights, None, options, "CompositeModel"))


@styled
def with_flags(subject: Subject) -> Figure:
    what = "directly " * (subject.options.get("method") == "direct") + subject.what
    table, falling = subject.estimates(), subject.higher_is_better
    axes, table = card_parts.draw_in_order(
        subject, table, table["flag"], card_parts.FLAG_COLOURS, falling=falling
    )
    # The intervals of providers with too few cases would squash the rest, so they run off the top.
    top = np.fmax(table["upper"][table["flag"] != TOO_FEW].max(), table["mean"].max())
    if table["upper"].max() > top and (table["flag"] != TOO_FEW).any():
        bottom = min(table["lower"].min(), table["mean"].min())
        axes.set_ylim(bottom - 0.04 * (top - bottom), top + 0.06 * (top - bottom))
    if subject.is_score and not subject.weighting.standardised:
        _observed(axes, table.dropna(subset="observed"), len(table))
    if not np.isnan(subject.usual):
        axes.axhline(subject.usual, color=INK, lw=1, ls="--", label="Reference")
    axes.set_ylabel(subject.axis_label(what + in_units(axes.yaxis, subject.write)))
    heading = f"Estimates with {100 * subject.options.get('ci_prob', 0.95):g}% intervals"
    absent = len(subject.names) - len(table)
    note = f". Not shown: {absent:,} with no {'score' if subject.is_score else 'cases'}" * bool(
        absent
    )
    return card_parts.finish(axes, f"{subject.title(heading)}\nAgainst {subject.against}{note}")


def _observed(axes: Axes, rows: pd.DataFrame, providers: int) -> None:
    if len(rows):
        low, high = axes.get_ylim()
        # A few tiny providers' scores would squash all the intervals, so they wait at the edge.
        bounds = (
            min(low, rows["observed"].quantile(0.02, "lower")),
            max(high, rows["observed"].quantile(0.98, "higher")),
        )
        look: Any = {"color": PURPLE, "label": "Observed", **card_parts.dots(providers)}
        card_parts.scatter_within(axes, rows["x"], rows["observed"], bounds, **look)
        margin = 0.02 * (bounds[1] - bounds[0])
        axes.set_ylim(bounds[0] - margin, bounds[1] + margin)
