"""What the figures of a composite share."""

from bayesprov.errors import DataError
from bayesprov.results.composite.fit import CompositeFit
from bayesprov.results.composite.weighting import Weights


def require_composite(fit: object) -> None:
    if not isinstance(fit, CompositeFit):
        raise DataError(f"This figure needs the fit of a CompositeModel, not {type(fit).__name__}.")


def weights_text(weights: Weights) -> str:
    return f"{weights} weights" if isinstance(weights, str) else "your own weights"
