"""Sentences and small tables, as plain text that reads as well in a log as in a terminal."""

import shutil
import textwrap
from collections.abc import Iterable, Mapping

import typer

_WIDEST = 100


def heading(text: str) -> None:
    typer.secho(f"\n{text}", bold=True)


def say(text: str, bullet: str = "") -> None:
    width, indent = min(shutil.get_terminal_size().columns, _WIDEST), " " * len(bullet)
    wrapper = textwrap.TextWrapper(width, bullet, indent, break_on_hyphens=False)
    typer.echo(wrapper.fill(text))


def bullets(sentences: Iterable[str]) -> None:
    for sentence in sentences:
        say(sentence, "- ")


def columns(labels: Mapping[str, Iterable[str]], figures: Mapping[str, Iterable[str]]) -> None:
    """Print labels to the left and figures to the right, each under its heading."""
    padded = []
    for name, cells in {**labels, **figures}.items():
        texts = [name, *cells]
        width, pad = max(map(len, texts)), str.ljust if name in labels else str.rjust
        padded.append([pad(text, width) for text in (name, "-" * width, *texts[1:])])
    lines = ("  " + "   ".join(row) for row in zip(*padded, strict=True))
    typer.echo("\n".join(["", *lines, ""]))
