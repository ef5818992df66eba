"""The posterior of the estimating equations: a Bayesian bootstrap over patients."""

from dataclasses import replace

import numpy as np
import xarray as xr

from bayesprov.arrays import Floats
from bayesprov.data.design import Design
from bayesprov.readmission.estimating_equations import Equations
from bayesprov.readmission.stays import facts_of
from bayesprov.readmission.weighted_solver import WeightedSolver
from bayesprov.readmission.working_correlation import solve
from bayesprov.results.about import About
from bayesprov.results.posterior import assemble
from bayesprov.sampling.convergence import Diagnosis
from bayesprov.sampling.draws import Draws, Request
from bayesprov.sampling.progress import progress_bar
from bayesprov.threads import on_threads, parts

_DEFAULT_DRAWS = 1000
_MOST_WEIGHTS = 8_000_000  # held by one thread


def bootstrap_posterior(
    equations: Equations, design: Design, about: About, request: Request
) -> tuple[xr.DataTree, About]:
    """Hold the working correlation at its estimate, and solve each draw's weighted equations."""
    equations, solution = solve(equations, facts_of(about).correlation)
    to_user_units = equations.to_user_units
    each = request.draws or -(-_DEFAULT_DRAWS // request.chains)
    count = request.chains * each
    draws = _bootstrap(equations, solution, count, request.seed, request.progress) @ to_user_units.T
    draws = draws.reshape(request.chains, each, -1)
    population: dict[str, Floats] = {"intercept": draws[..., :1]}
    if design.terms:
        population["coefficient"] = draws[..., 1:]
    # Independent draws have nothing to mix, and each counts in full.
    diagnosis = Diagnosis(1.0, count, count, dict.fromkeys(("ess_bulk", "ess_tail"), "every term"))
    covariance = to_user_units @ equations.robust_covariance(solution) @ to_user_units.T
    found = replace(
        facts_of(about),
        working_correlation=equations.correlation,
        solution=tuple((to_user_units @ solution).tolist()),
        robust_se=tuple(np.sqrt(np.diag(covariance)).tolist()),
    )
    about = replace(about, discharges=found).with_sampling("bootstrap", request.seed, diagnosis)
    return assemble(design, Draws(population, {}, 1, diagnosis), {}), about


def _bootstrap(
    equations: Equations, solution: Floats, draws: int, seed: int, progress: bool | None
) -> Floats:
    solver, patients = WeightedSolver(equations, solution), len(equations.weights)
    batches, finished = parts(draws, int(np.clip(_MOST_WEIGHTS // patients, 8, 128))), []

    def solve_batch(batch: slice) -> Floats:
        # Exponential weights are Dirichlet up to their sum, which does not move the solution.
        rng = np.random.default_rng([seed, batch.start])
        solutions = solver.solve(rng.standard_exponential((patients, batch.stop - batch.start)))
        finished.append(batch)
        report(f"Solving {draws:,} bootstrap draws", len(finished), len(batches))
        return solutions

    with progress_bar(progress) as report:
        return np.vstack(on_threads(solve_batch, batches))
