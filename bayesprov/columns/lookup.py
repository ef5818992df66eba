"""Find the labels that a user names."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

import pandas as pd

from bayesprov.arrays import Integers
from bayesprov.errors import DataError


def positions_of(wanted: Sequence[Any], labels: pd.Index, kind: str) -> Integers:
    """Return where each label is. They are compared as text, so that 7 finds "7"."""
    texts, asked = labels.astype(str), [str(label) for label in wanted]
    positions = texts.get_indexer(pd.Index(asked, dtype=str))
    if unknown := [label for label, at in zip(asked, positions, strict=True) if at < 0]:
        padded = texts[texts.str.lstrip("0") == unknown[0].lstrip("0")].tolist()
        close = padded or get_close_matches(unknown[0], texts.tolist(), 3)
        hint = f"The closest are {close}" if close else f"The first are {texts[:5].tolist()}"
        which = repr(unknown[0]) if len(unknown) == 1 else f"{unknown[:5]} ({len(unknown)} in all)"
        raise DataError(f"There is no {kind} {which}. {hint}.")
    return positions
