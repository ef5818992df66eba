"""The fit of a `ProviderModel`: standardised rates and their verdicts."""

import numpy as np
import pandas as pd
import xarray as xr

from bayesprov.arrays import Floats
from bayesprov.errors import DataError
from bayesprov.results.cards.flags import MIN_CASES, verdict_table
from bayesprov.results.cards.score import Within
from bayesprov.results.estimates import check_ci_prob, estimates
from bayesprov.results.odds_ratios import odds_ratios
from bayesprov.results.periods import per_period
from bayesprov.results.provider.checks import ProviderChecks
from bayesprov.results.provider.gaps import ProviderGaps
from bayesprov.results.provider.standardised_rates import Comparison, Method, Reference


class ProviderFit(ProviderChecks, ProviderGaps):
    """Posterior draws of a `ProviderModel`, and the tables made from them.

    Tables take a `level`, by default the innermost. They have a row for each provider and stratum,
    or with ``overall=True`` one for each provider. A doctor is compared with a reference doctor at
    the same hospital, and a hospital with one whose doctors vary as doctors do.

    The `score` of `flags`, `ranks` and the like is a `level` and a `method`, and their `options`
    are `overall` and `reference`, all as in `rates`. Ranks and tiers go by the direct method.
    """

    @per_period
    def rates(
        self,
        level: str | None = None,
        method: Method = "indirect",
        *,
        overall: bool = False,
        reference: Reference | None = None,
        within: Within = None,
        min_cases: int = MIN_CASES,
        margin: float = 0.0,
        ci_prob: float = 0.95,
    ) -> pd.DataFrame:
        """Return each provider's risk-standardised rate, its ratio to the reference, and its flag.

        Parameters
        ----------
        level
            The providers to judge, by default the innermost.
        method
            ``"indirect"`` compares a provider with the reference on its own patients. ``"direct"``
            is its rate on the whole population's, and is the one to compare between providers.
        overall
            Whether to give one row for a provider, over all strata.
        reference
            ``"patients"``, the default, is the one effect at which expected events add up to
            predicted events. ``"provider"`` is an effect of zero, as CMS has it. ``"expected"``
            takes the model's expected values at face value.
        within
            An attribute, such as ``"State"``. The reference is then that of the providers that
            share it.
        min_cases
            A provider with fewer patients is flagged ``"too few cases"``. Against an exposure or
            expected events, that flag goes to those that expect under one event.
        margin
            The least departure that matters, such as 0.1 for ratios beyond 0.9 or 1.1. Under the
            identity link it is in the outcome's units.
        ci_prob
            The probability of the intervals.
        period
            One of `periods`, or ``"all"``. By default the latest.

        Returns
        -------
        pandas.DataFrame
            `cases`, `events` and the `observed` rate; `expected`, the reference's rate on the same
            patients; the standardised rate's `mean`, `sd`, `lower` and `upper`; `ratio`,
            `ratio_lower` and `ratio_upper`, or under the identity link a `difference`; `flag`,
            `borderline`, `p_better` and `p_worse`, as in `flags`; `own_counts`, where the
            provider's own events lie against the reference's 95% and 99.8% limits, with no
            shrinkage; and `imputed`, for a cell with no cases. A stratum in which nobody has cases
            has no `expected` rate.

        Examples
        --------
        >>> counts = bp.datasets.surgical()
        >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
        >>> rates = model.fit(seed=1).rates().set_index("hospital")
        >>> rates.loc["H", ["flag", "own_counts"]].tolist()
        ['worse', 'far above']
        """
        check_ci_prob(ci_prob)
        comparison = self._comparison(level, overall, reference, within)
        summary, table = comparison.by(method).summary, self._cells(level, overall)
        unknown = self._only_prior(comparison.cases.ravel(), overall)
        table["expected"] = np.where(unknown, np.nan, summary.reference.expected)
        table = table.join(estimates(summary.rate, ci_prob))
        score = self._score(level, method, overall=overall, reference=reference, within=within)
        verdicts = verdict_table(score, min_cases, margin, ci_prob)
        if not score.is_ratio:
            expected = table["expected"].where(table["expected"] > 0)
            table["ratio"] = 1 + verdicts["difference"] / expected
        own_counts = comparison.chance().labels(comparison.counts)
        return table.join(verdicts).assign(own_counts=own_counts, imputed=table["cases"] == 0)

    @per_period
    def rate_draws(
        self,
        level: str | None = None,
        method: Method = "indirect",
        *,
        overall: bool = False,
        reference: Reference | None = None,
        within: Within = None,
    ) -> xr.DataArray:
        """Return the draws of the standardised rates.

        Parameters
        ----------
        level, method, overall, reference, within, period
            As for `rates`.

        Returns
        -------
        xarray.DataArray
            By chain, draw, provider and stratum.

        Examples
        --------
        >>> counts = bp.datasets.surgical()
        >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
        >>> model.fit(seed=1).rate_draws().dims
        ('chain', 'draw', 'hospital', 'stratum')
        """
        comparison = self._comparison(level, overall, reference, within).by(method)
        return self._labelled(comparison, comparison.summary.rate.copy(), "rate")

    @per_period
    def ratio_draws(
        self,
        level: str | None = None,
        method: Method = "indirect",
        *,
        overall: bool = False,
        reference: Reference | None = None,
        within: Within = None,
    ) -> xr.DataArray:
        """Return the draws of each provider's ratio to the reference, as for a payment rule.

        Parameters
        ----------
        level, method, overall, reference, within, period
            As for `rates`.

        Returns
        -------
        xarray.DataArray
            By chain, draw, provider and stratum. Under the identity link it holds the
            `difference`, and is named so.

        Examples
        --------
        >>> counts = bp.datasets.surgical()
        >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
        >>> p_penalty = (model.fit(seed=1).ratio_draws() > 1.1).mean(("chain", "draw", "stratum"))
        >>> p_penalty.idxmax().item()
        'H'
        """
        comparison = self._comparison(level, overall, reference, within).by(method)
        even, name = (1, "ratio") if self.about.family.by_ratio else (0, "difference")
        return self._labelled(comparison, even + comparison.summary.excess, name)

    @per_period
    def benchmark(self, *, overall: bool = False) -> pd.DataFrame:
        """Return how all the providers together stand against the model's expected values.

        Parameters
        ----------
        overall, period
            As for `rates`.

        Returns
        -------
        pandas.DataFrame
            Each `stratum`'s `events`, with hidden counts at their posterior means, its
            `expected_events`, and their `ratio`.

        Examples
        --------
        >>> counts = bp.datasets.surgical().assign(risk=0.1)
        >>> roles = {"levels": "hospital", "trials": "operations", "expected": "risk"}
        >>> fit = bp.ProviderModel(counts, "deaths ~ 1", **roles).fit(seed=1)
        >>> fit.benchmark()["ratio"].round(2).tolist()
        [0.74]
        """
        self._comparison(None, overall, "expected", None)  # refuses a fit that has none
        totals = np.array([self._case_mix.all_events, self._case_mix.benchmark(0)[0].sum(axis=0)])
        events, expected = totals.sum(axis=1, keepdims=True) if overall else totals
        table = pd.DataFrame({"stratum": ["all"] if overall else self.strata, "events": events})
        ratio = events / np.where(expected > 0, expected, np.nan)
        return table.assign(expected_events=expected, ratio=ratio)

    def odds_ratios(self, *, ci_prob: float = 0.95) -> pd.DataFrame:
        """Return the covariates' odds ratios, or under the log link their rate ratios.

        Parameters
        ----------
        ci_prob
            The probability of the intervals.

        Returns
        -------
        pandas.DataFrame
            Each `term`, the `reference` category that it is compared with, and the ratio's
            geometric `mean`, `lower` and `upper`. A number's ratio is per unit.

        Examples
        --------
        >>> visits, _ = bp.simulate.visits({"doctor": 20}, patients=30, seed=1)
        >>> fit = bp.ProviderModel(visits, "outcome ~ stratum", levels="doctor").fit(seed=1)
        >>> fit.odds_ratios()[["term", "reference"]].to_numpy().tolist()
        [['stratum[T.male]', 'female']]
        """
        if self.about.family.effect_ratio is None:
            raise DataError(
                f"The coefficients of this model ({self.about.family}) are not the logs of ratios. "
                "Use coefficients()."
            )
        return odds_ratios(self, ci_prob)

    def _labelled(self, comparison: Comparison, draws: Floats, name: str) -> xr.DataArray:
        like = self.idata["posterior"].dataset[f"effect_{comparison.level.name}"]
        like = like.transpose(..., "stratum")
        if comparison.overall:
            like = like.isel(stratum=[0]).assign_coords(stratum=["all"])
        return like.copy(deep=False, data=draws.reshape(like.shape)).rename(name)
