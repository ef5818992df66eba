"""From admission and discharge times to index discharges and their readmissions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesprov.arguments import finite, one_of
from bayesprov.arrays import Booleans, Floats
from bayesprov.columns.spelling import as_truth, header_key
from bayesprov.columns.values import column, each_cell, missing_mask, numbers, several
from bayesprov.errors import DataError
from bayesprov.io.reading import Table, as_frame
from bayesprov.messages import counted, listed, refuse
from bayesprov.readmission.clock import DAY, HOUR, Clock, date_of, end_of_record
from bayesprov.readmission.episodes import Episodes, Records

type Flag = str | ArrayLike  # a yes-or-no column's name, or a value for each row

_ADULT_AGE = 18
_ADDED = ("visit", "prior_stays", "readmitted")


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """Index discharges, and how they were arrived at.

    Attributes
    ----------
    discharges
        A row for each, by patient and time. A merged stay has the columns of its last record,
        except those that describe the admission. `visit` numbers a patient's index discharges
        from 1, `prior_stays` counts all of the earlier stays, and `readmitted` is 0 or 1.
    exclusions
        Each `rule` in turn, the stays that it `removed`, and the `remaining` stays and `patients`.
    notes
        What was inferred from the table, in sentences.
    """

    discharges: pd.DataFrame
    exclusions: pd.DataFrame
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        rate = self.discharges["readmitted"].mean()
        count = counted(len(self.discharges), "index discharge")
        title = f"Cohort of {count}, {rate:.1%} readmitted"
        return "\n".join([title, self.exclusions.to_string(index=False), *self.notes])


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
    at_admission: str | Sequence[str] = (),
    inconsistent: Literal["error", "drop"] = "error",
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
        The columns of ids and of times, dates or day numbers. Unless both have times of day, dates
        alone are compared. A patient's last stay may have no discharge yet.
    within_days
        A readmission starts at most this many times 24 hours after the discharge.
    merge_hours
        A return at most this long after a discharge continues the same stay. With dates alone,
        that is a return on the same day. None merges nothing.
    follow_up_until
        When the record of admissions ends: a date, a day number, or a column of them. Discharges
        later than `within_days` before it are left out, whether or not a readmission was seen.
        The default is the last admission, if admissions run up to it at their usual rate. Day
        numbers have no default, since each patient's may have another origin.
    age
        A column of years. Patients under 18 are left out.
    transferred, obstetric, died
        Flags of a discharge to another hospital, from an obstetric service, and of death in
        hospital. A merged stay takes them from its last record. No record counts after a death.
    death_date
        A column, blank for the living. Leaves out the stay in which a patient died, or the
        discharges within `within_days` before a death outside hospital.
    required
        Columns in which a missing value leaves the stay out.
    exclude
        Further rules by name, each a flag. Any record of a merged stay can trigger one.
    planned
        A flag of planned admissions, which then do not count as readmissions.
    at_admission
        Columns that a merged stay takes from its first record, as it does `admitted`, `age` and
        `planned`. All others, such as the hospital, come from its last.
    inconsistent
        "drop" sets aside and counts the stays that overlap, or end before they start. They still
        count as the readmission of the stay before.

    Returns
    -------
    Cohort
        The index `discharges`, and a table of `exclusions`.

    Examples
    --------
    >>> import pandas as pd
    >>> stays = pd.DataFrame({"id": [1, 1], "in": ["2024-01-01", "2024-01-20"],
    ...                       "out": ["2024-01-05", "2024-01-22"]})
    >>> cohort = bp.build_cohort(stays, patient="id", admitted="in", discharged="out",
    ...                          follow_up_until="2024-12-31")
    >>> cohort.discharges["readmitted"].tolist()
    [1, 0]
    """
    frame = as_frame(stays, ids=[patient], needed=[admitted, discharged])
    if taken := [name for name in frame.columns if header_key(name) in map(header_key, _ADDED)]:
        raise DataError(f"The cohort adds the columns {listed(_ADDED)}. Rename {listed(taken)}.")
    window = _duration("within_days", within_days, DAY)
    merge = None if merge_hours is None else _duration("merge_hours", merge_hours, HOUR)
    if merge is not None and merge >= window:
        raise DataError(
            "`merge_hours` must be shorter than `within_days`, or nobody is readmitted."
        )
    one_of("inconsistent", inconsistent, ("error", "drop"))
    endings = {
        "Transferred to another hospital": transferred,
        "Obstetric": obstetric,
        "Died in hospital": died,
    }
    flags = {rule: _flag(frame, rule, flag) for rule, flag in endings.items() if flag is not None}
    nobody = np.zeros(len(frame), bool)
    records = Records.of(
        *(column(frame, name) for name in (patient, admitted, discharged)),
        transferred=flags.get("Transferred to another hospital", nobody),
        died=flags.get("Died in hospital", nobody),
        death_date=None if death_date is None else column(frame, death_date),
    )
    episodes = Episodes.of(records, merge, strict=inconsistent == "error")
    end, notes = _end_of_follow_up(follow_up_until, frame, records.clock, episodes)
    if records.clock.whole_days:
        notes.append("Stays were compared by date alone, since times of day are lacking.")

    table = frame.iloc[episodes.last].reset_index(drop=True)
    for name in (admitted, age, planned, *several(at_admission)):
        if isinstance(name, str):
            cells = column(frame, name)
            header = next(each for each in frame.columns if header_key(each) == header_key(name))
            table[name if name in frame else header] = cells.iloc[episodes.first].array

    rules: dict[str, Booleans] = {}
    if np.isnan(episodes.discharged).any():
        rules["Still in hospital"] = np.isnan(episodes.discharged)
    if age is not None:
        rules[f"Under {_ADULT_AGE}"] = numbers(column(frame, age))[episodes.first] < _ADULT_AGE
    rules |= {rule: flag[episodes.last] for rule, flag in flags.items()}
    if death_date is not None:
        rules["Died in hospital"], outside = episodes.deaths(window)
        rules[f"Died outside hospital within {within_days:g} days"] = outside
    if needed := several(required) + several(age):
        gaps = [missing_mask(column(table, name)) for name in needed]
        rules["Incomplete data"] = np.logical_or.reduce(gaps)
    own = {rule: episodes.any(_flag(frame, rule, flag)) for rule, flag in (exclude or {}).items()}
    follow_up = f"Followed for under {within_days:g} days"
    steps = [*rules.items(), *own.items(), (follow_up, episodes.discharged + window > end)]
    kept, exclusions = _apply(steps, episodes, merge_hours)

    readmitted = episodes.readmitted(window)
    if planned is not None:
        readmitted &= ~np.roll(_flag(frame, "planned", planned)[episodes.first], -1)
    table = table[kept].reset_index(drop=True)
    table["visit"] = table.groupby(episodes.patient[kept]).cumcount() + 1
    table["prior_stays"] = episodes.earlier[kept]
    table["readmitted"] = readmitted[kept].astype(np.int64)
    return Cohort(table, exclusions, tuple(notes))


