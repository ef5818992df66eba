"""How a provider fit gets from its draws, and its rows or what it kept of them, to a score."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self, get_args

import numpy as np
import pandas as pd
import xarray as xr

from bayesprov.arguments import one_of
from bayesprov.arrays import Booleans, Floats
from bayesprov.errors import DataError
from bayesprov.io.reading import Table
from bayesprov.results.cards.flags import BETTER, FEWEST_EXPECTED, NO_DIFFERENT, TOO_FEW, WORSE
from bayesprov.results.cards.over_time import CardOverTime
from bayesprov.results.cards.score import Score, Within, peer_groups
from bayesprov.results.provider.case_mix import CaseMix
from bayesprov.results.provider.fitted_rows import fitted_design, of_period
from bayesprov.results.provider.format_1 import FirstCaseMix
from bayesprov.results.provider.hierarchy import Hierarchy, trait_values
from bayesprov.results.provider.row_blocks import Rows
from bayesprov.results.provider.standardised_rates import Comparison, Method, Reference

DRAWS_GROUP = "provider_draws"


class ProviderDraws(CardOverTime):
    @property
    def higher_is_better(self) -> bool:
        """Whether a high rate is good."""
        return self.about.higher_is_better[0]

    @property
    def references(self) -> tuple[str, ...]:
        """The values of `reference` that this fit can serve."""
        if self.about.saved_format == 1:
            return ("provider",)
        roles = self.about.roles
        has_benchmark = roles.expected is not None or roles.expected_events is not None
        return ("patients", "provider", "expected") if has_benchmark else ("patients", "provider")

    def provider_draws(self) -> xr.Dataset:
        """Return all that the provider-level tables and figures need of the patients' rows.

        Returns
        -------
        xarray.Dataset
            What `save` keeps as the group ``"provider_draws"``. Its variables are not for reading.

        Examples
        --------
        >>> counts = bp.datasets.surgical()
        >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
        >>> int(model.fit(seed=1).provider_draws()["all_events"].sum())
        208
        """
        if self._saved is not None:
            return self._saved
        if self.at() is self:
            return self._case_mix.dataset().merge(self._traits)
        kept = [self.at(period)._case_mix.dataset() for period in self.periods]
        return xr.concat(kept, "period", "all", join="outer", fill_value=0).merge(self._traits)

    def _saved_groups(self) -> dict[str, xr.Dataset]:
        return super()._saved_groups() | {DRAWS_GROUP: self.provider_draws()}

    @cached_property
    def _saved(self) -> xr.Dataset | None:
        return self.idata[DRAWS_GROUP].to_dataset() if DRAWS_GROUP in self.idata.children else None

    @cached_property
    def _traits(self) -> xr.Dataset:
        return trait_values(fitted_design(self.whole, None)) if self._saved is None else self._saved

    @cached_property
    def _hierarchy(self) -> Hierarchy:
        return Hierarchy.of(self, self._traits)

    @cached_property
    def _case_mix(self) -> CaseMix:
        if self.is_forecast:
            return self.whole.at()._case_mix
        if self._saved is not None and self.about.saved_format == 1:
            return FirstCaseMix(self._hierarchy, self._saved, self.idata["providers"].dataset)
        return CaseMix(self._hierarchy, self._saved, self._rows)

    def _rows(self, data: Table | None = None) -> Rows:
        if self.is_forecast:
            raise DataError("A period that is forecast has no rows to check.")
        design = of_period(fitted_design(self.whole, data), self.period_position)
        return Rows(design, self._hierarchy)

    def _traits_and_slopes(self, level: str) -> tuple[Floats, Floats]:
        draws = self._hierarchy.levels[self._depth(level)]
        return draws.traits, np.repeat(draws.slopes[:, None], len(self.strata), axis=1)

    def _depth(self, level: str | None) -> int:
        return self.about.levels.index(self.level_named(level))

    def _cells(self, level: str | None, overall: bool) -> pd.DataFrame:
        """Return the units, `stratum`, `cases`, `events` and `observed`."""
        cells = self.cells(level)
        if not self.about.family.is_count and self._depth(level) < self._hierarchy.innermost:
            # Each site's estimates count by its cases, as they do in what is predicted.
            cells["events"] = self._case_mix.counts(self._depth(level))[0].ravel()
        if overall:
            totals = {
                name: cells[name].to_numpy().reshape(-1, len(self.strata)).sum(axis=1)
                for name in ("cases", "events")
            }
            cells = self.units(level).assign(stratum="all", **totals)
        events = cells["events"]
        if self.about.roles.suppressed_below is None and events.isna().any():
            # A rounded percentage stands for a range of counts, whose middle is what was published.
            middle = self._case_mix.counts(self._depth(level)).mean(axis=0)
            events = middle.sum(axis=1) if overall else middle.ravel()
        return cells.assign(observed=events / cells["cases"].where(cells["cases"] > 0))

    def _comparison(
        self, level: str | None, overall: bool, reference: Reference | None, within: Within
    ) -> Comparison:
        """Return the indirect comparison. The last one is kept, since many tables ask for it."""
        chosen: Any = self.about.reference if reference is None else reference
        one_of("reference", chosen, get_args(Reference.__value__))
        peers = None if within is None else peer_groups(self.units(level), within)
        if self.about.saved_format == 1 and (chosen != "provider" or within is not None):
            raise DataError(
                'This fit was saved in format 1, which kept only reference="provider" among all '
                "providers. Leave out `reference` and `within`, or fit the model again."
            )
        if chosen not in self.references:
            raise DataError(
                'reference="expected" needs expected values. Name their column with expected= or '
                "expected_events= when you build the model."
            )
        peers = None if chosen == "expected" else peers  # a benchmark is the same in every group
        question = self._depth(level), overall, chosen
        key = (*question, None if peers is None else peers.tobytes())
        comparison = Comparison(self._case_mix, self._hierarchy, *question, peers)
        return self._remembered(key, comparison, most=1)

    def _score(
        self,
        level: str | None = None,
        method: Method | None = None,
        *,
        overall: bool = False,
        reference: Reference | None = None,
        within: Within = None,
    ) -> Score:
        comparison = self._comparison(level, overall, reference, within)
        flagged, ranked = (comparison.by(method or usual) for usual in ("indirect", "direct"))
        family, rows = self.about.family, self._cells(level, overall)
        effects = partial(self._hierarchy.effect_draws, flagged.depth, overall)
        return Score(
            self.ids(level),
            rows.drop(columns=["events", "observed"]),
            self.higher_is_better,
            ranked=lambda: ranked.summary.excess,
            excess=lambda: flagged.summary.excess,
            effects=effects,
            is_ratio=family.by_ratio,
            shrunken=flagged.level.sd is not None,
            counted=family.has_cases,
            amend=partial(self._amend, comparison),
            noun="rates" if family.has_cases else f"{family.measure}s",
        )

    def _scores_at(self, views: list[Self], *score: Any, **options: Any) -> list[Score]:
        """The strata count alike in each period, or a change in their mix passes for a trend."""
        cases = np.array([view._hierarchy.cases for view in views])
        if not (weights := cases[-1] * cases.all(axis=0)).any():
            raise DataError("No stratum has cases in both periods. Choose others with between=.")
        scores = super()._scores_at(views, *score, **options)
        return [replace(each, effects=partial(each.effects, weights)) for each in scores]  # type: ignore[call-arg]

    def _too_few(self, comparison: Comparison) -> Booleans:
        """Mark the rows that get no verdict, whatever `min_cases` is."""
        family, cases = self.about.family, comparison.cases.ravel()
        too_few = comparison.alone | (cases == 0)
        if family.is_count and not family.has_cases:
            expected = cases * comparison.summary.reference.expected
            too_few |= expected < FEWEST_EXPECTED - 1e-9
        return too_few

    def _amend(self, comparison: Comparison, flags: pd.DataFrame, ci_prob: float) -> pd.DataFrame:
        """Withhold the flags that the data cannot bear."""
        flag = flags["flag"].mask(too_few := self._too_few(comparison), TOO_FEW)
        settled = too_few
        if comparison.level.sd is None and self.about.saved_format != 1:
            # With no shrinkage, a few events make an interval that excludes 1 too often.
            side = comparison.chance().sure_side(comparison.counts, ci_prob)
            side *= -1 if self.higher_is_better else 1
            by_chance = ((flag == WORSE) & (side != 1)) | ((flag == BETTER) & (side != -1))
            flag, settled = flag.mask(by_chance, NO_DIFFERENT), too_few | (np.abs(side) != 1)
        return flags.assign(flag=flag, borderline=flags["borderline"] & ~settled)
