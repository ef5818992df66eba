"""Public data: one small table that ships with bayesprov, and readers for three published files."""

import os
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bayesprov.columns.spelling import MISSING_MARKERS, header_key
from bayesprov.columns.values import column, dates, missing_mask, numbers
from bayesprov.errors import DataError
from bayesprov.io.reading import read_table
from bayesprov.messages import refuse

__all__ = ["diabetes", "hrrp", "infections", "surgical"]

# Each column's headers over the years.
_CMS_HEADERS = {
    "hospital": ("Facility ID", "Provider Number", "Provider ID"),
    "name": ("Facility Name", "Hospital Name"),
    "state": ("State",),
    "start": ("Start Date", "Measure Start Date"),
    "end": ("End Date", "Measure End Date"),
}
_HRRP_HEADERS = {
    "condition": ("Measure Name",),
    "discharges": ("Number of Discharges",),
    "readmissions": ("Number of Readmissions",),
    "expected": ("Expected Readmission Rate",),
    "predicted": ("Predicted Readmission Rate",),
    "ratio": ("Excess Readmission Ratio",),
}
_INFECTION_HEADERS = {
    "measure": ("Measure ID",),
    "score": ("Score",),
    "verdict": ("Compared to National",),
}
_INFECTIONS = {
    "1": "CLABSI",
    "2": "CAUTI",
    "3": "SSI colon",
    "4": "SSI hysterectomy",
    "5": "MRSA",
    "6": "C. difficile",
}
_INFECTION_PARTS = {
    "NUMERATOR": "observed",
    "ELIGCASES": "expected",
    "DOPC": "exposure",
    "DOPCDAYS": "exposure",
    "SIR": "ratio",
    "CILOWER": "lower",
    "CIUPPER": "upper",
}
_CMS_HIDDEN = ("Not Available", "Too Few to Report", "--")
_DIED_OR_HOSPICE = (11, 13, 14, 19, 20, 21)


def surgical() -> pd.DataFrame:
    """Return deaths after infant cardiac surgery in twelve hospitals.

    The counts are those of the "Surgical" example in Spiegelhalter, Thomas, Best and Gilks
    (1996), *BUGS 0.5 Examples*, volume 1, MRC Biostatistics Unit.

    Returns
    -------
    pandas.DataFrame
        ``hospital`` (A to L), ``deaths`` and ``operations``.

    Examples
    --------
    >>> import bayesprov as bp
    >>> int(bp.datasets.surgical()["deaths"].sum())
    208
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
        A model of its hospitals takes their names and states with no further argument.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("hrrp.csv").write_text(
    ...     "Facility Name,Facility ID,State,Measure Name,Number of Discharges,Excess Readmission "
    ...     "Ratio,Predicted Readmission Rate,Expected Readmission Rate,Number of Readmissions,"
    ...     "Start Date,End Date\\nMercy,10001,AL,READM-30-HF-HRRP,296,0.95,19,20,50,7/1/20,6/30/23"
    ... )
    >>> bp.datasets.hrrp("hrrp.csv")[["hospital", "condition", "readmissions", "expected"]]
      hospital condition  readmissions  expected
    0   010001        HF          50.0       0.2
    """
    cells = _cms_columns(path, _HRRP_HEADERS, "an HRRP hospital file")
    measure = cells["condition"].astype("str").str.upper().str.replace("_", "-")
    measure = measure.str.replace(r"^.*\((.+)\) 30-DAY READMISSIONS?$", r"READM-30-\1", regex=True)
    condition = measure.str.extract(r"^READM-30-(.+?)(?:-HRRP)?$", expand=False)
    unknown = missing_mask(condition)
    refuse(cells["condition"], unknown, "is not an HRRP measure", "Remove those rows.")
    counts = {name: numbers(cells[name]) for name in ("discharges", "readmissions")}
    rates = {name: numbers(cells[name]) / 100 for name in ("expected", "predicted")}
    table = cells.assign(condition=condition, **counts, **rates, ratio=numbers(cells["ratio"]))
    return _by_hospital(table, list(_HRRP_HEADERS))


