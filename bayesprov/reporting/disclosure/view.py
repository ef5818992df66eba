"""A fit as it is published: each table computed once, and with small counts withheld.

A view answers to the names of the fit's tables, so figures are drawn from it too. It has only those
that it lists: a table that a fit gains is withheld until it is given a rule.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from inspect import signature
from typing import Any, ClassVar, Self

import pandas as pd

from bayesprov.arrays import Booleans, Floats
from bayesprov.columns.values import several
from bayesprov.errors import DataError
from bayesprov.reporting.disclosure.masking import withhold
from bayesprov.reporting.disclosure.notes import without_small_counts
from bayesprov.results.methods import methods

type Names = tuple[str, ...]

# The tables that take each of a report's choices.
TAKERS = {
    "reference": ("rates", "flags", "ranks", "tiers", "funnel", "forecast"),
    "within": ("rates", "flags", "ranks", "tiers", "funnel", "forecast", "trends"),
    "cuts": ("ranks", "tiers"),
}
# The tables in which a hidden row keeps a rounded estimate.
_ROUNDED = ("rates", "point_rates", "composite", "flags", "forecast", "trends")
_WITHHELD = "{!r} is withheld: no rule says how to hide its small counts."


@dataclass(frozen=True, eq=False, repr=False)
class Published:
    """What a report may show of a fit. Only `fit`, `whole` and `exact` hide nothing."""

    fit: Any
    below: int | None
    choices: dict[str, Any]  # those of `TAKERS` that were stated
    _known: dict[str, pd.DataFrame] = field(default_factory=dict, init=False)

    _FACTS: ClassVar[Names] = ("about", "converged", "convergence_sentence")
    _POPULATION_TABLES: ClassVar[Names] = ("coefficients", "variation", "correlations")
    _PROVIDER_TABLES: ClassVar[Names] = ()

    def __getattr__(self, name: str) -> Any:
        if name in self._FACTS:
            return getattr(self.fit, name)
        if name in (*self._POPULATION_TABLES, *self._PROVIDER_TABLES):
            return partial(self.table, name)
        if hasattr(type(self), name):  # a property that failed, whose own error is the one to see
            return object.__getattribute__(self, name)
        raise AttributeError(_WITHHELD.format(name))

    @property
    def whole(self) -> Any:
        """The fit of all periods."""
        return self.fit

    def table(self, name: str, *arguments: Any, **options: Any) -> pd.DataFrame:
        """Return one of the fit's tables as it may be published."""
        if name not in self._POPULATION_TABLES:
            raise DataError(_WITHHELD.format(name))
        table = self.exact(name, *arguments, **options)
        return table if self.below is None else withhold(table)

    def exact(self, name: str, *arguments: Any, **options: Any) -> pd.DataFrame:
        """Return one of the fit's own tables, for a summary that tells no provider's counts."""
        compute = getattr(self.whole if name in self._POPULATION_TABLES else self.fit, name)
        usual = {name: each.default for name, each in signature(compute).parameters.items()}
        options = self._choices_for(name, *arguments) | options
        stated = {n: value for n, value in options.items() if repr(value) != repr(usual.get(n))}
        if (key := repr((name, arguments, sorted(stated.items())))) not in self._known:
            self._known[key] = compute(*arguments, **options)
        return self._known[key].copy()

    def _choices_for(self, table: str, score: Any = None, *_: Any) -> dict[str, Any]:
        taken = [name for name in self.choices if table in TAKERS[name]]
        level = score if taken and self.about.model == "ProviderModel" else None
        return {name: value for name, value in self.choices_at(level).items() if name in taken}

    def choices_at(self, level: str | None) -> dict[str, Any]:
        """Return the choices that hold for a level: a surgeon at several hospitals has no state."""
        if level is None or "within" not in self.choices:
            return self.choices
        wanted = set(several(self.choices["within"]))
        having = [name for name in self.about.levels if wanted <= set(self.units(name))]
        if level in having or not having:  # if none has it, the fit says so
            return self.choices
        return {name: value for name, value in self.choices.items() if name != "within"}

    def draws(self, name: str, **options: Any) -> Floats:
        """Return the draws of a population parameter."""
        if name not in self.fit.idata["population"].data_vars:
            raise DataError(_WITHHELD.format(name))
        return self.fit.draws(name, **options)

    @property
    def notes(self) -> list[str]:
        return [without_small_counts(note, self.below) for note in self.whole.notes]

    def methods(self) -> str:
        stated = self.choices_at(next(iter(self.about.levels), None))
        chosen = {name: stated.get(name) for name in ("reference", "within")}
        return methods(self.whole, notes=self.notes, **chosen)

    @property
    def own_columns(self) -> list[str]:
        """The user's columns of ids, names and attributes."""
        levels = self.about.effect_terms if self._PROVIDER_TABLES else ()
        return [name for level in levels for name in (level.name, *level.details)]

    @property
    def notice(self) -> str:
        """Tell a reader what is hidden."""
        if self.below is None:
            return ""
        kept = " Such a row keeps its verdict and a rounded estimate, which is still uncertain."
        return (
            f"To protect patients, counts under {self.below} other than zero are hidden, along "
            "with any figure that would give one away. So some larger counts are hidden too."
        ) + kept * bool(self._PROVIDER_TABLES)


