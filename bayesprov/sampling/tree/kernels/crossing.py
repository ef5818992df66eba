"""Split each away cell's stand-in in two, so that crossed effects form a tree.

The cell's total is a + u, its site's total and its crossed unit's effect. Its split is an auxiliary
Normal(W (a - u), W). Given a split m, the terms in a u cancel, and the stand-in is
(r + m) a - W a^2 + (r - m) u - W u^2 - m^2 / 2W.
"""

import numpy as np
from numpy.random import Generator

from bayesprov.arrays import Floats
from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import add_scaled, copy
from bayesprov.sampling.tree.kernels.messages import integrate_linear
from bayesprov.sampling.tree.kernels.state import Crossing, Model, State


@kernel
def write_away_totals(crossing: Crossing, of_site: Floats, of_unit: Floats, total: Floats) -> None:
    """Write the away cells' part of `total`, from the flat nodes' totals that each side has."""
    away = total[len(total) - len(crossing.site) :]
    for c in range(len(away)):
        away[c] = of_site[crossing.site[c]] + of_unit[crossing.own[c]] - of_unit[crossing.home[c]]


@kernel
def share_out(crossing: Crossing, by_cell: Floats, split: Floats, by_node: Floats) -> None:
    """Turn the cells' linear terms into the nodes'. An empty `split` stands for zeros."""
    copy(by_node, by_cell)
    for c in range(len(crossing.site)):
        linear, to_site = by_cell[by_node.size + c], split[c] if len(split) else 0.0
        by_node.flat[crossing.site[c]] += linear + to_site
        by_node.flat[crossing.own[c]] += linear - to_site
        by_node.flat[crossing.home[c]] -= linear - to_site


@kernel
def write_expected_split(model: Model, total: Floats, out: Floats) -> None:
    """Write W (a - u), given the flat nodes' totals."""
    crossing, precision = model.crossing, model.stand_in.precision
    for c in range(len(out)):
        effect = total[crossing.own[c]] - total[crossing.home[c]]
        out[c] = precision[len(precision) - len(out) + c] * (total[crossing.site[c]] - effect)


@kernel
def split_constant(model: Model, state: State) -> float:
    """Return the sum of -m^2 / 2W."""
    precision, constant = model.stand_in.precision[state.total.size :], 0.0
    for c in range(len(precision)):
        constant -= 0.5 * state.split[c] ** 2 / precision[c]
    return constant


@kernel
def redraw_splits(
    model: Model, state: State, scale: float, keep: float, noise: float, rng: Generator
) -> None:
    """Draw the splits given the totals, which must be up to date, and change z so that they stay.

    A split keeps a share of its distance from its mean. That is exact if keep^2 + noise^2 is 1.
    """
    precision, expected = model.stand_in.precision[state.total.size :], state.split_work
    write_expected_split(model, state.cell_total, expected)
    for c in range(len(expected)):
        change = (keep - 1.0) * (state.split[c] - expected[c])
        change += noise * np.sqrt(precision[c] / scale) * rng.standard_normal()
        state.split[c] += change
        state.split_at_zero[c] += change
    share_out(model.crossing, state.cell_linear, state.split, state.linear)
    add_scaled(state.whitened, 1.0, state.up.score)
    integrate_linear(model.tree, state.up, state.linear, scale)
    add_scaled(state.whitened, -1.0, state.up.score)
    for k in range(state.whitened.shape[1]):
        state.spread.position[k] = state.whitened[0, k, 0]
