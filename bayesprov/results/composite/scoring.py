"""Draws of a composite score, and of its distance from a reference."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesprov.arrays import Booleans, Floats, Integers
from bayesprov.errors import DataError
from bayesprov.results.cards.score import Score, Within, peer_groups
from bayesprov.results.composite.cell_draws import CellDraws
from bayesprov.results.composite.references import peer_means, reference_departures
from bayesprov.results.composite.weighting import Weighting

_DRAWS_FOR_SHARES = 200


@dataclass(frozen=True, eq=False)
class Scoring:
    """A weighted mean of each cell's value: its rate, or its effect in units of the SD."""

    cells: CellDraws
    weighting: Weighting

    def _values_at(self, departure: Floats) -> Floats:
        if self.weighting.standardised:
            return np.divide(departure, self.cells.spread[:, None], dtype=np.float32)
        # All are scored on one case mix, so that sicker patients count against nobody.
        return self.cells.rates_at(departure, self.cells.counts.usual_offset)

    def _values(self, rows: slice) -> Floats:
        return self._values_at(self.cells.departure(rows))

    @cached_property
    def draws(self) -> Floats:
        """Draws by providers."""
        score = self.weighting.score_draws
        return np.hstack(self.cells.in_chunks(lambda rows: score(self._values(rows), rows)))

    @property
    def observed(self) -> Floats:
        """The score of the published cells alone, with no shrinkage."""
        cells, counts = self.cells, self.cells.counts
        if not self.weighting.standardised:
            return self.weighting.score(counts.standardised(counts.observed))
        centre = counts.offset + cells.intercept.mean(axis=0)
        own = counts.own_predictor(centre) - centre
        values = np.where(counts.published, own, np.nan) / cells.spread.mean(axis=0)
        return self.weighting.score(values)

    @property
    def _counted(self) -> Booleans:
        return self.weighting.shares.any(axis=0)

    @property
    def is_ratio(self) -> bool:
        by_ratio = self.cells.counts.has("by_ratio")[self._counted].all()
        return bool(by_ratio) and not self.weighting.standardised

    def _average(self, peers: Integers) -> Floats:
        """Return each indicator's mean value among the peers that are judged.

        With effects of zero the reference would beat nearly everyone, since the mean of many skewed
        rates lies above that of their medians.
        """
        members = (peers == np.arange(peers.max() + 1)[:, None]) & self.weighting.judged
        weights = np.broadcast_to(members[..., None], (*members.shape, len(self._counted)))
        return peer_means(self.cells, self._values, weights)

    @cached_property
    def _average_of_all(self) -> Floats:
        return self._average(np.zeros(len(self.cells.traits), int))

    def excess(self, reference: str, peers: Integers) -> Floats:
        """Return the ratio less 1, or the difference. The reference gets each one's own weights."""
        if reference == "average":
            values = self._average(peers) if peers.any() else self._average_of_all
        else:
            departures = reference_departures(self.cells, reference, peers)
            if reference == "expected" and np.isnan(departures[..., self._counted]).any():
                raise DataError(
                    'reference="expected" needs expected values for every indicator that has '
                    "weight. Give weights to those alone, or choose another reference."
                )
            # Where no peer has an indicator, all are imputed and the population stands in.
            values = self._values_at(np.nan_to_num(departures))
        values, judged = np.nan_to_num(values).astype(self.draws.dtype), self.weighting.judged

        def excess(rows: slice) -> Floats:
            own, usual = self.draws[:, rows], values[:, peers[rows]]
            usual = np.where(judged[rows], self.weighting.score_draws(usual, rows), 1)
            return np.where(judged[rows], own / usual - 1 if self.is_ratio else own - usual, 0)

        return np.hstack(self.cells.in_chunks(excess))

    def variance_shares(self) -> Floats:
        """Return each indicator's covariance with the score, over the score's variance."""
        judged, signed = self.weighting.judged, self.weighting.signed
        judged = judged if judged.sum() > 1 else self.weighting.scored
        step = -(-len(self.draws) // _DRAWS_FOR_SHARES)
        scores = self.draws[::step].astype(float)
        centred = (scores - scores[:, judged].mean(axis=1, keepdims=True)) * judged
        constant = (self.weighting.flipped & (not self.weighting.standardised)) * -signed

        def covariances(rows: slice) -> Floats:
            terms = self._values(rows)[::step] * signed[rows] + constant[rows]
            return np.einsum("dj,djk->k", centred[:, rows], terms)

        total = np.sum(self.cells.in_chunks(covariances), axis=0)
        return total / (total.sum() or np.nan)

    def _volumes(self) -> tuple[Floats | Integers, Booleans]:
        """Return each provider's patients, and whether all its cells count patients.

        Without patients it is the size that the indicators share, or else their number.
        """
        counts = self.cells.counts
        sizes, patients = counts.trials * (self.weighting.shares > 0), counts.has("has_cases")
        kinds = {counts.families[k].size for k in np.flatnonzero(self._counted)}
        volume = sizes.sum(axis=1) if len(kinds) == 1 else self.weighting.measured
        volume = sizes @ patients if patients[self._counted].any() else volume
        volume = volume if (volume % 1).any() else volume.astype(np.int64)
        return volume, ~sizes[:, ~patients].any(axis=1)

    def score(
        self, ids: pd.DataFrame, units: pd.DataFrame, reference: str, within: Within
    ) -> Score:
        """Return what the report card works from."""
        peers, (cases, counted) = peer_groups(units, within), self._volumes()
        judged = self.weighting.judged
        if within is not None:  # one with no peer would be its own reference
            judged = judged & (np.bincount(peers, judged)[peers] > 1)

        def effects() -> Floats:
            excess = self.excess("average", peers)
            return np.log1p(excess) if self.is_ratio else excess

        return Score(
            ids,
            units.assign(cases=cases, indicators=self.weighting.measured),
            self.weighting.higher_is_better,
            ranked=lambda: self.draws,
            excess=lambda: self.excess(reference, peers),
            effects=effects,
            is_ratio=self.is_ratio,
            judged=judged,
            counted=counted,
            measured=self.weighting.scored,
            observed=self.observed,
            noun="scores",
        )
