"""Hand the cells' stand-ins to the tree, splitting those of a crossed level's away cells."""

import numpy as np
from scipy.sparse import csr_array

from bayesprov.arrays import Floats, Integers
from bayesprov.sampling.tree.kernels.crossing import redraw_splits, share_out, write_expected_split
from bayesprov.sampling.tree.kernels.density import residual_precision, update_totals
from bayesprov.sampling.tree.kernels.state import Model, State
from bayesprov.sampling.tree.layout import Layout

_LEAST_PRECISION = 1e-100  # a split's density divides by it
_SETTLING_ROUNDS = 12
_OVERSHOOT = 0.5


def split_stand_ins(layout: Layout, state: State, centre: Floats, mean: Floats) -> None:
    """Write the nodes' part of the stand-in, and put the splits where the mean totals expect them.

    `centre` holds the cells' mean covariates.
    """
    model, nodes = layout.model, state.total.size
    stand_in, crossing = model.stand_in, model.crossing
    stand_in.node_precision.flat = stand_in.precision[:nodes]
    if not len(state.split):
        return
    away = stand_in.precision[nodes:]
    np.maximum(away, _LEAST_PRECISION, out=away)
    stand_in.node_precision.flat += np.bincount(crossing.site, 2 * away, nodes)
    stand_in.own_precision.flat = np.bincount(crossing.own, 2 * away, nodes)

    covariates, slots = len(layout.column_order), state.total.shape[1]
    centre = centre[:covariates]
    stand_in.split_coupling[:covariates] = 2 * _site_share(model, centre) - centre[:, nodes:]
    # The last coefficients raise all sites and lower all crossed units, which the splits resist.
    stand_in.split_coupling[covariates:] = layout.cell_slot[nodes:] == np.arange(slots)[:, None]
    stand_in.split_coupling[:] *= away
    couplings = (stand_in.coupling, stand_in.split_coupling, stand_in.node_coupling)
    for by_cell, split, by_node in zip(*couplings, strict=True):
        share_out(crossing, by_cell, split, by_node.reshape(state.total.shape))
    write_expected_split(model, mean, state.split)
    state.split_at_zero[:] = state.split + state.coefficients.position @ stand_in.split_coupling
    share_out(crossing, state.cell_linear, state.split, state.linear)


def _site_share(model: Model, centre: Floats) -> Floats:
    """Return the part of each away cell's covariates that its site accounts for.

    A site's trait is all the site's, and a crossed unit's trait none of it, so that the right
    effects follow the coefficient. Any other covariate goes with whichever explains more of it.
    """
    weight, (tiles, slots, lanes) = model.stand_in.precision, model.stand_in.node_precision.shape
    nodes = tiles * slots * lanes
    parent_tile, parent_lane = np.divmod(model.tree.parent[:, None], lanes)
    parent = (parent_tile * slots + np.arange(slots)[:, None]) * lanes + parent_lane

    def means_by(at_home: Integers, away: Integers) -> Floats:
        group = np.concatenate([at_home.ravel(), away])
        members = csr_array((weight, (np.arange(len(group)), group)))
        return (centre @ members / np.maximum(members.sum(axis=0), _LEAST_PRECISION))[:, group]

    of_site = means_by(parent, model.crossing.site)
    of_unit = means_by(np.arange(nodes), model.crossing.own)
    site_explains = (centre - of_site) ** 2 @ weight <= (centre - of_unit) ** 2 @ weight
    return np.where(site_explains[:, None], of_site, centre - of_unit)[:, nodes:]


def settle_splits(model: Model, state: State, noise: float) -> None:
    """Bring the splits near their mean under the stand-in, or with a `noise` of 1 near a draw.

    The messages must be up to date, and stay so. The noise is the same in every call.
    """
    if not len(state.split):
        return
    rng, scale = np.random.default_rng(0), residual_precision(model, state)
    for _ in range(_SETTLING_ROUNDS):
        state.whitened[:] = noise and rng.standard_normal(state.whitened.shape)
        update_totals(model, state)
        redraw_splits(model, state, scale, -_OVERSHOOT, noise * np.sqrt(1 - _OVERSHOOT**2), rng)
    state.whitened[:] = state.spread.position[: state.total.shape[1]] = 0.0
