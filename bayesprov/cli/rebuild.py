"""`bayesprov report`: a report, its tables or one provider's sheet, from a saved fit."""

import re
from pathlib import Path

import typer

from bayesprov.cli.flags import Output
from bayesprov.cli.folder import FIT, REPORT, results_folder
from bayesprov.cli.publishing import (
    exit_unless_converged,
    name_results,
    remembering,
    summarise,
    with_notes,
    write_results,
)
from bayesprov.cli.terminal import plain_messages
from bayesprov.cli.values import weights_from
from bayesprov.loading import load
from bayesprov.reporting.report import report


def rebuild(
    file: Path,
    out: Path | None,
    provider: list[str] | None,
    weights: list[str] | None,
    validation: Path | None,
    output: Output,
) -> None:
    file = file / FIT if file.is_dir() else file
    out = out or file.parent
    page = out if out.suffix.lower() in (".html", ".htm") else None
    with plain_messages():
        options = {"weights": weights_from(weights), "validation": validation}
        fit = remembering(load(file), hide_counts_below=output.hide_counts_below)
        if validation:
            note = (
                f"The validation data are from {validation.name}. A saved fit holds no patients' "
                "ids, so nothing has checked that these are other patients than those fitted."
            )
            fit = with_notes(fit, *fit.about.notes, note)
        if provider:
            options["provider"] = provider[0] if len(provider) == 1 else tuple(provider)
            name = re.sub(r"[^\w.-]+", "_", "-".join(provider))[:60]
            page = page or out / f"sheet-{name}.html"
        if page:
            report(fit, page, title=output.title, overwrite=output.overwrite, **options)
            if not output.quiet:
                typer.echo(f"Open {page}.")
        else:
            fit = remembering(fit, title=output.title)
            inputs = [file, *filter(None, [validation])]
            with results_folder(out, [REPORT], overwrite=output.overwrite, inputs=inputs) as folder:
                found = write_results(fit, folder, quiet=output.quiet, save=False, **options)
            if not output.quiet:
                summarise(fit, found)
            name_results(fit, out, quiet=output.quiet)
        exit_unless_converged(fit)
