"""Chains of the grid sampler, which serves one level of providers."""

from dataclasses import fields, replace

import numpy as np
from numpy.random import Generator

from bayesprov.arrays import Floats
from bayesprov.sampling.grid.kernels.provider_move import place_cells
from bayesprov.sampling.grid.kernels.series import set_drift
from bayesprov.sampling.grid.kernels.sweeps import Schedule, run_grid_sweeps
from bayesprov.sampling.grid.layout import (
    lay_out,
    new_state,
    population_positions,
    standardised_traits,
    with_own_stand_ins,
)
from bayesprov.sampling.grid.stand_in import StandIns, conditional_priors
from bayesprov.sampling.kernels.dispersion import DISPERSION_MOVES
from bayesprov.sampling.kernels.likelihood import sum_cells
from bayesprov.sampling.kernels.metropolis import acceptance_rate
from bayesprov.sampling.protocol import Support
from bayesprov.sampling.target import Target

_SWEEPS = 3  # in a draw, with one move of the providers
_SWEEPS_WITH_PERIODS = 2  # the persistence, which follows that move, is then the slowest
# Under a Wishart with a small R the covariance is nearly singular, and changes rank only slowly.
_WISHART_ROUNDS = 8
_PERSISTENCE_MOVES = 4
_FEW_PROVIDERS = 500  # with less information than these have, an SD's posterior is far from normal
_LAGGING_SHARE = 0.15  # an indicator with so little of the usual information moves twice a sweep
_PILOT_ROUNDS, _PILOT_SWEEPS = 2, 10
_PILOT_DRAW = -1000  # early in warm-up, where tuning is fastest
_LEAST_PRIOR_SHARE = 0.25  # of a cell's variance alone, since a short pilot may see too little
# Chains start at different SDs, correlations and persistences, so that R-hat can tell.
_START_LOADING, _START_LOG_SD, _START_LOG_ODDS = 0.4, 0.3, 0.5
_START_COVARIATES = 2.0  # times as wide as their posterior


