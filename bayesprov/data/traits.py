"""Covariates that describe providers: they move the shrinkage target, and excuse nobody.

A trait is stated (George et al. 2017), or is a provider's mean of a patient covariate (Mundlak).
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayesprov import limits
from bayesprov.arrays import Floats, Integers
from bayesprov.data.design import Design
from bayesprov.data.encoding import Encoded, encode
from bayesprov.errors import DataError
from bayesprov.formula.covariates import formula_columns
from bayesprov.formula.terms import terms_of
from bayesprov.io.reading import Table
from bayesprov.messages import listed

type TraitTerms = dict[str, list[str]]  # the design's terms that are traits, by level
type Mundlak = bool | str | Sequence[str]

_FIRST_LOOK = 2000  # rows; enough to see that most patient covariates vary within providers


def encode_providers(
    data: Table,
    formula: str,
    *,
    fixed: Sequence[str],
    traits: str | None,
    mundlak: Mundlak,
    **options: Any,
) -> Encoded:
    """Encode as `encode` does with these options, and add the traits as further terms."""
    encoded = encode(data, _with_traits(formula, traits), **options)
    design, groups = encoded.design, encoded.covariates.groups
    nesting = _Nesting(design)
    stated = [] if traits is None else _columns_by_group(f"y ~ {traits}")
    trait_terms: TraitTerms = {}
    notes = []
    for group in stated:
        level = nesting.level_of(groups.get(group, ()))
        _check_trait(group, level, design, fixed)
        trait_terms.setdefault(str(level), []).extend(groups[group])
    for group, terms in groups.items():
        if group not in stated and (level := nesting.level_of(terms)):
            notes.append(
                f"{group} is constant within each {level} and counts as case mix, so nobody is "
                f"judged on it. If it describes the {level}, not its patients, use traits=."
            )
    if mundlak is not False:
        split = _split_columns(encoded, formula, mundlak)
        design, means = _with_means(design, nesting, split, len(fixed))
        trait_terms = {name: trait_terms.get(name, []) + terms for name, terms in means.items()}
    trait_terms = {level: terms for level, terms in trait_terms.items() if terms}
    notes += [
        f"Each {level} is shrunk towards a target set by {listed(terms)}, which expected rates "
        "leave out. Effects, SDs and correlations are those around the target."
        for level, terms in trait_terms.items()
    ]
    levels = tuple(
        replace(
            level, fixed=level.name in fixed, trait_terms=tuple(trait_terms.get(level.name, ()))
        )
        for level in design.levels
    )
    roles = replace(
        encoded.roles, formula=formula, fixed=tuple(fixed), traits=traits, mundlak=mundlak
    )
    design = replace(design, levels=levels)
    return replace(encoded, design=design, notes=(*encoded.notes, *notes), roles=roles)


def column_totals(design: Design) -> list[float]:
    """Return totals by which the covariates and the offset can be recognised again."""
    return [
        float(design.trials @ np.abs(values)) for values in (design.offset, *design.covariates.T)
    ]


def _with_traits(formula: str, traits: str | None) -> str:
    if traits is None:
        return formula
    if not isinstance(traits, str) or "~" in traits or not traits.strip():
        raise DataError(f'`traits` reads like "log(volume) + teaching", not {traits!r}.')
    if shared := [c for c in formula_columns(f"y ~ {traits}") if c in formula_columns(formula)]:
        raise DataError(
            f"{listed(shared)} cannot be both in the formula, where it excuses a provider, and in "
            "`traits`, where it does not. Choose one."
        )
    return f"{formula} + ({traits})"


def _columns_by_group(formula: str) -> dict[str, set[str]]:
    return {
        ":".join(factor.name for factor in term): {c for factor in term for c in factor.columns}
        for term in terms_of(formula)
    }


def _check_trait(group: str, level: str | None, design: Design, fixed: Sequence[str]) -> None:
    if level is None:
        innermost = design.levels[-1].name
        raise DataError(
            f"The trait {group!r} must have one value for each {innermost}, in every stratum, but "
            f"it varies within some. Use the {innermost}'s total or mean, or put it in the formula."
        )
    if level in fixed:
        raise DataError(
            f"The trait {group!r} describes each {level}, whose effects are fixed and so are not "
            "shrunk towards anything. Leave out the trait, or fixed=."
        )


class _Nesting:
    """Finds the level that a column describes."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.unit = [design.unit_at(depth) for depth in range(len(design.levels))]

    def is_constant(self, values: Floats, depth: int) -> bool:
        some = np.empty(self.design.levels[depth].size)
        for rows in (slice(_FIRST_LOOK), slice(None)):
            unit = self.unit[depth][rows]
            some[unit] = values[rows]
            if not np.allclose(some[unit], values[rows], rtol=1e-12, atol=1e-12):
                return False
        return True

    def level_of(self, terms: Sequence[str]) -> str | None:
        """Return the outermost level within whose units these terms are all constant."""
        columns = [self.design.covariates[:, self.design.terms.index(term)] for term in terms]
        for depth, level in enumerate(self.design.levels):
            if columns and all(self.is_constant(values, depth) for values in columns):
                return level.name
        return None


