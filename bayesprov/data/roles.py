"""How a table is read: which column does what. A saved fit keeps this, as plain JSON values."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Roles:
    """A model's arguments about its data. A composite's indicator is `strata`."""

    outcome: str
    formula: str
    levels: tuple[str, ...] = ()
    strata: str | None = None
    trials: str | None = None
    expected: str | None = None
    link: Any = "logit"
    event: Any = None
    missing: str = "error"
    suppressed_below: int | None = None
    fixed: tuple[str, ...] = ()
    traits: str | None = None
    mundlak: Any = False
