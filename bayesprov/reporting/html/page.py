"""The parts of a page, and their rendering as one self-contained HTML file."""

import base64
import hashlib
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Self

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from bayesprov.reporting.html.table import PAGE_ROWS, PageTable

_DOTS_PER_INCH = 170
_PIXELS_PER_INCH = 96


@dataclass(frozen=True)
class Picture:
    """A figure as pixels, which hold no label as markup and no point's exact value."""

    png: str
    width: int
    caption: str
    marks: dict[str, Any] | None = None  # where the page's script points at a provider

    @classmethod
    def of(cls, figure: Any, caption: str, first: int | None = None, joined: bool = False) -> Self:
        """Draw a figure of the providers that the page numbers from `first`, if it is of any."""
        figure.set_dpi(_DOTS_PER_INCH)
        with warnings.catch_warnings():  # the tables have every label in the reader's own fonts
            warnings.filterwarnings(
                "ignore", "Glyph .* missing from font|.* does not support .* natively"
            )
            png = base64.b64encode(figure.png()).decode("ascii")
        width = round(figure.get_figwidth() * _PIXELS_PER_INCH)
        if first is None:
            return cls(png, width, caption)
        table = pd.concat([_placed(*each) for each in figure.marks])
        table = (1000 * table).round().fillna(-1).astype(int).assign(owner=first + table.index)
        height = round(1000 * figure.get_figheight() / figure.get_figwidth())
        marks = table.to_dict("list") | {"joined": joined, "height": height}
        return cls(png, width, caption, marks)


def _placed(axes: Any, marks: pd.DataFrame) -> pd.DataFrame:
    """Return marks in widths of the figure from its top left. What lies beyond is at the edge."""
    box, (low, high) = axes.figure.bbox, sorted(axes.get_ylim())
    marks = marks.dropna(subset=["x", "y"]).astype(float)
    placed = marks[[]]
    for name in marks.columns.drop("x"):
        values = marks[name].clip(low, high)
        x, y = axes.transData.transform(np.c_[marks["x"], values.fillna(low)]).T
        placed = placed.assign(x=x, **{name: (box.height - y) * values.where(values.isna(), 1)})
    return placed / box.width


@dataclass(frozen=True)
class Tally:
    """How many providers have each flag, as a bar."""

    label: str
    counts: dict[str, int]


# A text is a paragraph, a list is bullet points, and a dict is terms with their definitions.
type Block = str | list[str] | dict[str, str] | Picture | Tally | PageTable
type Sections = dict[str, list[Block]]  # by title


@dataclass(frozen=True)
class Body:
    """What differs between kinds of report."""

    title: str
    findings: dict[str, list[str]]  # by topic
    tallies: Sequence[Tally]
    sections: Sections
    directory: dict[str, Any] | None = None  # of the providers, where there is a search


def render(body: Body, audit: Sections, **texts: str | None) -> str:
    """Return the page. The `texts` are the user's `title`, an `alarm` and a `notice`."""
    environment = Environment(
        loader=PackageLoader("bayesprov.reporting.html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters["kind"] = lambda block: type(block).__name__
    script = environment.get_template("report.js").render()
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode("ascii")
    environment.globals.update(script=script, script_hash=digest, page_rows=PAGE_ROWS)
    template = environment.get_template("report.html")
    return template.render(body=body, audit=audit, today=date.today(), **texts)
