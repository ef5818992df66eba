"""A PyMC model's variables and what each depends on, drawn without Graphviz."""

from graphlib import TopologicalSorter
from itertools import chain, pairwise
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.optimize import isotonic_regression

from bayesprov.errors import DataError
from bayesprov.models.mixed import MixedModel
from bayesprov.plots.labels import short
from bayesprov.plots.style import GREY, INK, new_figure, styled

type Stop = tuple[str, int]  # a variable or an arrow from it, and a row

_HALF_BOX = 0.23  # of a row's height
_FILLS = {"Random": "#CFE6F5", "Computed": "white", "Observed": "#F9E2B0"}


@styled
def model_graph(model: MixedModel[Any]) -> Figure:
    """Draw the variables of `model.pymc` with their sizes, and arrows to those that they set.

    Examples
    --------
    >>> counts = bp.datasets.surgical()
    >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
    >>> figure = bp.plots.model_graph(model)
    """
    if not isinstance(model, MixedModel):
        raise DataError(f"This figure needs a model, such as `fit.model`, not {type(model)}.")
    graph = model.pymc
    parents = parents_in(graph)
    rows = _rows(parents, {variable.name for variable in graph.observed_RVs})
    # An arrow keeps a place of its own in each row that it passes, so that it crosses no box.
    paths = [
        [(source, row) for row in range(rows[source], rows[name], -1)] + [(name, rows[name])]
        for name, sources in parents.items()
        for source in sources
    ]
    places = _places(rows, paths)
    (left, bottom), (across, down) = np.min([*places.values()], 0), np.ptp([*places.values()], 0)
    figure = new_figure(max(2.1 * (across + 1), 5), 0.95 * down + 1.4)
    axes = figure.subplots()
    for name, row in rows.items():
        dims = graph.named_vars_to_dims.get(name, ())
        sizes = ", ".join(f"{short(dim, 12)} ({len(graph.coords[dim]):,})" for dim in dims)
        kind = "Random" if graph[name] in graph.free_RVs else "Computed"
        kind = "Observed" if graph[name] in graph.observed_RVs else kind
        box = {"boxstyle": "round, pad=0.45", "facecolor": _FILLS[kind], "edgecolor": GREY}
        label = f"{short(name, 30)}\n{sizes or 'one value'}"
        axes.text(*places[name, row], label, size=9, ha="center", va="center", bbox=box)
    for path in paths:
        # Each stop has a point at its top and one at its bottom.
        x, y = np.repeat([places[stop] for stop in path], 2, axis=0)[1:-1].T
        y = y + np.resize([-_HALF_BOX, _HALF_BOX], len(y))
        axes.plot(x[:-1], y[:-1], color=INK, lw=0.9)
        arrow = {"arrowstyle": "-|>", "color": INK, "lw": 0.9, "shrinkA": 0, "shrinkB": 2}
        axes.annotate("", (x[-1], y[-1]), (x[-2], y[-2]), arrowprops=arrow)
    axes.set(xlim=(left - 0.5, left + across + 0.5), ylim=(bottom - 0.4, bottom + down + 0.4))
    axes.set_axis_off()
    keys = [Patch(facecolor=fill, edgecolor=GREY, label=kind) for kind, fill in _FILLS.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=3)
    return figure


def parents_in(graph: Any) -> dict[str, list[str]]:
    """Return the variables that each one's density or formula uses.

    PyMC's own graph also counts the inputs that only choose NUTS's coordinates, and so shows the
    effects as depending on the intercepts.
    """
    import pymc as pm
    from pytensor.graph.traversal import ancestors

    named, parents = [*graph.basic_RVs, *graph.deterministics], {}
    for variable in named:
        others = [other for other in named if other is not variable]
        formula = variable
        if variable in graph.basic_RVs:
            formula = pm.logp(variable, variable.type(), warn_rvs=False)
        used = set(ancestors([formula], blockers=others))
        parents[variable.name] = [other.name for other in others if other in used]
    return parents


def _rows(parents: dict[str, list[str]], observed: set[str]) -> dict[str, int]:
    """Stand what leads to the data above its children, and hang the rest below their parents."""
    order, rows = list(TopologicalSorter(parents).static_order()), dict.fromkeys(observed, 0)
    for name in reversed(order):
        for source in parents[name] if name in rows else ():
            rows[source] = max(rows.get(source, 0), rows[name] + 1)
    for name in order:
        rows.setdefault(name, min((rows[source] for source in parents[name]), default=1) - 1)
    return rows


def _places(rows: dict[str, int], paths: list[list[Stop]]) -> dict[Stop, tuple[float, int]]:
    """Move each stop towards its neighbours, again and again, keeping a row's stops apart."""
    neighbours: dict[Stop, list[Stop]] = {(name, rows[name]): [] for name in sorted(rows)}
    for above, below in chain.from_iterable(map(pairwise, paths)):
        neighbours.setdefault(above, []).append(below)
        neighbours.setdefault(below, []).append(above)
    across = dict.fromkeys(neighbours, 0.0)
    for row in sorted(set(rows.values()), reverse=True) * 20:
        stops = [stop for stop in across if stop[1] == row]
        wanted = {stop: np.mean([across[n] for n in neighbours[stop] or [stop]]) for stop in stops}
        stops.sort(key=wanted.__getitem__)
        gaps = np.arange(len(stops))
        apart = isotonic_regression([wanted[stop] for stop in stops] - gaps).x + gaps
        across.update(zip(stops, apart.tolist(), strict=True))
    return {stop: (across[stop], stop[1]) for stop in across}
