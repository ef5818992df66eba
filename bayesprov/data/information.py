"""Find the terms and the levels about which the data say little or nothing."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.arrays import Floats, Integers
from bayesprov.data.design import Design
from bayesprov.data.roles import Roles
from bayesprov.errors import DataError
from bayesprov.messages import counted, listed, warn

_CHUNK = 8192


def refuse_constant_outcome(design: Design, roles: Roles) -> None:
    """Refuse an outcome on which all providers are alike."""
    present = design.trials > 0
    if not present.any():
        raise DataError(f"Every count in {roles.outcome!r} is hidden, missing or out of no cases.")
    for at, family in enumerate(design.families):
        if family.is_exact:
            _refuse_constant_score(design, at)
    family, *others = set(design.families)
    least, most, size, error = design.observed if present.all() else design.observed.take(present)
    if others or error.any():
        return
    if family.is_count or roles.trials:
        only_events = (family.is_share or not family.is_count) and (least == size).all()
        constant = only_events or not most.any()
        state = "only events" if most.any() else "no events"
    else:
        constant, state = np.ptp(least) == 0, f"the one value {least[0]:g}"
    if constant:
        raise DataError(
            f"The outcome {roles.outcome!r} has {state} in its {counted(len(present), 'row')}, so "
            "there is nothing to compare. Check the column, and how the rows were selected."
        )


def _refuse_constant_score(design: Design, stratum: int) -> None:
    """With no error to absorb it, a score that never varies leaves no proper posterior."""
    rows = (design.stratum == stratum) & (design.trials > 0)
    values, name = pd.Series(design.outcome[rows]), listed([design.strata[stratum]])
    if values.nunique() == 1:
        raise DataError(
            f"Indicator {name} has one value for all providers, so there is nothing to compare. "
            "Remove those rows."
        )
    by_provider = values.groupby(design.levels[0].unit[rows])
    if by_provider.size().max() > 1 and by_provider.nunique().max() == 1:
        raise DataError(
            f"Indicator {name} is exact, and no provider's value changes between periods. If it "
            "describes the providers, make it a column and name it in traits=. Otherwise keep its "
            "rows of one period."
        )


def check_replication(design: Design) -> None:
    """Refuse or warn of effects that each belong to a single case.

    Such an effect is one more residual. Correlations between strata do not help: the likelihood
    sees only the sum of the effects' covariance and the residual variance.
    """
    family = design.families[0]
    for level in design.levels[::-1] if family.has_cases else ():
        if design.trials.sum() > level.size * len(design.strata):  # more cases than cells
            continue
        cell = level.unit.astype(np.int64) * len(design.strata) + design.stratum
        if np.bincount(cell, design.trials).max() > 1:
            continue
        within = " in a stratum" if len(design.strata) > 1 else ""
        problem = f"No {level.name!r} has more than one case{within}, so"
        remedy = (
            "Give a row for each patient, counts with trials=, exposure= or expected_events=, or "
            "estimates with se= or interval=. Or leave this level out."
        )
        if family.is_quadratic:
            raise DataError(f"{problem} its effects cannot be told from the residuals. {remedy}")
        return warn(
            f"{problem} its effects rest on the prior, and they inflate the coefficients. {remedy}"
        )


def warn_of_collinearity(design: Design) -> None:
    """Name the columns that are constant, or sums of others and the intercepts."""
    if not design.terms:
        return
    rows = np.flatnonzero(design.trials > 0)
    # Columns that are independent in a sample of the rows are independent in all of them.
    stride = len(rows) // max(_CHUNK, 20 * len(design.terms))
    if stride > 1 and not any(_dependent_terms(design, rows[::stride])):
        return
    constant, collinear = _dependent_terms(design, rows)
    if constant:
        within = " within each stratum" if len(design.strata) > 1 else ""
        warn(
            f"These covariates are constant{within}, so the data say nothing about their "
            f"coefficients: {listed(constant, 10)}. Leave them out."
        )
    if collinear:
        warn(
            f"These covariates are collinear, so only the prior separates their coefficients: "
            f"{listed(collinear, 10)}. Leave one of them out."
        )


def warn_of_separation(
    design: Design, groupings: Mapping[str, tuple[Integers, Sequence[Any]]]
) -> None:
    """Name the categories, and the sides of 0/1 columns, that have no events or only events."""
    counts, shares = np.array([(f.is_count, f.is_count and f.is_share) for f in design.families]).T
    if not counts.any():
        return
    possible = {
        "no events": np.where(counts[design.stratum], design.outcome_upper, design.trials),
        "only events": design.trials - shares[design.stratum] * design.outcome,
    }
    dummies = {f"{name}[T.{label}]" for name, (_, labels) in groupings.items() for label in labels}
    for problem, weights in possible.items():
        found = []
        suspects = [pair for pair in _suspects(design, weights) if pair[0] not in dummies]
        for name, (codes, labels) in [*groupings.items(), *suspects]:
            never = np.flatnonzero(np.bincount(codes, weights, len(labels)) == 0)
            if len(never):
                cases = np.bincount(codes, design.trials, len(labels))
                found += [f"{name} = {labels[at]}" for at in never.tolist() if cases[at]]
        if found:
            warn(
                f"These categories have {problem}, so their estimates rest on the prior: "
                f"{listed(found, 10)}. Consider merging them with others."
            )


def _suspects(design: Design, weights: Floats) -> Iterator[tuple[str, tuple[Integers, list[int]]]]:
    """Yield the 0/1 columns that have all the weight on one side."""
    totals = weights @ design.covariates
    for at in np.flatnonzero((totals == 0) | (totals == weights.sum())):
        values = design.covariates[:, at]
        if ((values == 0) | (values == 1)).all():
            yield design.terms[at], (values.astype(np.intp), [0, 1])


def _dependent_terms(design: Design, rows: Integers) -> tuple[list[str], list[str]]:
    """Return the constant and the collinear terms, from the Gram matrix within strata."""
    gram = np.zeros((len(design.terms),) * 2)
    for stratum in range(len(design.strata)):
        members = rows[design.stratum[rows] == stratum]
        # Differences from one member sweep out the intercept, and are exactly 0 for a constant.
        for start in range(0, len(members), _CHUNK):
            chunk = design.covariates[members[start : start + _CHUNK]]
            chunk -= design.covariates[members[0]]
            gram += chunk.T @ chunk
    terms = np.array(design.terms)
    varies = gram.diagonal() > 0
    scale = np.sqrt(gram.diagonal()[varies])
    sizes, directions = np.linalg.eigh(gram[np.ix_(varies, varies)] / np.outer(scale, scale))
    involved = (directions[:, sizes < 1e-11] ** 2).sum(axis=1) > 1e-8
    return terms[~varies].tolist(), terms[varies][involved].tolist()
