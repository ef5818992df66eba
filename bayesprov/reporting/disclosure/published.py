"""A fit as it is published: each table computed once, and with small counts withheld.

A view answers to the names of the fit's tables, so figures are drawn from it too. It has only those
that are listed here: a table that a fit gains is withheld until it is given a rule.
"""

from dataclasses import dataclass, field
from functools import cached_property, partial
from inspect import signature
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayesprov.arguments import whole
from bayesprov.arrays import Booleans, Floats
from bayesprov.errors import DataError
from bayesprov.readmission.fit import ReadmissionFit
from bayesprov.reporting.disclosure.masking import withhold
from bayesprov.reporting.disclosure.notes import without_small_counts
from bayesprov.reporting.disclosure.suppression import Counts, cells_to_hide, hidden_in_list
from bayesprov.reporting.held_out_scores import HeldOutScores, scores_of
from bayesprov.results.composite.fit import CompositeFit
from bayesprov.results.composite.weighting import DEFAULT_SCHEME, Weights
from bayesprov.results.fit import Fit
from bayesprov.results.methods import methods
from bayesprov.results.provider.fit import ProviderFit

# The tables that take each of a report's choices. All of a provider's tables take the period.
_TAKERS = {
    "reference": ("rates", "funnel", "flags", "forecast"),
    "within": ("rates", "flags", "ranks", "tiers"),
    "cuts": ("ranks", "tiers"),
}
_JUDGING = ("ProviderModel", "CompositeModel")
_MODELS = {"weights": ("CompositeModel",), "validation": ("ReadmissionModel",)}  # else `_JUDGING`
_ROUNDED = ("rates", "point_rates", "composite", "flags", "explain")  # keep a hidden row's estimate


@dataclass(frozen=True, eq=False, repr=False)
class Published:
    """What a report may show of a fit. Only `fit` and `exact` hide nothing."""

    fit: Any
    below: int | None
    choices: dict[str, Any]  # the `reference`, `within`, `cuts` and `period` that were stated
    _known: dict[str, pd.DataFrame] = field(default_factory=dict, init=False)

    _FACTS: ClassVar[tuple[str, ...]] = ("about", "converged", "convergence_sentence")
    _POPULATION_TABLES: ClassVar[tuple[str, ...]] = ("coefficients", "variation", "correlations")
    _PROVIDER_TABLES: ClassVar[tuple[str, ...]] = ()

    def __getattr__(self, name: str) -> Any:
        if name in self._FACTS:
            return getattr(self.fit, name)
        if name in (*self._POPULATION_TABLES, *self._PROVIDER_TABLES):
            return partial(self.table, name)
        raise AttributeError(f"{name!r} is withheld: no rule says how to hide its small counts.")

    def table(self, name: str, *arguments: Any, **options: Any) -> pd.DataFrame:
        """Return one of the fit's tables as it may be published."""
        if name not in (*self._POPULATION_TABLES, *self._PROVIDER_TABLES):
            raise DataError(f"{name!r} is withheld: no rule says how to hide its small counts.")
        table = self.exact(name, *arguments, **options)
        if self.below is None:
            return table
        if name in self._POPULATION_TABLES:
            return withhold(table)
        return self._masked(name, table, *arguments, **options)

    def _masked(self, name: str, table: pd.DataFrame, *_: Any, **__: Any) -> pd.DataFrame:
        raise NotImplementedError

    def exact(self, name: str, *arguments: Any, **options: Any) -> pd.DataFrame:
        """Return one of the fit's own tables, for a summary that tells no provider's counts."""
        compute = getattr(self.fit, name)
        usual = {name: each.default for name, each in signature(compute).parameters.items()}
        options = self._chosen_for(name) | options
        stated = {n: value for n, value in options.items() if repr(value) != repr(usual.get(n))}
        if (key := repr((name, arguments, sorted(stated.items())))) not in self._known:
            self._known[key] = compute(*arguments, **options)
        return self._known[key].copy()

    def _chosen_for(self, table: str) -> dict[str, Any]:
        chosen, dated = self.choices.items(), ("cells", *self._PROVIDER_TABLES)
        return {name: value for name, value in chosen if table in _TAKERS.get(name, dated)}

    def draws(self, name: str, **options: Any) -> Floats:
        """Return the draws of a population parameter."""
        if name not in self.fit.idata["population"].data_vars:
            raise DataError(f"{name!r} is withheld: it is no parameter of the population.")
        return self.fit.draws(name, **options)

    @property
    def notes(self) -> list[str]:
        return [without_small_counts(note, self.below) for note in self.fit.notes]

    def methods(self) -> str:
        return methods(self.fit, notes=self.notes, reference=self.choices.get("reference"))

    @property
    def own_columns(self) -> list[str]:
        """The user's columns of ids, names and attributes."""
        levels = self.about.levels if self._PROVIDER_TABLES else ()
        return list(dict.fromkeys(name for level in levels for name in self.units(level)))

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


