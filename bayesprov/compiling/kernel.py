"""How every kernel is compiled: without the GIL, and cached on disk."""

from collections.abc import Callable
from functools import cached_property, partial, update_wrapper
from typing import Any, cast

import numba

from bayesprov.compiling.cache import KernelCache
from bayesprov.compiling.linking import CalleeCompiler, EntryCompiler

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
        entry._cache = KernelCache(self._function)
        return entry


def kernel[F: Callable[..., Any]](function: F, inline: bool = False) -> F:
    """Compile a function that makes no arrays, and so needs no reference counts."""
    return function if numba.config.DISABLE_JIT else cast(F, _Kernel(function, inline))


def scalar[F: Callable[..., Any]](function: F) -> F:
    """Compile a function of numbers into its callers, so that their loops vectorise."""
    return kernel(function, inline=True)
