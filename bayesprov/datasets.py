"""Public data: one small table that ships with bayesprov, and readers for two published files."""

import os
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.columns.spelling import MISSING_MARKERS, header_key
from bayesprov.columns.values import column, dates, missing_mask, numbers
from bayesprov.errors import DataError
from bayesprov.io.reading import read_table
from bayesprov.messages import refuse

__all__ = ["diabetes", "hrrp", "surgical"]

# Each column's headers over the years.
_HRRP_HEADERS = {
    "hospital": ("Facility ID", "Provider Number", "Provider ID"),
    "name": ("Facility Name", "Hospital Name"),
    "state": ("State",),
    "condition": ("Measure Name",),
    "discharges": ("Number of Discharges",),
    "readmissions": ("Number of Readmissions",),
    "expected": ("Expected Readmission Rate",),
    "predicted": ("Predicted Readmission Rate",),
    "ratio": ("Excess Readmission Ratio",),
    "start": ("Start Date", "Measure Start Date"),
    "end": ("End Date", "Measure End Date"),
}
_HRRP_HIDDEN = ("Not Available", "Too Few to Report")
_DIED_OR_HOSPICE = (11, 13, 14, 19, 20, 21)


def surgical() -> pd.DataFrame:
    """Return deaths after infant cardiac surgery in twelve hospitals.

    The counts are those of the "Surgical" example in Spiegelhalter, Thomas, Best and Gilks
    (1996), *BUGS 0.5 Examples*, volume 1, MRC Biostatistics Unit.

    Returns
    -------
    pandas.DataFrame
        ``hospital`` (A to L), ``deaths`` and ``operations``.
    """
    return pd.DataFrame(
        {
            "hospital": list("ABCDEFGHIJKL"),
            "deaths": [0, 18, 8, 46, 8, 13, 9, 31, 14, 8, 29, 24],
            "operations": [47, 148, 119, 810, 211, 196, 148, 215, 207, 97, 256, 360],
        }
    )


def hrrp(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a year's file of the CMS Hospital Readmissions Reduction Program (public domain).

    Parameters
    ----------
    path
        The hospital file as CMS publishes it, or as saved again from a spreadsheet.

    Returns
    -------
    pandas.DataFrame
        A row for each hospital and condition, in that order: ``hospital`` (six characters),
        ``name``, ``state``, ``condition`` (AMI, CABG, COPD, HF, HIP-KNEE or PN), ``discharges``,
        ``readmissions``, ``expected`` and ``predicted`` (probabilities), CMS's excess readmission
        ``ratio``, and the period's ``start`` and ``end``. What CMS hides is missing.
    """
    markers = (*MISSING_MARKERS, *_HRRP_HIDDEN)
    published = read_table(path, text=_HRRP_HEADERS["hospital"], na_values=markers)
    present = set(map(header_key, published.columns))
    cells = {}
    for name, headers in _HRRP_HEADERS.items():
        header = next((header for header in headers if header_key(header) in present), None)
        if header is None:
            raise DataError(f"{path} is not an HRRP hospital file: it has no {headers[0]!r}.")
        cells[name] = column(published, header)
    measure = cells["condition"].astype("str").str.upper().str.replace("_", "-")
    measure = measure.str.replace(r"^.*\((.+)\) 30-DAY READMISSIONS?$", r"READM-30-\1", regex=True)
    condition = measure.str.extract(r"^READM-30-(.+?)(?:-HRRP)?$", expand=False)
    unknown = missing_mask(condition)
    refuse(cells["condition"], unknown, "is not an HRRP measure", "Remove those rows.")
    start, end = _periods(cells["start"], cells["end"])
    table = pd.DataFrame(
        {
            "hospital": cells["hospital"].str.zfill(6),
            "name": cells["name"],
            "state": cells["state"],
            "condition": condition,
            "discharges": numbers(cells["discharges"]),
            "readmissions": numbers(cells["readmissions"]),
            "expected": numbers(cells["expected"]) / 100,
            "predicted": numbers(cells["predicted"]) / 100,
            "ratio": numbers(cells["ratio"]),
            "start": start,
            "end": end,
        }
    )
    return table.sort_values(["hospital", "condition"], ignore_index=True)


def diabetes(path: str | os.PathLike[str], *, keep_deaths: bool = False) -> pd.DataFrame:
    """Read the stays of patients with diabetes at 130 US hospitals, 1999 to 2008.

    The data are by Clore, Cios, DeShazo and Strack (UCI Machine Learning Repository, data set 296,
    CC BY 4.0). Stays that ended in death or hospice care (dispositions 11, 13, 14, 19, 20 and 21)
    are left out by default, because those patients are not at risk of readmission.

    Parameters
    ----------
    path
        ``diabetic_data.csv`` as published.
    keep_deaths
        Keep the stays that ended in death or hospice care.

    Returns
    -------
    pandas.DataFrame
        The published columns, ``patient_nbr`` and ``encounter_id`` among them. ``readmitted`` is 1
        for a readmission within 30 days and otherwise 0, and ``readmitted_when`` keeps the
        published ``<30``, ``>30`` or ``NO``. ``?`` is missing. ``None`` is a test not taken.
    """
    stays = read_table(path)
    when = column(stays, "readmitted")
    unknown = ~when.isin(["<30", ">30", "NO"]).to_numpy()
    refuse(when, unknown, "is not <30, >30 or NO", "Give the file as it is published.")
    stays = stays.assign(readmitted=(when == "<30").astype(int), readmitted_when=when)
    if keep_deaths:
        return stays
    at_risk = ~column(stays, "discharge_disposition_id").isin(_DIED_OR_HOSPICE)
    return stays[at_risk].reset_index(drop=True)


def _periods(start: pd.Series, end: pd.Series) -> list[Any]:
    """Read CMS's dates. It puts the month first, which a spreadsheet may since have changed."""
    both = pd.concat([start, end]).rename("dates")
    for spelling in ("%m/%d/%Y", "%m/%d/%y"):
        if (read := pd.to_datetime(both, format=spelling, errors="coerce")).count() == both.count():
            both = read
    return np.split(dates(both), 2)