def _duration(name: str, value: float, unit: int) -> int:
    return round(finite(name, value, 1, least=0)[0] * unit)


def _end_of_follow_up(
    stated: Any, frame: pd.DataFrame, clock: Clock, episodes: Episodes
) -> tuple[Floats | float, list[str]]:
    """Return when each stay's follow-up ends, and a note if that was inferred."""
    if stated is None and clock.day_numbers:
        raise DataError(
            "Day numbers do not show when follow-up ends. Give follow_up_until= the last day's "
            "number, or a column of them where each patient's days have their own origin."
        )
    if stated is None:
        last = end_of_record(episodes.records.admitted)
        return last, [f"Follow-up was taken to end at the last admission, on {date_of(last)}."]
    if not pd.api.types.is_scalar(stated):
        raise DataError("`follow_up_until` must be a date, a day number or a column's name.")
    name = isinstance(stated, str) and not any(map(str.isdigit, stated))
    if not name and header_key(stated) not in map(header_key, frame.columns):
        end = clock.read(pd.Series([stated], name="follow_up_until"))[0]
        if np.isnan(end):
            raise DataError(f"`follow_up_until` must be a date such as '2024-12-31', not {stated}.")
        return end, []
    ends = clock.read(cells := column(frame, stated))
    refuse(cells, np.isnan(ends), "is missing", "Fill in the day on which follow-up ends.")
    return ends[episodes.last], []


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
    rules: list[tuple[str, Booleans]], episodes: Episodes, merge_hours: float | None
) -> tuple[Booleans, pd.DataFrame]:
    """Count each record, and then each stay, under the first rule that removes it."""
    patient, kept = episodes.records.patient, ~episodes.inconsistent
    rows = [("All records", 0, len(patient), len(np.unique(patient)))]
    alive = episodes.episode >= 0
    sound = alive & kept[episodes.episode]
    for rule, left in (("After the patient's death", alive), ("Overlapping or reversed", sound)):
        if removed := rows[-1][2] - int(left.sum()):
            rows.append((rule, removed, int(left.sum()), len(np.unique(patient[left]))))
    if merge_hours is not None:
        rule = f"Merged into a stay that ended within {merge_hours:g} hours"
        rows.append((rule, int(sound.sum() - kept.sum()), int(kept.sum()), rows[-1][3]))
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
