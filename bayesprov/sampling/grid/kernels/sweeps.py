"""Run the grid's moves in turn, and record the draws."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from bayesprov.arrays import Booleans, Floats, Integers
from bayesprov.compiling.kernel import kernel
from bayesprov.sampling.grid.kernels.indicator_move import move_indicator
from bayesprov.sampling.grid.kernels.population_move import move_population
from bayesprov.sampling.grid.kernels.provider_move import move_providers, place_cells
from bayesprov.sampling.grid.kernels.shared_moves import move_covariates, move_dispersion
from bayesprov.sampling.grid.kernels.state import Grid, State
from bayesprov.sampling.kernels.bundle import Bundle
from bayesprov.sampling.kernels.covariance import record_covariance
from bayesprov.sampling.kernels.dispersion import shape_of
from bayesprov.sampling.kernels.metropolis import tuning_rate


@dataclass(frozen=True, eq=False)
class Schedule(Bundle):
    """What a draw consists of, and where it goes in the vector of population parameters."""

    rounds: int  # each has one move of the providers
    sweeps: int  # over the indicators, in a round
    persistence_moves: int  # in a round, as are the next two
    covariate_moves: int
    dispersion_moves: int
    order: Integers  # of the indicators in a sweep
    is_weak: Booleans  # by indicator: whether its overall SD has a move of its own
    coefficient_at: Integers  # shaped as the coefficients
    covariate_at: Integers
    covariance_at: int  # the SDs and correlations, which any persistence follows


@kernel
def _record_population(grid: Grid, schedule: Schedule, state: State, out: Floats) -> None:
    for i in range(state.coefficients.size):
        out[schedule.coefficient_at.flat[i]] = state.coefficients.flat[i]
    for i, at in enumerate(schedule.covariate_at):
        out[at] = state.shared.covariates.position[i]
    record_covariance(state.covariance, out[schedule.covariance_at :])
    if schedule.persistence_moves:
        size = len(state.covariance)
        persistence = 1.0 / (1.0 + np.exp(-state.drift.log_odds[()]))
        out[schedule.covariance_at + size * (size + 1) // 2] = persistence
    if grid.dispersion.has_residual_sd:
        out[-1] = np.exp(state.shared.log_dispersion[0])
    if grid.dispersion.has_shape:
        out[-1] = shape_of(state.shared.log_dispersion[0])


@kernel
def _record_effects(state: State, out: Floats) -> None:
    size, (periods, lanes) = len(state.covariance), state.series.centre.shape
    for provider in range(len(out)):
        columns, lane = state.columns[provider // lanes], provider % lanes
        for t in range(periods):
            for k in range(size):
                out[provider, t * size + k] = columns[k, t, lane]


@kernel
def run_grid_sweeps(
    grid: Grid,
    schedule: Schedule,
    state: State,
    rng: Generator,
    start: int,
    stop: int,
    stride: int,
    population: Floats,
    effects: Floats,
) -> None:
    """Run draws `start` to `stop`. Those before 0 are warm-up, which tunes and records nothing."""
    if not state.is_placed[()]:
        place_cells(grid, state, 1.0, rng)  # far from its stand-in, a cell could stick
        state.is_placed[()] = True
    for draw in range(start, stop):
        rate = tuning_rate(draw)
        for sweep in range(schedule.rounds * schedule.sweeps):
            for k in schedule.order:
                move_indicator(grid, state, k, schedule.is_weak[k], rate, rng)
            if sweep % schedule.sweeps == 0:
                move_providers(grid, state, schedule.persistence_moves, rate, rng)
                for _ in range(schedule.covariate_moves):
                    move_covariates(grid, state, rate, rng)
                for _ in range(schedule.dispersion_moves):
                    move_dispersion(grid, state, rate, rng)
            move_population(grid, state, rng)
        if draw >= 0:
            _record_population(grid, schedule, state, population[draw])
            if draw % stride == 0:
                _record_effects(state, effects[draw // stride])
