"""How a report names providers, and what it compares them with."""

import re
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.formats import Format, format_in, two_places
from bayesprov.reporting import wording as w
from bayesprov.reporting.disclosure.published import Published, PublishedComposite

_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")


def names_in(view: Published, rows: pd.DataFrame, level: str) -> pd.Series:
    """Return each row's provider as "Name (id)" or as its id, and then all that it lies in."""
    facts, names = view.about.level(level), rows[level].astype(str)
    if facts.label:
        labels = rows[facts.label]
        names = names.where(labels.isna() | (labels == ""), labels.astype(str) + " (" + names + ")")
    while facts.within:
        facts = view.about.level(facts.within)
        names += f" at {view.about.noun(facts.name)} " + rows[facts.name].astype(str)
    return names


def named(view: Published, level: str, names: list[str]) -> str:
    """List providers. Bare ids follow their noun, and names, which hold commas, stand apart."""
    if view.about.level(level).label:
        return "; ".join(names)
    noun = view.about.noun(level)
    return f"{noun if len(names) == 1 else w.plural(noun)} {w.joined(names)}"


def peer_of(view: Published, level: str) -> str:
    """Name what a provider is compared with, to follow "better than"."""
    about, within = view.about, view.about.level(level).within
    if view.choices.get("reference", about.reference) == "expected":
        return "expected"
    if within:
        return f"the average within the same {about.noun(within)}"
    if about.level(level).crossed:
        return f"the average at the same {w.plural(about.noun(about.levels[-2]))}"
    peers = view.choices.get("within")
    return (
        f"the average for their {w.joined(np.atleast_1d(peers).tolist())}" if peers else "average"
    )


def score_format(view: PublishedComposite) -> Format:
    """Return the format of a composite's scores: SDs, or the units that its indicators share."""
    if (weighting := view.weighting()).standardised:
        return two_places
    family = view.about.families[int(weighting.shares.any(axis=0).argmax())]
    return format_in(family, view.exact("composite")["mean"])


def latest_strata(view: Published) -> list[Any] | None:
    """Return the latest year's strata, where the strata are plainly of several years."""
    years = [max(_YEAR.findall(str(stratum)), default="") for stratum in view.strata]
    if "" in years or len(set(years)) < 2:
        return [view.strata[-1]] if view.about.roles.strata_are_periods else None
    return [name for name, year in zip(view.strata, years, strict=True) if year == max(years)]
