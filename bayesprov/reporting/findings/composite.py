"""The findings of a `CompositeModel`."""

from bayesprov.reporting import wording as w
from bayesprov.reporting.disclosure.published import PublishedComposite
from bayesprov.reporting.findings import shared, verdicts
from bayesprov.reporting.naming import latest_strata


def composite_findings(view: PublishedComposite) -> dict[str, list[str]]:
    level, marks = view.provider, view.rates()["shrinkage"]
    noun = view.about.noun(level)
    odd, measured = int((marks == "nontypical").sum()), int((marks != "imputed").sum())
    return {
        "The score": _score(view),
        "Who stands out": _verdicts(view),
        "Between indicators": [
            shared.correlations(view, level, "indicators"),
            f"For {odd:,} of the {measured:,} measured results, the {noun}'s other indicators "
            "moved the estimate beyond where its own result and the average alone would put it."
            * bool(odd),
        ],
        "How sure it is": _sureness(view) if view.scored > 1 else [],
    }


def _score(view: PublishedComposite) -> list[str]:
    scores, weighting = view.exact("composite")["mean"], view.weighting()
    noun, unscored = view.about.noun(view.provider), len(scores) - view.scored
    low, middle, high = map(w.format_for(scores, rates=True), scores.quantile([0.1, 0.5, 0.9]))
    counted = int(weighting.shares.any(axis=0).sum())
    return [
        f"The composite joins {w.number_of(counted, 'indicator')} into one score for "
        f"{w.number_of(view.scored, noun)}; {'higher' if weighting.higher_is_better else 'lower'} "
        f"is better. The median score is {middle}, and the middle 80% run from {low} to {high}.",
        f"No score is given to {w.number_of(unscored, noun)} with no published counts: the source "
        "has none, or hides them." * bool(unscored),
    ]


def _verdicts(view: PublishedComposite) -> list[str]:
    if latest_strata(view) is not None:
        return [
            "The indicators are of several years, so a verdict on their composite could call a "
            "worsening provider better. For current verdicts, fit the years as `period=`."
        ]
    said = verdicts.verdicts(view, view.exact("flags"), view.provider)
    return [*said, verdicts.reference_sentence(view)]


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
