import pickle
from dataclasses import dataclass

import numpy as np
import pytest

from bayesprov.compiling.kernel import kernel
from bayesprov.sampling.kernels.bundle import Bundle
from bayesprov.sampling.kernels.metropolis import Move, acceptance_rate, new_move, new_moves


@dataclass(frozen=True, eq=False)
class Inner(Bundle):
    codes: np.ndarray
    move: Move
    moves: np.ndarray


@dataclass(frozen=True, eq=False)
class Outer(Bundle):
    cube: np.ndarray
    scale: float
    at: int
    wanted: bool
    inner: Inner


@kernel
def use(outer):
    outer.cube[1, 2, outer.at] = outer.scale * outer.inner.codes[-1] if outer.wanted else 0.0
    outer.inner.move.step *= 2.0
    outer.inner.moves[1, 0].proposed += 4.0
    outer.inner.moves[0, 1].accepted += 1.0
    return outer.cube.size


def test_a_kernel_reads_and_writes_every_kind_of_field_of_a_bundle_and_of_its_copy():
    inner = Inner(np.arange(8, dtype=np.uint8), new_move(1.5), new_moves((2, 2)))
    outer = Outer(np.zeros((2, 3, 4)), -0.5, -1, True, inner)
    assert use(outer) == 24
    assert outer.cube[1, 2, 3] == outer.cube.sum() == -3.5
    assert acceptance_rate(inner.moves) == 0.25
    copied = pickle.loads(pickle.dumps(outer))
    use(copied)
    assert (inner.move.step, copied.inner.move.step) == (3.0, 6.0)


def test_an_array_with_gaps_is_refused():
    with pytest.raises(TypeError, match="contiguous"):
        Inner(np.arange(8)[::2], new_move(), new_moves(1))._numba_type_  # noqa: B018
