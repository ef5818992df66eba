"""A fit as it is published: each table computed once, and with small counts withheld.

Figures are drawn from these views too, so that none can show what the tables hide. A view has
one threshold and one weighting, and takes every other option at its default.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.arguments import whole
from bayesprov.arrays import Booleans, Integers
from bayesprov.errors import DataError
from bayesprov.readmission.fit import ReadmissionFit
from bayesprov.reporting.disclosure.masking import ESTIMATES, withhold
from bayesprov.reporting.disclosure.suppression import cells_to_hide
from bayesprov.reporting.held_out_scores import Scores, scores_of
from bayesprov.reporting.once import once
from bayesprov.results.composite.fit import CompositeFit
from bayesprov.results.composite.weighting import DEFAULT_SCHEME, Weights
from bayesprov.results.fit import Fit
from bayesprov.results.provider.fit import ProviderFit
from bayesprov.results.provider.standardised_rates import Method


@dataclass(frozen=True, eq=False, repr=False)
class PublishedProviders(ProviderFit):
    source: ProviderFit = field(kw_only=True)
    below: int | None = None

    def exact(self, name: str, level: str | None, **options: Any) -> pd.DataFrame:
        """Return one of the fit's own tables, with nothing withheld."""
        level, key = self.level_named(level), tuple(sorted(options.items()))
        compute = getattr(self.source, name)
        return once(self.source, (name, level, key), lambda: compute(level, **options)).copy()

    def table(self, name: str, level: str | None, *, overall: bool) -> pd.DataFrame:
        """Return a table whose hidden rows keep nothing but their ids."""
        hidden = self.hidden(level, overall)
        return withhold(self.exact(name, level, overall=overall), hidden, keep=self.about.levels)

    def exact_rates(
        self, level: str | None, method: Method = "indirect", *, overall: bool
    ) -> pd.DataFrame:
        return self.exact("rates", level, method=method, overall=overall)

    def rates(
        self,
        level: str | None = None,
        method: Method = "indirect",
        *,
        overall: bool = False,
        **_: Any,
    ) -> pd.DataFrame:
        table, hidden = (
            self.exact_rates(level, method, overall=overall),
            self.hidden(level, overall),
        )
        return withhold(table, hidden, keep=self.about.levels, rounded=ESTIMATES)

    def funnel(self, level: str | None = None, *, overall: bool = False, **_: Any) -> pd.DataFrame:
        """Return what the figure needs. Hidden rows are not drawn, but help to set the limits."""
        keep = (*self.about.levels, "cases", "expected")
        table = self.exact("funnel", level, overall=overall)
        return withhold(table, self.hidden(level, overall), keep=keep)

    def hidden(self, level: str | None, overall: bool) -> Booleans | None:
        """Mark the hidden rows of a level's tables."""
        if self.below is None:
            return None
        cells = self.masks[1 + self._depth(level)]
        return cells[:, -1] if overall else cells[:, :-1].ravel()

    @property
    def masks(self) -> list[Booleans]:
        return once(self.source, ("masks", self.below), self._choose_masks)

    def _choose_masks(self) -> list[Booleans]:
        assert self.below is not None
        cells, shape = self.cells(), (-1, len(self.strata))
        cases, events = (cells[name].to_numpy(float).reshape(shape) for name in ("cases", "events"))
        # The identity link serves a yes-or-no outcome too, whose sums are counts.
        counts = self.about.link != "identity" or bool(
            ((events % 1 == 0) & (events >= 0) & (events <= cases)).all()
        )
        parents = [level.parent for level in self.source._hierarchy.levels]
        masks = cells_to_hide(cases, events if counts else None, parents, self.below)
        if masks[0][0, -1]:
            raise DataError(
                f"The whole data set has a count under {self.below}, which its overall rate would "
                "give away. Add data, or lower `hide_counts_below`."
            )
        return masks


