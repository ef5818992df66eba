"""Hospital records put in order, checked, and merged into unbroken stays."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesprov import limits
from bayesprov.arrays import Booleans, Integers
from bayesprov.columns.values import dates, labels
from bayesprov.messages import refuse

type Moments = NDArray[np.datetime64]

_DAY = "datetime64[D]"


@dataclass(frozen=True, eq=False)
class Episodes:
    """Merged stays, sorted by patient and time."""

    patient: Integers
    admitted: Moments
    discharged: Moments  # NaT while still in hospital
    first: Integers  # the table's row of the stay's first record
    last: Integers
    episode: Integers  # by row of the table
    last_admission: Moments

    @classmethod
    def of(
        cls,
        ids: pd.Series,
        admitted: pd.Series,
        discharged: pd.Series,
        merge: np.timedelta64 | None,
    ) -> Self:
        limits.check_rows(len(ids))
        patient, start, end = labels(ids).codes, dates(admitted), dates(discharged)
        refuse(ids, patient < 0, "is missing", "Fill it in or leave those rows out.")
        refuse(admitted, np.isnat(start), "is missing", "Fill it in or leave those rows out.")
        remedy = "Correct the times. Where only one of the two columns has times of day, drop them."
        refuse(discharged, end < start, f"is before {admitted.name!r}", remedy)

        rows = np.lexsort((end, start, patient))
        patient, start, end = patient[rows], start[rows], end[rows]
        follows, gap = np.diff(patient) == 0, start[1:] - end[:-1]
        repeated = (start[1:] == start[:-1]) & (end[1:] == end[:-1]) & (merge is None)
        overlapping = np.zeros(len(rows), bool)
        overlapping[rows[1:]] = follows & (repeated | ~(gap >= np.timedelta64(0, "s")))
        remedy = "Remove repeated records, and correct or fill in the earlier stay's discharge."
        refuse(ids, overlapping, "has overlapping stays, one starting before another ends,", remedy)

        continues = follows & (False if merge is None else gap <= merge)
        opens, closes = np.append(True, ~continues), np.append(~continues, True)
        episode = np.empty(len(rows), np.int64)
        episode[rows] = np.cumsum(opens) - 1
        times = (start[opens], end[closes])
        return cls(
            patient[opens], *times, rows[opens], rows[closes], episode, start.max(keepdims=True)
        )

    @property
    def earlier(self) -> Integers:
        """How many of the patient's stays came before each."""
        return np.arange(len(self.patient)) - np.searchsorted(self.patient, self.patient)

    def any(self, flagged: Booleans) -> Booleans:
        """Return the stays that have a flagged record."""
        return np.bincount(self.episode, flagged) > 0

    def readmitted(self, window: np.timedelta64) -> Booleans:
        soon = self.admitted[1:] - self.discharged[:-1] <= window
        return np.append(soon & (np.diff(self.patient) == 0), False)

    def deaths(self, cells: pd.Series, window: np.timedelta64) -> tuple[Booleans, Booleans]:
        """Return the stays that ended in death, and those soon before a death outside hospital.

        Deaths are mostly recorded without a time, so whole days are compared. One on the day of
        the last discharge counts as in hospital.
        """
        recorded, owner = dates(cells).astype(_DAY), self.patient[self.episode]
        death = np.full(self.patient[-1] + 1, np.datetime64("NaT", "D"))
        np.fmin.at(death, owner, recorded)
        refuse(cells, recorded > death[owner], "has a second date for a patient", "Keep one.")
        final = np.append(np.diff(self.patient) > 0, True)
        too_early = recorded < self.admitted[final].astype(_DAY)[owner]
        refuse(cells, too_early, "is before the patient's last admission", "Correct the dates.")
        discharged = self.discharged.astype(_DAY)
        outside = (death > discharged[final])[self.patient]
        death = death[self.patient]
        return final & (death <= discharged), outside & (death <= discharged + window)
