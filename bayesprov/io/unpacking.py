"""Read a file's bytes, unpacked, without filling the memory."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bayesprov import limits
from bayesprov.errors import DataError
from bayesprov.messages import listed

# Tables shrink about tenfold when packed. A small file may shrink by any factor.
_HIGHEST_RATIO, _ALWAYS_UNPACKED = 50, 250_000_000
_BLOCK = 1 << 24


def unpacked(path: Path) -> bytes:
    """Return the content of a file, or of the one table that it compresses."""
    if (opener := _OPENERS.get(path.suffix.lower())) is None:
        check_size(path, path.stat().st_size)
        return path.read_bytes()
    blocks = []
    with opener(path) as stream:
        while block := stream.read(_BLOCK):
            blocks.append(block)
            check_size(path, sum(map(len, blocks)))
    return b"".join(blocks)


def check_size(path: Path, size: int) -> None:
    """Refuse a file that unpacks to `size` bytes, if that is no table or too much to read."""
    packed = path.stat().st_size
    if size > max(_ALWAYS_UNPACKED, _HIGHEST_RATIO * packed):
        raise DataError(
            f"{path.name} expands from {packed / 1e6:,.1f} MB to at least {size / 1e6:,.0f} MB, "
            "far more than a table does. If it is one, give it as an uncompressed CSV file."
        )
    limits.check_memory(3 * size, f"Reading {path.name}", "Save fewer columns, or Parquet.")


def _only_table(path: Path) -> Any:
    with zipfile.ZipFile(path) as folder:
        names = [name for name in folder.namelist() if not name.startswith("__MACOSX")]
        tables = [name for name in names if name.lower().endswith((".csv", ".tsv"))] or names
        if len(tables) != 1:
            raise DataError(f"The archive holds {listed(tables) or 'nothing'}. Unpack one table.")
        return folder.open(tables[0])  # which keeps the archive open until it is closed


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".bz2": bz2.open,
    ".gz": gzip.open,
    ".xz": lzma.open,
    ".zip": _only_table,
}
