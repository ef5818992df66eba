"""A validated table as arrays: all that a model, a sampler or a result needs of the data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.arrays import Booleans, Floats, Integers
from bayesprov.families.family import Family
from bayesprov.families.observed import Observed


@dataclass(frozen=True, eq=False)
class EffectTerm:
    """One level of providers, each with a vector of effects. Units are sorted by their labels.

    Its tables have a row for each unit. An effect is the distance from the unit's parent.
    """

    name: str
    unit: Integers  # of each row
    labels: pd.DataFrame  # the user's id columns, from the outermost that it lies within to its own
    parent: Integers  # each unit's position in the level `within`, ascending; zeros if none
    within: str | None = None
    crossed: bool = False  # it stands beside the nested levels, and comes last
    fixed: bool = False  # its effects sum to zero, and have no covariance
    details: pd.DataFrame | None = None  # columns that are carried along: a name, and attributes
    label: str | None = None  # which of those is the name
    noun: str | None = None  # the user's word for one unit
    trait_terms: tuple[str, ...] = ()  # the design's covariates that describe these units
    traits: pd.DataFrame | None = None  # further columns, which have a slope in each stratum

    @property
    def size(self) -> int:
        return len(self.parent)

    @property
    def centred_traits(self) -> Floats:
        """Units by `traits`, less their means, so that the intercepts are an average unit's."""
        if self.traits is None:
            return np.empty((self.size, 0))
        return (self.traits - self.traits.mean()).to_numpy(float)


@dataclass(frozen=True, eq=False)
class Design:
    """The rows that were kept, in the caller's order. The first four arrays are `Observed`'s."""

    outcome: Floats
    outcome_upper: Floats
    trials: Floats
    error: Floats
    offset: Floats  # on the scale of the link
    covariates: Floats  # rows by terms, Fortran order, the user's units, no intercept
    terms: tuple[str, ...]
    stratum: Integers
    strata: tuple[Any, ...]  # the labels; ("all",) where the model has no strata
    families: tuple[Family, ...]  # by stratum
    levels: tuple[EffectTerm, ...]  # outermost first, and then any that is crossed
    period: Integers | None = field(default=None, kw_only=True)  # of each row
    periods: tuple[Any, ...] = field(default=(), kw_only=True)  # the labels, in order
    times: tuple[float, ...] = field(default=(), kw_only=True)  # in the steps of `persistence`

    @property
    def observed(self) -> Observed:
        return Observed(self.outcome, self.outcome_upper, self.trials, self.error)

    @property
    def censored(self) -> Booleans:
        return self.observed.censored

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the intercepts and of one unit's effects: strata, or periods by strata."""
        return (len(self.periods), len(self.strata)) if self.periods else (len(self.strata),)

    @property
    def slot(self) -> Integers:
        """Each row's flat position in an array of `shape`."""
        stratum = self.stratum.astype(np.int64, copy=False)
        return stratum if self.period is None else self.period * len(self.strata) + stratum

    def by_family(self) -> Iterator[tuple[Family, Integers | slice]]:
        """Yield each distinct family and its rows."""
        distinct = dict.fromkeys(self.families)
        for family in distinct:
            has = np.array([other == family for other in self.families])
            yield family, slice(None) if len(distinct) == 1 else np.flatnonzero(has[self.stratum])

    def totals(self, level: EffectTerm) -> tuple[Floats, Floats]:
        """Return a level's cases and events, as (periods by) units by strata."""
        period, stratum = np.divmod(self.slot, len(self.strata))
        cell = (period * level.size + level.unit) * len(self.strata) + stratum
        shape = (*self.shape[:-1], level.size, len(self.strata))
        cases, events = np.sum(
            [
                family.totals(self.observed.take(rows), cell[rows], int(np.prod(shape)))
                for family, rows in self.by_family()
            ],
            axis=0,
        )
        return cases.reshape(shape), events.reshape(shape)

    def linear_predictor(
        self,
        intercept: Any,
        coefficient: Any,
        effects: Mapping[str, Any],
        rows: Integers | slice = slice(None),
    ) -> Any:
        """Return the predictor of some rows, in NumPy or in PyTensor.

        `intercept` is by `slot`, `coefficient` by term, and a level's effects by slot and unit,
        with what its `traits` predict added. All may have a last axis of draws. A level that is
        not in `effects` adds nothing.
        """
        slot = self.slot[rows]
        predictor = intercept[slot]
        for level in self.levels:
            if level.name in effects:
                predictor = predictor + effects[level.name][slot, level.unit[rows]]
        if self.terms:
            predictor = predictor + self.covariates[rows] @ coefficient
        if (offset := self.offset[rows]).any():
            predictor = predictor + (offset if predictor.ndim == 1 else offset[:, None])
        return predictor

    def with_rows(self, keep: Booleans) -> "Design":
        """Return some of the rows, with every unit, stratum and period still in its place."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        # Rows are taken along the last axis of the transpose, which keeps the covariates' order.
        by_row: dict[str, Any] = {
            name: array.T.compress(keep, axis=-1).T
            for name, array in values.items()
            if isinstance(array, np.ndarray)
        }
        levels = tuple(replace(level, unit=level.unit[keep]) for level in self.levels)
        return replace(self, levels=levels, **by_row)
