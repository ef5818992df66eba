"""Each estimator's bias, MSE and coverage along one simulation, like O'Malley's Figure 1."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bayesprov.errors import DataError
from bayesprov.plots.checks import require_table
from bayesprov.plots.style import BLUE, GREY, INK, ORANGE, VERMILION, new_figure, styled

_AXES = {
    "correlation": "True correlation",
    "patients": "Patients per doctor",
    "doctors": "Doctors per hospital",
    "hospitals": "Hospitals",
}
_MEASURES = {"bias": "Bias", "mse": "Mean squared error", "coverage": "Coverage of 95% interval"}
_RANGES = {"bias": (-2, 2), "mse": (0, 4), "coverage": (0, 1)}
_ESTIMATORS = {"joint": (BLUE, "o"), "stratified": (VERMILION, "s"), "unshrunken": (ORANGE, "^")}


@styled
def simulation(
    performance: pd.DataFrame, number: int | None = None, level: str | None = None
) -> Figure:
    """Plot one simulation against the setting that it varies, with one Monte Carlo error each way.

    Parameters
    ----------
    performance
        The table from ``simulation_study(...).performance()``.
    number
        The simulation, where the table holds several.
    level
        By default the paper's focus: hospitals in Simulations 3 and 4, otherwise doctors.

    Examples
    --------
    >>> import pandas as pd
    >>> points = pd.DataFrame({"hospitals": 10, "doctors": 5, "patients": 10, "correlation": [0.8]})
    >>> study = bp.simulation_study(points, model="continuous", replicates=1)
    >>> figure = bp.plots.simulation(study.performance())
    """
    columns = ["simulation", "level", "estimator", *_AXES, *_MEASURES]
    require_table(performance, columns, "`bp.simulation_study(...).performance()`")
    known = performance["simulation"].unique().tolist()
    number = known[0] if number is None and len(known) == 1 else number
    level = level or ("hospital" if number in (3, 4) else "doctor")
    rows = performance[(performance["simulation"] == number) & (performance["level"] == level)]
    if rows.empty:
        raise DataError(f"Give a `number` among {known}, and 'doctor' or 'hospital' as `level`.")
    varied = [name for name in _AXES if rows[name].nunique() > 1] or ["correlation"]
    if len(varied) > 1:
        raise DataError(f"The points differ in {varied}. Select rows that differ in one of them.")
    setting = varied[0]
    by_estimator = dict(list(rows.sort_values(setting).groupby("estimator")))

    figure = new_figure(10.0, 3.7)
    panels = figure.subplots(1, 3, sharex=True)
    for axes, (measure, title) in zip(panels, _MEASURES.items(), strict=True):
        axes.axhline(0.95 if measure == "coverage" else 0, color=GREY, linewidth=0.8)
        for name, (colour, marker) in _ESTIMATORS.items():
            x, y, error = by_estimator[name][[setting, measure, f"{measure}_error"]].to_numpy().T
            band = np.clip([y - error, y + error], *_RANGES[measure])
            axes.fill_between(x, *band, color=colour, alpha=0.2, linewidth=0)
            axes.plot(x, y, color=colour, marker=marker, ms=3.5, lw=1.2, label=name.capitalize())
        axes.set(xlabel=_AXES[setting], ylabel=title)
    theory = by_estimator["stratified"]
    label = "Stratified, as theory predicts"
    panels[0].plot(theory[setting], theory["predicted_bias"], "--", color=INK, lw=1, label=label)
    panels[2].set_ylim(-0.03, 1.03)
    if setting != "correlation":
        panels[0].set_xscale("log")
        panels[0].set_xticks(theory[setting], [f"{size:,}" for size in theory[setting]])
        panels[0].minorticks_off()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    prefix = f"Simulation {number}: " if number else ""
    figure.suptitle(f"{prefix}estimates of the {level} correlation".capitalize())
    return figure
