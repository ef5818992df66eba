"""What one cell of text means, however it was typed: a name, a number, a yes or no, or nothing."""

import re
import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# "None" is left out on purpose: in clinical data it is a finding.
MISSING_MARKERS = (
    *("", ".", "?", "NA", "N/A", "n/a", "#N/A", "<NA>"),
    *("NaN", "nan", "NaT", "NULL", "null"),
)
TRUTH = {
    **dict.fromkeys(("yes", "y", "true", "t"), 1.0),
    **dict.fromkeys(("no", "n", "false", "f"), 0.0),
}
# A leading zero marks a code, such as hospital 010001 or diagnosis 008.45.
ZERO_PADDED = re.compile(r"0\d")

# What publishers write in place of a number. It is matched against `folded` text.
NO_VALUE = re.compile(
    r"[-*_x\u2020\u2021 ]+|n[./ ]?[adr]|unk(nown)?|missing|no data|suppressed|masked|withheld"
    r"|redacted|not (available|applicable|reported|recorded|known|calculated|stated)|too few\D*"
)

# Control characters, soft hyphens, zero-width spaces, marks of direction and byte-order marks.
_INVISIBLE = re.compile(
    r"[\x00-\x08\x0e-\x1b\x7f\xad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f"
    r"\ufe00-\ufe0f\ufeff]"
)
_PLAIN_PUNCTUATION = str.maketrans("\u2018\u2019\u2013\u2014\u2212", "''---")
_THOUSANDS = {".": ", '", ",": ". '"}
_NUMBER = {
    decimal: re.compile(
        rf"[-+]?((\d+|[1-9]\d{{0,2}}([{marks}]\d{{3}})+)([{decimal}]\d*)?|[{decimal}]\d+)"
        r"([eE][-+]?\d+)?",
        re.ASCII,
    )
    for decimal, marks in _THOUSANDS.items()
}
_TO_PLAIN = {decimal: str.maketrans(decimal, ".", marks) for decimal, marks in _THOUSANDS.items()}


def as_text(value: Any) -> str:
    """Return a value as text without stray spaces or invisible characters, and 7.0 as "7"."""
    if type(value) is str and value.isascii() and value.isalnum():
        return value  # most ids
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", str(value))).split())


def folded(value: Any) -> str:
    """Return what two spellings of one category have in common."""
    if type(value) is str and value.isascii() and value.isalnum():
        return value.lower()  # most ids
    return _plain_characters(as_text(value)).casefold().removesuffix(".")


def header_key(name: Any) -> str:
    """Return what `Length of stay` and `length_of_stay` have in common."""
    return re.sub(r"[ _.-]+", "_", folded(name))


def plain_number(text: str, decimal: str = ".") -> str | None:
    """Return a number as Python spells it, or None if `text` is none under this decimal mark."""
    text = _plain_characters(text)
    return text.translate(_TO_PLAIN[decimal]) if _NUMBER[decimal].fullmatch(text) else None


def plain_numbers(texts: pa.Array, decimal: str) -> pa.Array:
    """Apply `plain_number` to a whole array, at Arrow's speed."""
    if (unusual := pc.invert(pc.string_is_ascii(texts))).true_count:
        respelled = map(_plain_characters, texts.filter(unusual).to_pylist())
        texts = pc.replace_with_mask(texts, unusual, pa.array(respelled, texts.type))
    matches = pc.match_substring_regex(texts, f"^{_NUMBER[decimal].pattern}$")
    texts = pc.if_else(matches, texts, None)
    for mark in _THOUSANDS[decimal]:
        texts = pc.replace_substring(texts, mark, "")
    return pc.replace_substring(texts, decimal, ".")


def as_number(value: Any) -> float:
    """Return the number that a cell holds or spells, else NaN."""
    if isinstance(value, int | float | np.number | np.bool_):
        return float(value)
    text = as_text(value)
    if plain := plain_number(text):
        return float(plain)
    return {"true": 1.0, "false": 0.0}.get(text.lower(), np.nan)


def as_truth(value: Any) -> float:
    """Return 1 for a yes, 0 for a no, and otherwise `as_number(value)`."""
    return TRUTH.get(folded(value), as_number(value))


def _plain_characters(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFKC", text).translate(_PLAIN_PUNCTUATION)
