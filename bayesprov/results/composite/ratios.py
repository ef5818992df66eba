"""Flags and reliability of composite scores."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesprov.arrays import Floats, Integers
from bayesprov.results.cards.flags import flag_table, ratio_columns
from bayesprov.results.cards.reliability import reliabilities
from bayesprov.results.composite.weighting import Weighting
from bayesprov.results.estimates import estimates


@dataclass(frozen=True, eq=False)
class CompositeRatios:
    """Scores over the average score. Tables are indexed by the positions of the scored providers.

    The average provider has each indicator's mean rate, under the judged provider's own weights.
    With effects of zero it would beat nearly everyone, since the mean of many skewed rates lies
    above that of their medians.
    """

    weighting: Weighting
    excess: Floats  # the ratio less 1, draws by scored providers
    cases: Integers  # in the indicators that count

    @classmethod
    def of(cls, weighting: Weighting, trials: Floats, rate_chunks: Iterable[Floats]) -> Self:
        scored, excess = weighting.scored, []
        for rates in rate_chunks:
            average = np.broadcast_to(rates[:, scored].mean(axis=1, keepdims=True), rates.shape)
            own, usual = (weighting.score_draws(each)[:, scored] for each in (rates, average))
            excess.append((own / usual - 1).astype(np.float32))
        cases = (trials * (weighting.shares > 0)).sum(axis=1).astype(np.int64)
        return cls(weighting, np.vstack(excess), cases[scored])

    def flags(self, **judging: Any) -> pd.DataFrame:
        interval = estimates(self.excess, judging["ci_prob"])
        judging["higher_is_better"] = self.weighting.higher_is_better
        flags = flag_table(self.excess, interval, self.cases, **judging)
        return self._beside_cases(ratio_columns(interval).join(flags))

    def reliability(self) -> pd.DataFrame:
        values = reliabilities(np.log1p(self.excess))
        return self._beside_cases(pd.DataFrame({"reliability": values}))

    def _beside_cases(self, table: pd.DataFrame) -> pd.DataFrame:
        table.insert(0, "cases", self.cases)
        return table.set_index(np.flatnonzero(self.weighting.scored))
