"""How every kernel is compiled: without the GIL, and cached on disk."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from platformdirs import user_cache_path

# numba misses a change in a callee's file, so the cache is named for the source of all kernels.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
SOURCE_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:16]
_CACHE = Path(numba.config.CACHE_DIR or user_cache_path("bayesprov")) / SOURCE_DIGEST


def _compile[F: Callable[..., Any]](function: F, **options: bool) -> F:
    compiled = numba.njit(
        nogil=True,
        error_model="numpy",
        # Sums may be reordered so that they vectorise. NaN and infinity keep their meaning.
        fastmath={"contract", "reassoc", "nsz"},
        no_cfunc_wrapper=True,
        **options,
    )(function)
    if not numba.config.DISABLE_JIT:
        configured, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE)
        try:
            compiled.enable_caching()
        finally:
            numba.config.CACHE_DIR = configured
    return cast(F, compiled)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that makes no arrays, and so needs no reference counts."""
    return _compile(function, _nrt=False)


def scalar[F: Callable[..., Any]](function: F) -> F:
    """Compile a function of numbers into its callers, so that their loops vectorise."""
    return _compile(function, _nrt=False, forceinline=True)
