"""Lay a target's rows out as a grid of cells, and make room for a chain on it."""

from dataclasses import fields
from typing import Any

import numpy as np

from bayesprov.arrays import Floats, Integers
from bayesprov.data.design import Design
from bayesprov.sampling.grid.kernels.matrices import GRAM_ROWS
from bayesprov.sampling.grid.kernels.state import (
    FIXED,
    Cells,
    Censored,
    Drift,
    Filter,
    Grid,
    Indicator,
    Moves,
    Population,
    Prior,
    Providers,
    Series,
    State,
)
from bayesprov.sampling.kernels.bundle import aligned_zeros
from bayesprov.sampling.kernels.leapfrog import new_particle
from bayesprov.sampling.kernels.metropolis import new_move, new_moves
from bayesprov.sampling.target import ByStratum, Target

_MOST_LANES = 128
_LANE_MULTIPLE = 16  # so that loops over lanes have no remainder
_LEAST_ERROR = 1e-10  # in an indicator's unit; a smaller one is lost in the rounding of a total


def grid_shape(design: Design) -> tuple[int, int, int, int]:
    """Return the numbers of indicators, tiles, periods and lanes."""
    providers = design.levels[0].size
    tiles = -(-providers // _MOST_LANES)
    lanes = _LANE_MULTIPLE * -(-providers // (tiles * _LANE_MULTIPLE))
    return len(design.strata), tiles, max(len(design.periods), 1), lanes


def row_cells(design: Design) -> Integers:
    """Return each row's flat position in an array of cells."""
    shape = grid_shape(design)
    period, stratum = np.divmod(design.slot, len(design.strata))
    tile, lane = np.divmod(design.levels[0].unit, shape[-1])
    return np.ravel_multi_index((stratum, tile, period, lane), shape)


def by_indicator(target: Target, values: ByStratum) -> Floats:
    return np.broadcast_to(values, len(target.design.strata)).astype(float)


def _spread_out(design: Design, cell: Integers, values: Floats) -> Floats:
    out, filled = aligned_zeros(grid_shape(design)), design.trials > 0
    out.flat[cell[filled]] = values[filled]
    return out


def lay_out(target: Target) -> Grid:
    """Return the grid. Only cells that are their own stand-ins have one yet."""
    design, cell = target.design, row_cells(target.design)
    offset = design.offset + by_indicator(target, target.intercept_mean)[design.stratum]
    unit = by_indicator(target, target.scales.outcome_sd)
    quadratic = np.array([family.is_quadratic for family in design.families])[design.stratum]
    exact = quadratic & (design.error <= _LEAST_ERROR * unit[design.stratum])
    precision = quadratic / np.where(quadratic & ~exact, design.error, 1.0) ** 2
    location = np.where(quadratic, design.outcome - offset, 0.0)
    return Grid(
        family=np.array([family.kernel for family in design.families]),
        outcome=_spread_out(design, cell, ~exact * np.where(quadratic, location, design.outcome)),
        size=_spread_out(design, cell, ~exact * np.where(quadratic, precision, design.trials)),
        offset=_spread_out(design, cell, np.where(quadratic, 0.0, offset)),
        censored=_censored(design, cell),
        location=_spread_out(design, cell, location),
        precision=_spread_out(design, cell, np.where(exact, FIXED, precision)),
        typical_variance=(unit / 2) ** 2,
        times=np.array(design.times or [0.0], float),
        prior=_prior(target),
    )


def _censored(design: Design, cell: Integers) -> Censored:
    indicators, tiles, periods, lanes = grid_shape(design)
    rows = np.flatnonzero(design.censored & (design.trials > 0))
    rows = rows[np.argsort(cell[rows])]
    block, position = np.divmod(cell[rows], periods * lanes)
    blocks = np.arange(indicators * tiles).reshape(indicators, tiles)
    return Censored(
        start=np.searchsorted(block, blocks),
        stop=np.searchsorted(block, blocks, side="right"),
        position=position,
        highest=design.outcome_upper[rows].astype(float),
    )


def _prior(target: Target) -> Prior:
    """Coefficients are those of any covariates, then of any traits, and then the intercepts."""
    design, (level,) = target.design, target.levels
    indicators, _, periods, _ = grid_shape(design)
    covariates, traits = len(design.terms), design.levels[0].centred_traits.shape[1]
    mean, sd = np.zeros((2, indicators, covariates + traits + periods))
    mean[:, :covariates], sd[:, :covariates] = target.coefficient_mean, target.coefficient_sd
    sd[:, covariates:-periods] = by_indicator(target, target.slope_sd)[:, None]
    sd[:, -periods:] = by_indicator(target, target.intercept_sd)[:, None]
    return Prior(
        mean=mean,
        precision=sd**-2,
        det_power=float(level.det_power),
        scale=np.array(level.scale, float, order="C"),
        precision_power=float(level.precision_power),
        sd_power=float(level.sd_power),
        sd_precision=by_indicator(target, level.sd_precision),
    )


def standardised_traits(target: Target) -> Floats:
    """Return the covariates and the traits, as tiles by terms by periods by lanes."""
    design, scales = target.design, target.scales
    _, tiles, periods, lanes = grid_shape(design)
    traits, cell = design.levels[0].centred_traits, row_cells(design)
    out = np.zeros((len(design.terms) + traits.shape[1], tiles, periods, lanes))
    for at, column in enumerate(design.covariates.T):  # only with a single indicator
        standardised = (column - scales.covariate_mean[at]) / scales.covariate_sd[at]
        (out[at],) = _spread_out(design, cell, standardised)
    padded = np.pad(traits / traits.std(axis=0), ((0, tiles * lanes - len(traits)), (0, 0)))
    out[len(design.terms) :] = padded.T.reshape(-1, tiles, 1, lanes)
    return out.swapaxes(0, 1)


def population_positions(target: Target) -> tuple[Integers, int]:
    """Return where the coefficients go in the population's vector, and where the SDs start."""
    indicators, name = len(target.design.strata), target.design.levels[0].name
    sizes = target.population_sizes()
    ends = np.cumsum(list(sizes.values()))
    at = dict(zip(sizes, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
    slopes = [
        at[key].reshape(indicators, -1) for key in ("coefficient", f"slope_{name}") if key in at
    ]
    positions = np.hstack([*slopes, at["intercept"].reshape(-1, indicators).T])
    return np.ascontiguousarray(positions), int(at[f"sd_{name}"][0])


def new_cells(shape: tuple[int, ...]) -> Cells:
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


def new_state(grid: Grid, traits: Floats) -> State:
    """Return a chain's arrays, all zeros but for the traits and the moves' first steps."""
    indicators, tiles, periods, lanes = shape = grid.size.shape
    terms, square = grid.prior.mean.shape[1], (indicators, indicators)
    columns = aligned_zeros((tiles, indicators + traits.shape[1], periods, lanes))
    columns[:, indicators:] = traits
    step = 1 / np.sqrt(tiles * lanes)
    return State(
        coefficients=np.zeros((indicators, terms)),
        covariance=np.zeros(square),
        precision=np.zeros(square),
        drift=_new_drift(periods),
        cells=new_cells(shape),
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
        ),
        proposed_drift=_new_drift(periods),
        proposed=new_cells(shape),
        series=_new_series(periods, lanes),
        filter=_new_filter(indicators + terms, lanes),
        indicator=Indicator(
            regression=new_particle(indicators + terms),
            present=new_cells(shape[1:]),
            proposed=new_cells(shape[1:]),
            predicted=aligned_zeros(shape[1:]),
            whitened=aligned_zeros(shape[1:]),
            contrast=np.zeros(indicators),
            covariance=np.zeros(indicators),
            other_precision=np.zeros(indicators),
        ),
        providers=Providers(
            factor=aligned_zeros((periods, *square, lanes)),
            passed=aligned_zeros((*square, lanes)),
            centre=aligned_zeros((periods, indicators, lanes)),
            deviation=aligned_zeros((periods, indicators, lanes)),
            carry=aligned_zeros((indicators, lanes)),
            whitened=aligned_zeros((tiles, periods, indicators, lanes)),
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
