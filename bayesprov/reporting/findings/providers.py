"""The findings of a `ProviderModel`."""

import numpy as np
from scipy.special import ndtri

from bayesprov.formats import Decimals, format_in
from bayesprov.reporting import tables
from bayesprov.reporting import wording as w
from bayesprov.reporting.disclosure.masking import far_out
from bayesprov.reporting.disclosure.published import PublishedProviders
from bayesprov.reporting.findings import shared, verdicts
from bayesprov.reporting.findings.periods import trends, when
from bayesprov.reporting.level import Level


def provider_findings(view: PublishedProviders) -> dict[str, list[str]]:
    about, family = view.about, view.about.family
    totals = view.exact("cells", about.levels[0])[["cases", "events"]].sum(skipna=False)
    usual = totals["events"] / totals["cases"]
    levels = [Level(view, name) for name in about.levels]
    far = [said for level in levels for said in verdicts.beyond_limits(level)]
    size = family.size if family.is_count or family.has_cases else None
    centre = usual if size else tables.shrunken_sums(view).sum() / totals["cases"]
    usual = centre if about.roles.shrunken else usual
    return {
        "The data": [_data(view, totals["cases"], usual), _benchmark(view)],
        "Who stands out": _verdicts(levels),
        "Who is changing": [said for level in levels for said in trends(level)],
        "By their own counts": [*far, verdicts.TWO_READINGS * bool(far), _crowded(view)],
        "How much it matters": [_spread(view, level, centre) for level in about.random_levels],
        "Between groups": [
            *(shared.correlations(view, level, "groups") for level in about.random_levels),
            _gap(view),
        ],
        "How sure it is": [
            shared.reliability(level, size and size.replace("exposure", "units of exposure"))
            for level in levels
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
    data = "The data" if view.period is None else f"{when(view)}The data of {view.period}"
    return f"{data} cover {cases}{w.joined(units)}. {seen}; {direction} is better."


def _benchmark(view: PublishedProviders) -> str:
    if "expected" not in view.references or not view.about.family.is_count:
        return ""
    total = view.exact("benchmark", overall=True).iloc[0]
    return shared.benchmark(view, total["events"], total["expected_events"])


def _verdicts(levels: list[Level]) -> list[str]:
    years = (
        "The groups are years, so these are the latest verdicts: one over all years would hide a "
        "change. For trends and forecasts, fit the years as `period=`."
    )
    said = [sentence for level in levels for sentence in verdicts.verdicts(level)]
    outer = levels[0]
    return [
        *said,
        years * (not outer.is_pooled),
        verdicts.reference_sentence(outer),
        _unadjusted(outer),
    ]


def _unadjusted(level: Level) -> str:
    """Published estimates may have been adjusted already, so nothing is said of them."""
    view, about, family = level.view, level.view.about, level.pooled.family
    if level.is_adjusted or not (family.is_count or family.has_cases):
        return ""
    beyond = f", beyond their “{about.roles.strata}”," * (about.strata > 1 and level.is_pooled)
    return shared.unadjusted(view, f"The results are{beyond}")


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
