"""The one style that all figures share."""

from collections.abc import Callable
from functools import wraps
from io import BytesIO
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, GREY, INK = "#CC79A7", "#56B4E9", "#9AA0A6", "#222222"
SERIES = (BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY)
DIVERGING = "RdBu_r"
WIDTH = 5.6  # inches, at which a figure's text can still be read on a phone

_SETTINGS: Any = {
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=SERIES),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.formatter.use_mathtext": False,
    "figure.titlesize": 12,
    "font.size": 10,
    "grid.color": "#E8EAED",
    "legend.frameon": False,
    "text.parse_math": False,  # users' labels stay text, dollar signs included
    "text.usetex": False,
}


class StyledFigure(Figure):
    """A figure that keeps the style when it is drawn, which is when most tick labels are made."""

    # Where each provider is drawn, for a page to point at: its `x` and `y` and any `lower`, `upper`
    # and `observed`, indexed by its row in the fit's tables.
    marks: tuple[tuple[Axes, pd.DataFrame], ...] = ()

    def draw(self, renderer: Any) -> None:
        with mpl.rc_context(_SETTINGS):
            super().draw(renderer)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with mpl.rc_context(_SETTINGS):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        return self.png()

    def png(self) -> bytes:
        """Return the image at the figure's own resolution. `savefig` would draw it twice."""
        image = BytesIO()
        FigureCanvasAgg(self).print_png(image, metadata={"Software": None})
        return image.getvalue()


def new_figure(width: float = 7.0, height: float = 4.5) -> Figure:
    """Return a figure that pyplot does not hold, so that it needs no closing and shows once."""
    return StyledFigure(figsize=(width, height), dpi=110, layout="constrained")


def styled[**P](draw: Callable[P, Figure]) -> Callable[P, Figure]:
    """Build a figure in the shared style, leaving the user's own settings as they were."""

    @wraps(draw)
    def in_style(*arguments: P.args, **options: P.kwargs) -> Figure:
        with mpl.rc_context(_SETTINGS):
            return draw(*arguments, **options)

    return in_style
