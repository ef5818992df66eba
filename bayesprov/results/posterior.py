"""Label draws as an ArviZ DataTree.

`posterior` holds whole joint draws of every variable, thinned where the effects are many.
`population` holds every draw of the population parameters. `providers` holds each cell's totals.

Beside a variable by stratum, `az.summary` mislabels one by unit and stratum, so `posterior` puts
the stratum first. Its arrays are views: in memory the stratum is last, as the tables need.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesprov.arrays import Floats
from bayesprov.data.design import Design, EffectTerm
from bayesprov.sampling.draws import Draws

_DIMS = {
    "coefficient": ("term",),
    "sd_": ("stratum",),
    "bartlett_squares_": ("stratum",),
    "correlation_": ("pair",),
    "partial_correlation_": ("pair",),
    "bartlett_normals_": ("pair",),
}
_LEADING = ("chain", "draw", "period", "stratum")
_BLOCK_VALUES = 250_000


def correlation_matrices(pairs: Floats, strata: int) -> Floats:
    """Turn a last axis of pairs, the upper triangle row by row, into whole matrices."""
    first, second = np.triu_indices(strata, 1)
    matrices = np.ones((*pairs.shape[:-1], strata, strata))
    matrices[..., first, second] = matrices[..., second, first] = pairs
    return matrices


def index_coordinates(design: Design) -> dict[str, Any]:
    """Return the labels of each dimension."""
    strata = design.strata
    coordinates: dict[str, Any] = {"stratum": np.array(strata)}
    if design.terms:
        coordinates["term"] = np.array(design.terms)
    if len(strata) > 1:
        pairs = zip(*np.triu_indices(len(strata), 1), strict=True)
        coordinates["pair"] = np.array([f"{strata[i]} ~ {strata[j]}" for i, j in pairs])
    if design.periods:
        coordinates["period"] = np.array(design.periods)
    for level in design.levels:
        if level.traits is not None:
            coordinates[f"trait_{level.name}"] = np.array(level.traits.columns, str)
    return coordinates | {level.name: _unit_index(level) for level in design.levels}


def _unit_index(level: EffectTerm) -> Any:
    """Return the units' own labels, or their whole paths where a label recurs."""
    own = level.labels[level.name]
    if own.is_unique:
        return own.to_numpy()
    return np.array([str(path) for path in level.labels.itertuples(index=False, name=None)], object)


def _dims(name: str, design: Design) -> tuple[str, ...]:
    period = ("period",) if design.periods else ()
    for level in design.levels:
        if name == f"effect_{level.name}":
            return (*period, level.name, "stratum")
        if name in (f"slope_{level.name}", f"slope_per_sd_{level.name}"):
            return ("stratum", f"trait_{level.name}")
    if name.startswith("intercept"):
        return (*period, "stratum")
    return next((dims for start, dims in _DIMS.items() if name.startswith(start)), ())


def assemble(design: Design, draws: Draws, more: dict[str, Floats]) -> xr.DataTree:
    """Build the tree. `more` holds further variables, thinned as the effects are."""
    coordinates = {dim: (dim, labels) for dim, labels in index_coordinates(design).items()}
    chains, length = next(iter(draws.population.values())).shape[:2]

    def group(variables: dict[str, Any], stride: int = 1) -> xr.Dataset:
        dims = {dim for variable_dims, _ in variables.values() for dim in variable_dims}
        sampling = {"chain": np.arange(chains), "draw": np.arange(0, length, stride)}
        known = coordinates | {dim: (dim, index) for dim, index in sampling.items()}
        return xr.Dataset(variables, {name: c for name, c in known.items() if c[0] in dims})

    def labelled(variables: dict[str, Floats]) -> dict[str, Any]:
        return {name: (("chain", "draw", *_dims(name, design)), v) for name, v in variables.items()}

    thinned = {name: values[:, :: draws.stride] for name, values in draws.population.items()}
    posterior = group(labelled(thinned | draws.effects | more), draws.stride)
    groups = {
        "posterior": posterior.transpose(*_LEADING, ..., missing_dims="ignore"),
        "population": group(labelled(draws.population)),
    }
    if design.levels:
        groups["providers"] = group(_cell_totals(design)).assign_coords(_ids(design))
    if draws.sample_stats:
        stats = {name: (("chain", "draw"), v) for name, v in draws.sample_stats.items()}
        groups["sample_stats"] = group(stats).isel(draw=slice(None, None, draws.stride))
    return xr.DataTree.from_dict(groups)


def restore_layout(posterior: xr.DataTree) -> None:
    """Put the stratum last in the memory of draws just read from a file, without a second copy."""
    for variable in posterior.variables.values():
        if variable.ndim > 3 and variable.dims[-2] == "stratum":
            variable.data = _strata_last_in_memory(variable.to_numpy())


def _strata_last_in_memory(values: Floats) -> Floats:
    """Return an equal array, made by overwriting this one a few draws at a time."""
    *leading, strata, units = values.shape
    by_stratum = values.reshape(-1, strata, units)
    by_unit = by_stratum.reshape(-1, units, strata)
    step = max(_BLOCK_VALUES // (strata * units), 1)
    for start in range(0, len(by_unit), step):
        block = by_stratum[start : start + step].copy()
        for stratum in range(strata):  # NumPy is slow to copy along a short last axis
            by_unit[start : start + step, :, stratum] = block[:, stratum]
    return by_unit.reshape(*leading, units, strata).mT


def unit_column(column: Any, level: str) -> str:
    """Return the name in `providers` of a column of units. A slash would make a path of it."""
    return f"{column}_of_{level}".replace("/", "%2F")


def _ids(design: Design) -> dict[str, Any]:
    """Return each unit's id, its parents' and its details, which would break `az.summary`."""
    return {
        unit_column(column, level.name): (level.name, labels.to_numpy())
        for level in design.levels
        for column, labels in pd.concat([level.labels, level.details], axis=1).items()
    }


def _cell_totals(design: Design) -> dict[str, Any]:
    """Return each level's cases and events, and any traits that have a slope in each stratum."""
    totals: dict[str, Any] = {}
    for level in design.levels:
        (cases, events), dims = design.totals(level), _dims(f"effect_{level.name}", design)
        whole = (cases == cases.round()).all()
        totals[f"cases_{level.name}"] = (dims, cases.astype(np.int64) if whole else cases)
        totals[f"events_{level.name}"] = (dims, events)
        if level.traits is not None:
            by_trait = (level.name, f"trait_{level.name}")
            totals[f"centred_traits_{level.name}"] = (by_trait, level.centred_traits)
    return totals | _site_totals(design)


def _site_totals(design: Design) -> dict[str, Any]:
    """Return the counts at each site: a crossed unit at one of the innermost nested units."""
    if not design.levels[-1].crossed:
        return {}
    nested, crossed = design.levels[-2:]
    pairs, site = np.unique(nested.unit * crossed.size + crossed.unit, return_inverse=True)
    cases, events = design.totals(replace(crossed, unit=site, parent=pairs))
    dims = (*_dims("intercept", design)[:-1], "crossed_site", "stratum")
    return {
        "site_nested": ("crossed_site", pairs // crossed.size),
        "site_crossed": ("crossed_site", pairs % crossed.size),
        "site_cases": (dims, cases),
        "site_events": (dims, events),
    }
