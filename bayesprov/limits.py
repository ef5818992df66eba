"""The sizes past which bayesprov refuses at once, each well above real use."""

from pathlib import Path

from bayesprov.errors import DataError

MAX_ROWS = 50_000_000
MAX_LEVELS = 3
MAX_STRATA = 60
MAX_CATEGORIES = 1_000
MAX_TERMS = 2_000

_ALWAYS_FITS = 50e6  # bytes; asking the system would slow small fits for nothing
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_rows(rows: int) -> None:
    """Refuse a table that is empty or too long."""
    if rows == 0:
        raise DataError("The table has no rows.")
    if rows > MAX_ROWS:
        raise DataError(
            f"The table has {rows:,} rows and the limit is {MAX_ROWS:,}. Add up rows that share "
            "their provider and covariates, and give the counts with trials=."
        )


def check_strata(name: str, strata: int) -> None:
    """Refuse too many strata or indicators."""
    if strata > MAX_STRATA:
        raise DataError(
            f"Column {name!r} has {strata:,} distinct values, and the limit on strata or "
            f"indicators is {MAX_STRATA}. Check that it is the right column, or group its values."
        )


def check_categories(name: str, categories: int, rows: int) -> None:
    """Refuse a categorical covariate that is an id or free text."""
    if categories > MAX_CATEGORIES or categories > max(50, rows / 2):
        raise DataError(
            f"Covariate {name!r} has {categories:,} categories in {rows:,} rows, so it looks like "
            f"an id (the limit is {MAX_CATEGORIES:,}, and two rows a category once past 50). "
            "Providers belong in levels=. Otherwise group its values or leave it out."
        )


def check_terms(terms: int) -> None:
    """Refuse a formula that expands to too many columns."""
    if terms > MAX_TERMS:
        raise DataError(
            f"The formula expands to {terms:,} or more terms and the limit is {MAX_TERMS:,}. "
            "Use fewer interactions or categories."
        )


def check_memory(needed: float, what: str, remedy: str) -> None:
    """Refuse to allocate `needed` bytes for `what` if they are not there."""
    if needed > _ALWAYS_FITS and needed > (available := available_memory()):
        raise DataError(
            f"{what} needs about {needed / 1e9:.1f} GB of memory and {available / 1e9:.1f} GB "
            f"is available. {remedy}"
        )


def available_memory() -> int:
    """Return the bytes that this process can still use, within its container's limit if any."""
    import psutil

    available = psutil.virtual_memory().available
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        return min(available, int(limit) - psutil.Process().memory_info().rss)
    return available
