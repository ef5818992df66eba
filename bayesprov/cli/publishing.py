"""Write a fit's report and tables, and say what they hold."""

from pathlib import Path
from typing import Any

import typer

from bayesprov.cli import printing
from bayesprov.cli.flags import Output
from bayesprov.cli.folder import FIT, REPORT
from bayesprov.cli.terminal import NOT_CONVERGED, in_flags, tell
from bayesprov.reporting.export import write_csv
from bayesprov.reporting.findings import findings
from bayesprov.reporting.report import report
from bayesprov.reporting.tables import result_tables
from bayesprov.results.fit import Fit
from bayesprov.sampling.progress import progress_bar


def write_results(
    fit: Fit,
    folder: Path,
    output: Output,
    *,
    save: bool = True,
    **options: Any,
) -> list[str]:
    """Fill an empty folder, and return the findings. The `options` are those of the report."""
    options["hide_counts_below"] = output.hide_counts_below
    with progress_bar(False if output.quiet else None) as show:
        if save:
            show("Saving the fit")
            fit.save(folder / FIT)
        show("Making the tables")
        for stem, table in result_tables(fit, **options).items():
            write_csv(table, folder / f"{stem}.csv")
        show("Writing the report")
        report(fit, folder / REPORT, title=output.title, **options)
        return findings(fit, **options)


def summarise(fit: Fit, found: list[str]) -> None:
    printing.heading("Findings")
    printing.bullets(found)
    printing.heading("Data and fit")
    printing.bullets(map(in_flags, [*fit.notes, fit.convergence_sentence()]))


def name_results(out: Path, output: Output) -> None:
    typer.echo(f"\nOpen {out / REPORT}. The tables are beside it, as CSV.")
    if output.hide_counts_below and (out / FIT).exists():
        printing.say(f"{FIT} holds the counts that they hide, so do not pass it on with them.")


def exit_unless_converged(*fits: Fit) -> None:
    if failed := [fit for fit in fits if not fit.converged]:
        tell(
            "Warning",
            f"{failed[0].convergence_sentence()} The output is kept, but do not report it. Leave "
            "out --draws or raise it, or simplify the model.",
        )
        raise typer.Exit(NOT_CONVERGED)
