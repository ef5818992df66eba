"""Read estimates with their errors, and undo a publisher's shrinkage."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtr, ndtri

from bayesprov.arrays import Booleans, Floats
from bayesprov.columns.lookup import positions_of
from bayesprov.columns.values import numbers, several
from bayesprov.data.design import Design
from bayesprov.data.readings import Fault, Readings, without_signs
from bayesprov.data.roles import Roles
from bayesprov.errors import DataError
from bayesprov.families.family import Family
from bayesprov.messages import counted, listed, refuse, warn

_Z = ndtri(0.975)
_FEWEST = 10  # estimates from which a publisher's variance can be recovered
_LEAST_SHARE = 1e-3  # of the prior's precision; anything less is rounding error


def read_estimates(roles: Roles, columns: Mapping[str, pd.Series], family: Family) -> Readings:
    """Return the estimates and their SDs, both on the link's scale."""
    name = roles.estimate or roles.outcome
    unit = 100 if roles.is_percent(name) else 1  # an error is in its estimate's units

    def read(column: str) -> Floats:
        return numbers(without_signs(columns[column]) if unit == 100 else columns[column]) / unit

    stated = read(name)
    if family.is_share:
        remedy = f'If these are percentages, pass percent="{name}".' * (unit == 1)
        refuse(columns[name], stated > 1, f"is above {unit}", remedy or "Use another link=.")
    known = ~np.isnan(stated)
    gaps, faults = {}, {}
    with np.errstate(all="ignore"):  # what is not finite is refused below
        values, error = family.to_link(stated), np.zeros(len(stated))
        if not family.is_exact:
            se = read(roles.se) if roles.se else np.full(len(stated), np.nan)
            error = se / family.rate_slope(values)
            source, lacking = str(roles.se), np.isnan(se)
            if roles.interval:
                lower, upper = map(read, roles.interval)
                error = np.where(lacking, _from_interval(family, values, lower, upper), error)
                _warn_of_skew(name, family, stated, lower, upper)
                source, lacking = roles.interval[1], lacking & np.isnan(lower + upper)
                remedy = "Check that interval= names its lower and upper limits, in that order."
                outside = (stated < lower) | (stated > upper)
                faults[Fault(name, "is outside its interval", remedy)] = outside
            gaps = {source: known & lacking, name: ~known & ~lacking}
            remedy = "No estimate is certain. Give unrounded errors, or the counts."
            usable = lacking | ~np.isfinite(values) | ((error > 0) & np.isfinite(error))
            faults[Fault(source, "gives no error above 0", remedy)] = ~usable
    _refuse_extremes(columns[name], family, stated, values, error)
    remedy = "If that is a code for a missing value, blank it."
    faults[Fault(name, f"has no {family.link}", remedy)] = known & np.isnan(values)
    remarks = {
        ("cell", "with no estimate: imputed from the model alone."): ~known,
        ("score", "with no error: taken as exact."): known & family.is_exact,
    }
    error = np.where(known, error, 0.0)
    return Readings.of(values, 1.0 * known, error=error, gaps=gaps, faults=faults, remarks=remarks)


def unshrunken(design: Design, roles: Roles) -> tuple[Design, list[str]]:
    """Apply `shrunken=`, and refuse other estimates that have plainly been shrunken."""
    has_errors = np.bincount(design.stratum, design.error > 0, len(design.strata)) > 0
    chosen = _chosen(roles.shrunken, has_errors, design)
    if not has_errors.any():
        return design, []
    outcome, error, trials = design.outcome.copy(), design.error.copy(), design.trials.copy()
    suspects, slot = [], design.slot
    for each in np.unique(slot[error > 0]).tolist():
        rows, at = np.flatnonzero((slot == each) & (design.error > 0)), each % len(design.strata)
        values, errors = outcome[rows] - design.offset[rows], error[rows]
        if not chosen[at]:
            suspects += [design.strata[at]] * _is_underdispersed(values, errors)
            continue
        if len(rows) < _FEWEST:
            raise DataError(
                f"shrunken= needs the estimates of all the publisher's providers, and at least "
                f"{_FEWEST}, but {design.strata[at]!r} has {len(rows)}. Give the whole file."
            )
        variance = values.var() + np.mean(errors**2)
        precision, score = errors**-2 - 1 / variance, (values - values.mean()) / errors**2
        informs = precision > _LEAST_SHARE / variance
        precision = np.where(informs, precision, np.inf)
        outcome[rows] = informs * (design.offset[rows] + values.mean() + score / precision)
        error[rows], trials[rows] = precision**-0.5, informs
    if suspects:
        which = f" of {listed(dict.fromkeys(suspects))}" if roles.strata else ""
        problem = (
            f"The estimates{which} in {roles.estimate or roles.outcome!r} vary less than their own "
            "errors allow."
        )
        check = "that se= is not an SD between patients and that interval= is at 95%"
        if roles.shrunken is None:
            raise DataError(
                f"{problem} If the publisher has already shrunken them, as CMS does, pass "
                f"shrunken=True, or they would be shrunken twice. Otherwise check {check}. If "
                "they are raw and their errors are right, pass shrunken=False."
            )
        warn(f"{problem} They are taken as raw, so few providers will differ. Check {check}.")
    if not chosen.any():
        return design, []
    notes = ["The publisher's shrinkage was undone, so observed values are those that it implies."]
    if lost := int((trials != design.trials).sum()):
        notes.append(
            f"{counted(lost, 'shrunken estimate')} with no information: imputed from "
            "the model alone."
        )
    upper = np.where(design.error > 0, outcome, design.outcome_upper)
    return replace(design, outcome=outcome, outcome_upper=upper, error=error, trials=trials), notes


