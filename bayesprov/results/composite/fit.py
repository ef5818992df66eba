"""The fit of a `CompositeModel`: its composite scores, and what a payer does with them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from bayesprov.arguments import one_of
from bayesprov.results.cards import payments
from bayesprov.results.cards.ranking import direction_text
from bayesprov.results.cards.score import Score, Within
from bayesprov.results.composite.cell_tables import CellTables
from bayesprov.results.composite.references import REFERENCES
from bayesprov.results.composite.scoring import Scoring
from bayesprov.results.composite.weighting import Weighting, Weights, weigh
from bayesprov.results.estimates import estimates
from bayesprov.results.periods import per_period

# The names that these tables add to those of every fit. None can also name a providers' column.
OWN_NAMES = frozenset(
    {"indicator", "outside", "mcse", "observed_share", "before", "after", "change", "p_differs"}
    | {"bonus", "penalty", "payment", "flat", "lowest", "highest", "trials", "error", "offset"}
    | {"se", "reference", "start", "evidence", "source", "source_period"}
)


class CompositeFit(CellTables):
    """Posterior draws of a `CompositeModel`, and the tables made from them.

    Every table of composite scores takes these, and a `period` where there are several.

    weights
        ``"equal"``, the default where every indicator is binomial, averages the rates.
        ``"standardised"``, the default otherwise, averages the effects in units of their SD.
        Counts of one kind also take ``"population-opportunity"`` (each indicator's cases over all
        providers), ``"facility-opportunity"`` (the provider's own) and ``"population-numerator"``
        (each indicator's events). Under all of these, domains count equally. A dict by indicator
        stands as it is, and weighs the rates if they share their units, or else the effects in SDs.
    domain
        Scores that domain's indicators alone.
    min_indicators
        A provider measured on fewer of the indicators that have weight has no verdict, rank, tier
        or payment. By default it is the model's. Where under three have weight, one is enough.
    reference
        What `flags` and `rates` compare with. ``"average"``, the default for a score, is the
        providers' mean on each indicator. ``"patients"``, the default for a cell, is the effect at
        which expected events add up to predicted events. ``"provider"`` is an effect of zero, and
        ``"expected"`` takes the expected values at face value.
    """

    @property
    def domains(self) -> pd.Index:
        """The labels of the domains, of which there may be none."""
        return pd.Index(self.about.domains, name="domain").unique()

    def weighting(
        self, weights: Weights = None, *, period: Any = None, **options: Any
    ) -> Weighting:
        """Return each provider's share of weight on each indicator, and the score's direction."""
        view = self.at(period)
        counts, events = view.counts, None
        if isinstance(weights, str) and weights == "population-numerator":
            hidden = (counts.highest > counts.lowest).any()
            events = counts.likely_events(view._grid("mean")) if hidden else None
        return weigh(weights, counts, self.about, self.strata, events=events, **options)

    def _scoring(self, weights: Weights = None, **options: Any) -> Scoring:
        """A report asks for many tables of one score, so the last few are kept."""
        weighting = self.weighting(weights, **options)
        key = tuple(np.asarray(field).tobytes() for field in vars(weighting).values())
        return self._remembered(key, Scoring(self._cell_draws, weighting), most=3)

    def _score(
        self,
        weights: Weights = None,
        *,
        reference: str | None = None,
        within: Within = None,
        **options: Any,
    ) -> Score:
        one_of("reference", reference := reference or "average", REFERENCES)
        return self._scoring(weights, **options).score(self.ids(), self.units(), reference, within)

    def _scores_at(self, views: list[Self], *score: Any, **options: Any) -> list[Score]:
        """Only the effects may differ, or other weights and intercepts would pass for change."""
        options.pop("reference", None)  # a trend is always against the others
        among = np.all([view.counts.measured.any(axis=0) for view in views], axis=0)
        last, scores = views[-1].weighting(*score, among=among, **options), []
        centre = views[-1]._cell_draws.intercept + views[-1].counts.usual_offset
        for view in views:
            cells = replace(view._cell_draws, intercept=centre - view.counts.usual_offset)
            measured = ((last.shares > 0) & view.counts.measured).sum(axis=1)
            scoring = Scoring(cells, replace(last, measured=measured))
            scores.append(scoring.score(self.ids(), self.units(), "average", None))
        return scores

    @per_period
    def composite(
        self,
        weights: Weights = None,
        *,
        domain: Any = None,
        ci_prob: float = 0.95,
        **options: Any,
    ) -> pd.DataFrame:
        """Return each provider's composite score, observed beside shrunken.

        The score is computed draw by draw. Under `expected=`, rates are first moved to one case
        mix. All scores of a fit read the same way: lower is better, with the good indicators turned
        round, unless every indicator is good.

        Parameters
        ----------
        weights, domain, period
            As the class describes them.
        ci_prob
            The probability of the interval.

        Returns
        -------
        pandas.DataFrame
            The score's `mean`, `sd`, `lower` and `upper`. The `observed` score uses only published
            cells, which hold `observed_share` of the weight. `indicators` counts those with weight
            that the provider is measured on, and with none its row is blank. `direction` says
            which way scores read.

        Examples
        --------
        >>> counts, _ = bp.simulate.indicators(40, 3, seed=1)
        >>> roles = {"indicator": "indicator", "events": "events", "trials": "eligible"}
        >>> fit = bp.CompositeModel(counts, provider="facility", **roles).fit(seed=1)
        >>> fit.composite({"QI01": 2, "QI02": 1})["direction"][0]
        'lower is better'
        """
        scoring = self._scoring(weights, domain=domain, **options)
        weighting, table = scoring.weighting, estimates(scoring.draws, ci_prob)
        table.insert(0, "observed", scoring.observed)
        table["observed_share"] = (weighting.shares * self.counts.published).sum(axis=1)
        table = self.units().join(table[weighting.scored]).assign(indicators=weighting.measured)
        return table.assign(direction=direction_text(weighting.higher_is_better))

    @per_period
    def indicators(self, weights: Weights = None, **options: Any) -> pd.DataFrame:
        """Return each indicator's part in the composite score.

        Parameters
        ----------
        weights, **options
            Which score, as the class describes them.

        Returns
        -------
        pandas.DataFrame
            For each `indicator`, any `domain`, its `family`, how many `providers` are measured on
            it, and its `direction`. `weight` is its mean share of the weight. `variance_share` is
            its share of the score's variance between providers, which is its covariance with the
            score. Those add up to 1, and one that runs against the score is negative.

        Examples
        --------
        >>> counts, _ = bp.simulate.indicators(40, 3, seed=1)
        >>> roles = {"indicator": "indicator", "events": "events", "trials": "eligible"}
        >>> fit = bp.CompositeModel(counts, provider="facility", **roles).fit(seed=1)
        >>> fit.indicators()[["weight", "variance_share"]].sum().round(6).tolist()
        [1.0, 1.0]
        """
        scoring, about = self._scoring(weights, **options), self.about
        return pd.DataFrame(
            {"indicator": self.strata}
            | ({"domain": about.domains} if about.domains else {})
            | {
                "family": [str(family) for family in about.families],
                "providers": self.counts.measured.sum(axis=0),
                "weight": scoring.weighting.shares[scoring.weighting.scored].mean(axis=0),
                "variance_share": scoring.variance_shares(),
                "direction": [direction_text(good) for good in about.higher_is_better],
            }
        )

    @per_period
    def tier_changes(
        self,
        weights: Weights = None,
        other: Weights = None,
        n: int | None = None,
        *,
        cuts: Sequence[float] | None = None,
        domain: Any = None,
        min_indicators: int | None = None,
    ) -> pd.DataFrame:
        """Return how tiers change from observed to shrunken scores, or from `weights` to `other`.

        Parameters
        ----------
        weights, other, domain, min_indicators
            Which scores, as the class describes them.
        n, cuts
            As for `tiers`.

        Returns
        -------
        pandas.DataFrame
            The tier `before` and `after`, and the `change`, which is negative for a rise.
            `p_differs` is the probability that the true tier is not the observed one, or that the
            true tiers under the two weightings differ.

        Examples
        --------
        >>> counts, _ = bp.simulate.indicators(40, 3, seed=1)
        >>> roles = {"indicator": "indicator", "events": "events", "trials": "eligible"}
        >>> fit = bp.CompositeModel(counts, provider="facility", **roles).fit(seed=1)
        >>> int(fit.tier_changes("equal", "standardised")["change"].sum())
        0
        """
        options = {"domain": domain, "min_indicators": min_indicators}
        second = None if other is None else self._score(other, **options)
        table = payments.tier_changes(self._score(weights, **options), second, n, cuts)
        return self.units().join(table).assign(direction="tier 1 is best")

    @per_period
    def payments(
        self,
        weights: Weights = None,
        *,
        budget: float,
        penalties: float = 0.0,
        n: int | None = None,
        among: Literal["tier", "all"] = "tier",
        **options: Any,
    ) -> pd.DataFrame:
        """Share a budget in proportion to each provider's probability of being in the best tier.

        Parameters
        ----------
        weights, n, **options
            As for `tiers`, whose `cuts` and `within` it takes.
        budget
            The sum of the bonuses.
        penalties
            The sum of the penalties, shared by the probability of being in the worst tier.
        among
            ``"tier"`` pays or penalises only the providers whose shrunken score places them in that
            tier, as Shwartz et al. propose. ``"all"`` removes the cliff at the tier's edge.

        Returns
        -------
        pandas.DataFrame
            `tier`, `p_best`, `p_worst`, `bonus`, `penalty` and their difference `payment`, beside
            the `flat` payment of equal shares within a tier.

        Examples
        --------
        >>> counts, _ = bp.simulate.indicators(40, 3, seed=1)
        >>> roles = {"indicator": "indicator", "events": "events", "trials": "eligible"}
        >>> fit = bp.CompositeModel(counts, provider="facility", **roles).fit(seed=1)
        >>> round(fit.payments(budget=1000, penalties=400)["payment"].sum())
        600
        """
        tiers = self.tiers(weights, n, **options)
        table = payments.shared_out(tiers, budget, penalties, among)
        return self.units().join(table).assign(direction=tiers["direction"])
