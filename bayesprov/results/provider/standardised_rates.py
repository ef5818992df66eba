"""Compare each provider of a level with a reference, on its own patients or on everyone's."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, get_args

import numpy as np

from bayesprov.arguments import one_of
from bayesprov.arrays import Booleans, Floats, Integers
from bayesprov.results.provider.case_mix import CaseMix
from bayesprov.results.provider.hierarchy import Hierarchy, LevelDraws
from bayesprov.results.provider.own_counts import Chance, Tally
from bayesprov.results.provider.rate_kernels import sum_by
from bayesprov.threads import gathered, on_threads, parts

type Method = Literal["indirect", "direct"]
type Reference = Literal["patients", "provider", "expected"]

# These keep ratios and odds finite, in single precision, where a rate rounds to its bound.
_LEAST_RATE, _MOST_SHARE, _MOST_RATIO = 1e-290, 1 - 1e-15, 1e30


class Summary(NamedTuple):
    """Each is by row: a unit in a stratum."""

    excess: Floats  # draws of the ratio less 1, or of the difference
    rate: Floats  # draws of the standardised rate
    reference: Tally


@dataclass(frozen=True, eq=False)
class Comparison:
    """One way to compare. Arrays are units by strata by some of the draws."""

    case_mix: CaseMix
    hierarchy: Hierarchy  # the case mix's own, or in a forecast the next period's
    depth: int
    overall: bool
    reference: Reference
    peers: Integers | None = None  # each unit's group, where each group has its own reference
    method: Method = "indirect"

    @property
    def level(self) -> LevelDraws:
        return self.hierarchy.levels[self.depth]

    @cached_property
    def cases(self) -> Floats:
        return self.merged(self.level.cases)

    def merged(self, totals: Floats, axis: int = 1) -> Floats:
        """Add up the strata, if the comparison is over all of them."""
        return totals.sum(axis=axis, keepdims=True) if self.overall else totals

    def rates(self, draws: slice) -> tuple[Floats, Floats]:
        """Return the reference's rate and the provider's, on the patients that the method uses.

        Where a provider has no patients of its own, the indirect method takes everyone's.
        """
        hierarchy, empty = self.hierarchy, self.cases == 0
        totals = hierarchy.total(hierarchy.innermost, draws)
        shifts, spread = hierarchy.average(self.depth, draws)
        shifts += self._reference_effect(draws)
        if self.method == "direct":
            return self._direct(draws, shifts, spread, totals)
        if self.reference == "expected":
            events = np.repeat(self._benchmark[..., None], totals.shape[2], axis=2)
        else:
            events = self.case_mix.expected(self.depth, shifts, draws)
        predicted = self.case_mix.predicted(self.depth, totals, draws)
        cases = (self.cases + empty)[..., None]
        expected, own = self.merged(events) / cases, self.merged(predicted) / cases
        if empty.any():
            expected[empty], own[empty] = (
                rates[empty] for rates in self._direct(draws, shifts, spread, totals)
            )
        return expected, own

    @cached_property
    def summary(self) -> Summary:
        family = self.hierarchy.family
        # Own counts are judged on the provider's own patients, which the direct method has not.
        pooling = self._pooling if self.method == "indirect" else None
        tally = Tally(family, self.case_mix.counting, pooling)

        def drawn(draws: slice) -> Floats:
            expected, own = self.rates(draws)
            tally.add(draws, expected)
            excess = own - expected
            if family.by_ratio:
                excess /= np.maximum(expected, np.maximum(own / _MOST_RATIO, _LEAST_RATE))
            return np.array([excess, self._standardised(expected, own, excess)])

        # A continuous outcome's mean can dwarf the differences between providers.
        precision = np.float32 if family.by_ratio else np.float64
        draws = gathered(drawn, self.hierarchy.draws, precision)
        draws = draws.reshape(*draws.shape[:2], -1)
        return Summary(draws[:, 0], draws[:, 1], tally)

    @property
    def _pooling(self) -> Floats:
        """Each unit's share of the reference, where that is all their events together."""
        family, totals = self.hierarchy.family, self.cases.sum(axis=0)
        is_pooled = self._is_balanced and self.reference != "expected" and self.peers is None
        is_pooled &= family.is_count or family.has_cases
        return is_pooled * self.cases / np.where(totals > 0, totals, 1)

    def by(self, method: Method) -> "Comparison":
        """Return this indirect comparison, or its direct twin."""
        one_of("method", method, get_args(Method.__value__))
        return self if method == "indirect" else self._direct_twin

    @cached_property
    def _direct_twin(self) -> "Comparison":
        return replace(self, method="direct")

    def chance(self, truth: Floats | None = None) -> Chance:
        """Return how own counts would vary at the reference, or around another true rate."""
        source = self.case_mix.benchmark if self.reference == "expected" else self.case_mix.noise
        truth = self.summary.reference.truth if truth is None else truth
        noise = self.merged(source(self.depth), axis=2).reshape(2, -1)
        return Chance.of(self.case_mix.counting, self.cases.ravel(), truth, noise)

    @property
    def counts(self) -> Floats:
        """The fewest and the most events of each row, which are NaN if it is `alone`."""
        counts = self.merged(self.case_mix.counts(self.depth), axis=2).reshape(2, -1)
        return np.where(self.alone, np.nan, counts)

    @property
    def alone(self) -> Booleans:
        """Mark the rows that are their own reference, since no peer has any cases."""
        if self.peers is None:
            return np.zeros(self.cases.size, bool)
        present = sum_by(np.sign(self.cases), self.peers, self.peers.max() + 1)
        return (present[self.peers] < 2).ravel()

    def any_provider(self, seed: int) -> Tally:
        """Return the rates of a new unit, with new ones within it, on each one's patients."""
        hierarchy, case_mix = self.hierarchy, self.case_mix
        cases = np.where(self.cases > 0, self.cases, np.inf)[..., None]
        tally = Tally(hierarchy.family, case_mix.counting, 0 * self.cases)

        def record(draws: slice) -> None:
            rng = np.random.default_rng([seed, self.depth, draws.start])
            totals = hierarchy.redrawn(self.depth, draws, rng, own_traits=False)
            tally.add(draws, self.merged(case_mix.predicted(self.depth, totals, draws)) / cases)

        on_threads(record, parts(hierarchy.draws))
        return tally

    def _direct(
        self, draws: slice, shifts: Floats, spread: Floats, totals: Floats
    ) -> tuple[Floats, Floats]:
        hierarchy, population = self.hierarchy, self.case_mix.population
        first, same = self._alike
        own, expected = np.empty_like(totals), shifts[first]
        for stratum, sd in enumerate(spread):
            own[:, stratum] = population.rates(stratum, totals[:, stratum], draws)
            expected[:, stratum] = population.rates(stratum, expected[:, stratum], draws, sd)
        expected = expected[same]
        if self.reference == "expected":
            expected[:] = _per_case(self._benchmark.sum(axis=0), hierarchy.cases)[:, None]
            # A stratum with no cases has no expected values either.
            expected[:, hierarchy.cases == 0] = own[:, hierarchy.cases == 0].mean(axis=0)
        own = hierarchy.mean_up(own, self.depth)
        expected = hierarchy.mean_up(expected, self.depth) if self.level.crossed else expected
        if self.overall:
            return hierarchy.pooled(expected), hierarchy.pooled(own)
        return expected, own

    @cached_property
    def _alike(self) -> tuple[Integers, Integers]:
        """The first of each set of sites that share a reference, and each site's set."""
        peers = 0 if self.peers is None else self.level.at_sites(self.peers)
        keys = peers * len(self.level.parent) + self.level.parent
        return np.unique(keys, return_index=True, return_inverse=True)[1:]

    @cached_property
    def _benchmark(self) -> Floats:
        return self.case_mix.benchmark(self.depth)[0]

    @property
    def _is_balanced(self) -> bool:
        """Zero is the plain mean of fixed effects, which providers with no events drag down."""
        return self.reference == "patients" or self.level.sd is None

    def _reference_effect(self, draws: slice) -> Floats | float:
        """Return the reference's effect, in a shape that broadcasts over the sites."""
        if self.reference == "expected":
            return 0.0
        if self.peers is not None:
            return self._by_group[draws, 0].transpose(1, 2, 0)[self.level.at_sites(self.peers)]
        if not self._is_balanced:
            return 0.0
        if self.hierarchy is not self.case_mix.hierarchy:  # drifted effects balance elsewhere
            return self._by_group[draws, 0].transpose(1, 2, 0)
        return self.case_mix.balance(self.depth)[draws].T

    @cached_property
    def _by_group(self) -> Floats:
        """Draws by two (the reference's effect, the predicted events) by groups by strata."""
        hierarchy, level, case_mix = self.hierarchy, self.level, self.case_mix
        peers = np.zeros(len(level.cases), np.int64) if self.peers is None else self.peers
        groups, members = int(peers.max()) + 1, np.bincount(peers)[:, None, None]

        def solved(draws: slice) -> Floats:
            totals = hierarchy.total(hierarchy.innermost, draws)
            events = sum_by(case_mix.predicted(self.depth, totals, draws), peers, groups)
            effect: Floats = sum_by(level.own(draws), peers, groups) / members
            if self._is_balanced:
                curves = case_mix.curves(self.depth, draws)
                origin = hierarchy.average(self.depth, draws)[0]
                effect = curves.balance(origin, events, level.at_sites(peers), effect)
            return np.array([effect, events])

        return gathered(solved, hierarchy.draws, np.float64)

    @cached_property
    def _usual(self) -> Floats:
        """The standardised rate of a provider that is like the reference."""
        is_benchmark = self.reference == "expected"
        events = self._benchmark.sum(axis=0) if is_benchmark else self.case_mix.all_events
        usual = _per_case(self.merged(events[None]), self.merged(self.hierarchy.cases[None]))
        if self.peers is not None:
            events = self.merged(self._by_group[:, 1].mean(axis=0))
            own = _per_case(events, sum_by(self.cases, self.peers, len(events)))
            usual = np.where(np.isnan(own), usual, own)[self.peers]
        return usual[..., None]

    def _standardised(self, expected: Floats, own: Floats, excess: Floats) -> Floats:
        family = self.hierarchy.family
        if self.method == "direct":
            return own
        if not family.by_ratio:
            return self._usual + excess
        if not family.is_share or self.reference == "provider":
            return self._usual * (1 + excess)
        expected, own = (rate.clip(_LEAST_RATE, _MOST_SHARE) for rate in (expected, own))
        events = self._usual * own * (1 - expected)
        return events / (events + (1 - self._usual) * expected * (1 - own))


def _per_case(events: Floats, cases: Floats) -> Floats:
    return events / np.where(cases > 0, cases, np.nan)
