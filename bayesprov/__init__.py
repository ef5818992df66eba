"""Fully Bayesian profiling of doctors, hospitals and nursing homes from noisy data."""

from importlib import import_module
from typing import Any

from bayesprov.errors import (
    BayesprovError,
    ConvergenceWarning,
    DataError,
    DataWarning,
    NoSolutionError,
)

__version__ = "0.1.0"

# Each name is imported on first use, so that `import bayesprov` and `--help` are instant.
_HOME_OF = {
    "LKJ": "models.priors",
    "Priors": "models.priors",
    "ProviderModel": "models.provider",
    "UniformMargins": "models.priors",
    "Wishart": "models.priors",
    "read_table": "data.reading",
}
_SUBMODULES = ("datasets", "plots", "simulate")

__all__ = ["BayesprovError", "ConvergenceWarning", "DataError", "DataWarning", "NoSolutionError"]
__all__ += [*_HOME_OF, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"bayesprov.{name}")
    if name in _HOME_OF:
        return getattr(import_module(f"bayesprov.{_HOME_OF[name]}"), name)
    raise AttributeError(f"module 'bayesprov' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
