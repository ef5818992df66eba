"""What each row says of the outcome, before any row is left out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from bayesprov.arrays import Booleans, Floats, Integers
from bayesprov.messages import counted

_ARRAYS = ("least", "most", "size", "error", "expected")


class Fault(NamedTuple):
    """Something that cannot be, such as more deaths than cases."""

    column: str
    problem: str
    remedy: str


@dataclass(frozen=True, eq=False)
class Readings:
    """The first four arrays become `Observed`'s. The dicts hold a mask of the rows."""

    least: Floats  # NaN where the outcome is missing
    most: Floats
    size: Floats  # 0 for an empty cell
    error: Floats
    expected: Floats  # a rate or value, on the user's scale; NaN where there is none
    gaps: dict[str, Booleans] = field(default_factory=dict)  # missing values, by column
    faults: dict[Fault, Booleans] = field(default_factory=dict)
    remarks: dict[tuple[str, str], Booleans] = field(default_factory=dict)  # by noun and text

    @classmethod
    def of(cls, values: Floats, size: Floats, **more: Any) -> Self:
        """Return rows that, unless `more` says so, have no range, error or expected value."""
        error, expected = (np.broadcast_to(value, len(values)) for value in (0.0, np.nan))
        usual: dict[str, Any] = {"most": values, "error": error, "expected": expected}
        return cls(least=values, size=size, **usual | more)

    @classmethod
    def joined(cls, parts: Sequence[tuple[Integers, Self]], rows: int) -> Self:
        """Put readings of some of the rows together. Rows that none has are empty."""
        least, most, size, error = np.zeros((4, rows))
        whole = cls(least, most, size, error, np.full(rows, np.nan))
        for positions, part in parts:
            for name, values in vars(part).items():
                if name in _ARRAYS:
                    getattr(whole, name)[positions] = values
                    continue
                for key, mask in values.items():
                    getattr(whole, name).setdefault(key, np.zeros(rows, bool))[positions] = mask
        return whole

    def __getitem__(self, rows: Booleans) -> Self:
        taken: dict[str, Any] = {
            name: values[rows] if name in _ARRAYS else {k: v[rows] for k, v in values.items()}
            for name, values in vars(self).items()
        }
        return type(self)(**taken)

    def notes(self) -> list[str]:
        return [
            f"{counted(int(rows.sum()), noun)} {text}"
            for (noun, text), rows in self.remarks.items()
            if rows.any()
        ]


def without_signs(cells: pd.Series) -> pd.Series:
    """Return percentages with "95%" as "95"."""
    if cells.dtype.kind in "biuf":
        return cells
    return cells.astype(object).map(lambda c: c.removesuffix("%") if isinstance(c, str) else c)
