"""Fully Bayesian profiling of doctors, hospitals and nursing homes from noisy data."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi load on first use, so that `import bayesprov` and `--help` are instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
