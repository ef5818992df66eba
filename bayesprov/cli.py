"""The command line."""

import typer

app = typer.Typer(add_completion=False, no_args_is_help=True)


@app.callback()
def _describe() -> None:
    """Fully Bayesian profiling of doctors, hospitals and nursing homes."""


def main() -> None:
    app()
