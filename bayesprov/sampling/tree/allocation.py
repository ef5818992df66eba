"""Allocate one chain's state."""

from typing import Any

import numpy as np

from bayesprov.sampling.kernels.bundle import aligned_zeros
from bayesprov.sampling.kernels.covariance import PriorWork
from bayesprov.sampling.kernels.leapfrog import new_particle
from bayesprov.sampling.kernels.likelihood import new_fixed, new_pass
from bayesprov.sampling.kernels.metropolis import new_move, new_moves
from bayesprov.sampling.kernels.simd import LANES
from bayesprov.sampling.tree.kernels.state import (
    Messages,
    Moves,
    SpreadWork,
    State,
    TileWork,
    Tuning,
)
from bayesprov.sampling.tree.layout import Layout


def new_state(layout: Layout) -> State:
    """Return a state with every coordinate at 0."""
    model, (levels, slots, _) = layout.model, layout.fixed_cholesky.shape
    by_node, cells = model.stand_in.node_precision.shape, len(model.stand_in.precision)
    nodes, away, periods = int(np.prod(by_node)), len(model.crossing.site), len(model.prior.times)
    strata, coefficients = slots // periods, len(model.prior.coefficient_mean)
    of_level = strata * (strata + 1) // 2 + (periods > 1)
    spread = slots + (levels - model.prior.first_free) * of_level + model.dispersion.has_residual_sd
    cell_linear, cell_total = aligned_zeros(cells), aligned_zeros(cells)
    return State(
        spread=new_particle(spread),
        coefficients=new_particle(coefficients),
        log_overdispersion=np.zeros(1),
        fixed=new_fixed(model.data),
        cell_linear=cell_linear,
        linear=aligned_zeros(by_node) if away else cell_linear.reshape(by_node),
        cell_total=cell_total,
        total=cell_total[:nodes].reshape(by_node),
        up=_new_messages(layout),
        exact=new_pass(model.data, coefficients),
        moves=Moves(
            new_moves(levels),
            **{
                name: new_move()
                for name in ["marginal", "spread", "guided", "coefficients", "shape"]
            },
            tuning=np.rec.array(np.zeros(1, [(name, float) for name in Tuning.__annotations__]))[0],
        ),
        spread_work=SpreadWork(
            of_periods=np.zeros((levels, periods, periods)),
            of_strata=np.zeros((levels, strata, strata)),
            prior=PriorWork(**_zeros((strata, strata), "inverse precision pulled")),
            **_zeros((strata, strata), "strata_slope strata_covariance"),
            **_zeros((slots, slots), "covariance_slope cholesky_slope inverse"),
        ),
        away_excess=np.zeros((2, 2, away)),
        log_ratio=aligned_zeros(model.tree.parent.size),
        accepted=np.zeros(model.tree.parent.size, np.int64),
        **_zeros(by_node, "whitened mean node_slope old_whitened old_linear old_score"),
        **_zeros(cells, "excess cell_slope old_excess old_total"),
        **_zeros(away, "split split_at_zero split_work"),
        **_zeros(spread, "spread_origin spread_pull"),
    )


def _new_messages(layout: Layout) -> Messages:
    tiles, slots, _ = layout.model.stand_in.node_precision.shape
    matrices = "weighted inner parent_matrix product carry own_gain response bend bent"
    return Messages(
        cholesky=layout.fixed_cholesky.copy(),
        **_zeros((tiles, slots, slots, LANES), "root gain precision covariance"),
        **_zeros((tiles, slots, LANES), "pivot score linear"),
        work=TileWork(
            **_zeros((slots, slots, LANES), f"{matrices} covariance_slope noise_slope"),
            **_zeros((slots, LANES), "parent_vector step residual pulled shrunken"),
        ),
    )


def _zeros(shape: int | tuple[int, ...], names: str) -> dict[str, Any]:
    return {name: aligned_zeros(shape) for name in names.split()}
