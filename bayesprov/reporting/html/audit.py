"""The sections that let a statistician check a report: data, model, convergence and versions."""

import platform
from importlib.metadata import version

import bayesprov
from bayesprov import formats
from bayesprov.reporting import wording as w
from bayesprov.reporting.disclosure.notes import naming_nobody
from bayesprov.reporting.disclosure.published import Published, PublishedProviders
from bayesprov.reporting.html.page import Block, Sections
from bayesprov.reporting.html.table import PAGE_ROWS, ColumnMaker, PageTable
from bayesprov.reporting.tables import convergence, totals
from bayesprov.results.methods import model_text
from bayesprov.sampling.convergence import HIGHEST_R_HAT, LEAST_ESS

_LIBRARIES = ("pymc", "nutpie", "arviz", "numba", "numpy", "scipy", "pandas", "formulaic")
_OPTIONS = {
    "strata": "Strata",
    "trials": "Denominators",
    "expected": "Expected rates, as an offset",
    "expected_events": "Expected events",
    "exposure": "Exposure",
    "period": "Periods",
    "traits": "Providers' traits",
    "mundlak": "Mundlak split",
    "event": "Label of an event",
    "suppressed_below": "Source counts censored below",
}
_MEASURES = {"sd": "SD", "icc": "Share of variance (ICC)"}


def audit_sections(view: Published, sheet: bool) -> Sections:
    return {
        "Convergence": _convergence(view),
        "Data": _data(view, sheet),
        "Model and priors": _model(view, sheet),
        "Versions and seed": [_versions(view)],
    }


def _convergence(view: Published) -> list[Block]:
    table = convergence(view.whole).sort_values("r_hat", ascending=False, na_position="first")
    of = ColumnMaker(table.rename(columns={"eti95_lb": "lower", "eti95_ub": "upper"}))
    columns = [of.label("parameter"), *of.estimate("Mean", formats.significant)]
    columns += [of.number("mcse_mean", "Monte Carlo error", formats.significant)]
    columns += [of.number("r_hat", "R-hat", formats.Decimals(3))]
    columns += [
        of.number(f"ess_{part}", f"{part.title()} ESS", formats.count) for part in ("bulk", "tail")
    ]
    note = (
        f"A fit converges when each of these has R-hat at most {HIGHEST_R_HAT} and effective "
        f"sample sizes (ESS) of at least {LEAST_ESS}. The highest R-hat comes first."
    )
    blocks: list[Block] = [view.convergence_sentence()]
    if view.about.sampler == "nuts" and view.about.diagnosis is not None:
        blocks.append(f"{view.about.diagnosis.divergent_share:.2%} of the draws diverged.")
    return [*blocks, PageTable("Diagnostics by parameter", columns, note, folded=view.converged)]


def _data(view: Published, sheet: bool) -> list[Block]:
    about = view.about
    sizes = {"Rows fitted": about.rows}
    sizes |= {w.capital(w.plural(about.noun(level))): size for level, size in about.units.items()}
    notes = list(map(w.capital, naming_nobody(view.notes) if sheet else view.notes))
    if not any("for missing values" in note for note in notes):
        notes.insert(0, "No row was left out for missing values.")
    blocks: list[Block] = [{name: formats.count(size) for name, size in sizes.items()}, notes]
    if isinstance(view, PublishedProviders) and len(view.strata) > 1:
        of, rates = ColumnMaker(table := totals(view)), about.family.is_count
        columns = [of.label("stratum", w.capital(about.roles.strata))]
        columns.append(of.number("cases", w.capital(about.family.size), formats.count))
        columns += [of.number("events", "Events", formats.count)] * rates
        write = formats.format_in(about.family, table["observed"])
        columns.append(of.number("observed", "Observed", write))
        blocks.append(PageTable("Totals by group", columns))
    return blocks


def _model(view: Published, sheet: bool) -> list[Block]:
    about = view.about
    facts = {"Counts" if about.roles.composite else "Formula": about.formula}
    for name, label in _OPTIONS.items():
        if (value := getattr(about.roles, name, None)) is not None and value is not False:
            facts[label] = ", ".join(value) if isinstance(value, list | tuple) else str(value)
    facts |= {f"Prior: {name}": prior for name, prior in about.priors.items()}
    of = ColumnMaker(table := view.coefficients())
    columns = [of.label("term"), *of.estimate("Mean", formats.significant)]
    columns.append(of.number("sd", "SD", formats.significant))
    note = "On the link's scale, per unit of each term."
    blocks: list[Block] = [model_text(about) if sheet else view.methods(), facts]
    blocks.append(PageTable("Coefficients", columns, note, folded=len(table) > PAGE_ROWS))
    if about.random_levels:
        table = view.variation()
        plain = table["measure"].str.replace("_", " ").map(w.capital)
        of = ColumnMaker(table.assign(measure=table["measure"].map(_MEASURES).fillna(plain)))
        names = [n for n in ("level", "stratum") if n in table and table[n].nunique() > 1]
        columns = [*map(of.label, [*names, "measure"]), *of.estimate("Mean", formats.significant)]
        blocks.append(PageTable("Variation of the effects", columns, folded=len(table) > PAGE_ROWS))
    return blocks


def _versions(view: Published) -> dict[str, str]:
    sizes = view.whole.idata["posterior"].sizes
    fitted_with = view.whole.idata.attrs.get("bayesprov_version", bayesprov.__version__)
    software = [f"bayesprov {bayesprov.__version__}", f"Python {platform.python_version()}"]
    software += [f"{name} {version(name)}" for name in _LIBRARIES]
    return {
        "Seed": str(view.about.seed),
        "Sampler": str(view.about.sampler),
        "Joint draws behind the tables": f"{sizes['chain'] * sizes['draw']:,}",
        "Intervals": "95%, equal-tailed",
        "Fitted with": f"bayesprov {fitted_with}",
        "Report written with": ", ".join(software),
    }
