"""From the spread's coordinates to each level's L, and from a slope in L back to a gradient.

With periods, L is the Kronecker product of the drift's factor K and the strata's factor. K[s, t] is
persistence^(time[s] - time[t]), times the SD of what is new in period t. A level's coordinates are
then those of the strata's factor, and the logit of its persistence.
"""

import numpy as np

from bayesprov.arrays import Floats
from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import fill
from bayesprov.sampling.kernels.covariance import unpack
from bayesprov.sampling.tree.kernels.state import Model, State


@kernel
def first_coordinate(model: Model, state: State, level: int) -> int:
    """Return where a level's coordinates begin. The root's z come before them all."""
    strata, periods = len(state.spread_work.strata_slope), len(model.prior.times)
    each = strata * (strata + 1) // 2 + (1 if periods > 1 else 0)
    return strata * periods + (level - model.prior.first_free) * each


@kernel
def log_persistence(model: Model, state: State, level: int) -> float:
    logit = state.spread.position[first_coordinate(model, state, level + 1) - 1]
    return -np.log1p(np.exp(-logit))


@kernel
def unpack_level(model: Model, state: State, level: int) -> None:
    of_periods, of_strata = state.spread_work.of_periods[level], state.spread_work.of_strata[level]
    times, strata, decay = model.prior.times, len(of_strata), log_persistence(model, state, level)
    unpack(state.spread.position[first_coordinate(model, state, level) :], of_strata)
    for t in range(len(times)):
        new = np.sqrt(-np.expm1(2.0 * decay * (times[t] - times[t - 1]))) if t else 1.0
        for s in range(t, len(times)):
            of_periods[s, t] = new * np.exp(decay * (times[s] - times[t])) if s > t else new
    cholesky = state.up.cholesky[level]
    for i in range(len(cholesky)):
        for j in range(i + 1):
            between = of_periods[i // strata, j // strata]
            cholesky[i, j] = between * of_strata[i % strata, j % strata]


@kernel
def share_slope(model: Model, state: State, level: int, gradient: Floats) -> None:
    """Turn `cholesky_slope` into `strata_slope`, and the gradient in any persistence's logit."""
    work, times = state.spread_work, model.prior.times
    strata, decay, in_decay = len(work.strata_slope), log_persistence(model, state, level), 0.0
    fill(work.strata_slope, 0.0)
    for i in range(len(work.cholesky_slope)):
        for j in range(i + 1):
            s, t, slope = i // strata, j // strata, work.cholesky_slope[i, j]
            work.strata_slope[i % strata, j % strata] += slope * work.of_periods[level, s, t]
            gap, rise = times[t] - times[t - 1], times[s] - times[t]
            if t:
                rise -= gap / np.expm1(-2.0 * decay * gap)
            in_decay += slope * state.up.cholesky[level, i, j] * rise
    if len(times) > 1:
        gradient[first_coordinate(model, state, level + 1) - 1] = -np.expm1(decay) * in_decay


@kernel
def add_persistence_prior(model: Model, state: State, level: int) -> float:
    """Return the log density of a uniform persistence's logit, and add to its gradient."""
    if len(model.prior.times) == 1:
        return 0.0
    at, decay = first_coordinate(model, state, level + 1) - 1, log_persistence(model, state, level)
    state.spread.gradient[at] += 1.0 - 2.0 * np.exp(decay)
    return 2.0 * decay - state.spread.position[at]