@dataclass(frozen=True, eq=False, repr=False)
class PublishedComposite(CompositeFit):
    source: CompositeFit = field(kw_only=True)
    below: int | None = None
    weights: Weights = DEFAULT_SCHEME

    def exact(self, name: str) -> pd.DataFrame:
        """Return one of the fit's own tables of composites, with nothing withheld."""
        weights = self.weights
        key = name, weights if isinstance(weights, str) else tuple(dict(weights).items())
        options = {"n": self.tier_count} if name == "tiers" else {}
        compute = getattr(self.source, name)
        return once(self.source, key, lambda: compute(weights, **options)).copy()

    @cached_property
    def scored(self) -> int:
        return int(self.weighting().scored.sum())

    @property
    def tier_count(self) -> int:
        return min(5, self.scored)

    def weighting(self, weights: Any = None) -> Any:
        return self.source.weighting(self.weights)

    def rates(self, **_: Any) -> pd.DataFrame:
        hidden = None if self.below is None else self.masks[1].ravel()
        keep = (self.provider, "population")
        return withhold(self._exact_rates, hidden, keep=keep, rounded=ESTIMATES)

    def point_rates(self) -> pd.DataFrame:
        return self.rates()

    def composite(self, weights: Any = None, **_: Any) -> pd.DataFrame:
        return self.table("composite")

    def tiers(self, weights: Any = None, n: int = 5) -> pd.DataFrame:
        return self.table("tiers")

    def table(self, name: str) -> pd.DataFrame:
        """Return a table of composites, without the sums over cells of which one is hidden."""
        table = self.exact(name)
        if self.below is None:
            return table
        partly = self.masks[1].any(axis=1)
        for total in table.columns.intersection(["observed", "observed_share", "cases"]):
            table[total] = table[total].mask(partly)
        rounded = () if name == "ranks" else ESTIMATES
        table = withhold(table, self._dominated, keep=[self.provider], rounded=rounded)
        return table.assign(hidden=partly)

    @property
    def _exact_rates(self) -> pd.DataFrame:
        return once(self.source, "rates", self.source.rates)

    @cached_property
    def _dominated(self) -> Booleans:
        """Mark the composites that would tell the cases of one hidden cell."""
        hidden, shares = self.masks[1], self.weighting().shares
        sd = self._exact_rates["sd"].to_numpy().reshape(hidden.shape)
        variance = (shares * sd) ** 2 * (self.counts.trials > 0)
        dominated = (variance * hidden).max(axis=1) > variance.sum(axis=1) / 2
        own_cases = isinstance(self.weights, str) and self.weights == "facility-opportunity"
        return dominated | (own_cases & (hidden.sum(axis=1) == 1))

    @property
    def masks(self) -> tuple[Booleans, Booleans]:
        """Mark the hidden totals of indicators, and the hidden providers by indicators."""
        return once(self.source, ("masks", self.below), self._choose_masks)

    def _choose_masks(self) -> tuple[Booleans, Booleans]:
        assert self.below is not None
        trials = self.counts.trials
        events = self.cells()["events"].to_numpy().reshape(trials.shape)
        columns = [
            hidden_in_list(*each, self.below) for each in zip(trials.T, events.T, strict=True)
        ]
        totals, cells = zip(*columns, strict=True)
        return np.array(totals), np.column_stack(cells)


def hidden_in_list(cases: Any, events: Any, below: int) -> tuple[bool, Booleans]:
    """Say whether a plain list's total is hidden, and which of its entries are."""
    parents: list[Integers] = [np.zeros(len(cases), np.int64)]
    columns = (np.asarray(values, float)[:, None] for values in (cases, events))
    total, cells = cells_to_hide(next(columns), next(columns), parents, below)
    return bool(total.any()), cells.any(axis=1)


@dataclass(frozen=True, eq=False, repr=False)
class PublishedReadmission(ReadmissionFit):
    source: ReadmissionFit = field(kw_only=True)
    below: int | None = None
    scored: Scores | None = None

    @cached_property
    def scores(self) -> dict[str, pd.DataFrame]:
        """The `performance` and `calibration` on held-out discharges, if there were any."""
        if self.scored is None:
            return {}
        calibration, hidden = pd.DataFrame(self.scored["calibration"]), None
        if self.below is not None:
            whole_set, hidden = hidden_in_list(
                calibration["cases"], calibration["events"], self.below
            )
            if whole_set:
                raise DataError(
                    f"The validation set has a count under {self.below}, which its measures would "
                    "give away. Use more patients, or lower `hide_counts_below`."
                )
        return {
            "performance": pd.DataFrame(self.scored["performance"]),
            "calibration": withhold(calibration, hidden, keep=["predicted"]),
        }


type Published = PublishedProviders | PublishedComposite | PublishedReadmission


def threshold(fit: Fit, below: int | None) -> int | None:
    """Return the count below which to hide: the one given, or that of the command that fitted."""
    below = fit.about.reported.get("hide_counts_below", 1) if below is None else below
    return None if whole("hide_counts_below", below, 1) == 1 else int(below)


def publish(fit: Fit, below: int | None, weights: Weights | None, validation: Any) -> Published:
    """Return the view for a kind of fit, refusing an option that it has no use for."""
    if not isinstance(fit, ProviderFit | CompositeFit | ReadmissionFit):
        raise DataError(
            f"Pass what a model's `fit()` or `bp.load` returns, not {type(fit).__name__}."
        )
    if weights is not None and not isinstance(fit, CompositeFit):
        raise DataError("`weights` is for the fit of a CompositeModel. Leave it out.")
    if validation is not None and not isinstance(fit, ReadmissionFit):
        raise DataError("`validation` is for the fit of a ReadmissionModel. Leave it out.")
    earlier = fit.about.reported
    parts = fit.idata, fit.about, fit.model, threshold(fit, below)
    if isinstance(fit, ProviderFit):
        return PublishedProviders(*parts, source=fit)
    if isinstance(fit, ReadmissionFit):
        scores = earlier.get("scores") if validation is None else scores_of(fit, validation)
        return PublishedReadmission(*parts, scores, source=fit)
    weights = earlier.get("weights", DEFAULT_SCHEME) if weights is None else weights
    fit.weighting(weights)  # refuses bad weights before any work
    return PublishedComposite(*parts, weights, source=fit)
