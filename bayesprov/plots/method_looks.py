"""How each readmission method is drawn, in every figure alike."""

from typing import Any

from bayesprov.plots.style import SERIES
from bayesprov.readmission.methods import METHODS

MARKERS = "os^Dv"


def method_looks() -> dict[str, dict[str, Any]]:
    """Return the arguments of `plot` by method."""
    # Under independence GEE lies on the line of all discharges, which must show through.
    hollow = {"linestyle": "--", "fillstyle": "none"}
    return {
        method: {"label": approach.label, "color": colour, "marker": marker}
        | (hollow if approach.equations else {})
        for (method, approach), colour, marker in zip(
            METHODS.items(), SERIES, MARKERS, strict=False
        )
    }
