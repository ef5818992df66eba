"""Make numba optimise a kernel once, together with private copies of all that it calls.

Left alone, numba optimises and emits a function again inside each of its callers, at every depth,
which is most of the time that compiling takes. The copies round differently and share one name, so
a seed's draws would also depend on which copy the process happened to load first.
"""

from typing import Any

from llvmlite.binding import Linkage, ModuleRef, ValueRef
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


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


class EntryCompiler(Compiler):
    library: type[JITCodeLibrary] = _EntryLibrary

    def compile_extra(self, func: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


class CalleeCompiler(EntryCompiler):
    library = _CalleeLibrary
