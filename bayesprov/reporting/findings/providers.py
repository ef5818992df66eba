"""The findings of a `ProviderModel`."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesprov.formats import Decimals, format_in
from bayesprov.formula.covariates import formula_columns
from bayesprov.reporting import tables
from bayesprov.reporting import wording as w
from bayesprov.reporting.disclosure.masking import far_out
from bayesprov.reporting.disclosure.published import PublishedProviders
from bayesprov.reporting.findings import shared, verdicts
from bayesprov.reporting.findings.periods import trends, when
from bayesprov.reporting.naming import latest_strata


def provider_findings(view: PublishedProviders) -> dict[str, list[str]]:
    about, family = view.about, view.about.family
    totals = view.exact("cells", about.levels[0])[["cases", "events"]].sum(skipna=False)
    usual = totals["events"] / totals["cases"]
    far = [said for level in about.levels for said in _beyond_limits(view, level)]
    size = family.size if family.is_count or family.has_cases else None
    centre = usual if size else tables.shrunken_sums(view).sum() / totals["cases"]
    usual = centre if about.roles.shrunken else usual
    return {
        "The data": [_data(view, totals["cases"], usual), _benchmark(view)],
        "Who stands out": [*_verdicts(view), verdicts.reference_sentence(view), _unadjusted(view)],
        "Who is changing": [
            said for level in about.levels for said in trends(view, level, level, overall=True)
        ],
        "By their own counts": [*far, verdicts.TWO_READINGS * bool(far), _crowded(view)],
        "How much it matters": [_spread(view, level, centre) for level in about.random_levels],
        "Between groups": [
            *(shared.correlations(view, level, "groups") for level in about.random_levels),
            _gap(view),
        ],
        "How sure it is": [
            shared.reliability(
                view.exact("reliability", level, overall=True),
                about.noun(level),
                size and size.replace("exposure", "units of exposure"),
            )
            for level in about.levels
        ],
    }


def _data(view: PublishedProviders, size: float, usual: float) -> str:
    about, family = view.about, view.about.family
    units = []
    for level in about.effect_terms:
        sizes = view.exact("rates", level.name, overall=True)["cases"]
        count = int((sizes > 0).sum()) if len(view.periods) else level.size
        units.append(w.number_of(count, about.noun(level.name)))
        if level.within and not view.units(level.name)[level.name].is_unique:
            units[-1] += f" (one at several {w.plural(about.noun(level.within))} counts at each)"
    cases = f"{w.number_of(int(size), 'case')} across " * family.has_cases
    what = f"the {family.measure} of “{about.outcome}”"
    what += f" to its {family.size}" * (family.measure == "ratio")
    if not (family.has_cases or family.is_count):
        what = f"the mean of the {family.size} of “{about.outcome}”"
    value = format_in(family, [usual])(usual)
    value += f" units of “{about.roles.exposure}”" * (" per " in value)
    seen = f"The measure is {what}" if np.isnan(usual) else f"Overall, {what} was {value}"
    direction = "higher" if view.higher_is_better else "lower"
    return f"{when(view)}The data cover {cases}{w.joined(units)}. {seen}; {direction} is better."


def _benchmark(view: PublishedProviders) -> str:
    if "expected" not in view.references or not view.about.family.is_count:
        return ""
    total = view.exact("benchmark", overall=True).iloc[0]
    return shared.benchmark(view, total["events"], total["expected_events"])


def _unadjusted(view: PublishedProviders) -> str:
    """Published estimates may have been adjusted already, so nothing is said of them."""
    about, family = view.about, view.about.family
    if "expected" in view.references or about.roles.expected or formula_columns(about.formula):
        return ""
    beyond = f", beyond their “{about.roles.strata}”," * (
        len(view.strata) > 1 and not latest_strata(view)
    )
    return shared.unadjusted(view, f"The results are{beyond}") * (
        family.is_count or family.has_cases
    )


def _verdicts(view: PublishedProviders) -> list[str]:
    levels, said = view.about.levels, []
    if (latest := latest_strata(view)) is None:
        for level in levels:
            exact = view.exact("rates", level, overall=True)
            said += verdicts.verdicts(view, exact, view.rates(level, overall=True), level)
        return said
    for level in levels:
        for stratum, rows in view.exact("rates", level).groupby("stratum", sort=False):
            if stratum in latest:
                shown = view.rates(level).loc[rows.index]
                said += verdicts.verdicts(view, rows, shown, level, f"In “{stratum}”, of")
    return [
        *said,
        "The groups are years, so these are the latest verdicts: one over all years would hide a "
        "change. For trends and forecasts, fit the years as `period=`.",
    ]


def _beyond_limits(view: PublishedProviders, level: str) -> list[str]:
    parts = [view.rates(level, overall=True).assign(on=None)]
    if len(view.strata) > 1:
        parts.append(view.rates(level).assign(on=lambda table: table["stratum"]))
    table = pd.concat(parts, ignore_index=True).assign(good=view.higher_is_better)
    counted = view.about.family.is_count
    table["expected_count"] = (table["cases"] * table["expected"]).where(
        table["events"].notna() & counted
    )
    return verdicts.beyond_limits(view, table, level)


def _crowded(view: PublishedProviders) -> str:
    far = far_out(view.rates(view.about.levels[0], overall=True))
    return (
        "With so many beyond the limits, such differences are usual here. They may come from "
        "patients or records that the model does not see, as well as from care."
    ) * bool(far.sum() > max(len(far) / 10, 3))


def _spread(view: PublishedProviders, level: str, usual: float) -> str:
    """Turn a level's SD into the range of one patient's risk."""
    if np.isnan(usual):
        return ""
    about, family, facts = view.about, view.about.family, view.about.level(level)
    cases = view.exact("cells", level)["cases"].to_numpy().reshape(-1, len(view.strata)).sum(axis=0)
    sd = np.sqrt(view.draws(f"sd_{level}") ** 2 @ cases / cases.sum()).mean()
    ends = family.rate(family.to_link(usual) + ndtri(0.9) * sd * np.array([-1, 1]))
    low, high = map(format_in(family, ends), ends)
    among = w.plural(about.noun(level))
    among += f" within one {about.noun(facts.within)}" if facts.within else ""
    among += " with the same traits" * bool(facts.trait_terms)
    what = f"true {family.measure}"
    if family.has_cases:
        what = f"{'risk' if family.is_share else 'expected outcome'} of the same typical patient"
    return f"Across the middle 80% of {among}, the {what} runs from about {low} to {high}."


def _gap(view: PublishedProviders) -> str:
    if (split := tables.disparity(view)) is None:
        return ""
    row, family = split.set_index("part").loc["within"], view.about.family
    sign = 1 if row["mean"] >= 0 else -1
    size, ends = abs(row["mean"]), sorted(sign * row[["lower", "upper"]])
    write, unit = format_in(family, [max(np.abs(ends))]), ""
    alike = family.has_cases or "expected" in view.references
    if family.is_share:
        write, unit = Decimals(1 if size >= 0.005 else 2, 100), " percentage points"
    return (
        f"{'For like patients at' if alike else 'At'} the same "
        f"{view.about.noun(view.about.levels[0])}, the {family.measure} is {write(size)}{unit} "
        f"{'higher' if sign > 0 else 'lower'} for “{row['second']}” than for “{row['first']}” "
        f"(95% interval {write(ends[0])} to {write(ends[1])})"
        f"{', so it may go either way' * bool(ends[0] < 0)}."
    )
