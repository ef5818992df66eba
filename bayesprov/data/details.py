"""Give providers their names, attributes and nouns, and indicators their domains."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.arrays import Integers
from bayesprov.columns.spelling import as_text
from bayesprov.columns.values import categories, column
from bayesprov.data.calendar import time_columns
from bayesprov.data.design import Design, EffectTerm
from bayesprov.data.roles import Roles
from bayesprov.errors import DataError
from bayesprov.messages import listed


def with_known_details(roles: Roles, frame: pd.DataFrame) -> Roles:
    """Take what the user left unsaid from a table of `bayesprov.datasets`, if it says."""
    known = {
        name: said for name, said in frame.attrs.get("bayesprov", {}).items() if name in roles.ids
    }
    free = set(frame.columns) - {roles.outcome, *roles.keys, *roles.labels, *roles.attributes}
    labels = {name: said["label"] for name, said in known.items() if said.get("label") in free}
    nouns = {name: said["noun"] for name, said in known.items() if "noun" in said}
    attributes = [
        each for said in known.values() for each in said.get("attributes", ()) if each in free
    ]
    return replace(
        roles,
        label=roles.label or labels or None,
        noun=roles.noun or nouns or None,
        attributes=roles.attributes or tuple(attributes),
    )


def with_details(design: Design, roles: Roles, frame: pd.DataFrame) -> tuple[EffectTerm, ...]:
    """Return the levels with their details. Where one changed over time, the latest stands."""
    nouns = _by_level("noun", roles.noun, roles.ids)
    details: dict[str, dict[str, Any]] = {name: {} for name in roles.ids}
    label_of: dict[str, str] = {}
    labels = _by_level("label", roles.label, roles.ids)
    stated = {labels[level.name]: level for level in design.levels if level.name in labels}
    names = (*roles.labels, *roles.attributes)
    time = _time(design, frame) if names else design.stratum
    for name in names:
        cells = column(frame, name)
        level = stated.get(name) or _level_of(cells, design.levels, time)
        details[level.name][name] = _latest(cells, level, time)
        if name in roles.labels:
            label_of[level.name] = name
    return tuple(
        replace(
            level,
            details=pd.DataFrame(details[level.name]) if details[level.name] else None,
            label=label_of.get(level.name),
            noun=nouns.get(level.name),
        )
        for level in design.levels
    )


def domains_of(cells: pd.Series, design: Design) -> tuple[Any, ...]:
    """Return each indicator's domain."""
    codes, kinds = categories(cells)
    by_stratum = pd.Series(codes).where(codes >= 0).groupby(design.stratum)
    if wrong := [design.strata[at] for at in np.flatnonzero(by_stratum.nunique() != 1)]:
        raise DataError(
            f"Column {cells.name!r} must give each indicator one domain, but gives none or "
            f"several to {listed(wrong)} ({len(wrong)} in all). Correct those rows."
        )
    return tuple(kinds[by_stratum.first().to_numpy(int)].tolist())


def _by_level(argument: str, given: Any, ids: tuple[str, ...]) -> Mapping[str, str]:
    """A single label among several levels is left for its values to place."""
    if given is None or (isinstance(given, str) and argument == "label" and len(ids) > 1):
        return {}
    by_level = {ids[0]: given} if isinstance(given, str) and len(ids) == 1 else given
    if not (
        isinstance(by_level, dict)
        and set(by_level) <= set(ids)
        and all(isinstance(word, str) and word.strip() for word in by_level.values())
    ):
        raise DataError(
            f"`{argument}` takes one text for a single level, or a dict of them by level "
            f"({listed(ids)}), not {given!r}."
        )
    return by_level


def _time(design: Design, frame: pd.DataFrame) -> Integers:
    """Return each row's place in time, as far as the table tells it."""
    if design.period is not None:
        return design.period
    for _, (codes, _), spans in time_columns(frame):
        return np.append(spans[:, 1].argsort().argsort() + 1, 0)[codes]
    return np.zeros(len(frame), np.int64)


def _level_of(cells: pd.Series, levels: tuple[EffectTerm, ...], time: Integers) -> EffectTerm:
    """Return the outermost level within whose units the column is constant at any one time."""
    codes = categories(cells).codes
    for level in levels:
        rows = pd.DataFrame({"unit": level.unit, "time": time, "code": codes})[codes >= 0]
        rows = rows.drop_duplicates()
        if not len(varying := rows.unit[rows.duplicated(["unit", "time"])].unique()):
            return level
    ids = level.labels[level.name].iloc[varying]
    raise DataError(
        f"Column {cells.name!r} varies within {len(ids):,} of the ids in {level.name!r}, such as "
        f"{listed(ids, 3)}, so it describes no level. Correct it, or leave it out of attributes=. "
        "A label that has changed needs its level named, as a dict."
    )


def _latest(cells: pd.Series, level: EffectTerm, time: Integers) -> Any:
    """Return each unit's last value. Where it has none, that is NaN for numbers and "" for text."""
    codes, kinds = categories(cells)
    order = np.argsort(time, kind="stable")
    by_unit = pd.Series(codes[order]).where(codes[order] >= 0).groupby(level.unit[order])
    chosen = by_unit.last().fillna(-1).to_numpy(int)
    if kinds.dtype.kind in "iuf":
        return kinds.to_numpy()[chosen] if (chosen >= 0).all() else np.append(kinds, np.nan)[chosen]
    return pd.array(np.array([*map(as_text, kinds), ""], object)[chosen], dtype="str")
