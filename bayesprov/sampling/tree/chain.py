"""Chains of the tree sampler, which serves any levels, covariates and families."""

import math

import numpy as np
from numpy.random import Generator

from bayesprov.arrays import Floats
from bayesprov.data.design import Design
from bayesprov.sampling.kernels.leapfrog import NORMAL_STEP, Particle
from bayesprov.sampling.kernels.metropolis import Move, acceptance_rate
from bayesprov.sampling.protocol import Support
from bayesprov.sampling.target import Target
from bayesprov.sampling.tree.allocation import new_state
from bayesprov.sampling.tree.kernels.spread_moves import wander
from bayesprov.sampling.tree.kernels.state import State
from bayesprov.sampling.tree.kernels.sweeps import run_sweeps
from bayesprov.sampling.tree.layout import lay_out
from bayesprov.sampling.tree.stand_in import approximate

# A provider costs the cube of its strata-periods. Past a few, NUTS is quicker unless rows are many.
FEW_STRATA_PERIODS, MOST_CUBES_PER_ROW = 24, 200
_DISPERSION = 2.0  # chains start this many times wider than the posterior, so that R-hat can tell
# From higher up a steep wall, the first path would fling an SD so near 0 that it would stick.
_MOST_DROP = 3.0  # of the log marginal at the start, for each coordinate; 2 is usual
_RETREATS = 0.8 ** np.arange(20)
_FEWEST_PATHS, _MOST_PATHS = 3, 6
_OBSERVATIONS_PER_ENTRY = 2  # a path costs about as much as so many, for each entry of the messages


def cubes_per_row(design: Design) -> float:
    """Return the cost of the tree's algebra, beside that of a pass over the rows."""
    units = sum(level.size for level in design.levels)
    return units * math.prod(design.shape) ** 3 / len(design.outcome)


class TreeSampler:
    """What the chains share."""

    name = "tree"

    @staticmethod
    def supports(target: Target) -> Support:
        design = target.design
        if any(family.is_exact for family in design.families):
            return Support("the model has exact scores")
        if any(level.centred_traits.size for level in design.levels):
            return Support("traits have a slope in each stratum")
        slots, too_dense = math.prod(design.shape), cubes_per_row(design) > MOST_CUBES_PER_ROW
        if design.periods and slots > FEW_STRATA_PERIODS and too_dense:
            return Support(f"{slots} strata times periods are too many for so few rows a provider")
        return Support()

    def __init__(self, target: Target) -> None:
        self.level_names = [level.name for level in target.design.levels]
        self.layout = lay_out(target)
        self.centre = approximate(self.layout)

    def start(self, rng: Generator) -> "TreeChain":
        return TreeChain(self, rng)

    def scattered_spread(self, rng: Generator) -> Floats:
        """Return a start for the spread, drawn back towards the centre if it is very unlikely."""
        model, position = self.layout.model, self.centre.spread.position
        middle, offset = position.copy(), _scatter(self.centre.spread, rng)
        least = wander(model, self.centre, 0, 0.0, rng) - _MOST_DROP * len(middle)
        for share in _RETREATS:
            position[:] = start = middle + share * offset
            if wander(model, self.centre, 0, 0.0, rng) > least:
                break
        position[:] = middle
        return start


def _scatter(particle: Particle, rng: Generator) -> Floats:
    return _DISPERSION * rng.standard_normal(len(particle.axes)) @ particle.axes


def _count_paths(state: State) -> int:
    """More paths on the marginal pay where a pass over the data costs far more than one."""
    if state.moves.marginal.step > NORMAL_STEP:
        return 1
    affordable = len(state.fixed) // (_OBSERVATIONS_PER_ENTRY * state.up.root.size)
    return min(max(affordable, _FEWEST_PATHS), _MOST_PATHS)


class TreeChain:
    def __init__(self, sampler: TreeSampler, rng: Generator) -> None:
        self.layout, self.rng, centre = sampler.layout, rng, sampler.centre
        self.model, self.state = self.layout.model, (state := new_state(self.layout))
        spread, coefficients = state.spread, state.coefficients
        spread.axes[:], coefficients.axes[:] = centre.spread.axes, centre.coefficients.axes
        spread.position[:] = sampler.scattered_spread(rng)
        coefficients.position[:] = centre.coefficients.position + _scatter(coefficients, rng)
        moves = state.moves
        moves.marginal.step, moves.shape.step = centre.moves.marginal.step, centre.moves.shape.step
        moves.tuning.paths = _count_paths(centre)
        moves.shape.centre = centre.moves.shape.centre
        if self.model.dispersion.has_shape:
            state.log_overdispersion[0] = rng.normal(moves.shape.centre, moves.shape.step)
        state.split_at_zero[:] = centre.split_at_zero
        state.whitened[:] = rng.standard_normal(state.whitened.shape)
        of_levels = zip(sampler.level_names, moves.levels[1:], strict=True)
        self.moves: dict[str, Move] = {f"{name} effects": move for name, move in of_levels} | {
            "spread on the marginal": moves.marginal,
            "spread": moves.spread,
            "guided spread": moves.guided,
            "coefficients": moves.coefficients,
            "shape": moves.shape,
        }

    def run(self, start: int, stop: int, stride: int, population: Floats, effects: Floats) -> None:
        if start < 0 < stop:
            self.run(start, 0, stride, population, effects)
            start = 0
        run_sweeps(self.model, self.state, self.rng, start, stop, stride, population, effects)
        if stop <= 0:
            for move in self.moves.values():
                move.proposed = move.accepted = 0.0
        order = self.layout.column_order
        recorded = population[max(start, 0) : max(stop, 0), len(self.layout.unit) :]
        recorded[:, order] = recorded[:, : len(order)].copy()

    def acceptance(self) -> dict[str, float]:
        return {name: acceptance_rate(move) for name, move in self.moves.items() if move.proposed}
