"""Providers' ratios against their volume."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bayesprov.errors import DataError
from bayesprov.plots import card_parts
from bayesprov.plots.style import BLUE, INK, ORANGE, SKY, styled
from bayesprov.plots.subject import Subject
from bayesprov.results.cards.reliability import volume_groups
from bayesprov.results.provider.fit import ProviderFit


@styled
def effect_by_volume(
    fit: ProviderFit,
    level: str | None = None,
    *,
    stratum: Any = None,
    groups: int | None = None,
    **options: Any,
) -> Figure:
    """Draw each provider's shrunken ratio against its cases, with pooled ratios by volume.

    Where the observed line leaves the shrunken one at low volume, small providers are shrunk
    towards a target that is not theirs, and volume belongs in `traits`. Groups with a hidden count
    have no observed ratio. Without a `stratum`, it shows all patients together. By default there
    are up to eight `groups`. The `options` are those of `rates`.

    Examples
    --------
    >>> counts = bp.datasets.surgical()
    >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
    >>> figure = bp.plots.effect_by_volume(model.fit(seed=1), groups=3)
    """
    subject = Subject.of(fit, level, stratum, options, "ProviderModel")
    if not (subject.family.is_count or subject.family.has_cases):
        raise DataError("Estimates have no volume. `funnel` draws them against their precision.")
    table = subject.estimates().query("cases > 0")
    if table.empty:
        raise DataError(f"The stratum {str(stratum)!r} has no cases.")
    noun, additive = subject.noun, not subject.family.by_ratio
    cases, expected = table["cases"].to_numpy(), (table["cases"] * table["expected"]).to_numpy()
    shrunken = table["difference" if additive else "ratio"].to_numpy()
    groups = int(np.clip(len(table) // 5, 2, 8)) if groups is None else groups
    group = volume_groups(cases, groups) - 1
    total: Any = partial(np.bincount, group)
    weights = cases if additive else expected
    pooled = {
        "Shrunken": total(weights * shrunken) / total(weights),
        "Observed": total(table["events"] - additive * expected) / total(weights),
    }
    axes = card_parts.new_axes()
    look = card_parts.dots(len(table), 1 / 3)
    axes.plot(cases, shrunken, "o", color=SKY, alpha=0.6, label=f"Each {noun}, shrunken", **look)
    typical = np.exp(total(np.log(cases)) / np.bincount(group))
    for (name, values), colour, marker in zip(pooled.items(), (BLUE, ORANGE), "sD", strict=True):
        label = f"{name}, by volume group"
        axes.plot(typical, values, color=colour, marker=marker, ms=5, label=label)
    axes.axhline(0 if additive else 1, color=INK, lw=0.6)
    card_parts.log_cases_axis(axes, subject.family.size.capitalize())
    what = "difference from" if additive else "ratio to"
    axes.set_ylabel(subject.axis_label(f"{what} the reference"))
    heading = subject.title("Effect against volume")
    return card_parts.finish(axes, f"{heading}\nAgainst {subject.against}", 2)