class PublishedProviders(Published):
    _FACTS = (*Published._FACTS, "strata", "units", "level_named", "higher_is_better")
    _PROVIDER_TABLES = ("rates", "effects", "funnel", "ranks", "tiers", "reliability")

    def exact(self, name: str, *arguments: Any, **options: Any) -> pd.DataFrame:
        if name in self._PROVIDER_TABLES:
            arguments = (self.level_named(*arguments[:1] or [None]), *arguments[1:])
        return super().exact(name, *arguments, **options)

    def _masked(
        self, name: str, table: pd.DataFrame, level: str | None = None, *_: Any, **options: Any
    ) -> pd.DataFrame:
        level = self.level_named(level)
        cells, units = self.masks[1 + self.about.levels.index(level)], self.units(level)
        column = -1 if options.get("overall") else self.strata.get_indexer(table["stratum"])
        hidden = cells[_places(table, units, self.about.levels), column]
        return withhold(table, hidden, ids=list(units), rounded=name in _ROUNDED)

    @cached_property
    def masks(self) -> list[Booleans]:
        """Mark the population's and each level's hidden cells. The last column is over strata."""
        assert self.below is not None
        cells, shape = self.exact("cells"), (-1, len(self.strata))
        sums = (cells[name].to_numpy(float).reshape(shape) for name in ("cases", "events"))
        masks = cells_to_hide(Counts.of(self.about.family, *sums), self._parents(), self.below)
        if masks[0][0, -1]:
            raise DataError(
                f"The whole data set has a count under {self.below}, which its overall rate would "
                "give away. Add data, or lower `hide_counts_below`."
            )
        return masks

    def _parents(self) -> list[Any]:
        """Return each nested unit's place in the level above."""
        return [
            _places(self.units(level.name), self.units(level.within), self.about.levels)
            if level.within
            else np.zeros(level.size, np.int64)
            for level in self.about.effect_terms
            if not level.crossed
        ]

    @property
    def hidden_totals(self) -> Booleans:
        return self.masks[0][0, :-1]


@dataclass(frozen=True, eq=False, repr=False)
class PublishedComposite(Published):
    """Its tables of scores all take the view's `weights`."""

    weights: Weights

    _FACTS = (*Published._FACTS, "strata", "units", "level_named")
    _FACTS += ("provider", "providers", "risk_adjusted")
    _SCORE_TABLES = ("composite", "flags", "ranks", "tiers", "reliability")
    _PROVIDER_TABLES = ("rates", "point_rates", "explain", *_SCORE_TABLES)

    def exact(self, name: str, *arguments: Any, **options: Any) -> pd.DataFrame:
        if name in self._SCORE_TABLES:
            arguments = (self.weights, *arguments[1:])
        return super().exact(name, *arguments, **options)

    def _chosen_for(self, table: str) -> dict[str, Any]:
        chosen = super()._chosen_for(table)
        return chosen if table != "rates" else {n: chosen[n] for n in chosen.keys() - {"within"}}

    def weighting(self, _: Any = None) -> Any:
        return self._weighting

    @cached_property
    def _weighting(self) -> Any:
        return self.fit.weighting(self.weights)

    @property
    def scored(self) -> int:
        return int(self.weighting().scored.sum())

    @property
    def tier_count(self) -> int:
        return min(5, self.scored)

    def _masked(self, name: str, table: pd.DataFrame, *arguments: Any, **_: Any) -> pd.DataFrame:
        cells, units, summed = self.masks[1], self.units(), None
        if name == "explain":
            provider, indicator = arguments
            hidden = cells[self.providers.get_loc(provider)]
            summed = hidden | hidden[self.strata.get_loc(indicator)]  # the moves add up to its own
        elif name in self._SCORE_TABLES:
            places = _places(table, units, self.about.levels)
            hidden, summed = self._dominated[places], cells.any(axis=1)[places]
        else:
            column = self.strata.get_indexer(table["indicator"])
            hidden = cells[_places(table, units, self.about.levels), column]
        return withhold(table, hidden, ids=list(units), summed=summed, rounded=name in _ROUNDED)

    @cached_property
    def _dominated(self) -> Booleans:
        """Mark the composites that would tell the cases of one hidden cell."""
        hidden, shares, cells = self.masks[1], self.weighting().shares, self.exact("rates")
        sd, trials = (cells[name].to_numpy().reshape(hidden.shape) for name in ("sd", "trials"))
        variance = (shares * sd) ** 2 * (trials > 0)
        dominated = (variance * hidden).max(axis=1) > variance.sum(axis=1) / 2
        own_cases = isinstance(self.weights, str) and self.weights == "facility-opportunity"
        return dominated | (own_cases & (hidden.sum(axis=1) == 1))

    @cached_property
    def masks(self) -> tuple[Booleans, Booleans]:
        """Mark the hidden totals of indicators, and the hidden providers by indicators."""
        assert self.below is not None
        by_indicator = self.exact("cells").groupby("stratum", sort=False)
        lists = [
            hidden_in_list(Counts.of(family, rows["cases"], rows["events"]), self.below)
            for family, (_, rows) in zip(self.about.families, by_indicator, strict=True)
        ]
        totals, cells = zip(*lists, strict=True)
        return np.array(totals), np.column_stack(cells)

    @property
    def hidden_totals(self) -> Booleans:
        return self.masks[0]


