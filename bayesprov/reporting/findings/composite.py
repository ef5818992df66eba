"""The findings of a `CompositeModel`."""

from bayesprov.formats import probability
from bayesprov.reporting import tables
from bayesprov.reporting import wording as w
from bayesprov.reporting.disclosure.published import PublishedComposite
from bayesprov.reporting.findings import shared, verdicts
from bayesprov.reporting.findings.periods import trends, when
from bayesprov.reporting.level import Level
from bayesprov.results.cards.flags import BETTER, WORSE


def composite_findings(view: PublishedComposite) -> dict[str, list[str]]:
    level, marks = Level(view, view.provider), view.rates()["shrinkage"]
    far, noun = verdicts.beyond_limits(level), level.noun
    odd, measured = int((marks == "nontypical").sum()), int((marks != "imputed").sum())
    return {
        "The score": [*_score(level), _dominant(view), _benchmark(view)],
        "Who stands out": _verdicts(level),
        "Who is changing": trends(level),
        "By domain": _domains(view) if level.is_pooled else [],
        "By their own counts": [*far, verdicts.TWO_READINGS * bool(far)],
        "Between indicators": [
            shared.correlations(view, level.name, "indicators"),
            f"For {odd:,} of the {measured:,} measured results, the {noun}'s other "
            f"{'indicators or periods' if len(view.periods) else 'indicators'} moved the estimate "
            "beyond where its own result and the average alone would put it." * bool(odd),
        ],
        "How sure it is": _sureness(level) if level.is_ranked else [],
    }


def _score(level: Level) -> list[str]:
    view, weighting, noun = level.view, level.pooled.weighting, level.noun
    scores = view.exact("composite")["mean"][weighting.judged if view.scored else weighting.scored]
    low, middle, high = map(level.pooled.write, scores.quantile([0.1, 0.5, 0.9]))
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
    for domain in domains * (len(domains) > 1):
        flags = view.exact("flags", domain=domain)["flag"].value_counts()
        judged = int(view.weighting(domain=domain).judged.sum())
        said.append(
            f"In “{domain}”, of {w.number_of(judged, noun)} with enough indicators, "
            f"{w.some(flags.get(BETTER, 0))} did clearly better and "
            f"{w.some(flags.get(WORSE, 0))} clearly worse."
        )
    return said


def _verdicts(level: Level) -> list[str]:
    if not level.is_pooled:
        return [
            "The indicators are of several years, so a verdict on their composite could call a "
            "worsening provider better. For current verdicts, fit the years as `period=`."
        ]
    view, families = level.view, level.view.about.families
    raw = level.pooled.weighting.shares.any(axis=0) & ~view.fit.counts.offset.any(axis=0)
    count = int((raw & [each.is_count and each.measure != "ratio" for each in families]).sum())
    what = f"{w.number_of(count, 'indicator')} {w.agreeing(count, 'is', 'are')}"
    unadjusted = shared.unadjusted(view, what) * bool(count)
    return [*verdicts.verdicts(level), verdicts.reference_sentence(level), unadjusted]


def _sureness(level: Level) -> list[str]:
    view, tiers, noun = level.view, level.view.exact("ranks"), level.noun
    best, worst = (int((tiers[end] >= 0.8).sum()) for end in ("p_best", "p_worst"))
    first, last = (int((tiers["tier"] == tier).sum()) for tier in (1, tiers["tier"].max()))
    counted = all(family.has_cases for family in view.about.families)
    return [
        f"Of the {w.number_of(first, noun)} placed in the best tier and the {last:,} in the worst, "
        f"{w.some(best)} and {w.some(worst)} belong there with at least 80% probability.",
        shared.reliability(level, "cases" if counted else None),
    ]
