"""How a report names providers, and what it compares them with."""

import re
from typing import Any

import pandas as pd

from bayesprov.reporting import wording as w
from bayesprov.reporting.disclosure.published import Published

_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")


def names_in(view: Published, rows: pd.DataFrame, level: str) -> pd.Series:
    """Return each row's provider as "Name (id)" or as its id, and its parent where ids recur."""
    facts, names = view.about.level(level), rows[level].astype(str)
    if facts.label:
        labels = rows[facts.label]
        names = names.where(labels.isna(), labels.astype(str) + " (" + names + ")")
    if facts.within:
        names += f" at {view.about.noun(facts.within)} " + rows[facts.within].astype(str)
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
    if within:
        return f"the average within the same {about.noun(within)}"
    reference = view.choices.get("reference", about.reference)
    return "expected" if reference == "expected" else "average"


def latest_strata(view: Published) -> list[Any] | None:
    """Return the latest year's strata, where the strata are plainly of several years."""
    years = [max(_YEAR.findall(str(stratum)), default=None) for stratum in view.strata]
    if None in years or len(set(years)) < 2:
        return None
    return [name for name, year in zip(view.strata, years, strict=True) if year == max(years)]