def _refuse_extremes(
    cells: pd.Series, family: Family, stated: Floats, values: Floats, error: Floats
) -> None:
    """No events, or only events, are real results. So no option leaves such rows out."""
    bias = "Leaving those rows out would remove the providers with no events, or only events."
    remedy = f"{bias} Give the counts, with trials= or expected_events=, or"
    refuse(cells, np.isinf(values), f"has no finite {family.link}", f"{remedy} use another link=.")
    if not family.is_exact:
        at_top = np.isin(stated, (1, 100)) & (error == 0) & (not family.by_ratio)
        remedy += " intervals that have some width. If 0 stands for a missing value, blank it."
        refuse(cells, at_top | ((stated == 0) & ~(error > 0)), "has no error above 0", remedy)


def _from_interval(family: Family, values: Floats, lower: Floats, upper: Floats) -> Floats:
    """Return the SD. A limit at the edge of the scale, such as 0 for a log, is passed over."""
    below, above = values - family.to_link(lower), family.to_link(upper) - values
    half = np.where(np.isfinite(above), above, below)
    return np.where(np.isfinite(below), (below + half) / 2, half) / _Z


def _warn_of_skew(name: str, family: Family, stated: Floats, lower: Floats, upper: Floats) -> None:
    """A ratio's interval reaches further up than down, and a normal's does not."""
    known = ~np.isnan(stated + lower + upper)
    skewed = (lower >= 0) & (upper - stated > 1.5 * (stated - lower))
    if not family.by_ratio and skewed.sum() > known.sum() / 2:
        warn(
            f"Most intervals of {name!r} reach much further up than down, so a normal fits them "
            'badly and favours low estimates. Use link="log" or link="logit", or give the counts.'
        )


def _chosen(shrunken: object, has_errors: Booleans, design: Design) -> Booleans:
    if shrunken is True:
        return has_errors
    chosen = np.zeros(len(has_errors), bool)
    chosen[positions_of(several(shrunken or None), pd.Index(design.strata), "indicator")] = True
    if wrong := [design.strata[at] for at in np.flatnonzero(chosen & ~has_errors)]:
        raise DataError(f"shrunken= names {listed(wrong)}, which has no estimates with errors.")
    return chosen


def _is_underdispersed(values: Floats, errors: Floats) -> bool:
    """Tell whether estimates vary far less than their errors alone would make them.

    Shrinkage shows most among the small providers, which then vary less than the large ones.
    """
    if len(values) < 3:
        return False
    distances = values - np.average(values, weights=errors**-2)

    def plainly_below(share: float, rows: Booleans) -> bool:
        squares, freedom = ((distances / errors)[rows] ** 2).sum(), rows.sum() - 1
        return bool(squares < share * freedom and chdtr(freedom, squares) < 1e-5)

    if plainly_below(0.5, errors > 0):
        return True
    # A rate's error also follows the rate itself, which says nothing of the provider's size.
    known = np.vander(distances, 2)
    smallness = np.log(errors) - known @ np.linalg.lstsq(known, np.log(errors))[0]
    small, large = smallness > np.quantile(smallness, 2 / 3), smallness < np.median(smallness)
    if min(small.sum(), large.sum()) < 3 or smallness[small].mean() < smallness[large].mean() + 0.2:
        return False
    narrower = np.mean(distances[small] ** 2) < np.mean(distances[large] ** 2)
    return bool(narrower) and plainly_below(0.65, small)
