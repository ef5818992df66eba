"""A script asks for findings, tables and a page in turn, and all three need the same tables."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from bayesprov.results.fit import Fit

_KNOWN: WeakKeyDictionary[Fit, dict[Any, Any]] = WeakKeyDictionary()


def once[T](fit: Fit, key: Any, compute: Callable[[], T]) -> T:
    """Compute a result when it is first asked for, and keep it as long as the fit lives."""
    known = _KNOWN.setdefault(fit, {})
    if key not in known:
        known[key] = compute()
    return known[key]
