"""What the tree's kernels read and write. docs/sampler.md explains the words and the letters.

Units lie in tiles, one to a lane. A unit has a total in each slot: a stratum, or a stratum in one
period. Arrays "by node" are (tiles, slots, lanes). Arrays "by cell" are flat: the nodes come first,
and then a crossed level's away cells.
"""

from dataclasses import dataclass
from typing import Any, Protocol

from bayesprov.arrays import Booleans, Floats, Integers
from bayesprov.sampling.kernels.bundle import Bundle
from bayesprov.sampling.kernels.covariance import CovariancePrior, PriorWork
from bayesprov.sampling.kernels.dispersion import Dispersion
from bayesprov.sampling.kernels.leapfrog import Particle
from bayesprov.sampling.kernels.likelihood import Observations, Pass
from bayesprov.sampling.kernels.metropolis import Move


@dataclass(frozen=True, eq=False)
class Tree(Bundle):
    """Units level after level. Level 0 is the root, whose totals are the intercepts."""

    first_tile: Integers  # of each level, then the number of tiles
    used: Integers  # each tile's lanes that hold a unit; the rest have no data and add nothing
    parent: Integers  # tiles by lanes: the parent's tile times the lanes, plus its lane
    siblings: Booleans  # whether all of a tile's units have one parent


@dataclass(frozen=True, eq=False)
class Crossing(Bundle):
    """The cells in which a crossed unit works away from its home, its parent in the tree.

    Such a cell's total is that of the site, plus the unit's own less that of its home.
    """

    site: Integers  # this and the next two are nodes, one for each away cell
    own: Integers
    home: Integers
    first_block: int  # of the observations in away cells
    home_side: Integers  # levels by away cells: the unit whose z moves the crossed unit's effect
    site_side: Integers  # and the one whose z moves the site's total
    touched: Integers  # the away cells in which each unit is one of those, unit after unit
    touched_start: Integers


@dataclass(frozen=True, eq=False)
class TreePrior(Bundle):
    widest_sd: float  # beyond it the density counts as 0
    first_free: int  # the levels before this one have a fixed covariance
    covariance: CovariancePrior
    times: Floats  # of the periods; one time if there are none
    coefficient_mean: Floats
    coefficient_precision: Floats


@dataclass(frozen=True, eq=False)
class StandIn(Bundle):
    """Each cell's r t - W t^2 / 2, and what the tree gets of it once away cells are split."""

    precision: Floats  # W, by cell
    linear: Floats  # r by cell, where every coefficient is 0
    coupling: Floats  # B, coefficients by cells: r falls by B' coefficient
    split_coupling: Floats  # G, coefficients by away cells: the split falls by G' coefficient
    node_precision: Floats  # on the totals, by node
    own_precision: Floats  # D, on crossed units' effects, by node; empty without away cells
    node_coupling: Floats  # coefficients by flat nodes


@dataclass(frozen=True, eq=False)
class Model(Bundle):
    """What all chains share."""

    data: Observations
    is_quadratic: bool  # so the stand-in is exact
    dispersion: Dispersion
    tree: Tree
    crossing: Crossing
    prior: TreePrior
    stand_in: StandIn


@dataclass(frozen=True, eq=False)
class TileWork(Bundle):
    """Working space for one tile. These are slots by slots by lanes:"""

    weighted: Floats  # W L
    inner: Floats  # I + L'(W + D)L, and then its factor
    parent_matrix: Floats
    product: Floats
    carry: Floats  # A'
    own_gain: Floats  # R D
    response: Floats  # U'
    bend: Floats  # H
    bent: Floats  # H R
    covariance_slope: Floats  # summed over a level's tiles
    noise_slope: Floats  # likewise
    # And these slots by lanes:
    parent_vector: Floats
    step: Floats
    residual: Floats
    pulled: Floats
    shrunken: Floats


@dataclass(frozen=True, eq=False)
class Messages(Bundle):
    """What integrating leaves at each tile, as (tiles, slots[, slots], lanes)."""

    cholesky: Floats  # L, by level
    root: Floats  # R, with R'R = V, the covariance of a unit's effect given its parent
    gain: Floats  # R W
    precision: Floats  # W - W V W, handed to the parent
    pivot: Floats  # of the factor of I + L'(W + D)L
    score: Floats  # R r
    linear: Floats  # r - W V r, handed to the parent
    covariance: Floats  # of each total, with all else integrated out
    work: TileWork


@dataclass(frozen=True, eq=False)
class SpreadWork(Bundle):
    """A level's L is the Kronecker product of a factor between periods and one between strata."""

    of_periods: Floats  # by level
    of_strata: Floats  # by level
    strata_slope: Floats  # a slope in `of_strata`
    strata_covariance: Floats
    covariance_slope: Floats  # this and the next two are slots by slots
    cholesky_slope: Floats
    inverse: Floats
    prior: PriorWork


class Tuning(Protocol):
    """A record of numbers that are settled when warm-up ends."""

    has_begun: float  # 0 until all that follows from the chain's position has been written
    paths: float  # on the marginal, for each move of the spread
    refusals: float  # the share of moves of the spread that the excess refused


@dataclass(frozen=True, eq=False)
class Moves(Bundle):
    levels: Any  # an array of `Move`
    marginal: Move  # the spread's paths on the stand-in's marginal
    spread: Move
    guided: Move
    coefficients: Move
    shape: Move
    tuning: Tuning


@dataclass(frozen=True, eq=False)
class State(Bundle):
    """One chain."""

    # Its position
    spread: Particle  # the root's z, the covariances' coordinates, the log of any residual SD
    coefficients: Particle
    log_overdispersion: Floats  # one number, which stays 0 unless the family has a shape
    whitened: Floats  # z, by node
    split_at_zero: Floats  # by away cell, where every coefficient is 0
    # What follows from that
    fixed: Floats  # offset + X coefficient, by observation
    split: Floats
    cell_linear: Floats  # r
    linear: Floats  # by node; without away cells, the same memory as `cell_linear`
    cell_total: Floats  # t
    total: Floats  # the start of `cell_total`, by node
    excess: Floats  # by cell; at a residual SD of 1
    up: Messages
    exact: Pass
    moves: Moves
    # Working space
    spread_work: SpreadWork
    mean: Floats  # this and the next four are by node
    node_slope: Floats
    old_whitened: Floats
    old_linear: Floats
    old_score: Floats
    cell_slope: Floats
    old_excess: Floats
    old_total: Floats  # by cell
    split_work: Floats
    away_excess: Floats  # by the home side's z (old, new), the site side's, and away cell
    log_ratio: Floats  # by flat unit
    accepted: Integers  # by flat unit
    spread_origin: Floats
    spread_pull: Floats  # the excess's gradient
