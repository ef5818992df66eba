"""A PyMC model's variables and what each depends on, drawn without Graphviz."""

from graphlib import TopologicalSorter
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from bayesprov.errors import DataError
from bayesprov.models.mixed import MixedModel
from bayesprov.plots.composite_parts import short
from bayesprov.plots.style import GREY, INK, new_figure, styled

_FILLS = {"Random": "#CFE6F5", "Computed": "white", "Observed": "#F9E2B0"}


@styled
def model_graph(model: MixedModel[Any]) -> Figure:
    """Draw the variables of `model.pymc` with their sizes, and arrows to those that they set."""
    if not isinstance(model, MixedModel):
        raise DataError(f"This figure needs a model, such as `fit.model`, not {type(model)}.")
    graph = model.pymc
    parents = parents_in(graph)
    places = _places(parents)
    across, down = np.ptp(list(places.values()), axis=0) + 1
    figure = new_figure(max(2.1 * across, 5), 0.95 * down + 0.5)
    axes, boxes = figure.subplots(), {}
    for name, place in places.items():
        dims = graph.named_vars_to_dims.get(name, ())
        sizes = ", ".join(f"{short(dim, 12)} ({len(graph.coords[dim]):,})" for dim in dims)
        kind = "Random" if graph[name] in graph.free_RVs else "Computed"
        kind = "Observed" if graph[name] in graph.observed_RVs else kind
        box = {"boxstyle": "round, pad=0.45", "facecolor": _FILLS[kind], "edgecolor": GREY}
        label = f"{short(name, 30)}\n{sizes}".strip()
        boxes[name] = axes.text(*place, label, size=9, ha="center", va="center", bbox=box)
    for name, sources in parents.items():
        for source in sources:
            ends = {"xycoords": boxes[name], "textcoords": boxes[source]}
            arrow = {"arrowstyle": "-|>", "color": INK, "lw": 0.9, "shrinkA": 4, "shrinkB": 6}
            axes.annotate("", (0.5, 1), (0.5, 0), arrowprops=arrow, zorder=1, **ends)
    left = min(x for x, _ in places.values())
    axes.set(xlim=(left - 0.5, left + across - 0.5), ylim=(-0.4, down - 0.6))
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


def _places(parents: dict[str, list[str]]) -> dict[str, tuple[float, int]]:
    """Stand each variable a row above its children, centred over those of its parents' columns."""
    order = list(TopologicalSorter(parents).static_order())
    rows = dict.fromkeys(order, 0)
    for name in reversed(order):
        for source in parents[name]:
            rows[source] = max(rows[source], rows[name] + 1)
    across: dict[str, float] = {}
    taken = dict.fromkeys(rows.values(), -1.0)

    def place(name: str) -> float:
        if name not in across:
            above = [place(source) for source in parents[name]]
            across[name] = max(np.mean(above).item() if above else 0, taken[rows[name]] + 1)
            taken[rows[name]] = across[name]
        return across[name]

    return {name: (place(name), rows[name]) for name in sorted(parents, key=rows.__getitem__)}
