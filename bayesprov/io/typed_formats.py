"""Read the formats that record each column's type: Parquet, SAS, SPSS and Stata."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from bayesprov.columns.spelling import as_text
from bayesprov.io.column_types import Typing, text_cells
from bayesprov.io.layout import assembled
from bayesprov.messages import listed, warn

_READSTAT = {
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".sav": "read_sav",
    ".xpt": "read_xport",
    ".zsav": "read_sav",
}
TYPED_FORMATS = (".parquet", ".pq", *_READSTAT)


def read_typed(file: Path, encoding: str | None, typing: Typing) -> pd.DataFrame:
    """Read a file's columns, with value labels in place of their codes."""
    frame, value_labels = _stored(file, encoding)
    headers = [str(name) for name in frame.columns]
    columns = []
    for name, (_, values) in zip(headers, frame.items(), strict=True):
        if name in value_labels:
            values = _labelled(name, values, value_labels[name], typing)
        elif isinstance(values.dtype, pd.StringDtype):
            values = typing.column(name, pa.chunked_array(pa.array(values)), None)
        elif typing.wants_text(name):
            values = typing.column(name, text_cells(values), None)
        columns.append(values)
    return assembled(headers, columns)


def _stored(file: Path, encoding: str | None) -> tuple[pd.DataFrame, dict[str, dict[Any, str]]]:
    suffix = file.suffix.lower()
    if suffix not in _READSTAT:
        frame = pd.read_parquet(file)
        return frame.reset_index(drop=not any(frame.index.names)), {}
    import pyreadstat

    read = partial(getattr(pyreadstat, _READSTAT[suffix]), file, dates_as_pandas_datetime=True)
    try:
        if suffix == ".dta":  # pandas is five times as fast, but refuses a label that codes share
            labels = read(encoding=encoding, metadataonly=True)[1].variable_value_labels
            return pd.read_stata(file, convert_categoricals=False), labels
        try:
            frame, about = read(encoding=encoding)
        except UnicodeDecodeError:  # SAS's transport files record no encoding
            frame, about = read(encoding=encoding or "cp1252")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(error) from error
    return frame.infer_objects(), about.variable_value_labels


def _labelled(name: str, values: pd.Series, labels: dict[Any, str], typing: Typing) -> pd.Series:
    positions, codes = pd.factorize(values, sort=True)
    texts = [labels.get(code, as_text(code)) for code in codes]
    shared = [
        text for text, uses in Counter(texts).items() if uses > 1 and text not in typing.na_values
    ]
    if typing.wants_text(name):  # two providers may have one name
        texts = [
            f"{text} ({as_text(code)})" if text in shared else text
            for text, code in zip(texts, codes, strict=True)
        ]
    elif shared:
        warn(
            f"In column {name!r}, codes that share a label are read as one: {listed(shared)}. "
            "To keep them apart, name the column with read_table(path, text=)."
        )
    kinds = typing.column(name, text_cells(pd.Series(texts, dtype=object)), None)
    cells = pd.Series(kinds.array.take(positions, allow_fill=True))
    # Partial labels stay text, so that an age labelled only at 99 is no set of categories.
    if typing.wants_text(name) or not labels.keys() >= set(codes):
        return cells
    return cells.astype(pd.CategoricalDtype(kinds.dropna().unique(), ordered=True))
