"""The commands and their own flags."""

from pathlib import Path
from typing import Annotated

import typer

from bayesprov import __version__
from bayesprov.cli import flags
from bayesprov.cli.flags import Output, PriorFlags, Sampling, Source, Verdicts, grouped
from bayesprov.cli.model_flags import CompositeFlags, ProviderFlags, ReadmissionFlags, SharedFlags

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
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """Fully Bayesian profiling of doctors, hospitals and nursing homes."""


@app.command()
@grouped
def provider(
    *,
    model: ProviderFlags,
    shared: SharedFlags,
    verdicts: Verdicts,
    out: flags.Out,
    output: Output,
    sampling: Sampling,
    priors: PriorFlags,
    source: Source,
) -> None:
    """Profile doctors or hospitals from patients' rows, or from counts."""
    from bayesprov import ProviderModel
    from bayesprov.cli.analysis import analysis

    with analysis(source, priors, sampling, out, output) as run:
        built = run.model(ProviderModel, [*model.levels, model.crossed], model, shared)
        run.publish(run.fit(built, verdicts))


@app.command()
@grouped
def composite(
    *,
    model: CompositeFlags,
    shared: SharedFlags,
    verdicts: Verdicts,
    out: flags.Out,
    output: Output,
    sampling: Sampling,
    priors: PriorFlags,
    prior_shwartz: Annotated[
        bool, flags.prior(None, "The BUGS prior of Shwartz et al. (2012).", "--prior-shwartz")
    ] = False,
    source: Source,
) -> None:
    """Shrink correlated quality indicators together, and combine them into one score."""
    from bayesprov import CompositeModel, Priors
    from bayesprov.cli.analysis import analysis

    if prior_shwartz and priors != PriorFlags():
        raise typer.BadParameter("--prior-shwartz sets every prior. Leave out the others.")
    with analysis(source, priors, sampling, out, output) as run:
        run.priors = Priors.shwartz() if prior_shwartz else run.priors
        run.publish(run.fit(run.model(CompositeModel, [model.provider], model, shared), verdicts))


@app.command()
@grouped
def readmission(
    *,
    model: ReadmissionFlags,
    holdout: Annotated[
        float | None,
        flags.output(
            "SHARE",
            "Keep this share of patients out of the fit, and score it on them. By default all are "
            "fitted, and a second fit without 40% is scored. 0 scores nothing.",
        ),
    ] = None,
    out: flags.Out,
    validation: flags.Validation = None,
    output: Output,
    sampling: Sampling,
    priors: PriorFlags,
    source: Source,
) -> None:
    """Model readmission risk from patients' repeated discharges."""
    from bayesprov.cli.analysis import analysis
    from bayesprov.cli.held_out import fit_and_score

    if holdout is not None and (validation or not 0 <= holdout < 1):
        raise typer.BadParameter("Give --holdout a share such as 0.4, or else give --validation.")
    with analysis(source, priors, sampling, out, output, validation) as run:
        fit_and_score(run, model, holdout, validation)


@app.command()
@grouped
def report(
    *,
    fit: Annotated[
        Path, typer.Argument(metavar="FIT", help="A saved fit, or its results' folder.")
    ],
    out: Annotated[
        Path | None,
        flags.output(
            "PATH",
            "A folder for the report and the tables, by default the fit's; or a name that ends in "
            ".html or .xlsx, for the page or the workbook alone.",
        ),
    ] = None,
    provider: Annotated[
        list[str] | None,
        flags.output("ID", "Write this provider's own sheet. Repeat it for an id within another."),
    ] = None,
    verdicts: Verdicts,
    validation: flags.Validation = None,
    output: Output,
) -> None:
    """Rebuild the report and the tables from a saved fit, by default as its run wrote them."""
    from bayesprov.cli.rebuild import rebuild

    rebuild(fit, out, provider, verdicts, validation, output)


@app.command()
@grouped
def demo(
    *,
    out: Annotated[
        Path | None, flags.output("DIR", "Run all three models, and write their results here.")
    ] = None,
    overwrite: flags.Overwrite = False,
    seed: Annotated[int, flags.sampling("N", "Fixes the data and the draws.", min=0)] = 1,
) -> None:
    """See what the models do, on simulated data with known truth."""
    from bayesprov.cli.demo import run_demo

    run_demo(out, overwrite, seed)
