"""Write a file whole or not at all, and never over another unasked."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from secrets import token_hex

from bayesprov.errors import DataError


@contextmanager
def atomic_path(path: str | PathLike[str], *, overwrite: bool) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and move what was written there into place.

    Missing folders are made. If the block fails, whatever was at `path` stays as it was.
    """
    target = Path(path).expanduser()
    _check_free(target, overwrite)
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".partial-{token_hex(4)}{target.suffix}")
    try:
        yield temporary
        _check_free(target, overwrite)  # another run may have finished meanwhile
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _check_free(target: Path, overwrite: bool) -> None:
    if target.is_dir():
        raise DataError(f"{target} is a folder. Name a file in it.")
    if target.exists() and not overwrite:
        raise DataError(f"{target} already exists. Choose another name, or pass `overwrite=True`.")
