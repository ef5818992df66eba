"""A provider fit's tables of raw counts against the model: the funnel, and the model's checks."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
import pandas as pd

from bayesprov.arguments import one_of, whole
from bayesprov.errors import DataError
from bayesprov.io.reading import Table
from bayesprov.results.cards.flags import MIN_CASES
from bayesprov.results.cards.score import Within
from bayesprov.results.estimates import check_ci_prob
from bayesprov.results.periods import per_period
from bayesprov.results.provider.fitted_rows import fitted_design
from bayesprov.results.provider.format_1 import FirstCaseMix
from bayesprov.results.provider.funnel import checked_limits, funnel_table
from bayesprov.results.provider.kept_draws import ProviderDraws
from bayesprov.results.provider.own_counts import LIMITS
from bayesprov.results.provider.predictive import Effects, case_mix_calibration, replicate_rates
from bayesprov.results.provider.standardised_rates import Reference


class ProviderChecks(ProviderDraws):
    @per_period
    def funnel(
        self,
        level: str | None = None,
        *,
        overall: bool = False,
        reference: Reference | None = None,
        within: Within = None,
        limits: float | Sequence[float] = LIMITS,
        overdispersed: bool = False,
        min_cases: int = MIN_CASES,
    ) -> pd.DataFrame:
        """Return each provider's unshrunken ratio, and the limits that chance sets to it.

        Parameters
        ----------
        level, overall, reference, within, min_cases, period
            As for `rates`.
        limits
            The share of providers like the reference that each pair of limits holds, at least.
        overdispersed
            Whether the limits are those of any provider from the fitted distribution, and not of
            the reference.

        Returns
        -------
        pandas.DataFrame
            `observed` and `expected` rates; `observed_ratio`, or under the identity link
            `observed_difference`; its limits, such as `lower_95` and `upper_99.8`; the `position`
            against them, and the widest that it lies `beyond`; `effective_cases`, at which it is
            drawn; and if `overdispersed` the `spread` of true rates, on the link's scale.

        Examples
        --------
        >>> counts = bp.datasets.surgical()
        >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
        >>> model.fit(seed=1).funnel().query("beyond == 0.998")["hospital"].tolist()
        ['H']
        """
        comparison = self._comparison(level, overall, reference, within)
        chosen, table = checked_limits(limits), self._cells(level, overall)
        cases = table["cases"].where(table["cases"] > 0).to_numpy(float)
        enough = (cases >= whole("min_cases", min_cases, 0)) | (not self.about.family.has_cases)
        judged, counts = enough & ~self._too_few(comparison), comparison.counts
        if overdispersed:
            self._refuse_fixed(level, "overdispersed=False")
            if comparison.reference == "expected" or within is not None:
                raise DataError(
                    "Overdispersed limits are those of all the fitted providers, so they take "
                    'neither `within` nor reference="expected". Leave one of them out.'
                )
        if isinstance(kept := self._case_mix, FirstCaseMix):
            kind = "any" if overdispersed else "average"
            mean, variance = kept.moments(kind, comparison.depth, overall).reshape(2, -1)
            table["expected"] = mean / cases
            return funnel_table(self, table, counts, variance / cases**2, None, chosen, judged)
        seed = self.about.seed or 0
        tally = comparison.any_provider(seed) if overdispersed else comparison.summary.reference
        chance, expected = comparison.chance(tally.truth), tally.expected
        table["expected"] = np.where(cases > 0, expected, np.nan)
        slope, variance = chance.family.rate_slope(chance.centre), chance.noise(chance.centre)
        if overdispersed:
            spread = chance.spread * slope / self.about.family.rate_slope(chance.centre)
            table["spread"] = np.where(cases > 0, spread, np.nan)
        else:
            variance = variance + chance.spread**2
        return funnel_table(self, table, counts, variance * slope**2, chance, chosen, judged)

    @per_period
    def predictive_check(
        self,
        level: str | None = None,
        *,
        effects: Effects = "own",
        overall: bool = False,
        data: Table | None = None,
        ci_prob: float = 0.95,
    ) -> pd.DataFrame:
        """Return each provider's observed rate beside the rates that the model replicates for it.

        Parameters
        ----------
        level, overall, ci_prob, period
            As for `rates`.
        effects
            With its ``"own"`` effects this asks whether the fit reproduces the provider. With
            ``"new"`` ones it asks whether the provider belongs to the fitted distribution, which
            is the sharper check.
        data
            The table that was fitted, for a fit that was read from a file.

        Returns
        -------
        pandas.DataFrame
            `observed`; the replicates' `mean`, `sd`, `lower` and `upper`; and `p_higher`, the
            probability of a higher replicate, a tie counting half.

        Examples
        --------
        >>> counts = bp.datasets.surgical()
        >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
        >>> check = model.fit(seed=1).predictive_check(effects="new")
        >>> check.loc[check["p_higher"].idxmin(), "hospital"]
        'H'
        """
        check_ci_prob(ci_prob)
        one_of("effects", effects, get_args(Effects.__value__))
        if effects == "new":
            self._refuse_fixed(level, 'effects="own"')
        rows, depth, seed = self._rows(data), self._depth(level), self.about.seed or 0
        replicated = replicate_rates(rows, depth, effects, overall, seed, ci_prob)
        return self._cells(level, overall).join(replicated)

    @per_period
    def calibration(
        self, *, groups: int = 10, data: Table | None = None, ci_prob: float = 0.95
    ) -> pd.DataFrame:
        """Return observed against fitted rates, in groups of patients of similar case-mix risk.

        A curve that leaves the diagonal calls for splines or interactions in the formula.

        Parameters
        ----------
        groups
            How many, of about equally many cases. Rows of equal risk stay together.
        data
            The table that was fitted, for a fit that was read from a file.
        ci_prob, period
            As for `rates`.

        Returns
        -------
        pandas.DataFrame
            Each `group`'s `cases`, `events`, `predicted` rate, and `observed` rate with its `lower`
            and `upper` limits. A censored count enters as its posterior mean.

        Examples
        --------
        >>> visits, _ = bp.simulate.visits({"doctor": 20}, patients=30, seed=1)
        >>> fit = bp.ProviderModel(visits, "outcome ~ x1", levels="doctor").fit(seed=1)
        >>> len(fit.calibration(groups=4))
        4
        """
        return case_mix_calibration(self._rows(data), groups, ci_prob)

    def loo(self, *, data: Table | None = None) -> Any:
        """Return ArviZ's leave-one-row-out result, for `az.compare`.

        It judges predictions for another row of a known provider, and says nothing about new
        providers. It covers all periods, and holds under 30 MB a thread.

        Parameters
        ----------
        data
            The table that was fitted, for a fit that was read from a file.

        Returns
        -------
        arviz_stats.utils.ELPDData
            With `elpd`, `se`, `p`, and each row's `elpd_i` and `pareto_k`.

        Examples
        --------
        >>> visits, _ = bp.simulate.visits({"doctor": 20}, patients=30, seed=1)
        >>> fit = bp.ProviderModel(visits, "outcome ~ x1", levels="doctor").fit(seed=1)
        >>> fit.loo().n_data_points == len(visits)
        True
        """
        from bayesprov.results.provider.loo import leave_rows_out

        design = fitted_design(self.whole, data)
        views = [self] if self.at() is self else [self.at(period) for period in self.periods]
        return leave_rows_out(design, {view.period_position: view._hierarchy for view in views})

    def _refuse_fixed(self, level: str | None, remedy: str) -> None:
        if (name := self.level_named(level)) in self.about.fixed:
            raise DataError(
                f"The {name} effects are fixed, and have no distribution. Use {remedy}."
            )
