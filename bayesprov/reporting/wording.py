"""How the report writes names and numbers."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bayesprov.families.family import Family
from bayesprov.messages import singular as singular

type Format = Callable[[float], str]

PARTS = {2: "half", 3: "third", 4: "quarter", 5: "fifth"}
_MINUS = "\N{MINUS SIGN}"


def plural(column: str) -> str:
    """Return the plural of a column's name, such as "facility"."""
    noun = singular(column)
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        return f"{noun[:-1]}ies"
    if noun.endswith(("ss", "x", "ch", "sh")):
        return f"{noun}es"
    return noun if noun.endswith("s") else f"{noun}s"


def number_of(count: int, noun: str) -> str:
    return f"{count:,} {singular(noun) if count == 1 else plural(noun)}"


def some(count: int) -> str:
    return f"{count:,}" if count else "none"


def agreeing(count: int, one: str, several: str) -> str:
    """Return the form of a verb that goes with `some(count)`."""
    return several if count > 1 else one


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def joined(parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} and {parts[-1]}"


def decimals(places: int, scale: float = 1.0, unit: str = "") -> Format:
    return lambda value: f"{scale * value:z,.{places}f}{unit}".replace("-", _MINUS)


count, two_places, whole_percent = decimals(0), decimals(2), decimals(0, 100, "%")


def significant(value: float, digits: int = 3) -> str:
    """Write a number of any size to so many digits or more."""
    size = abs(value)
    if 1e-4 <= size < 1e9:
        return decimals(max(digits - 1 - int(np.floor(np.log10(size))), 0))(value)
    return f"{value:z.{digits}g}".replace("-", _MINUS)


def probability(value: float) -> str:
    """Write a share of draws, which never shows that something is certain."""
    return "<1%" if value < 0.01 else ">99%" if value > 0.99 else whole_percent(value)


def format_for(values: Any, *, rates: bool) -> Format:
    """Return percentages for rates, or plain numbers, with the decimals that tell them apart."""
    known = np.asarray(values, float)
    known = known[np.isfinite(known)]
    size = (np.median(np.abs(known)) if rates else known.std()) if len(known) else 0.0
    scale = 100 if rates else 1
    places = int(np.clip(1 - np.floor(np.log10(scale * size)), rates, 8)) if size > 0 else 2
    return decimals(places, scale, "%" * rates)


def format_in(family: Family, values: Any) -> Format:
    """Return the format of a family's rates: percentages, rates per thousand, or plain numbers."""
    if family.is_share:
        return format_for(values, rates=True)
    known = np.abs(np.asarray(values, float))
    size = float(np.median(known)) if len(known := known[known > 0]) else 1.0
    per = 1000 ** int(np.ceil(-np.log10(size * 10) / 3)) if family.measure == "rate" else 1
    places = 2 if family.measure == "ratio" else 2 - int(np.floor(np.log10(size * max(per, 1))))
    if not family.by_ratio and np.ptp(known := np.append(known, size)) > 0:
        places = max(places, 1 - int(np.floor(np.log10(known.std()))))
    return decimals(int(np.clip(places, 0, 8)), max(per, 1), f" per {per:,}" * (per > 1))


def roughly(number: str) -> str:
    """Mark a rounded estimate, and drop the zeros that would claim more."""
    return "\N{ALMOST EQUAL TO}" + re.sub(r"(\.\d*[1-9])0+(?![\d.])|\.0+(?![\d.])", r"\1", number)


def term_name(term: str) -> str:
    """Write a formula's "insulin[T.Up]" as "insulin = Up"."""
    return re.sub(r"\[T\.(.*?)\](?=:|$)", r" = \1", term)


def with_interval(row: Any, write: Format) -> str:
    mean, lower, upper = row["mean"], row["lower"], row["upper"]
    if np.isnan(lower):
        return f"about {roughly(write(mean))[1:]}"
    return f"{write(mean)} (95% interval {write(lower)} to {write(upper)})"


def ratio_format(row: Any) -> Format:
    """Return enough decimals to show the interval of a ratio per small unit, such as a dollar."""
    width = row["upper"] - row["lower"]
    return (
        decimals(int(np.clip(-np.floor(np.log10(width)), 2, 9))) if 0 < width < 1e6 else significant
    )
