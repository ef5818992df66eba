"""Who sees whom in a simulated table: units' sizes, patients' strata and crossed providers."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from bayesprov.arguments import finite, one_of, whole
from bayesprov.arrays import Integers
from bayesprov.errors import DataError
from bayesprov.simulate.ingredients import require_room, share

type Size = int | Sequence[int] | Literal["medicare"]

# O'Malley et al. 2022, Table 2: the Medicare sample's percentiles, then its maximum and its count.
_PERCENTILES = np.array([0, 5, 10, 25, 50, 75, 90, 95])
MEDICARE_DOCTORS = ([5, 7, 9, 13, 19, 29, 43, 52, 124], 720)
MEDICARE_VISITS = ([5, 6, 7, 13, 38, 97, 184, 241, 682], 16_489)


def children(
    rng: Generator,
    name: str,
    size: Size,
    parents: int,
    published: tuple[list[int], int],
    width: int,
) -> Integers:
    """Draw each parent's size, and return each child's parent."""
    if isinstance(size, str):
        one_of(name, size, ("medicare",))
        # Sizes run straight between the percentiles on an exponential scale, where the largest of
        # n is expected at log(n) + Euler's constant.
        points, count = published
        knots = [*-np.log1p(-_PERCENTILES / 100), np.log(count) + np.euler_gamma]
        sizes = np.rint(np.interp(rng.exponential(size=parents), knots, points)).astype(int)
    else:
        choices = [whole(name, each, 1) for each in np.ravel(size).tolist() or [size]]
        sizes = rng.choice(choices, parents)
    require_room(int(sizes.sum()) * width)
    return np.repeat(np.arange(parents), sizes)


def assign_strata(rng: Generator, rows: int, strata: int, shares: ArrayLike | None) -> Integers:
    if shares is None:
        return np.arange(rows) % strata
    chances = finite("shares", shares, strata, least=0)
    if not np.isclose(chances.sum(), 1):
        raise DataError(f"`shares` must add up to 1, not to {chances.sum():g}.")
    return rng.choice(strata, rows, p=chances / chances.sum())


def assign_crossed(
    rng: Generator, site: Integers, places: int, count: int, roaming: float, sites: int
) -> Integers:
    """Return each patient's crossed unit, drawn from those who work at the patient's `site`."""
    if count < places or whole("sites", sites, 2) > places:
        raise DataError(
            f"The innermost level has {places:,} units. `crossed` must have at least that many, "
            "and `sites` at most that many."
        )
    require_room(count * sites)
    home, roams = np.arange(count) % places, rng.random(count) < share("roaming", roaming)
    # Steps of 1 to places - 1 from home, which all differ.
    steps = (rng.integers(places, size=(roams.sum(), 1)) + np.arange(sites - 1)) % (places - 1) + 1
    where = np.append(home, (home[roams, None] + steps) % places)
    who = np.append(np.arange(count), np.repeat(np.flatnonzero(roams), sites - 1))
    staff = np.bincount(where)
    post = (np.cumsum(staff) - staff)[site] + rng.integers(staff[site])
    return who[np.argsort(where, kind="stable")][post]
