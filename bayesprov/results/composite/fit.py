"""The fit of a `CompositeModel`: shrunken rates, their explanation, composites and tiers."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import expit

from bayesprov.columns.lookup import positions_of
from bayesprov.errors import DataError
from bayesprov.messages import listed
from bayesprov.results.cards import payments as payment_tiers
from bayesprov.results.cards import ranking, reliability
from bayesprov.results.cards.comparisons import chosen_units, pair_table
from bayesprov.results.cards.flags import MIN_CASES, TOO_FEW, count_flags
from bayesprov.results.cards.payments import Scores
from bayesprov.results.composite.cell_counts import CellCounts
from bayesprov.results.composite.cell_rates import rate_chunks, shrinkage_table
from bayesprov.results.composite.pulls import split_draws
from bayesprov.results.composite.ratios import CompositeRatios
from bayesprov.results.composite.weighting import DEFAULT_SCHEME, Weighting, Weights
from bayesprov.results.estimates import estimates
from bayesprov.results.mixed_fit import MixedFit
from bayesprov.results.monte_carlo import mean_and_error
from bayesprov.results.posterior import correlation_matrices

# The names that these tables add to those of every fit. None can also name the providers' ids.
OWN_NAMES = frozenset(
    {"indicator", "outside", "mcse", "joint", "observed_share", "before", "after"}
    | {"change", "p_differs", "bonus", "penalty", "payment", "flat", *CellCounts.__annotations__}
)


class CompositeFit(MixedFit):
    """Posterior draws of a `CompositeModel`, and the tables made from them.

    Every table of composites takes `weights`: ``"population-opportunity"`` (each indicator's cases
    over all providers), ``"facility-opportunity"`` (the provider's own cases), ``"equal"``,
    ``"population-numerator"`` (each indicator's events over all providers), or a dict by indicator
    in which those left out count for nothing. A provider with no cases in any indicator that counts
    has no score: its row is blank, and it takes no rank.
    """

    @property
    def provider(self) -> str:
        """The name of the providers' id column."""
        return self.about.levels[0]

    @property
    def providers(self) -> pd.Index:
        return pd.Index(self.units()[self.provider])

    @property
    def risk_adjusted(self) -> bool:
        return self.about.options["expected"] is not None

    @cached_property
    def counts(self) -> CellCounts:
        """The data, as arrays of providers by indicators."""
        return CellCounts.from_group(self.idata.children["counts"].dataset)

    @cached_property
    def _shrinkage(self) -> pd.DataFrame:
        population = self.draws("intercept"), self.draws(f"sd_{self.provider}")
        return shrinkage_table(self.counts, self.draws("rate"), *population)

    def point_rates(self) -> pd.DataFrame:
        """Return `rates` without the SDs and intervals, which take most of its time."""
        cells = self.cells().rename(columns={"stratum": "indicator", "cases": "trials"})
        cells = cells[[self.provider, "indicator", "events", "trials"]]
        if self.risk_adjusted:
            cells["expected"] = expit(self.counts.offset).ravel()
        return pd.concat([cells, self._shrinkage.rename(columns={"joint": "mean"})], axis=1)

    def rates(self, *, ci_prob: float = 0.95) -> pd.DataFrame:
        """Return each cell's observed, population, univariate and jointly shrunken rate.

        Returns
        -------
        pandas.DataFrame
            `mean`, `sd`, `lower` and `upper` describe the jointly shrunken rate. `univariate` uses
            the cell's own count and its indicator's mean and SD, and no correlation. `outside` is
            how far `mean` lies beyond the span of `observed`, `population` and `univariate`.
            `shrinkage` is ``"nontypical"`` where that exceeds three Monte Carlo errors (`mcse`),
            ``"imputed"`` where there are no cases, and otherwise ``"typical"``.
        """
        table = self.point_rates()
        upto = list(table.columns).index("mean")
        joint = estimates(self.draws("rate"), ci_prob)
        return pd.concat([table.iloc[:, :upto], joint, table.iloc[:, upto + 1 :]], axis=1)

    def explain(self, provider: Any, indicator: Any) -> pd.DataFrame:
        """Split a cell's move from its observed to its shrunken rate into a pull per indicator.

        The pulls add up to the move exactly, and the cell's own row is the pull of the population.
        A censored cell starts from its hidden count's expectation. An empty cell starts from the
        population rate, and its pulls are its regression on the other indicators.

        Returns
        -------
        pandas.DataFrame
            For each `indicator`, its `correlation` with the one asked about, its `pull` with that
            figure's Monte Carlo error (`mcse`), and the provider's counts and rates on it. Among
            closely correlated indicators the pulls are large and nearly cancel. `evidence` splits
            the same move by what each indicator's own counts add, and is easier to read there.
        """
        row = int(positions_of([provider], self.providers, self.provider)[0])
        own, count = int(positions_of([indicator], self.strata, "indicator")[0]), len(self.strata)
        intercept = self.draws("intercept", thinned=True)
        sd = self.draws(f"sd_{self.provider}", thinned=True)
        paired = pairs = sd[:, :0]
        if count > 1:
            name = f"correlation_{self.provider}"
            paired, pairs = self.draws(name, thinned=True), self.draws(name)
        effect = self.draws(f"effect_{self.provider}")[:, row]
        splits, errors = mean_and_error(
            split_draws(self.counts, (row, own), intercept, sd, paired, effect)
        )
        cells = self.point_rates().iloc[row * count : (row + 1) * count].reset_index(drop=True)
        origin = cells["observed" if cells["trials"][own] else "population"][own]
        if not np.isnan(origin):  # so that the sum matches `rates` to the last digit
            splits[:, own] += cells["mean"][own] - origin - splits.sum(axis=1)
        correlation = correlation_matrices(pairs.mean(axis=0), count)[own]
        return cells[["indicator"]].assign(
            correlation=correlation,
            pull=splits[0],
            mcse=errors[0],
            evidence=splits[1],
            **{name: cells[name] for name in ("events", "trials", "observed", "population")},
            shrunken=cells["mean"],
        )

    def weighting(self, weights: Weights = DEFAULT_SCHEME) -> Weighting:
        """Return each provider's share of weight on each indicator, and the score's direction."""
        counts, good = self.counts, np.array(self.about.higher_is_better)
        events = counts.lowest
        if (counts.highest > events).any():
            events = counts.likely_events(self._shrinkage["joint"].to_numpy().reshape(events.shape))
        return Weighting.of(weights, counts, events, good, self.strata)

    def _scores(self, weights: Weights) -> Scores:
        counts, weighting = self.counts, self.weighting(weights)
        if self.risk_adjusted:
            # All are scored on one case mix, so that sicker patients count against nobody.
            drawn = self.draws("intercept", thinned=True), self.draws(f"effect_{self.provider}")
            chunks = rate_chunks(*drawn, counts.usual_offset)
            draws = np.vstack([weighting.score_draws(rates) for _, rates in chunks])
        else:
            draws = weighting.score_draws(self.draws("rate"))
        observed, scored = weighting.score(counts.standardised(counts.observed)), weighting.scored
        draws = draws.compress(scored, axis=1)
        return Scores(scored, draws, observed[scored], weighting.higher_is_better)

    def _by_provider(self, table: pd.DataFrame, direction: str) -> pd.DataFrame:
        """Set a table that is indexed by position beside all the providers' ids."""
        return self.units().join(table).assign(direction=direction)

    def composite(
        self, weights: Weights = DEFAULT_SCHEME, *, ci_prob: float = 0.95
    ) -> pd.DataFrame:
        """Return each provider's composite score, observed beside shrunken.

        The score is a weighted mean of rates, computed draw by draw. Under `expected=` the rates
        are first standardised to one case mix. `observed` uses only the cells with a published
        rate, which hold `observed_share` of the weight. `direction` says which way scores read.
        """
        scores = self._scores(weights)
        share = (self.weighting(weights).shares * self.counts.published).sum(axis=1)
        table = estimates(scores.draws, ci_prob).set_index(scores.index)
        table.insert(0, "observed", scores.observed)
        table["observed_share"] = share[scores.scored]
        return self._by_provider(table, ranking.direction_text(scores.higher_is_better))

    def ranks(self, weights: Weights = DEFAULT_SCHEME, *, ci_prob: float = 0.95) -> pd.DataFrame:
        """Return each provider's `observed` rank, expected rank (`mean`) and rank interval."""
        scores = self._scores(weights)
        table = ranking.rank_estimates(scores.ranks, ci_prob).set_index(scores.index)
        table.insert(0, "observed", scores.rank_of(scores.observed))
        return self._by_provider(table, _reading("rank", scores))

    def tiers(self, weights: Weights = DEFAULT_SCHEME, n: int = 5) -> pd.DataFrame:
        """Return each provider's probability of being in each of `n` tiers of equal size.

        `p_tier_1` is `p_best`, and the last is `p_worst`.
        """
        scores = self._scores(weights)
        table = ranking.tier_table(scores.ranks, n).set_index(scores.index)
        return self._by_provider(table, _reading("tier", scores))

    def tier_changes(
        self, weights: Weights = DEFAULT_SCHEME, other: Weights | None = None, n: int = 5
    ) -> pd.DataFrame:
        """Return how tiers change from observed to shrunken scores, or from `weights` to `other`.

        Returns
        -------
        pandas.DataFrame
            The tier `before` and `after`, and the `change`, which is negative for a rise.
            `p_differs` is the probability that the true tier is not the observed one, or that the
            true tiers under the two weightings differ.
        """
        second = None if other is None else self._scores(other)
        table = payment_tiers.tier_changes(self._scores(weights), second, n)
        return self._by_provider(table, "tier 1 is best")

    def payments(
        self,
        weights: Weights = DEFAULT_SCHEME,
        *,
        budget: float,
        penalties: float = 0.0,
        n: int = 5,
        among: Literal["tier", "all"] = "tier",
    ) -> pd.DataFrame:
        """Share a budget in proportion to each provider's probability of being in the best tier.

        Parameters
        ----------
        budget
            The sum of the bonuses.
        penalties
            The sum of the penalties, shared by the probability of being in the worst tier.
        n
            The number of tiers.
        among
            ``"tier"`` pays or penalises only the providers whose shrunken score places them in that
            tier, as Shwartz et al. propose. ``"all"`` removes the cliff at the tier's edge.

        Returns
        -------
        pandas.DataFrame
            `tier`, `p_best`, `p_worst`, `bonus`, `penalty` and their difference `payment`, beside
            the `flat` payment of equal shares within a tier.
        """
        scores = self._scores(weights)
        table = payment_tiers.payments(scores, budget, penalties, n, among)
        table = self._by_provider(table, _reading("tier", scores))
        return table.fillna(dict.fromkeys(["bonus", "penalty", "payment", "flat"], 0.0))

    def _ratios(self, weights: Weights) -> CompositeRatios:
        drawn = self.draws("intercept", thinned=True), self.draws(f"effect_{self.provider}")
        chunks = (rates for _, rates in rate_chunks(*drawn, self.counts.usual_offset))
        return CompositeRatios.of(self.weighting(weights), self.counts.trials, chunks)

    def flags(
        self,
        weights: Weights = DEFAULT_SCHEME,
        *,
        min_cases: int = MIN_CASES,
        margin: float = 0.0,
        ci_prob: float = 0.95,
    ) -> pd.DataFrame:
        """Return each composite's `ratio` to the providers' average, and its `flag`.

        The options and columns are those of `ProviderFit.rates`. `cases` adds up the indicators.
        """
        ratios = self._ratios(weights)
        table = ratios.flags(min_cases=min_cases, margin=margin, ci_prob=ci_prob)
        table = self._by_provider(table, ranking.direction_text(ratios.weighting.higher_is_better))
        table = table.fillna({"cases": 0, "flag": TOO_FEW, "borderline": False})
        return table.astype({"cases": int, "borderline": bool})

    def flag_counts(self, weights: Weights = DEFAULT_SCHEME, **options: Any) -> pd.DataFrame:
        """Count the providers with each of the `flags`, and how many are expected to be false."""
        return count_flags(self.flags(weights, **options), [])

    def reliability(self, weights: Weights = DEFAULT_SCHEME) -> pd.DataFrame:
        """Return the share of the variance between providers that each one's composite recovers."""
        table = self.units().join(self._ratios(weights).reliability())
        return table.fillna({"cases": 0}).astype({"cases": int})

    def reliability_by_volume(
        self, weights: Weights = DEFAULT_SCHEME, *, groups: int = 5
    ) -> pd.DataFrame:
        """Return the mean reliability in groups of about equally many providers, by their cases."""
        return reliability.by_volume(self._ratios(weights).reliability(), groups)

    def cases_needed(
        self, weights: Weights = DEFAULT_SCHEME, *, target: float = 0.7
    ) -> pd.DataFrame:
        """Return the `cases` at which reliability reaches a target, and the share `reaching` it."""
        return reliability.cases_for(self._ratios(weights).reliability(), target)

    def compare(self, providers: Sequence[Any], weights: Weights = DEFAULT_SCHEME) -> pd.DataFrame:
        """Return the probability that the `first` of two providers has the better composite."""
        places, scores = chosen_units(providers, self.units()), self._scores(weights)
        ids, higher = self.providers[places], scores.higher_is_better
        if len(blank := ids[~scores.scored[places]]):
            raise DataError(f"No cases count towards the composite of {listed(blank)}.")
        draws = scores.draws[:, scores.index.get_indexer(pd.Index(places)), None]
        table = pair_table(draws, ids.tolist(), ["all"], higher).drop(columns="stratum")
        return table.assign(direction=ranking.direction_text(higher))


def _reading(kind: str, scores: Scores) -> str:
    return f"{kind} 1 is best: the {'highest' if scores.higher_is_better else 'lowest'} scores"
