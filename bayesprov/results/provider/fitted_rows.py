"""Find the rows that a fit was made from: in its model, or in data that are passed again."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.columns.values import binary, categories, column
from bayesprov.data.design import Design
from bayesprov.data.encoding import encode_as
from bayesprov.data.traits import column_totals
from bayesprov.errors import DataError
from bayesprov.io.reading import Table, as_frame
from bayesprov.results.mixed_fit import MixedFit


def fitted_design(fit: MixedFit, data: Table | None) -> Design:
    if data is None:
        if fit.model is None:
            raise DataError(
                "This needs the patients' rows, which a saved fit does not hold. "
                "Pass the table that was fitted as data=."
            )
        return fit.model.encoded.design
    roles = fit.about.roles
    if fit.about.saved_format == 1 and roles.event is not None:
        # It took every other label for no event, and kept no list of them.
        data = as_frame(data, roles.ids, roles.columns())
        roles = replace(roles, no_event=_other_labels(column(data, roles.outcome), roles.event))
    design = encode_as(data, roles).design
    if difference := _difference(fit, design):
        raise DataError(
            f"These are not the data that were fitted: the {difference} differ. "
            "Pass the same rows, in any order, with any pandas Categorical as it was."
        )
    return design


def _other_labels(cells: pd.Series, event: Any) -> list[Any]:
    kinds = categories(cells).values.tolist()
    pairs = {kind: pd.Series([event, kind], dtype=object) for kind in kinds}
    return [kind for kind, pair in pairs.items() if binary(pair, event)[1] == 0]


def of_period(design: Design, position: int | None) -> Design:
    """Return one period's rows, as a design that has no periods."""
    if position is None:
        return design
    rows = design.with_rows(np.equal(design.slot // len(design.strata), position))
    return replace(rows, period=None, periods=(), times=())


def _difference(fit: MixedFit, design: Design) -> str | None:
    level = design.levels[-1]
    if not np.array_equal(level.labels.astype(str), fit.ids().astype(str)):
        return "providers"
    if [str(label) for label in design.strata] != fit.strata.astype(str).tolist():
        return "strata"
    if list(design.terms) != list(np.asarray(fit.idata["population"].coords.get("term", []))):
        return "covariates' categories"
    for name, values in zip(("cases", "events"), design.totals(level), strict=True):
        fitted = fit.idata["providers"][f"{name}_{level.name}"]
        if values.shape != fitted.shape or not np.allclose(values, fitted, 1e-9, equal_nan=True):
            return f"providers' {name}"
    totals, before = column_totals(design), fit.about.column_totals
    if len(totals) != len(before) or not np.allclose(totals, before, rtol=1e-6, atol=0):
        return "covariates or expected values"
    return None
