"""The gap between two strata: at each provider, and overall within and between providers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesprov.arrays import Floats
from bayesprov.columns.lookup import positions_of
from bayesprov.errors import DataError
from bayesprov.formula.terms import terms_of
from bayesprov.results.mixed_fit import MixedFit
from bayesprov.results.provider.case_mix import CaseMix
from bayesprov.threads import gathered

PARTS = ("total", "case mix", "within", "between")


def strata_to_compare(fit: MixedFit, named: Sequence[Any] | None, adjusted: bool) -> list[int]:
    """Return the positions of the first and the second stratum."""
    strata, column = fit.strata, fit.about.roles.strata
    if len(strata) == 1:
        raise DataError("A gap lies between two strata. Fit the model with strata=.")
    named = list(strata) if named is None else named
    pair = positions_of(named, strata, "stratum").tolist() if np.ndim(named) == 1 else []
    if len(pair) != 2 or pair[0] == pair[1]:
        raise DataError(f"Name two of {strata.tolist()} as strata=(first, second).")
    cases = fit.idata["providers"][f"cases_{fit.about.levels[0]}"].to_numpy().sum(axis=0)
    if not cases[pair].all():
        raise DataError(f"One of the strata {strata[pair].tolist()} has no cases.")
    for term in terms_of(fit.about.formula) if adjusted else ():
        columns = {name for factor in term for name in factor.columns}
        if column in columns and len(columns) > 1:
            raise DataError(
                f"The term {':'.join(factor.name for factor in term)} gives each stratum its own "
                "case-mix model, so part of the gap would pass for case mix. Fit without it, or "
                "pass adjusted=False for gaps on each stratum's own patients."
            )
    return pair


@dataclass(frozen=True, eq=False)
class Disparity:
    """Gaps are the second stratum's rate less the first's.

    If `adjusted`, both rates are on the same patients, those of the two strata together. If not,
    each is on its own stratum's patients.
    """

    case_mix: CaseMix
    depth: int
    pair: list[int]
    adjusted: bool

    def _rates(self, draws: slice) -> Floats:
        """Return each provider's direct rates, units by the two strata by draws."""
        hierarchy, population = self.case_mix.hierarchy, self.case_mix.population
        shifts = hierarchy.total(hierarchy.innermost, draws)
        cases, intercept = hierarchy.cases, hierarchy.intercept[draws].T
        rates = np.zeros_like(shifts)
        for treated_as in self.pair:
            strata = self.pair if self.adjusted else [treated_as]
            for stratum in strata:
                shift = shifts[:, treated_as] + (intercept[treated_as] - intercept[stratum])
                share = cases[stratum] / cases[strata].sum()
                rates[:, treated_as] += share * population.rates(stratum, shift, draws)
        return hierarchy.mean_up(rates, self.depth)[:, self.pair]

    def gap_draws(self) -> Floats:
        """Return draws by providers."""
        draws = self.case_mix.hierarchy.draws
        return gathered(lambda part: np.diff(self._rates(part), axis=1)[:, 0], draws)

    def part_draws(self) -> Floats:
        """Return draws by `PARTS`, of which the last three add up to the first.

        Within and between are Kitagawa's split, which favours neither stratum as the reference.
        """
        hierarchy = self.case_mix.hierarchy
        cases = hierarchy.levels[self.depth].cases[:, self.pair]
        shares = cases / cases.sum(axis=0)

        def split(draws: slice) -> Floats:
            rates = self._rates(draws)
            within = shares.mean(axis=1) @ (rates[:, 1] - rates[:, 0])
            between = (shares[:, 1] - shares[:, 0]) @ rates.mean(axis=1)
            shifts = hierarchy.total(hierarchy.innermost, draws)
            events = self.case_mix.events(hierarchy.innermost, draws, shifts, shifts)[1]
            events = events.sum(axis=0)[self.pair]
            total = np.array([-1, 1]) / cases.sum(axis=0) @ events
            return np.array([total, total - within - between, within, between])

        return gathered(split, hierarchy.draws, np.float64)
