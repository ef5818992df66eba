"""The flags that several commands share, and the panel of `--help` in which each stands."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer


def _panel(title: str) -> Any:
    def flag(metavar: str | None, text: str, *names: str, **more: Any) -> Any:
        return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=title, **more)

    return flag


model, prior, sampling, reading, output = map(
    _panel, ("Model", "Priors", "Sampling", "Reading", "Output")
)

File = Annotated[
    Path, typer.Argument(metavar="FILE", help="A CSV, TSV, Excel, Parquet, Stata or SAS file.")
]

Formula = Annotated[str, model("TEXT", 'The outcome and covariates, as in "died ~ age + C(type)".')]
Expected = Annotated[str | None, model("COLUMN", "Expected probabilities, to use as an offset.")]
Event = Annotated[str | None, model("VALUE", "The outcome's event, unless it is 1, yes or true.")]
Missing = Annotated[
    Literal["error", "drop"], model(None, "Refuse rows with a missing value, or leave them out.")
]
SuppressedBelow = Annotated[
    int | None, model("N", "The file hides counts below N: treat them as censored.", min=2)
]

PriorIntercept = Annotated[float | None, prior("SD", "The SD of the intercepts' normal prior.")]
PriorCoefficient = Annotated[
    list[str] | None, prior("[TERM=]SD", "The same for the effect of one SD of a covariate.")
]
PriorSd = Annotated[
    list[str] | None, prior("[LEVEL=]SCALE", "The scale of the half-normal prior on effects' SDs.")
]
PriorCovariance = Annotated[
    list[str] | None,
    prior("[LEVEL=]PRIOR", "uniform (the default), lkj:ETA or wishart:DF,DIAGONAL[,OTHERS]."),
]

Seed = Annotated[int | None, sampling("N", "Fixes the draws. By default one is drawn.", min=0)]
Sampler = Annotated[Literal["auto", "nuts"], sampling(None, "The tuned sampler, or NUTS.")]
Chains = Annotated[int, sampling("N", "How many chains to run.", min=1)]
Draws = Annotated[int | None, sampling("N", "Per chain. By default, until converged.", min=8)]

Dataset = Annotated[
    Literal["hrrp", "diabetes"] | None, reading(None, "FILE is this public file, as published.")
]
Where = Annotated[
    list[str] | None,
    reading("COLUMN=VALUE", "Keep only these rows, or with != leave them out. Repeatable."),
]
Encoding = Annotated[str | None, reading("NAME", "The text encoding, such as cp1250.")]
Sep = Annotated[str | None, reading("CHARACTER", "The field separator, or the word tab.")]
Decimal = Annotated[str | None, reading("MARK", "The decimal mark: a point or a comma.")]
Skiprows = Annotated[int | None, reading("N", "How many lines stand above the header.", min=0)]
Sheet = Annotated[str | None, reading("NAME", "The workbook's sheet.")]
Text = Annotated[list[str] | None, reading("COLUMN", "Keep this column as text. Repeatable.")]
NaValue = Annotated[
    list[str] | None, reading("TEXT", "A further spelling of a missing value. Repeatable.")
]

Out = Annotated[Path, output("DIR", "The folder for fit.nc, report.html and the tables.")]
Title = Annotated[str | None, output("TEXT", "The report's title.")]
HideCountsBelow = Annotated[
    int | None, output("N", "Hide smaller counts in the report and the tables.", min=2)
]
Overwrite = Annotated[bool, output(None, "Replace earlier results.", "--overwrite")]
Quiet = Annotated[bool, output(None, "Print only warnings and errors.", "--quiet")]
