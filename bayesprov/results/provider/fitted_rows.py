"""Find the rows that a fit was made from: in its model, or in data that are passed again."""

from dataclasses import replace

import numpy as np

from bayesprov.data.design import Design
from bayesprov.data.encoding import encode_as
from bayesprov.data.traits import column_totals
from bayesprov.errors import DataError
from bayesprov.io.reading import Table
from bayesprov.results.mixed_fit import MixedFit


def fitted_design(fit: MixedFit, data: Table | None) -> Design:
    if data is None:
        if fit.model is None:
            raise DataError(
                "This needs the patients' rows, which a saved fit does not hold. "
                "Pass the table that was fitted as data=."
            )
        return fit.model.encoded.design
    design = encode_as(data, fit.about.roles).design
    if difference := _difference(fit, design):
        raise DataError(
            f"These are not the data that were fitted: the {difference} differ. "
            "Pass the same rows, in any order, with any pandas Categorical as it was."
        )
    return design


def of_period(design: Design, position: int | None) -> Design:
    """Return one period's rows, as a design that has no periods."""
    if position is None:
        return design
    return replace(
        design.with_rows(design.slot // len(design.strata) == position),
        period=None,
        periods=(),
        times=(),
    )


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
