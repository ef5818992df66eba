"""Keep compiled kernels on disk, under a digest of all the source that went into them.

numba's own cache misses a change in a callee's file. This one only ever saves time: whatever cannot
be read or written is compiled afresh.
"""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache, _CacheLocator
from platformdirs import user_cache_path

_ROOT = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(rb"^from (bayesprov\.[\w.]+) import", re.MULTILINE)


@cache
def source_digest(file: Path) -> str:
    """Return a digest of a file and of every file of the package that it imports, at any depth."""
    sources, waiting = {}, [file]
    while waiting:
        if (path := waiting.pop()) not in sources and path.is_file():
            sources[path] = path.read_bytes()
            names = map(bytes.decode, _OWN_IMPORT.findall(sources[path]))
            waiting += [_ROOT / f"{name.replace('.', '/')}.py" for name in names]
    return hashlib.sha256(b"".join(sources.values())).hexdigest()[:16]


class _Locator(_CacheLocator):
    def __init__(self, file: str) -> None:
        self._py_file = file
        self._digest = source_digest(Path(file))

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> Self:
        return cls(file)

    def get_cache_path(self) -> str:
        return str(Path(numba.config.CACHE_DIR or user_cache_path("bayesprov")) / self._digest)

    def get_source_stamp(self) -> str:
        return self._digest

    def get_disambiguator(self) -> str:
        return self._digest


class _Results(CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class KernelCache(FunctionCache):
    _impl_class = _Results

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)
