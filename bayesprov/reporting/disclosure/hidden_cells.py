"""Which of a fit's cells are hidden, in one period.

No report has a total over periods, so each period's table is protected on its own. A count that
the publisher hid is safe, but a rounded percentage is taken for the middle of its range.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesprov.arrays import Booleans, Integers
from bayesprov.errors import DataError
from bayesprov.reporting.disclosure.suppression import (
    Counts,
    cells_to_hide,
    crossed_cells_to_hide,
    hidden_in_list,
)
from bayesprov.results.cards.score import Within, peer_groups
from bayesprov.results.composite.fit import CompositeFit
from bayesprov.results.provider.fit import ProviderFit


@dataclass(frozen=True, eq=False)
class HiddenCells:
    totals: Booleans  # by stratum
    by_level: dict[str, Booleans]  # units by strata, with their total as a last column

    @classmethod
    def of_providers(cls, fit: ProviderFit, below: int, within: Within) -> Self:
        about = fit.about
        nested = [level for level in about.effect_terms if not level.crossed]
        crossed = [level.name for level in about.effect_terms if level.crossed]
        parents = [
            places_in(fit, level.within, fit.ids(level.name))
            if level.within
            else np.zeros(level.size, np.int64)
            for level in nested
        ]
        sums: Any = fit.idata["providers"]
        name = nested[-1].name
        cases, events = (
            sums[f"site_{n}" if crossed else f"{n}_{name}"] for n in ("cases", "events")
        )
        if about.roles.is_percent(about.roles.outcome) and about.family.is_count:
            events = np.ceil(fit.provider_draws()["site_events"].mean("end"))
        counts = Counts.of(about.family, cases, events)
        if peers := within is not None:
            groups = peer_groups(fit.units(nested[0].name), within)
            parents[:1] = np.zeros(groups.max() + 1, np.int64), groups
        if crossed:
            own, other = (sums[f"site_{end}"].to_numpy() for end in ("nested", "crossed"))
            everyone, *masks = crossed_cells_to_hide(
                counts, [*parents, own], other, below, peers=peers
            )
        else:
            everyone, *masks = cells_to_hide(counts, parents, below, peers=peers)
        if everyone[0, -1]:
            when = f" of {fit.periods[fit.period_position]}" if about.times else ""
            raise DataError(
                f"The whole data set{when} has a count under {below}, which its overall rate would "
                "give away. Add data, or lower `hide_counts_below`."
            )
        names = [*(level.name for level in nested), *crossed]
        return cls(everyone[0, :-1], dict(zip(names, masks[-len(names) :], strict=True)))

    @classmethod
    def of_composite(cls, fit: CompositeFit, below: int) -> Self:
        """No table adds a provider's hidden cell to its others, so each indicator is a list."""
        counts, roles = fit.counts, fit.about.roles
        stated = (counts.lowest == counts.highest) | roles.is_percent(roles.outcome)
        events = np.where(stated, np.ceil((counts.lowest + counts.highest) / 2), np.nan)
        lists = [
            hidden_in_list(Counts.of(*each), below)
            for each in zip(fit.about.families, counts.trials.T, events.T, strict=True)
        ]
        totals, columns = map(np.array, zip(*lists, strict=True))
        return cls(totals, {fit.provider: np.vstack([columns, columns.any(axis=0)]).T})


def places_in(fit: Any, level: str, table: pd.DataFrame) -> Integers:
    """Find each row's provider by its ids, so that no order of the rows can unmask one."""
    ids = fit.ids(level)
    found = pd.MultiIndex.from_frame(ids).get_indexer(pd.MultiIndex.from_frame(table[list(ids)]))
    assert (found >= 0).all()
    return found