def infections(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read CMS's file of Healthcare Associated Infections by hospital (public domain).

    Parameters
    ----------
    path
        The hospital file as CMS publishes it, zipped or not, with six rows for each infection.

    Returns
    -------
    pandas.DataFrame
        A row for each hospital and infection, in that order: ``hospital`` (six characters),
        ``name``, ``state``, ``measure`` (HAI_1 to HAI_6), ``infection`` (its short name), the
        ``observed`` count, the count ``expected`` from the national baseline, the ``exposure``
        in days or procedures, CMS's standardised infection ``ratio`` with its ``lower`` and
        ``upper`` limits and its ``verdict``, and the period's ``start`` and ``end``. What CMS
        leaves out is missing. A model of its hospitals takes their names and states with no
        further argument.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("infections.csv").write_text(
    ...     "Facility ID,Facility Name,State,Measure ID,Compared to National,Score,Start Date,"
    ...     "End Date\\n010001,Mercy,AL,HAI_1_NUMERATOR,,10,4/1/18,3/31/19\\n"
    ...     "010001,Mercy,AL,HAI_1_ELIGCASES,,6.5,4/1/18,3/31/19"
    ... )
    >>> bp.datasets.infections("infections.csv")[["infection", "observed", "expected"]]
      infection  observed  expected
    0    CLABSI      10.0       6.5
    """
    cells = _cms_columns(path, _INFECTION_HEADERS, "CMS's hospital file of infections")
    parts = cells["measure"].astype("str").str.upper().str.extract(r"^HAI[-_](\d)[-_](.+)")
    infection = parts[0].map(_INFECTIONS)
    part = parts[1].str.replace(r"[-_]", "", regex=True).map(_INFECTION_PARTS)
    unknown = (infection.isna() | part.isna()).to_numpy()
    refuse(cells["measure"], unknown, "is not an infection's measure", "Remove those rows.")
    cells = cells.assign(measure="HAI_" + parts[0], infection=infection, part=part)
    keys = ["hospital", "measure"]
    repeated = cells.duplicated([*keys, "part"]).to_numpy()
    refuse(cells["hospital"], repeated, "repeats a measure", "Give one period's file.")
    figures = list(dict.fromkeys(_INFECTION_PARTS.values()))
    scores = cells.assign(score=numbers(cells["score"])).set_index([*keys, "part"])["score"]
    table = cells.groupby(keys).first().join(scores.unstack().reindex(columns=figures))
    return _by_hospital(table.reset_index(), ["measure", "infection", *figures, "verdict"])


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

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("stays.csv").write_text("discharge_disposition_id,readmitted\\n1,<30\\n11,NO")
    >>> bp.datasets.diabetes("stays.csv")["readmitted"].tolist()
    [1]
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


def _cms_columns(
    path: str | os.PathLike[str], headers: Mapping[str, Sequence[str]], kind: str
) -> pd.DataFrame:
    """Return the columns that CMS's files share and those of `headers`, under their keys."""
    markers = (*MISSING_MARKERS, *_CMS_HIDDEN)
    published = read_table(path, text=_CMS_HEADERS["hospital"], na_values=markers)
    present = set(map(header_key, published.columns))
    cells = {}
    for name, spellings in {**_CMS_HEADERS, **headers}.items():
        header = next((header for header in spellings if header_key(header) in present), None)
        if header is None:
            raise DataError(f"{path} is not {kind}: it has no {spellings[0]!r}.")
        cells[name] = column(published, header)
    return pd.DataFrame(cells | {"hospital": cells["hospital"].str.zfill(6)})


def _by_hospital(table: pd.DataFrame, own: list[str]) -> pd.DataFrame:
    """Return who each hospital is, the columns `own` and the period, sorted."""
    # CMS puts the month first, which a spreadsheet may since have changed.
    both = pd.concat([table["start"], table["end"]]).rename("dates")
    for spelling in ("%m/%d/%Y", "%m/%d/%y"):
        if (read := pd.to_datetime(both, format=spelling, errors="coerce")).count() == both.count():
            both = read
    start, end = np.split(dates(both), 2)
    table = table[["hospital", "name", "state", *own]].assign(start=start, end=end)
    table = table.sort_values(["hospital", own[0]], ignore_index=True)
    who = {"label": "name", "attributes": ["state"], "noun": "hospital"}
    table.attrs["bayesprov"] = {"hospital": who}
    return table
