"""The tables that judge providers, for any fit that can draw a score for each."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.arrays import Integers
from bayesprov.results.cards import flags, ranking, reliability
from bayesprov.results.cards.comparisons import pair_table
from bayesprov.results.cards.flags import MIN_CASES
from bayesprov.results.cards.score import Score, Within
from bayesprov.results.estimates import check_ci_prob
from bayesprov.results.mixed_fit import MixedFit
from bayesprov.results.periods import per_period


class ReportCard(MixedFit):
    """Flags, ranks, tiers, comparisons and reliability.

    Each table's `score` and `options` choose what is judged. For a `ProviderFit` they are `level`,
    `method`, `overall` and `reference`. For a `CompositeFit` they are `weights`, `domain`,
    `min_indicators` and `reference`. With several periods, `period` is one of them or ``"all"``.
    """

    def _score(self, *score: Any, **options: Any) -> Score:
        """Return the score that the arguments choose. Only `flags` passes `within`."""
        raise NotImplementedError

    def _remembered[T](self, key: Hashable, fresh: T, most: int) -> T:
        """Return what was kept under a key, with all that it has worked out, or keep `fresh`."""
        kept = vars(self).setdefault("_kept", {})
        found = kept[key] = kept.pop(key, fresh)
        for old in list(kept)[:-most]:
            kept.pop(old, None)
        return found

    def _chosen(self, *score: Any, **options: Any) -> Score:
        """A provider that has no data takes no part, except in a fit of format 1."""
        chosen = self._score(*score, **options)
        if self.about.saved_format == 1:
            return chosen
        by_provider = chosen.is_measured.reshape(len(chosen.ids), -1)
        return chosen.among(by_provider.any(axis=1).repeat(by_provider.shape[1]))

    @per_period
    def flags(
        self,
        *score: Any,
        within: Within = None,
        min_cases: int = MIN_CASES,
        margin: float = 0.0,
        ci_prob: float = 0.95,
        **options: Any,
    ) -> pd.DataFrame:
        """Return each provider's verdict against the reference.

        Parameters
        ----------
        *score, **options
            What is judged: a `level`, or a composite's `weights`, and the others that the fit's
            class lists.
        within
            An attribute, such as ``"State"``. The reference is then that of the providers that
            share it.
        min_cases
            A provider with fewer patients is flagged ``"too few cases"``.
        margin
            The least departure that matters, such as 0.1 for ratios beyond 0.9 or 1.1.
        ci_prob
            The probability of the interval that sets the flag.

        Returns
        -------
        pandas.DataFrame
            `cases`; the `ratio` to the reference with `ratio_lower` and `ratio_upper`, or where the
            score has no true zero the `difference`; the `flag`, which is ``"better"`` or
            ``"worse"`` where that interval excludes the reference; `borderline`, where another
            seed could change it; `p_better` and `p_worse`, of lying beyond the margin; `direction`.

        Examples
        --------
        >>> counts = bp.datasets.surgical()
        >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
        >>> flags = model.fit(seed=1).flags()
        >>> flags.loc[flags["p_worse"].idxmax(), "hospital"]
        'H'
        """
        check_ci_prob(ci_prob)
        chosen = self._chosen(*score, within=within, **options)
        verdicts = flags.verdict_table(chosen, min_cases, margin, ci_prob)
        verdicts.loc[~chosen.is_judged, verdicts.columns.drop(["flag", "borderline"])] = np.nan
        table = chosen.rows.join(verdicts)
        return table.assign(direction=ranking.direction_text(chosen.higher_is_better))

    @per_period
    def flag_counts(self, *score: Any, **options: Any) -> pd.DataFrame:
        """Count the providers with each flag.

        Parameters
        ----------
        *score, **options
            As for `flags`.

        Returns
        -------
        pandas.DataFrame
            For each `flag`, how many `providers` have it, how many of those are `borderline`, and
            `expected_false`: how many are expected not to lie beyond the margin on that side.

        Examples
        --------
        >>> counts = bp.datasets.surgical()
        >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
        >>> int(model.fit(seed=1).flag_counts()["providers"].sum())
        12
        """
        table = self.flags(*score, **options)
        return flags.count_flags(table, ["stratum"] if "stratum" in table else [])

    @per_period
    def ranks(
        self,
        *score: Any,
        within: Within = None,
        tiers: int | None = None,
        cuts: Sequence[float] | None = None,
        ci_prob: float = 0.95,
        **options: Any,
    ) -> pd.DataFrame:
        """Return each provider's expected rank, its interval and its tier. Rank 1 is the best.

        Parameters
        ----------
        *score, **options
            What is ranked, as for `flags`.
        within
            An attribute. Providers are then ranked among those that share it.
        tiers, cuts
            As `n` and `cuts` of `tiers`.
        ci_prob
            The probability of the interval, which is widened to whole ranks.

        Returns
        -------
        pandas.DataFrame
            The rank's `mean`, `sd`, `lower` and `upper`; `out_of`, how many are ranked; the columns
            of `tiers`; and for a composite the `observed` rank, with no shrinkage.

        Examples
        --------
        >>> counts = bp.datasets.surgical()
        >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
        >>> ranks = model.fit(seed=1).ranks()
        >>> ranks.nlargest(1, "mean")[["hospital", "out_of", "tier"]].to_dict("records")
        [{'hospital': 'H', 'out_of': 12, 'tier': 5}]
        """
        check_ci_prob(ci_prob)
        return ranking.rank_table(self._chosen(*score, **options), within, tiers, cuts, ci_prob)

    @per_period
    def tiers(
        self,
        score: Any = None,
        /,
        n: int | None = None,
        *,
        within: Within = None,
        cuts: Sequence[float] | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Return each provider's tier, and its probability of every tier. Tier 1 is the best.

        Parameters
        ----------
        score, **options
            What is ranked, as for `flags`.
        n
            The number of tiers of equal size: five, unless providers are fewer.
        within
            An attribute. Providers are then placed among those that share it. A group with fewer
            providers than tiers gets none.
        cuts
            For tiers of unequal size, the shares of providers, from the best, at which a new tier
            starts. ``(0.1, 0.9)`` makes tiers of 10%, 80% and 10%.

        Returns
        -------
        pandas.DataFrame
            The `tier` of the posterior mean score; `p_tier_1` onwards, of which the first is
            `p_best` and the last `p_worst`; and `direction`.

        Examples
        --------
        >>> counts = bp.datasets.surgical()
        >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
        >>> tiers = model.fit(seed=1).tiers(cuts=(0.25, 0.75))
        >>> tiers["tier"].value_counts().sort_index().tolist()
        [3, 6, 3]
        """
        chosen = self._chosen(*([] if score is None else [score]), **options)
        return ranking.rank_table(chosen, within, n, cuts, None)

    @per_period
    def compare(self, providers: Sequence[Any], *score: Any, **options: Any) -> pd.DataFrame:
        """Return the probability that one provider ranks ahead of another.

        Parameters
        ----------
        providers
            Two or more ids, or where ids recur their paths, such as ``("St Mary", "Dr 1")``.
        *score, **options
            What is compared, as for `flags`.

        Returns
        -------
        pandas.DataFrame
            For each ordered pair, `p_better` that the `first` is ahead of the `second`. With a
            label, `first_name` and `second_name` are theirs.

        Examples
        --------
        >>> counts = bp.datasets.surgical()
        >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
        >>> model.fit(seed=1).compare(["D", "H"])["p_better"].round(1).tolist()
        [1.0, 0.0]
        """
        chosen = self._chosen(*score, **options)
        table = pair_table(chosen, providers, self.about.level(str(chosen.ids.columns[-1])).label)
        return table.assign(direction=ranking.direction_text(chosen.higher_is_better))

    @per_period
    def reliability(self, *score: Any, within: Within = None, **options: Any) -> pd.DataFrame:
        """Return the share of the variance between providers that each one's estimate recovers.

        Parameters
        ----------
        *score, **options
            What is measured, as for `flags`.
        within
            An attribute. The variance is then that between the providers that share it.

        Returns
        -------
        pandas.DataFrame
            `cases` and `reliability`, which is 0 where the data say nothing of a provider and 1
            where they settle it. It counts what one stratum or indicator borrows from the others.

        Examples
        --------
        >>> counts = bp.datasets.surgical()
        >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
        >>> table = model.fit(seed=1).reliability()
        >>> table.loc[table["reliability"].idxmin(), "hospital"]
        'A'
        """
        chosen = self._chosen(*score, **options)
        draws = chosen.effects()

        def table_of(rows: Integers) -> pd.DataFrame:
            if within is not None and len(rows) == 1:
                return pd.DataFrame({"reliability": [np.nan]})
            values = reliability.reliabilities(draws[:, rows], shrunken=chosen.shrunken)
            return pd.DataFrame({"reliability": values})

        return chosen.by_group(table_of, within)

    @per_period
    def reliability_by_volume(self, *score: Any, groups: int = 5, **options: Any) -> pd.DataFrame:
        """Return the mean reliability of providers of similar size.

        Parameters
        ----------
        *score, **options
            What is measured, as for `flags`.
        groups
            How many groups, of about equally many providers.

        Returns
        -------
        pandas.DataFrame
            Each `group`'s `fewest_cases`, `most_cases`, `providers` and mean `reliability`.

        Examples
        --------
        >>> counts = bp.datasets.surgical()
        >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
        >>> model.fit(seed=1).reliability_by_volume(groups=2)["providers"].tolist()
        [6, 6]
        """
        table = self.reliability(*score, **options)
        return reliability.each_stratum(table, lambda rows: reliability.by_volume(rows, groups))

    @per_period
    def cases_needed(self, *score: Any, target: float = 0.7, **options: Any) -> pd.DataFrame:
        """Return how many cases a provider needs for a reliable estimate.

        Parameters
        ----------
        *score, **options
            What is measured, as for `flags`.
        target
            The reliability to reach.

        Returns
        -------
        pandas.DataFrame
            The `target`, the `cases` that reach it, and the share of providers `reaching` it.

        Examples
        --------
        >>> counts = bp.datasets.surgical()
        >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
        >>> bool(model.fit(seed=1).cases_needed(target=0.9)["cases"][0] > 500)
        True
        """
        table = self.reliability(*score, **options)
        return reliability.each_stratum(table, lambda rows: reliability.cases_for(rows, target))
