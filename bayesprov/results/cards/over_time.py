"""What a fit of several periods adds to the report card: trends, and the next period."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesprov.arguments import whole
from bayesprov.arrays import Integers
from bayesprov.errors import DataError
from bayesprov.results.cards.flags import MIN_CASES, TOO_FEW
from bayesprov.results.cards.report_card import ReportCard
from bayesprov.results.cards.score import Score, Within
from bayesprov.results.estimates import check_ci_prob, estimates
from bayesprov.results.periods import fresh_effects

IMPROVING, NO_CLEAR_CHANGE, WORSENING = TRENDS = ("improving", "no clear change", "worsening")

# What only a period's own data could say.
_UNKNOWN_AHEAD = ("events", "observed", "se", "own_counts", "univariate", "shrinkage", "outside")


class CardOverTime(ReportCard):
    def trends(
        self,
        *score: Any,
        between: Sequence[Any] | None = None,
        within: Within = None,
        min_cases: int = MIN_CASES,
        ci_prob: float = 0.95,
        **options: Any,
    ) -> pd.DataFrame:
        """Return each provider's change against the others. A change that all share is no trend.

        Parameters
        ----------
        *score, **options
            What is followed, as for `flags`.
        between
            An earlier and a later period, by default the first and the last.
        within
            An attribute. The change is then against the providers that share it.
        min_cases
            A provider with fewer patients in either period gets no trend.
        ci_prob
            The probability of the interval that sets the trend.

        Returns
        -------
        pandas.DataFrame
            `from_period` and `to_period`; the change's `mean`, `sd`, `lower` and `upper`, on the
            link's scale, or for a composite in the log of its ratio or in SDs; `p_improving`; and
            the `trend`. That is ``"improving"`` or ``"worsening"`` where the interval excludes 0,
            and otherwise ``"no clear change"``. A provider with no verdict in one of the two
            periods has ``"too few cases"``.

        Examples
        --------
        >>> counts, _ = bp.simulate.indicators(30, 1, years=2, seed=1)
        >>> roles = {"levels": "facility", "trials": "eligible", "period": "year"}
        >>> fit = bp.ProviderModel(counts, "events ~ 1", **roles).fit(seed=1)
        >>> fit.trends(min_cases=1)["trend"].mode().item()
        'no clear change'
        """
        check_ci_prob(ci_prob)
        ends = self._ends(between)
        first, last = self._scores_at([self.at(end) for end in ends], *score, **options)
        if not last.shrunken:
            raise DataError("Unshrunken effects would show trends by chance. Fit without fixed=.")
        cases = np.minimum(first.cases_to_judge, last.cases_to_judge)
        too_few = cases < max(whole("min_cases", min_cases, 0), 1)
        changes, sign = last.effects() - first.effects(), 1 if last.higher_is_better else -1

        def table_of(rows: Integers) -> pd.DataFrame:
            draws = changes[:, rows] - changes[:, rows].mean(axis=1, keepdims=True)
            table = estimates(draws, ci_prob)
            moved = sign * (1 * (table["lower"] > 0) - (table["upper"] < 0))
            chance = (np.sign(sign * draws).mean(axis=0) + 1) / 2
            return table.assign(p_improving=chance, trend=np.array(TRENDS)[1 - moved])

        rows = last.rows.drop(columns=["cases", "indicators"], errors="ignore")
        rows = rows.assign(from_period=ends[0], to_period=ends[1])
        table = replace(last, rows=rows).among(cases > 0).by_group(table_of, within)
        return table.assign(trend=table["trend"].mask(too_few, TOO_FEW))

    def _ends(self, between: Sequence[Any] | None) -> pd.Index:
        last = self._position_of(None) if self.period_position is None else self.period_position
        named = between if isinstance(between, list | tuple) else ()
        places = [0, last] if between is None else [self._position_of(each) for each in named]
        if len(places) != 2 or places[0] >= places[1]:
            raise DataError(
                f"`between` must name an earlier and a later one of {self.periods.tolist()}, "
                f"not {between!r}."
            )
        return self.periods[places]

    def _scores_at(self, views: list[Self], *score: Any, **options: Any) -> list[Score]:
        """Return scores of some periods that can be compared with each other."""
        return [view._score(*score, **options) for view in views]

    def forecast(self, *arguments: Any, ahead: int = 1, **options: Any) -> pd.DataFrame:
        """Return `rates` for the next period, with the drift of the effects in its intervals.

        The intercepts, the cases and the case mix are taken to stay as in the last period.

        Parameters
        ----------
        *arguments, **options
            As for `rates`.
        ahead
            How many periods on, each as long as the shortest gap between those fitted.

        Returns
        -------
        pandas.DataFrame
            The columns of `rates`. Those that need the period's own outcomes are blank.

        Examples
        --------
        >>> counts, _ = bp.simulate.indicators(30, 1, years=2, seed=1)
        >>> roles = {"levels": "facility", "trials": "eligible", "period": "year"}
        >>> fit = bp.ProviderModel(counts, "events ~ 1", **roles).fit(seed=1)
        >>> bool(fit.forecast()["sd"].mean() > fit.rates()["sd"].mean())
        True
        """
        table = self.next_period(ahead).rates(*arguments, **options)  # type: ignore[attr-defined]
        for name in table.columns.intersection(_UNKNOWN_AHEAD):
            table[name] = table[name].where(np.zeros(len(table), bool))
        return table

    @property
    def is_forecast(self) -> bool:
        """Whether this is the view that `next_period` gives."""
        return "_ahead" in vars(self)

    def next_period(self, ahead: int = 1) -> Self:
        """Return a view of the last period in which the effects have drifted `ahead` periods on."""
        position, last = self._position_of(None), self.whole.at()
        if self.about.fixed:
            raise DataError("Fixed effects do not drift, so they give no forecast. Drop fixed=.")
        gap = whole("ahead", ahead, 1) * np.diff(self.about.times).min()
        rng = np.random.default_rng([self.about.seed or 0, ahead])
        groups = {name: group.to_dataset() for name, group in last.idata.children.items()}
        posterior = groups["posterior"] = groups["posterior"].drop_vars("rate", errors="ignore")
        for level, units in self.about.units.items():
            name, sd = f"effect_{level}", last.draws(f"sd_{level}", thinned=True)
            kept = last.draws(f"persistence_{level}", thinned=True)[:, None] ** gap
            effects = fresh_effects(
                sd * np.sqrt(1 - kept**2), last._pairs(level, thinned=True), units, rng
            )
            effects += kept[..., None].astype(np.float32) * last.draws(name)
            by_chain = effects.reshape(posterior.sizes["chain"], -1, *effects.shape[1:])
            posterior[name] = (posterior[name].dims, by_chain.mT)
        return self.whole._view(type(last.idata).from_dict(groups), position, _ahead=ahead)
