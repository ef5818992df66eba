"""Turn columns of provider ids into nested and crossed levels."""

import re

import numpy as np
import pandas as pd

from bayesprov import limits
from bayesprov.arrays import Integers
from bayesprov.columns.values import Labels
from bayesprov.data.design import EffectTerm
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


def is_reserved(name: str) -> bool:
    """Tell whether the results use a name for a column or dimension of their own."""
    return name in RESERVED_NAMES or bool(_RESERVED_PATTERN.fullmatch(name))


def check_level_names(roles: Roles) -> None:
    """Refuse names that the results could not carry."""
    limits.check_levels(len(roles.levels))
    for name in roles.ids:
        if not isinstance(name, str) or is_reserved(name) or "/" in name:
            raise DataError(
                f"{name!r} cannot name a level of providers: the name must be text without a "
                "slash, and not one that the results use for something else. Rename the column, "
                'for example to "provider".'
            )


def effect_terms(ids: dict[str, Labels], roles: Roles) -> tuple[tuple[EffectTerm, ...], list[str]]:
    """Return the levels and notes. A nested unit is an id in its parent."""
    levels: list[EffectTerm] = []
    notes = []
    for name, (codes, distinct) in ids.items():
        outer = levels[-1] if levels and name != roles.crossed else None
        above = outer.unit if outer else np.zeros(len(codes), np.int64)
        unit, pairs = pd.factorize(above * len(distinct) + codes, sort=True)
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
        if level.size == other.size and _determines(level.unit, other.unit):
            raise DataError(
                f"Each {other.name!r} has exactly one {level.name!r}, so their effects cannot be "
                "told apart. List levels= from the outermost to the innermost, or leave one of "
                "them out."
            )


def _determines(first: Integers, second: Integers) -> bool:
    some = np.empty(first.max() + 1, second.dtype)
    some[first] = second
    return bool((some[first] == second).all())
