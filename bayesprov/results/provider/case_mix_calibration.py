"""Whether the case-mix model gives the right rates to patients of low and of high risk."""

import numpy as np
import pandas as pd

from bayesprov.results.calibration import calibration_table
from bayesprov.results.provider.row_blocks import Rows
from bayesprov.results.provider.row_likelihood import completed_outcome, fitted_rates


def case_mix_calibration(rows: Rows, groups: int, ci_prob: float) -> pd.DataFrame:
    """Group rows by their risk at an average provider, and compare fitted with observed rates.

    Grouping by the fitted rate itself would sort rows by their own outcomes, through the providers'
    effects, and make a true model look too timid.
    """
    design, hierarchy, events = rows.design, rows.hierarchy, completed_outcome(rows)
    risk = design.offset + hierarchy.intercept.mean(axis=0)[rows.stratum]
    for values, coefficient in zip(
        design.covariates.T, hierarchy.coefficient.mean(axis=0), strict=True
    ):
        risk += coefficient * values  # term by term, so that equal rows tie exactly
    is_rate = ((events == 0) | (events == 1) | (rows.trials > 1)).all()
    continuous = design.link == "identity" and not is_rate
    table = calibration_table(
        risk, events, rows.trials, continuous=continuous, groups=groups, ci_prob=ci_prob
    )
    order = np.argsort(risk)
    group = np.searchsorted(table["cases"].cumsum(), rows.trials[order].cumsum())
    fitted = np.bincount(group, (rows.trials * fitted_rates(rows))[order])
    table["predicted"] = fitted / table["cases"]
    return table.sort_values("predicted", ignore_index=True)
