"""The priors that users state."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesprov.columns.lookup import positions_of
from bayesprov.errors import DataError

type Distribution = Any  # a scale, or a PyMC distribution such as `pm.Exponential.dist(1)`


def require_positive(name: str, value: object) -> None:
    if isinstance(value, bool) or not (
        isinstance(value, numbers.Real) and 0 < float(value) < np.inf
    ):
        raise DataError(f"{name} must be a positive number, not {value!r}.")


@dataclass(frozen=True)
class UniformMargins:
    """The default prior on correlations: each is uniform on (-1, 1), for any number of strata.

    It is the correlation matrix of an inverse Wishart with one more degree of freedom than there
    are strata (Barnard, McCulloch and Meng 2000). For two strata it is ``LKJ(1)``.

    Examples
    --------
    >>> bp.Priors(covariance={"hospital": bp.UniformMargins(), "doctor": bp.LKJ(2)}).covariance
    {'hospital': UniformMargins(), 'doctor': LKJ(eta=2)}
    """


@dataclass(frozen=True)
class LKJ:
    """A prior on correlations with density proportional to ``det(C) ** (eta - 1)``.

    With three or more strata even ``eta=1`` pulls each correlation towards zero.

    Parameters
    ----------
    eta
        A positive number. The larger it is, the nearer to zero the correlations are held.

    Examples
    --------
    >>> bp.Priors(covariance=bp.LKJ(2)).covariance
    LKJ(eta=2)
    """

    eta: float = 1.0

    def __post_init__(self) -> None:
        require_positive("LKJ's eta", self.eta)


@dataclass(frozen=True, eq=False)
class Wishart:
    """A Wishart prior on the precision matrix, as BUGS writes it: ``dwish(R, df)``.

    It sets the SDs as well as the correlations. The mean precision is ``df * inv(R)``. For one
    stratum, a Gamma(a, b) precision is ``Wishart(2 * a, 2 * b)``.

    Parameters
    ----------
    df
        Degrees of freedom, above the number of strata less one. None means the number of strata.
    R
        The inverse scale: a matrix in the order of the fit's strata, a number for that multiple
        of the identity, or a tuple of two numbers for the diagonal and for all other entries. A
        DataFrame's rows and columns are matched to the strata by label.

    Examples
    --------
    >>> bp.Wishart(None, (0.01, 0.005)).sized(["falls", "ulcers"]).R.tolist()
    [[0.01, 0.005], [0.005, 0.01]]
    """

    df: float | None
    R: ArrayLike

    def __post_init__(self) -> None:
        if self.df is not None:
            require_positive("Wishart's df", self.df)
        try:
            entries = np.array(self.R, float)
        except (TypeError, ValueError):
            raise DataError(f"Wishart's R must be a number or a matrix, not {self.R!r}.") from None
        entries.flags.writeable = False
        given = self.R
        if isinstance(given, pd.DataFrame) and not isinstance(given.columns, pd.RangeIndex):
            rows = given.columns if isinstance(given.index, pd.RangeIndex) else given.index
            if len(rows) == len(entries) and rows.is_unique and given.columns.is_unique:
                object.__setattr__(self, "R", pd.DataFrame(entries, rows, given.columns))
                return
        object.__setattr__(self, "R", entries)

    def sized(self, labels: Sequence[Any]) -> "Wishart":
        """Return this prior with its df and its whole matrix, checked for these strata."""
        strata = len(labels)
        matrix, identity = np.asarray(self.R), np.eye(strata)
        if matrix.ndim == 0:
            matrix = matrix * identity
        elif matrix.shape == (2,):
            matrix = np.where(identity, matrix[0], matrix[1])
        if matrix.shape != (strata, strata):
            raise DataError(f"Wishart's R has shape {matrix.shape}, but there are {strata} strata.")
        if isinstance(self.R, pd.DataFrame):
            places = (positions_of(labels, axis, "label in Wishart's R") for axis in self.R.axes)
            matrix = matrix[np.ix_(*places)]
        symmetric = np.isfinite(matrix).all() and np.allclose(matrix, matrix.T, atol=0)
        if not symmetric or np.linalg.eigvalsh(matrix)[0] <= 0:
            raise DataError("Wishart's R must be symmetric and positive definite.")
        df = strata if self.df is None else self.df
        if df <= strata - 1:
            raise DataError(f"Wishart's df must exceed {strata - 1} for {strata} strata, not {df}.")
        return Wishart(df, matrix)


type Covariance = UniformMargins | LKJ | Wishart


@dataclass(frozen=True, eq=False)
class Priors:
    """Changes to the default priors.

    The defaults are Normal(0, 2.5) intercepts, Normal(0, 1) coefficients, HalfNormal(1) SDs and
    uniform margins. A rare flag's coefficient has a prior SD of at most 2.5 from 0 to 1. Under the
    identity link all of them scale with the outcome's SD. Except for a binomial, the intercepts
    centre on the overall outcome. A number replaces the default's scale, in the outcome's units. A
    PyMC distribution replaces the default. Any but a Normal (a HalfNormal for SDs) runs on NUTS.

    Parameters
    ----------
    intercept
        For each stratum's intercept at the covariates' means.
    coefficient
        For the effect of one SD of a covariate. A dict gives normal priors by term.
    sd
        For the effects' SDs. A dict gives them by level.
    covariance
        `UniformMargins`, `LKJ` or `Wishart`. A dict gives them by level.

    Examples
    --------
    >>> bp.Priors(sd={"doctor": 0.5}, covariance=bp.LKJ(2)).covariance
    LKJ(eta=2)
    """

    intercept: Distribution = None
    coefficient: Distribution | Mapping[str, Distribution] = None
    sd: Distribution | Mapping[str, Distribution] = None
    covariance: Covariance | Mapping[str, Covariance] | None = None

    def __post_init__(self) -> None:
        for name in ("coefficient", "sd", "covariance"):
            if isinstance(value := getattr(self, name), Mapping):
                object.__setattr__(self, name, dict(value))

    @classmethod
    def shwartz(cls) -> "Priors":
        """Return the BUGS prior of Shwartz et al. (2012).

        The means have precision 0.0001. The precision matrix is Wishart with as many degrees of
        freedom as indicators, and R is 0.01 on the diagonal and 0.005 elsewhere.

        Examples
        --------
        >>> bp.Priors.shwartz().intercept
        100.0
        """
        return cls(intercept=100.0, covariance=Wishart(None, (0.01, 0.005)))
