"""Patients of nested providers, with known truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike

from bayesprov.arguments import correlation_matrix, finite, one_of, whole
from bayesprov.arrays import Floats, Integers
from bayesprov.data.design import Link
from bayesprov.errors import DataError
from bayesprov.simulate.ingredients import (
    coefficients_of,
    correlated_normals,
    generator,
    numbered,
    require_room,
)

type Size = int | Sequence[int] | Literal["medicare"]
type ByLevel = ArrayLike | Mapping[str, ArrayLike]

# O'Malley et al. 2022, Table 2: the Medicare sample's percentiles, then its maximum and its count.
_PERCENTILES = np.array([0, 5, 10, 25, 50, 75, 90, 95])
_MEDICARE_DOCTORS = ([5, 7, 9, 13, 19, 29, 43, 52, 124], 720)
_MEDICARE_VISITS = ([5, 6, 7, 13, 38, 97, 184, 241, 682], 16_489)


@dataclass(frozen=True, eq=False)
class VisitsTruth:
    """The parameters behind `visits`. The dicts are by level."""

    intercept: pd.Series
    coefficients: pd.Series
    sd: dict[str, pd.Series]
    correlation: dict[str, pd.DataFrame]
    effects: dict[str, pd.DataFrame]  # units by strata, indexed by the level's ids


def visits(
    levels: Mapping[str, Size] | None = None,
    patients: Size = 20,
    *,
    strata: int | Sequence[str] = 2,
    shares: ArrayLike | None = None,
    sd: ByLevel = 1.0,
    correlation: ByLevel = 0.95,
    intercept: ArrayLike = 0.0,
    covariates: int | Sequence[float] = (0.5,),
    link: Link = "probit",
    skewed: bool = False,
    seed: int | None = None,
) -> tuple[pd.DataFrame, VisitsTruth]:
    """Simulate patients of nested providers, for `ProviderModel`.

    The defaults are Simulation 1 of O'Malley et al. (2022), at a correlation of 0.95.

    Parameters
    ----------
    levels
        One to three names, outermost first, each with its number of units in a parent. The default
        is ``{"hospital": 30, "doctor": 30}``. A size is one number, a list to draw from, or
        ``"medicare"`` for the skewed sizes of the paper's Table 2.
    patients
        The size of each innermost unit, over all strata.
    strata
        Their labels, or how many. Two are called female and male.
    shares
        Each stratum's chance for a patient. By default each unit's patients are split evenly.
    sd, correlation
        Of the effects: a number, SDs by stratum, or a matrix. A dict gives them by level.
    intercept
        One, or one for each stratum. Lower it for rare events.
    covariates
        The coefficients of ``x1``, ``x2`` and so on, or how many to draw. The first two covariates
        are standard normal, and the rest are yes-or-no conditions.
    link
        ``"identity"`` returns the latent outcome, whose error has SD 1. Under one seed, the
        probit's outcome is whether that is positive.
    skewed
        Whether errors are a chi-squared with 3 degrees of freedom, with the link's mean and SD.

    Returns
    -------
    table
        A column for each level, then ``stratum``, the covariates and ``outcome``.
    truth

    Examples
    --------
    >>> table, truth = visits({"hospital": 5, "doctor": 4}, patients=6, seed=1)
    >>> table.shape
    (120, 5)
    """
    rng = generator(seed)
    levels = {"hospital": 30, "doctor": 30} if levels is None else levels
    if not (isinstance(levels, Mapping) and 1 <= len(levels) <= 3):
        raise DataError(f"`levels` must be like {{'hospital': 30}}, with 1 to 3 names: {levels!r}.")
    one_of("link", link, ("probit", "logit", "identity"))
    names, slopes = _strata(strata), coefficients_of(covariates, lambda n: rng.normal(0.08, 0.2, n))
    if taken := {"stratum", "outcome", *slopes.index}.intersection(levels):
        raise DataError(f"A level cannot be called {taken.pop()!r}, which is another column.")
    sds, correlations = _by_level("sd", sd, levels), _by_level("correlation", correlation, levels)
    intercepts = pd.Series(finite("intercept", intercept, len(names)), names)
    truth = VisitsTruth(intercepts, slopes, {}, {}, {})

    total, ancestors = intercepts.to_numpy()[None], dict[str, Integers]()
    for level, size in levels.items():
        parent = _children(rng, level, size, len(total), _MEDICARE_DOCTORS, len(names))
        spread = finite("sd", sds[level], len(names), least=0)
        matrix = correlation_matrix(correlations[level], len(names))
        effects = spread * correlated_normals(rng, matrix, len(parent))
        truth.sd[level] = pd.Series(spread, names)
        truth.correlation[level] = pd.DataFrame(matrix, names, names)
        truth.effects[level] = pd.DataFrame(effects, numbered(level, len(parent)), names)
        ancestors = {name: unit[parent] for name, unit in ancestors.items()}
        ancestors[level], total = np.arange(len(parent)), total[parent] + effects

    unit = _children(rng, "patients", patients, len(total), _MEDICARE_VISITS, len(slopes) + 5)
    stratum = _assign_strata(rng, len(unit), len(names), shares)
    columns = {name: truth.effects[name].index.take(at[unit]) for name, at in ancestors.items()}
    columns["stratum"], latent = names.take(stratum), total[unit, stratum]
    for position, (term, slope) in enumerate(slopes.items()):
        columns[term] = _covariate(rng, len(unit), continuous=position < 2)
        latent += slope * columns[term]
    latent += _errors(rng, len(unit), link, skewed)
    columns["outcome"] = latent if link == "identity" else (latent > 0).astype(int)
    return pd.DataFrame(columns, copy=False), truth


def medicare(hospitals: int = 720, **changes: Any) -> tuple[pd.DataFrame, VisitsTruth]:
    """Simulate `visits` like O'Malley's application: 1.2 million, doctors correlated at 0.98.

    The cluster sizes are the paper's. It gives no SDs or coefficients, so these are typical ones.
    Any argument of `visits` may be changed: ``intercept=-2.9`` makes events rare.
    """
    settings: dict[str, Any] = {
        "levels": {"hospital": hospitals, "doctor": "medicare"},
        "patients": "medicare",
        "shares": (0.6, 0.4),
        "sd": {"hospital": 0.25, "doctor": 0.18},
        "correlation": {"hospital": 0.95, "doctor": 0.98},
        "intercept": (-0.9, -0.8),
        "covariates": 20,
    }
    return visits(**settings | changes)


def _strata(strata: int | Sequence[str]) -> pd.Index:
    if isinstance(strata, str) or not np.iterable(strata):
        count = whole("strata", strata, 1)
        return (
            pd.Index(["female", "male"], name="stratum")
            if count == 2
            else numbered("stratum", count)
        )
    names = pd.Index(strata, name="stratum")
    if names.empty or not names.is_unique:
        raise DataError(f"`strata` must hold distinct labels, not {strata!r}.")
    return names


def _by_level(argument: str, stated: ByLevel, levels: Mapping[str, Size]) -> Mapping[str, Any]:
    if not isinstance(stated, Mapping):
        return dict.fromkeys(levels, stated)
    if set(stated) != set(levels):
        raise DataError(f"`{argument}` names {list(stated)}, but the levels are {list(levels)}.")
    return stated


def _children(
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


def _assign_strata(rng: Generator, rows: int, strata: int, shares: ArrayLike | None) -> Integers:
    if shares is None:
        return np.arange(rows) % strata
    chances = finite("shares", shares, strata, least=0)
    if not np.isclose(chances.sum(), 1):
        raise DataError(f"`shares` must add up to 1, not to {chances.sum():g}.")
    return rng.choice(strata, rows, p=chances / chances.sum())


def _covariate(rng: Generator, rows: int, continuous: bool) -> Floats | Integers:
    if continuous:
        return rng.standard_normal(rows)
    return (rng.random(rows) < rng.uniform(0.05, 0.5)).astype(np.int8)


def _errors(rng: Generator, rows: int, link: Link, skewed: bool) -> Floats:
    if skewed:
        return (rng.chisquare(3, rows) - 3) / 6**0.5 * (np.pi / 3**0.5 if link == "logit" else 1)
    return rng.logistic(size=rows) if link == "logit" else rng.standard_normal(rows)
