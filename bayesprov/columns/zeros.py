"""Find ids that are written both with and without their leading zeros."""

import re

import numpy as np
import pandas as pd

from bayesprov.arguments import one_of
from bayesprov.arrays import Integers
from bayesprov.columns.values import Labels
from bayesprov.errors import DataError
from bayesprov.messages import counted, listed

# The zeros of 0001 and H01, and the ".0" of a number that was once a float.
_PADDING = re.compile(r"^([^\d.]*)0+(?=\d)|(?<=\d)\.0$")


def settle_zeros(
    name: str, ids: Labels, leading_zeros: str, parent: Integers | None = None
) -> tuple[Labels, list[str]]:
    """Apply `leading_zeros=` to a column of ids. Return the ids and a note.

    Two spellings under different parents are two units anyway, so they are left alone.
    """
    one_of("leading_zeros", leading_zeros, ("error", "ignore", "keep"))
    if leading_zeros == "keep" or ids.values.inferred_type != "string":
        return ids, []
    texts = ids.values.tolist()
    if len(set(map(len, texts))) == 1:
        return ids, []
    bare, distinct = pd.factorize(np.array([_PADDING.sub(r"\1", text) for text in texts], object))
    if len(distinct) == len(texts):
        return ids, []
    used = pd.DataFrame({"code": ids.codes, "parent": 0 if parent is None else parent})
    used = used[used.code >= 0].drop_duplicates().sort_values("code")
    used["bare"] = bare[used.code]
    twins = used[used.duplicated(["parent", "bare"], keep=False)].drop_duplicates("code")
    if twins.empty:
        return ids, []
    spellings = [[texts[at] for at in codes] for _, codes in twins.groupby("bare").code]
    found = (
        f"Column {name!r} writes {counted(len(spellings), 'id')} both with and without leading "
        f"zeros, such as {listed(spellings[0])}."
    )
    if leading_zeros == "error":
        raise DataError(
            f'{found} Each would be fitted as two providers. Pass leading_zeros="ignore" if they '
            'are the same, or leading_zeros="keep" if they differ.'
        )
    fullest = np.empty(len(distinct), np.int64)
    for at in sorted(range(len(texts)), key=lambda at: len(texts[at].removesuffix(".0"))):
        fullest[bare[at]] = at
    kept, codes = np.unique(fullest[bare], return_inverse=True)
    note = f"{counted(len(spellings), 'id')} in {name!r} with and without leading zeros: merged."
    return Labels(np.append(codes, -1)[ids.codes], ids.values[kept]), [note]
