"""Turn columns of provider ids into nested levels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesprov import limits
from bayesprov.columns.values import labels
from bayesprov.data.design import EffectTerm
from bayesprov.errors import DataError
from bayesprov.messages import counted, listed

# A level's name becomes a column of the result tables and a dimension of the posterior.
RESERVED_NAMES = frozenset(
    {"chain", "draw", "row", "stratum", "pair", "term", "level", "first", "second", "measure"}
    | {"mean", "sd", "lower", "upper", "intercept", "coefficient", "correlation", "pull"}
    | {"cases", "events", "trials", "observed", "expected", "predicted", "rate", "ratio", "flag"}
    | {"population", "univariate", "shrinkage", "rank", "tier", "p_best", "p_worst"}
    | {"direction", "position", "beyond", "imputed", "target", "reliability", "difference"}
    | {"period", "shape", "persistence", "overdispersion"}
    | {"borderline", "part", "predictor"}
)
_SUMMARY_ROWS = frozenset({"total", "totals", "subtotal", "grand total", "statewide"})


def check_level_names(names: Sequence[str]) -> None:
    """Refuse names that the results could not carry."""
    limits.check_levels(len(names))
    for name in names:
        if not isinstance(name, str) or name in RESERVED_NAMES or "/" in name:
            raise DataError(
                f"{name!r} cannot name a level of providers: the name must be text without a "
                "slash, and not one that the results use for something else. Rename the column, "
                'for example to "provider".'
            )


def nest(columns: Sequence[pd.Series], rows: int) -> tuple[tuple[EffectTerm, ...], list[str]]:
    """Return the levels and notes. A unit is an id in its parent."""
    levels: list[EffectTerm] = []
    notes = []
    unit = np.zeros(rows, dtype=np.int64)
    ids: dict[str, pd.Index] = {}
    for cells in columns:
        name = str(cells.name)
        codes, distinct = labels(cells)
        _refuse_summary_rows(name, distinct)
        unit, pairs = pd.factorize(unit * len(distinct) + codes, sort=True)
        parent, own = np.divmod(pairs, len(distinct))
        ids = {outer: index[parent] for outer, index in ids.items()} | {name: distinct[own]}
        level = EffectTerm(
            name, unit, pd.DataFrame(ids), parent, levels[-1].name if levels else None
        )
        _refuse_lone_units(level, levels[-1] if levels else None)
        if recurring := int((np.bincount(own) > 1).sum()):
            outer = levels[-1].name
            notes.append(
                f"{recurring:,} of {counted(len(distinct), f'{name} label')} recur in more than "
                f"one {outer}. Each {outer} and {name} pair has its own effect "
                f"({level.size:,} in all)."
            )
        levels.append(level)
    return tuple(levels), notes


def _refuse_summary_rows(name: str, ids: pd.Index) -> None:
    if found := [label for label in ids.tolist() if str(label).lower() in _SUMMARY_ROWS]:
        raise DataError(
            f"Column {name!r} holds {listed(found)}, which is a sum of providers and would be "
            "fitted as one more of them. Remove those rows."
        )


def _refuse_lone_units(level: EffectTerm, outer: EffectTerm | None) -> None:
    if outer is None and level.size == 1:
        raise DataError(
            f"Column {level.name!r} holds one provider, {listed(level.labels[level.name])}, and "
            "a comparison needs at least two. Add providers, or leave this level out."
        )
    if outer is not None and level.size == outer.size:
        raise DataError(
            f"Each {outer.name!r} has exactly one {level.name!r}, so their effects cannot be told "
            "apart. List levels= from the outermost to the innermost, or leave one of them out."
        )
