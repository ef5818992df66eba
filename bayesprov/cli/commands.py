"""The commands and their own flags."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from bayesprov import __version__
from bayesprov.cli import flags
from bayesprov.cli.flags import Output, PriorFlags, Sampling, Source, grouped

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
    formula: flags.Formula,
    level: Annotated[list[str], flags.model("COLUMN", "Ids. Repeat it, from the outermost in.")],
    strata: Annotated[
        str | None, flags.model("COLUMN", "Patient groups, conditions or years to correlate.")
    ] = None,
    link: Annotated[
        Literal["logit", "probit", "identity"], flags.model(None, "Identity suits measurements.")
    ] = "logit",
    trials: Annotated[
        str | None, flags.model("COLUMN", "Denominators, where the outcome counts events.")
    ] = None,
    expected: flags.Expected = None,
    fixed: Annotated[str | None, flags.model("LEVEL", "Give the outermost fixed effects.")] = None,
    traits: Annotated[
        str | None, flags.model("TEXT", 'What describes providers, as in "log(volume) + teaching".')
    ] = None,
    mundlak: Annotated[
        list[str] | None,
        flags.model("COLUMN", "Add providers' means of a covariate, or of 'all'. Repeatable."),
    ] = None,
    higher_is_better: Annotated[
        bool, flags.model(None, "Events are good, not adverse.", "--higher-is-better")
    ] = False,
    event: flags.Event = None,
    missing: flags.Missing = "error",
    suppressed_below: flags.SuppressedBelow = None,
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
        model = ProviderModel(
            run.read(ids=level),
            formula,
            levels=level,
            strata=strata,
            link=link,
            trials=trials,
            expected=expected,
            fixed=fixed or (),
            traits=traits,
            mundlak=True if mundlak == ["all"] else mundlak or False,
            priors=run.priors,
            higher_is_better=higher_is_better,
            event=event,
            missing=missing,
            suppressed_below=suppressed_below,
        )
        run.publish(run.fit(model))


@app.command()
@grouped
def composite(
    *,
    provider: Annotated[str, flags.model("COLUMN", "Providers' ids.")],
    indicator: Annotated[str, flags.model("COLUMN", "Indicators' names.")],
    events: Annotated[str, flags.model("COLUMN", "Numerators.")],
    trials: Annotated[str, flags.model("COLUMN", "Denominators.")],
    expected: flags.Expected = None,
    higher_is_better: Annotated[
        bool, flags.model(None, "All events are good, not adverse.", "--higher-is-better")
    ] = False,
    higher_is_better_for: Annotated[
        list[str] | None, flags.model("INDICATOR", "This one's events are good. Repeatable.")
    ] = None,
    missing: flags.Missing = "error",
    suppressed_below: flags.SuppressedBelow = None,
    out: flags.Out,
    weights: flags.Weights = None,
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
    from bayesprov.cli.values import weights_for

    if higher_is_better and higher_is_better_for:
        raise typer.BadParameter("Give --higher-is-better or --higher-is-better-for, not both.")
    if prior_shwartz and priors != PriorFlags():
        raise typer.BadParameter("--prior-shwartz sets every prior. Leave out the others.")
    with analysis(source, priors, sampling, out, output) as run:
        model = CompositeModel(
            run.read(ids=[provider]),
            provider=provider,
            indicator=indicator,
            events=events,
            trials=trials,
            expected=expected,
            higher_is_better=higher_is_better_for or higher_is_better,
            priors=Priors.shwartz() if prior_shwartz else run.priors,
            missing=missing,
            suppressed_below=suppressed_below,
        )
        run.publish(run.fit(model, weights_for(model, weights)))


@app.command()
@grouped
def readmission(
    *,
    formula: flags.Formula,
    patient: Annotated[str, flags.model("COLUMN", "Patients' ids.")],
    order: Annotated[str | None, flags.model("COLUMN", "Visit numbers or dates.")] = None,
    method: Annotated[
        Literal["first", "all", "gee", "cwgee", "hierarchical"],
        flags.model("NAME", "first, all, gee, cwgee or hierarchical."),
    ] = "gee",
    correlation: Annotated[
        str, flags.model("KIND", "A GEE's working one: independence, exchangeable or a number.")
    ] = "independence",
    event: flags.Event = None,
    missing: flags.Missing = "error",
    holdout: Annotated[
        float | None,
        flags.model(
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
    from bayesprov.cli.values import number_or_word

    if holdout is not None and (validation or not 0 <= holdout < 1):
        raise typer.BadParameter("Give --holdout a share such as 0.4, or else give --validation.")
    with analysis(source, priors, sampling, out, output, validation) as run:
        options = {"formula": formula, "patient": patient, "order": order, "method": method}
        options |= {"correlation": number_or_word(correlation), "event": event, "missing": missing}
        fit_and_score(run, options, holdout, validation)


@app.command()
@grouped
def report(
    *,
    fit: Annotated[Path, typer.Argument(metavar="FIT", help="A fit.nc, or the folder it is in.")],
    out: Annotated[
        Path | None,
        flags.output(
            "PATH",
            "A folder for the report and the tables, by default the fit's; or a name that ends in "
            ".html, for the page alone.",
        ),
    ] = None,
    provider: Annotated[
        list[str] | None,
        flags.output("ID", "Write this provider's own sheet. Repeat it for an id within another."),
    ] = None,
    weights: flags.Weights = None,
    validation: flags.Validation = None,
    output: Output,
) -> None:
    """Rebuild the report and the tables from a saved fit, by default as its run wrote them."""
    from bayesprov.cli.rebuild import rebuild

    rebuild(fit, out, provider, weights, validation, output)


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
