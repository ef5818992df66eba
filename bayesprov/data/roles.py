"""How a table is read: which column does what. A saved fit keeps this, as plain JSON values."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from bayesprov.columns.spelling import header_key
from bayesprov.columns.values import several
from bayesprov.errors import DataError
from bayesprov.formula.covariates import formula_columns, outcome_column
from bayesprov.messages import listed

_LISTS = ("levels", "fixed", "interval", "percent", "attributes")
_VALUES = ("trials", "exposure", "expected_events", "expected", "se")


@dataclass(frozen=True)
class Roles:
    """A model's arguments about its data. `ProviderModel` and `CompositeModel` describe them."""

    outcome: str  # a composite's `events`, or its `estimate` if it has no events
    formula: str
    levels: tuple[str, ...] = ()
    strata: str | None = None  # a composite's `indicator`
    composite: bool = False  # one row a cell, and each stratum may hold its own kind of row
    crossed: str | None = None
    period: str | None = None
    strata_are_periods: bool = False  # found by reading: their labels are years or the like
    # What a row holds
    trials: str | None = None
    exposure: str | None = None
    expected: str | None = None
    expected_events: str | None = None
    estimate: str | None = None  # a composite's
    se: str | None = None
    interval: tuple[str, ...] = ()
    percent: tuple[str, ...] = ()
    shrunken: Any = None
    family: str | None = None
    link: Any = None  # None leaves it to the kind of row
    event: Any = None
    no_event: Any = None
    suppressed_below: int | None = None
    # Who the providers are
    label: Any = None
    attributes: tuple[str, ...] = ()
    noun: Any = None
    fixed: tuple[str, ...] = ()
    traits: str | None = None
    mundlak: Any = False
    domain: str | None = None
    # What to do about faults
    missing: str = "error"
    totals: str = "error"
    leading_zeros: str = "error"
    impossible: str = "error"

    @classmethod
    def of(cls, formula: str, **arguments: Any) -> Self:
        """Return a model's arguments as plain values."""
        plain = {name: _plain(value) for name, value in arguments.items()}
        plain |= {name: several(plain[name]) for name in _LISTS if name in plain}
        return cls(plain.pop("outcome", outcome_column(formula)), formula, **plain)

    @classmethod
    def of_composite(cls, provider: str, indicator: str, events: Any = None, **more: Any) -> Self:
        """Return a composite's arguments."""
        outcome = more.get("estimate") if events is None else events
        if outcome is None:
            raise DataError("Name the column of counts with events=, or of values with estimate=.")
        if outcome == events == more.get("estimate"):
            raise DataError(f"Column {events!r} is both events= and estimate=. Split it in two.")
        if indicator is None or not isinstance(provider, str):
            raise DataError("provider= and indicator= each take the name of one column.")
        keys = {"levels": provider, "strata": indicator}
        return cls.of("events ~ 1", outcome=outcome, composite=True, **keys, **more)

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Return those of a constructor's arguments that are roles."""
        return {each.name: arguments[each.name] for each in fields(cls) if each.name in arguments}

    @property
    def ids(self) -> tuple[str, ...]:
        """The columns of providers' ids: the nested ones, and then any that is crossed."""
        return (*self.levels, *several(self.crossed))

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that say which cell a row belongs to."""
        return (*self.ids, *several(self.strata), *several(self.period))

    @property
    def values(self) -> tuple[str, ...]:
        """The outcome's column, and those of its size, expectation and error."""
        named = (self.outcome, self.estimate, *(getattr(self, name) for name in _VALUES))
        return (*dict.fromkeys(name for name in named if name is not None), *self.interval)

    @property
    def is_sized(self) -> bool:
        """Whether a column gives the size of each count."""
        return any(name is not None for name in (self.trials, self.exposure, self.expected_events))

    @property
    def labels(self) -> tuple[str, ...]:
        """The columns of providers' names."""
        return several(self.label.values() if isinstance(self.label, dict) else self.label)

    @property
    def whole_formula(self) -> str:
        """The formula with the traits added."""
        if self.traits is None:
            return self.formula
        if not isinstance(self.traits, str) or "~" in self.traits or not self.traits.strip():
            raise DataError(f'`traits` reads like "log(volume) + teaching", not {self.traits!r}.')
        stated = formula_columns(f"y ~ {self.traits}")
        if shared := [name for name in stated if name in formula_columns(self.formula)]:
            raise DataError(
                f"{listed(shared)} cannot be both in the formula, where it excuses a provider, and "
                "in `traits`, where it does not. Choose one."
            )
        return f"{self.formula} + ({self.traits})"

    def is_percent(self, name: str | None) -> bool:
        return name is not None and header_key(name) in map(header_key, self.percent)

    def columns(self) -> list[str]:
        """Return every column that is used, once sure that none has two roles."""
        ids = [("a level", name) for name in (*self.levels, self.crossed)]
        exclusive = [("the outcome", self.outcome), *ids]
        if self.estimate != self.outcome:
            exclusive.append(("the estimate", self.estimate))
        # Volume, expected risk and the strata may be covariates or attributes as well.
        shared = [("the strata", self.strata), ("the period", self.period)]
        shared += [(name, getattr(self, name)) for name in _VALUES]
        shared += [("a limit of the interval", name) for name in self.interval]
        covariates = [("a covariate", name) for name in formula_columns(self.whole_formula)]
        details = [("a label", name) for name in self.labels]
        details += [("an attribute", name) for name in self.attributes]
        others = (shared, [*covariates, shared[1]], details, [("the domain", self.domain)])
        names: dict[Any, None] = {}
        for claims in others:
            role_of: dict[Any, str] = {}
            for role, name in exclusive + claims:
                if not isinstance(name, str | int | None):
                    raise DataError(f"Give the name of one column for {role}, not {type(name)}.")
                if name is not None and name in role_of:
                    raise DataError(
                        f"Column {name!r} is used as {role_of[name]} and again as {role}. "
                        "Give it one role."
                    )
                role_of[name] = role
            names |= dict.fromkeys(role_of)
        return [name for name in names if name is not None]


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, np.generic):
        return value.item()
    return value if np.isscalar(value) or not hasattr(value, "__iter__") else several(value)
