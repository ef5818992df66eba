"""Make numba optimise a kernel once, together with private copies of all that it calls.

Left alone, numba optimises and emits a function again inside each of its callers, at every depth,
which is most of the time that compiling takes. The copies round differently and share one name, so
a seed's draws would also depend on which copy the process happened to load first.

All use of numba's private API is in this file.
"""

import gc
import inspect
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial, update_wrapper
from pathlib import Path
from typing import Any

import numba
from llvmlite.binding import (
    Linkage,
    ModuleRef,
    ValueRef,
    create_pass_builder,
    create_pipeline_tuning_options,
)
from numba.core import typed_passes, untyped_passes
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult, Flags
from numba.core.compiler_machinery import PassManager
from numba.core.serialize import dumps
from numba.core.types.misc import unliteral

from bayesprov.compiling.cache import entry_path, read_entry, write_entry

# numba's other passes serve closures, array expressions and the like, which no kernel has.
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    typed_passes.NopythonTypeInference,
    typed_passes.IRLegalization,
    typed_passes.AnnotateTypes,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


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
        callee = self._jit(pipeline_class=_CalleeCompiler, **options)
        template = callee.get_call_template
        # numba would compile it again for each constant that it is given.
        callee.get_call_template = lambda given, named: template([*map(unliteral, given)], named)
        return callee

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


class _Library(JITCodeLibrary):
    _linking_libraries: list[Any]
    callees: list[Any]

    def _optimize_functions(self, ll_module: ModuleRef) -> None:
        """numba builds a pipeline for every function, even one that is only declared."""
        ll_module.data_layout = self._codegen._data_layout
        for function in _definitions(ll_module):
            passes, builder = self._codegen._function_pass_manager()
            passes.run(function, builder)


class _EntryLibrary(_Library):
    """Code that Python calls. No other library can stand in for its callees."""

    def finalize(self) -> None:
        own = {function.name for function in _definitions(self._final_module)}
        libraries = list(dict.fromkeys(self._linking_libraries))
        for library in libraries:
            if isinstance(library, _CalleeLibrary):
                libraries += [each for each in library.callees if each not in libraries]
        # numba's own functions are kept only if something already calls them, so they come last.
        for library in sorted(libraries, key=lambda each: not isinstance(each, _CalleeLibrary)):
            self._final_module.link_in(library._get_module_for_linking(), preserve=True)
        for function in _definitions(self._final_module):
            if function.name not in own:
                function.linkage = Linkage.internal
        self._linking_libraries = []
        super().finalize()

    def _optimize_final_module(self) -> None:
        """Optimise in one round, not numba's two. Most loops are too short to gain by unrolling."""
        options = create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization, options.loop_unrolling = True, False
        builder = create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _CalleeLibrary(_Library):
    """Code that is only linked into an entry, so it is not linked, optimised or emitted itself."""

    def finalize(self) -> None:
        self.callees, self._linking_libraries = list(dict.fromkeys(self._linking_libraries)), []
        super().finalize()

    def _optimize_final_module(self) -> None:
        for function in _definitions(self._final_module):
            # A loop copied into every caller compiles slowly and runs no faster.
            if not any(b"alwaysinline" in each for each in function.attributes):
                function.add_function_attribute("noinline")
        self._shared_module = self._final_module.clone()
        for function in _definitions(self._final_module):
            function.linkage = Linkage.available_externally

    def _verify_declare_only_symbols(self) -> None:
        pass


class _Flags(Flags):
    def values(self) -> dict[str, Any]:
        """Return only those that are set. numba compares them at every look-up of an operator."""
        return self._values


class _EntryCompiler(Compiler):
    library: type[JITCodeLibrary] = _EntryLibrary

    def define_pipelines(self) -> list[PassManager]:
        pipeline = PassManager("kernel")
        for each in _PASSES:
            pipeline.add_pass(each)
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, func: Any) -> Any:
        self.state.flags = _Flags(self.state.flags)
        self.state.library = self.library(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        # Searching numba's millions of small objects for cycles would take a quarter of the time.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(func)
        finally:
            if was_collecting:
                gc.enable()


class _CalleeCompiler(_EntryCompiler):
    library = _CalleeLibrary
