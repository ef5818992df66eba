"""Keep compiled kernels on disk, under a digest of all the source that went into them.

numba's own cache misses a change in a callee's file, and stops at a damaged entry. This one only
ever saves time: whatever cannot be read or written is compiled afresh.
"""

import gzip
import hashlib
import re
import time
import zlib
from contextlib import suppress
from pathlib import Path

import numba
from platformdirs import user_cache_path

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^ *(?:from (bayesprov\S*) )?import (\([^)]*\)|.*)", re.MULTILINE)
_IMPORTED_AT = time.time()


def source_digest(file: Path) -> str:
    """Return a digest of a file and of every file of the package that it imports, at any depth."""
    return _digest(_sources(file))


def entry_path(file: Path, key: str) -> Path | None:
    """Return where to keep a kernel of this file, or None if its source cannot be vouched for."""
    sources = _sources(file)
    # After an upgrade under a running process, the files are no longer the code that it holds.
    changes = [when for path in sources for when in (path.stat().st_mtime, path.stat().st_ctime)]
    if not sources or any(_IMPORTED_AT < when <= time.time() for when in changes):
        return None
    folder = Path(numba.config.CACHE_DIR or user_cache_path("bayesprov")) / _digest(sources)
    return folder / f"{file.stem}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.nbc"


def read_entry(path: Path) -> bytes:
    """Return an entry, or nothing. gzip's checksum catches one that is damaged or half written."""
    try:
        return gzip.decompress(path.read_bytes())
    except (OSError, EOFError, zlib.error):
        return b""


def write_entry(path: Path, content: bytes) -> None:
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(content, compresslevel=1))


def _sources(file: Path) -> dict[Path, str]:
    sources, waiting = {}, [file]
    while waiting:
        if (path := waiting.pop()) in sources or not path.is_file():
            continue
        sources[path] = path.read_text(encoding="utf-8")
        for package, imported in _IMPORT.findall(sources[path]):
            names = re.findall(r"[\w.]+", imported)
            for module in [package, *(f"{package}.{name}" for name in names)] if package else names:
                if module.startswith("bayesprov."):
                    stem = _ROOT.joinpath(*module.split("."))
                    waiting += [stem.with_suffix(".py"), stem / "__init__.py"]
    return sources


def _digest(sources: dict[Path, str]) -> str:
    return hashlib.sha256("".join(sources.values()).encode()).hexdigest()[:16]
