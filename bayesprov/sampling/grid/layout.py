"""Lay a target's rows out as a grid of cells, and make room for a chain on it."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from bayesprov.arrays import Floats, Integers
from bayesprov.data.design import Design
from bayesprov.sampling.grid.kernels.matrices import GRAM_ROWS
from bayesprov.sampling.grid.kernels.state import (
    FIXED,
    Cells,
    Drift,
    Filter,
    Grid,
    Indicator,
    Moves,
    Population,
    Prior,
    Providers,
    Series,
    Shared,
    State,
)
from bayesprov.sampling.kernels.bundle import aligned_zeros
from bayesprov.sampling.kernels.leapfrog import new_particle
from bayesprov.sampling.kernels.likelihood import new_fixed, new_pass
from bayesprov.sampling.kernels.metropolis import new_move, new_moves
from bayesprov.sampling.kernels.simd import LANES
from bayesprov.sampling.observations import build_observations, describe_dispersion
from bayesprov.sampling.target import ByStratum, Target

_MOST_LANES, _MOST_LANES_WITH_PERIODS = 256, 128  # so that a tile's columns stay in the cache
_LEAST_ERROR = 1e-10  # in an indicator's unit; a smaller one is lost in the rounding of a total


def grid_shape(design: Design) -> tuple[int, int, int, int]:
    """Return the numbers of indicators, tiles, periods and lanes."""
    providers = design.levels[0].size
    tiles = -(-providers // (_MOST_LANES_WITH_PERIODS if design.periods else _MOST_LANES))
    lanes = LANES * -(-providers // (tiles * LANES))
    return len(design.strata), tiles, max(len(design.periods), 1), lanes


def row_cells(design: Design) -> Integers:
    """Return each row's flat position in an array of cells."""
    shape = grid_shape(design)
    period, stratum = np.divmod(design.slot, len(design.strata))
    tile, lane = np.divmod(design.levels[0].unit, shape[-1])
    return np.ravel_multi_index((stratum, tile, period, lane), shape)


def by_indicator(target: Target, values: ByStratum) -> Floats:
    return np.broadcast_to(values, len(target.design.strata)).astype(float)


def lay_out(target: Target) -> tuple[Grid, Integers]:
    """Return the grid, with no stand-ins yet but for exact scores, and its covariates' columns."""
    design, cell, shape = target.design, row_cells(target.design), grid_shape(target.design)
    unit = by_indicator(target, target.scales.outcome_sd)
    has_error = [each.is_quadratic and not each.dispersion_name for each in design.families]
    exact = np.array(has_error)[design.stratum] & (design.trials > 0) & (not design.terms)
    exact &= design.error <= _LEAST_ERROR * unit[design.stratum]
    location, precision = aligned_zeros(shape), aligned_zeros(shape)
    offset = design.offset + by_indicator(target, target.intercept_mean)[design.stratum]
    location.flat[cell[exact]], precision.flat[cell[exact]] = (
        (design.outcome - offset)[exact],
        FIXED,
    )

    sections = np.arange(0, location.size + 1, location[0, 0].size)
    data, column_order = build_observations(target, cell, location.size, sections, ~exact)
    prior, covariates = _prior(target, column_order), len(column_order)
    return Grid(
        data=data,
        first_block=np.searchsorted(data.cell[data.block_start[:-1]], sections),
        dispersion=describe_dispersion(target),
        location=location,
        precision=precision,
        typical_variance=(unit / 2) ** 2,
        times=np.array(design.times or [0.0], float),
        prior=prior,
        location_response=np.zeros((covariates, location.size)),
        total_response=np.zeros((covariates, location.size)),
        coefficient_response=np.zeros((covariates, prior.precision.size)),
    ), column_order


def with_own_stand_ins(grid: Grid) -> Grid:
    location, precision = aligned_zeros((2, *grid.location.shape))
    location[:], precision[:] = grid.location, grid.precision
    return replace(grid, location=location, precision=precision)


def _prior(target: Target, column_order: Integers) -> Prior:
    """An indicator's coefficients are the slopes of any traits, and then the intercepts."""
    design, (level,) = target.design, target.levels
    indicators, _, periods, _ = grid_shape(design)
    sd = np.empty((indicators, design.levels[0].centred_traits.shape[1] + periods))
    sd[:, :-periods] = by_indicator(target, target.slope_sd)[:, None]
    sd[:, -periods:] = by_indicator(target, target.intercept_sd)[:, None]
    return Prior(
        precision=sd**-2,
        det_power=float(level.det_power),
        scale=np.array(level.scale, float, order="C"),
        precision_power=float(level.precision_power),
        sd_power=float(level.sd_power),
        sd_precision=by_indicator(target, level.sd_precision),
        covariate_mean=target.coefficient_mean[column_order],
        covariate_precision=target.coefficient_sd[column_order] ** -2.0,
    )


def standardised_traits(design: Design) -> Floats:
    """Return the traits, as tiles by terms by one period by lanes."""
    (_, tiles, _, lanes), traits = grid_shape(design), design.levels[0].centred_traits
    padded = np.pad(traits / traits.std(axis=0), ((0, tiles * lanes - len(traits)), (0, 0)))
    return padded.T.reshape(-1, tiles, 1, lanes).swapaxes(0, 1)