def _split_columns(encoded: Encoded, formula: str, mundlak: Mundlak) -> dict[str, Floats]:
    """Return the patient covariates to split, among them the dummies of the strata."""
    design, strata = encoded.design, encoded.covariates.strata
    known = list(dict.fromkeys([*formula_columns(formula), *([] if strata is None else [strata])]))
    names = known if mundlak is True else [mundlak] if isinstance(mundlak, str) else mundlak
    if not isinstance(names, list | tuple) or any(name not in known for name in names):
        raise DataError(f"`mundlak` must be True, False or some of {known}, not {mundlak!r}.")
    columns = {
        term: design.covariates[:, design.terms.index(term)]
        for group, used in _columns_by_group(formula).items()
        if used.intersection(names)
        for term in encoded.covariates.groups.get(group, ())
    }
    if strata in names:
        for at, label in list(enumerate(design.strata))[1:]:
            columns[f"{strata}[{label}]"] = (design.stratum == at).astype(float)
    return columns


def _with_means(
    design: Design, nesting: _Nesting, columns: dict[str, Floats], fixed_levels: int
) -> tuple[Design, TraitTerms]:
    added: list[tuple[str, Floats, Integers]] = []
    terms: TraitTerms = {level.name: [] for level in design.levels}
    for name, values in columns.items():
        for depth, means in enumerate(_nested_means(design, nesting, values)):
            level = design.levels[depth].name
            if depth >= fixed_levels and np.ptp(means) > 1e-9 * np.ptp(values):
                terms[level].append(f"{level} mean of {name}")
                added.append((terms[level][-1], means, nesting.unit[depth]))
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
    for target, (_, means, unit) in zip(matrix.T[len(design.terms) :], added, strict=True):
        target[:] = means[unit]
    matrix.flags.writeable = False
    names = (*design.terms, *(name for name, _, _ in added))
    return replace(design, covariates=matrix, terms=names), terms


def _nested_means(design: Design, nesting: _Nesting, values: Floats) -> Iterator[Floats]:
    """Yield each level's means less its parents', for as long as the values vary within units.

    So a hospital's mix of patients is put down to the hospital, and not to each of its doctors.
    """
    above = np.array([design.trials @ values / design.trials.sum()])
    for depth, (level, unit) in enumerate(zip(design.levels, nesting.unit, strict=True)):
        if nesting.is_constant(values, depth):
            return
        inherited = above[level.parent]
        cases = np.bincount(unit, design.trials)
        excess = np.bincount(unit, design.trials * (values - inherited[unit])) / np.maximum(
            cases, 1
        )
        above = inherited + excess
        yield excess
