"""Accept or refuse proposals, count them, and tune their size in warm-up."""

from typing import Any, Protocol

import numpy as np
from numpy.random import Generator

from bayesprov.compiling.kernel import kernel

# A stand-in's tail is too light for a cell with no events, and fresh draws alone would stick
# there. So this share of proposals are short steps from where the chain stands.
LOCAL_SHARE = 0.1
WANTED_ACCEPTANCE = 0.85  # of a Hamiltonian path
_WALK_SHARE = 0.15  # of proposals for one number that are centred where the chain stands
_FORGETTING = 0.1  # the fastest that warm-up forgets where such a number has been
_FIRST_RATE, _LAST_RATE, _RATE_PER_DRAW = 0.5, 0.05, 0.005


class Move(Protocol):
    """The record of one kind of move, which kernels change in place."""

    step: float  # the size of its proposals, where they have one
    centre: float  # of its proposals, if it moves one number
    proposed: float
    accepted: float


def new_moves(shape: int | tuple[int, ...], step: float = 1.0) -> Any:
    """Return an array of `Move` records."""
    moves = np.zeros(shape, [(name, float) for name in Move.__annotations__]).view(np.recarray)
    moves.step = step
    return moves


def new_move(step: float = 1.0) -> Move:
    return new_moves(1, step)[0]


def acceptance_rate(moves: Any) -> float:
    """Return the share of proposals that one move or several accepted, or NaN if there was none."""
    proposed = np.sum(moves.proposed)
    return float(np.sum(moves.accepted) / proposed) if proposed else np.nan


@kernel
def acceptance(log_ratio: float) -> float:
    """Return Metropolis's probability. A ratio that is not finite comes of overflow, and gets 0."""
    # numba's isfinite tests x - x, which reordered sums fold to 0. NaN fails any comparison.
    return np.exp(min(log_ratio, 0.0)) if log_ratio < np.inf else 0.0


@kernel
def accepts(log_ratio: float, rng: Generator) -> bool:
    # Most ratios are near 1, where the first test spares the exponential.
    uniform = rng.random()
    return uniform < 1.0 + log_ratio < np.inf or uniform < acceptance(log_ratio)


@kernel
def count(move: Move, proposed: float, accepted: float) -> None:
    move.proposed += proposed
    move.accepted += accepted


@kernel
def decide(move: Move, log_ratio: float, rng: Generator) -> bool:
    """Accept or refuse one proposal, and count it."""
    accepted = accepts(log_ratio, rng)
    count(move, 1.0, 1.0 if accepted else 0.0)
    return accepted


@kernel
def tune(move: Move, log_ratio: float, rate: float) -> None:
    """Move a Hamiltonian step towards the wanted acceptance, up to a quarter turn."""
    change = np.exp(rate * (acceptance(log_ratio) - WANTED_ACCEPTANCE))
    move.step = min(move.step * change, np.pi / 2)


@kernel
def propose_number(move: Move, old: float, rng: Generator) -> tuple[float, float]:
    """Return a draw from a t with two degrees of freedom, and its part of the log ratio."""
    uniform = rng.random()
    jump = (2.0 * uniform - 1.0) / np.sqrt(2.0 * uniform * (1.0 - uniform))
    if rng.random() < _WALK_SHARE:
        return old + move.step * jump, 0.0
    back = (old - move.centre) / move.step
    return move.centre + move.step * jump, 1.5 * np.log((2.0 + jump * jump) / (2.0 + back * back))


@kernel
def track_number(move: Move, value: float, rate: float) -> None:
    """Bring the proposals' centre and width towards those of the chain."""
    distance, share = value - move.centre, min(rate, _FORGETTING)
    move.centre += share * distance
    move.step += share * (abs(distance) - move.step)


@kernel
def tuning_rate(draw: int) -> float:
    """Return a rate that falls through warm-up, the draws before 0, and then is 0."""
    return min(_LAST_RATE - _RATE_PER_DRAW * draw, _FIRST_RATE) if draw < 0 else 0.0
