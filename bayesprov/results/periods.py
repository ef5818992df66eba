"""A fit of several periods is read one period at a time, through a view that has only that one."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.random import Generator

from bayesprov.arrays import Floats
from bayesprov.results.posterior import correlation_matrices

ALL = "all"


def per_period[T](method: Callable[..., T]) -> Callable[..., T]:
    """Give a fit's method the argument `period`, and run it on the view of that period.

    With ``period="all"`` its tables are stacked, and its arrays of draws joined.
    """

    @wraps(method)
    def at_period(fit: Any, *arguments: Any, period: Any = None, **options: Any) -> Any:
        if not (isinstance(period, str) and period == ALL and len(fit.periods)):
            return method(fit.at(period), *arguments, **options)
        results: list[Any] = [method(fit.at(each), *arguments, **options) for each in fit.periods]
        if isinstance(results[0], xr.DataArray | xr.Dataset):
            return xr.concat(results, fit.periods, coords="minimal", compat="override")
        stacked = pd.concat(results, keys=fit.periods, names=["period"])
        return stacked.reset_index("period").reset_index(drop=True)

    signature = inspect.signature(method)
    period = inspect.Parameter("period", inspect.Parameter.KEYWORD_ONLY, default=None)
    parameters = sorted([*signature.parameters.values(), period], key=lambda each: each.kind)
    vars(at_period)["__signature__"] = signature.replace(parameters=parameters)
    return at_period


def period_correlations(persistence: Floats, times: tuple[float, ...]) -> Floats:
    """Return draws by periods by periods."""
    return persistence[:, None, None] ** np.abs(np.subtract.outer(times, times))


def fresh_effects(sd: Floats, correlation: Floats, units: int, rng: Generator) -> Floats:
    """Return draws by units by strata of new effects, from draws of their SDs and correlations."""
    # Unlike a Cholesky factor, this root exists at a correlation of 1.
    variances, axes = np.linalg.eigh(correlation_matrices(correlation, sd.shape[1]))
    root = axes * np.sqrt(variances.clip(0))[:, None] * sd[..., None]
    noise = rng.standard_normal((len(sd), units, sd.shape[1]), np.float32)
    return noise @ root.mT.astype(np.float32)
