"""The parts of a page, and their rendering as one self-contained HTML file."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import TYPE_CHECKING, Self

from jinja2 import Environment, PackageLoader, StrictUndefined

from bayesprov.reporting.html.table import PAGE_ROWS, PRINTED_ROWS, PageTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DOTS_PER_INCH = 170
_PIXELS_PER_INCH = 96


@dataclass(frozen=True)
class Picture:
    """A figure as pixels, which hold no label as markup and no point's exact value."""

    png: str
    width: int
    caption: str

    @classmethod
    def of(cls, figure: "Figure", caption: str) -> Self:
        image = BytesIO()
        figure.savefig(image, format="png", dpi=_DOTS_PER_INCH, metadata={"Software": None})
        width = round(figure.get_figwidth() * _PIXELS_PER_INCH)
        return cls(base64.b64encode(image.getvalue()).decode("ascii"), width, caption)


@dataclass(frozen=True)
class Facts:
    pairs: dict[str, str]


@dataclass(frozen=True)
class Points:
    sentences: Sequence[str]


@dataclass(frozen=True)
class Tally:
    """How many providers have each flag, as a bar."""

    label: str
    counts: dict[str, int]


type Block = str | Picture | Facts | Points | Tally | PageTable


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Body:
    """What differs between kinds of report."""

    title: str
    findings: dict[str, list[str]]  # by topic
    tallies: Sequence[Tally]
    sections: Sequence[Section]


def render(body: Body, audit: Sequence[Section], *, subtitle: str, alarm: str, notice: str) -> str:
    environment = Environment(
        loader=PackageLoader("bayesprov.reporting.html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters["kind"] = lambda block: type(block).__name__
    script = environment.get_template("tables.js").render()
    return environment.get_template("report.html").render(
        body=body,
        audit=audit,
        subtitle=subtitle,
        alarm=alarm,
        notice=notice,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode("ascii"),
        page_rows=PAGE_ROWS,
        printed_rows=PRINTED_ROWS,
    )
