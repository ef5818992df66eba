"""Make numba optimise a kernel once, together with private copies of all that it calls.

Left alone, numba optimises and emits a function again inside each of its callers, at every depth,
which is most of the time that compiling takes. The copies round differently and share one name, so
a seed's draws would also depend on which copy the process happened to load first.

All use of numba's private API is in this file.
"""

import inspect
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial, update_wrapper
from pathlib import Path
from typing import Any

import numba
from llvmlite.binding import Linkage, ModuleRef, ValueRef
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.serialize import dumps

from bayesprov.compiling.cache import entry_path, read_entry, write_entry


class LinkedKernel:
    """A function that is compiled in one way for Python to call, and in another for kernels."""

    def __init__(self, function: Callable[..., Any], inline: bool, options: dict[str, Any]) -> None:
        update_wrapper(self, function)
        self._function, self._inline = function, inline
        self._jit = partial(numba.njit, function, no_cfunc_wrapper=True, _nrt=False, **options)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self._entry(*arguments, **named)

    @property
    def _numba_type_(self) -> Any:
        return numba.typeof(self._callee)

    @cached_property
    def _callee(self) -> Any:
        options = {"no_cpython_wrapper": True, "forceinline": self._inline}
        return self._jit(pipeline_class=_CalleeCompiler, **options)

    @cached_property
    def _entry(self) -> Any:
        entry = self._jit(pipeline_class=_EntryCompiler)
        entry._cache = _DiskCache(self._function)
        return entry


class _DiskCache(NullCache):
    """One file for each signature. numba's shared index can mix them up when processes race."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with suppress(Exception):  # unpickling can raise anything
            if (path := self._path(signature, context.codegen())) and (entry := read_entry(path)):
                return CompileResult._rebuild(context, *pickle.loads(entry))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses that hold in this process alone
            return
        with suppress(Exception):
            if path := self._path(signature, compiled.codegen):
                write_entry(path, dumps(compiled._reduce()))

    def _path(self, signature: Any, codegen: Any) -> Path | None:
        function, config = self._function, numba.config
        closure = dumps([cell.cell_contents for cell in function.__closure__ or ()])
        which = (function.__qualname__, function.__code__.co_firstlineno, closure, str(signature))
        how = (sys.version, numba.__version__, codegen.magic_tuple(), config.BOUNDSCHECK)
        return entry_path(Path(inspect.getfile(function)), repr((which, how)))


def _definitions(module: ModuleRef) -> list[ValueRef]:
    return [function for function in module.functions if not function.is_declaration]


class _EntryLibrary(JITCodeLibrary):
    """Code that Python calls. No other library can stand in for its callees."""

    def _optimize_final_module(self) -> None:
        for function in _definitions(self._final_module):
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._optimize_final_module()


class _CalleeLibrary(JITCodeLibrary):
    """Code that is only linked into callers, so it is neither optimised nor emitted."""

    def _optimize_functions(self, ll_module: ModuleRef) -> None:
        super()._optimize_functions(ll_module)
        for function in _definitions(ll_module):
            # A loop copied into every caller compiles slowly and runs no faster.
            if not any(b"alwaysinline" in each for each in function.attributes):
                function.add_function_attribute("noinline")

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        for function in _definitions(self._shared_module):
            function.linkage = Linkage.linkonce_odr
        for function in _definitions(self._final_module):
            function.linkage = Linkage.available_externally


class _EntryCompiler(Compiler):
    library: type[JITCodeLibrary] = _EntryLibrary

    def compile_extra(self, func: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


class _CalleeCompiler(_EntryCompiler):
    library = _CalleeLibrary
