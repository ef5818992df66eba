"""Move the parameters that all cells share: the covariates' coefficients, and any dispersion."""

from numpy.random import Generator

from bayesprov.compiling.kernel import kernel
from bayesprov.compiling.vectors import add_scaled, copy, dot, fill, summed
from bayesprov.sampling.grid.kernels.cells import copy_cells
from bayesprov.sampling.grid.kernels.regressors import add_projection, set_deviations
from bayesprov.sampling.grid.kernels.series import stiffen
from bayesprov.sampling.grid.kernels.state import Grid, State
from bayesprov.sampling.kernels.covariates import add_dots, add_rows
from bayesprov.sampling.kernels.dispersion import dispersion_density, shape_of
from bayesprov.sampling.kernels.leapfrog import QUARTER_TURN, drift, kick, kinetic_energy, launch
from bayesprov.sampling.kernels.likelihood import sum_cells
from bayesprov.sampling.kernels.metropolis import decide, propose_number, track_number, tune


@kernel
def _pass_over_data(grid: Grid, state: State, covariates_moved: bool) -> float:
    shared, shape = state.shared, shape_of(state.shared.log_dispersion[0])
    moved = shared.covariates.position[: len(shared.fall) if covariates_moved else 0]
    sum_cells(
        grid.data, shared.fixed, shared.total, shape, 0, covariates_moved, moved, shared.exact
    )
    return summed(shared.exact.value)


@kernel
def _prior_density(grid: Grid, state: State) -> float:
    """Return the log prior of the deviations and the indicators' coefficients.

    Write its slopes in those coefficients, and add its slopes in the totals to the likelihood's.
    """
    prior, shared, size = grid.prior, state.shared, len(state.precision)
    mixed, pull = state.series.solved, state.series.pull
    for i in range(state.coefficients.size):
        shared.flat_coefficient_slope[i] = -prior.precision.flat[i] * shared.coefficients[i]
    density = 0.5 * dot(shared.flat_coefficient_slope, shared.coefficients)
    copy(shared.total_slope, state.cells.slope)
    for tile, columns in enumerate(state.columns):
        for k in range(size):
            fill(mixed, 0.0)
            for m in range(size):
                add_scaled(mixed, state.precision[k, m], columns[m])
            stiffen(state.drift, mixed, pull)
            density -= 0.5 * dot(pull, columns[k])
            add_scaled(shared.total_slope[k, tile], -1.0, pull)
            add_projection(columns[size:], pull, shared.coefficient_slope[k])
    return density


@kernel
def remember_start(state: State) -> None:
    shared = state.shared
    copy(shared.covariates.start, shared.covariates.position)
    copy(shared.old_coefficients, shared.coefficients)
    copy(state.proposed.total, state.cells.total)


@kernel
def covariate_density(grid: Grid, state: State) -> float:
    """Return the log density of the covariates' coefficients, and write its gradient.

    The totals and the intercepts follow from the start in fixed proportions, at a Jacobian of 1.
    """
    shared, prior = state.shared, grid.prior
    position, gradient = shared.covariates.position, shared.covariates.gradient
    copy(shared.fall, shared.covariates.start)
    add_scaled(shared.fall, -1.0, position)
    copy(state.cells.total, state.proposed.total)
    add_rows(shared.total, 1.0, shared.fall, grid.total_response, 0)
    copy(shared.coefficients, shared.old_coefficients)
    add_rows(shared.coefficients, 1.0, shared.fall, grid.coefficient_response, 0)
    for k in range(len(state.precision)):
        set_deviations(state, k)
    density = _pass_over_data(grid, state, True) + _prior_density(grid, state)
    for i in range(len(position)):
        distance = position[i] - prior.covariate_mean[i]
        gradient[i] = shared.exact.score[i] - prior.covariate_precision[i] * distance
        density -= 0.5 * prior.covariate_precision[i] * distance * distance
    add_dots(gradient, -1.0, grid.total_response, 0, shared.flat_total_slope)
    add_dots(gradient, -1.0, grid.coefficient_response, 0, shared.flat_coefficient_slope)
    return density


@kernel
def move_covariates(grid: Grid, state: State, rate: float, rng: Generator) -> None:
    particle, move = state.shared.covariates, state.moves.covariates
    remember_start(state)
    density = covariate_density(grid, state)
    angle, steps = launch(particle, move.step, QUARTER_TURN, rng)
    log_ratio = kinetic_energy(particle) - density
    for _ in range(steps):
        kick(particle, particle.gradient, angle)
        drift(particle, angle)
        density = covariate_density(grid, state)
        kick(particle, particle.gradient, angle)
    log_ratio += density - kinetic_energy(particle)
    tune(move, log_ratio, rate)
    if not decide(move, log_ratio, rng):
        copy(particle.position, particle.start)
        covariate_density(grid, state)
    add_rows(state.shared.location, 1.0, state.shared.fall, grid.location_response, 0)


@kernel
def move_dispersion(grid: Grid, state: State, rate: float, rng: Generator) -> None:
    """Move its log with the totals held. A residual SD rescales the stand-ins, which stay exact."""
    move, log_dispersion = state.moves.dispersion, state.shared.log_dispersion
    old = log_dispersion[0]
    new, log_ratio = propose_number(move, old, rng)
    log_ratio -= summed(state.cells.log_likelihood) + dispersion_density(grid.dispersion, old)
    copy_cells(state.proposed, state.cells)
    log_dispersion[0] = new
    log_ratio += _pass_over_data(grid, state, False) + dispersion_density(grid.dispersion, new)
    if not decide(move, log_ratio, rng):
        log_dispersion[0] = old
        copy_cells(state.cells, state.proposed)
    elif grid.dispersion.has_residual_sd:
        add_scaled(grid.precision, shape_of(new - old) - 1.0, grid.precision)
    track_number(move, log_dispersion[0], rate)
