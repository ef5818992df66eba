"""How every kernel is compiled: without the GIL, and cached on disk."""

import hashlib
from collections.abc import Callable
from functools import cached_property, partial, update_wrapper
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.compiler_lock import global_compiler_lock
from platformdirs import user_cache_path

from bayesprov.sampling.kernels.linking import CalleeCompiler, EntryCompiler

# numba misses a change in a callee's file, so the cache is named for the source of all kernels.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
SOURCE_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:16]
_CACHE = Path(numba.config.CACHE_DIR or user_cache_path("bayesprov")) / SOURCE_DIGEST

_jit = partial(
    numba.njit,
    nogil=True,
    error_model="numpy",
    # Sums may be reordered so that they vectorise. NaN and infinity keep their meaning.
    fastmath={"contract", "reassoc", "nsz"},
    no_cfunc_wrapper=True,
    _nrt=False,
)


class _Kernel:
    """A function that is compiled in one way for Python to call, and in another for kernels."""

    def __init__(self, function: Callable[..., Any], inline: bool) -> None:
        update_wrapper(self, function)
        self._function, self._inline = function, inline

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self._entry(*arguments, **named)

    @property
    def _numba_type_(self) -> Any:
        return numba.typeof(self._callee)

    @cached_property
    def _callee(self) -> Any:
        options = {"no_cpython_wrapper": True, "forceinline": self._inline}
        return _jit(self._function, pipeline_class=CalleeCompiler, **options)

    @cached_property
    def _entry(self) -> Any:
        entry = _jit(self._function, pipeline_class=EntryCompiler)
        with global_compiler_lock:  # numba takes the folder from a setting that threads share
            configured, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE)
            try:
                entry.enable_caching()
            finally:
                numba.config.CACHE_DIR = configured
        return entry


def kernel[F: Callable[..., Any]](function: F, inline: bool = False) -> F:
    """Compile a function that makes no arrays, and so needs no reference counts."""
    return function if numba.config.DISABLE_JIT else cast(F, _Kernel(function, inline))


def scalar[F: Callable[..., Any]](function: F) -> F:
    """Compile a function of numbers into its callers, so that their loops vectorise."""
    return kernel(function, inline=True)
