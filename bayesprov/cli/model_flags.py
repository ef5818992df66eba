"""The models' arguments as flags. A field that is given becomes the argument of its name.

A field that ends in `_for` gives that argument as a list of indicators. `values.py` reads the
few whose text has parts. Columns have the metavar COLUMN, by which a workbook's sheet is found.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from bayesprov.cli.flags import panel

model, holds, who, rows = map(
    panel, ("Model", "What a row holds", "Who the providers are", "Rows that need a decision")
)

Formula = Annotated[str, model("TEXT", 'The outcome and covariates, as in "died ~ age + C(type)".')]
Event = Annotated[str | None, model("VALUE", "The outcome's event, unless it is 1, yes or true.")]
NoEvent = Annotated[
    list[str] | None, model("VALUE", "A value that means no event; others are missing. Repeatable.")
]
Missing = Annotated[
    Literal["error", "drop"] | None, rows(None, "Refuse rows with a missing value, or drop them.")
]


@dataclass(frozen=True)
class ProviderFlags:
    formula: Formula
    levels: Annotated[
        list[str], model("COLUMN", "Ids. Repeat it, from the outermost in.", "--level")
    ]
    crossed: Annotated[
        str | None, model("COLUMN", "Ids that recur across the levels, such as surgeons'.")
    ] = None
    strata: Annotated[str | None, model("COLUMN", "Patient groups or conditions.")] = None
    family: Annotated[
        Literal["poisson", "negative_binomial"] | None,
        model("NAME", "For a count such as days in hospital: poisson or negative_binomial."),
    ] = None
    link: Annotated[
        Literal["logit", "probit", "identity", "log"] | None,
        model("NAME", "logit, probit, log, or identity for measurements."),
    ] = None
    fixed: Annotated[str | None, model("LEVEL", "Give the outermost fixed effects.")] = None
    mundlak: Annotated[
        list[str] | None,
        model("COVARIATE", "Add providers' means of a covariate, or of 'all'. Repeatable."),
    ] = None
    event: Event = None
    no_event: NoEvent = None


@dataclass(frozen=True)
class CompositeFlags:
    provider: Annotated[str, model("COLUMN", "Providers' ids.")]
    indicator: Annotated[str, model("COLUMN", "Indicators' names.")]
    events: Annotated[str | None, holds("COLUMN", "Counts of events.")] = None
    estimate: Annotated[str | None, holds("COLUMN", "Estimates, or scores with no error.")] = None
    link: Annotated[
        list[str] | None, holds("[INDICATOR=]NAME", "The estimates' scale: identity, log or logit.")
    ] = None
    shrunken_for: Annotated[
        list[str] | None, holds("INDICATOR", "This one's estimates are shrunken. Repeatable.")
    ] = None
    domain: Annotated[str | None, model("COLUMN", "Indicators' groups, weighted alike.")] = None
    min_indicators: Annotated[
        int | None, model("N", "A provider measured on fewer gets no verdict.", min=1)
    ] = None
    higher_is_better_for: Annotated[
        list[str] | None, model("INDICATOR", "This one's events are good. Repeatable.")
    ] = None


@dataclass(frozen=True)
class SharedFlags:
    """The arguments that ProviderModel and CompositeModel have in common."""

    higher_is_better: Annotated[
        bool, model(None, "Events are good, not adverse.", "--higher-is-better")
    ] = False
    period: Annotated[
        str | None, model("COLUMN", "Years or quarters, over which effects drift.")
    ] = None
    traits: Annotated[
        str | None, model("TEXT", 'What describes providers, as in "log(volume) + teaching".')
    ] = None
    trials: Annotated[str | None, holds("COLUMN", "The cases among which events occur.")] = None
    expected: Annotated[str | None, holds("COLUMN", "Expected probabilities.")] = None
    expected_events: Annotated[str | None, holds("COLUMN", "Expected counts of events.")] = None
    exposure: Annotated[str | None, holds("COLUMN", "Time at risk, such as device days.")] = None
    se: Annotated[str | None, holds("COLUMN", "The estimates' standard errors.")] = None
    interval: Annotated[
        tuple[str, str] | None, holds("COLUMN COLUMN", "The estimates' lower and upper 95% limits.")
    ] = None
    percent: Annotated[list[str] | None, holds("COLUMN", "It runs to 100. Repeatable.")] = None
    shrunken: Annotated[
        bool | None,
        holds(
            None, "Whether the estimates are shrunken, as CMS's are.", "--shrunken/--not-shrunken"
        ),
    ] = None
    label: Annotated[list[str] | None, who("[LEVEL=]COLUMN", "Providers' names.")] = None
    attributes: Annotated[
        list[str] | None,
        who("COLUMN", "Carry it into the results. Repeatable.", "--attribute", "--attributes"),
    ] = None
    noun: Annotated[list[str] | None, who("[LEVEL=]WORD", "What the report calls one.")] = None
    missing: Missing = None
    suppressed_below: Annotated[
        int | None, rows("N", "The file hides counts below N: treat them as censored.", min=2)
    ] = None
    totals: Annotated[
        Literal["error", "drop", "keep"] | None, rows(None, "Rows that add up the others.")
    ] = None
    leading_zeros: Annotated[
        Literal["error", "ignore", "keep"] | None,
        rows(None, "Ids such as 1 and 0001: ignore makes them one provider, and keep two."),
    ] = None
    impossible: Annotated[
        Literal["error", "drop"] | None, rows(None, "Rows such as more events than cases.")
    ] = None


@dataclass(frozen=True)
class ReadmissionFlags:
    formula: Formula
    patient: Annotated[str, model("COLUMN", "Patients' ids.")]
    order: Annotated[str | None, model("COLUMN", "Visit numbers or dates.")] = None
    method: Annotated[
        Literal["first", "all", "gee", "cwgee", "hierarchical"] | None,
        model("NAME", "first, all, gee (the default), cwgee or hierarchical."),
    ] = None
    correlation: Annotated[
        str | None,
        model("KIND", "A GEE's working one: independence (the default), exchangeable or a number."),
    ] = None
    event: Event = None
    no_event: NoEvent = None
    missing: Missing = None
