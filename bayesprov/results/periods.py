"""A fit of several periods is read one period at a time, through a view that has only that one."""

import inspect
from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.random import Generator

from bayesprov.arrays import Floats
from bayesprov.columns.lookup import positions_of
from bayesprov.errors import DataError
from bayesprov.results.fit import Fit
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


class PeriodViews(Fit):
    """A fit of several periods gives the latest, unless a table is asked for another `period`."""

    @property
    def whole(self) -> Self:
        """The fit of all periods, of which this may be a view."""
        return vars(self).get("_whole", self)

    @property
    def periods(self) -> pd.Index:
        """The labels of the periods, in order. Without ``period=`` in the model there are none."""
        labels = self.whole.idata["population"]["period"].to_numpy() if self.about.times else []
        return pd.Index(labels, name="period")

    @property
    def period_position(self) -> int | None:
        """Which of `periods` this is a view of, if it is one."""
        return vars(self).get("_period_position")

    def at(self, period: Any = None) -> Self:
        """Return a view of one period, informed by all, for any table, figure or report.

        Parameters
        ----------
        period
            One of `periods`, by default the latest.

        Returns
        -------
        ProviderFit or CompositeFit
            It shares its draws with this fit, and they have no axis of periods.

        Examples
        --------
        >>> counts, _ = bp.simulate.indicators(30, 1, years=2, seed=1)
        >>> roles = {"levels": "facility", "trials": "eligible", "period": "year"}
        >>> fit = bp.ProviderModel(counts, "events ~ 1", **roles).fit(seed=1)
        >>> fit.at(1).draws("effect_facility").shape[1:]
        (30, 1)
        """
        if period is None and (self.period_position is not None or not self.about.times):
            return self
        whole, position = self.whole, self._position_of(period)
        if position not in whole._views:
            whole._views[position] = whole._view(whole.idata.isel(period=position), position)
        return whole._views[position]

    def _position_of(self, period: Any) -> int:
        if not self.about.times:
            raise DataError("This fit has no periods. Name their column as period= in the model.")
        if isinstance(period, str) and period == ALL:
            raise DataError(f"This takes one period at a time, of {self.periods.tolist()}.")
        if period is None:
            return len(self.periods) - 1
        return int(positions_of([period], self.periods, "period")[0])

    @cached_property
    def _views(self) -> dict[int, Self]:
        return {}

    def _view(self, idata: Any, position: int, **state: Any) -> Self:
        view = object.__new__(type(self))
        vars(view).update(_whole=self, _period_position=position, **state)
        type(self).__init__(view, idata, self.about, self.model)
        return view

    @wraps(Fit.save)
    def save(self, *arguments: Any, **options: Any) -> None:
        Fit.save(self.whole, *arguments, **options)

    def _check_period(self, period: Any) -> None:
        if period is not None:
            self._position_of(None if isinstance(period, str) and period == ALL else period)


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
