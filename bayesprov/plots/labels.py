"""How figures write names and percentages."""

import textwrap
from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from bayesprov.messages import singular

MOST_NAMED = 40  # providers whose ids fit along an axis
PERCENT = FuncFormatter(lambda rate, _: f"{round(100 * rate, 8) + 0:g}%")


def short(label: object, width: int = 32) -> str:
    """Cut a long label in the middle, since such labels often differ only at one end."""
    text = str(label)
    return text if len(text) <= width else f"{text[: width // 2]}…{text[1 - width // 2 :]}"


def wrapped(label: object, width: int) -> str:
    return textwrap.fill(short(label, 2 * width - 4), width)


def label_providers(axes: Axes, ids: Iterable[object], level: str, order: str) -> None:
    """Label an x axis that has a provider at each of 1, 2 and so on."""
    labels = [short(label, 20) for label in ids]
    if len(labels) <= MOST_NAMED:
        axes.set_xticks(np.arange(1, len(labels) + 1), labels, rotation=90, fontsize=9)
    axes.set_xlabel(f"Each {singular(level)}, from best to worst {order}")


def weights_text(weights: object) -> str:
    return f"{weights} weights" if isinstance(weights, str) else "your own weights"
