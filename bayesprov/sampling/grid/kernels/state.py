"""The arrays that the grid's kernels read and write.

A cell is one provider's indicator in one period. Providers come in tiles that fit the processor's
cache, and the last axis of an array of cells runs over the providers of a tile, its lanes. Spare
lanes are providers without data, which change nothing in the posterior.
"""

from dataclasses import dataclass
from typing import Any

from bayesprov.arrays import Booleans, Floats, Integers
from bayesprov.sampling.kernels.bundle import Bundle
from bayesprov.sampling.kernels.dispersion import Dispersion
from bayesprov.sampling.kernels.leapfrog import Particle
from bayesprov.sampling.kernels.likelihood import Observations, Pass
from bayesprov.sampling.kernels.metropolis import Move

# The precision of an exact score. Beside it all others round to nothing, so the cell stays put.
FIXED = 1e100


@dataclass(frozen=True, eq=False)
class Prior(Bundle):
    precision: Floats  # of the indicators' coefficients, whose mean is 0
    det_power: float  # this and the rest as in `LevelPrior`
    scale: Floats
    precision_power: float
    sd_power: float
    sd_precision: Floats
    covariate_mean: Floats  # of the covariates' coefficients
    covariate_precision: Floats


@dataclass(frozen=True, eq=False)
class Grid(Bundle):
    """The data and their stand-ins. Arrays of cells are indicators by tiles by periods by lanes.

    Each chain has its own copy of the stand-ins, which follow its shared parameters.
    """

    data: Observations  # without the exact scores
    first_block: Integers  # of each indicator's tiles in turn, and then the number of blocks
    dispersion: Dispersion
    location: Floats  # c: a cell's stand-in is a normal observation c of its total,
    precision: Floats  # W: with this precision
    typical_variance: Floats  # of each indicator, which only shapes proposals
    times: Floats  # of the periods
    prior: Prior
    # What falls as each covariate's coefficient rises, as covariates by flat cells or coefficients:
    location_response: Floats  # the cell's mean covariates
    total_response: Floats
    coefficient_response: Floats


@dataclass(frozen=True, eq=False)
class Cells(Bundle):
    total: Floats  # the linear predictor, less the offset and the covariates' part
    log_likelihood: Floats
    slope: Floats  # of the log-likelihood


@dataclass(frozen=True, eq=False)
class Drift(Bundle):
    """How effects of variance 1 follow one another, by period. Their precision Q is tridiagonal."""

    log_odds: Floats  # one number: those of the persistence
    carried: Floats  # the share of the last period's effect that remains
    fresh: Floats  # the variance of what is added to it
    diagonal: Floats  # Q[t, t]
    coupling: Floats  # Q[t - 1, t]


@dataclass(frozen=True, eq=False)
class Series(Bundle):
    """Work space for one indicator in one tile, as periods by lanes."""

    inverse_pivot: Floats  # of the elimination of B = Q + v W
    root: Floats  # the SD of a total, given the next period's
    inverse_diagonal: Floats  # of inv(B)
    centre: Floats  # the residual that the stand-ins expect
    residual: Floats  # the total, less what the regression predicts
    noise: Floats  # the residual, less its centre
    stiffened: Floats  # Q times the residual
    solved: Floats
    pull: Floats  # the density's slope in what is predicted
    log_ratio: Floats  # by lane
    refused: Integers  # room for the lanes whose proposals are refused


@dataclass(frozen=True, eq=False)
class Filter(Bundle):
    """Work space for the products of a tile's regressors, one period at a time."""

    level: Floats  # regressors by lanes: what the periods so far say of each
    uncertainty: Floats  # this and the next two by lane
    gain: Floats
    root_weight: Floats
    zeros: Floats
    ones: Floats
    innovations: Floats  # regressors by lanes
    rough_innovations: Floats  # the same in single precision, which is enough for a metric
    products: Floats  # regressors by regressors


@dataclass(frozen=True, eq=False)
class Indicator(Bundle):
    """The indicator that is being moved. Arrays of cells are tiles by periods by lanes."""

    regression: Particle  # the slopes b on all indicators, its own 0, and then its coefficients
    present: Cells
    proposed: Cells
    predicted: Floats  # x
    whitened: Floats  # z
    contrast: Floats  # b, with -1 in its own place
    covariance: Floats  # its row of S
    other_precision: Floats  # the diagonal of P, were it left out


@dataclass(frozen=True, eq=False)
class Providers(Bundle):
    """Work space for all the cells of a tile's providers, in groups that fill a vector's lanes."""

    factor: Floats  # groups by periods by indicators by indicators by lanes
    centre: Floats  # groups by periods by indicators by lanes, in whitened coordinates
    deviation: Floats  # the same shape
    whitened: Floats  # that shape for each tile
    passed: Floats  # indicators by indicators by lanes: what one period hands to the next
    carry: Floats  # indicators by lanes


@dataclass(frozen=True, eq=False)
class Shared(Bundle):
    """The parameters that all cells share: the covariates' coefficients, and any dispersion."""

    covariates: Particle
    log_dispersion: Floats  # one number, which stays 0 if the family has none
    fixed: Floats  # offset + X coefficient, by observation
    fall: Floats  # of the covariates' coefficients, since the start of their path
    old_coefficients: Floats  # the indicators', at that start
    exact: Pass  # its values and slopes are the present cells'
    # Flat views of the grid's and the state's arrays
    total: Floats
    location: Floats
    coefficients: Floats
    # The log density's slopes, each with a flat view
    total_slope: Floats
    flat_total_slope: Floats
    coefficient_slope: Floats
    flat_coefficient_slope: Floats


@dataclass(frozen=True, eq=False)
class Population(Bundle):
    """Work space for the moves of the covariance and the coefficients, given every total."""

    whitener: Floats  # this and the next two are indicators by indicators
    bartlett: Floats
    proposal: Floats
    directions: Floats  # coefficients by coefficients
    leverage: Floats  # by coefficient
    explained: Floats  # this and the next two by indicator
    score: Floats
    shift: Floats


@dataclass(frozen=True, eq=False)
class Moves(Bundle):
    cells: Move
    single_cells: Move
    regression: Any  # this and the next two hold a `Move` for each indicator
    residual_sd: Any
    overall_sd: Any
    providers: Move
    persistence: Move
    covariance: Move
    covariates: Move
    dispersion: Move


@dataclass(frozen=True, eq=False)
class State(Bundle):
    """One chain: where it stands, and then its work space."""

    coefficients: Floats  # indicators by traits, and then by periods' intercepts
    covariance: Floats  # S
    precision: Floats  # P = inv(S)
    drift: Drift
    shared: Shared
    cells: Cells
    columns: Floats  # tiles by indicators' deviations and then traits by periods by lanes
    is_placed: Booleans  # one value: whether the cells have had their first draw
    moves: Moves
    proposed_drift: Drift
    proposed: Cells
    series: Series
    filter: Filter
    indicator: Indicator
    providers: Providers
    population: Population