def population_positions(target: Target, column_order: Integers) -> dict[str, Any]:
    """Return where parameters go in the population's vector, by `Schedule`'s names."""
    indicators, name = len(target.design.strata), target.design.levels[0].name
    sizes = target.population_sizes()
    ends = np.cumsum(list(sizes.values()))
    at = dict(zip(sizes, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
    slopes = at.get(f"slope_{name}", np.empty(0, np.int64)).reshape(indicators, -1)
    coefficients = np.hstack([slopes, at["intercept"].reshape(-1, indicators).T])
    return {
        "coefficient_at": np.ascontiguousarray(coefficients),
        "covariate_at": sizes["intercept"] + column_order,
        "covariance_at": int(at[f"sd_{name}"][0]),
    }


def _new_cells(shape: tuple[int, ...]) -> Cells:
    return Cells(aligned_zeros(shape), aligned_zeros(shape), aligned_zeros(shape))


def _new_drift(periods: int) -> Drift:
    return Drift(np.zeros(()), *np.zeros((4, periods)))


def _new_series(periods: int, lanes: int) -> Series:
    arrays: dict[str, Any] = {each.name: aligned_zeros((periods, lanes)) for each in fields(Series)}
    arrays |= {"log_ratio": aligned_zeros(lanes), "refused": np.zeros(lanes, np.int64)}
    return Series(**arrays)


def _new_filter(regressors: int, lanes: int) -> Filter:
    padded = GRAM_ROWS * -(-regressors // GRAM_ROWS)
    return Filter(
        level=aligned_zeros((padded, lanes)),
        uncertainty=aligned_zeros(lanes),
        gain=aligned_zeros(lanes),
        root_weight=aligned_zeros(lanes),
        zeros=aligned_zeros(lanes),
        ones=np.ones(lanes),
        innovations=aligned_zeros((padded, lanes)),
        rough_innovations=aligned_zeros((padded, lanes // 2)).view(np.float32),
        products=np.zeros((padded, padded)),
    )


def _new_shared(grid: Grid, cells: Cells, coefficients: Floats) -> Shared:
    covariates = len(grid.total_response)
    exact = new_pass(grid.data, covariates)
    total_slope, coefficient_slope = np.zeros_like(cells.total), np.zeros_like(coefficients)
    return Shared(
        covariates=new_particle(covariates),
        log_dispersion=np.zeros(1),
        fixed=new_fixed(grid.data),
        fall=np.zeros(covariates),
        old_coefficients=np.zeros(coefficients.size),
        exact=replace(exact, value=cells.log_likelihood.ravel(), slope=cells.slope.ravel()),
        total=cells.total.ravel(),
        location=grid.location.ravel(),
        coefficients=coefficients.ravel(),
        total_slope=total_slope,
        flat_total_slope=total_slope.ravel(),
        coefficient_slope=coefficient_slope,
        flat_coefficient_slope=coefficient_slope.ravel(),
    )


def new_state(grid: Grid, traits: Floats) -> State:
    """Return a chain's arrays, all zeros but for the traits and the moves' first steps."""
    indicators, tiles, periods, lanes = shape = grid.location.shape
    terms, square = grid.prior.precision.shape[1], (indicators, indicators)
    columns = aligned_zeros((tiles, indicators + traits.shape[1], periods, lanes))
    columns[:, indicators:] = traits
    cells, coefficients = _new_cells(shape), np.zeros((indicators, terms))
    by_group = (lanes // LANES, periods, indicators)
    step = 1 / np.sqrt(tiles * lanes)
    return State(
        coefficients=coefficients,
        covariance=np.zeros(square),
        precision=np.zeros(square),
        drift=_new_drift(periods),
        shared=_new_shared(grid, cells, coefficients),
        cells=cells,
        columns=columns,
        is_placed=np.zeros((), bool),
        moves=Moves(
            cells=new_move(),
            single_cells=new_move(),
            regression=new_moves(indicators),
            residual_sd=new_moves(indicators, step),
            overall_sd=new_moves(indicators, step),
            providers=new_move(),
            persistence=new_move(0.5),
            covariance=new_move(),
            covariates=new_move(),
            dispersion=new_move(),
        ),
        proposed_drift=_new_drift(periods),
        proposed=_new_cells(shape),
        series=_new_series(periods, lanes),
        filter=_new_filter(indicators + terms, lanes),
        indicator=Indicator(
            regression=new_particle(indicators + terms),
            present=_new_cells(shape[1:]),
            proposed=_new_cells(shape[1:]),
            predicted=aligned_zeros(shape[1:]),
            whitened=aligned_zeros(shape[1:]),
            contrast=np.zeros(indicators),
            covariance=np.zeros(indicators),
            other_precision=np.zeros(indicators),
        ),
        providers=Providers(
            factor=aligned_zeros((*by_group, indicators, LANES)),
            centre=aligned_zeros((*by_group, LANES)),
            deviation=aligned_zeros((*by_group, LANES)),
            whitened=aligned_zeros((tiles, *by_group, LANES)),
            passed=aligned_zeros((*square, LANES)),
            carry=aligned_zeros((indicators, LANES)),
        ),
        population=Population(
            whitener=np.zeros(square),
            bartlett=np.zeros(square),
            proposal=np.zeros(square),
            directions=np.zeros((terms, terms)),
            leverage=np.zeros(terms),
            explained=np.zeros(indicators),
            score=np.zeros(indicators),
            shift=np.zeros(indicators),
        ),
    )
