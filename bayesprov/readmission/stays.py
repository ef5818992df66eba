"""Read a table of discharges: each row's patient, place in that patient's history, and outcome."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from bayesprov import limits
from bayesprov.arguments import one_of
from bayesprov.arrays import Booleans, Floats, Integers
from bayesprov.columns.spelling import as_number
from bayesprov.columns.values import (
    Labels,
    binary,
    categories,
    column,
    complete_rows,
    dates,
    each_cell,
    labels,
    missing_mask,
    numbers,
)
from bayesprov.columns.zeros import settle_zeros
from bayesprov.errors import DataError
from bayesprov.io.reading import Table, as_frame
from bayesprov.messages import refuse
from bayesprov.results.about import About, DischargeFacts

type Sample = Literal["all", "first", "patient"]
type Missing = Literal["error", "drop"]

QUESTIONS = {"all": "a typical discharge", "first": "a first stay", "patient": "a typical patient"}


@dataclass(frozen=True, eq=False)
class Stays:
    """A table's discharges, in the caller's order."""

    ids: pd.Index  # the patients' labels, sorted
    patient: Integers  # by row, a position in `ids`
    earlier: Integers | None  # by row, how many of the patient's stays came before; needs an order

    @classmethod
    def of(cls, frame: pd.DataFrame, patient: str, order: str | None) -> Self:
        """Read complete columns."""
        cells = column(frame, patient)
        codes, ids = patient_ids(cells)
        if order is None:
            return cls(ids, codes, None)
        when = _sort_key(column(frame, order))
        rows = np.lexsort((when, codes))
        tied = np.zeros(len(rows), bool)
        tied[rows[1:]] = (np.diff(codes[rows]) == 0) & (np.diff(when[rows]) == 0)
        remedy = "Remove repeated rows, or order by a column that tells the stays apart."
        refuse(cells, tied, f"has a second stay with the same {order!r}", remedy)
        earlier = np.empty(len(rows), np.int64)
        earlier[rows] = np.arange(len(rows)) - np.searchsorted(codes[rows], codes[rows])
        return cls(ids, codes, earlier)

    @property
    def sizes(self) -> Integers:
        """Each patient's number of discharges."""
        return np.bincount(self.patient)

    @property
    def first(self) -> Booleans:
        if self.earlier is None:
            raise DataError(
                "To find each patient's first stay, name the column of visit numbers or dates "
                "with order=."
            )
        return self.earlier == 0

    def weights(self, sample: Sample) -> Floats:
        """Return each row's weight when discharges, first stays or patients count equally."""
        one_of("sample", sample, QUESTIONS)
        if sample == "patient":
            return 1 / self.sizes[self.patient]
        return self.first.astype(float) if sample == "first" else np.ones(len(self.patient))


class Discharges(NamedTuple):
    """The complete rows of a table of discharges."""

    frame: pd.DataFrame
    readmitted: Floats
    stays: Stays
    kept: Booleans  # by row of the table as given
    notes: list[str]
    non_events: tuple[Any, ...]  # the outcome's labels that were read as 0, under `event=`


def read_discharges(
    data: Table,
    outcome: str,
    covariates: Sequence[str],
    missing: Missing,
    *,
    patient: str,
    order: str | None,
    event: object,
    no_event: object,
) -> Discharges:
    """Read a table with the arguments of `ReadmissionModel`."""
    names = [name for name in (outcome, patient, order, *covariates) if name is not None]
    frame = as_frame(data, ids=[patient], needed=names)
    cells = column(frame, outcome)
    readmitted = binary(cells, event, no_event)
    frame, kept, notes = complete_stays(frame, names, missing, {outcome: readmitted})
    others = () if event is None else tuple(categories(cells[readmitted == 0]).values.tolist())
    return Discharges(frame, readmitted[kept], Stays.of(frame, patient, order), kept, notes, others)


def patient_ids(cells: pd.Series) -> Labels:
    """Read ids. One that is written in two ways would split a patient's history in two."""
    ids = labels(cells)
    merged, _ = settle_zeros(str(cells.name), ids, "ignore")
    refuse(
        cells,
        np.append(~ids.values.isin(merged.values), False)[ids.codes],
        "has ids that also occur with more leading zeros",
        "Spell them alike if they are the same patient, and renumber them if they are not.",
    )
    return ids


def facts_of(about: About) -> DischargeFacts:
    assert about.discharges is not None
    return about.discharges


def complete_stays(
    frame: pd.DataFrame,
    names: Iterable[str | None],
    missing: Missing,
    outcomes: Mapping[str, Floats] | None = None,
) -> tuple[pd.DataFrame, Booleans, list[str]]:
    """Apply `missing=` to the columns named. Return the rows kept, their mask and a note.

    `outcomes` holds columns that have been read, in which a label such as "unknown" is NaN.
    """
    gaps = {name: missing_mask(column(frame, name)) for name in names if name is not None}
    gaps |= {name: np.isnan(values) for name, values in (outcomes or {}).items()}
    limits.check_rows(len(frame))
    kept, notes = complete_rows(gaps or {"": np.zeros(len(frame), bool)}, missing)
    return frame if kept.all() else frame[kept], kept, notes


def patient_blocks(starts: Integers, rows: int) -> list[slice]:
    """Cut patients, whose rows begin at `starts`, into runs of about so many rows."""
    edges = np.searchsorted(starts, [*range(0, starts[-1], rows), starts[-1]])
    return [slice(*pair) for pair in pairwise(np.unique(edges).tolist())]


def _sort_key(cells: pd.Series) -> Floats | Integers:
    """Return visit numbers, dates or ordered categories as numbers. As text, 10 precedes 2."""
    if isinstance(cells.dtype, pd.CategoricalDtype) and cells.dtype.ordered:
        return cells.cat.codes.to_numpy(np.int64)
    if cells.dtype.kind in "ium":
        return cells.to_numpy().astype(np.int64)
    if cells.dtype.kind != "M" and np.isnan(each_cell(cells, as_number)).mean() < 0.5:
        return numbers(cells)
    return dates(cells).astype(np.int64)
