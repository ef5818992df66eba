"""The indicators' correlations as a heat map."""

import numpy as np
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import leaves_list, linkage

from bayesprov.errors import DataError
from bayesprov.plots.checks import require_fit
from bayesprov.plots.labels import short
from bayesprov.plots.style import DIVERGING, INK, WIDTH, new_figure, styled
from bayesprov.results.mixed_fit import MixedFit
from bayesprov.results.posterior import correlation_matrices

_MOST_WITH_NUMBERS = 14


@styled
def correlation_map(fit: MixedFit, level: str | None = None, *, cluster: bool = True) -> Figure:
    """Draw the posterior mean correlations between indicators, or between a level's strata.

    Those whose 95% interval excludes zero are marked. `cluster` sets alike indicators side by side.

    Examples
    --------
    >>> counts, _ = bp.simulate.indicators(40, 3, seed=1)
    >>> roles = {"indicator": "indicator", "events": "events", "trials": "eligible"}
    >>> fit = bp.CompositeModel(counts, provider="facility", **roles).fit(seed=1)
    >>> figure = bp.plots.correlation_map(fit)
    """
    require_fit(fit, "ProviderModel", "CompositeModel")
    level, count, table = fit.level_named(level), len(fit.strata), fit.correlations()
    table = table[table["level"] == level]
    if table.empty:
        raise DataError(f"There are no {level} correlations: they need two indicators or strata.")
    order = np.arange(count)
    if cluster:
        order = leaves_list(linkage(1 - table["mean"], "average", optimal_ordering=True))
    excludes_zero = (table["lower"] > 0) | (table["upper"] < 0)
    mean, clear = (
        correlation_matrices(column.to_numpy(float), count)[np.ix_(order, order)][1:, :-1]
        for column in (table["mean"], excludes_zero)
    )
    shown, labels = np.tri(count - 1, dtype=bool), [short(name) for name in fit.strata[order]]
    numbered = count <= _MOST_WITH_NUMBERS
    side = max(2.6, count * (0.44 if numbered else 0.2)) + 0.08 * max(map(len, labels))
    figure = new_figure(max(side + 1.2, WIDTH), side + 0.8)
    axes = figure.subplots()
    image = axes.imshow(np.where(shown, mean, np.nan), cmap=DIVERGING, vmin=-1, vmax=1)
    if numbered:
        for row, column in zip(*np.nonzero(shown), strict=True):
            value, weight = mean[row, column], "bold" if clear[row, column] else "normal"
            look = {"color": "white" if abs(value) > 0.6 else INK, "weight": weight, "size": 10}
            axes.text(column, row, f"{value:.2f}", look, ha="center", va="center")
    else:
        axes.plot(*np.nonzero(shown * clear)[::-1], "o", color=INK, mec="white", mew=0.5, ms=4)
    axes.set_xticks(range(count - 1), labels[:-1], rotation=90)
    axes.set_yticks(range(count - 1), labels[1:])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    key = f"{'Bold' if numbered else 'Dotted'} where the 95% interval excludes 0"
    figure.suptitle(f"Correlations of {fit.about.noun(level)} effects\n{key}")
    figure.colorbar(image, shrink=0.6, label="Posterior mean correlation")
    return figure
