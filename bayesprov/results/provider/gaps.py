"""A provider fit's tables of the gap between two strata."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.arrays import Floats
from bayesprov.columns.lookup import positions_of
from bayesprov.errors import DataError
from bayesprov.formula.terms import terms_of
from bayesprov.results.estimates import tabulate
from bayesprov.results.periods import per_period
from bayesprov.results.provider.kept_draws import ProviderDraws
from bayesprov.threads import gathered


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
        depth, pair = self._depth(level), self._pair(strata, adjusted)

        def gap(draws: slice) -> Floats:
            return np.diff(self._pair_rates(depth, pair, adjusted, draws), axis=1)[:, 0]

        draws, (first, second) = gathered(gap, self._hierarchy.draws), self.strata[pair]
        cases = self.cells(level)["cases"].to_numpy().reshape(-1, len(self.strata)).T[pair]
        labels = self.units(level).assign(first=first, second=second)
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
        depth, pair, hierarchy = self._depth(level), self._pair(strata, adjusted), self._hierarchy
        cases = hierarchy.levels[depth].cases[:, pair]
        shares = cases / cases.sum(axis=0)

        def split(draws: slice) -> Floats:
            # This is Kitagawa's split, which favours neither stratum as the reference.
            rates = self._pair_rates(depth, pair, adjusted, draws)
            within = shares.mean(axis=1) @ (rates[:, 1] - rates[:, 0])
            between = (shares[:, 1] - shares[:, 0]) @ rates.mean(axis=1)
            totals = hierarchy.total(hierarchy.innermost, draws)
            events = self._case_mix.predicted(hierarchy.innermost, totals, draws)
            total = np.array([-1, 1]) / cases.sum(axis=0) @ events.sum(axis=0)[pair]
            return np.array([total, total - within - between, within, between])

        (first, second), names = self.strata[pair], ["total", "case mix", "within", "between"]
        labels = pd.DataFrame({"first": first, "second": second, "part": names})
        return tabulate(labels, gathered(split, hierarchy.draws, np.float64), ci_prob)

    def _pair(self, named: Sequence[Any] | None, adjusted: bool) -> list[int]:
        """Return the positions of the first and the second stratum."""
        strata, column = self.strata, self.about.roles.strata
        if len(strata) == 1:
            raise DataError("A gap lies between two strata. Fit the model with strata=.")
        named = list(strata) if named is None else named
        pair = positions_of(named, strata, "stratum").tolist() if np.ndim(named) == 1 else []
        if len(pair) != 2 or pair[0] == pair[1]:
            raise DataError(f"Name two of {strata.tolist()} as strata=(first, second).")
        if not self._hierarchy.cases[pair].all():
            raise DataError(f"One of the strata {strata[pair].tolist()} has no cases.")
        for term in terms_of(self.about.formula) if adjusted else ():
            columns = {name for factor in term for name in factor.columns}
            if column in columns and len(columns) > 1:
                raise DataError(
                    f"The term {':'.join(factor.name for factor in term)} gives each stratum its "
                    "own case-mix model, so part of the gap would pass for case mix. Fit without "
                    "it, or pass adjusted=False for gaps on each stratum's own patients."
                )
        return pair

    def _pair_rates(self, depth: int, pair: list[int], adjusted: bool, draws: slice) -> Floats:
        """Return each provider's direct rates, units by the two strata by draws.

        If `adjusted`, both are on the patients of the two strata together, and else on their own.
        """
        hierarchy, population = self._hierarchy, self._case_mix.population
        shifts = hierarchy.total(hierarchy.innermost, draws)
        cases, intercept = hierarchy.cases, hierarchy.intercept[draws].T
        rates = np.zeros_like(shifts)
        for treated_as in pair:
            strata = pair if adjusted else [treated_as]
            for stratum in strata:
                shift = shifts[:, treated_as] + (intercept[treated_as] - intercept[stratum])
                share = cases[stratum] / cases[strata].sum()
                rates[:, treated_as] += share * population.rates(stratum, shift, draws)
        return hierarchy.mean_up(rates, depth)[:, pair]
