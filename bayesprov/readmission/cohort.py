"""From admission and discharge times to index discharges and their readmissions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesprov.arguments import finite
from bayesprov.arrays import Booleans
from bayesprov.columns.spelling import as_truth, header_key
from bayesprov.columns.values import column, dates, each_cell, missing_mask, numbers
from bayesprov.errors import DataError
from bayesprov.io.reading import Table, as_frame
from bayesprov.messages import counted, listed, refuse
from bayesprov.readmission.episodes import Episodes, Moments

type Flag = str | ArrayLike  # a yes-or-no column's name, or a value for each row

_ADULT_AGE = 18
_ADDED = ("visit", "prior_stays", "readmitted")


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """Index discharges, and how they were arrived at.

    Attributes
    ----------
    discharges
        A row for each, by patient and time, with the columns of the stay's first record and the
        last one's discharge time. `visit` numbers a patient's index discharges from 1,
        `prior_stays` counts all of the earlier stays, and `readmitted` is 0 or 1.
    exclusions
        Each `rule` in turn, the stays that it `removed`, and the `remaining` stays and `patients`.
    """

    discharges: pd.DataFrame
    exclusions: pd.DataFrame

    def __repr__(self) -> str:
        rate = self.discharges["readmitted"].mean()
        title = (
            f"Cohort of {counted(len(self.discharges), 'index discharge')}, {rate:.1%} readmitted"
        )
        return f"{title}\n{self.exclusions.to_string(index=False)}"


def build_cohort(
    stays: Table,
    *,
    patient: str,
    admitted: str,
    discharged: str,
    within_days: float = 30,
    merge_hours: float | None = 8,
    follow_up_until: Any = None,
    age: str | None = None,
    transferred: Flag | None = None,
    obstetric: Flag | None = None,
    died: Flag | None = None,
    death_date: str | None = None,
    required: str | Sequence[str] = (),
    exclude: Mapping[str, Flag] | None = None,
    planned: Flag | None = None,
) -> Cohort:
    """Merge quick returns, flag readmissions, and then apply the exclusions.

    Pass every stay. One that is excluded as an index discharge still counts as the readmission of
    the stay before it. A flag is a yes-or-no column's name, or a value for each row, such as
    ``stays["disposition"] == "expired"``.

    Parameters
    ----------
    stays
        A table, or the path of one, with a row for each hospital stay.
    patient, admitted, discharged
        The columns of ids and of dates or times. A patient's last stay may have no discharge yet.
    within_days
        A readmission starts at most this many times 24 hours after the discharge.
    merge_hours
        A return at most this long after a discharge continues the same stay. With dates alone,
        that is a return on the same day. None merges nothing.
    follow_up_until
        When the record of admissions ends, by default at the last one. Discharges later than
        `within_days` before it are left out, whether or not a readmission was seen.
    age
        A column of years. Patients under 18 are left out.
    transferred, obstetric, died
        Flags of a discharge to another hospital, from an obstetric service, and of death in
        hospital. A merged stay takes them from its last record.
    death_date
        A column, blank for the living. Leaves out the stay in which a patient died, or the
        discharges within `within_days` before a death outside hospital.
    required
        Columns in which a missing value leaves the stay out.
    exclude
        Further rules by name, each a flag. Any record of a merged stay can trigger one.
    planned
        A flag of planned admissions, which then do not count as readmissions.

    Examples
    --------
    >>> stays = pd.DataFrame({"id": [1, 1], "in": ["2024-01-01", "2024-01-20"],
    ...                       "out": ["2024-01-05", "2024-01-22"]})
    >>> cohort = build_cohort(stays, patient="id", admitted="in", discharged="out",
    ...                       follow_up_until="2024-12-31")
    >>> cohort.discharges["readmitted"].tolist()
    [1, 0]
    """
    frame = as_frame(stays, ids=[patient])
    if taken := [name for name in frame.columns if header_key(name) in map(header_key, _ADDED)]:
        raise DataError(f"The cohort adds the columns {listed(_ADDED)}. Rename {listed(taken)}.")
    window = _duration("within_days", within_days, 24)
    merge = None if merge_hours is None else _duration("merge_hours", merge_hours, 1)
    if merge is not None and merge >= window:
        raise DataError(
            "`merge_hours` must be shorter than `within_days`, or nobody is readmitted."
        )
    times = column(frame, admitted), column(frame, discharged)
    episodes = Episodes.of(column(frame, patient), *times, merge)
    end = _end_of_follow_up(follow_up_until, episodes)

    rules: dict[str, Booleans] = {"Still in hospital": np.isnat(episodes.discharged)}
    if not rules["Still in hospital"].any():
        rules.clear()
    if age is not None:
        rules[f"Under {_ADULT_AGE}"] = numbers(column(frame, age))[episodes.first] < _ADULT_AGE
    endings = {
        "Transferred to another hospital": transferred,
        "Obstetric": obstetric,
        "Died in hospital": died,
    }
    for rule, flag in endings.items():
        if flag is not None:
            rules[rule] = _flag(frame, rule, flag)[episodes.last]
    if death_date is not None:
        inside, outside = episodes.deaths(column(frame, death_date), window)
        rules["Died in hospital"] = rules.get("Died in hospital", inside) | inside
        rules[f"Died outside hospital within {within_days:g} days"] = outside
    needed = [required] if isinstance(required, str) else list(required)
    if needed := needed + ([] if age is None else [age]):
        gaps = [missing_mask(column(frame, name))[episodes.first] for name in needed]
        rules["Incomplete data"] = np.logical_or.reduce(gaps)
    own = {rule: episodes.any(_flag(frame, rule, flag)) for rule, flag in (exclude or {}).items()}
    follow_up = f"Followed for under {within_days:g} days"
    steps = [*rules.items(), *own.items(), (follow_up, episodes.discharged + window > end)]

    kept, exclusions = _apply(steps, episodes, len(frame), merge_hours)
    readmitted = episodes.readmitted(window)
    if planned is not None:
        readmitted &= ~np.roll(_flag(frame, "planned", planned)[episodes.first], -1)
    table = frame.iloc[episodes.first[kept]].reset_index(drop=True)
    header = next(name for name in frame.columns if header_key(name) == header_key(discharged))
    table[header] = column(frame, discharged).iloc[episodes.last[kept]].array
    table["visit"] = table.groupby(episodes.patient[kept]).cumcount() + 1
    table["prior_stays"] = episodes.earlier[kept]
    table["readmitted"] = readmitted[kept].astype(np.int64)
    return Cohort(table, exclusions)


def _duration(name: str, value: float, hours: int) -> np.timedelta64:
    return np.timedelta64(round(finite(name, value, 1, least=0)[0] * hours * 3600), "s")


def _end_of_follow_up(stated: Any, episodes: Episodes) -> Moments:
    if stated is None:
        return episodes.last_admission
    end = dates(pd.Series([stated], name="follow_up_until"))
    if np.isnat(end[0]):
        raise DataError(f"`follow_up_until` must be a date such as '2024-12-31', not {stated!r}.")
    return end


def _flag(frame: pd.DataFrame, rule: str, flag: Flag) -> Booleans:
    if isinstance(flag, str):
        cells = column(frame, flag)
    elif np.shape(flag) != (len(frame),):
        raise DataError(f"The flag for {rule!r} must be a column's name, or a value for each row.")
    elif isinstance(flag, pd.Series) and not flag.index.equals(frame.index):
        raise DataError(f"The flag for {rule!r} has another index than the table. Make it from it.")
    else:
        cells = pd.Series(flag, index=frame.index, name=rule)
    values = each_cell(cells, as_truth)
    remedy = 'Fill in the blanks, or pass a comparison such as stays["disposition"] == "expired".'
    refuse(cells, (values != 0) & (values != 1), "is not 0/1 or yes/no", remedy)
    return values == 1


def _apply(
    rules: list[tuple[str, Booleans]], episodes: Episodes, records: int, merge_hours: float | None
) -> tuple[Booleans, pd.DataFrame]:
    """Count each stay under the first rule that removes it."""
    kept = np.ones(len(episodes.patient), bool)
    rows = [("All records", 0, records, len(np.unique(episodes.patient)))]
    if merge_hours is not None:
        rule = f"Merged into a stay that ended within {merge_hours:g} hours"
        rows.append((rule, records - len(kept), len(kept), rows[0][3]))
    for rule, applies in rules:
        removed, kept = int((kept & applies).sum()), kept & ~applies
        rows.append((rule, removed, int(kept.sum()), len(np.unique(episodes.patient[kept]))))
    table = pd.DataFrame(rows, columns=["rule", "removed", "remaining", "patients"])
    if not kept.any():
        raise DataError(
            f"No index discharge is left:\n{table.to_string(index=False)}\n"
            "If admissions were recorded beyond the table's last one, give follow_up_until=."
        )
    return kept, table
