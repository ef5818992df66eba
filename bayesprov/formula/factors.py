"""Read one factor of a formula from a table, as numbers or as categories."""

import re
from typing import Any

import numpy as np
import pandas as pd

from bayesprov import limits
from bayesprov.arrays import Integers
from bayesprov.columns.spelling import ZERO_PADDED, as_number, as_text, folded
from bayesprov.columns.values import categories, each_cell
from bayesprov.errors import DataError
from bayesprov.formula.expressions import (
    Category,
    Column,
    Columns,
    IsAmong,
    Learned,
    evaluate,
    walk,
)
from bayesprov.formula.terms import Factor
from bayesprov.messages import listed, refuse, warn

_FEW_CATEGORIES = 12
_MEASUREMENT = re.compile(r"[-(]?[$\u00a3\u00a5\u20ac]? ?-?\d[\d.,]*[-)]? ?(?P<unit>\D*)")


def learn_categories(
    factor: Factor, columns: Columns, learned: Learned, strata: str | None
) -> tuple[Integers, list[Any]] | None:
    """Return a factor's codes and its labels, the reference first, or None if it is numerical."""
    match factor.tree:
        case Category(_, reference):
            pass
        case Column(name) if name == strata or _holds_categories(columns[name]):
            reference = None
        case _:
            return None
    codes, index = categories(_cells(factor, columns, learned))
    labels = index.tolist()
    limits.check_categories(factor.name, len(labels), len(codes))
    if len(labels) == 1 and factor.columns != (strata,):
        warn(f"Covariate {factor.name!r} is always {labels[0]!r}, so it gets no coefficient.")
    if reference is None:
        return codes, labels
    (first,) = _positions([reference], labels)
    if first < 0:
        raise DataError(f"The reference in {factor.name} is not among {listed(labels, 10)}.")
    labels.insert(0, labels.pop(first))
    return np.where(codes == first, 0, codes + (codes < first)), labels


def warn_of_absent_labels(factor: Factor, columns: Columns) -> None:
    """Name the labels that a comparison asks for and no row has, which are mostly mistyped."""
    for node in walk(factor.tree):
        if isinstance(node, IsAmong):
            seen = categories(columns[node.column.name]).values.tolist()
            found = _positions(list(node.labels), seen)
            if absent := [label for label, at in zip(node.labels, found, strict=True) if at < 0]:
                warn(
                    f"{factor.name} names {listed(absent)}, which no row has. "
                    f"Column {node.column.name!r} holds {listed(seen, 10)}."
                )


def factor_values(
    factor: Factor, columns: Columns, learned: Learned, labels: list[Any] | None
) -> Any:
    """Return a factor's positions in `labels`, or its finite numbers if it has no labels."""
    if labels is None:
        return _numbers(factor, factor.tree, columns, learned)
    cells = _cells(factor, columns, learned)
    codes, seen = categories(cells)
    codes = _positions(seen.tolist(), labels)[codes]
    remedy = f"It knows {listed(labels, 10)}. Recode those rows or leave them out."
    refuse(cells, codes < 0, "has a category that the fit has not seen", remedy)
    return codes


def _holds_categories(cells: pd.Series) -> bool:
    """Tell words and codes from numbers kept as text, of which a few may be mistyped."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return cells.dtype.categories.dtype.kind != "b"
    if cells.dtype.kind in "biuf":
        return False
    if cells.dtype.kind in "mM":
        raise DataError(
            f"Covariate {cells.name!r} holds dates or durations. Turn it into a number, such as "
            f"days or years, or use C({cells.name}) for a few periods."
        )
    texts = set(map(as_text, cells.unique().tolist()))
    if np.isnan(each_cell(cells, as_number)).mean() > 0.5:
        # Many values that differ only in their number, such as $12 or 80 kg, are measurements.
        units = {match and match["unit"] for match in map(_MEASUREMENT.fullmatch, texts)}
        return len(texts) <= _FEW_CATEGORIES or len(units) > 1 or None in units
    padded = sorted(filter(ZERO_PADDED.match, texts))
    # Codes have one length. So have ages padded to 060, but they take many values.
    if padded and (len(set(map(len, texts))) > 1 or len(texts) > _FEW_CATEGORIES):
        raise DataError(
            f"Covariate {cells.name!r} has leading zeros in {listed(padded)}, so it may hold codes "
            f"or numbers. Write C({cells.name}) for categories or I({cells.name}) for numbers."
        )
    return bool(padded)


def _cells(factor: Factor, columns: Columns, learned: Learned) -> pd.Series:
    tree = factor.tree.argument if isinstance(factor.tree, Category) else factor.tree
    if isinstance(tree, Column):
        return columns[tree.name]
    index = columns[factor.columns[0]].index
    return pd.Series(_numbers(factor, tree, columns, learned), index=index, name=factor.name)


def _numbers(factor: Factor, tree: Any, columns: Columns, learned: Learned) -> Any:
    source = columns[factor.columns[0]]
    if isinstance(tree, Column) and source.dtype.kind in "biuf":
        values = source.to_numpy()  # a view, so that the matrix is the only copy
    else:
        values = evaluate(tree, columns, learned)
    if values.ndim == 1:
        remedy = "Correct those rows, or use another transform, such as log1p for counts."
        refuse(source, ~np.isfinite(values), f"gives no finite value of {factor.name}", remedy)
    return values


def _positions(values: list[Any], labels: list[Any]) -> Integers:
    position = {folded(label): at for at, label in enumerate(labels)}
    return np.array([position.get(folded(value), -1) for value in values])
