"""Write a fit's report."""

from os import PathLike
from pathlib import Path
from typing import Any

from markupsafe import escape

from bayesprov.files import atomic_path
from bayesprov.reporting.findings import findings
from bayesprov.reporting.tables import result_tables
from bayesprov.results.fit import Fit


def report(
    fit: Fit,
    path: str | PathLike[str],
    *,
    hide_counts_below: int | None = None,
    provider: Any = None,
    title: str | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Path:
    """Write the findings and tables as one HTML page."""
    options["hide_counts_below"] = hide_counts_below
    parts = [f"<!doctype html><meta charset=utf-8><h1>{escape(title or 'Report')}</h1>"]
    parts += [f"<p>{escape(sentence)}</p>" for sentence in findings(fit, **options)]
    for stem, table in result_tables(fit, **options).items():
        parts += [f"<h2>{escape(stem)}</h2>", table.to_html(index=False, max_rows=50)]
    with atomic_path(path, overwrite=overwrite) as temporary:
        temporary.write_text("\n".join(parts), encoding="utf-8")
    return Path(path)
