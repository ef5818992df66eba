"""A provider fit's tables of the gap between two strata."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from bayesprov.results.estimates import tabulate
from bayesprov.results.periods import per_period
from bayesprov.results.provider.disparities import PARTS, Disparity, strata_to_compare
from bayesprov.results.provider.kept_draws import ProviderDraws


class ProviderGaps(ProviderDraws):
    @per_period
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
        level, ci_prob, period
            As for `rates`.
        strata
            The first and the second, where there are more than two or in the other order.
        adjusted
            Whether both rates are on the same patients, so that case mix is not in the gap.

        Returns
        -------
        pandas.DataFrame
            `first_cases` and `second_cases`; the gap's `mean`, `sd`, `lower` and `upper`;
            `p_positive`; `p_above_average`, that it exceeds the providers' mean gap; and `imputed`,
            where a stratum has no cases.

        Examples
        --------
        >>> visits, _ = bp.simulate.visits({"doctor": 20}, patients=30, seed=1)
        >>> model = bp.ProviderModel(visits, "outcome ~ x1", levels="doctor", strata="stratum")
        >>> model.fit(seed=1).gaps().loc[0, ["first", "second"]].tolist()
        ['female', 'male']
        """
        disparity = self._disparity(level, strata, adjusted)
        first, second = self.strata[disparity.pair]
        cases = (
            self.cells(level)["cases"].to_numpy().reshape(-1, len(self.strata)).T[disparity.pair]
        )
        labels, draws = self.units(level).assign(first=first, second=second), disparity.gap_draws()
        labels["first_cases"], labels["second_cases"] = cases
        return tabulate(labels, draws, ci_prob).assign(
            p_positive=(draws > 0).mean(axis=0),
            p_above_average=(draws > draws.mean(axis=1, keepdims=True)).mean(axis=0),
            imputed=(cases == 0).any(axis=0),
        )

    @per_period
    def disparity(
        self,
        level: str | None = None,
        *,
        strata: Sequence[Any] | None = None,
        adjusted: bool = True,
        ci_prob: float = 0.95,
    ) -> pd.DataFrame:
        """Split the gap between two strata into three parts that add up to it.

        Parameters
        ----------
        level, strata, adjusted, ci_prob, period
            As for `gaps`.

        Returns
        -------
        pandas.DataFrame
            The `mean`, `sd`, `lower` and `upper` of each `part` of the ``"total"``: ``"within"``
            is the gap at the same provider, ``"between"`` comes from the strata going to different
            providers, and ``"case mix"`` is the rest.

        Examples
        --------
        >>> visits, _ = bp.simulate.visits({"doctor": 20}, patients=30, seed=1)
        >>> model = bp.ProviderModel(visits, "outcome ~ x1", levels="doctor", strata="stratum")
        >>> model.fit(seed=1).disparity()["part"].tolist()
        ['total', 'case mix', 'within', 'between']
        """
        disparity = self._disparity(level, strata, adjusted)
        first, second = self.strata[disparity.pair]
        labels = pd.DataFrame({"first": first, "second": second, "part": PARTS})
        return tabulate(labels, disparity.part_draws(), ci_prob)

    def _disparity(
        self, level: str | None, strata: Sequence[Any] | None, adjusted: bool
    ) -> Disparity:
        pair = strata_to_compare(self, strata, adjusted)
        return Disparity(self._case_mix, self._depth(level), pair, adjusted)
