"""A validated table as arrays: all that a model, a sampler or a result needs of the data."""

from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from bayesprov.arrays import Booleans, Floats, Integers

type Link = Literal["logit", "probit", "identity"]


@dataclass(frozen=True, eq=False)
class Level:
    """One level of nesting. Units are sorted by their labels, outermost first."""

    name: str
    labels: pd.DataFrame  # a row per unit; the user's id columns from the outermost to this one
    parent: Integers  # each unit's position in the level above, ascending; zeros at the top

    @property
    def size(self) -> int:
        return len(self.parent)


@dataclass(frozen=True, eq=False)
class Design:
    """The rows that were kept, in the caller's order."""

    link: Link
    outcome: Floats  # events, or a continuous value; the lowest possible count where censored
    outcome_upper: Floats  # the highest possible count: above `outcome` only where censored
    trials: Floats  # 1 for a patient row, 0 for an empty or wholly hidden cell
    offset: Floats  # on the scale of the link
    covariates: Floats  # rows by terms, Fortran order, the user's units, no intercept
    terms: tuple[str, ...]
    stratum: Integers
    strata: tuple[Any, ...]  # the labels; ("all",) where the model has no strata
    unit: Integers  # position in the innermost level; zeros where there are no levels
    levels: tuple[Level, ...]  # outermost first

    @property
    def censored(self) -> Booleans:
        return self.outcome_upper > self.outcome

    def unit_at(self, depth: int) -> Integers:
        """Return each row's position in `levels[depth]`."""
        unit = self.unit
        for level in reversed(self.levels[depth + 1 :]):
            unit = level.parent[unit]
        return unit
