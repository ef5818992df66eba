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
from bayesprov.data.keys import Keys, one_each
from bayesprov.data.kinds import check_arguments, families_of
from bayesprov.data.nesting import check_names, effect_terms
from bayesprov.data.offset import offset_from
from bayesprov.data.outcomes import read_outcome
from bayesprov.data.remarks import remark_rows
from bayesprov.data.roles import Roles
from bayesprov.data.screening import screen
from bayesprov.data.traits import with_traits
from bayesprov.errors import DataError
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
    check_names(roles)
    needed = roles.columns()
    check_arguments(roles)
    with noting() as warned:
        frame = as_frame(data, ids=[*roles.ids, *roles.labels], needed=needed)
        encoded = _encoded(frame, with_known_details(roles, frame))
    for holder in (encoded, encoded.design, *encoded.design.levels):
        for array in vars(holder).values():
            if isinstance(array, np.ndarray):
                array.flags.writeable = False
    return replace(encoded, notes=(*encoded.notes, *warned))


def _encoded(frame: pd.DataFrame, roles: Roles) -> Encoded:
    columns = _columns(frame, roles)
    remarks, notes = remark_rows(frame, columns, roles)
    kept = ~remarks
    if remarks.any():
        frame = frame[kept]
        columns = _columns(frame, roles)
    keys = Keys.read(roles, columns)
    families = families_of(roles, columns, keys.strata)
    readings = read_outcome(roles, columns, families, keys)
    usable, screening_notes = screen(frame, columns, roles, keys, readings, families)
    if not usable.all():
        # Without the rest, ids may be numbers again, and whole providers and strata may be gone.
        kept[kept], frame, readings = usable, frame[usable], readings[usable]
        columns, before = _columns(frame, roles), keys.strata.codes[usable]
        keys = Keys.read(roles, columns)
        families = tuple(families[at] for at in one_each(keys.strata.codes, before))
    notes += [*screening_notes, *readings.notes(), *keys.notes]

    stratum, strata = keys.strata
    roles = replace(roles, strata_are_periods=calendar.are_periods(roles.strata, strata))
    periods = calendar.periods_of(roles, columns, keys)
    if roles.composite:
        calendar.refuse_repeated_cells(frame, roles, keys)
    calendar.refuse_shared_patients(frame, roles, keys, readings.most)
    levels, level_notes = effect_terms(keys.ids, roles)
    offset, offset_notes = offset_from(readings, families, stratum)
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
        families=families,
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
    notes += [*level_notes, *offset_notes, *estimate_notes, *trait_notes]
    domains = () if roles.domain is None else domains_of(columns[roles.domain], design)
    return Encoded(design, covariates, kept, tuple(notes), roles, domains)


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
