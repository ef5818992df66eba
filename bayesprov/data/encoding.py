"""Validate a table and encode it as the arrays of a `Design`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesprov import limits
from bayesprov.arrays import Booleans, Floats, Integers
from bayesprov.columns.spelling import as_truth, header_key
from bayesprov.columns.values import (
    binary,
    categories,
    column,
    complete_rows,
    each_cell,
    missing_mask,
    numbers,
)
from bayesprov.data.counts import Counts
from bayesprov.data.design import Design, Link
from bayesprov.data.information import warn_of_collinearity, warn_of_separation
from bayesprov.data.nesting import check_level_names, nest
from bayesprov.data.offset import offset_from
from bayesprov.data.roles import Roles
from bayesprov.errors import DataError
from bayesprov.families.catalogue import family_for
from bayesprov.formula.covariates import Covariates, formula_columns, outcome_column
from bayesprov.io.reading import Table, as_frame
from bayesprov.messages import counted, listed


@dataclass(frozen=True, eq=False)
class Encoded:
    """A table made ready for a model."""

    design: Design
    covariates: Covariates
    kept: Booleans  # which of the caller's rows the design holds
    notes: tuple[str, ...]  # what was left out, censored or imputed, in plain sentences
    roles: Roles


def encode(
    data: Table,
    formula: str,
    *,
    levels: Sequence[str] = (),
    strata: str | None = None,
    link: Link = "logit",
    trials: str | None = None,
    expected: str | None = None,
    event: Any = None,
    missing: str = "error",
    suppressed_below: int | None = None,
) -> Encoded:
    """Encode patient rows, or counts if `trials` is given.

    Parameters
    ----------
    data
        A DataFrame, which is left untouched, or the path of a file for `read_table`.
    formula
        The outcome and the covariates, as in ``"died ~ age + C(type)"``.
    levels
        Columns of provider ids, outermost first.
    strata
        The column whose groups each get an intercept and their own provider effects.
    link
        ``"logit"``, ``"probit"`` or ``"identity"``.
    trials, expected
        Columns of denominators, and of expected probabilities that become the offset.
    event
        The outcome's value that is the event, unless it is 1, yes or true.
    missing
        ``"error"``, or ``"drop"`` to leave out rows with a missing value.
    suppressed_below
        The publisher hid counts below this. Where the denominator is known they are censored.
    """
    levels = (levels,) if isinstance(levels, str) else tuple(levels or ())
    roles = Roles(
        outcome_column(formula),
        formula,
        levels,
        strata,
        trials,
        expected,
        link,
        event,
        missing,
        suppressed_below,
    )
    _check_options(link, trials, event, suppressed_below)
    return _encode(data, roles, gaps_are_empty=False)


def encode_counts(
    data: Table,
    *,
    provider: str,
    indicator: str,
    events: str,
    trials: str,
    expected: str | None = None,
    missing: str = "error",
    suppressed_below: int | None = None,
) -> Encoded:
    """Encode a row of counts for each provider and indicator, with indicators as the strata.

    A cell whose events or trials are missing stays in, with no trials. The other arguments are
    those of `encode`.
    """
    roles = Roles(
        events,
        "events ~ 1",
        (provider,),
        indicator,
        trials,
        expected,
        "logit",
        None,
        missing,
        suppressed_below,
    )
    encoded = _encode(data, roles, gaps_are_empty=True)
    _refuse_repeated_cells(encoded.design, indicator)
    return encoded


def _checked_names(roles: Roles) -> list[str]:
    """Return every column that is used, once sure that none has two roles."""
    check_level_names(roles.levels)
    exclusive = [("the outcome", roles.outcome), *(("a level", name) for name in roles.levels)]
    # Volume, expected risk and the strata may be covariates as well.
    shared = [("the strata", roles.strata), ("trials", roles.trials), ("expected", roles.expected)]
    covariates = [("a covariate", name) for name in formula_columns(roles.formula)]
    for claims in (exclusive + shared, exclusive + covariates):
        role_of: dict[Any, str] = {}
        for role, name in claims:
            if not isinstance(name, str | int | None):
                raise DataError(f"Give the name of one column for {role}, not {type(name)}.")
            if name is not None and name in role_of:
                raise DataError(
                    f"Column {name!r} is used as {role_of[name]} and again as {role}. "
                    "Give it one role."
                )
            role_of[name] = role
    names = (name for _, name in exclusive + shared + covariates if name is not None)
    return list(dict.fromkeys(names))


def _check_options(link: str, trials: str | None, event: Any, suppressed_below: int | None) -> None:
    if link not in ("logit", "probit", "identity"):
        raise DataError(
            f"link= must be one of {listed(('logit', 'probit', 'identity'))}, not {link!r}."
        )
    if event is not None and trials is not None:
        raise DataError("event= is for patient rows. With trials=, the outcome counts the events.")
    if suppressed_below is not None and trials is None:
        raise DataError("suppressed_below= is for counts. Name their denominators with trials=.")
    if suppressed_below is not None and link == "identity":
        raise DataError('suppressed_below= needs link="logit" or "probit", not "identity".')


def _encode(data: Table, roles: Roles, gaps_are_empty: bool) -> Encoded:
    link, event, missing = roles.link, roles.event, roles.missing
    suppressed_below, names = roles.suppressed_below, _checked_names(roles)
    frame = as_frame(data, ids=roles.levels)
    columns = {name: column(frame, name) for name in names}
    limits.check_rows(len(frame))
    _refuse_two_spellings(frame, names)

    gaps = {name: missing_mask(cells) for name, cells in columns.items()}
    counts, hint = None, ""
    if roles.trials is not None:
        counts = Counts.read(columns[roles.outcome], columns[roles.trials])
        counts.check_suppression(suppressed_below)
        gaps |= _count_gaps(counts, roles, columns, suppressed_below, gaps_are_empty)
        if gaps[roles.outcome].any():
            hint = "If small counts are hidden, give suppressed_below= instead."
    kept, notes = complete_rows(gaps, missing, hint)
    rows = int(kept.sum())
    if rows < len(frame):
        columns = {name: cells[kept] for name, cells in columns.items()}

    if counts is None:
        outcome = upper = _patient_outcome(columns[roles.outcome], link, event)
        trials: Floats = np.ones(rows)
    else:
        outcome, upper, trials, count_notes = counts[kept].bounds(suppressed_below)
        notes += count_notes
    is_rate = counts is not None or bool(((outcome == 0) | (outcome == 1)).all())
    _refuse_constant_outcome(roles.outcome, outcome, upper, trials, is_rate)

    stratum, strata = _strata(columns, roles.strata, rows)
    levels, level_notes = nest([columns[name] for name in roles.levels], rows)
    notes += level_notes
    offset: Floats = np.zeros(rows)
    if roles.expected is not None:
        offset, offset_notes = offset_from(columns[roles.expected], link, is_rate, trials, stratum)
        notes += offset_notes
    covariates, matrix, values = Covariates.learn(roles.formula, columns, rows, roles.strata)

    for array in (outcome, upper, trials, offset, matrix, stratum, kept):
        array.flags.writeable = False
    for level in levels:
        level.parent.flags.writeable = level.unit.flags.writeable = False
    error, families = np.broadcast_to(0.0, rows), (family_for(link),) * len(strata)
    design = Design(
        outcome,
        upper,
        trials,
        error,
        offset,
        matrix,
        covariates.terms,
        stratum,
        strata,
        families,
        levels,
    )
    warn_of_collinearity(design)
    if is_rate and link != "identity":
        groupings = {name: (values[name], kinds) for name, kinds in covariates.categories.items()}
        if roles.strata is not None:
            groupings[roles.strata] = (stratum, list(strata))
        warn_of_separation(design, groupings)
    return Encoded(design, covariates, kept, tuple(notes), roles)


def _refuse_two_spellings(frame: pd.DataFrame, names: list[str]) -> None:
    """`died ~ Died` would find one column twice."""
    keys = [header_key(name) for name in names]
    for name, key in zip(names, keys, strict=True):
        if keys.count(key) > 1 and name not in frame.columns:
            same = [other for other in names if header_key(other) == key]
            raise DataError(f"{listed(same)} are the same column. Spell it one way.")


def _count_gaps(
    counts: Counts,
    roles: Roles,
    columns: dict[str, pd.Series],
    suppressed_below: int | None,
    gaps_are_empty: bool,
) -> dict[str, Booleans]:
    """Return the gaps that are missing values, as opposed to hidden counts or empty cells."""
    empty = counts.empty(suppressed_below)
    no_trials = np.isnan(counts.trials)
    gaps = {
        roles.outcome: counts.hidden & empty & (not gaps_are_empty),
        str(roles.trials): no_trials & ~np.isnan(counts.events) & (not gaps_are_empty),
    }
    covariates = formula_columns(roles.formula)
    if roles.trials in covariates:
        gaps[roles.trials] = no_trials
    if roles.expected is not None and roles.expected not in covariates:
        gaps[roles.expected] = missing_mask(columns[roles.expected]) & ~empty
    return gaps


def _patient_outcome(cells: pd.Series, link: Link, event: Any) -> Floats:
    if link != "identity" or event is not None:
        return binary(cells, event)
    values = each_cell(cells, as_truth)
    if ((values == 0) | (values == 1)).all():
        return values
    return numbers(cells, "Correct those cells, or name the value that is the event with event=.")


def _refuse_constant_outcome(
    name: str, outcome: Floats, upper: Floats, trials: Floats, is_rate: bool
) -> None:
    if not trials.any():
        raise DataError(f"Every count in {name!r} is hidden, missing or out of no cases.")
    if is_rate:
        constant = not upper.any() or (outcome == trials).all()
        state = "only events" if upper.any() else "no events"
    else:
        constant, state = np.ptp(outcome) == 0, f"the one value {outcome[0]:g}"
    if constant:
        raise DataError(
            f"The outcome {name!r} has {state} in its {counted(len(outcome), 'row')}, so there is "
            "nothing to compare. Check the column, and how the rows were selected."
        )


def _strata(
    columns: dict[str, pd.Series], name: str | None, rows: int
) -> tuple[Integers, tuple[Any, ...]]:
    if name is None:
        return np.zeros(rows, dtype=np.int64), ("all",)
    codes, labels = categories(columns[name])
    limits.check_strata(name, len(labels))
    return codes, tuple(labels.tolist())


def _refuse_repeated_cells(design: Design, indicator: str) -> None:
    (level,) = design.levels
    repeated = np.flatnonzero(np.bincount(design.unit * len(design.strata) + design.stratum) > 1)
    if len(repeated):
        units, strata = np.divmod(repeated, len(design.strata))
        ids = level.labels[level.name].to_numpy()[units].tolist()
        pairs = [(name, design.strata[at]) for name, at in zip(ids, strata, strict=True)]
        raise DataError(
            f"The table repeats {counted(len(pairs), 'pair')} of {level.name!r} and "
            f"{indicator!r}: {listed(pairs)}. It may hold several years or periods. Select one, "
            "or add up their counts."
        )
