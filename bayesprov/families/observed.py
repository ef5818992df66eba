"""What some rows say of their outcome."""

from typing import Any, NamedTuple

import numpy as np

from bayesprov.arrays import Booleans, Floats


class Observed(NamedTuple):
    """Arrays that broadcast with each other, and with the linear predictors that they meet."""

    outcome: Floats  # a count, or a value on the link's scale; where censored, the lowest count
    outcome_upper: Floats  # the highest possible count: above `outcome` only where censored
    trials: Floats  # what `Family.size` names: 1 for a patient or an estimate, 0 for an empty cell
    error: Floats  # an estimate's known SD on the link's scale, and otherwise 0

    @classmethod
    def of(cls, outcome: Any = 0.0, trials: Any = 1.0, error: Any = 0.0) -> "Observed":
        """Return rows that are not censored."""
        outcome, trials, error = np.broadcast_arrays(*map(np.float64, (outcome, trials, error)))
        return cls(outcome, outcome, trials, error)

    @property
    def censored(self) -> Booleans:
        return self.outcome_upper > self.outcome

    def take(self, index: Any) -> "Observed":
        """Index every array alike. `np.s_[rows, None]` leaves an axis for draws."""
        return Observed(*(values[index] for values in self))
