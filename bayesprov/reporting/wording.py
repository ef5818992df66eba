"""How the report writes names and numbers."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesprov.formats import Decimals, Format, significant


def plural(noun: str) -> str:
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        return f"{noun[:-1]}ies"
    if noun.endswith(("ss", "x", "ch", "sh")):
        return f"{noun}es"
    return noun if noun.endswith("s") else f"{noun}s"


def number_of(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else plural(noun)}"


def some(count: int) -> str:
    return f"{count:,}" if count else "none"


def agreeing(count: int, one: str, several: str) -> str:
    """Return the form of a verb that goes with `some(count)`."""
    return several if count > 1 else one


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def joined(parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} and {parts[-1]}"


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
        Decimals(int(np.clip(-np.floor(np.log10(width)), 2, 9))) if 0 < width < 1e6 else significant
    )
