"""The numerical functions that a formula may call.

Some learn from the training data. What they learn is a dictionary of plain numbers, which is all
that they need to treat new data in the same way.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bayesprov.arrays import Floats

MAX_DEGREE = 10
MAX_DF = 50

ELEMENTWISE: dict[str, Callable[[Floats], Floats]] = {
    "I": lambda x: x,
    "abs": np.abs,
    "exp": np.exp,
    "floor": np.floor,
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "log2": np.log2,
    "logit": lambda p: np.log(p) - np.log1p(-p),
    "sqrt": np.sqrt,
}


class Learner(NamedTuple):
    """A transform in two steps: `apply(x, **learn(x, *options))`."""

    learn: Callable[..., dict[str, Any]]
    apply: Callable[..., Floats]
    gives_basis: bool = False  # several columns, which nothing else can take as an argument


def _learn_center(x: Floats) -> dict[str, Any]:
    return {"mean": float(x.mean()), "sd": 1.0}


def _learn_scale(x: Floats) -> dict[str, Any]:
    return {"mean": float(x.mean()), "sd": float(x.std(ddof=1)) if np.ptp(x) else 1.0}


def _standardised(x: Floats, mean: float, sd: float) -> Floats:
    return (x - mean) / sd


def _learn_poly(x: Floats, degree: int = 1, raw: bool = False) -> dict[str, Any]:
    from formulaic.transforms import poly

    _check_whole("degree", degree, 1, MAX_DEGREE)
    if len(np.unique(x)) <= degree:
        raise ValueError(f"degree {degree} needs more than {degree} distinct values")
    if raw:
        return {"degree": degree}
    state: dict[str, dict[int, float]] = {}
    poly(x, degree, _state=state)
    recurrence = {name: [float(by[k]) for k in sorted(by)] for name, by in state.items()}
    return {"degree": degree, **recurrence}


def _poly(x: Floats, degree: int, **recurrence: list[float]) -> Floats:
    from formulaic.transforms import poly

    _check_whole("degree", degree, 1, MAX_DEGREE)
    return np.asarray(poly(x, degree, raw=not recurrence, _state=recurrence))


def _learn_b_spline(
    x: Floats, df: int | None = None, knots: list[float] | None = None, degree: int = 3
) -> dict[str, Any]:
    _check_whole("degree", degree, 1, MAX_DEGREE)
    df = degree if df is None and knots is None else df
    return {"knots": _knots(x, df, knots, df_without_knots=degree), "degree": degree}


def _b_spline(x: Floats, knots: list[float], degree: int) -> Floats:
    from scipy.interpolate import BSpline

    _check_whole("degree", degree, 1, MAX_DEGREE)
    # A cubic runs wild outside the data, so new values are held at the boundary.
    inside = np.clip(x, knots[0], knots[-1])
    basis = BSpline.design_matrix(inside, np.pad(knots, degree, mode="edge"), degree)
    return basis.toarray()[:, 1:]


def _learn_natural_spline(
    x: Floats, df: int | None = None, knots: list[float] | None = None
) -> dict[str, Any]:
    return {"knots": _knots(x, df, knots, df_without_knots=1)}


def _natural_spline(x: Floats, knots: list[float]) -> Floats:
    from scipy.interpolate import CubicSpline

    # Column k is 1 at knot k and 0 at the others. The first is left to the intercept.
    basis = CubicSpline(knots, np.eye(len(knots))[:, 1:], bc_type="natural")
    inside = np.clip(x, knots[0], knots[-1])
    return basis(inside) + (x - inside)[:, None] * basis(inside, 1)


def _knots(
    x: Floats, df: int | None, inner: list[float] | None, df_without_knots: int
) -> list[float]:
    """Return boundary and inner knots, rounded so that a saved fit holds no patient's value."""
    if (df is None) == (inner is None):
        raise ValueError("give either df= or knots=")
    if np.ptp(x) == 0:
        raise ValueError("the values are all the same")
    step = 10.0 ** (np.floor(np.log10(np.ptp(x))) - 1)
    lower, upper = np.floor(x.min() / step) * step, np.ceil(x.max() / step) * step
    if df is not None:
        _check_whole("df", df, df_without_knots, MAX_DF)
        quantiles = np.quantile(x, np.linspace(0, 1, df - df_without_knots + 2))
        digits = 2 - int(np.floor(np.log10(np.diff(np.unique(quantiles)).min())))
        inner = [knot for knot in quantiles[1:-1].round(digits) if x.min() < knot < x.max()]
    elif not all(lower < knot < upper for knot in np.atleast_1d(inner or [])):
        raise ValueError(f"the knots must lie between {lower:g} and {upper:g}")
    return np.unique(np.r_[lower, inner, upper]).tolist()


def _check_whole(name: str, value: Any, least: int, most: int) -> None:
    if not isinstance(value, int) or not least <= value <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most}")


LEARNERS = {
    "bs": Learner(_learn_b_spline, _b_spline, gives_basis=True),
    "center": Learner(_learn_center, _standardised),
    "cr": Learner(_learn_natural_spline, _natural_spline, gives_basis=True),
    "ns": Learner(_learn_natural_spline, _natural_spline, gives_basis=True),
    "poly": Learner(_learn_poly, _poly, gives_basis=True),
    "scale": Learner(_learn_scale, _standardised),
}
