"""Refuse a table or a fit that a figure is not made for."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from bayesprov.errors import DataError
from bayesprov.messages import listed


def require_table(table: Any, columns: Sequence[str], source: str) -> None:
    """Check that a table has rows, and the columns of the one that `source` returns."""
    if not isinstance(table, pd.DataFrame):
        raise DataError(f"Pass the table from {source}, not a {type(table).__name__}.")
    if absent := [name for name in columns if name not in table]:
        raise DataError(f"Pass the table from {source}. This one lacks {listed(absent)}.")
    if table.empty:
        raise DataError(f"Pass the table from {source}. This one has no rows.")


def require_fit(fit: Any, *models: str) -> None:
    """Check that this is the fit of one of these models, or a published view of one."""
    if not (hasattr(fit, "converged") and fit.about.model in models):
        needed = " or a ".join(models)
        raise DataError(f"This figure needs the fit of a {needed}, not {type(fit).__name__}.")
