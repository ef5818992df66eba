"""The counts behind a composite, as arrays of providers by indicators."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr
from scipy.special import expit, gammaln, logit

from bayesprov.arrays import Booleans, Floats, Integers
from bayesprov.data.design import Design


@dataclass(frozen=True, eq=False)
class CellCounts:
    lowest: Floats  # the events, or the fewest that a censored cell can have
    highest: Floats
    trials: Floats
    offset: Floats  # the logit of the expected rate; zero without risk adjustment

    @classmethod
    def of(cls, design: Design) -> Self:
        """Lay the rows out. A cell with no row gets its indicator's usual one."""
        grids = np.zeros((4, design.levels[0].size, len(design.strata)))
        rows = (design.outcome, design.outcome_upper, design.trials, design.offset)
        grids[:, design.unit, design.stratum] = rows
        grids[3] = cls(*grids).usual_offset
        grids[3, design.unit, design.stratum] = design.offset
        grids.flags.writeable = False
        return cls(*grids)

    @classmethod
    def from_group(cls, group: xr.Dataset) -> Self:
        return cls(**{str(name): values.to_numpy() for name, values in group.data_vars.items()})

    def to_group(self, provider: str) -> xr.DataTree:
        grids = {name: ((provider, "stratum"), grid) for name, grid in vars(self).items()}
        return xr.DataTree(xr.Dataset(grids))

    @property
    def published(self) -> Booleans:
        """Whether a cell has cases and a known count."""
        return (self.trials > 0) & (self.lowest == self.highest)

    @property
    def observed(self) -> Floats:
        return np.where(self.published, self.lowest / np.maximum(self.trials, 1), np.nan)

    @property
    def usual_offset(self) -> Floats:
        """The offset of each indicator's expected rate over all providers' cases."""
        cases, expected = self.trials.sum(axis=0), (self.trials * expit(self.offset)).sum(axis=0)
        return logit(np.divide(expected, cases, out=np.full(len(cases), 0.5), where=cases > 0))

    def standardised(self, rates: Floats) -> Floats:
        """Move rates from each cell's own case mix to its indicator's usual one."""
        return shift_rates(rates, self.usual_offset - self.offset)

    def likely_events(self, rates: Floats) -> Floats:
        """Return the events, with each censored count's expectation at these rates."""
        events, hidden = self.lowest.copy(), self.highest > self.lowest
        if hidden.any():
            ranges = (self.lowest[hidden], self.highest[hidden], self.trials[hidden])
            events[hidden] = expected_within(logit(rates[hidden].clip(1e-12, 1 - 1e-12)), *ranges)
        return events


def shift_rates(rates: Floats, shift: Floats) -> Floats:
    """Add to the rates' logits. With no shift they stay exact, and so do their ties."""
    return expit(logit(rates) + shift) if shift.any() else rates


def possible_counts(
    lowest: Floats, highest: Floats, trials: Floats
) -> tuple[Integers, Integers, Floats, Floats]:
    """List every count that each cell can have.

    Return each count's cell, where each cell's counts start, the counts, and the logs of their
    binomial coefficients up to a constant for each cell.
    """
    sizes = (highest - lowest + 1).astype(np.int64)
    cell, first = np.repeat(np.arange(len(sizes)), sizes), sizes.cumsum() - sizes
    events = lowest[cell] + np.arange(len(cell)) - first[cell]
    return cell, first, events, -gammaln(events + 1) - gammaln(trials[cell] - events + 1)


def mix(values: Floats, log_shares: Floats, cell: Integers, first: Integers) -> Floats:
    """Average over each cell's possible counts, which run along the last axis."""
    shares = np.exp(log_shares - np.maximum.reduceat(log_shares, first, axis=-1)[..., cell])
    total = np.add.reduceat(shares, first, axis=-1)
    return np.add.reduceat(shares * values, first, axis=-1) / total


def expected_within(logits: Floats, lowest: Floats, highest: Floats, trials: Floats) -> Floats:
    """Return the mean of binomial counts known to lie in a range. Cells are the last axis."""
    cell, first, events, log_ways = possible_counts(lowest, highest, trials)
    return mix(events, log_ways + events * logits[..., cell], cell, first)
