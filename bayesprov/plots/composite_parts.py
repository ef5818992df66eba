"""What the figures of a composite share."""

import textwrap
from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from bayesprov.errors import DataError
from bayesprov.results.composite_fit import CompositeFit
from bayesprov.results.weighting import Weights

MOST_NAMED = 40  # providers whose ids fit along an axis
PERCENT = FuncFormatter(lambda rate, _: f"{round(100 * rate, 8) + 0:g}%")


def require_composite(fit: object) -> None:
    if not isinstance(fit, CompositeFit):
        raise DataError(f"This figure needs the fit of a CompositeModel, not {type(fit).__name__}.")


def short(label: object, width: int = 32) -> str:
    """Cut a long label in the middle, since such labels often differ only at one end."""
    text = str(label)
    return text if len(text) <= width else f"{text[: width // 2]}…{text[1 - width // 2 :]}"


def wrapped(label: object, width: int) -> str:
    return textwrap.fill(short(label, 2 * width - 4), width)


def weights_text(weights: Weights) -> str:
    return f"{weights} weights" if isinstance(weights, str) else "your own weights"


def label_providers(axes: Axes, ids: Iterable[object], name: str, order: str) -> None:
    """Label an x axis that has a provider at each of 1, 2 and so on."""
    labels = [short(label, 20) for label in ids]
    if len(labels) <= MOST_NAMED:
        axes.set_xticks(np.arange(1, len(labels) + 1), labels, rotation=90, fontsize=9)
    axes.set_xlabel(f"Each {name}, from best to worst {order}")
