"""Solve the estimating equations under many sets of patients' weights at once.

A pass over the rows is two matrix products for the whole batch. Each draw starts from the one-step
linearisation and takes Broyden steps from the unweighted information, which is inverted once.
Single precision brings it close at half the cost, and only a pass in double precision can accept
it. The few draws that this leaves unsolved, as with a rare category, go to Newton's method.
"""

from dataclasses import replace

import numpy as np

from bayesprov.arrays import Floats, Integers
from bayesprov.compiling.kernel import kernel
from bayesprov.errors import NoSolutionError
from bayesprov.readmission.estimating_equations import Equations
from bayesprov.readmission.stays import patient_blocks
from bayesprov.readmission.working_correlation import REMEDY

# Distances are in model-based standard errors, over all the coefficients together.
TOLERANCE = 1e-4  # of the last step, which is then taken
_CLOSE = 5e-4
_MOST_BROYDEN_STEPS = 25
_BLOCK_ROWS = 2048  # a block's linear predictors stay in the processor's cache


class WeightedSolver:
    """Solves the equations near their own solution."""

    def __init__(self, equations: Equations, solution: Floats) -> None:
        self._equations, self._solution = equations, solution
        root = np.linalg.cholesky(replace(equations, correlation=0.0).information(solution))
        self._to_coefficients = np.linalg.inv(root)
        self._to_step = np.linalg.solve(equations.information(solution).T, root)
        self._first_steps = equations.patient_scores(solution) @ self._to_step
        self._blocks = patient_blocks(equations.starts, _BLOCK_ROWS)
        # With these signs, exp(-row @ coefficients / 2) is the size of the Pearson residual.
        sign = 2 * equations.outcome - 1
        exact = (equations.matrix * sign[:, None], sign, equations.pooling)
        self._arrays = {
            kind: [array.astype(kind, copy=False) for array in exact] for kind in ("f4", "f8")
        }

    def solve(self, weights: Floats) -> Floats:
        """Return the solution for each column of weights, which is patients by draws."""
        weights = np.multiply(weights, self._equations.weights[:, None], order="C")
        with np.errstate(all="ignore"):
            solutions = self._broyden(weights)
        for draw in np.flatnonzero(np.isnan(solutions[:, 0])):
            own = replace(self._equations, weights=weights[:, draw].copy())
            solutions[draw], solved = own.newton(self._solution)
            if not solved:
                cause = f"The working correlation, {own.correlation:.3g}, is too strong. {REMEDY}"
                raise NoSolutionError(
                    "The estimating equations have no solution for some bootstrap draws. "
                    + (cause if own.correlation else "Merge rare categories, or use fewer terms.")
                )
        return solutions

    def _broyden(self, weights: Floats) -> Floats:
        """Return the solutions, with NaN for the draws that did not settle."""
        solutions = np.full((weights.shape[1], len(self._solution)), np.nan)
        active, rough = np.arange(len(solutions)), weights.astype("f4")
        steps, exact = (weights.T @ self._first_steps)[None], False
        for _ in range(_MOST_BROYDEN_STEPS):
            coefficients = self._solution + steps.sum(axis=0) @ self._to_coefficients
            plain = self._totals(coefficients, weights if exact else rough) @ self._to_step
            step = _broyden_step(plain, steps)
            size = np.maximum(np.linalg.norm(plain, axis=1), np.linalg.norm(step, axis=1))
            done = exact & (size < TOLERANCE)
            solutions[active[done]] = coefficients[done] + step[done] @ self._to_coefficients
            going = np.isfinite(size) & ~done
            if not going.any():
                break
            steps = np.concatenate([steps, step[None]])
            exact = exact or bool(np.median(size[going]) < _CLOSE)
            if not going.all():
                active, steps = active[going], steps[:, going]
                weights, rough = (np.compress(going, w, axis=1) for w in (weights, rough))
        return solutions

    def _totals(self, coefficients: Floats, weights: Floats) -> Floats:
        """Return each draw's equations at its own coefficients, in the weights' precision."""
        signed, sign, pooling = self._arrays[weights.dtype.str[1:]]
        columns = np.array(-coefficients.T / 2, weights.dtype, order="C")
        starts, totals = self._equations.starts, np.zeros(columns.shape)
        shared = np.empty(len(coefficients), weights.dtype)
        for block in self._blocks:
            rows = signed[starts[block.start] : starts[block.stop]]
            values = rows @ columns
            np.exp(values, out=values)
            _score_rows(values, sign, starts, pooling, weights, block.start, block.stop, shared)
            totals += rows.T @ values
        return totals.T


def _broyden_step(plain: Floats, steps: Floats) -> Floats:
    """Apply Broyden's inverse Jacobian, which is a product of rank-one terms in the past steps."""
    squares, step = np.vecdot(steps, steps), plain.copy()
    for earlier, later, square in zip(steps, steps[1:], squares, strict=False):
        step += later * (np.vecdot(earlier, step) / square)[:, None]
    return step / (1 - np.vecdot(steps[-1], step) / squares[-1])[:, None]


@kernel
def _score_rows(
    values: Floats,
    sign: Floats,
    starts: Integers,
    pooling: Floats,
    weights: Floats,
    first: int,
    last: int,
    shared: Floats,
) -> None:
    """Replace the sizes h of some patients' Pearson residuals by their weighted, signed scores.

    The outcome's SD is h / (1 + h^2).
    """
    draws, base = values.shape[1], starts[first]
    for patient in range(first, last):
        for draw in range(draws):
            shared[draw] = 0
        for row in range(starts[patient], starts[patient + 1]):
            share = sign[row] * pooling[patient]
            for draw in range(draws):
                shared[draw] += share * values[row - base, draw]
        for row in range(starts[patient], starts[patient + 1]):
            own = sign[row]
            for draw in range(draws):
                h = values[row - base, draw]
                score = (h - own * shared[draw]) * h / (np.float32(1) + h * h)
                values[row - base, draw] = weights[patient, draw] * score
