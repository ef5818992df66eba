"""Validate a table and encode it as the arrays of a `Design`. Every model takes this one path."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesprov import limits
from bayesprov.arrays import Booleans
from bayesprov.columns.spelling import header_key
from bayesprov.columns.values import column
from bayesprov.data import calendar
from bayesprov.data.design import Design
from bayesprov.data.details import domains_of, with_details, with_known_details
from bayesprov.data.estimates import unshrunken
from bayesprov.data.information import (
    refuse_constant_outcome,
    warn_of_collinearity,
    warn_of_separation,
)
from bayesprov.data.keys import Keys
from bayesprov.data.kinds import check_arguments, families_of
from bayesprov.data.nesting import check_level_names, effect_terms
from bayesprov.data.offset import offset_from
from bayesprov.data.outcomes import read_outcome
from bayesprov.data.readings import Readings
from bayesprov.data.remarks import remark_rows
from bayesprov.data.roles import Roles
from bayesprov.data.screening import screen
from bayesprov.data.traits import with_traits
from bayesprov.errors import DataError
from bayesprov.families.family import Family
from bayesprov.formula.covariates import Covariates
from bayesprov.io.reading import Table, as_frame
from bayesprov.messages import listed, noting


@dataclass(frozen=True, eq=False)
class Encoded:
    """A table made ready for a model."""

    design: Design
    covariates: Covariates
    kept: Booleans  # which of the caller's rows the design holds
    notes: tuple[str, ...]  # what was left out, censored, imputed or warned of, in plain sentences
    roles: Roles
    domains: tuple[Any, ...] = ()  # by stratum


def encode(data: Table, formula: str, **arguments: Any) -> Encoded:
    """Encode a DataFrame, which is left untouched, or a file. The arguments are `Roles`."""
    return encode_as(data, Roles.of(formula, **arguments))


def encode_as(data: Table, roles: Roles) -> Encoded:
    """Encode a table with these roles, which may be a fit's `about.roles`."""
    check_level_names(roles)
    needed = roles.columns()
    check_arguments(roles)
    with noting() as warned:
        frame = as_frame(data, ids=[*roles.ids, *roles.labels], needed=needed)
        roles = with_known_details(roles, frame)
        encoded = _encoded(_usable_rows(frame, roles), roles)
    design = encoded.design
    for holder in (design, *design.levels, encoded):
        for array in vars(holder).values():
            if isinstance(array, np.ndarray):
                array.flags.writeable = False
    return replace(encoded, notes=(*encoded.notes, *warned))


@dataclass(frozen=True, eq=False)
class _Rows:
    """The rows that will be fitted."""

    frame: pd.DataFrame
    columns: dict[str, pd.Series]
    keys: Keys
    readings: Readings
    families: tuple[Family, ...]
    kept: Booleans
    notes: list[str]


def _usable_rows(frame: pd.DataFrame, roles: Roles) -> _Rows:
    columns = _columns(frame, roles)
    kept, notes = np.ones(len(frame), bool), list[str]()
    if roles.ids:
        remarks, notes = remark_rows(
            frame, columns[roles.ids[0]], [columns[name] for name in roles.values]
        )
        if remarks.any():
            kept, frame = ~remarks, frame[~remarks]
            columns = _columns(frame, roles)
    keys = Keys.read(roles, columns)
    families = families_of(roles, columns, keys.strata)
    readings = read_outcome(roles, columns, families, keys)
    usable, more = screen(frame, columns, roles, keys, readings, families)
    notes += more
    if not usable.all():
        # Without the rest, ids may be numbers again, and whole providers and strata may be gone.
        kept[kept], frame, readings = usable, frame[usable], readings[usable]
        columns, before = _columns(frame, roles), keys.strata.codes[usable]
        keys = Keys.read(roles, columns)
        first = np.unique(keys.strata.codes, return_index=True)[1]
        families = tuple(families[at] for at in before[first])
    return _Rows(
        frame, columns, keys, readings, families, kept, notes + readings.notes() + keys.notes
    )


def _columns(frame: pd.DataFrame, roles: Roles) -> dict[str, pd.Series]:
    names = roles.columns()
    columns = {name: column(frame, name) for name in names}
    limits.check_rows(len(frame))
    keys = [header_key(name) for name in names]
    for name, key in zip(names, keys, strict=True):
        if keys.count(key) > 1 and name not in frame.columns:  # as in `died ~ Died`
            same = [other for other in names if header_key(other) == key]
            raise DataError(f"{listed(same)} are the same column. Spell it one way.")
    return columns


def _encoded(rows: _Rows, roles: Roles) -> Encoded:
    frame, columns, keys, readings = rows.frame, rows.columns, rows.keys, rows.readings
    stratum, strata = keys.strata
    roles = replace(roles, strata_are_periods=calendar.are_periods(roles.strata, strata))
    periods = calendar.periods_of(roles, columns, keys)
    if roles.composite:
        calendar.refuse_repeated_cells(frame, roles, keys)
    is_sized = len(roles.values) > 1 + (roles.expected is not None)
    # A patient's row has no size, or else a time at risk that ends in one event at most.
    if roles.ids and is_sized and (roles.trials or not np.isin(readings.most, (0, 1)).all()):
        calendar.refuse_shared_patients(frame, roles, keys)

    levels, level_notes = effect_terms(keys.ids, roles)
    offset, offset_notes = offset_from(readings, rows.families, stratum)
    covariates, matrix, values = Covariates.learn(
        roles.whole_formula, columns, len(frame), roles.strata
    )
    design = Design(
        outcome=readings.least,
        outcome_upper=readings.most,
        trials=readings.size,
        error=readings.error,
        offset=offset,
        covariates=matrix,
        terms=covariates.terms,
        stratum=stratum,
        strata=tuple(strata.tolist()),
        families=rows.families,
        levels=levels,
        **periods,
    )
    refuse_constant_outcome(design, roles)
    design, estimate_notes = unshrunken(design, roles)
    design = replace(design, levels=with_details(design, roles, frame))
    warn_of_collinearity(design)
    groupings = {name: (values[name], kinds) for name, kinds in covariates.categories.items()}
    if roles.strata is not None:
        groupings[roles.strata] = (stratum, list(design.strata))
    warn_of_separation(design, groupings)
    design, trait_notes = with_traits(design, covariates, roles)

    notes = (*rows.notes, *level_notes, *offset_notes, *estimate_notes, *trait_notes)
    domains = () if roles.domain is None else domains_of(columns[roles.domain], design)
    return Encoded(design, covariates, rows.kept, notes, roles, domains)


def encode_counts(data: Table, **arguments: Any) -> Encoded:
    """Encode a row for each provider and indicator. The arguments are those of `CompositeModel`."""
    return encode_as(data, Roles.of_composite(**arguments))
