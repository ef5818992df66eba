"""The flags that several commands share, in groups that are also the panels of `--help`."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import typer


def panel(title: str) -> Any:
    """Return a maker of flags that `--help` lists under `title`."""

    def flag(metavar: str | None, text: str, *names: str, **more: Any) -> Any:
        return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=title, **more)

    return flag


prior, sampling, reading, verdicts, output = map(
    panel, ("Priors", "Sampling", "Reading", "Verdicts", "Output")
)

Out = Annotated[Path, output("DIR", "The folder for fit.nc, report.html and the tables.")]
Overwrite = Annotated[bool, output(None, "Replace earlier results.", "--overwrite")]
Validation = Annotated[
    Path | None, output("FILE", "Other patients' discharges, on which to score readmission risks.")
]


@dataclass(frozen=True)
class Source:
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="A CSV, TSV, Excel, Parquet, SAS, SPSS or Stata file."),
    ]
    dataset: Annotated[
        Literal["hrrp", "infections", "diabetes"] | None,
        reading(None, "FILE is this public file, as published."),
    ] = None
    where: Annotated[
        list[str] | None,
        reading("COLUMN=VALUE", "Keep only these rows. Also !=, <, <=, > and >=. Repeatable."),
    ] = None
    encoding: Annotated[str | None, reading("NAME", "The text encoding, such as cp1250.")] = None
    sep: Annotated[str | None, reading("CHARACTER", "The field separator, or the word tab.")] = None
    decimal: Annotated[str | None, reading("MARK", "The decimal mark: a point or a comma.")] = None
    skiprows: Annotated[int | None, reading("N", "The lines above the header.", min=0)] = None
    header_rows: Annotated[int | None, reading("N", "The header's rows, to join.", min=1)] = None
    sheet: Annotated[str | None, reading("NAME", "The workbook's sheet.")] = None
    text: Annotated[list[str] | None, reading("COLUMN", "Keep it as text. Repeatable.")] = None
    na_value: Annotated[
        list[str] | None, reading("TEXT", "A further spelling of a missing value. Repeatable.")
    ] = None


@dataclass(frozen=True)
class PriorFlags:
    prior_intercept: Annotated[float | None, prior("SD", "Of the intercepts' normal prior.")] = None
    prior_coefficient: Annotated[
        list[str] | None, prior("[TERM=]SD", "Of the normal prior on a covariate's effect per SD.")
    ] = None
    prior_sd: Annotated[
        list[str] | None, prior("[LEVEL=]SCALE", "Of the half-normal prior on the effects' SDs.")
    ] = None
    prior_covariance: Annotated[
        list[str] | None,
        prior("[LEVEL=]PRIOR", "uniform (the default), lkj:ETA or wishart:DF,DIAGONAL[,OTHERS]."),
    ] = None


@dataclass(frozen=True)
class Sampling:
    seed: Annotated[
        int | None, sampling("N", "Fixes the draws. By default one is drawn and recorded.", min=0)
    ] = None
    sampler: Annotated[Literal["auto", "nuts"], sampling(None, "The tuned one, or NUTS.")] = "auto"
    chains: Annotated[int, sampling("N", "How many chains to run.", min=1)] = 4
    draws: Annotated[
        int | None, sampling("N", "Per chain. By default, as many as convergence needs.", min=8)
    ] = None


@dataclass(frozen=True)
class Verdicts:
    """The options of `bayesprov.report` that say how providers are judged."""

    reference: Annotated[
        Literal["patients", "provider", "expected", "average"] | None,
        verdicts(
            "KIND",
            "What a verdict compares with: patients (the care that they get on average), provider "
            "(a typical one, as CMS does), expected, or for a composite average (its mean score).",
        ),
    ] = None
    within: Annotated[
        str | None, verdicts("COLUMN", "Compare providers that share this attribute.")
    ] = None
    cuts: Annotated[
        str | None, verdicts("SHARES", "Tiers of unequal sizes, as in 0.1,0.35,0.65,0.9.")
    ] = None
    show_period: Annotated[
        str | None, verdicts("PERIOD", "The period to report. By default, the latest.")
    ] = None
    weights: Annotated[
        list[str] | None,
        verdicts(
            "SCHEME",
            "Of a composite: equal, standardised, population-opportunity, facility-opportunity, "
            "population-numerator, or INDICATOR=WEIGHT for each that counts.",
        ),
    ] = None


@dataclass(frozen=True)
class Output:
    title: Annotated[str | None, output("TEXT", "The report's title.")] = None
    hide_counts_below: Annotated[
        int | None,
        output(
            "N",
            "Hide smaller counts. The fit, which holds them, goes beside the folder. 1 hides none.",
            min=1,
        ),
    ] = None
    overwrite: Overwrite = False
    quiet: Annotated[bool, output(None, "Print only warnings and errors.", "--quiet")] = False


def options_of(group: Any) -> dict[str, Any]:
    """Return what typer is told about each flag of a group."""
    return {field.name: get_args(field.type)[1] for field in fields(group)}


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of each dataclass argument as flags, and pass the command the group."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in own if is_dataclass(p.annotation)}
    flat = []
    for each in own:
        parts = inspect.signature(each.annotation).parameters if each.name in groups else {"": each}
        flat += [flag.replace(kind=flag.KEYWORD_ONLY) for flag in parts.values()]

    @wraps(command)
    def gather(**given: Any) -> None:
        # No shell on Windows expands a tilde, and none does in --out=~/results.
        given |= {name: path.expanduser() for name, path in given.items() if isinstance(path, Path)}
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    vars(gather)["__signature__"] = inspect.Signature(flat)
    gather.__annotations__ = {flag.name: flag.annotation for flag in flat}
    return gather
