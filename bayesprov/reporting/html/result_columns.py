"""How each column of a table of providers is headed and written."""

from collections.abc import Sequence

import pandas as pd

from bayesprov import formats
from bayesprov.families.family import Family
from bayesprov.reporting.html.table import ColumnMaker, Formats, PageColumn
from bayesprov.reporting.wording import capital
from bayesprov.results.cards.flags import BETTER, NO_DIFFERENT, TOO_FEW, WORSE
from bayesprov.results.cards.over_time import IMPROVING, NO_CLEAR_CHANGE, WORSENING

ORDERS = {
    "flag": (WORSE, BETTER, NO_DIFFERENT, TOO_FEW),
    "trend": (WORSENING, IMPROVING, NO_CLEAR_CHANGE, TOO_FEW),
}
_HEADERS = {
    "flag": "Verdict",
    "p_worse": "Chance of worse",
    "p_best": "Chance of best tier",
    "p_worst": "Chance of worst tier",
    "p_improving": "Chance of improving",
    "indicators": "Indicators measured",
}
_IN_OWN_UNITS = ("mean", "observed", "expected", "reference", "population", "difference")
_FORMATS: dict[str, formats.Format] = {
    **dict.fromkeys(("events", "indicators", "tier", "out_of"), formats.count),
    **dict.fromkeys(("ratio", "reliability"), formats.two_places),
    **dict.fromkeys(("p_worse", "p_best", "p_worst", "p_improving"), formats.probability),
    "cases": lambda size: formats.significant(size) if size % 1 else formats.count(size),
}


def result_columns(
    table: pd.DataFrame,
    names: Sequence[str],
    families: Sequence[Family],
    write: Formats,
    headers: dict[str, str],
) -> list[PageColumn]:
    """Return those of the named columns that say something. `lower` stands for the interval.

    A row is of its `stratum`'s family, or without one of them all.
    """
    sizes = [family.size if family.is_count or family.has_cases else None for family in families]
    headers = _HEADERS | headers | {"cases": " or ".join(filter(None, dict.fromkeys(sizes)))}
    if "expected events" in sizes:
        headers["expected"] = "reference"
    if "cases" in table:
        known = table["cases"] != 0  # a source may only have hidden them
        if "stratum" in names:
            known &= pd.notna(sizes)[table["stratum"].cat.codes]
        table = table.assign(**table.filter(["cases", "events"]).where(known, axis=0))
    idle = {"ratio": "difference" in table, "expected": "reference" in table}
    idle |= {"events": not any(family.is_count for family in families), "cases": not any(sizes)}
    idle["cases"] |= len(set(sizes)) > 1 and "stratum" not in names
    hiding = "hidden" in table and table["hidden"].eq(True).any()
    names = [name for name in names if name in table and not idle.get(name)]
    of = ColumnMaker(table)
    return [_column(of, n, headers, write) for n in names if hiding or table[n].notna().any()]


def _column(of: ColumnMaker, name: str, headers: dict[str, str], write: Formats) -> PageColumn:
    header = capital(headers.get(name, name.replace("_", " ")))
    if name == "lower":
        return of.interval(write)
    if name in ORDERS:
        return of.flag(name, header, ORDERS[name])
    if name in _IN_OWN_UNITS or name in _FORMATS:
        return of.number(name, header, _FORMATS.get(name, write))
    return of.label(name, header)
