"""One progress bar for terminals and notebooks, silent in logs and pipes."""

import builtins
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from html import escape
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from rich.console import Console

_SECONDS_BETWEEN_UPDATES = 0.2


class Report(Protocol):
    def __call__(self, description: str, done: int = 0, total: int | None = None) -> None:
        """Describe the work. Without a total, the bar stays where it is."""


def progress_bar(wanted: bool | None) -> AbstractContextManager[Report]:
    """Yield a function that updates the bar. With `wanted=None` it shows where someone watches."""
    if wanted is not False:
        from rich.console import Console

        console = Console(stderr=True)
        if console.is_jupyter:
            return _notebook_bar()
        if wanted or console.is_terminal:
            return _terminal_bar(console, transient=not wanted)
    return nullcontext(lambda description, done=0, total=None: None)


@contextmanager
def _terminal_bar(console: "Console", transient: bool) -> Iterator[Report]:
    from rich import progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=console,
        transient=transient,
        refresh_per_second=1 / _SECONDS_BETWEEN_UPDATES,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    task = bar.add_task("", total=None)

    def report(description: str, done: int = 0, total: int | None = None) -> None:
        bar.update(task, description=description, completed=done if total else None, total=total)

    with bar:
        yield report


@contextmanager
def _notebook_bar() -> Iterator[Report]:
    """Draw plain HTML through IPython's built-in `display`, since rich's bar needs ipywidgets."""
    blank = {"text/html": "", "text/plain": ""}
    handle = vars(builtins)["display"](blank, raw=True, display_id=True)
    shown, shown_at, share = "", 0.0, ""

    def report(description: str, done: int = 0, total: int | None = None) -> None:
        nonlocal shown, shown_at, share
        share = f' value="{done}" max="{total}"' if total else share
        if description != shown or time.monotonic() - shown_at > _SECONDS_BETWEEN_UPDATES:
            shown, shown_at = description, time.monotonic()
            html = f"<progress{share}></progress> {escape(description)}"
            handle.update({"text/html": html, "text/plain": description}, raw=True)

    try:
        yield report
    finally:
        handle.update(blank, raw=True)
