"""Read a CSV or TSV file."""

import codecs
import csv
import math
import re
import statistics
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from itertools import islice, repeat
from pathlib import Path

import charset_normalizer
import clevercsv
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayesprov.errors import DataError
from bayesprov.io.column_types import Typing, number_style
from bayesprov.io.layout import SAMPLE_ROWS, Layout, assembled
from bayesprov.io.unpacking import unpacked
from bayesprov.messages import counted, listed

# In order of preference. A table holds too little prose for its language to choose between them.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = [",", ";", "\t", "|"]
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_MOST_COLUMNS, _LONGEST_LINE = 20_000, 1 << 20  # a sheet of Excel has 16,384 columns


def read_delimited(
    path: Path, encoding: str | None, sep: str | None, layout: Layout, typing: Typing
) -> pd.DataFrame:
    """Read every cell as text, and then give each column its type."""
    headers, cells, sep, sample = _split(path, encoding, sep, layout, typing.na_values)
    style = number_style((cell for row in sample for cell in row), typing.decimal, sep)
    # Each column's text is let go as soon as it has been converted.
    texts = (cells.pop(0) for _ in headers)
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        columns = list(pool.map(typing.column, headers, texts, repeat(style)))
    pa.default_memory_pool().release_unused()
    return assembled(headers, columns)


def _split(
    path: Path, encoding: str | None, sep: str | None, layout: Layout, na_values: Sequence[str]
) -> tuple[list[str], list[pa.ChunkedArray], str, Sequence[list[str]]]:
    """Return the headers, the columns of text, the separator and the first rows."""
    content = _as_utf8(unpacked(path), encoding)
    skipped = layout.skiprows or 0
    lines = [line[0] for line in islice(_LINE.finditer(content), skipped + SAMPLE_ROWS)]
    texts = [line.decode(errors="replace") for line in lines[skipped:]]
    if not "".join(texts).strip():
        raise DataError(f"{path.name} is empty.")
    _check_width(max(texts, key=len))
    sep = sep or _separator(texts)
    reader = csv.reader(texts, delimiter=sep, skipinitialspace=True)
    rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    layout.check(rows, found := layout.header(rows))
    headers, header, sample = found.names, found.end - 1, rows[found.end :]
    lengths = [len(row) for row in sample if any(row)]
    width = statistics.mode(lengths) if lengths else len(headers)
    if not any(headers[width:]) and not any(any(row[len(headers) :]) for row in sample):
        headers = (headers + [""] * width)[:width]  # only some lines end in a separator

    start = sum(map(len, lines[: skipped + ends[header]]))
    if texts[ends[header] - 1].count(f"{sep} ") == len(headers) - 1 > 0:
        # Arrow would take a quote that follows a space for part of the text.
        content, start = content[start:].replace(f'{sep} "'.encode(), f'{sep}"'.encode()), 0
    columns = _columns(content, start, sep, len(headers), na_values)
    return headers, columns, sep, sample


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
    if (at := content.find(b"\0")) >= 0:
        order = "le" if at % 2 else "be"
        raise DataError(
            f"The file has {counted(content.count(b'\0'), 'NUL byte')}, the first on line "
            f"{content.count(b'\n', 0, at) + 1:,}. It is damaged, or not text, or UTF-16 with no "
            f'byte order mark. Export it again, or try read_table(path, encoding="utf-16-{order}").'
        )
    return content.removeprefix(codecs.BOM_UTF8)


def _check_width(line: str) -> None:
    fields = max(map(line.count, _SEPARATORS)) + 1
    if fields > _MOST_COLUMNS or len(line) > _LONGEST_LINE:
        raise DataError(
            f"A line has {counted(fields, 'column')} in {len(line):,} characters, and the limits "
            f"are {_MOST_COLUMNS:,} and {_LONGEST_LINE:,}. Save the table with a line for each "
            "patient or provider, and only the columns that you need."
        )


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
