"""Leave one row out, a block of rows at a time, and give the result as ArviZ's."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from arviz_stats.utils import ELPDDataLOO

from bayesprov.arrays import Floats
from bayesprov.data.design import Design
from bayesprov.errors import DataError
from bayesprov.families.observed import Observed
from bayesprov.results.provider.fitted_rows import of_period
from bayesprov.results.provider.hierarchy import Hierarchy
from bayesprov.results.provider.pareto_smoothing import leave_one_out
from bayesprov.results.provider.row_blocks import Rows

_FEWEST_DRAWS = 100


@dataclass(kw_only=True, repr=False)
class RowLOO(ELPDDataLOO):
    def __str__(self) -> str:
        scope = "One row is left out at a time. This says nothing about new providers."
        return f"{super().__str__()}\n{scope}"


def leave_rows_out(design: Design, by_period: Mapping[int | None, Hierarchy]) -> RowLOO:
    """Score the rows of some periods, each under its draws. None is a design with no periods."""
    scores, scored = np.empty((len(design.trials), 3)), np.zeros(len(design.trials), bool)
    for position, hierarchy in by_period.items():
        if (draws := hierarchy.draws) < _FEWEST_DRAWS:
            raise DataError(
                f"LOO needs at least {_FEWEST_DRAWS} draws, not {draws}. Fit with more."
            )
        chosen = (design.trials > 0) & (position is None or design.period == position)
        scores[chosen], scored[chosen] = _scores(Rows(of_period(design, position), hierarchy)), True
    informative, (elpd, shape, parameters) = np.flatnonzero(scored), scores[scored].T
    good_k = min(1 - 1 / np.log10(draws), 0.7)
    if unreliable := int((shape > good_k).sum()):
        message = (
            f"Pareto k is above {good_k:.2f} in {unreliable:,} of {len(shape):,} rows, so the "
            "estimate is optimistic. That is usual where one row is most of what is known of its "
            "provider."
        )
        warnings.warn(message, stacklevel=3)
    total, error, *_ = array_stats.loo_summary(elpd, parameters)
    return RowLOO(
        elpd=total,
        se=error,
        p=parameters.sum(),
        n_samples=draws,
        n_data_points=len(informative),
        scale="log",
        warning=bool(unreliable),
        good_k=good_k,
        elpd_i=xr.DataArray(elpd, {"row": informative}, "row"),
        pareto_k=xr.DataArray(shape, {"row": informative}, "row"),
    )


def _scores(rows: Rows) -> Floats:
    def left_out(observed: Observed, predictors: Floats) -> Floats:
        log_likelihood = rows.family.log_likelihood(observed, predictors, rows.dispersion())
        return np.transpose(leave_one_out(log_likelihood))

    return rows.over_draws(np.flatnonzero(rows.design.trials > 0), left_out)
