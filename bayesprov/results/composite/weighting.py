"""How a composite weighs the indicators, which way it reads, and whom it judges."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.arguments import numbers_within, whole
from bayesprov.arrays import Booleans, Floats, Integers
from bayesprov.columns.lookup import positions_of
from bayesprov.errors import DataError
from bayesprov.results.about import About
from bayesprov.results.composite.cell_counts import CellCounts

type Weights = str | Mapping[Any, float] | pd.Series | None

BY_COUNTS = ("facility-opportunity", "population-opportunity", "population-numerator")
SCHEMES = ("equal", "standardised", *BY_COUNTS)

_ENOUGH_TO_ASK_FOR_SEVERAL = 3


@dataclass(frozen=True, eq=False)
class Weighting:
    scheme: str  # one of `SCHEMES`, or "custom"
    shares: Floats  # providers by indicators; a row adds up to 1, or is 0 where there is no score
    flipped: Booleans  # the indicators that enter turned round
    higher_is_better: bool
    standardised: bool  # it averages effects in units of their SD, and not rates
    measured: Integers  # how many of the indicators that have weight each provider has
    min_indicators: int  # how many it needs for a verdict

    @property
    def scored(self) -> Booleans:
        """Whether a provider is measured on any indicator that has weight."""
        return self.measured > 0

    @property
    def judged(self) -> Booleans:
        return self.measured >= self.min_indicators

    @property
    def signed(self) -> Floats:
        return np.where(self.flipped, -self.shares, self.shares)

    def score_draws(self, values: Floats, rows: Any = slice(None)) -> Floats:
        """Return draws by providers of the score, from draws by providers by indicators."""
        shares = self.shares[rows]
        signed = np.where(self.flipped, -shares, shares).astype(values.dtype)
        scores = np.einsum("djk,jk->dj", values, signed)
        scores += shares @ (self.flipped & (not self.standardised))
        return scores

    def score(self, values: Floats) -> Floats:
        """Return each provider's score over the cells that have a value."""
        shares = self.shares * ~np.isnan(values)
        aligned = np.where(self.flipped, (not self.standardised) - values, values)
        with np.errstate(invalid="ignore"):
            return np.nansum(shares * aligned, axis=1) / shares.sum(axis=1)


def weigh(
    weights: Weights,
    counts: CellCounts,
    about: About,
    names: pd.Index,
    *,
    domain: Any = None,
    min_indicators: int | None = None,
    events: Floats | None = None,
    among: Booleans | bool = True,
) -> Weighting:
    """Read a scheme or the user's weights, for one period's cells.

    `events` are the counts, with a likely one wherever it is hidden. Only the indicators `among`
    may have weight.
    """
    binomial = counts.has("is_count") & counts.has("is_share")
    if weights is None:
        weights = about.weights or ("equal" if binomial.all() else "standardised")
    own = _own_weights(weights, names) if isinstance(weights, Mapping | pd.Series) else None
    scheme = str(weights) if own is None else "custom"
    if own is None and scheme not in SCHEMES:
        raise DataError(
            f"`weights` must be one of {list(SCHEMES)}, or a dict of weights by indicator, "
            f"not {weights!r}."
        )
    # An indicator that nobody measured has only its prior, which must not move a score.
    counted = counts.measured.any(axis=0) & among & (own is None or own > 0)
    counted &= _in_domain(domain, about)
    if not counted.any():
        raise DataError("No provider has cases in an indicator with any weight.")
    # Every score of a fit reads the same way. In format 1, each went by its own indicators.
    good = np.array(about.higher_is_better)
    higher_is_better = bool(good[counted if about.saved_format == 1 else slice(None)].all())
    flipped = good & (not higher_is_better)
    standardised = not _averages_rates(scheme, counts, counted, flipped)

    events = counts.lowest if events is None else events
    by_counts = (
        counts.trials,
        counts.trials.sum(axis=0),
        np.where(flipped, counts.trials - events, events).sum(axis=0),
    )
    stated = dict(zip(BY_COUNTS, by_counts, strict=True)).get(scheme, 1.0) if own is None else own
    raw = np.broadcast_to(counted * stated, counts.trials.shape)
    if about.domains and own is None:
        same = np.equal.outer(*[pd.factorize(pd.Series(about.domains))[0]] * 2)
        raw = raw / np.where(raw > 0, raw @ same, 1)
    measured = ((raw > 0) & counts.measured).sum(axis=1)
    if not measured.any():
        raise DataError("No provider has cases in an indicator with any weight.")
    shares = raw / np.where(measured > 0, raw.sum(axis=1), np.inf)[:, None]
    least = about.min_indicators if min_indicators is None else min_indicators
    least, weighted = whole("min_indicators", least, 1), int(shares.any(axis=0).sum())
    if weighted < least:
        least = weighted if weighted >= _ENOUGH_TO_ASK_FOR_SEVERAL else 1
    return Weighting(scheme, shares, flipped, higher_is_better, standardised, measured, least)


def _averages_rates(scheme: str, counts: CellCounts, counted: Booleans, flipped: Booleans) -> bool:
    """Say whether the score is a mean of rates, which takes indicators in the same units."""
    if scheme == "standardised":
        return False
    families = {family for family, on in zip(counts.families, counted, strict=True) if on}
    one_kind = len(families) == 1 and (counts.has("is_count")[counted].all() or counted.sum() == 1)
    # Only a share can be turned round, as one less itself.
    alike = counts.has("is_share")[counted].all() or (one_kind and not flipped[counted].any())
    if scheme == "custom" or (alike and scheme == "equal"):
        return bool(alike)
    if not (alike and counts.has("is_count")[counted].all()):
        need = "rates in the same units" if scheme == "equal" else "counts of one kind"
        raise DataError(
            f"The weights {scheme!r} need {need}, and only shares of cases can be turned round "
            f"where directions differ. These indicators are {sorted(map(str, families))}. "
            'Use weights="standardised", or a weight for each indicator.'
        )
    return True


def _in_domain(domain: Any, about: About) -> Booleans | bool:
    if domain is None:
        return True
    if not about.domains:
        raise DataError("This fit has no domains. Name their column as domain= in the model.")
    codes, domains = pd.factorize(pd.Series(about.domains))
    return codes == positions_of([domain], domains, "domain")[0]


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
