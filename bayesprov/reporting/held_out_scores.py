"""A readmission fit's scores on other patients, as plain values that can be saved with a fit."""

import warnings
from collections.abc import Hashable
from typing import Any, TypedDict

from bayesprov.errors import DataWarning
from bayesprov.io.reading import Table
from bayesprov.readmission.fit import ReadmissionFit


class HeldOutScores(TypedDict):
    performance: dict[Hashable, Any]  # tables, by column
    calibration: dict[Hashable, Any]
    notes: list[str]


def scores_of(fit: ReadmissionFit, held_out: Table, *notes: str) -> HeldOutScores:
    """Score a fit. Warnings about the discharges join the `notes`, for the report's reader."""
    with warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught:
        validation = fit.validation(held_out)
    for each in caught:
        warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
    warned = [str(each.message) for each in caught if each.category is DataWarning]
    return {
        "performance": validation.performance(fit.about.seed or 0, 0.95).to_dict("list"),
        "calibration": validation.calibration(10, 0.95).to_dict("list"),
        "notes": [*notes, *warned],
    }
