"""The mean rate of each site's own patients, as a function of the effect that they meet.

On the link's scale that function is nearly a straight line. In each draw it is worked out from the
rows at three effects: zero, the unit's own, and the one that balances events. The parabola through
those points then gives every table, with no rows. It is exact at all three, and everywhere if the
link is the identity or the log, or if a site is one row.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayesprov.arrays import Floats, Integers
from bayesprov.families.averaging import rates_at
from bayesprov.families.family import Family
from bayesprov.results.provider.rate_kernels import sum_by

APART = 1e-3  # the least distance between the points, which keeps the parabola well defined

_MOST_STEPS = 50


@dataclass(frozen=True, eq=False)
class Curves:
    """One level's curves in some of the draws. Arrays are sites by strata by draws."""

    family: Family
    cases: Floats  # sites by strata
    origin: Floats  # the total of the other levels' effects
    own: Floats  # the second point, as an effect beyond `origin`
    terms: tuple[Floats, ...]  # Newton's form of the predictor less the shift; one if straight

    def predictors(self, shifts: Floats) -> Floats:
        """Return the link of the mean rate where the effects of all levels add up to `shifts`."""
        values = shifts + self.terms[0]
        if len(self.terms) > 1:
            effect = shifts - self.origin
            bend = (effect - self.own) * self.terms[2]
            bend += self.terms[1]
            bend *= effect
            values += bend
        return values

    def events(self, shifts: Floats) -> Floats:
        events = rates_at(self.family.link, self.predictors(shifts))
        events *= self.cases[..., None]
        return events

    def balance(
        self, origin: Floats, events: Floats, group: Integers, start: Floats, within: float = 1e-6
    ) -> Floats:
        """Return the effect at which each group of sites expects so many events.

        `events`, `start` and the result are groups by strata by draws.
        """
        cases = sum_by(self.cases, group, len(events))[..., None]
        counted, cases = cases > 0, np.where(cases > 0, cases, 1)
        goal = linked(self.family, events / cases)

        def miss(effect: Floats) -> Floats:
            expected = sum_by(self.events(origin + effect[group]), group, len(events))
            return counted * (linked(self.family, expected / cases) - goal)

        return _secant(miss, np.broadcast_to(start, goal.shape), within * (1 + np.abs(goal)))

    def through(self, effect: Floats, events_at: Callable[[Floats], Floats]) -> "Curves":
        """Bend the curves to pass through their true values at one more effect."""
        low, high = np.minimum(self.own, 0), np.maximum(self.own, 0)
        close = np.minimum(np.abs(effect), np.abs(effect - self.own)) < APART
        effect = np.where(close, np.where(effect > self.own / 2, high + APART, low - APART), effect)
        shifts, (height, slope, _) = self.origin + effect, self.terms
        rise = self.lift(events_at(shifts), shifts) - height
        # Only rounding at a rate of 0 or 1 can bend a curve by more than 1.
        bend = ((rise / effect - slope) / (effect - self.own)).clip(-1, 1)
        return replace(self, terms=(height, slope, bend))

    def lift(self, events: Floats, shifts: Floats) -> Floats:
        """Return what the patients add to the shifts, on the link's scale: 0 at an empty site."""
        cases = self.cases[..., None]
        return (cases > 0) * (linked(self.family, events / np.where(cases > 0, cases, 1)) - shifts)


def away_from_zero(effects: Floats) -> Floats:
    return np.copysign(np.maximum(np.abs(effects), APART), effects)


def linked(family: Family, rates: Floats) -> Floats:
    """Apply the link, keeping it finite where a rate has rounded to its bound."""
    if family.by_ratio:
        rates = rates.clip(1e-300, 1 - 1e-15 if family.is_share else None)
    return family.to_link(rates)


def _secant(miss: Callable[[Floats], Floats], start: Floats, tolerance: Floats) -> Floats:
    """Find the roots of rising functions whose slopes are at most about 1."""
    missed = miss(start)
    step, root, longest = -missed, start - missed, np.maximum(np.abs(missed), 1)
    for _ in range(_MOST_STEPS):
        if (np.abs(step) <= tolerance).all():  # the error that is left is far smaller
            break
        before, missed = missed, miss(root)
        slope = np.divide(missed - before, step, out=np.ones_like(step), where=step != 0)
        step = (-missed / slope.clip(0.01, 2)).clip(-longest, longest)
        root = root + step
    return root
