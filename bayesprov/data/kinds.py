"""Choose each stratum's family from the columns that are named, and that its rows fill."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.arguments import one_of
from bayesprov.columns.lookup import positions_of
from bayesprov.columns.spelling import header_key
from bayesprov.columns.values import Labels, no_value, several
from bayesprov.data.roles import Roles
from bayesprov.errors import DataError
from bayesprov.families.catalogue import FAMILIES, family_for
from bayesprov.families.estimate import Estimate, ExactScore
from bayesprov.families.family import Family
from bayesprov.families.poisson import Poisson
from bayesprov.messages import listed

_SIZES = ("trials", "exposure", "expected_events")
_ERRORS = ("se", "interval")
_EITHER = (("trials", "exposure"), ("expected", "expected_events"), _ERRORS, ("events", "estimate"))


def check_arguments(roles: Roles) -> None:
    """Refuse arguments that contradict each other, before any file is read."""
    named = set(_columns_by_argument(roles))
    sized, estimated = roles.is_sized, not named.isdisjoint((*_ERRORS, "estimate"))
    if roles.family is not None:
        one_of("family", roles.family, ("poisson", "negative_binomial"))
    if roles.interval and len(roles.interval) != 2:
        raise DataError(f"interval= names two columns, lower and upper, not {roles.interval}.")
    if roles.event is not None and (sized or estimated or roles.family):
        raise DataError("event= is for patient rows with a yes or no, not for counts or estimates.")
    if roles.suppressed_below is not None and not sized:
        raise DataError(
            "suppressed_below= is for counts. Name their sizes with trials=, exposure= or "
            "expected_events=."
        )
    if roles.shrunken and named.isdisjoint(_ERRORS):
        raise DataError("shrunken= is for estimates. Give their errors with se= or interval=.")
    estimate = roles.estimate or roles.outcome
    shares = [name for name in dict.fromkeys((roles.outcome, estimate, roles.expected)) if name]
    if roles.is_percent(estimate):  # its errors follow it, whether or not they are named
        shares += [*several(roles.se), *roles.interval]
    if stray := [name for name in roles.percent if header_key(name) not in map(header_key, shares)]:
        raise DataError(f"percent= names {listed(stray)}, but takes some of {listed(shares)}.")
    if not roles.composite:
        if estimated and (sized or roles.family):
            raise DataError(
                "A row holds counts or an estimate. Leave out se= or interval=, or the rest."
            )
        _refuse_two_kinds(named, "The model has")
    elif ("events" in named) != sized or (estimated and "estimate" not in named):
        raise DataError(
            "events= goes with trials=, exposure= or expected_events=, and se= or interval= goes "
            "with estimate=. For percentages of known trials, use events= and percent=."
        )


def families_of(
    roles: Roles, columns: Mapping[str, pd.Series], strata: Labels
) -> tuple[Family, ...]:
    """Return each stratum's family."""
    by_argument, count = _columns_by_argument(roles), len(strata.values)
    if not roles.composite:
        return (_family(set(by_argument), roles.link, roles.family),) * count
    links = {}
    if isinstance(roles.link, dict):
        positions = positions_of(list(roles.link), strata.values, "indicator").tolist()
        links = dict(zip(positions, roles.link.values(), strict=True))
    filled = {
        argument: np.bincount(strata.codes + 1, ~no_value(columns[name]), count + 1)[1:] > 0
        for argument, name in by_argument.items()
    }
    if blank := [
        by_argument[each] for each in filled if "expected" in each and not filled[each].any()
    ]:
        raise DataError(
            f"Column {listed(blank)} is blank in every row. Fill it in, or do not name it."
        )
    families = []
    for at, label in enumerate(strata.values.tolist()):
        held = {argument for argument in filled if filled[argument][at]}
        _refuse_two_kinds(held, f"Indicator {label!r} has rows that fill")
        link = links.get(at) if isinstance(roles.link, dict) else roles.link
        if "events" in held or ("events" in filled and held.isdisjoint((*_ERRORS, "estimate"))):
            sizes = held.intersection(_SIZES) or set(filled).intersection(_SIZES)
            # One link for all is the estimates', if there are any.
            link = links.get(at) if "estimate" in filled else link
            families.append(_family(sizes, link, None, ("logit",)))
        else:
            families.append(_family({"estimate", *held.intersection(_ERRORS)}, link, None))
    return tuple(families)


def _columns_by_argument(roles: Roles) -> dict[str, str]:
    named = {name: getattr(roles, name) for name in (*_SIZES, "expected", "se", "estimate")}
    named["interval"] = roles.interval[-1] if roles.interval else None
    named["events"] = roles.outcome if roles.outcome != roles.estimate else None
    return {argument: name for argument, name in named.items() if name is not None}


def _refuse_two_kinds(held: set[str], subject: str) -> None:
    for first, second in _EITHER:
        if {first, second} <= held:
            raise DataError(f"{subject} both {first}= and {second}=. It takes one or the other.")


def _family(
    held: set[str],
    link: Any,
    family: str | None,
    binary_links: tuple[str, ...] = ("logit", "probit", "identity"),
) -> Family:
    if not held.isdisjoint((*_ERRORS, "estimate")):
        kind = ExactScore if held.isdisjoint(_ERRORS) else Estimate
        return kind(_link(link, ("identity", "log", "logit"), "an estimate"))
    if family is None and ("trials" in held or held.isdisjoint(_SIZES)):
        return family_for(_link(link, binary_links, "an outcome with no family=, exposure= or se="))
    _link(link, ("log",), "counts that are not out of trials=")
    if held.isdisjoint(_SIZES):
        return FAMILIES[str(family)]()
    if family is not None and FAMILIES[family].dispersion_name:
        raise DataError(
            f'family="{family}" takes a row for each patient, with no trials=, exposure= or '
            "expected_events=. Leave out family=, or put the exposure's log in the formula."
        )
    if "trials" in held:
        return Poisson()
    return Poisson(per="exposure" if "exposure" in held else "expected events")


def _link(link: Any, choices: tuple[str, ...], what: str) -> Any:
    """Return the stated link, or the first of the choices."""
    if link is not None and link not in choices:
        raise DataError(f"For {what}, link= must be one of {listed(choices)}, not {link!r}.")
    return link or choices[0]
