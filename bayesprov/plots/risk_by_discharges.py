"""The readmission rate against a patient's number of discharges."""

from typing import TYPE_CHECKING

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from bayesprov.errors import DataError
from bayesprov.plots.labels import PERCENT
from bayesprov.plots.style import BLUE, GREEN, INK, ORANGE, new_figure, styled

if TYPE_CHECKING:
    from bayesprov.studies.cluster_size import ClusterSize


@styled
def risk_by_discharges(study: "ClusterSize") -> Figure:
    """Draw the share of discharges followed by a readmission, beside the three overall rates.

    Parameters
    ----------
    study
        From `cluster_size`. A horizontal bar spans numbers of discharges that are pooled.

    Examples
    --------
    >>> stays, _ = bp.simulate.discharges(300, covariates=[0.8], seed=1)
    >>> roles = {"outcome": "readmitted", "patient": "patient", "order": "visit"}
    >>> figure = bp.plots.risk_by_discharges(bp.cluster_size(stays, **roles, seed=1))
    """
    if not hasattr(study, "risk"):
        raise DataError("Pass the result of bp.cluster_size.")
    risk, figure = study.risk, new_figure(7.0, 4.6)
    axes, sizes = figure.subplots(), risk["discharges"] / risk["patients"]
    axes.vlines(sizes, risk["lower"], risk["upper"], color=BLUE, linewidth=1.2)
    axes.hlines(risk["mean"], risk["fewest"], risk["most"], color=BLUE, linewidth=1, alpha=0.4)
    label = "Rate, with its interval"
    axes.plot(sizes, risk["mean"], "o", color=BLUE, ms=4.5, clip_on=False, label=label)
    looks = zip(study.rates.itertuples(), (INK, ORANGE, GREEN), ("--", "-.", ":"), strict=True)
    for rate, colour, dashes in looks:
        label = f"For {rate.question}: {rate.mean:.1%}"
        axes.axhline(rate.mean, color=colour, ls=dashes, lw=1.2, label=label, zorder=1)
    axes.set(xscale="log", xlabel="Discharges per patient (log scale)")
    axes.set(ylabel="Discharges followed by a readmission", ylim=(0, None))
    axes.set_title("Readmission by the patient's number of discharges")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_major_formatter(PERCENT)
    figure.legend(loc="outside lower center", ncols=2)
    return figure
