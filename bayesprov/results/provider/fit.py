"""The fit of a `ProviderModel`: report cards, disparities and model checks."""

from collections.abc import Callable, Sequence
from typing import Any, get_args

import numpy as np
import pandas as pd
import xarray as xr

from bayesprov.arguments import one_of
from bayesprov.arrays import Floats
from bayesprov.errors import DataError
from bayesprov.io.reading import Table
from bayesprov.results.cards import reliability
from bayesprov.results.cards.comparisons import chosen_units, pair_table, rank_table
from bayesprov.results.cards.flags import MIN_CASES, count_flags
from bayesprov.results.estimates import check_ci_prob, tabulate
from bayesprov.results.provider import predictive
from bayesprov.results.provider.case_mix_calibration import case_mix_calibration
from bayesprov.results.provider.disparities import PARTS, Disparity, strata_to_compare
from bayesprov.results.provider.funnel import funnel_table
from bayesprov.results.provider.kept_draws import ProviderDraws
from bayesprov.results.provider.standardised_rates import Method


class ProviderFit(ProviderDraws):
    """Posterior draws of a `ProviderModel`, and the tables made from them.

    Tables take a `level`, by default the innermost. They have a row for each provider and stratum,
    or with ``overall=True`` one for each provider. An average provider has an effect of zero at
    that level: an average doctor works at the same hospital, and an average hospital has doctors
    who vary as doctors do. Among fixed effects, the average is the one that would leave the rate of
    all patients as it is.
    """

    def rates(
        self,
        level: str | None = None,
        method: Method = "indirect",
        *,
        overall: bool = False,
        min_cases: int = MIN_CASES,
        margin: float = 0.0,
        ci_prob: float = 0.95,
    ) -> pd.DataFrame:
        """Return each provider's risk-standardised rate, its ratio to average, and its flag.

        Parameters
        ----------
        method
            ``"indirect"`` is predicted over expected events among the provider's own patients,
            times the rate among all. ``"direct"`` is its rate on the whole population's patients,
            and is the one to compare between providers.
        min_cases
            A provider with fewer is flagged ``"too few cases"``.
        margin
            The least difference from average that matters, such as 0.1 for ratios beyond 0.9 or
            1.1. Under the identity link it is in the outcome's units.

        Returns
        -------
        pandas.DataFrame
            `mean`, `sd`, `lower` and `upper` describe the standardised rate. `expected` is an
            average provider's rate on the same patients. `flag` is ``"better"`` or ``"worse"``
            where the interval of `ratio` excludes 1, and `borderline` where another seed could
            change it. `p_better` and `p_worse` are the probabilities of lying beyond the margin.
            A cell with no cases is `imputed`, and takes its ratio from the population's patients.
            The identity link subtracts where the others divide, and adds a `difference`.
        """
        check_ci_prob(ci_prob)
        depth, cells = self._depth(level), self._cells(level, overall)
        judging = {"min_cases": min_cases, "margin": margin, "ci_prob": ci_prob}
        return self._standardiser.table(
            depth, method, overall, cells, higher_is_better=self.higher_is_better, **judging
        )

    def rate_draws(
        self, level: str | None = None, method: Method = "indirect", *, overall: bool = False
    ) -> xr.DataArray:
        """Return the draws of the standardised rates, by chain, draw, provider and stratum."""
        draws = self._standardiser.rate_draws(self._depth(level), method, overall)
        like = self.idata["posterior"].dataset[f"effect_{self.level_named(level)}"]
        like = like.transpose(..., "stratum")
        like = like.isel(stratum=[0]).assign_coords(stratum=["all"]) if overall else like
        return like.copy(deep=False, data=draws.reshape(like.shape)).rename("rate")

    def flag_counts(self, level: str | None = None, **options: Any) -> pd.DataFrame:
        """Count the providers with each flag of `rates`, whose options it takes.

        `expected_false` is how many of those flagged better or worse are expected not to be so,
        or with a `margin` not by that much.
        """
        return count_flags(self.rates(level, **options), ["stratum"])

    def ranks(
        self,
        level: str | None = None,
        method: Method = "direct",
        *,
        overall: bool = False,
        tiers: int | None = None,
        ci_prob: float = 0.95,
    ) -> pd.DataFrame:
        """Return each provider's expected rank (`mean`), rank interval and tier probabilities.

        Providers are ranked by their ratio to average, so a doctor's rank leaves out the hospital's
        effect. Rank 1 and tier 1 are the best. There are five `tiers`, unless providers are fewer.
        """
        cells = self._cells(level, overall).drop(columns="events")
        scores = self._standardiser.excess_draws(self._depth(level), method, overall)[0]
        table = self._by_stratum(
            scores, lambda s: rank_table(s, self.higher_is_better, tiers, ci_prob)
        )
        best = "highest" if self.higher_is_better else "lowest"
        return cells.join(table).assign(direction=f"rank 1 is best: the {best} rates")

    def compare(
        self,
        providers: Sequence[Any],
        level: str | None = None,
        method: Method = "direct",
        *,
        overall: bool = False,
    ) -> pd.DataFrame:
        """Return `p_better`, the probability that the `first` of two providers ranks ahead.

        Name each by its id, or where ids recur by its path, such as ``("St Mary", "Dr 1")``.
        """
        chosen = chosen_units(providers, self.units(level))
        scores = self._standardiser.excess_draws(self._depth(level), method, overall)[0][:, chosen]
        strata = ["all"] if overall else list(self.strata)
        return pair_table(scores, list(providers), strata, self.higher_is_better)

    def reliability(self, level: str | None = None, *, overall: bool = False) -> pd.DataFrame:
        """Return the share of the variance between providers that each one's estimate recovers.

        It is 0 where the data say nothing of a provider and 1 where they settle it. It is measured
        on the link's scale, and counts what a stratum borrows from the others.
        """
        shrunken = self.level_named(level) not in self.about.fixed
        table = self._by_stratum(
            self._hierarchy.effect_draws(self._depth(level), overall),
            lambda s: pd.DataFrame(
                {"reliability": reliability.reliabilities(s, shrunken=shrunken)}
            ),
        )
        return pd.concat([self._cells(level, overall).drop(columns="events"), table], axis=1)

    def reliability_by_volume(
        self, level: str | None = None, *, groups: int = 5, overall: bool = False
    ) -> pd.DataFrame:
        """Return the mean reliability in groups of about equally many providers, by their cases."""
        table = self.reliability(level, overall=overall)
        return _each_stratum(table, lambda rows: reliability.by_volume(rows, groups))

    def cases_needed(
        self, level: str | None = None, *, target: float = 0.7, overall: bool = False
    ) -> pd.DataFrame:
        """Return the `cases` at which reliability reaches a target, and the share `reaching` it."""
        table = self.reliability(level, overall=overall)
        return _each_stratum(table, lambda rows: reliability.cases_for(rows, target))

    def gaps(
        self,
        level: str | None = None,
        *,
        strata: Sequence[Any] | None = None,
        adjusted: bool = True,
        ci_prob: float = 0.95,
    ) -> pd.DataFrame:
        """Return each provider's direct rate in the `second` stratum less that in the `first`.

        Parameters
        ----------
        strata
            The first and the second, where there are more than two or in the other order.
        adjusted
            Whether both rates are on the same patients, so that case mix is not in the gap.

        Returns
        -------
        pandas.DataFrame
            With `p_positive`, and `p_above_average` that the gap exceeds the providers' mean gap.
        """
        disparity = self._disparity(level, strata, adjusted)
        first, second = self.strata[disparity.pair]
        cases, draws = self._hierarchy.levels[disparity.depth].cases.T, disparity.gap_draws()
        labels = self.units(level).assign(first=first, second=second)
        labels["first_cases"], labels["second_cases"] = cases[disparity.pair]
        return tabulate(labels, draws, ci_prob).assign(
            p_positive=(draws > 0).mean(axis=0),
            p_above_average=(draws > draws.mean(axis=1, keepdims=True)).mean(axis=0),
            imputed=(cases[disparity.pair] == 0).any(axis=0),
        )

    def disparity(
        self, level: str | None = None, *, ci_prob: float = 0.95, **options: Any
    ) -> pd.DataFrame:
        """Split the ``"total"`` gap between two strata into three parts that add up to it.

        ``"within"`` is the gap at the same provider, ``"between"`` comes from the strata going to
        different providers, and ``"case mix"`` is the rest. It takes `strata` and `adjusted`,
        as `gaps` does.
        """
        disparity = self._disparity(level, **options)
        first, second = self.strata[disparity.pair]
        labels = pd.DataFrame({"first": first, "second": second, "part": PARTS})
        return tabulate(labels, disparity.part_draws(), ci_prob)

    def funnel(
        self,
        level: str | None = None,
        *,
        overall: bool = False,
        limits: float | Sequence[float] = (0.95, 0.998),
        overdispersed: bool = False,
        min_cases: int = MIN_CASES,
    ) -> pd.DataFrame:
        """Return each provider's unshrunken ratio, and the posterior predictive limits for it.

        The limits are those of a true ratio of 1, or if `overdispersed` those of any provider
        drawn from the fitted distribution. `position` says on which side of them the provider lies,
        and `beyond` is the widest limit that it crosses.
        """
        depth, name = self._depth(level), self.level_named(level)
        if overdispersed:
            self._refuse_fixed(name, "overdispersed=False")
        reference: predictive.Reference = "any" if overdispersed else "average"
        moments, part = self._moments(depth, reference), slice(-1, None) if overall else slice(-1)
        mean, variance = (
            moments[f"{reference}_{moment}_{name}"].to_numpy()[:, part].ravel()
            for moment in ("mean", "variance")
        )
        return funnel_table(self, self._cells(level, overall), mean, variance, limits, min_cases)

    def predictive_check(
        self,
        level: str | None = None,
        *,
        effects: predictive.Effects = "own",
        overall: bool = False,
        data: Table | None = None,
        ci_prob: float = 0.95,
    ) -> pd.DataFrame:
        """Return each provider's observed rate beside the rates that the model replicates for it.

        With its ``"own"`` effects this asks whether the fit reproduces the provider. With ``"new"``
        ones it asks whether the provider belongs to the fitted distribution, which is the sharper
        check. `p_higher` is the probability of a higher replicate, a tie counting half.
        """
        check_ci_prob(ci_prob)
        one_of("effects", effects, get_args(predictive.Effects.__value__))
        if effects == "new":
            self._refuse_fixed(self.level_named(level), 'effects="own"')
        rows, depth, seed = self._rows(data), self._depth(level), self.about.seed or 0
        replicates = predictive.replicate_events(rows, depth, effects, seed)
        cells = self._cells(level, overall)
        return predictive.check_table(rows, depth, replicates, cells, seed, ci_prob)

    def calibration(
        self, *, groups: int = 10, data: Table | None = None, ci_prob: float = 0.95
    ) -> pd.DataFrame:
        """Return observed against fitted rates, in groups of patients of similar case-mix risk.

        A curve that leaves the diagonal calls for splines or interactions in the formula. A
        censored count enters as its posterior mean.
        """
        return case_mix_calibration(self._rows(data), groups, ci_prob)

    def loo(self, *, data: Table | None = None) -> Any:
        """Return ArviZ's leave-one-row-out result, for `az.compare`.

        It judges predictions for another row of a known provider, and says nothing about new
        providers. A thread holds under 30 MB, never a value per row per draw.
        """
        from bayesprov.results.provider.loo import leave_rows_out

        return leave_rows_out(self._rows(data))

    def effects(self, level: str | None = None, *, ci_prob: float = 0.95) -> pd.DataFrame:
        """Return each unit's shrunken effect in each stratum, on the link's scale.

        An effect is the distance from the unit's parent, or with traits from the `target` that they
        set. A cell with no cases is `imputed` from the unit's other strata.
        """
        table, draws = (
            super().effects(level, ci_prob=ci_prob),
            self._hierarchy.levels[self._depth(level)],
        )
        if draws.traits.size:
            table["target"] = np.repeat(draws.traits @ draws.slopes.mean(axis=0), len(self.strata))
        return table

    @property
    def higher_is_better(self) -> bool:
        return self.about.higher_is_better[0]

    def _depth(self, level: str | None) -> int:
        return self.about.levels.index(self.level_named(level))

    def _cells(self, level: str | None, overall: bool) -> pd.DataFrame:
        cells = self.cells(level)
        if not overall:
            return cells
        totals = {
            name: cells[name].to_numpy().reshape(-1, len(self.strata)).sum(axis=1)
            for name in ("cases", "events")
        }
        return self.units(level).assign(stratum="all", **totals)

    @staticmethod
    def _by_stratum(scores: Floats, table_of: Callable[[Floats], pd.DataFrame]) -> pd.DataFrame:
        """Tabulate each stratum's draws by providers, and order the rows as `cells` does."""
        tables = [table_of(scores[:, :, stratum]) for stratum in range(scores.shape[2])]
        return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)

    def _disparity(
        self, level: str | None, strata: Sequence[Any] | None = None, adjusted: bool = True
    ) -> Disparity:
        pair = strata_to_compare(self, strata, adjusted)
        return Disparity(self._standardiser, self._depth(level), pair, adjusted)

    def _refuse_fixed(self, level: str, remedy: str) -> None:
        if level in self.about.fixed:
            raise DataError(
                f"The {level} effects are fixed, and have no distribution. Use {remedy}."
            )


def _each_stratum(
    table: pd.DataFrame, summarise: Callable[[pd.DataFrame], pd.DataFrame]
) -> pd.DataFrame:
    tables = {stratum: summarise(rows) for stratum, rows in table.groupby("stratum", sort=False)}
    return pd.concat(tables, names=["stratum"]).reset_index("stratum").reset_index(drop=True)
