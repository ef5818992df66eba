"""Sentences and small tables for the terminal. Users' labels are never read as markup."""

from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

_WIDEST = 100


def _console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = min(console.width, _WIDEST)
    return console


def heading(text: str) -> None:
    _console().print(f"\n{text}", style="bold")


def say(text: str, style: str = "") -> None:
    _console().print(text, style=style)


def say_unbroken(text: str) -> None:
    """Print a line that holds a path or a command, which must stay whole to be copied."""
    _console().print(text, soft_wrap=True)


def bullets(sentences: Iterable[str]) -> None:
    grid = Table.grid(padding=(0, 1))
    grid.add_column()
    grid.add_column(overflow="fold")
    for sentence in sentences:
        grid.add_row("-", Text(sentence))
    _console().print(grid)


def columns(labels: Mapping[str, Iterable[object]], figures: Mapping[str, Sequence[str]]) -> None:
    """Print labels to the left and figures to the right, each under its heading."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in labels:
        table.add_column(Text(name), overflow="fold")
    for name in figures:
        table.add_column(Text(name), justify="right", overflow="fold")
    for row in zip(*labels.values(), *figures.values(), strict=True):
        table.add_row(*(Text(str(cell)) for cell in row))
    _console().print(Padding(table, (1, 0, 1, 2), expand=False))
