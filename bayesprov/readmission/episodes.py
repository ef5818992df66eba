"""Hospital records put in order, checked, and merged into unbroken stays."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bayesprov import limits
from bayesprov.arrays import Booleans, Floats, Integers
from bayesprov.errors import DataError
from bayesprov.messages import refuse
from bayesprov.readmission.clock import Clock, whole_days
from bayesprov.readmission.stays import patient_ids

_SET_ASIDE = 'or pass inconsistent="drop" to set such stays aside.'


@dataclass(frozen=True, eq=False)
class Records:
    """The table's rows, in its own order. Times are in seconds, and NaN where blank."""

    columns: tuple[pd.Series, pd.Series, pd.Series]  # ids, admissions and discharges, as given
    clock: Clock
    patient: Integers
    admitted: Floats
    discharged: Floats
    local: list[Floats]  # those two on the hospital's clock, which decides the date
    died: Booleans
    death_date: pd.Series | None
    death: Floats  # the day of the patient's death, from any of that patient's rows
    order: Integers  # the rows by patient and time

    @classmethod
    def of(
        cls,
        ids: pd.Series,
        admitted: pd.Series,
        discharged: pd.Series,
        *,
        transferred: Booleans,
        died: Booleans,
        death_date: pd.Series | None,
    ) -> Self:
        limits.check_rows(len(ids))
        patient, (clock, local) = patient_ids(ids).codes, Clock.of(admitted, discharged)
        start, end = map(clock.read, (admitted, discharged), local)
        refuse(ids, patient < 0, "is missing", "Fill it in or leave those rows out.")
        refuse(admitted, np.isnan(start), "is missing", "Fill it in or leave those rows out.")
        death = np.full(len(ids), np.nan)
        if death_date is not None:
            stated = whole_days(clock.local(death_date))
            death = pd.Series(stated).groupby(patient).transform("min").to_numpy()
            refuse(death_date, stated > death, "has a second date for a patient", "Keep one.")
        # Among records of the same dates, a transfer comes first and a death last.
        ties = (*reversed(local), ~transferred, died)
        order = np.lexsort((*ties, end, start, patient))
        columns = (ids, admitted, discharged)
        return cls(columns, clock, patient, start, end, local, died, death_date, death, order)

    def before_death(self, strict: bool) -> Integers:
        """Return the rows in order, less any that follow a death, such as an organ donor's."""
        rows, patient = self.order, self.patient[self.order]
        late = np.zeros(len(rows), bool)
        if self.death_date is not None:
            late = whole_days(self.local[0]) > self.death
            if strict:  # more likely a placeholder for the living than a death
                never_alive = (np.bincount(self.patient, ~late) == 0)[self.patient]
                problem = "is before the patient's first admission"
                refuse(self.death_date, never_alive, problem, f"Correct or blank it, {_SET_ASIDE}")
        deaths = pd.Series(self.died[rows]).groupby(patient).cumsum().to_numpy()
        if not len(rows := rows[~late[rows] & (deaths == self.died[rows])]):
            raise DataError("Every admission is after its patient's death. Check death_date=.")
        return rows


@dataclass(frozen=True, eq=False)
class Episodes:
    """Merged stays, sorted by patient and time."""

    records: Records
    patient: Integers
    admitted: Floats
    discharged: Floats  # NaN while still in hospital
    first: Integers  # the table's row of the stay's first record
    last: Integers
    inconsistent: Booleans
    episode: Integers  # by row of the table, and -1 after a death

    @classmethod
    def of(cls, records: Records, merge: int | None, strict: bool) -> Self:
        """Join records that overlap, or are at most `merge` seconds apart."""
        rows = records.before_death(strict)
        patient, start, end = (
            values[rows] for values in (records.patient, records.admitted, records.discharged)
        )
        follows = np.diff(patient) == 0
        backwards, unended = end < start, np.isnan(end) & np.append(follows, False)
        end = np.where(backwards | unended, start, end)
        latest = pd.Series(end).groupby(patient).cummax().to_numpy()
        gap = start[1:] - latest[:-1]
        repeated = (start[1:] == start[:-1]) & (end[1:] == end[:-1]) & (merge is None)
        overlaps = follows & (repeated | (gap < 0))
        overlapping = np.append(False, overlaps) | unended
        if strict:
            ids, admitted, discharged = (cells.iloc[rows] for cells in records.columns)
            remedy = f"Correct the times, {_SET_ASIDE}"
            refuse(discharged, backwards, f"is before {admitted.name!r}", remedy)
            problem = "has overlapping stays, one starting before another ends,"
            refuse(ids, overlapping, problem, remedy)

        continues = overlaps if merge is None else follows & (gap <= merge)
        opens, closes = np.append(True, ~continues), np.append(~continues, True)
        episode = np.full(len(records.patient), -1)
        episode[rows] = np.cumsum(opens) - 1
        inconsistent = np.bincount(episode[rows], backwards | overlapping) > 0
        stays = (patient[opens], start[opens], latest[closes], rows[opens], rows[closes])
        return cls(records, *stays, inconsistent, episode)

    @property
    def earlier(self) -> Integers:
        """How many of the patient's stays came before each."""
        return np.arange(len(self.patient)) - np.searchsorted(self.patient, self.patient)

    def any(self, flagged: Booleans) -> Booleans:
        """Return the stays that have a flagged record."""
        return np.bincount(self.episode + 1, flagged)[1:] > 0

    def readmitted(self, window: int) -> Booleans:
        soon = self.admitted[1:] - self.discharged[:-1] <= window
        return np.append(soon & (np.diff(self.patient) == 0), False)

    def deaths(self, window: int) -> tuple[Booleans, Booleans]:
        """Return the stays that ended in death, and those soon before a death outside hospital.

        Deaths are mostly recorded without a time, so whole days are compared. One on the day of
        the last discharge counts as in hospital.
        """
        records = self.records
        death = records.death[self.last]
        left = whole_days(records.local[1])[self.last]
        final = np.searchsorted(self.patient, self.patient, side="right") - 1
        inside = records.died[self.last] | ((death <= left) & (final == np.arange(len(final))))
        outside = (~inside & (death > left))[final]
        return inside, outside & (death <= left + window)
