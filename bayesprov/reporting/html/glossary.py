"""The section "How to read this", with the words that a page uses."""

from bayesprov.reporting.findings.verdicts import TWO_READINGS
from bayesprov.reporting.html.level_tables import LevelTables
from bayesprov.reporting.html.page import Sections
from bayesprov.results.cards.flags import MIN_CASES

_TITLE = "How to read this"
_INTERVAL = {
    "95% interval": "Where the true value lies with 95% probability, if the model is right."
}
_OF_PROVIDERS = _INTERVAL | {
    "Shrinkage": "Few cases say little, so an estimate that rests on few is drawn towards the "
    "average. That guards against verdicts that are mere luck.",
    "Verdict": "Better or worse where the whole interval lies on one side of the reference. “No "
    "different” means that the data cannot tell, and is no proof of being average. A borderline "
    "verdict could change in another run.",
    "Too few cases": f"Under {MIN_CASES} patients, under one expected event, or too few indicators "
    "for a score. Counts that the source hides or lacks are not there to be counted.",
    "Own counts": "Where a provider's own result lies against the reference, with no shrinkage: "
    f"inside the 95% limits of chance, above or below them, or far beyond at 99.8%. {TWO_READINGS}",
    "Ratio, difference": "The estimate against the reference. A ratio of 1, or a difference of 0, "
    "is the same.",
    "Chance of worse": "The probability of being truly worse than the reference.",
    "Rank, tier": "The place among the providers, and the band of ranks in which the estimate "
    "falls. 1 is the best. A wide interval means that the rank says little.",
    "Reliability": "How well the data tell one provider from the others, from 0 (not at all) to 1 "
    "(perfectly).",
}
_OF_COMPOSITES = {
    "Observed": "A provider's own result. It has an observed score only if it has a result on "
    "every indicator.",
    "Population": "What a typical provider would have in this one's place. Estimates are drawn "
    "towards it.",
    "Typical": "An estimate that lies between the observed result and the population's.",
    "Nontypical": "An estimate that lies beyond both, since the provider's other results carried "
    "it there. Results that go together inform each other.",
    "Imputed": "Estimated from the provider's other results, for want of one of its own.",
    "Share of the score's variance": "How much of the differences between providers' scores an "
    "indicator makes. It can be far from its weight.",
}
_OF_PERIODS = {
    "Trend": "Improving or worsening where the whole interval of the change lies on one side of "
    "the change that all providers share.",
    "Forecast": "The estimate for the next period, if the average stays as it last was.",
}
_OF_READMISSIONS = _INTERVAL | {
    "Odds ratio": "What a factor multiplies the odds of readmission by, all else equal. 1 is no "
    "link. A number's is per unit, so ratios in different units cannot be compared by size.",
    "Reference category": "The category with which each of a factor's others is compared.",
    "Validation": "A test of the predicted risks on patients whom the model has not seen.",
    "Calibration": "Whether discharges with a predicted risk are readmitted at about that rate.",
}


def providers_glossary(level: LevelTables) -> Sections:
    view, subject = level.view, level.pooled
    terms = {"Reference": f"What providers are compared with: {level.reference}."}
    if subject.is_composite:
        terms["Reference"] += " For one indicator, the tables give the reference's own result."
        if subject.weighting.standardised:
            terms["SDs"] = (
                "Standard deviations between providers, which put unlike indicators on one scale. "
                "On each indicator, about two thirds of providers truly lie between -1 and 1."
            )
    else:
        terms["Expected"] = "What the reference would have had with the same patients."
        terms[subject.what.capitalize()] = (
            "The result of all patients, moved by how far the provider's estimate lies from what "
            "was expected of it. Judge a provider against the reference by it, and compare "
            "providers with each other by their ranks."
        )
    terms |= _OF_PROVIDERS | (_OF_COMPOSITES if subject.is_composite else {})
    caution = (
        "The comparison allows only for what is in the model. Differences in patients or in record "
        "keeping that the data do not capture will look like differences in care."
    )
    return {_TITLE: [terms | (_OF_PERIODS if len(view.periods) else {}), caution]}


def readmission_glossary() -> Sections:
    caution = "A factor that goes with readmission need not cause it, and changing it may not help."
    return {_TITLE: [_OF_READMISSIONS, caution]}
