"""How figures write names and numbers."""

import textwrap
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter

from bayesprov.families.family import Family
from bayesprov.formats import Decimals

MOST_NAMED = 30  # providers whose names fit along an axis
PERCENT = FuncFormatter(lambda rate, _: f"{round(100 * rate, 8) + 0:g}%")


def short(label: object, width: int = 32) -> str:
    """Cut a long label in the middle, since such labels often differ only at one end."""
    text = str(label)
    return text if len(text) <= width else f"{text[: width // 2]}…{text[1 - width // 2 :]}"


def wrapped(label: object, width: int) -> str:
    return textwrap.fill(short(label, 2 * width - 4), width)


def folded(text: str) -> str:
    """Fit lines to a figure's width. Matplotlib's own wrapping reads dollar signs as maths."""
    return "\n".join(textwrap.fill(line, 62) for line in text.splitlines())


def called(noun: str, name: str) -> str:
    """Put the noun before an id such as 99, but not before "Hospital 99"."""
    return name if name.casefold().startswith(noun.casefold()) else f"{noun} {name}"


def names_of(fit: Any, level: str, *, whole_path: bool = False) -> pd.Series:
    """Return each provider as "Name (id)" or as its id, and where that recurs all that it is in."""
    ids, label = fit.ids(level).astype(str), fit.about.level(level).label
    names = ids[level]
    if label:
        names = (fit.units(level)[label].replace("", None) + " (" + names + ")").fillna(names)
    if whole_path or not ids[level].is_unique:
        for outer in ids.columns[-2::-1]:
            names = names + " at " + ids[outer].map(partial(called, fit.about.noun(outer)))
    return names


def label_providers(axes: Axes, names: Iterable[object], noun: str, order: str) -> None:
    """Label an x axis that has a provider at each of 1, 2 and so on."""
    labels = [short(name, 26) for name in names]
    if len(labels) <= MOST_NAMED:
        axes.set_xticks(np.arange(1, len(labels) + 1), labels, rotation=90)
        figure: Any = axes.figure
        figure.set_figheight(figure.get_figheight() + 0.08 * max(map(len, labels), default=0))
    axes.set_xlabel(folded(f"Each {noun}, {order}"))


def in_units(axis: Axis, write: Decimals) -> str:
    """Scale an axis's ticks as a table's numbers are. Return any unit that its label must give."""
    sign = "%" * (write.unit == "%")
    axis.set_major_formatter(lambda value, _: f"{round(write.scale * value, 10) + 0:,.8g}{sign}")
    return write.unit.removesuffix("%")


def count_text(family: Family, events: float, size: float) -> str:
    """Say what one cell holds."""
    if not size > 0:
        return "hidden" if np.isnan(size) else "no data"
    if not family.is_count:
        return "published"
    among = f"of {size:,.0f}" if family.has_cases else f"in {size:,.0f}"
    among = f"for {size:,.3g} expected" if family.measure == "ratio" else among
    return f"hidden, {among}" if np.isnan(events) else f"{events:,.0f} {among}"


def weights_text(scheme: str) -> str:
    return "your own weights" if scheme == "custom" else f"{scheme} weights"
