"""Turn columns of provider ids into nested and crossed levels."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from bayesprov import limits
from bayesprov.columns.values import Labels
from bayesprov.data.design import EffectTerm
from bayesprov.data.keys import one_each, renumbered
from bayesprov.data.roles import Roles
from bayesprov.errors import DataError
from bayesprov.messages import counted, listed

# A level's name becomes a column of the result tables and a dimension of the posterior.
RESERVED_NAMES = frozenset(
    {"chain", "draw", "row", "stratum", "pair", "term", "level", "first", "second", "measure"}
    | {"mean", "sd", "lower", "upper", "intercept", "coefficient", "correlation", "pull"}
    | {"cases", "events", "trials", "observed", "expected", "predicted", "rate", "ratio", "flag"}
    | {"population", "univariate", "shrinkage", "rank", "tier", "p_best", "p_worst"}
    | {"direction", "position", "beyond", "imputed", "target", "reliability", "difference"}
    | {"period", "shape", "persistence", "overdispersion", "trend", "change"}
    | {"borderline", "part", "predictor", "out_of", "own_counts", "indicators"}
)
_RESERVED_PATTERN = re.compile(
    r"p_(tier_\d+|improving|worsening|better|worse)|(ratio|difference|rank)_(lower|upper)"
)


def check_names(roles: Roles, also_reserved: Collection[str] = ()) -> None:
    """Refuse columns whose names the results could not carry."""
    if (levels := len(roles.levels)) > limits.MAX_LEVELS:
        raise DataError(f"levels= names {levels} columns and the limit is {limits.MAX_LEVELS}.")
    for name in (*roles.ids, *roles.labels, *roles.attributes):
        taken = name in (*RESERVED_NAMES, *also_reserved) or _RESERVED_PATTERN.fullmatch(str(name))
        if name in roles.ids and (taken or not isinstance(name, str) or "/" in name):
            raise DataError(
                f"{name!r} cannot name a level of providers: the name must be text without a "
                "slash, and not one that the results use for something else. Rename the column, "
                'for example to "provider".'
            )
        if taken:
            raise DataError(
                f"The results use the name {name!r} for something else. Rename that column."
            )


def effect_terms(ids: dict[str, Labels], roles: Roles) -> tuple[tuple[EffectTerm, ...], list[str]]:
    """Return the levels and notes. A nested unit is an id in its parent."""
    levels: list[EffectTerm] = []
    notes = []
    for name, (codes, distinct) in ids.items():
        outer = levels[-1] if levels and name != roles.crossed else None
        above = outer.unit if outer else np.zeros(len(codes), np.int64)
        unit, pairs = renumbered(above * len(distinct) + codes)
        parent, own = np.divmod(pairs, len(distinct))
        inherited = outer.labels.iloc[parent].reset_index(drop=True) if outer else pd.DataFrame()
        level = EffectTerm(
            name,
            unit,
            inherited.assign(**{name: distinct[own]}),
            parent,
            within=outer.name if outer else None,
            crossed=name == roles.crossed,
            fixed=name in roles.fixed,
        )
        _refuse_lone_units(level, levels)
        if outer and (recurring := int((np.bincount(own) > 1).sum())):
            advice = f' If they are the same in each, move it from levels= to crossed="{name}".'
            notes.append(
                f"{recurring:,} of {counted(len(distinct), f'{name} label')} recur in more than "
                f"one {outer.name}. Each {outer.name} and {name} pair has its own effect "
                f"({level.size:,} in all).{advice * (name == roles.ids[-1])}"
            )
        levels.append(level)
    return tuple(levels), notes


def _refuse_lone_units(level: EffectTerm, earlier: list[EffectTerm]) -> None:
    if level.within is None and level.size == 1:
        raise DataError(
            f"Column {level.name!r} holds one provider, {listed(level.labels[level.name])}, and "
            "a comparison needs at least two. Add providers, or leave this level out."
        )
    for other in earlier:
        if (
            level.size == other.size
            and (one_each(level.unit, other.unit)[level.unit] == other.unit).all()
        ):
            raise DataError(
                f"Each {other.name!r} has exactly one {level.name!r}, so their effects cannot be "
                "told apart. List levels= from the outermost to the innermost, or leave one of "
                "them out."
            )
