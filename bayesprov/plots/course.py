"""One provider's course over the periods, with its forecast."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bayesprov.plots import card_parts
from bayesprov.plots.labels import in_units, short
from bayesprov.plots.style import BLUE, INK, styled
from bayesprov.plots.subject import NEXT, Subject, place_in
from bayesprov.results.cards.over_time import CardOverTime

_MOST_TICKS = 11


@styled
def course(
    fit: CardOverTime,
    provider: Any = None,
    score: Any = None,
    *,
    stratum: Any = None,
    **options: Any,
) -> Figure:
    """Draw one provider's observed and smoothed results in each period, and its forecast.

    Behind them lie the reference and the middle 80% of all providers' estimates, which is all that
    is drawn without a `provider`. A `ProviderFit`'s observed results are moved to the case mix of
    all patients, as its estimates are.

    Parameters
    ----------
    provider
        An id, or where ids recur a path of ids.
    score
        A level, or a composite's weights.
    stratum
        One stratum or indicator. By default all patients together, or the composite score.
    **options
        Those of `rates`, or of a composite's `flags`.

    Examples
    --------
    >>> counts, _ = bp.simulate.indicators(30, 1, years=2, seed=1)
    >>> roles = {"levels": "facility", "trials": "eligible", "period": "year"}
    >>> fit = bp.ProviderModel(counts, "events ~ 1", **roles).fit(seed=1)
    >>> figure = bp.plots.course(fit, "F00001")
    """
    subject = Subject.of(fit, score, stratum, options)
    table, times = subject.course(), np.array(fit.about.times)
    times = np.append(times, times[-1] + np.diff(times).min())
    places = pd.Series(times, [*map(str, fit.periods), NEXT])[table["period"].unique()]
    adjusted = not np.allclose(table["own"], table["observed"], equal_nan=True)
    table = table.assign(x=table["period"].map(places), y=table["mean"], observed=table["own"])
    axes, periods = card_parts.new_axes(), table[table["period"] != NEXT].groupby("x")
    low, high = (periods["y"].quantile(share) for share in (0.1, 0.9))
    axes.fill_between(low.index, low, high, color=card_parts.PALE, lw=0, label="Middle 80% of all")
    if periods["usual"].count().any():
        axes.plot(periods["usual"].first(), color=INK, lw=1, ls="--", label="Reference")
    if provider is None:
        heading = f"Every {subject.noun} over time"
        ends = [table["lower"].quantile(0.01), table["upper"].quantile(0.99)]
        ends += [table["y"].min(), table["y"].max()]
        axes.update_datalim([(times[0], end) for end in ends if not np.isnan(end)])
        card_parts.record_marks(axes, table[["x", "y", "lower", "upper", "observed"]])
    else:
        place = place_in(fit.ids(subject.level), provider)
        heading, own = short(subject.names[place], 50), table.loc[place]
        past, ahead = own[own["period"] != NEXT], own[len(fit.periods) - 1 :]
        axes.vlines(own["x"], own["lower"], own["upper"], BLUE, lw=1.5, alpha=0.6)
        axes.plot(past["x"], past["y"], "o-", color=BLUE, ms=5, label="Smoothed, with interval")
        if ahead["y"].count() > 1:
            axes.plot(ahead["x"], ahead["y"], "D:", color=BLUE, markevery=[1], label="Forecast")
        label = "Observed" + ", risk-adjusted" * adjusted
        axes.plot(past["x"], past["observed"], "o", color=INK, mfc="none", label=label)
    ticks = places.iloc[:: -int(np.ceil(len(places) / _MOST_TICKS))]
    crowded = sum(len(label) + 1 for label in ticks.index) > 50
    axes.set_xticks(ticks, ticks.index, rotation=45 * crowded, ha="right" if crowded else "center")
    axes.autoscale_view()
    axes.set_xlim(times[0] - np.ptp(times) / 30, places.iloc[-1] + np.ptp(times) / 30)
    axes.set_ylabel(subject.axis_label(subject.what + in_units(axes.yaxis, subject.write)))
    title = f"{subject.title(heading, period=False)}\nAgainst {subject.against}"
    return card_parts.finish(axes, title, 2)
