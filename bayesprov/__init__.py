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
    "CompositeModel": "models.composite",
    "LKJ": "models.priors",
    "Priors": "models.priors",
    "ProviderModel": "models.provider",
    "ReadmissionModel": "models.readmission",
    "UniformMargins": "models.priors",
    "Wishart": "models.priors",
    "load": "results.saving",
    "read_table": "data.reading",
    "report": "reporting.report",
    "build_cohort": "data.cohort",
    "baseline_table": "studies.split",
    "split_patients": "studies.split",
    "select_variables": "studies.selection",
    "compare_methods": "studies.method_comparison",
    "learning_curves": "studies.learning_curves",
    "cluster_size": "studies.cluster_size",
    "Doctors": "studies.attenuation",
    "compare_periods": "studies.periods",
    "compare_stratified": "studies.stratified",
    "forecast_check": "studies.forecast",
    "patients_needed": "studies.attenuation",
    "prior_sensitivity": "studies.prior_sensitivity",
    "simulation_study": "studies.correlation_simulations",
    "stratified_correlation": "studies.attenuation",
    "stratified_effects": "studies.stratified",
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
