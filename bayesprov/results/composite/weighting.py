"""How a composite weighs the indicators, and which way it reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesprov.arguments import numbers_within
from bayesprov.arrays import Booleans, Floats
from bayesprov.columns.lookup import positions_of
from bayesprov.errors import DataError
from bayesprov.results.composite.cell_counts import CellCounts

type Weights = str | Mapping[Any, float] | pd.Series

SCHEMES = ("facility-opportunity", "population-opportunity", "equal", "population-numerator")
DEFAULT_SCHEME = "population-opportunity"


@dataclass(frozen=True, eq=False)
class Weighting:
    shares: Floats  # providers by indicators; a row adds up to 1, or is 0 where there is no score
    flipped: Booleans  # the indicators that enter as one less their rate
    higher_is_better: bool

    @classmethod
    def of(
        cls, weights: Weights, counts: CellCounts, events: Floats, good: Booleans, names: pd.Index
    ) -> Self:
        """Read a scheme or the user's weights. `good` marks the indicators whose events are good.

        Where those that count differ in direction, the good ones are turned round, so that the
        score is a rate of adverse outcomes.
        """
        own = _own_weights(weights, names) if isinstance(weights, Mapping | pd.Series) else None
        # An indicator that nobody measured has only its prior, which must not move a score.
        counted = counts.trials.any(axis=0) & (own is None or own > 0)
        higher_is_better = bool(good[counted].all())
        flipped = good & (not higher_is_better)
        aligned = np.where(flipped, counts.trials - events, events)
        raw = counted * (_scheme_weights(weights, counts.trials, aligned) if own is None else own)
        scored = (raw * counts.trials).any(axis=1, keepdims=True)
        if not scored.any():
            raise DataError("No provider has cases in an indicator with any weight.")
        raw = raw * scored
        return cls(raw / np.where(scored, raw.sum(axis=1)[:, None], 1), flipped, higher_is_better)

    @property
    def scored(self) -> Booleans:
        """Whether a provider has cases in any indicator that counts."""
        return self.shares.sum(axis=1) > 0

    def score_draws(self, rates: Floats) -> Floats:
        """Return draws by providers of the score, from draws by providers by indicators."""
        signed = np.where(self.flipped, -self.shares, self.shares).astype(rates.dtype)
        scores = np.einsum("djk,jk->dj", rates, signed)
        scores += self.shares @ self.flipped
        return scores

    def score(self, rates: Floats) -> Floats:
        """Return each provider's score over the cells that have a rate."""
        shares, aligned = self.shares * ~np.isnan(rates), np.where(self.flipped, 1 - rates, rates)
        with np.errstate(invalid="ignore"):
            return np.nansum(shares * aligned, axis=1) / shares.sum(axis=1)


def _scheme_weights(scheme: object, trials: Floats, events: Floats) -> Floats:
    if not (isinstance(scheme, str) and scheme in SCHEMES):
        raise DataError(
            f"`weights` must be one of {list(SCHEMES)}, or a dict of weights by indicator, "
            f"not {scheme!r}."
        )
    weights = (trials, trials.sum(axis=0), np.ones(trials.shape[1]), events.sum(axis=0))
    return weights[SCHEMES.index(scheme)]


def _own_weights(stated: Mapping[Any, float] | pd.Series, names: pd.Index) -> Floats:
    stated = stated if isinstance(stated, pd.Series) else pd.Series(dict(stated))
    places = positions_of(list(stated.index), names, "indicator")
    if len(set(places)) < len(places):
        raise DataError("`weights` names an indicator twice. Give each one weight.")
    weights = np.zeros(len(names))
    weights[places] = numbers_within("weights", stated.tolist(), least=0)
    if not weights.any():
        raise DataError("`weights` must give at least one indicator a weight above 0.")
    return weights
