"""Find the rows that a fit was made from: in its model, or in data that are passed again."""

import numpy as np

from bayesprov.data.design import Design
from bayesprov.data.traits import column_totals, encode_providers
from bayesprov.errors import DataError
from bayesprov.io.reading import Table
from bayesprov.results.mixed_fit import MixedFit

_ENCODING_OPTIONS = (
    *("strata", "trials", "expected", "event", "missing", "suppressed_below"),
    *("traits", "mundlak"),
)


def fitted_design(fit: MixedFit, data: Table | None) -> Design:
    if data is None:
        if fit.model is None:
            raise DataError(
                "This needs the patients' rows, which a saved fit does not hold. "
                "Pass the table that was fitted as data=."
            )
        return fit.model.encoded.design
    about = fit.about
    options = {name: about.options[name] for name in _ENCODING_OPTIONS}
    options |= {"levels": about.levels, "fixed": about.fixed, "link": about.link}
    design = encode_providers(data, about.formula, **options).design
    if difference := _difference(fit, design):
        raise DataError(
            f"These are not the data that were fitted: the {difference} differ. "
            "Pass the same rows, in any order, with any pandas Categorical as it was."
        )
    return design


def _difference(fit: MixedFit, design: Design) -> str | None:
    level, cells = design.levels[-1], fit.cells()
    if not np.array_equal(level.labels.astype(str), fit.units().astype(str)):
        return "providers"
    if [str(label) for label in design.strata] != fit.strata.astype(str).tolist():
        return "strata"
    if list(design.terms) != list(np.asarray(fit.idata["population"].coords.get("term", []))):
        return "covariates' categories"
    cell = design.unit.astype(np.int64) * len(design.strata) + design.stratum
    events = np.where(design.censored, np.nan, design.outcome)
    for name, values in (("cases", design.trials), ("events", events)):
        if not np.allclose(
            np.bincount(cell, values, len(cells)), cells[name], 1e-9, equal_nan=True
        ):
            return f"providers' {name}"
    totals, fitted = column_totals(design), fit.about.options["column_totals"]
    if len(totals) != len(fitted) or not np.allclose(totals, fitted, rtol=1e-6, atol=0):
        return "covariates or expected values"
    return None