@dataclass(frozen=True, eq=False, repr=False)
class PublishedCard(Published):
    """The view of a fit that judges providers, in one of its periods."""

    every_period: bool = False  # whether the exported tables are to cover them all
    _others: dict[Any, Any] = field(default_factory=dict, kw_only=True)  # the periods' views

    _FACTS: ClassVar[Names] = (
        *Published._FACTS,
        "strata",
        "units",
        "ids",
        "level_named",
        "periods",
    )
    _PROVIDER_TABLES: ClassVar[Names] = ("rates", "ranks", "reliability", "trends", "forecast")

    @property
    def whole(self) -> Any:
        return self.fit.whole

    def table(self, name: str, *arguments: Any, **options: Any) -> pd.DataFrame:
        if name not in self._PROVIDER_TABLES:
            return super().table(name, *arguments, **options)
        table = self.exact(name, *arguments, **options)
        if self.below is None:
            return table
        views = [self]
        if name == "forecast":
            views = [self.at(self.periods[-1])]
        elif name == "trends":
            views = [self.at(table[end].iloc[0]) for end in ("from_period", "to_period")]
        rows = [view._hidden_rows(name, table, *arguments, **options) for view in views]
        hidden, summed = rows[0][0] | rows[-1][0], rows[0][1] | rows[-1][1]
        return withhold(
            table, hidden, ids=self.own_columns, summed=summed, rounded=name in _ROUNDED
        )

    def _hidden_rows(
        self, name: str, table: pd.DataFrame, *arguments: Any, **options: Any
    ) -> tuple[Booleans, Booleans]:
        """Mark the rows of a table that are hidden, and those that add up a hidden count."""
        raise NotImplementedError

    @property
    def period(self) -> Any:
        return self.periods[self.fit.period_position] if len(self.periods) else None

    def at(self, period: Any) -> Self:
        """Return the view of another period."""
        fit = self.fit.at(period)
        if not self.fit.is_forecast:
            self._others.setdefault(self.fit.period_position, self)
        return self._others.setdefault(fit.period_position, replace(self, fit=fit))

    def next_period(self) -> Self:
        """Return the view of the forecast, which hides what the last period does."""
        if "next" not in self._others:
            self._others["next"] = replace(self, fit=self.fit.next_period())
        return self._others["next"]

    def each_period(self) -> list[Self]:
        return list(map(self.at, self.periods)) or [self]

    def history(self, name: str, *arguments: Any, **options: Any) -> pd.DataFrame:
        """Return a table of every period, stacked."""
        views = self.each_period()
        return by_period({view.period: view.table(name, *arguments, **options) for view in views})

    @property
    def has_trends(self) -> bool:
        """A trend takes shrunken effects, and a stratum that has cases at both of its ends."""
        if not self.fit.period_position or self.about.fixed:
            return False
        first, last = (
            view.exact("cells").query("cases > 0")["stratum"]
            for view in (self.at(self.periods[0]), self)
        )
        return bool(first.isin(last).any())

    @property
    def has_forecast(self) -> bool:
        return bool(len(self.periods)) and self.period == self.periods[-1] and not self.about.fixed


def by_period(tables: dict[Any, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["period"]).reset_index("period").reset_index(drop=True)
