"""Solve the estimating equations together with their working correlation."""

from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.optimize import brentq

from bayesprov.arrays import Floats
from bayesprov.errors import NoSolutionError
from bayesprov.readmission.estimating_equations import Equations

type Correlation = Literal["independence", "exchangeable"] | float

REMEDY = "Use correlation='independence', or a small fixed value such as 0.05."
_SHORTEST_MOVE, _LONGEST_MOVE = 0.005, 0.05


def solve(equations: Equations, correlation: Correlation) -> tuple[Equations, Floats]:
    """Return the equations at their working correlation, and their solution."""
    path = _Path(equations)
    if correlation == "exchangeable":
        path.move_to(_self_consistent(path))
    elif correlation != "independence":
        if correlation <= lowest_correlation(equations):
            raise NoSolutionError(
                f"With up to {equations.sizes.max()} stays a patient, a working correlation must "
                f"exceed {lowest_correlation(equations):.3g}, which {correlation:g} does not."
            )
        for value in np.linspace(0, correlation, int(abs(correlation) / _LONGEST_MOVE) + 2)[1:]:
            path.move_to(value)
    return path.equations, path.coefficients


def lowest_correlation(equations: Equations) -> float:
    """Return the value at which the largest patient's working correlation matrix is singular."""
    return -1 / max(int(equations.sizes.max()) - 1, 1)


def moment_estimate(equations: Equations, coefficients: Floats) -> float:
    """Return the mean product of a patient's Pearson residuals over their mean square.

    Both means lose a degree of freedom for each coefficient. A pair's weight is the product of its
    two rows', as in geepack, so that under cluster weights no patient's many pairs dominate.
    """
    sizes, weights, fitted = equations.sizes, equations.weights, len(coefficients)
    residuals = equations.pearson_residuals(equations.matrix @ coefficients)
    squares, pairs = equations.by_patient(residuals**2), sizes * (sizes - 1) / 2
    if pairs.sum() <= fitted:
        raise NoSolutionError(
            f"{pairs.sum():.0f} pairs of stays by the same patient are too few to estimate an "
            f"exchangeable correlation. {REMEDY}"
        )
    products = (equations.by_patient(residuals) ** 2 - squares) / 2
    mean_square = weights @ squares / (weights @ sizes * (1 - fitted / sizes.sum()))
    mean_product = weights**2 @ products / (weights**2 @ pairs * (1 - fitted / pairs.sum()))
    return float(mean_product / mean_square)


class _Path:
    """The solution as the working correlation moves away from 0, each started from the last."""

    def __init__(self, equations: Equations) -> None:
        self.equations = replace(equations, correlation=0.0)
        self.coefficients = equations.solve_independence()

    def move_to(self, correlation: float) -> None:
        if correlation == self.equations.correlation:
            return
        self.equations = replace(self.equations, correlation=float(correlation))
        self.coefficients, solved = self.equations.newton(self.coefficients)
        if not solved:
            raise NoSolutionError(
                "The estimating equations have no solution once the exchangeable working "
                f"correlation reaches {correlation:.3g}. {REMEDY}"
            )

    def excess_at(self, correlation: float) -> float:
        self.move_to(correlation)
        return moment_estimate(self.equations, self.coefficients) - correlation


def _self_consistent(path: _Path) -> float:
    """Follow the moment estimate from 0 to the first correlation that reproduces itself."""
    lowest, highest = 0.99 * lowest_correlation(path.equations), 0.99
    here, excess = 0.0, path.excess_at(0.0)
    while lowest < here < highest:
        move = np.copysign(np.clip(1.5 * abs(excess), _SHORTEST_MOVE, _LONGEST_MOVE), excess)
        there = float(np.clip(here + move, lowest, highest))
        try:
            excess_there = path.excess_at(there)
        except NoSolutionError:
            break
        if excess * excess_there <= 0:
            return float(brentq(path.excess_at, here, there, xtol=1e-9))
        here, excess = there, excess_there
    raise NoSolutionError(
        "The exchangeable estimating equations have no solution: at each working correlation from "
        f"0 to {here:.3g}, beyond which they break down, the residuals' correlation "
        f"came out {'higher' if excess > 0 else 'lower'} still. {REMEDY}"
    )
