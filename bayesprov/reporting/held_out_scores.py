"""A readmission fit's scores on other patients, as plain values that can be saved with a fit."""

from collections.abc import Hashable
from typing import Any, TypedDict

from bayesprov.io.reading import Table
from bayesprov.messages import noting
from bayesprov.readmission.fit import ReadmissionFit


class HeldOutScores(TypedDict):
    performance: dict[Hashable, Any]  # tables, by column
    calibration: dict[Hashable, Any]
    notes: list[str]


def scores_of(fit: ReadmissionFit, held_out: Table, *notes: str) -> HeldOutScores:
    """Score a fit. Warnings about the discharges join the `notes`, for the report's reader."""
    with noting() as warned:
        validation = fit.validation(held_out)
    return {
        "performance": validation.performance(fit.about.seed or 0, 0.95).to_dict("list"),
        "calibration": validation.calibration(10, 0.95).to_dict("list"),
        "notes": [*notes, *warned],
    }
