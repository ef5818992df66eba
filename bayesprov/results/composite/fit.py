"""The fit of a `CompositeModel`: shrunken rates, their explanation, composites and tiers."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import expit

from bayesprov.arrays import Floats
from bayesprov.columns.lookup import positions_of
from bayesprov.results.cards import payments
from bayesprov.results.cards.ranking import direction_text
from bayesprov.results.cards.report_card import ReportCard
from bayesprov.results.cards.score import Score, Within, peer_groups
from bayesprov.results.composite.cell_counts import CellCounts
from bayesprov.results.composite.cell_rates import rate_chunks, shrinkage_table
from bayesprov.results.composite.pulls import split_draws
from bayesprov.results.composite.ratios import excess_draws
from bayesprov.results.composite.weighting import DEFAULT_SCHEME, Weighting, Weights
from bayesprov.results.estimates import estimates
from bayesprov.results.monte_carlo import mean_and_error
from bayesprov.results.posterior import correlation_matrices

# The names that these tables add to those of every fit. None can also name the providers' ids.
OWN_NAMES = frozenset(
    {"indicator", "outside", "mcse", "joint", "observed_share", "before", "after"}
    | {"change", "p_differs", "bonus", "penalty", "payment", "flat", *CellCounts.__annotations__}
)


class CompositeFit(ReportCard):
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

    def _score(self, weights: Weights = DEFAULT_SCHEME, *, within: Within = None) -> Score:
        counts, weighting = self.counts, self.weighting(weights)
        drawn = self.draws("intercept", thinned=True), self.draws(f"effect_{self.provider}")

        def chunks() -> Iterator[Floats]:
            # All are scored on one case mix, so that sicker patients count against nobody.
            return (rates for _, rates in rate_chunks(*drawn, counts.usual_offset))

        def excess() -> Floats:
            return excess_draws(weighting, peer_groups(self.units(), within), chunks())

        cases = (counts.trials * (weighting.shares > 0)).sum(axis=1).astype(np.int64)
        return Score(
            self.ids(),
            self.units().assign(cases=cases),
            weighting.higher_is_better,
            ranked=lambda: np.vstack([weighting.score_draws(rates) for rates in chunks()]),
            excess=excess,
            effects=lambda: np.log1p(excess()),
            judged=weighting.scored,
            observed=weighting.score(counts.standardised(counts.observed)),
            noun="scores",
        )

    def composite(
        self, weights: Weights = DEFAULT_SCHEME, *, ci_prob: float = 0.95
    ) -> pd.DataFrame:
        """Return each provider's composite score, observed beside shrunken.

        The score is a weighted mean of rates, computed draw by draw. Under `expected=` the rates
        are first standardised to one case mix. `observed` uses only the cells with a published
        rate, which hold `observed_share` of the weight. `direction` says which way scores read.
        """
        score, weighting = self._score(weights), self.weighting(weights)
        table = estimates(score.ranked(), ci_prob)
        table.insert(0, "observed", score.observed)
        table["observed_share"] = (weighting.shares * self.counts.published).sum(axis=1)
        table = self.units().join(table[weighting.scored])
        return table.assign(direction=direction_text(score.higher_is_better))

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
        second = None if other is None else self._score(other)
        table = payments.tier_changes(self._score(weights), second, n, None)
        return self.units().join(table).assign(direction="tier 1 is best")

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
        tiers = self.tiers(weights, n)
        table = payments.shared_out(tiers, budget, penalties, among)
        return self.units().join(table).assign(direction=tiers["direction"])