@dataclass(frozen=True, eq=False, repr=False)
class PublishedReadmission(Published):
    held_out: HeldOutScores | None

    _FACTS = (*Published._FACTS, "method", "question")
    _POPULATION_TABLES = ("coefficients", "variation", "solution")

    @cached_property
    def scores(self) -> dict[str, pd.DataFrame]:
        """The `performance` and `calibration` on held-out discharges, if there were any."""
        if self.held_out is None:
            return {}
        performance = pd.DataFrame(self.held_out["performance"])
        calibration = pd.DataFrame(self.held_out["calibration"])
        if self.below is None:
            return {"performance": performance, "calibration": calibration}
        counts = Counts.of(self.about.family, calibration["cases"], calibration["events"])
        whole_set, hidden = hidden_in_list(counts, self.below)
        if whole_set:
            raise DataError(
                f"The validation set has a count under {self.below}, which its measures would "
                "give away. Use more patients, or lower `hide_counts_below`."
            )
        return {"performance": withhold(performance), "calibration": withhold(calibration, hidden)}


def _places(table: pd.DataFrame, units: pd.DataFrame, levels: tuple[str, ...]) -> Any:
    """Find each row's provider by its ids, so that no order of the rows can unmask one."""
    ids = [name for name in levels if name in units]
    places = pd.MultiIndex.from_frame(units[ids]).get_indexer(pd.MultiIndex.from_frame(table[ids]))
    assert (places >= 0).all()
    return places


def threshold(fit: Fit, below: int | None) -> int | None:
    """Return the count below which to hide: the one given, or that of the command that fitted."""
    below = fit.about.reported.get("hide_counts_below", 1) if below is None else below
    return None if whole("hide_counts_below", below, 1) == 1 else int(below)


def publish(
    fit: Fit | Published,
    hide_counts_below: int | None = None,
    *,
    weights: Weights | None = None,
    validation: Any = None,
    reference: str | None = None,
    within: Any = None,
    cuts: Any = None,
    period: Any = None,
) -> Published:
    """Return the view of a fit under the options of `bayesprov.report`.

    Pass one view to `report`, `findings` and `result_tables`, and they share its tables.
    """
    stated = {"reference": reference, "within": within, "cuts": cuts, "period": period}
    stated |= {"weights": weights, "validation": validation}
    stated = {name: value for name, value in stated.items() if value is not None}
    if isinstance(fit, Published):
        if stated or hide_counts_below is not None:
            raise DataError("A published view has its options already. Give them to `publish`.")
        return fit
    if not isinstance(fit, ProviderFit | CompositeFit | ReadmissionFit):
        raise DataError(
            f"Pass what a model's `fit()` or `bp.load` returns, not {type(fit).__name__}."
        )
    for name in stated:
        if fit.about.model not in (models := _MODELS.get(name, _JUDGING)):
            raise DataError(f"`{name}` is for the fit of a {' or '.join(models)}. Leave it out.")
    options, below = fit.about.reported | stated, threshold(fit, hide_counts_below)
    if isinstance(fit, ReadmissionFit):
        scores = options.get("scores") if validation is None else scores_of(fit, validation)
        return PublishedReadmission(fit, below, {}, scores)
    choices = {name: options[name] for name in (*_TAKERS, "period") if name in options}
    if isinstance(fit, ProviderFit):
        return PublishedProviders(fit, below, choices)
    view = PublishedComposite(fit, below, choices, options.get("weights", DEFAULT_SCHEME))
    view.weighting()  # refuses bad weights before any work
    return view
