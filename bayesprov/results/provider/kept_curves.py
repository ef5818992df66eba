"""Work out a level's curves from the rows, and keep them as small whole numbers.

Each block of draws has its own middle value and step for each site and stratum. A fit reads its
curves from these codes whether or not it has been saved, so saving changes no table.
"""

from dataclasses import replace

import numpy as np
import xarray as xr

from bayesprov.arrays import Floats, Integers
from bayesprov.families.averaging import grid_step
from bayesprov.results.provider.curves import Curves, away_from_zero
from bayesprov.results.provider.hierarchy import Hierarchy
from bayesprov.results.provider.population import sway_of
from bayesprov.results.provider.row_blocks import Rows
from bayesprov.threads import DRAWS_PER_PART, on_threads, parts

_TERMS = ("height", "slope", "bend")
_PIECES = ("codes", "middle", "step")
# The codes' step, in posterior SDs of a site's predictor, of which Monte Carlo error is about 2e-2.
# Then how near the third point must come to the balance, for the curve to be as good there.
_FINE, _COARSE = (1e-6, 1e-5), (1e-3, 1e-2)
_MANY_VALUES = 2_000_000  # of effects, beyond which space and time count
_MOST_REFITS = 20


def summarise_level(rows: Rows, depth: int, inner: xr.Dataset | None) -> xr.Dataset:
    """Return a level's coded curves, and in each draw the effect that balances its events.

    Any but the innermost level needs that one's summary, as `inner`.
    """
    level, sway = rows.hierarchy.levels[depth], sway_of(rows)
    is_large = rows.hierarchy.levels[-1].effect.size > _MANY_VALUES
    step, near_enough = _COARSE if is_large else _FINE
    is_straight = grid_step(rows.family.link) is None or (
        depth == rows.hierarchy.innermost and np.bincount(rows.cell[depth]).max() == 1
    )

    def coded(draws: slice) -> tuple[Floats, list[tuple[Integers, Floats, Floats]]]:
        curves, balance = _curves_of(
            rows, depth, draws, inner, None if is_straight else near_enough
        )
        own, (height, *others) = curves.own, curves.terms
        height = height - (curves.cases[..., None] > 0) * sway[draws].T
        steps = step * curves.predictors(curves.origin + own).std(axis=2)
        # A term needs as many digits as what it is multiplied by.
        factors = np.maximum(np.abs(own), np.abs(balance)), np.abs(balance * (balance - own))
        reaches = [np.ones(1), *(factor.max(axis=2).clip(0.01) for factor in factors)]
        terms = zip((height, *others), reaches, strict=False)
        return balance[0].T, [_encode(term, steps / reach) for term, reach in terms]

    balances, codes = zip(*on_threads(coded, parts(len(sway))), strict=True)
    by_draw, dims = ("sample", "stratum"), ("block", f"site_{level.name}", "stratum", "in_block")
    kept = xr.Dataset({f"balance_{level.name}": (by_draw, np.vstack(balances))})
    kept["population_sway"] = (by_draw, sway)
    for term, blocks in zip(_TERMS, zip(*codes, strict=True), strict=False):
        for piece, arrays in zip(_PIECES, zip(*blocks, strict=True), strict=True):
            values = np.stack(arrays)
            kept[f"{term}_{piece}_{level.name}"] = (dims[: values.ndim], values)
    return kept


def read_curves(kept: xr.Dataset, hierarchy: Hierarchy, depth: int, draws: slice) -> Curves:
    """Return the curves of draws that lie in one block, from what `summarise_level` gave."""
    level, (block, first) = hierarchy.levels[depth], divmod(draws.start, DRAWS_PER_PART)
    arrays, terms = kept.variables, []  # these are far quicker to look up than labelled arrays
    for term in _TERMS:
        if f"{term}_codes_{level.name}" in arrays:
            codes, middle, step = (arrays[f"{term}_{p}_{level.name}"].data[block] for p in _PIECES)
            terms.append(codes[..., first : first + draws.stop - draws.start] * step[..., None])
            terms[-1] += middle[..., None]
    terms[0] += arrays["population_sway"].data[draws].T
    if len(terms) == 1:
        return Curves(hierarchy.family, level.site_cases, np.zeros(1), np.zeros(1), (terms[0],))
    return replace(_blank(hierarchy, depth, draws), terms=tuple(terms))


def _blank(hierarchy: Hierarchy, depth: int, draws: slice) -> Curves:
    level = hierarchy.levels[depth]
    origin, own = hierarchy.average(depth, draws)[0], level.at_sites(level.own(draws))
    return Curves(hierarchy.family, level.site_cases, origin, away_from_zero(own), ())


def _curves_of(
    rows: Rows, depth: int, draws: slice, inner: xr.Dataset | None, near_enough: float | None
) -> tuple[Curves, Floats]:
    """Return the curves and the balance. Those known to be straight need no `near_enough`."""
    hierarchy, curves = rows.hierarchy, _blank(rows.hierarchy, depth, draws)
    origin, spread = curves.origin, hierarchy.average(depth, draws)[1]
    points = [origin] if near_enough is None else [origin, origin + curves.own]
    height, *at_own = map(curves.lift, rows.events(depth, draws, points, spread), points)
    bends = [term for lift in at_own for term in ((lift - height) / curves.own, 0 * height)]
    curves = replace(curves, terms=(height, *bends))

    innermost = (
        curves if inner is None else read_curves(inner, hierarchy, hierarchy.innermost, draws)
    )
    predicted = innermost.events(hierarchy.total(hierarchy.innermost, draws))
    goal, everyone = predicted.sum(axis=0, keepdims=True), np.zeros(len(origin), np.int64)
    if near_enough is None:
        return curves, curves.balance(origin, goal, everyone, np.zeros(1))
    balance = curves.balance(origin, goal, everyone, np.zeros(1), near_enough)
    for _ in range(_MOST_REFITS):
        curves = curves.through(balance, lambda at: rows.events(depth, draws, [at], spread)[0])
        before, balance = balance, curves.balance(origin, goal, everyone, balance)
        # A parabola's error is this product of distances, times under a twentieth.
        distances = np.abs((balance - before) * balance * (balance - curves.own))
        if distances.mean(axis=0).max() < near_enough:
            break
    return curves, balance


def _encode(values: Floats, wanted_step: Floats) -> tuple[Integers, Floats, Floats]:
    """Return codes for a whole block, their middle and their step. Powers of two compress well."""
    low, high = values.min(axis=2), values.max(axis=2)
    step = np.exp2(np.round(np.log2(np.maximum(wanted_step, (high - low) / 2**30).clip(1e-100))))
    middle = np.round((low + high) * 128 / step) * step / 256
    codes = np.rint((values - middle[..., None]) / step[..., None])
    codes = codes.astype(np.min_scalar_type(-int(np.abs(codes).max()) - 1))
    return np.pad(codes, ((0, 0), (0, 0), (0, DRAWS_PER_PART - codes.shape[2]))), middle, step
