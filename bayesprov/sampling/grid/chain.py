"""Chains of the grid sampler, for many indicators at one level with one count a cell."""

from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.special import logit

from bayesprov.arrays import Floats, Integers
from bayesprov.data.design import Design
from bayesprov.families.kernels import LOGIT
from bayesprov.sampling.cell_fit import averaged_slopes, match_moments
from bayesprov.sampling.grid.kernels.cells import Grid, GridState
from bayesprov.sampling.grid.kernels.indicator_move import ROWS
from bayesprov.sampling.grid.kernels.moves import run_grid_sweeps
from bayesprov.sampling.kernels.bundle import aligned_zeros
from bayesprov.sampling.kernels.hamiltonian import Particle
from bayesprov.sampling.kernels.likelihood import new_pass, sum_cells
from bayesprov.sampling.observations import build_observations
from bayesprov.sampling.protocol import Support
from bayesprov.sampling.target import Target

_FEWEST_INDICATORS = 5


def _row_cell(design: Design) -> Integers:
    return design.stratum.astype(np.int64) * design.levels[0].size + design.unit


class GridSampler:
    """What the chains share."""

    name = "grid"

    @staticmethod
    def supports(target: Target) -> Support:
        design = target.design
        plain = all(each.kernel == LOGIT for each in design.families) and not design.terms
        plain = plain and not (target.fixed_top or design.periods) and len(design.levels) == 1
        wide = (
            plain and design.levels[0].traits is None and len(design.strata) >= _FEWEST_INDICATORS
        )
        one_row = wide and np.bincount(_row_cell(design)).max() == 1
        return Support("" if one_row else "the table is not one binomial count a cell")

    def __init__(self, target: Target) -> None:
        design = target.design
        shape, cell = (len(design.strata), design.levels[0].size), _row_cell(design)

        def spread_out(values: Floats) -> Floats:
            out = aligned_zeros(shape)
            out.flat[cell] = values
            return out

        censored = np.flatnonzero(design.censored)
        censored = censored[np.argsort(cell[censored])]
        counts = (design.outcome, design.outcome_upper, design.trials)
        self.alone = alone = _IndicatorsAlone(target, cell, shape)
        self.grid = Grid(
            spread_out(np.where(design.censored, 0.0, design.outcome)),
            spread_out(np.where(design.censored, 0.0, -design.trials)),
            spread_out(design.offset + target.intercept_mean),
            np.cumsum(np.bincount(design.stratum[censored], minlength=shape[0])),
            design.unit[censored].astype(np.int64),
            np.column_stack([values[censored] for values in counts]),
            spread_out(alone.precision.flat[cell]),
            spread_out(alone.linear.flat[cell]),
            alone.variance.ravel(),
            target.intercept_sd**-2.0,
            *target.levels[0],
        )
        # A draw takes several sweeps, which keeps diagnosis cheap. Under a Wishart with a small R
        # the covariance is nearly singular, and chains cross between its ranks only slowly.
        self.sweeps_per_draw = 24 if self.grid.scale.any() else 4

    def start(self, rng: Generator) -> "GridChain":
        return GridChain(self, rng)


class _IndicatorsAlone:
    """The cells' stand-ins, fitted with each indicator on its own by expectation maximisation."""

    def __init__(self, target: Target, cell: Integers, shape: tuple[int, int]) -> None:
        design, (data, _) = target.design, build_observations(target, cell, shape[0] * shape[1], 0)
        events, trials, offset = (
            np.bincount(design.stratum, values, shape[0])[:, None]
            for values in (
                (design.outcome + design.outcome_upper) / 2,
                design.trials,
                design.trials * design.offset,
            )
        )
        start = logit((events + 0.5) / (trials + 1)) - offset / np.maximum(trials, 1)
        self.mean, self.variance = start - target.intercept_mean, np.full((shape[0], 1), 0.25)
        self.total, self.sd = self.mean + np.zeros(shape), np.full(shape, 0.1)
        self.intercept_precision = target.intercept_sd**-2.0
        fixed, sums = (
            data.offset if len(data.offset) else np.zeros(len(data.cell)),
            new_pass(data, 0),
        )

        def summed(out: Floats, total: Floats) -> Floats:
            sum_cells(data, fixed, total.ravel(), 1.0, 0, False, sums)
            return out.reshape(shape).copy()

        for _ in range(12):
            slope, self.precision = averaged_slopes(
                partial(summed, sums.slope), self.total, self.sd
            )
            self.linear = slope + self.precision * self.total
            self._update()
        for _ in range(2):
            self.precision, self.linear = match_moments(
                partial(summed, sums.value), self.total, self.sd, self.precision, self.linear
            )
            self._update()

    def _update(self) -> None:
        share = 1 / (1 + self.variance * self.precision)
        information = (share * self.precision).sum(axis=1, keepdims=True) + self.intercept_precision
        wanted = (share * self.linear).sum(axis=1, keepdims=True) / information
        self.mean += np.clip(wanted - self.mean, -1.0, 1.0)
        wanted = share * (self.mean + self.variance * self.linear)
        self.total += np.clip(wanted - self.total, -1.5, 1.5)
        self.sd = np.sqrt(self.variance * share)
        self.variance = np.mean((self.total - self.mean) ** 2 + self.sd**2, axis=1, keepdims=True)


class GridChain:
    def __init__(self, sampler: GridSampler, rng: Generator) -> None:
        self.sampler, self.rng, alone = sampler, rng, sampler.alone
        size, facilities = shape = alone.total.shape
        # Chains start at different SDs and correlations, so that R-hat can tell.
        loadings = np.hstack([np.eye(size), 0.4 * rng.standard_normal((size, 2))])
        sd = np.sqrt(alone.variance) * np.exp(0.3 * rng.standard_normal((size, 1)))
        loadings *= sd / np.linalg.norm(loadings, axis=1, keepdims=True)
        deviation = aligned_zeros(shape)
        deviation[:] = alone.total - alone.mean + alone.sd * rng.standard_normal(shape)
        lanes = min(128, 32 * -(-facilities // 32))
        self.state = GridState(
            mean=alone.mean.flatten(),
            deviation=deviation,
            covariance=loadings @ loadings.T,
            precision=np.zeros((size, size)),
            regression=Particle(*np.zeros((4, size)), np.eye(size), np.ones(1)),
            steps=np.full((size, 3), 1.0) * [1.0, 2 / np.sqrt(facilities), 2 / np.sqrt(facilities)],
            rows=aligned_zeros((2 * ROWS, facilities)),
            proposal=aligned_zeros(shape),
            tile=aligned_zeros((size, size, lanes)),
            tile_vector=aligned_zeros((size, lanes)),
            block=aligned_zeros((size, 512)),
            matrices=np.zeros((3, size, size)),
            vectors=np.zeros((4, size)),
        )

    def run(self, start: int, stop: int, stride: int, population: Floats, effects: Floats) -> None:
        grid, sweeps = self.sampler.grid, self.sampler.sweeps_per_draw
        run_grid_sweeps(
            grid, self.state, sweeps, self.rng, start, stop, stride, population, effects
        )

    def acceptance(self) -> dict[str, float]:
        return {}
