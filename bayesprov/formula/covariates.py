"""Turn a formula and a table into a matrix of covariates, for the fit and for new data alike.

formulaic expands the terms and computes `poly`, but does not build the matrix. At a million rows
it takes 11 times the CPU time and 2.2 times the memory of `_filled` (0.38 s and 406 MB against
0.03 s and 185 MB, for 23 columns). Asking it only which columns a term has takes more code than
`_codings`, and it codes `a:b:c` without its margins in another way, so saved fits would not load.
"""

import copy
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesprov import limits
from bayesprov.arrays import Floats
from bayesprov.columns.values import column, missing_mask
from bayesprov.errors import DataError
from bayesprov.formula.expressions import Category, Column, Columns, Learned, Transform, walk
from bayesprov.formula.factors import factor_values, learn_categories, warn_of_absent_labels
from bayesprov.formula.terms import Factor, Term, outcome_of, terms_of
from bayesprov.formula.transforms import LEARNERS
from bayesprov.messages import refuse

# A matrix column is a product of parts: a factor's name, and which category or basis column.
type Part = tuple[str, int | None]


def outcome_column(formula: str) -> str:
    """Return the name of the outcome's column."""
    return outcome_of(formula)


def formula_columns(formula: str) -> tuple[str, ...]:
    """Check a formula and return the columns on its right, in order and each once."""
    return _columns_of(terms_of(formula))


@dataclass(frozen=True, eq=False)
class Covariates:
    """How a formula's columns become the matrix of a fit.

    Attributes
    ----------
    terms
        The names of the matrix's columns. There is no intercept among them.
    columns
        The data columns that the matrix is made from.
    groups
        The matrix columns of each term of the formula.
    categories
        The labels of each categorical factor, the reference first.
    learned
        The means, SDs and rounded knots that transforms took from the training data.
    """

    formula: str
    strata: str | None
    categories: dict[str, list[Any]] = field(repr=False)
    learned: Learned = field(repr=False)
    terms: tuple[str, ...]
    columns: tuple[str, ...]
    groups: dict[str, tuple[str, ...]] = field(repr=False)
    _parts: tuple[tuple[Part, ...], ...] = field(repr=False)

    @classmethod
    def learn(
        cls, formula: str, columns: Columns, rows: int, strata: str | None = None
    ) -> tuple[Self, Floats, dict[str, Any]]:
        """Learn from complete columns. Return the result, its matrix and each factor's values."""
        categories: dict[str, list[Any]] = {}
        learned: Learned = {}
        values = {}
        for factor in _factors_of(_adjusting_terms(formula, strata)):
            warn_of_absent_labels(factor, columns)
            if found := learn_categories(factor, columns, learned, strata):
                values[factor.name], categories[factor.name] = found
            else:
                values[factor.name] = factor_values(factor, columns, learned, None)
        covariates = cls._laid_out(formula, strata, categories, learned)
        return covariates, covariates._filled(values, rows), values

    def matrix(self, frame: pd.DataFrame) -> Floats:
        """Return the rows-by-terms matrix of new data, read as the training data were.

        A missing value, or a category that the fit has not seen, is a `DataError`.
        """
        columns = {name: column(frame, name) for name in self.columns}
        for cells in columns.values():
            refuse(cells, missing_mask(cells), "is missing", "Fill it in or leave those rows out.")
        if len(frame) == 0:
            return np.empty((0, len(self.terms)), order="F")
        values = {
            factor.name: factor_values(
                factor, columns, self.learned, self.categories.get(factor.name)
            )
            for factor in _factors_of(_adjusting_terms(self.formula, self.strata))
        }
        return self._filled(values, len(frame))

    def to_json(self) -> dict[str, Any]:
        """Return plain values for `json.dumps`. No patient's values are among them."""
        kept = ("formula", "strata", "categories", "learned")
        state = {name: copy.deepcopy(getattr(self, name)) for name in kept}
        return state | {"terms": list(self.terms)}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        """Rebuild what `to_json` gave. The formula is checked again, and no code is run."""
        try:
            categories = {name: list(labels) for name, labels in saved["categories"].items()}
            learned = copy.deepcopy(saved["learned"])
            covariates = cls._laid_out(saved["formula"], saved["strata"], categories, learned)
            if list(covariates.terms) != list(saved["terms"]):
                raise ValueError("the terms do not follow from the formula")
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise DataError(f"The saved covariates are damaged: {error}") from error
        return covariates

    @classmethod
    def _laid_out(
        cls, formula: str, strata: str | None, categories: dict[str, list[Any]], learned: Learned
    ) -> Self:
        terms = _adjusting_terms(formula, strata)
        factors = _factors_of(terms)
        widths = {factor: _basis_width(factor, learned) for factor in factors}
        # The intercepts already span the constant and the strata.
        spanned: set[frozenset[Factor]] = {frozenset()}
        for factor in factors:
            bare = factor.tree.argument if isinstance(factor.tree, Category) else factor.tree
            if strata is not None and bare == Column(strata):
                spanned.add(frozenset([factor]))

        def choices(factor: Factor, every_category: bool) -> list[tuple[str, Part]]:
            name = factor.name
            if name in categories:
                prefix, start = ("", 0) if every_category else ("T.", 1)
                numbered = list(enumerate(categories[name]))[start:]
                return [(f"{name}[{prefix}{label}]", (name, at)) for at, label in numbered]
            if widths[factor]:
                return [(f"{name}[{at + 1}]", (name, at)) for at in range(widths[factor])]
            return [(name, (name, None))]

        groups, parts = {}, list[tuple[Part, ...]]()
        for term in terms:
            names = []
            for coding in _codings(term, categories, spanned):
                options = [choices(factor, every) for factor, every in coding]
                limits.check_terms(len(parts) + math.prod(map(len, options)))
                for chosen in itertools.product(*options):
                    names.append(":".join(name for name, _ in chosen))
                    parts.append(tuple(part for _, part in chosen))
            groups[":".join(factor.name for factor in term)] = tuple(names)
        every_name = tuple(itertools.chain(*groups.values()))
        columns = _columns_of(terms)
        return cls(formula, strata, categories, learned, every_name, columns, groups, tuple(parts))

    def _filled(self, values: dict[str, Any], rows: int) -> Floats:
        """Write each column straight into the one matrix."""
        limits.check_memory(
            2 * 8 * rows * len(self.terms),  # a fit keeps a standardised copy
            f"A matrix of {rows:,} rows by {len(self.terms):,} terms",
            "Use fewer categories or interactions.",
        )

        def part_values(name: str, at: int | None) -> Any:
            if at is None:
                return values[name]
            return values[name] == at if name in self.categories else values[name][:, at]

        matrix = np.empty((rows, len(self.terms)), order="F")
        for target, (first, *others) in zip(matrix.T, self._parts, strict=True):
            target[:] = part_values(*first)
            for part in others:
                target *= part_values(*part)
        return matrix


