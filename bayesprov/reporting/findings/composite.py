"""The findings of a `CompositeModel`."""

import numpy as np

from bayesprov.formats import probability
from bayesprov.reporting import tables
from bayesprov.reporting import wording as w
from bayesprov.reporting.disclosure.published import PublishedComposite
from bayesprov.reporting.findings import shared, verdicts
from bayesprov.reporting.findings.periods import trends, when
from bayesprov.reporting.naming import latest_strata, score_format
from bayesprov.results.cards.flags import BETTER, WORSE

_MOST_FAR_OUT = 300  # over many indicators most providers are, and a list of them tells nothing


def composite_findings(view: PublishedComposite) -> dict[str, list[str]]:
    level, marks, far = view.provider, view.rates()["shrinkage"], _beyond_limits(view)
    noun = view.about.noun(level)
    odd, measured = int((marks == "nontypical").sum()), int((marks != "imputed").sum())
    return {
        "The score": [*_score(view), _dominant(view), _benchmark(view)],
        "Who stands out": _verdicts(view),
        "Who is changing": trends(view, level) if view.scored > 1 else [],
        "By domain": _domains(view),
        "By their own counts": [*far, verdicts.TWO_READINGS * bool(far)],
        "Between indicators": [
            shared.correlations(view, level, "indicators"),
            f"For {odd:,} of the {measured:,} measured results, the {noun}'s other "
            f"{'indicators or periods' if len(view.periods) else 'indicators'} moved the estimate "
            "beyond where its own result and the average alone would put it." * bool(odd),
        ],
        "How sure it is": _sureness(view) if view.scored > 1 else [],
    }


def _score(view: PublishedComposite) -> list[str]:
    weighting, noun = view.weighting(), view.about.noun(view.provider)
    scores = view.exact("composite")["mean"][weighting.judged if view.scored else weighting.scored]
    low, middle, high = map(score_format(view), scores.quantile([0.1, 0.5, 0.9]))
    counted, domains = int(weighting.shares.any(axis=0).sum()), tables.weighted_domains(view)
    none, few = int((~weighting.scored).sum()), int((weighting.scored & ~weighting.judged).sum())
    return [
        f"{when(view)}The composite joins {w.number_of(counted, 'indicator')}"
        + f" in {len(domains)} domains" * (len(domains) > 1)
        + f" into one score for {w.number_of(len(scores), noun)}; "
        f"{'higher' if weighting.higher_is_better else 'lower'} is better."
        + f" It is in standard deviations between {w.plural(noun)}." * weighting.standardised
        + f" The median score is {middle}, and the middle 80% run from {low} to {high}.",
        f"No score is given to {w.number_of(none, noun)} with no published results: the source "
        "has none, or hides them." * bool(none),
        f"No verdict or rank is given to {w.number_of(few, noun)} measured on fewer than "
        f"{weighting.min_indicators} of the indicators." * bool(few),
    ]


def _dominant(view: PublishedComposite) -> str:
    table = view.exact("indicators").query("weight > 0")
    if len(table) < 2 or not table["variance_share"].max() > 0.5:
        return ""
    row = table.loc[table["variance_share"].idxmax()]
    return (
        f"“{row['indicator']}” alone makes {probability(row['variance_share'])} of the score's "
        f"variance between {w.plural(view.about.noun(view.provider))}, so the score mostly repeats "
        "that one indicator."
    )


def _benchmark(view: PublishedComposite) -> str:
    table = tables.totals(view)
    if "observed_ratio" not in table or (table := table.dropna(subset="observed_ratio")).empty:
        return ""
    ends = table.sort_values("observed_ratio").iloc[[0, -1]]
    low, high = (f"{row.observed_ratio:.2f} for “{row.stratum}”" for row in ends.itertuples())
    events = table["observed_ratio"] @ table["expected_events"]
    spread = f", from {low} to {high}" * (len(table) > 1)
    return shared.benchmark(view, events, table["expected_events"].sum(), spread)


def _domains(view: PublishedComposite) -> list[str]:
    domains, noun, said = tables.weighted_domains(view), view.about.noun(view.provider), []
    for domain in domains * (len(domains) > 1 and latest_strata(view) is None):
        flags = view.exact("flags", domain=domain)["flag"].value_counts()
        judged = int(view.weighting(domain=domain).judged.sum())
        said.append(
            f"In “{domain}”, of {w.number_of(judged, noun)} with enough indicators, "
            f"{w.some(flags.get(BETTER, 0))} did clearly better and "
            f"{w.some(flags.get(WORSE, 0))} clearly worse."
        )
    return said


def _beyond_limits(view: PublishedComposite) -> list[str]:
    cells = view.rates()
    table = cells.assign(
        on=cells["indicator"],
        good=np.resize(view.about.higher_is_better, len(cells)),
        expected_count=(cells["trials"] * cells["reference"]).where(cells["events"].notna()),
    )
    return verdicts.beyond_limits(view, table, view.provider, _MOST_FAR_OUT)


def _verdicts(view: PublishedComposite) -> list[str]:
    if latest_strata(view) is not None:
        return [
            "The indicators are of several years, so a verdict on their composite could call a "
            "worsening provider better. For current verdicts, fit the years as `period=`."
        ]
    said = verdicts.verdicts(view, view.exact("flags"), view.flags(), view.provider)
    adjusted = view.fit.counts.offset.any(axis=0) | [
        f.measure == "ratio" for f in view.about.families
    ]
    raw = (
        view.weighting().shares.any(axis=0) & ~adjusted & [f.is_count for f in view.about.families]
    )
    what = f"{w.number_of(count := int(raw.sum()), 'indicator')} {w.agreeing(count, 'is', 'are')}"
    return [*said, verdicts.reference_sentence(view), shared.unadjusted(view, what) * bool(count)]


def _sureness(view: PublishedComposite) -> list[str]:
    tiers, noun = view.exact("ranks"), view.about.noun(view.provider)
    best, worst = (int((tiers[end] >= 0.8).sum()) for end in ("p_best", "p_worst"))
    first, last = (int((tiers["tier"] == tier).sum()) for tier in (1, tiers["tier"].max()))
    counted = all(family.has_cases for family in view.about.families)
    return [
        f"Of the {w.number_of(first, noun)} placed in the best tier and the {last:,} in the worst, "
        f"{w.some(best)} and {w.some(worst)} belong there with at least 80% probability.",
        shared.reliability(view.exact("reliability"), noun, "cases" if counted else None),
    ]
