"""Generalised estimating equations for a binary outcome, with an exchangeable working correlation.

With mu = expit(x'b), s = sqrt(mu (1 - mu)) and Pearson residuals e = (y - mu) / s, a patient with
n stays contributes

    a * sum_j x_j s_j (e_j - c * sum_k e_k),    c = rho / (1 + (n - 1) rho),

which is D' inv(V) (y - mu) up to a constant, by the Sherman-Morrison inverse of the working
correlation. The weight a is 1, or 1 / n for cluster-weighted equations.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from bayesprov.arrays import Floats, Integers
from bayesprov.errors import NoSolutionError
from bayesprov.messages import listed

_MOST_STEPS = 60
_SETTLED = 1e-7  # the largest change in a log odds at the last Newton step
_BOLDEST_STEP = 4.0  # in a log odds, beyond its own size
_ALIASED = 1e-10  # the share of a column's variance that earlier columns leave unexplained


class InestimableError(NoSolutionError):
    """The fault lies with these terms, whatever the working correlation."""

    def __init__(self, message: str, terms: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.terms = terms


@dataclass(frozen=True, eq=False)
class Equations:
    """Rows sorted by patient, with a column of ones and then the standardised covariates."""

    matrix: Floats
    outcome: Floats
    starts: Integers  # each patient's first row, and then the number of rows
    weights: Floats  # by patient
    terms: tuple[str, ...]
    centres: Floats
    scales: Floats
    correlation: float = 0.0

    @classmethod
    def of(
        cls,
        covariates: Floats,
        terms: tuple[str, ...],
        outcome: Floats,
        patient: Integers,
        cluster_weighted: bool,
    ) -> Self:
        """Arrange rows that come in any order. Patients are numbered from 0, with no gaps."""
        order, sizes = np.argsort(patient, kind="stable"), np.bincount(patient)
        centres, scales = covariates.mean(axis=0), covariates.std(axis=0)
        scales[np.ptp(covariates, axis=0) == 0] = np.inf
        matrix = np.ones((len(order), len(terms) + 1))
        matrix[:, 1:] = covariates[order]
        matrix[:, 1:] -= centres
        matrix[:, 1:] /= scales
        weights = 1 / sizes if cluster_weighted else np.ones(len(sizes))
        starts = np.concatenate([[0], np.cumsum(sizes)])
        return cls(matrix, outcome[order].astype(float), starts, weights, terms, centres, scales)

    def on_columns(self, columns: Integers) -> Self:
        """Return the equations with only these covariates."""
        return replace(
            self,
            matrix=np.take(self.matrix, np.concatenate([[0], columns + 1]), axis=1),
            terms=tuple(self.terms[column] for column in columns),
            centres=self.centres[columns],
            scales=self.scales[columns],
        )

    @cached_property
    def sizes(self) -> Integers:
        return np.diff(self.starts)

    @cached_property
    def pooling(self) -> Floats:
        """Each patient's c."""
        return self.correlation / (1 + (self.sizes - 1) * self.correlation)

    @property
    def to_user_units(self) -> Floats:
        """The matrix that takes coefficients to the intercept and slopes in the user's units."""
        transform = np.diag(np.concatenate([[1.0], 1 / self.scales]))
        transform[0, 1:] = -self.centres / self.scales
        return transform

    def by_patient(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts[:-1])

    def _by_row(self, values: Floats) -> Floats:
        return np.repeat(values, self.sizes)

    def _weighted_rows_by_patient(self, values: Floats) -> Floats:
        return csr_array((values, np.arange(len(values)), self.starts)) @ self.matrix

    def pearson_residuals(self, predictor: Floats) -> Floats:
        sign = 2 * self.outcome - 1
        return sign * np.exp(-sign * predictor / 2)

    def _row_scores(self, predictor: Floats) -> Floats:
        scores = self.outcome - expit(predictor)
        if self.correlation:
            shared = self.pooling * self.by_patient(self.pearson_residuals(predictor))
            scores -= self._by_row(shared) / (2 * np.cosh(predictor / 2))
        return scores

    def total(self, coefficients: Floats) -> Floats:
        """Return the equations' value."""
        scores = self._row_scores(self.matrix @ coefficients)
        return (self._by_row(self.weights) * scores) @ self.matrix

    def patient_scores(self, coefficients: Floats) -> Floats:
        """Return each patient's contribution, before weighting."""
        return self._weighted_rows_by_patient(self._row_scores(self.matrix @ coefficients))

    def information(self, coefficients: Floats, expected: bool = False) -> Floats:
        """Return minus the equations' derivative, or its expectation under the model."""
        predictor = self.matrix @ coefficients
        sd = 1 / (2 * np.cosh(predictor / 2))
        curvature, between = sd**2, np.zeros(())
        if self.correlation:
            residuals = self.pearson_residuals(predictor)
            if not expected:
                shared = self._by_row(self.pooling * self.by_patient(residuals))
                curvature -= shared * sd * np.tanh(predictor / 2) / 2
            left = self._weighted_rows_by_patient(sd * self._by_row(self.weights * self.pooling))
            between = left.T @ self._weighted_rows_by_patient(
                sd if expected else abs(residuals) / 2
            )
        return (self.matrix.T * (self._by_row(self.weights) * curvature)) @ self.matrix - between

    def robust_covariance(self, coefficients: Floats) -> Floats:
        """Return Liang and Zeger's sandwich, with patients as the independent units."""
        scores = self.patient_scores(coefficients) * self.weights[:, None]
        bread = np.linalg.inv(self.information(coefficients, expected=True))
        return bread @ (scores.T @ scores) @ bread

    def model_covariance(self, coefficients: Floats) -> Floats:
        """Return the covariance if the working correlation were the true one."""
        filling = replace(self, weights=self.weights**2).information(coefficients, expected=True)
        bread = np.linalg.inv(self.information(coefficients, expected=True))
        return (1 - self.correlation) * bread @ filling @ bread

    def aliased(self) -> list[int]:
        """Return the covariates that are constant, or a combination of earlier ones."""
        unexplained = self.matrix[:, 1:].T @ self.matrix[:, 1:] / len(self.matrix)
        found = []
        for column in range(len(unexplained)):
            if (pivot := unexplained[column, column]) < _ALIASED:
                found.append(column)
            else:
                unexplained -= np.outer(unexplained[column], unexplained[column] / pivot)
        return found

    def solve_independence(self) -> Floats:
        """Solve with no working correlation. Refuse where no one finite solution exists."""
        if aliased := tuple(self.terms[column] for column in self.aliased()):
            raise InestimableError(
                "The estimating equations have no single solution, because these terms are "
                f"constant or a combination of others: {listed(aliased, 10)}. Leave them out.",
                aliased,
            )
        start = np.zeros(self.matrix.shape[1])
        start[0] = np.log((self.outcome.sum() + 0.5) / ((1 - self.outcome).sum() + 0.5))
        coefficients, solved = replace(self, correlation=0.0).newton(start)
        if not solved:
            runaway = tuple(self.terms[column] for column in self._separating(coefficients))
            raise InestimableError(
                "The estimating equations have no solution, because of separation: some outcomes "
                f"are predicted perfectly by {listed(runaway, 10)}, as when a category has no "
                "events. Merge or leave out those terms, or use a method that has a prior "
                "('first', 'all' or 'hierarchical').",
                runaway,
            )
        return coefficients

    def _separating(self, reached: Floats) -> list[int]:
        """Return the covariates that part the outcomes alone, else those that ran off together."""
        events, others = self.matrix[self.outcome == 1, 1:], self.matrix[self.outcome == 0, 1:]
        alone = (events.min(0) >= others.max(0)) | (events.max(0) <= others.min(0))
        moved = abs(reached[1:]) * np.ptp(self.matrix[:, 1:], axis=0)
        return np.flatnonzero(alone if alone.any() else moved >= 0.3 * moved.max()).tolist()

    def newton(self, start: Floats) -> tuple[Floats, bool]:
        """Return where damped Newton steps end, and whether that is a solution.

        Steps are judged by the log odds that they move. Under separation the equations' value
        vanishes while those steps never shrink, so it cannot pass for convergence.
        """
        coefficients, sign = start, 2 * self.outcome - 1
        with np.errstate(all="ignore"):
            value = self.total(coefficients)
            for _ in range(_MOST_STEPS):
                try:
                    inverse = np.linalg.inv(self.information(coefficients))
                except np.linalg.LinAlgError:
                    break
                step = inverse @ value
                change = self.matrix @ step
                if (largest := abs(change).max()) < _SETTLED:
                    return coefficients + step, True
                if not (sign * change).min() < -1e-8 * largest:
                    break  # every row gains along this step, without end; or it is not a number
                room = _BOLDEST_STEP + abs(self.matrix @ coefficients)
                for length in min(1, 1 / (abs(change) / room).max()) / 2.0 ** np.arange(12):
                    value = self.total(coefficients + length * step)
                    if np.linalg.norm(inverse @ value) < np.linalg.norm(step):
                        break
                else:
                    break
                coefficients = coefficients + length * step
        return coefficients, False
