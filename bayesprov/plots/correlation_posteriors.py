"""The posterior of each correlation between strata."""

import numpy as np
from matplotlib.figure import Figure

from bayesprov.errors import DataError
from bayesprov.plots.checks import require_fit
from bayesprov.plots.labels import folded, short
from bayesprov.plots.style import BLUE, GREY, INK, WIDTH, new_figure, styled
from bayesprov.results.mixed_fit import MixedFit

_MOST_SHOWN = 30
_EDGES = np.linspace(-1, 1, 201)


@styled
def correlation_posteriors(
    fit: MixedFit, level: str | None = None, *, ci_prob: float = 0.95
) -> Figure:
    """Draw each correlation's posterior with its mean and interval, for a level or for all.

    Those that are mostly prior are grey. Of more than 30, the 30 farthest from zero are shown.

    Examples
    --------
    >>> counts, _ = bp.simulate.indicators(40, 2, seed=1)
    >>> roles = {"levels": "facility", "strata": "indicator", "trials": "eligible"}
    >>> fit = bp.ProviderModel(counts, "events ~ 1", **roles).fit(seed=1)
    >>> figure = bp.plots.correlation_posteriors(fit)
    """
    require_fit(fit, "ProviderModel", "CompositeModel")
    table = fit.correlations(ci_prob=ci_prob)
    table["pair"] = table.groupby("level").cumcount()
    table = table if level is None else table[table["level"] == fit.level_named(level)]
    if table.empty:
        raise DataError("There is no correlation to draw. That takes strata and random effects.")
    count, several = len(table), table["level"].nunique() > 1
    table = table.loc[table["mean"].abs().nlargest(_MOST_SHOWN).index].sort_index()

    height = float(np.clip(3 / len(table), 0.4 + 0.15 * several, 1.2))
    figure = new_figure(WIDTH, 1.3 + len(table) * height)
    axes, names, figures = figure.subplots(), [], []
    for place, row in enumerate(table.itertuples()):
        draws = fit.draws(f"correlation_{row.level}")[:, row.pair]
        counts, edges = np.histogram(draws, _EDGES[:: _bin(row.sd)])
        colour, tops = GREY if row.mostly_prior else BLUE, place - 0.75 * counts / counts.max()
        axes.stairs(tops, edges, baseline=place, fill=True, color=colour, alpha=0.5, lw=0)
        axes.plot([row.lower, row.upper], [place] * 2, color=INK, lw=1.8, solid_capstyle="butt")
        axes.plot(row.mean, place, "o", color=INK, ms=4.5)
        pair = f"{short(row.first, 18)} and\n{short(row.second, 18)}"
        names.append(f"{short(fit.about.noun(row.level), 16)}:\n{pair}" if several else pair)
        figures.append(
            f"{row.mean:.2f}{', mostly prior' * row.mostly_prior}"
            f"\n({row.lower:.2f} to {row.upper:.2f})"
        )
    axes.set(xlim=(-1.02, 1.02), ylim=(len(table) - 0.75, -0.9))
    axes.set_yticks(range(len(table)), names)
    beside = axes.secondary_yaxis("right")
    beside.set_ticks(range(len(table)), figures)
    for side in (axes, beside):
        side.tick_params(axis="y", length=0)
        side.spines[["left", "right"]].set_visible(False)
    axes.axvline(0, color=GREY, lw=0.8, zorder=0)
    axes.grid(axis="y")
    axes.set_xlabel(f"Correlation, with its mean and {100 * ci_prob:g}% interval")
    whose = "providers'" if several else fit.about.noun(table["level"].iloc[0])
    shown = f" (the strongest {len(table)} of {count})" if count > len(table) else ""
    figure.suptitle(folded(f"Correlation of {whose} effects between strata{shown}"), size=11)
    return figure


def _bin(sd: float) -> int:
    """Return how many of the finest bins to join, so that there are about four to an SD."""
    return max(width for width in (1, 2, 4, 5, 8) if width == 1 or width <= 25 * sd)
