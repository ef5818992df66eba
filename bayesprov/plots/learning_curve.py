"""A measure of performance against the size of the cohort, by readmission method."""

from typing import TYPE_CHECKING

from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from bayesprov.arguments import one_of
from bayesprov.errors import DataError
from bayesprov.plots.style import SERIES, new_figure, styled

if TYPE_CHECKING:
    from bayesprov.studies.learning_curves import LearningCurves

_MEASURES = {
    "auc": ("Area under the ROC curve", "higher is better"),
    "discrimination": ("Coefficient of discrimination", "higher is better"),
    "correlation": ("Correlation of risk with outcome", "higher is better"),
    "brier": ("Brier score", "lower is better, but falls with the rate"),
    "scaled_brier": ("Scaled Brier score", "higher is better"),
    "calibration_intercept": ("Calibration intercept (log odds)", "0 is best"),
    "calibration_slope": ("Calibration slope", "1 is best"),
    "rate": ("Readmission rate", "as observed"),
}


@styled
def learning_curve(curves: "LearningCurves", measure: str = "auc") -> Figure:
    """Draw each method's measure in validation patients, with a band of one SD over replicates.

    Parameters
    ----------
    curves
        From `learning_curves`.
    measure
        One of `performance`'s, or ``"rate"``.
    """
    from bayesprov.results.readmission_fit import METHODS

    one_of("measure", measure, _MEASURES)
    if not hasattr(curves, "curves"):
        raise DataError("Pass the result of bp.learning_curves.")
    table, (name, reading) = curves.curves(), _MEASURES[measure]
    figure = new_figure(7.0, 4.6)
    axes = figure.subplots()
    for method, colour, marker in zip(METHODS, SERIES, "os^Dv", strict=False):
        rows = table[(table["method"] == method) & (table["measure"] == measure)]
        if rows.empty:
            continue
        sizes, mean, sd = rows["patients"], rows["mean"], rows["sd"]
        label = METHODS[method].label + (" (no solution)" if mean.isna().all() else "")
        # Under independence GEE lies on the curve of all discharges, which must show through.
        look = {"linestyle": "--", "fillstyle": "none"} if METHODS[method].equations else {}
        axes.plot(sizes, mean, color=colour, marker=marker, markersize=5, label=label, **look)
        axes.fill_between(sizes, mean - sd, mean + sd, color=colour, alpha=0.12, linewidth=0)
    axes.set(xlabel="Patients in the cohort, training and validation together", ylabel=name)
    axes.set_title(f"{name} in validation patients: {reading}")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.grid(axis="y")
    figure.legend(loc="outside lower center", ncols=2 if table["method"].nunique() == 4 else 3)
    return figure
