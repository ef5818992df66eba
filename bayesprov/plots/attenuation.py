"""How far each stratified correlation falls short of the joint one."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bayesprov.errors import DataError
from bayesprov.messages import singular
from bayesprov.plots.checks import require_table
from bayesprov.plots.style import BLUE, INK, ORANGE, VERMILION, new_figure, styled

_MOST_ROWS = 60
_MARKS: dict[str, dict[str, Any]] = {
    "stratified": {"label": "Stratified", "marker": "s", "color": VERMILION},
    "unshrunken": {"label": "Unshrunken", "marker": "^", "color": ORANGE},
    "predicted_stratified": {"label": "Predicted stratified", "marker": "|", "c": INK, "ms": 13},
}


@styled
def attenuation(comparison: pd.DataFrame) -> Figure:
    """Plot the rows of `bayesprov.compare_stratified` or `bayesprov.compare_periods`, up to 60.

    Examples
    --------
    >>> counts, _ = bp.simulate.indicators(40, 2, seed=1)
    >>> roles = {"levels": "facility", "strata": "indicator", "trials": "eligible"}
    >>> fit = bp.ProviderModel(counts, "events ~ 1", **roles).fit(seed=1)
    >>> figure = bp.plots.attenuation(bp.compare_stratified(fit, seed=1))
    """
    source = "`bp.compare_stratified` or `bp.compare_periods`"
    require_table(comparison, ["units", "stratified"], source)
    if "threshold" not in comparison:
        require_table(comparison, ["level", "first", "second"], source)
    if len(comparison) > _MOST_ROWS:
        raise DataError(f"The table has {len(comparison)} rows. Select from 1 to {_MOST_ROWS}.")
    if "top" in comparison:
        groups = comparison.groupby(["level", "first", "second"], sort=False).ngroup()
        comparison = comparison.iloc[np.argsort(groups.to_numpy(), kind="stable")]
    figure = new_figure(8.0, 1.3 + 0.28 * len(comparison))
    axes, rows = figure.subplots(), np.arange(len(comparison))
    if "joint" in comparison:
        axes.hlines(rows, comparison["lower"], comparison["upper"], color=BLUE)
        axes.plot(comparison["joint"], rows, "o", color=BLUE, label="Joint, with interval")
    for column, marks in _MARKS.items():
        if column in comparison:
            axes.plot(comparison[column], rows, linestyle="", **marks)
    axes.set_yticks(rows, [_label(row) for _, row in comparison.iterrows()])
    axes.set(xlabel="Correlation", ylim=(len(rows) - 0.4, -0.6))
    axes.set_xlim(min(axes.get_xlim()[0], 0), 1.02)
    axes.grid(axis="y")
    figure.legend(loc="outside upper center", ncols=4)
    return figure


def _label(row: pd.Series) -> str:
    if "threshold" in row:
        group = row.iloc[: row.index.get_loc("threshold")].tolist()
        parts = [*group, f"{row['threshold']:,.0f}+ cases" if row["threshold"] else "all"]
    else:
        parts = [singular(row["level"]), f"{row['first']} and {row['second']}"]
        if "top" in row:
            parts.append("all" if row["top"] == 1 else f"top {100 * row['top']:.3g}%")
    return f"{', '.join(map(str, parts))} (n = {row['units']:,.0f})"
