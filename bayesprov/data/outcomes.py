"""Read the outcome's columns, each row in the way that its family asks for."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesprov.arrays import Integers
from bayesprov.columns.spelling import as_truth, header_key
from bayesprov.columns.values import binary, each_cell, no_value, numbers
from bayesprov.data.counts import read_counts, whole_numbers
from bayesprov.data.estimates import read_estimates
from bayesprov.data.keys import Keys, joint
from bayesprov.data.offset import with_expected
from bayesprov.data.readings import Readings
from bayesprov.data.roles import Roles
from bayesprov.errors import DataError
from bayesprov.families.family import Family
from bayesprov.messages import refuse


def read_outcome(
    roles: Roles, columns: Mapping[str, pd.Series], families: tuple[Family, ...], keys: Keys
) -> Readings:
    """Return every row's reading."""
    stratum = keys.strata.codes  # -1 where it is missing
    batch = joint(keys.groups.values(), len(stratum))
    if len(distinct := dict.fromkeys(families)) == 1:
        return _read(roles, columns, families[0], stratum, batch)
    parts, outcome = [], header_key(roles.outcome)
    has_rates = any(family.size == "estimates" and family.is_share for family in distinct)
    for family in distinct:
        rows = np.flatnonzero(np.array([*(each == family for each in families), False])[stratum])
        own = {name: columns[name].iloc[rows] for name in roles.values}
        # Beside percentages of cases, the same column holds other indicators' plain counts.
        is_plain = family.is_count and not family.has_cases and roles.trials is not None
        percent = tuple(
            name for name in roles.percent if not is_plain or header_key(name) != outcome
        )
        if has_rates and family.size == "estimates" and not family.is_share:
            percent = ()  # and beside estimated rates, it holds ratios and days
        read = _read(replace(roles, percent=percent), own, family, stratum[rows], batch[rows])
        parts.append((rows, read))
    return Readings.joined(parts, len(stratum))


def _read(
    roles: Roles,
    columns: Mapping[str, pd.Series],
    family: Family,
    stratum: Integers,
    batch: Integers,
) -> Readings:
    sizes = {
        "cases": roles.trials,
        "exposure": roles.exposure,
        "expected events": roles.expected_events,
    }
    if family.size not in sizes:
        readings = read_estimates(roles, columns, family)
    elif (size := sizes[family.size]) is not None:
        readings = read_counts(roles, columns[roles.outcome], columns[size], family, batch)
    else:
        readings = _read_patients(roles, columns[roles.outcome], family)
    readings = with_expected(readings, roles, columns, family, stratum)
    empty = readings.size == 0
    if empty.any():
        least, most = (np.where(empty, 0.0, values) for values in (readings.least, readings.most))
        readings = replace(readings, least=least, most=most)
    return readings


def _read_patients(roles: Roles, cells: pd.Series, family: Family) -> Readings:
    if roles.is_percent(roles.outcome):
        raise DataError(
            f"{roles.outcome!r} is in percent=, so it needs the trials= that it is a percentage "
            "of, or its se= or interval=."
        )
    if family.is_share or roles.event is not None or roles.no_event is not None:
        values = binary(cells, roles.event, roles.no_event)
    elif family.is_count:
        values, marked = whole_numbers(cells, 'For a measurement, use link="identity".')
        refuse(cells, marked & ~no_value(cells), "is not a count", "Correct or blank those cells.")
    else:
        values = each_cell(cells, as_truth)
        if not ((values == 0) | (values == 1) | no_value(cells)).all():
            values = numbers(cells, "Correct those cells, or name the event's value with event=.")
    return Readings.of(values, np.ones(len(values)), gaps={roles.outcome: np.isnan(values)})
