"""One progress bar for terminals and notebooks, silent in logs and pipes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol


class Report(Protocol):
    def __call__(self, description: str, done: int = 0, total: int | None = None) -> None: ...


@contextmanager
def progress_bar(wanted: bool | None) -> Iterator[Report]:
    """Yield a function that updates the bar. With `wanted=None` it shows where someone watches."""
    if wanted is False:
        yield lambda description, done=0, total=None: None
        return
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=console,
        transient=not wanted,
        refresh_per_second=5,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not (wanted or console.is_terminal or console.is_jupyter),
    )
    task = bar.add_task("", total=None)

    def report(description: str, done: int = 0, total: int | None = None) -> None:
        bar.update(task, description=description, completed=done, total=total)

    with bar:
        yield report
