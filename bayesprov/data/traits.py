"""Covariates that describe providers. They move the shrinkage target, and not the expected rate.

A trait is stated (George et al. 2017), or is a provider's mean of a patient covariate (Mundlak).
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesprov import limits
from bayesprov.arrays import Floats
from bayesprov.data.design import Design, EffectTerm
from bayesprov.data.keys import one_each
from bayesprov.data.roles import Roles
from bayesprov.errors import DataError
from bayesprov.formula.covariates import Covariates, formula_columns
from bayesprov.formula.terms import terms_of
from bayesprov.messages import listed

type Mundlak = bool | str | Sequence[str]

_FIRST_LOOK = 2000  # rows; enough to see that most patient covariates vary within providers


def with_traits(design: Design, covariates: Covariates, roles: Roles) -> tuple[Design, list[str]]:
    """Hand each level the design's terms that are its traits, and add any providers' means."""
    stated = [] if roles.traits is None else _columns_by_group(f"y ~ {roles.traits}")
    terms: dict[str, list[str]] = {level.name: [] for level in design.levels}
    notes = []
    for group in stated:
        level = _level_of(design, covariates.groups.get(group, ()))
        terms[_checked(group, level, design).name] += covariates.groups[group]
    for group, columns in covariates.groups.items():
        if group not in stated and (level := _level_of(design, columns)):
            notes.append(
                f"{group} is constant within each {level.name} and counts as case mix, so nobody "
                f"is judged on it. If it describes the {level.name}, not its patients, use traits=."
            )
    if roles.mundlak is not False:
        design = _with_means(design, _split_columns(design, covariates, roles), terms)
    notes += [
        f"Each {name} is shrunk towards a target set by {listed(own)}, which expected rates "
        "leave out. Effects, SDs and correlations are those around the target."
        for name, own in terms.items()
        if own
    ]
    if roles.composite and design.terms:
        return _with_slopes_by_stratum(design), notes
    levels = tuple(replace(level, trait_terms=tuple(terms[level.name])) for level in design.levels)
    return replace(design, levels=levels), notes


def column_totals(design: Design) -> list[float]:
    """Return totals by which the covariates and the offset can be recognised again."""
    return [float(design.trials @ np.abs(each)) for each in (design.offset, *design.covariates.T)]


def _with_slopes_by_stratum(design: Design) -> Design:
    """Move a composite's covariates, all of which are traits, from its rows to its providers."""
    (level,) = design.levels
    values = np.empty((level.size, len(design.terms)))
    values[level.unit] = design.covariates
    if constant := [design.terms[at] for at in np.flatnonzero(np.ptp(values, axis=0) == 0)]:
        raise DataError(
            f"The trait {listed(constant)} is the same for every provider. Leave it out."
        )
    level = replace(level, traits=pd.DataFrame(values, columns=list(design.terms)))
    return replace(design, levels=(level,), covariates=design.covariates[:, :0].copy("F"), terms=())


def _columns_by_group(formula: str) -> dict[str, set[str]]:
    return {
        ":".join(factor.name for factor in term): {c for factor in term for c in factor.columns}
        for term in terms_of(formula)
    }


def _checked(group: str, level: EffectTerm | None, design: Design) -> EffectTerm:
    if level is None:
        innermost = design.levels[-1].name
        raise DataError(
            f"The trait {group!r} must have one value for each {innermost}, in every stratum and "
            f"period, but it varies within some. Use the {innermost}'s total or mean."
        )
    if level.fixed:
        raise DataError(
            f"The trait {group!r} describes each {level.name}, whose effects are fixed and so are "
            "not shrunk towards anything. Leave out the trait, or fixed=."
        )
    return level


def _is_constant(values: Floats, level: EffectTerm) -> bool:
    for rows in (slice(_FIRST_LOOK), slice(None)):
        unit, own = level.unit[rows], values[rows]
        if not np.allclose(one_each(unit, own)[unit], own, rtol=1e-12, atol=1e-12):
            return False
    return True


def _level_of(design: Design, terms: Sequence[str]) -> EffectTerm | None:
    """Return the outermost level within whose units these terms are all constant."""
    columns = [design.covariates[:, design.terms.index(term)] for term in terms]
    for level in design.levels:
        if columns and all(_is_constant(values, level) for values in columns):
            return level
    return None


def _split_columns(design: Design, covariates: Covariates, roles: Roles) -> dict[str, Floats]:
    """Return the patient covariates to split, among them the dummies of the strata."""
    strata, mundlak = roles.strata, roles.mundlak
    known = list(dict.fromkeys([*formula_columns(roles.formula), *([strata] if strata else [])]))
    names = known if mundlak is True else [mundlak] if isinstance(mundlak, str) else mundlak
    if not isinstance(names, list | tuple) or any(name not in known for name in names):
        raise DataError(f"`mundlak` must be True, False or some of {known}, not {mundlak!r}.")
    columns = {
        term: design.covariates[:, design.terms.index(term)]
        for group, used in _columns_by_group(roles.formula).items()
        if used.intersection(names)
        for term in covariates.groups.get(group, ())
    }
    if strata in names:
        for at, label in list(enumerate(design.strata))[1:]:
            columns[f"{strata}[{label}]"] = (design.stratum == at).astype(float)
    return columns


def _with_means(design: Design, columns: dict[str, Floats], terms: dict[str, list[str]]) -> Design:
    """Add the providers' means of some columns as covariates, and their names to `terms`."""
    added = {
        f"{level.name} mean of {name}": (level, means)
        for name, values in columns.items()
        for level, means in _means(design, values)
        if not level.fixed and np.ptp(means) > 1e-9 * np.ptp(values)
    }
    if not added:
        raise DataError(
            "`mundlak` finds nothing to split: no covariate varies both within and between the "
            "providers that have random effects. Leave it out."
        )
    shape = (len(design.outcome), len(design.terms) + len(added))
    limits.check_terms(shape[1])
    limits.check_memory(16 * shape[0] * shape[1], "The providers' means", "Name fewer in mundlak=.")
    matrix = np.empty(shape, order="F")
    matrix[:, : len(design.terms)] = design.covariates
    for target, (name, (level, means)) in zip(
        matrix.T[len(design.terms) :], added.items(), strict=True
    ):
        target[:] = means[level.unit]
        terms[level.name].append(name)
    return replace(design, covariates=matrix, terms=(*design.terms, *added))


def _means(design: Design, values: Floats) -> Iterator[tuple[EffectTerm, Floats]]:
    """Yield each level's means of what the earlier levels leave, while it varies within units.

    So a hospital's mix of patients is put down to the hospital, and not to each of its doctors.
    """
    left = values - design.trials @ values / design.trials.sum()
    for level in design.levels:
        if _is_constant(values, level):
            return
        cases = np.bincount(level.unit, design.trials)
        means = np.bincount(level.unit, design.trials * left) / np.where(cases > 0, cases, 1)
        left = left - means[level.unit]
        yield level, means
