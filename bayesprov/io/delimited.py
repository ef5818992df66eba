"""Split a CSV or TSV file into headers and columns of text."""

import bz2
import codecs
import csv
import gzip
import lzma
import math
import statistics
import zipfile
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import clevercsv
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayesprov import limits
from bayesprov.errors import DataError
from bayesprov.io.layout import SAMPLE_ROWS, header_position
from bayesprov.messages import counted, listed

# In order of preference. A table holds too little prose for its language to choose between them.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = [",", ";", "\t", "|"]
_SAMPLE_BYTES = 1 << 20


class Delimited(NamedTuple):
    headers: list[str]
    columns: list[pa.ChunkedArray]
    separator: str
    sample: list[list[str]]  # the first rows under the header


def read_delimited(
    path: Path,
    encoding: str | None,
    sep: str | None,
    skiprows: int | None,
    na_values: Sequence[str],
) -> Delimited:
    """Read every cell as text."""
    content = _as_utf8(_DECOMPRESS.get(path.suffix.lower(), bytes)(path.read_bytes()), encoding)
    limits.check_memory(3 * len(content), f"Reading {path.name}", "Save fewer columns, or Parquet.")
    skipped = skiprows or 0
    lines = content[:_SAMPLE_BYTES].splitlines(keepends=True)[: skipped + SAMPLE_ROWS]
    texts = [line.decode(errors="replace") for line in lines[skipped:]]
    if not "".join(texts).strip():
        raise DataError(f"{path.name} is empty.")
    sep = sep or _separator(texts)
    reader = csv.reader(texts, delimiter=sep, skipinitialspace=True)
    rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    header = header_position(rows) if skiprows is None else 0
    headers, sample = rows[header], list(rows[header + 1 :])
    lengths = [len(row) for row in sample if any(row)]
    width = statistics.mode(lengths) if lengths else len(headers)
    if not any(headers[width:]) and not any(any(row[len(headers) :]) for row in sample):
        headers = (headers + [""] * width)[:width]  # only some lines end in a separator

    start = sum(map(len, lines[: skipped + ends[header]]))
    if texts[ends[header] - 1].count(f"{sep} ") == len(headers) - 1 > 0:
        # Arrow would take a quote that follows a space for part of the text.
        content, start = content[start:].replace(f'{sep} "'.encode(), f'{sep}"'.encode()), 0
    columns = _columns(content, start, sep, len(headers), na_values)
    return Delimited(headers, columns, sep, sample)


def _only_member(archive: bytes) -> bytes:
    with zipfile.ZipFile(pa.BufferReader(archive)) as folder:
        names = [name for name in folder.namelist() if not name.startswith("__MACOSX")]
        tables = [name for name in names if name.lower().endswith((".csv", ".tsv"))] or names
        if len(tables) != 1:
            raise DataError(f"The archive holds {listed(tables) or 'nothing'}. Unpack one table.")
        return folder.read(tables[0])


_DECOMPRESS: dict[str, Callable[[bytes], bytes]] = {
    ".bz2": bz2.decompress,
    ".gz": gzip.decompress,
    ".xz": lzma.decompress,
    ".zip": _only_member,
}


def _as_utf8(content: bytes, encoding: str | None) -> bytes:
    if encoding is None:
        matches = charset_normalizer.from_bytes(
            content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
        )
        possible = {name for match in matches for name in match.could_be_from_charset}
        encoding = next((name for name in _ENCODINGS if name in possible), None)
    if encoding is None:
        raise DataError(
            "The file is not UTF-8, UTF-16 or Windows-1252 text. Name its encoding with "
            "read_table(path, encoding=), or give it the extension of its real format."
        )
    if encoding != "utf_8":
        content = content.decode(encoding).encode()
    return content.removeprefix(codecs.BOM_UTF8)


def _separator(lines: list[str]) -> str:
    sample = "".join(line.rstrip("\r\n") + "\n" for line in lines[-20:])
    sample = sample.replace("'", "")  # O'Neil opens no quotation
    dialect = clevercsv.Detector().detect(sample, delimiters=_SEPARATORS)
    if dialect is None:
        raise DataError("The separator is unclear. Name it with read_table(path, sep=).")
    return dialect.delimiter or ","


def _columns(
    content: bytes, start: int, sep: str, width: int, na_values: Sequence[str]
) -> list[pa.ChunkedArray]:
    body = pa.py_buffer(content)[start:]
    if body.size == 0:
        return [pa.chunked_array([], pa.string())] * width
    ragged: list[str] = []

    def skip(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.replace(sep, "").strip():
            ragged.append(row.text)
        return "skip"

    names = [str(at) for at in range(width)]
    quoted = b'"' in content
    table = pyarrow.csv.read_csv(
        body,
        pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 22),
        pyarrow.csv.ParseOptions(
            delimiter=sep, newlines_in_values=quoted, invalid_row_handler=skip
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=list(na_values),
            strings_can_be_null=True,
        ),
    )
    if ragged:
        raise DataError(
            f"The header has {counted(width, 'field')} separated by {sep!r}, unlike "
            f"{counted(len(ragged), 'line')}: {listed(ragged, 3)}. Remove notes from under the "
            "table and quote text that holds the separator, or set sep= or skiprows= in read_table."
        )
    if all(cells.null_count for cells in table.columns):
        # Rows of bare separators go now, or their gaps would turn integers into floats.
        table = table.filter(reduce(pc.or_, (cells.is_valid() for cells in table.columns)))
    last = table.columns[-1][-1].as_py() if table.num_rows else None
    if last and "\n" in last and content.count(b'"') % 2:
        raise DataError(f"A quote before {listed([last])} is never closed. Close or remove it.")
    return table.columns
