"""Every column that a report may publish: what it means, and what it tells of a small count.

Where counts are hidden, a column that is not listed here is left out.
"""

import re

# A label or a verdict, which a hidden row keeps.
LABELS = {
    "stratum": 'The group of patients. "all" is all groups together.',
    "indicator": "The quality indicator.",
    "domain": "The group of indicators.",
    "period": "The period that the row describes.",
    "level": "The kind of provider.",
    "first": "The first of two groups or indicators.",
    "second": "The second of two groups or indicators.",
    "group": "A group of similar size or risk, from the lowest.",
    "measure": "What the row estimates.",
    "part": "The part of the gap: at the same provider, between providers, or from case mix.",
    "term": "The term of the formula.",
    "reference": "The rate or the category that this row is compared with.",
    "from_period": "The period from which the change is measured.",
    "to_period": "The period to which the change is measured.",
    "family": "The kind of data, and the link of its model.",
    "indicators": "On how many of the score's indicators the provider is measured.",
    "parameter": "The model's parameter.",
    "flag": "The verdict: better or worse where the whole 95% interval lies on that side.",
    "borderline": "Whether another run of the sampler could change the verdict.",
    "own_counts": "Where the provider's own results lie, with no shrinkage: above or below the "
    "95% limits of chance, or far beyond the 99.8% limits.",
    "trend": "Whether the provider has clearly improved or worsened against the others.",
    "imputed": "Whether the estimate rests on no data of this row's own.",
    "shrinkage": "Nontypical where other indicators carry the estimate beyond both the observed "
    "and the population rate. Imputed where the row has no data.",
    "direction": "Which way the figures read.",
    "higher_is_better": "Whether a higher value is good.",
    "mostly_prior": "Whether the data say little, so that the estimate is mostly the prior's.",
    "spread": "How far providers truly differ, by which the limits are widened.",
    "population": "The rate at a typical provider.",
    "predicted": "The mean risk that the model predicts.",
    "out_of": "How many providers are ranked.",
    "hidden": "Whether the row's counts are hidden to protect patients.",
}
# An estimate, which a hidden row keeps to two digits.
ESTIMATES = {
    "mean": "The estimate: the mean of its posterior distribution.",
    "ratio": "The estimate over the reference. 1 is the same.",
    "difference": "The estimate less the reference. 0 is the same.",
}
# With the estimate, these would give the cases back. A hidden row loses them.
PRECISIONS = {
    "sd": "The posterior standard deviation of the estimate.",
    "lower": "The lower end of the 95% interval.",
    "upper": "The upper end of the 95% interval.",
    "ratio_lower": "The lower end of the ratio's 95% interval.",
    "ratio_upper": "The upper end of the ratio's 95% interval.",
    "difference_lower": "The lower end of the difference's 95% interval.",
    "difference_upper": "The upper end of the difference's 95% interval.",
    "p_better": "The probability of being truly better than the reference.",
    "p_worse": "The probability of being truly worse than the reference.",
    "p_improving": "The probability of having truly improved against the others.",
    "p_best": "The probability of belonging in the best tier.",
    "p_worst": "The probability of belonging in the worst tier.",
    "p_tier_N": "The probability of belonging in that tier. Tier 1 is the best.",
    "tier": "The tier in which the estimate places the provider. Tier 1 is the best.",
    "reliability": "How well the data tell a provider from the others, from 0 to 1.",
    "target": "The effect that the provider's traits predict, towards which it is shrunk.",
    "weight": "The indicator's mean share of the weight in a score.",
    "variance_share": "The indicator's share of the variance between providers' scores.",
    "providers": "The number of providers.",
    "expected_false": "How many of those verdicts are expected to be wrong.",
    "estimate": "The solution of the estimating equations.",
    "robust_se": "Its robust standard error.",
    "eti95_lb": "The lower end of the 95% interval.",
    "eti95_ub": "The upper end of the 95% interval.",
    "ess_bulk": "The effective number of draws for the centre of the distribution.",
    "ess_tail": "The effective number of draws for its tails.",
    "r_hat": "The agreement of the chains. Over 1.01, they have not converged.",
    "mcse_mean": "The Monte Carlo error of the mean.",
    "mcse_sd": "The Monte Carlo error of the standard deviation.",
}
# A count, or what follows from one. Any row that holds or sums a hidden count loses them.
COUNTS = {
    "cases": "The number of cases, or the exposure.",
    "trials": "The number of cases, or the exposure.",
    "events": "The number of events, or the sum of the outcome.",
    "fewest_cases": "The cases of the group's smallest provider.",
    "most_cases": "The cases of the group's largest provider.",
    "effective_cases": "The size of a simple sample that would be as precise.",
    "expected": "The rate that the reference would have with the same patients.",
    "se": "The standard error of the published estimate, on the link's scale.",
    "expected_events": "The events that were expected.",
    "observed": "The provider's own result, with no shrinkage.",
    "observed_ratio": "Observed over expected, with no shrinkage.",
    "observed_difference": "Observed less expected, with no shrinkage.",
    "observed_share": "The share of the weight that is on indicators with a published result.",
    "lower_N": "The lower limit of chance, at that percentage.",
    "upper_N": "The upper limit of chance, at that percentage.",
    "position": "The side of the limits of chance on which the provider's own results lie.",
    "beyond": "The widest limit of chance that they cross.",
    "univariate": "The estimate from this indicator alone.",
    "outside": "How far the estimate lies beyond the observed, population and univariate rates.",
    "mcse": "The Monte Carlo error of the estimate.",
}
MEANINGS = LABELS | ESTIMATES | PRECISIONS | COUNTS


def entry_for(column: str) -> str:
    """Return the name under which a column is listed: "p_tier_3" is under "p_tier_N"."""
    return re.sub(r"(?<=_)[\d.]+$", "N", str(column))
