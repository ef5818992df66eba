"""The findings of a fit over several periods."""

import numpy as np

from bayesprov.formats import two_places
from bayesprov.reporting import wording as w
from bayesprov.reporting.disclosure.view import PublishedCard
from bayesprov.reporting.findings.verdicts import farthest_first
from bayesprov.reporting.level import Level
from bayesprov.results.cards.flags import TOO_FEW
from bayesprov.results.cards.over_time import IMPROVING, WORSENING
from bayesprov.results.estimates import estimates


def when(view: PublishedCard) -> str:
    """Open the findings with the period that they describe, if there are periods."""
    if not len(periods := view.periods):
        return ""
    return (
        f"These findings describe {view.period}, informed by all {len(periods)} periods from "
        f"{periods[0]} to {periods[-1]}. "
    )


def trends(level: Level) -> list[str]:
    """Count and name those that improve and worsen."""
    if (table := level.trends) is None:
        return []
    view, noun = level.view, level.noun
    counts, followed = table["trend"].value_counts(), int((table["trend"] != TOO_FEW).sum())
    said = [
        f"From {view.periods[0]} to {view.period}, of {w.number_of(followed, noun)} with enough "
        f"data in both, {w.some(counts.get(IMPROVING, 0))} clearly improved against the others and "
        f"{w.some(counts.get(WORSENING, 0))} clearly worsened. A change that all share is no trend."
    ]
    for trend in (WORSENING, IMPROVING):
        names = level.names[table["trend"] == trend]
        said.append(farthest_first(level, names, table["mean"], w.capital(trend)))
    if level.name in view.about.random_levels:
        # The parameter is per year, and periods may be several years apart.
        kept = view.draws(f"persistence_{level.name}") ** np.diff(view.about.times).min()
        said.append(
            f"Each {noun}'s standing persists from one period to the next with a correlation of "
            f"{w.with_interval(estimates(kept[:, None], 0.95).iloc[0], two_places)}."
        )
    return said
