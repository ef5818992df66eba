"""What the families of counts share: a count may be known only to lie in a range."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesprov.arrays import Floats
from bayesprov.families.family import Family
from bayesprov.families.kernels import evaluate_ranges
from bayesprov.families.observed import Observed


@dataclass(frozen=True)
class CensoredCounts(Family):
    is_count = True

    @abstractmethod
    def _log_mass(self, events: Floats, trials: Floats, predictor: Floats) -> Floats: ...

    def log_likelihood(self, rows: Observed, predictor: Floats, dispersion: Any = None) -> Floats:
        masses = self._log_mass(rows.outcome, rows.trials, predictor)
        return self._over_ranges(rows, predictor, masses, want_mass=True)

    def completed(self, rows: Observed, predictor: Floats) -> Floats:
        return self._over_ranges(rows, predictor, rows.outcome, want_mass=False)

    def _over_ranges(
        self, rows: Observed, predictor: Floats, published: Floats, want_mass: bool
    ) -> Floats:
        """Return `published`, but for a censored row its range's log mass or mean count."""
        if not rows.censored.any():
            return published
        censored, published, *columns = np.broadcast_arrays(
            rows.censored, published, predictor, rows.outcome, rows.outcome_upper, rows.trials
        )
        predictors, lowest, highest, trials = (each[censored].astype(float) for each in columns)
        mass, events = np.empty((2, len(predictors)))
        evaluate_ranges(self.kernel, predictors, lowest, highest, trials, mass, events)
        result = published.astype(float)
        result[censored] = mass if want_mass else events
        return result
