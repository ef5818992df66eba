"""The published view of each kind of fit."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesprov.arguments import whole
from bayesprov.arrays import Booleans
from bayesprov.errors import DataError
from bayesprov.readmission.fit import ReadmissionFit
from bayesprov.reporting.disclosure.hidden_cells import HiddenCells, places_in
from bayesprov.reporting.disclosure.masking import coarse, withhold
from bayesprov.reporting.disclosure.suppression import Counts, hidden_in_list
from bayesprov.reporting.disclosure.view import TAKERS, Published, PublishedCard
from bayesprov.reporting.held_out_scores import HeldOutScores, scores_of
from bayesprov.results.composite.fit import CompositeFit
from bayesprov.results.composite.weighting import Weighting, Weights
from bayesprov.results.fit import Fit
from bayesprov.results.periods import ALL
from bayesprov.results.provider.fit import ProviderFit

__all__ = ["Published", "PublishedComposite", "PublishedProviders", "PublishedReadmission"]
__all__ += ["publish", "threshold"]

_JUDGING = ("ProviderModel", "CompositeModel")
_MODELS = {"weights": ("CompositeModel",), "validation": ("ReadmissionModel",)}  # else `_JUDGING`


class PublishedProviders(PublishedCard):
    _FACTS = (*PublishedCard._FACTS, "higher_is_better", "references")
    _PROVIDER_TABLES = (*PublishedCard._PROVIDER_TABLES, "flags", "tiers", "effects", "funnel")

    def exact(self, name: str, *arguments: Any, **options: Any) -> pd.DataFrame:
        if name in self._PROVIDER_TABLES:
            arguments = (self.level_named(next(iter(arguments), None)), *arguments[1:])
        return super().exact(name, *arguments, **options)

    @cached_property
    def hidden(self) -> HiddenCells:
        assert self.below is not None
        within = self.choices_at(self.about.levels[0]).get("within")
        if within != self.choices.get("within"):
            raise DataError(
                f"Small counts cannot be hidden within {self.choices['within']!r}: its groups cut "
                f"across {self.about.levels[0]!r}, so their rates would give counts away. Compare "
                "within an attribute of that level, or leave out `within`."
            )
        return HiddenCells.of_providers(self.fit, self.below, within)

    def _hidden_rows(
        self, name: str, table: pd.DataFrame, *arguments: Any, **options: Any
    ) -> tuple[Booleans, Booleans]:
        level = self.level_named(next(iter(arguments), None))
        column = -1 if options.get("overall") else self.strata.get_indexer(table["stratum"])
        return (self.hidden.by_level[level][places_in(self, level, table), column],) * 2


@dataclass(frozen=True, eq=False, repr=False)
class PublishedComposite(PublishedCard):
    """Its tables of scores all take the view's `weights`."""

    weights: Weights = None
    _weightings: dict[Any, Weighting] = field(default_factory=dict, init=False)

    _FACTS = (*PublishedCard._FACTS, "provider", "providers", "risk_adjusted", "domains")
    _SCORE_TABLES = ("composite", "flags", "ranks", "tiers", "reliability", "trends")
    _PROVIDER_TABLES = ("rates", "point_rates", "forecast", *_SCORE_TABLES)

    def exact(self, name: str, *arguments: Any, **options: Any) -> pd.DataFrame:
        if name in (*self._SCORE_TABLES, "indicators"):
            arguments = (self.weights, *arguments[1:])
        return super().exact(name, *arguments, **options)

    def weighting(self, _: Any = None, *, domain: Any = None) -> Weighting:
        """Return the view's weighting. Its shares can be in proportion to hidden counts."""
        if domain not in self._weightings:
            self._weightings[domain] = self.fit.weighting(self.weights, domain=domain)
        return self._weightings[domain]

    @property
    def scored(self) -> int:
        """How many providers are measured on enough indicators to be judged."""
        return int(self.weighting().judged.sum())

    @cached_property
    def hidden(self) -> HiddenCells:
        assert self.below is not None
        return HiddenCells.of_composite(self.fit, self.below)

    @property
    def _cells(self) -> Booleans:
        return self.hidden.by_level[self.provider][:, :-1]

    def _hidden_rows(
        self, name: str, table: pd.DataFrame, *arguments: Any, **options: Any
    ) -> tuple[Booleans, Booleans]:
        rows = places_in(self, self.provider, table)
        if name not in self._SCORE_TABLES:
            return (self._cells[rows, self.strata.get_indexer(table["indicator"])],) * 2
        weighting = self.weighting(domain=options.get("domain"))
        summed = (self._cells & (weighting.shares > 0)).any(axis=1)
        return self._dominated(weighting)[rows], summed[rows]

    @cached_property
    def _hidden_moves(self) -> Booleans:
        """Mark the parts of each cell's move, by period and indicator, that would tell a count."""
        sources = np.stack([view._cells for view in self.each_period()], axis=1)
        own = np.arange(len(self.strata))
        moves = sources[:, None] | self._cells[..., None, None]
        # The parts add up to the move, so the population's goes with any other.
        moves[:, own, self.fit.period_position or 0, own] = sources.any(axis=(1, 2))[:, None]
        return moves

    def _dominated(self, weighting: Weighting) -> Booleans:
        """Mark the scores whose precision would tell the cases of one hidden cell."""
        hidden, table = self._cells, self.exact("effects" if weighting.standardised else "rates")
        sd = table["sd"].to_numpy().reshape(hidden.shape)
        if weighting.standardised:
            sd = sd / self.draws(f"sd_{self.provider}").mean(axis=0)
        variance = (weighting.shares * sd) ** 2 * (self.fit.counts.trials > 0)
        dominated = (variance * hidden).max(axis=1) > variance.sum(axis=1) / 2
        lone = (hidden & (weighting.shares > 0)).sum(axis=1) == 1
        return dominated | (lone & (weighting.scheme == "facility-opportunity"))

    def explanations(self) -> xr.Dataset:
        """Return the fit's `explanations`, without the moves of a hidden cell or those from one."""
        exact = self.fit.explanations()[["start", "mean", "evidence"]]
        if self.below is None:
            return exact
        own = exact["mean"].copy(data=self._cells)
        return exact.assign(
            start=exact["start"].where(~own),
            mean=exact["mean"].where(~own, coarse(exact["mean"].to_numpy())),
            evidence=exact["evidence"].where(~self._hidden_moves.reshape(exact["evidence"].shape)),
        )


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
    choices = {name: options[name] for name in TAKERS if name in options}
    every = isinstance(period := options.get("period"), str) and period == ALL
    parts = fit.at(None if every and len(fit.periods) else period), below, choices, every
    if isinstance(fit, ProviderFit):
        return PublishedProviders(*parts)
    view = PublishedComposite(*parts, options.get("weights"))
    view.weighting()  # refuses bad weights before any work
    return view
