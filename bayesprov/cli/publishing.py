"""Write a fit's report and tables, and say what they hold."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import typer

from bayesprov.cli import printing
from bayesprov.cli.folder import FIT, REPORT, WORKBOOK, fit_beside, tables_in
from bayesprov.cli.terminal import NOT_CONVERGED, in_flags, tell
from bayesprov.messages import listed
from bayesprov.reporting.disclosure.published import publish, threshold
from bayesprov.reporting.export import write_csv
from bayesprov.reporting.findings import findings
from bayesprov.reporting.report import report
from bayesprov.reporting.tables import result_tables
from bayesprov.results.fit import Fit
from bayesprov.sampling.progress import progress_bar


def with_notes[F: Fit](fit: F, *notes: str) -> F:
    return replace(fit, about=replace(fit.about, notes=tuple(dict.fromkeys(notes))))


def remembering[F: Fit](fit: F, **options: Any) -> F:
    """Return the fit with these as the defaults of its reports, now and once it is loaded."""
    given = {name: value for name, value in options.items() if value is not None}
    return replace(fit, about=replace(fit.about, reported=fit.about.reported | given))


def write_results(
    fit: Fit, folder: Path, *, quiet: bool = False, save: bool = True, **options: Any
) -> list[str]:
    """Fill an empty folder, and return the findings. The `options` are those of the tables."""
    with progress_bar(False if quiet else None) as show:
        if save:
            show("Saving the fit")
            fit.save(folder / FIT)
        show("Making the tables")
        view = publish(fit, **options)
        for stem, table in result_tables(view).items():
            write_csv(table, folder / f"{stem}.csv")
        report(view, folder / WORKBOOK)
        show("Writing the report")
        report(view, folder / REPORT)
        return findings(view)


def summarise(fit: Fit, found: list[str], out: Path, *, quiet: bool) -> None:
    """Give the findings and their folder and, even if quiet, what there may show small counts."""
    below = threshold(fit, None)
    if not quiet:
        printing.heading("Findings")
        printing.bullets(found)
        printing.heading("Data and fit")
        printing.bullets(map(in_flags, [*fit.notes, fit.convergence_sentence()]))
        typer.echo(f"\nOpen {out / REPORT}. The tables are beside it, in {WORKBOOK} and as CSV.")
        if below and fit_beside(out).exists():
            typer.echo(f"Keep {fit_beside(out)} to yourself: it holds the exact counts.")
    others = {path.name for path in out.glob("[!.]*")} - {REPORT, WORKBOOK, *tables_in(out)}
    if others and below:
        tell(
            "Warning",
            f"Do not pass on the folder {out}: only {REPORT} and its tables hide counts under "
            f"{below}, and it also has {listed(sorted(others))}. For a folder to send, run "
            "`bayesprov report` with a new --out.",
        )


def exit_unless_converged(*fits: Fit) -> None:
    if failed := [fit for fit in fits if not fit.converged]:
        tell(
            "Warning",
            f"{failed[0].convergence_sentence()} The output is kept, but do not report it. Leave "
            "out --draws or raise it, or simplify the model.",
        )
        raise typer.Exit(NOT_CONVERGED)
