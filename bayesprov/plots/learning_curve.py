"""A measure of performance against the size of the cohort, by readmission method."""

from typing import TYPE_CHECKING

from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from bayesprov.arguments import one_of
from bayesprov.errors import DataError
from bayesprov.messages import counted
from bayesprov.plots.method_looks import method_looks
from bayesprov.plots.style import new_figure, styled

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

    Examples
    --------
    >>> stays, _ = bp.simulate.discharges(300, covariates=[0.8], seed=1)
    >>> options = {"patient": "patient", "sizes": [200, 300], "methods": "gee"}
    >>> curves = bp.learning_curves(stays, "readmitted ~ x1", **options, seed=1)
    >>> figure = bp.plots.learning_curve(curves, "brier")
    """
    one_of("measure", measure, _MEASURES)
    if not hasattr(curves, "curves"):
        raise DataError("Pass the result of bp.learning_curves.")
    table, (name, reading) = curves.curves(), _MEASURES[measure]
    figure = new_figure(7.0, 4.6)
    axes = figure.subplots()
    for method, look in method_looks().items():
        rows = table[(table["method"] == method) & (table["measure"] == measure)]
        if rows.empty:
            continue
        sizes, mean, sd = rows["patients"], rows["mean"], rows["sd"]
        if unsolved := int(mean.isna().sum()):
            look["label"] += f" (no result at {counted(unsolved, 'size')})"
        axes.plot(sizes, mean, markersize=5, **look)
        axes.fill_between(sizes, mean - sd, mean + sd, color=look["color"], alpha=0.12, linewidth=0)
    axes.set(xlabel="Patients in the cohort, training and validation together", ylabel=name)
    axes.set_title(f"{name} in validation patients: {reading}")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.grid(axis="y")
    figure.legend(loc="outside lower center", ncols=2)
    return figure
