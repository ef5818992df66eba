"""`bayesprov report`: a report, its tables or one provider's sheet, from a saved fit."""

import re
from pathlib import Path

import typer

from bayesprov.cli import publishing
from bayesprov.cli.flags import Output, Verdicts
from bayesprov.cli.folder import FIT, REPORT, SHEET, fit_and_folder, results_folder
from bayesprov.cli.terminal import plain_messages
from bayesprov.cli.values import arguments
from bayesprov.loading import load
from bayesprov.reporting.disclosure.published import threshold
from bayesprov.reporting.report import report


def rebuild(
    file: Path,
    out: Path | None,
    provider: list[str] | None,
    verdicts: Verdicts,
    validation: Path | None,
    output: Output,
) -> None:
    file, own_folder = fit_and_folder(file)
    out = out or own_folder
    page = out if out.suffix.lower() in (".html", ".htm", ".xlsx") else None
    with plain_messages():
        options = arguments(verdicts)
        options["validation"] = validation
        fit = publishing.remembering(load(file), hide_counts_below=output.hide_counts_below)
        if validation:
            note = (
                f"The validation data are from {validation.name}. A saved fit holds no patients' "
                "ids, so nothing has checked that these are other patients than those fitted."
            )
            fit = publishing.with_notes(fit, *fit.about.notes, note)
        if provider:
            options["provider"] = provider[0] if len(provider) == 1 else tuple(provider)
            name = re.sub(r"[^\w.-]+", "_", "-".join(provider))[:60]
            page = page or out / SHEET.format(name)
        if page:
            report(fit, page, title=output.title, overwrite=output.overwrite, **options)
            if not output.quiet:
                typer.echo(f"Open {page}.")
        else:
            fit = publishing.remembering(fit, title=output.title)
            hiding = threshold(fit, None) is not None
            # A folder that is to hide counts gives up its fit, which is saved again beside it.
            moving = hiding and file.resolve() == (out / FIT).resolve()
            inputs = [*filter(None, [validation]), *[file] * (not moving)]
            with results_folder(
                out, [REPORT], overwrite=output.overwrite, inputs=inputs, hiding=hiding
            ) as folder:
                found = publishing.write_results(
                    fit, folder, quiet=output.quiet, save=moving, **options
                )
            publishing.summarise(fit, found, out, quiet=output.quiet)
        publishing.exit_unless_converged(fit)
