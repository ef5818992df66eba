"""Leave one row out, by ArviZ's Pareto smoothed importance sampling, a block of rows at a time."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from arviz_stats.utils import ELPDDataLOO, ELPDDataLOOSubsample

from bayesprov.data.design import Floats, Integers
from bayesprov.errors import DataError
from bayesprov.results.row_blocks import Rows
from bayesprov.results.row_likelihood import by_row, log_likelihood

_FEWEST_DRAWS = 100
_SCOPE = "\nOne row is left out at a time. This says nothing about new providers."


@dataclass(kw_only=True, repr=False)
class RowLOO(ELPDDataLOO):
    def __str__(self) -> str:
        return super().__str__() + _SCOPE


@dataclass(kw_only=True, repr=False)
class SubsampledRowLOO(ELPDDataLOOSubsample):
    def __str__(self) -> str:
        return super().__str__() + _SCOPE


def leave_rows_out(rows: Rows, max_rows: int) -> Any:
    """Return ArviZ's result. Past `max_rows`, smooth a sample and correct the rest by it."""
    informative, draws = np.flatnonzero(rows.trials > 0), rows.hierarchy.draws
    count = len(informative)
    if draws < _FEWEST_DRAWS:
        raise DataError(f"LOO needs at least {_FEWEST_DRAWS} draws, not {draws}. Fit with more.")

    def smoothed(chosen: Integers) -> Floats:
        return np.transpose(array_stats.loo(log_likelihood(rows, chosen)[:, None]))

    def plain(chosen: Integers) -> Floats:
        values = log_likelihood(rows, chosen)
        least = values.min(axis=1, keepdims=True)
        return least[:, 0] - np.log(np.exp(least - values).mean(axis=1))

    def by_position(values: Floats) -> xr.DataArray:
        return xr.DataArray(values, {"row": informative}, "row")

    sample = np.arange(count)
    if count > max_rows:
        # Every model of these rows draws the same sample, so that their results can be compared.
        sample = np.sort(np.random.default_rng(count).choice(count, max_rows, replace=False))
    elpd, shape, parameters = by_row(rows, informative[sample], smoothed).T
    good_k, all_shapes = min(1 - 1 / np.log10(draws), 0.7), np.full(count, np.nan)
    all_shapes[sample] = shape
    if unreliable := int((shape > good_k).sum()):
        message = (
            f"Pareto k is above {good_k:.2f} in {unreliable:,} of {len(shape):,} rows, so the "
            "estimate is optimistic. That is usual where one row is most of what is known of its "
            "provider."
        )
        warnings.warn(message, stacklevel=3)
    common = {"p": count * parameters.mean(), "n_samples": draws, "n_data_points": count}
    common |= {"scale": "log", "warning": bool(unreliable), "good_k": good_k}
    common["pareto_k"] = by_position(all_shapes)
    if len(sample) == count:
        total, error, *_ = array_stats.loo_summary(elpd, parameters)
        return RowLOO(elpd=total, se=error, elpd_i=by_position(elpd), **common)
    rough = by_row(rows, informative, plain)
    total, sampling_error, error = array_stats.diff_srs_estimator(elpd, rough[sample], rough, count)
    best = rough.copy()
    best[sample] = elpd
    return SubsampledRowLOO(
        elpd=total,
        se=error,
        elpd_i=by_position(best),
        subsample_size=len(sample),
        subsampling_se=sampling_error,
        loo_subsample_observations=sample,
        elpd_loo_approx=by_position(rough),
        **common,
    )
