"""The commands and their flags."""

from typing import Annotated

import typer

from bayesprov import __version__
from bayesprov.cli import flags
from bayesprov.cli.terminal import plain_messages

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # they can print local variables, and so patients' rows
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit codes: 0 done, 1 bad input, 2 a wrong flag, 3 not converged (the output is kept).",
)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"bayesprov {__version__}")
        raise typer.Exit


@app.callback()
def _describe(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    """Fully Bayesian profiling of doctors, hospitals and nursing homes."""


@app.command()
def demo(seed: flags.Seed = 1) -> None:
    """See what the models do, on simulated data."""
    from bayesprov.cli.tour import tour

    with plain_messages():
        tour(seed)
