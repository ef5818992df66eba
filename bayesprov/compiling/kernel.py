"""How every kernel is compiled: without the GIL, and cached on disk.

`linking.py` uses numba's private API, so only the releases that it was tested with get it. Any
other gets plain `njit`, which is right but compiles more slowly, and again in every process.
"""

from collections.abc import Callable
from typing import Any, cast

import numba

TESTED_NUMBA = ("0.68.",)

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    # Sums may be reordered so that they vectorise. NaN and infinity keep their meaning.
    "fastmath": {"contract", "reassoc", "nsz"},
}


def kernel[F: Callable[..., Any]](function: F, inline: bool = False) -> F:
    """Compile a function that makes no arrays, and so needs no reference counts."""
    if numba.config.DISABLE_JIT or not numba.__version__.startswith(TESTED_NUMBA):
        return cast(F, numba.njit(function, forceinline=inline, **_OPTIONS))
    from bayesprov.compiling.linking import LinkedKernel

    return cast(F, LinkedKernel(function, inline, _OPTIONS))


def scalar[F: Callable[..., Any]](function: F) -> F:
    """Compile a function of numbers into its callers, so that their loops vectorise."""
    return kernel(function, inline=True)
