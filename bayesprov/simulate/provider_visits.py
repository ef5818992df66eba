"""Patients of nested and crossed providers, with known truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import ArrayLike

from bayesprov.arguments import correlation_matrix, finite, whole
from bayesprov.arrays import Floats, Integers
from bayesprov.errors import DataError
from bayesprov.families.catalogue import family_for
from bayesprov.families.family import Family
from bayesprov.families.links import Link
from bayesprov.families.observed import Observed
from bayesprov.simulate.caseloads import (
    MEDICARE_DOCTORS,
    MEDICARE_VISITS,
    Size,
    assign_crossed,
    assign_strata,
    children,
)
from bayesprov.simulate.ingredients import (
    Periods,
    by_period,
    coefficients_of,
    drifting_normals,
    family_named,
    generator,
    numbered,
    require_room,
    share,
    times_of,
    unit_table,
)

type ByLevel = ArrayLike | Mapping[str, ArrayLike]

_LINKS = {
    "binomial": ("probit", "logit"),
    "normal": ("identity",),
    "poisson": ("log",),
    "negative_binomial": ("log",),
}
_LATENT_ERRORS: dict[str, Any] = {"logit": Generator.logistic}  # and otherwise standard normal


@dataclass(frozen=True, eq=False)
class VisitsTruth:
    """The parameters behind `visits`. The dicts are by level."""

    intercept: pd.Series | pd.DataFrame
    coefficients: pd.Series
    sd: dict[str, pd.Series]
    correlation: dict[str, pd.DataFrame]
    effects: dict[str, pd.DataFrame]  # units by strata, indexed by any period and the level's ids
    persistence: dict[str, float]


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
    family: str | None = None,
    link: Link | None = None,
    shape: float = 2.0,
    skewed: bool = False,
    periods: Periods = 1,
    persistence: ByLevel = 0.9,
    crossed: Mapping[str, int] | None = None,
    roaming: float = 0.3,
    sites: int = 2,
    seed: int | None = None,
) -> tuple[pd.DataFrame, VisitsTruth]:
    """Simulate patients of nested and crossed providers, for `ProviderModel`.

    The defaults are Simulation 1 of O'Malley et al. (2022), at a correlation of 0.95.

    Parameters
    ----------
    levels
        One to three names, outermost first, each with its number of units in a parent. The default
        is ``{"hospital": 30, "doctor": 30}``. A size is one number, a list to draw from, or
        ``"medicare"`` for the skewed sizes of the paper's Table 2.
    patients
        The size of each innermost unit in each period, over all strata.
    strata
        Their labels, or how many. Two are called female and male.
    shares
        Each stratum's chance for a patient. By default each unit's patients are split evenly.
    sd, correlation
        Of the effects: a number, SDs by stratum, or a matrix. A dict gives them by level.
    intercept
        One, one for each stratum, or periods by strata. Lower it for rare events.
    covariates
        The coefficients of ``x1``, ``x2`` and so on, or how many to draw. The first two covariates
        are standard normal, and the rest are yes-or-no conditions.
    family, link
        ``"binomial"`` (``"probit"``, the default, or ``"logit"``), ``"normal"`` (``"identity"``),
        ``"poisson"`` or ``"negative_binomial"`` (``"log"``). Either argument is enough. A normal
        outcome's error has SD 1, and under one seed the probit's outcome is whether it is positive.
    shape
        Of the negative binomial, whose variance is ``mean + mean**2 / shape``.
    skewed
        Whether errors are a chi-squared with 3 degrees of freedom, with the link's mean and SD.
    periods
        How many, or their times, which may have gaps. Each has new patients.
    persistence
        The correlation of a unit's effects one step of time apart. A dict gives it by level.
    crossed
        One further level and its number of units in all, such as ``{"surgeon": 200}``. Each has a
        home among the innermost units.
    roaming, sites
        The share of the crossed units who work at several of those, and at how many. With 0 the
        level is nested. With 1 and all sites it is fully crossed.

    Returns
    -------
    table
        A column for each level, then any ``period``, ``stratum``, the covariates and ``outcome``.
    truth

    Examples
    --------
    >>> table, truth = bp.simulate.visits({"hospital": 5, "doctor": 4}, patients=6, seed=1)
    >>> table.shape
    (120, 5)
    """
    rng = generator(seed)
    levels = {"hospital": 30, "doctor": 30} if levels is None else levels
    if not (isinstance(levels, Mapping) and 1 <= len(levels) <= 3):
        raise DataError(f"`levels` must be like {{'hospital': 30}}, with 1 to 3 names: {levels!r}.")
    crossed = {} if crossed is None else crossed
    if not isinstance(crossed, Mapping) or len(crossed) > 1:
        raise DataError(f"`crossed` must be like {{'surgeon': 200}}, with 1 name: {crossed!r}.")
    kind = family_named(family or family_for(link or "probit").name, link, _LINKS)
    names, slopes = _strata(strata), coefficients_of(covariates, lambda n: rng.normal(0.08, 0.2, n))
    times, every = times_of("periods", periods, "period"), [*levels, *crossed]
    headers = pd.Index(
        [*every, "stratum", "outcome", *slopes.index] + ["period"] * (len(times) > 1)
    )
    if len(taken := headers[headers.duplicated()]):
        raise DataError(f"A level cannot be called {taken[0]!r}, which is another column.")
    sds, correlations = _by_level("sd", sd, every), _by_level("correlation", correlation, every)
    lasting = _by_level("persistence", persistence, every)
    truth = VisitsTruth(by_period("intercept", intercept, times, names), slopes, {}, {}, {}, {})
    ids: dict[str, pd.Index] = {}

    def draw_effects(level: str, count: int) -> Floats:
        """Return periods by units by strata, and add them to the truth."""
        require_room(len(times) * count * len(names))
        spread = finite("sd", sds[level], len(names), least=0)
        matrix = correlation_matrix(correlations[level], len(names))
        truth.persistence[level] = share("persistence", lasting[level])
        effects = spread * drifting_normals(rng, matrix, count, times, truth.persistence[level])
        ids[level] = numbered(level, count)
        truth.sd[level] = pd.Series(spread, names)
        truth.correlation[level] = pd.DataFrame(matrix, names, names)
        truth.effects[level] = unit_table(effects, times, ids[level], names)
        return effects

    total, ancestors = np.atleast_2d(truth.intercept)[:, None], dict[str, Integers]()
    for level, size in levels.items():
        parent = children(rng, level, size, total.shape[1], MEDICARE_DOCTORS, len(names))
        ancestors = {name: unit[parent] for name, unit in ancestors.items()}
        ancestors[level] = np.arange(len(parent))
        total = total[:, parent] + draw_effects(level, len(parent))

    places, width = total.shape[1], (len(slopes) + 5) * len(times)
    unit = children(rng, "patients", patients, places, MEDICARE_VISITS, width)
    period, unit = np.repeat(np.arange(len(times)), len(unit)), np.tile(unit, len(times))
    stratum = assign_strata(rng, len(unit), len(names), shares)
    columns = {name: ids[name].take(at[unit]) for name, at in ancestors.items()}
    predictor = total[period, unit, stratum]
    for level, count in crossed.items():
        seen_by = assign_crossed(rng, unit, places, whole(level, count, 1), roaming, sites)
        predictor += draw_effects(level, count)[period, seen_by, stratum]
        columns[level] = ids[level].take(seen_by)
    if len(times) > 1:
        columns["period"] = times.take(period)
    columns["stratum"] = names.take(stratum)
    for position, (term, slope) in enumerate(slopes.items()):
        columns[term] = _covariate(rng, len(unit), continuous=position < 2)
        predictor += slope * columns[term]
    columns["outcome"] = _outcome(rng, kind, predictor, shape, skewed)
    return pd.DataFrame(columns, copy=False), truth


def medicare(hospitals: int = 720, **changes: Any) -> tuple[pd.DataFrame, VisitsTruth]:
    """Simulate `visits` like O'Malley's application: 1.2 million, doctors correlated at 0.98.

    The cluster sizes are the paper's. It gives no SDs or coefficients, so these are typical ones.
    Any argument of `visits` may be changed: ``intercept=-2.9`` makes events rare.

    Examples
    --------
    >>> table, truth = bp.simulate.medicare(hospitals=3, seed=1)
    >>> table["hospital"].nunique(), len(truth.coefficients)
    (3, 20)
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
        if count != 2:
            return numbered("stratum", count)
        strata = ["female", "male"]
    names = pd.Index(strata, name="stratum")
    if names.empty or not names.is_unique:
        raise DataError(f"`strata` must hold distinct labels, not {strata!r}.")
    return names