def _adjusting_terms(formula: str, strata: str | None) -> tuple[Term, ...]:
    """Return the terms that the strata's intercepts do not already account for."""
    return tuple(term for term in terms_of(formula) if _columns_of((term,)) != (strata,))


def _factors_of(terms: tuple[Term, ...]) -> tuple[Factor, ...]:
    return tuple(dict.fromkeys(itertools.chain(*terms)))


def _columns_of(terms: tuple[Term, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for factor in _factors_of(terms) for name in factor.columns))


def _basis_width(factor: Factor, learned: Learned) -> int:
    """Return a basis's columns, or 0 for a single column. Trying each transform also checks it."""
    shapes = [
        LEARNERS[node.function].apply(np.zeros(1), **learned[node.text]).shape
        for node in walk(factor.tree)
        if isinstance(node, Transform)
    ]
    return shapes[0][1] if shapes and len(shapes[0]) == 2 else 0


def _codings(
    term: Term, categories: Mapping[str, Any], spanned: set[frozenset[Factor]]
) -> Iterator[list[tuple[Factor, bool]]]:
    """Yield the blocks of columns that a term adds to `spanned`, as patsy does.

    A block lists its factors, each with whether its reference category gets a column too. That
    happens when the term without that factor is not in the model: `age:sex` alone has two slopes.
    """
    categorical = [factor for factor in term if factor.name in categories]
    numerical = frozenset(term).difference(categorical)
    blocks: list[dict[Factor, bool]] = []
    for size in range(len(categorical) + 1):
        for subset in itertools.combinations(categorical, size):
            if numerical.union(subset) in spanned:
                continue
            spanned.add(numerical.union(subset))
            block = dict.fromkeys(subset, False)
            # Contrasts of a factor, together with the same block without it, are all its dummies.
            for factor in subset:
                without = {other: every for other, every in block.items() if other != factor}
                if without in blocks:
                    blocks.remove(without)
                    block[factor] = True
            blocks.append(block)
    for block in blocks:
        yield [(f, block.get(f, False)) for f in term if f in block or f in numerical]