class GridSampler:
    """What the chains share."""

    name = "grid"

    @staticmethod
    def supports(target: Target) -> Support:
        design = target.design
        if len(design.levels) != 1 or target.fixed_top:
            return Support("the model has other than one level of random effects")
        return Support()

    def __init__(self, target: Target) -> None:
        design = target.design
        self.grid, column_order = lay_out(target)
        self.traits, stand_ins = standardised_traits(design), StandIns(target, self.grid)
        self.mean, self.covariates = stand_ins.mean, stand_ins.covariates
        self.dispersion = (stand_ins.dispersion.centre, stand_ins.dispersion.step)
        measured = stand_ins.effective_providers()
        lagging = measured < _LAGGING_SHARE * np.median(measured)
        self.schedule = Schedule(
            rounds=_WISHART_ROUNDS if self.grid.prior.scale.any() else 1,
            sweeps=_SWEEPS_WITH_PERIODS if design.periods else _SWEEPS,
            persistence_moves=_PERSISTENCE_MOVES if design.periods else 0,
            covariate_moves=0,
            dispersion_moves=0,
            order=np.concatenate([np.arange(len(measured)), np.flatnonzero(lagging)]),
            is_weak=measured < _FEW_PROVIDERS,
            **population_positions(target, column_order),
        )
        self.log_odds = 1.0
        self.axes: Floats = np.zeros((len(column_order),) * 2)  # of the covariates' posterior
        pilot = self._run_pilot(stand_ins)
        self.log_odds = float(pilot.state.drift.log_odds)
        if design.terms:
            self.axes = stand_ins.fit_responses(pilot.mean_deviations)
        self.schedule = replace(
            self.schedule,
            covariate_moves=1 if design.terms else 0,
            dispersion_moves=DISPERSION_MOVES if design.families[0].dispersion_name else 0,
        )

    def _run_pilot(self, stand_ins: StandIns) -> "GridChain":
        """Refit the stand-ins where a short chain finds the cells, informed by one another."""
        pilot = self.start(np.random.default_rng(0))
        pilot.schedule = replace(self.schedule, rounds=1, sweeps=1)
        nowhere = np.empty((0, 0)), np.empty((0, 0, 0), np.float32)
        for _ in range(_PILOT_ROUNDS):
            mean, square = np.zeros((2, *self.grid.location.shape))
            for sweep in range(-_PILOT_SWEEPS // 2, _PILOT_SWEEPS):
                pilot.run(_PILOT_DRAW, _PILOT_DRAW + 1, 1, *nowhere)
                if sweep >= 0:
                    centre, variance = conditional_priors(pilot.state)
                    mean += centre / _PILOT_SWEEPS
                    square += (centre**2 + variance) / _PILOT_SWEEPS
            stand_ins.refit(
                mean, np.maximum(square - mean**2, _LEAST_PRIOR_SHARE * stand_ins.sd**2)
            )
            pilot.grid = self.grid  # it never moves what its stand-ins would follow
        return pilot

    def start(self, rng: Generator) -> "GridChain":
        return GridChain(self, rng)


class GridChain:
    def __init__(self, sampler: GridSampler, rng: Generator) -> None:
        self.grid = with_own_stand_ins(sampler.grid)
        self.schedule, self.rng = sampler.schedule, rng
        self.state = state = new_state(self.grid, sampler.traits)
        size, periods = len(state.covariance), len(self.grid.times)
        loadings = np.hstack([np.eye(size), _START_LOADING * rng.standard_normal((size, 2))])
        sd = np.sqrt(self.grid.typical_variance) * np.exp(_START_LOG_SD * rng.standard_normal(size))
        loadings *= (sd / np.linalg.norm(loadings, axis=1))[:, None]
        state.covariance[:] = loadings @ loadings.T
        state.precision[:] = np.linalg.inv(state.covariance)
        log_odds = sampler.log_odds + _START_LOG_ODDS * rng.standard_normal()
        set_drift(state.drift, self.grid.times, log_odds)
        state.coefficients[:, -periods:] = sampler.mean.reshape(size, periods)
        state.cells.total[:] = sampler.mean
        self._start_shared(sampler)

    def _start_shared(self, sampler: GridSampler) -> None:
        grid, shared, move = self.grid, self.state.shared, self.state.moves.dispersion
        move.centre, move.step = sampler.dispersion
        shared.log_dispersion[0], shared.covariates.axes[:] = move.centre, sampler.axes
        rise = _START_COVARIATES * self.rng.standard_normal(len(sampler.axes)) @ sampler.axes
        position = shared.covariates.position
        position[:] = sampler.covariates + rise
        shared.location[:] -= rise @ grid.location_response
        sum_cells(grid.data, shared.fixed, shared.total, 1.0, 0, False, position, shared.exact)

    def mean_deviations(self, location: Floats) -> Floats:
        """Return the posterior means of deviations with such stand-ins. This spoils the chain."""
        state, grid = self.state, replace(self.grid, location=np.ascontiguousarray(location))
        state.cells.total[:] = state.coefficients[:] = state.columns[:, : len(location)] = 0.0
        place_cells(grid, state, 0.0, self.rng)
        return state.cells.total.copy()

    def run(self, start: int, stop: int, stride: int, population: Floats, effects: Floats) -> None:
        for begin, end in ((start, min(stop, 0)), (max(start, 0), stop)):
            if begin == 0:  # only what follows warm-up is counted
                for moves in self._moves().values():
                    moves.proposed = moves.accepted = 0.0
            arguments = (self.rng, begin, end, stride, population, effects)
            run_grid_sweeps(self.grid, self.schedule, self.state, *arguments)

    def _moves(self) -> dict[str, np.recarray]:
        return {
            each.name: getattr(self.state.moves, each.name) for each in fields(self.state.moves)
        }

    def acceptance(self) -> dict[str, float]:
        made = {name: moves for name, moves in self._moves().items() if np.any(moves.proposed)}
        return {name.replace("_", " "): acceptance_rate(moves) for name, moves in made.items()}