def _by_level(argument: str, stated: ByLevel, levels: list[str]) -> Mapping[str, Any]:
    if not isinstance(stated, Mapping):
        return dict.fromkeys(levels, stated)
    if set(stated) != set(levels):
        raise DataError(f"`{argument}` names {list(stated)}, but the levels are {levels}.")
    return stated


def _covariate(rng: Generator, rows: int, continuous: bool) -> Floats | Integers:
    if continuous:
        return rng.standard_normal(rows)
    return (rng.random(rows) < rng.uniform(0.05, 0.5)).astype(np.int8)


def _outcome(
    rng: Generator, family: Family, predictor: Floats, shape: float, skewed: bool
) -> Floats | Integers:
    """Draw through the latent outcome where there is one, so that its errors can be skewed."""
    if (variance := family.latent_variance(1.0)) is None:
        if skewed:
            raise DataError(f"`skewed` needs a latent error, which a count ({family}) lacks.")
        if not finite("shape", shape, 1, least=0).all():
            raise DataError("`shape` must be above 0.")
        return family.draw(rng, Observed.of(), predictor, shape).astype(int)
    if skewed:
        errors = (rng.chisquare(3, len(predictor)) - 3) / 6**0.5 * variance**0.5
    else:
        draw = _LATENT_ERRORS.get(family.link, Generator.standard_normal)
        errors = draw(rng, size=len(predictor))
    return (predictor + errors > 0).astype(int) if family.is_count else predictor + errors
