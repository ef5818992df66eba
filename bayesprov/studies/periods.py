"""How a reported measure correlates between two periods, by volume (O'Malley's Table 4)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.arguments import whole
from bayesprov.columns.values import categories, column, labels, match_ids, missing_mask, numbers
from bayesprov.errors import DataError
from bayesprov.io.reading import Table, as_frame
from bayesprov.messages import listed, refuse
from bayesprov.models.provider import ProviderModel
from bayesprov.results.estimates import check_ci_prob
from bayesprov.studies.runner import Result, run_study
from bayesprov.studies.stratified import FEWEST_UNITS, pearson


def compare_periods(
    data: Table,
    *,
    provider: str,
    period: str,
    measure: str,
    cases: str,
    events: str | None = None,
    expected: str | None = None,
    by: str | None = None,
    thresholds: Sequence[int] = (0, 100, 200, 500, 800, 1000),
    ci_prob: float = 0.95,
    seed: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Correlate a reported measure between two periods, among ever larger providers.

    Sampling error makes that correlation rise with volume. Given the counts behind the measure, the
    joint model estimates the correlation of the providers' true effects as well.

    Parameters
    ----------
    data
        A row for each provider in each of two periods, which must share no patients.
    provider, period, measure, cases
        The columns of ids, of the two periods, of the reported value and of its denominator.
    events, expected
        The columns of event counts and, if the measure is risk-adjusted, of expected probabilities.
        They add a binomial logit model, which leaves out cells whose counts are hidden.
    by
        A column whose groups are analysed apart, such as the condition.
    thresholds
        The least number of cases, to be met in both periods. 0 keeps every provider that has the
        measure in both, even if its cases are hidden.

    Returns
    -------
    pandas.DataFrame
        The group, `threshold`, the `units` that meet it, and `stratified`, the Pearson correlation
        of their measures. With `events`: `joint_units` (those with counts in both periods),
        `joint`, `lower`, `upper`, `mostly_prior` and `converged`. An estimate takes three units.

    Examples
    --------
    >>> table, _ = bp.simulate.indicators(200, 1, years=2, seed=1)
    >>> table["rate"] = table["events"] / table["eligible"]
    >>> columns = {"provider": "facility", "period": "year", "measure": "rate", "cases": "eligible"}
    >>> bp.compare_periods(table, thresholds=[0, 100], **columns).columns.tolist()
    ['threshold', 'units', 'stratified']
    """
    check_ci_prob(ci_prob)
    if expected is not None and events is None:
        raise DataError("`expected` serves the joint model, which needs `events` too.")
    values = {"measure": measure, "cases": cases, "events": events, "expected": expected}
    frame = as_frame(data, ids=[provider], needed=[period, measure, cases])
    cells = _read_cells(frame, provider, period, by, values)
    least = [whole("thresholds", each, 0) for each in np.ravel(thresholds).tolist()]
    groups = [0] if by is None else categories(column(frame, by)).values.tolist()
    points = [{"group": group, "threshold": each} for group in groups for each in least]
    shared = {"cells": cells, "ci_prob": ci_prob}
    run = run_study(
        _correlate, points, shared=shared, seed=seed, workers=workers, progress=progress
    )
    table = run.table.drop(columns=["replicate"] if events else ["replicate", "converged"])
    if by is None:
        return table.drop(columns="group")
    if by in table.columns[1:]:
        raise DataError(f"The result has a column {by!r} of its own. Rename the column for `by`.")
    return table.rename(columns={"group": by})


def _read_cells(
    frame: pd.DataFrame, provider: str, period: str, by: str | None, values: dict[str, str | None]
) -> pd.DataFrame:
    keys = {"provider": provider, "period": period, "group": by}
    cells = pd.DataFrame({"group": 0}, frame.index)
    for key, name in keys.items():
        if name is not None:
            stated = column(frame, name)
            refuse(stated, missing_mask(stated), "is missing", "Fill it in, or remove those rows.")
            codes, distinct = (labels if key == "provider" else categories)(stated)
            cells[key] = distinct[codes]
    for key, name in values.items():
        if name is not None:
            cells[key] = numbers(column(frame, name))
    cases = column(frame, str(values["cases"]))
    refuse(cases, cells["cases"].to_numpy() < 0, "is negative", "Correct it.")
    ids = {name: rows.rename(provider) for name, rows in cells.groupby("period")["provider"]}
    if len(ids) != 2:
        raise DataError(f"Column {period!r} must hold two periods, not {listed(ids)}. Select two.")
    first, second = ids.values()
    match_ids(first, second.drop_duplicates())  # refuses ids that have lost their leading zeros
    remedy = "Give the column that tells those rows apart as `by`, or select one row."
    repeated = cells.duplicated(list(keys)).to_numpy()
    refuse(column(frame, provider), repeated, "repeats within a period", remedy)
    return cells.assign(period=pd.factorize(cells["period"], sort=True)[0])


def _correlate(
    seed: int, cells: pd.DataFrame, ci_prob: float, group: object, threshold: int
) -> Result:
    eligible = (cells["group"] == group) & cells["measure"].notna()
    cells = cells[eligible & (cells["cases"].fillna(0) >= threshold)]
    cells = cells[cells["provider"].duplicated(keep=False)]
    pairs = cells.sort_values(["provider", "period"])["measure"].to_numpy().reshape(-1, 2)
    row: dict[str, object] = {"units": len(pairs), "stratified": pearson(pairs)}
    converged = []
    if "events" in cells:
        counted = cells[(cells["cases"] > 0) & cells["events"].notna()]
        row["joint_units"] = units = int(counted["provider"].duplicated().sum())
        row |= {"joint": np.nan, "lower": np.nan, "upper": np.nan, "mostly_prior": True}
        if units >= FEWEST_UNITS and counted["events"].any():
            roles: Any = {"levels": "provider", "strata": "period", "trials": "cases"}
            expected = "expected" if "expected" in cells else None
            model = ProviderModel(counted, "events ~ 1", expected=expected, **roles)
            fit = model.fit(seed=seed, progress=False, warn=False)
            converged.append(fit.converged)
            found = fit.correlations(ci_prob=ci_prob).rename(columns={"mean": "joint"}).iloc[0]
            row |= found[["joint", "lower", "upper", "mostly_prior"]].to_dict()
    return pd.DataFrame([row]), converged
