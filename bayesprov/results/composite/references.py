"""What each cell is judged against, and its verdicts: the shrunken one, and its own data's."""

from typing import Any

import numpy as np
import pandas as pd

from bayesprov.arguments import one_of
from bayesprov.arrays import Booleans, Floats, Integers
from bayesprov.errors import DataError
from bayesprov.results.cards.flags import BETTER, FEWEST_EXPECTED, NO_DIFFERENT, TOO_FEW, WORSE
from bayesprov.results.composite.cell_counts import CellCounts
from bayesprov.results.composite.cell_draws import CellDraws
from bayesprov.results.provider.own_counts import Chance

REFERENCES = ("patients", "provider", "expected", "average")

_KNOTS, _MOST_STEPS = 17, 200


def reference_departures(draws: CellDraws, reference: str, peers: Integers) -> Floats:
    """Return the reference's distance from the intercept: draws by groups of peers by indicators.

    It is missing where there is none, as for an indicator without expected values.
    """
    one_of("reference", reference, REFERENCES)
    counts, members = draws.counts, peers == np.arange(peers.max() + 1)[:, None]
    intercept = draws.intercept[:, None]
    if reference == "expected":
        if not counts.has_expected.any():
            raise DataError(
                'reference="expected" needs expected values. Build the model with expected= or '
                "expected_events=, or choose another reference."
            )
        if len(members) > 1:
            raise DataError("Expected values are one benchmark for all. Leave out within=.")
        return np.where(counts.has_expected, -intercept, np.nan)
    measured, usual = members[..., None] & counts.measured, counts.usual_offset
    if reference == "provider":
        is_everyone = len(members) == 1
        return 0 * intercept if is_everyone else peer_means(draws, draws.departure, measured)
    if reference == "average":
        rates = peer_means(draws, lambda at: draws.rates_at(draws.departure(at), usual), measured)
        return counts.to_link(rates) - usual - intercept
    rates = peer_means(draws, draws.rates, members[..., None] * counts.trials)
    shifts = [_shift_for(counts.take(own), rates[:, at]) for at, own in enumerate(members)]
    return np.stack(shifts, axis=1) - intercept


def peer_means(draws: CellDraws, values: Any, weights: Any) -> Floats:
    """Average `values(rows)` with weights that are groups by providers by indicators."""
    totals = weights.sum(axis=1, keepdims=True)
    shares = (weights / np.where(totals > 0, totals, np.nan)).transpose(2, 1, 0)
    means = np.zeros((shares.shape[0], len(draws.effect), shares.shape[2]))
    for rows in draws.in_chunks(lambda rows: rows):
        used = shares[:, rows].any(axis=(0, 1))
        means[..., used] += values(rows).transpose(2, 0, 1).astype(float) @ shares[:, rows, used]
    return means.transpose(1, 2, 0)


def _shift_for(counts: CellCounts, rates: Floats) -> Floats:
    """Return the one predictor, less the offsets, at which these cells have each draw's rate."""
    wanted = counts.to_link(rates)
    if not counts.offset.any():
        return wanted
    # On the link's scale the mean rate is nearly straight in the shift, so a few knots trace it.
    knots = np.linspace(wanted.min(axis=0), wanted.max(axis=0), _KNOTS)
    shifts = knots - counts.usual_offset
    for _ in range(_MOST_STEPS):
        step = knots - counts.to_link(
            counts.mean_rate(counts.rate(shifts[:, None] + counts.offset))
        )
        shifts += step
        if not (np.abs(step) > 1e-8).any():
            break
    return np.transpose(
        [np.interp(*each) for each in zip(wanted.T, knots.T, shifts.T, strict=True)]
    )


def cell_verdicts(
    draws: CellDraws,
    reference: str,
    peers: Integers,
    good: Booleans,
    min_cases: int,
    ci_prob: float,
) -> pd.DataFrame:
    """Return each cell's `reference` rate, `flag`, `p_better`, `p_worse` and `own_counts`."""
    counts, departures = draws.counts, reference_departures(draws, reference, peers)

    def share_above(rows: slice) -> Floats:
        return (draws.departure(rows) > departures[:, peers[rows]]).mean(axis=0)

    usual = counts.usual_offset
    mean = counts.rate(departures + draws.intercept[:, None] + usual).mean(axis=0)
    predictors = (counts.to_link(mean) - usual)[peers] + counts.offset
    known = ~np.isnan(predictors)
    above = np.where(known, np.vstack(draws.in_chunks(share_above)), np.nan)
    better, worse = np.where(good, above, 1 - above), np.where(good, 1 - above, above)
    rates = counts.rate(predictors)
    too_few = counts.has("is_count") & (counts.trials * rates < FEWEST_EXPECTED - 1e-9)
    judged = counts.measured & ~np.where(
        counts.has("has_cases"), counts.trials < min_cases, too_few
    )
    if reference != "expected":  # one with no peer would be its own reference
        judged &= pd.DataFrame(counts.measured).groupby(peers).transform("sum").to_numpy() > 1
    sure = (1 + ci_prob) / 2
    flag = np.select([~judged, better > sure, worse > sure], [TOO_FEW, BETTER, WORSE], NO_DIFFERENT)
    columns = {"reference": rates, "flag": flag, "p_better": better, "p_worse": worse}
    table = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    flags = table["flag"].where((known | ~judged).ravel())
    spread = (departures + draws.intercept[:, None]).std(axis=0)[peers]
    return table.assign(flag=flags, own_counts=_own_counts(counts, predictors, spread))


def _own_counts(counts: CellCounts, centre: Floats, spread: Floats) -> pd.Series:
    """Say where each cell's own data lie, were its predictor normal about the reference's."""
    sizes = np.where(counts.measured & ~counts.exact & ~np.isnan(centre), counts.trials, np.nan)
    cells, labels = np.arange(sizes.size).reshape(sizes.shape), []
    for k, family in enumerate(counts.families):
        rows = counts.rows(k)
        dispersion = rows.error**2 + (family.is_count and family.is_share)
        chance = Chance(family, sizes[:, k], centre[:, k], spread[:, k], dispersion)
        ends = rows[:2] if family.is_count else [family.rate(rows.outcome)] * 2
        labels.append(chance.labels(np.array(ends)).set_axis(cells[:, k]))
    return pd.concat(labels)
