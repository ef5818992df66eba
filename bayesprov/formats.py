"""How numbers are written, alike in sentences, tables and figures."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesprov.families.family import Family

type Format = Callable[[float], str]

_MINUS = "\N{MINUS SIGN}"


@dataclass(frozen=True)
class Decimals:
    places: int
    scale: float = 1.0
    unit: str = ""

    def __call__(self, value: float) -> str:
        return f"{self.scale * value:z,.{self.places}f}{self.unit}".replace("-", _MINUS)


count, two_places, whole_percent = Decimals(0), Decimals(2), Decimals(0, 100, "%")


def significant(value: float, digits: int = 3) -> str:
    """Write a number of any size to so many digits or more."""
    size = abs(value)
    if 1e-4 <= size < 1e9:
        return Decimals(max(digits - 1 - int(np.floor(np.log10(size))), 0))(value)
    return f"{value:z.{digits}g}".replace("-", _MINUS)


def probability(value: float) -> str:
    """Write a share of draws, which never shows that something is certain."""
    return "<1%" if value < 0.01 else ">99%" if value > 0.99 else whole_percent(value)


def format_for(values: Any, *, rates: bool) -> Decimals:
    """Return percentages for rates, or plain numbers, with the decimals that tell them apart."""
    known = np.asarray(values, float)
    known = known[np.isfinite(known)]
    size = (np.median(np.abs(known)) if rates else known.std()) if len(known) else 0.0
    scale = 100 if rates else 1
    places = int(np.clip(1 - np.floor(np.log10(scale * size)), rates, 8)) if size > 0 else 2
    return Decimals(places, scale, "%" * rates)


def format_in(family: Family, values: Any) -> Decimals:
    """Return the format of a family's rates: percentages, rates per thousand, or plain numbers."""
    if family.is_share:
        return format_for(values, rates=True)
    known = np.abs(np.asarray(values, float))
    size = float(np.median(known)) if len(known := known[known > 0]) else 1.0
    per = 1000 ** int(np.ceil(-np.log10(size * 10) / 3)) if family.measure == "rate" else 1
    places = 2 if family.measure == "ratio" else 2 - int(np.floor(np.log10(size * max(per, 1))))
    if not family.by_ratio and np.ptp(known := np.append(known, size)) > 0:
        places = max(places, 1 - int(np.floor(np.log10(known.std()))))
    return Decimals(int(np.clip(places, 0, 8)), max(per, 1), f" per {per:,}" * (per > 1))
