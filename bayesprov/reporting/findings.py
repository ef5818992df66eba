"""What a fit found, in plain sentences."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr, ndtri

from bayesprov.formula.covariates import outcome_column
from bayesprov.formula.terms import terms_of
from bayesprov.reporting import tables
from bayesprov.reporting import wording as w
from bayesprov.reporting.disclosure.notes import without_small_counts
from bayesprov.reporting.disclosure.published import (
    Published,
    PublishedComposite,
    PublishedProviders,
    PublishedReadmission,
    publish,
)
from bayesprov.results.cards.flags import BETTER, FLAGS, WORSE, count_flags
from bayesprov.results.cards.reliability import cases_for
from bayesprov.results.fit import Fit
from bayesprov.results.odds_ratios import odds_ratios

type Topics = dict[str, list[str]]

_RELIABLE = 0.7
_MOST_TERMS = 3


def findings(fit: Fit | Published, **options: Any) -> list[str]:
    """Return the findings of a fit in plain sentences. A failure to converge comes first.

    The options are those of `bayesprov.report`.
    """
    view = publish(fit, **options)
    found = [sentence for said in findings_of(view).values() for sentence in said]
    return found if view.converged else [not_converged(view), *found]


def not_converged(fit: Published) -> str:
    assert fit.about.diagnosis is not None
    return (
        "This fit did not converge, so its figures may be wrong and should not be used to judge "
        f"anyone: {'; '.join(fit.about.diagnosis.problems)}. Fit it again with more draws."
    )


def findings_of(view: Published) -> Topics:
    if isinstance(view, PublishedReadmission):
        topics = _readmission(view)
    else:
        topics = _providers(view) if isinstance(view, PublishedProviders) else _composite(view)
    return {topic: list(filter(None, said)) for topic, said in topics.items() if any(said)}


def _providers(view: PublishedProviders) -> Topics:
    about, cells = view.about, view.fit.cells(view.about.levels[0])
    cases, rates, innermost = int(cells["cases"].sum()), about.link != "identity", about.levels[-1]
    usual = cells["events"].sum(skipna=False) / cases
    units = w.joined([w.number_of(size, level) for level, size in about.units.items()])
    if not view.units()[innermost].is_unique:
        units += f" (one who is in several {w.plural(about.levels[-2])} counts in each)"
    what = f"the {'rate' if rates else 'mean'} of “{outcome_column(about.formula)}”"
    write = w.format_for([usual], rates=True) if rates else w.significant
    seen = f"The measure is {what}" if np.isnan(usual) else f"Overall, {what} was {write(usual)}"
    direction = "higher" if view.higher_is_better else "lower"
    topics = {
        "The data": [
            f"The data cover {w.number_of(cases, 'case')} across {units}. {seen}; {direction} is "
            "better."
        ],
        "Who stands out": [
            _flags(view.exact("rates", level, overall=True), level, peer_of(view, level))
            for level in about.levels
        ],
        "How much it matters": [_spread(view, level, usual) for level in about.random_levels],
        "Between groups": [
            *(_correlations(view, level, "groups") for level in about.random_levels),
            _gap(tables.disparity(view), about.levels[0], rates),
        ],
    }
    reliability = view.exact("reliability", innermost, overall=True)
    topics["How sure it is"] = [_reliability(reliability, innermost)]
    return topics


def peer_of(view: PublishedProviders, level: str) -> str:
    """Name what a provider is compared with."""
    depth = view.about.levels.index(level)
    return (
        f"an average {w.singular(level)}"
        + f" of the same {w.singular(view.about.levels[depth - 1])}" * (depth > 0)
    )


def _flags(table: pd.DataFrame, level: str, peer: str) -> str:
    counts = count_flags(table, []).set_index("flag")
    better, same, worse, few = counts.loc[list(FLAGS), "providers"]
    start = f"Of {w.number_of(len(table), level)}, "
    if few == len(table):
        return f"{start}none has enough cases to be judged."
    if better + worse:
        good, bad = (f"{count:,}" if count else "none" for count in (better, worse))
        text = f"{start}{good} did clearly better than {peer} and {bad} clearly worse."
        text += f" The data cannot tell {same:,} from average." * bool(same)
    else:
        text = f"{start}none can be told from {peer}."
    text += f" {few:,} had too few cases to judge." * bool(few)
    if better + worse:
        false = counts.loc[[BETTER, WORSE], "expected_false"].sum()
        wrong = "Fewer than one" if false < 1 else f"About {false:,.0f}"
        text += f" {wrong} of those flagged {'is' if false < 1.5 else 'are'} expected to be wrong."
    return text


def _spread(view: PublishedProviders, level: str, usual: float) -> str:
    """Turn a level's SD into the range of one patient's risk."""
    if np.isnan(usual):
        return ""
    cases = view.fit.cells(level)["cases"].to_numpy().reshape(-1, len(view.strata)).sum(axis=0)
    sd = np.sqrt(view.draws(f"sd_{level}") ** 2 @ cases / cases.sum()).mean()
    ends, link = ndtri(0.9) * sd * np.array([-1, 1]), view.about.link
    write: w.Format
    if link == "identity":
        ends, write, what = usual + ends, w.significant, "expected outcome"
    else:
        forward, back = (logit, expit) if link == "logit" else (ndtri, ndtr)
        ends, write, what = back(forward(usual) + ends), w.format_for([usual], rates=True), "risk"
    depth = view.about.levels.index(level)
    among = w.plural(level) + f" within one {w.singular(view.about.levels[depth - 1])}" * (
        depth > 0
    )
    among += " with the same traits" * bool(view.about.options.get("trait_terms"))
    return (
        f"Across the middle 80% of {among}, the {what} of the same typical patient runs from "
        f"about {write(ends[0])} to {write(ends[1])}."
    )


def _correlations(view: PublishedProviders | PublishedComposite, level: str, kind: str) -> str:
    table = view.correlations().query("level == @level")
    if table.empty:
        return ""
    informed = table[~table["mostly_prior"]]
    if len(table) == 1:
        row = table.iloc[0]
        first, second = f"“{row['first']}”", f"“{row['second']}”"
        figure = f"the correlation is {w.with_interval(row, w.two_places)}"
        if informed.empty or row["lower"] <= 0 <= row["upper"]:
            return (
                f"The data cannot tell whether {w.plural(level)} that run high for {first} also do "
                f"for {second}: {figure}{', which is mostly the prior' * informed.empty}."
            )
        way = "high" if row["mean"] > 0 else "low"
        return (
            f"{w.capital(w.plural(level))} that run high for {first} tend to run {way} for "
            f"{second}: {figure}."
        )
    clear = informed[(informed["lower"] > 0) | (informed["upper"] < 0)]
    start = f"Among {w.plural(level)}, "
    if clear.empty:
        return f"{start}none of the {len(table):,} pairs of {kind} is clearly correlated."
    row, together = clear.loc[clear["mean"].abs().idxmax()], int((clear["mean"] > 0).sum())
    return (
        f"{start}{together:,} of the {len(table):,} pairs of {kind} clearly rise and fall together"
        + f", and {len(clear) - together:,} go opposite ways" * (len(clear) > together)
        + f". The strongest link is between “{row['first']}” and “{row['second']}”, with a "
        f"correlation of {w.with_interval(row, w.two_places)}."
    )


def _gap(split: pd.DataFrame | None, level: str, rates: bool) -> str:
    if split is None:
        return ""
    row = split.set_index("part").loc["within"]
    sign = 1 if row["mean"] >= 0 else -1
    size, ends = abs(row["mean"]), sorted(sign * row[["lower", "upper"]])
    write = w.decimals(1 if size >= 0.005 else 2, 100) if rates else w.significant
    return (
        f"For like patients at the same {w.singular(level)}, the {'rate' if rates else 'mean'} is "
        f"{write(size)}{' percentage points' * rates} {'higher' if sign > 0 else 'lower'} "
        f"for “{row['second']}” than for “{row['first']}” (95% interval {write(ends[0])} to "
        f"{write(ends[1])}){', so it may go either way' * bool(ends[0] < 0)}."
    )


def _reliability(table: pd.DataFrame, level: str) -> str:
    _, cases, reaching = cases_for(table.dropna(subset="reliability"), _RELIABLE).iloc[0]
    share = w.whole_percent(reaching) if reaching else "None"
    needed = f" That takes about {float(f'{cases:.2g}'):,.0f} cases." * bool(np.isfinite(cases))
    return (
        f"{share} of the {w.plural(level)} have enough data for a dependable comparison "
        f"(a reliability of {_RELIABLE}).{needed}"
    )


def _composite(view: PublishedComposite) -> Topics:
    level, scores, weighting = view.provider, view.exact("composite"), view.weighting()
    direction = "higher" if weighting.higher_is_better else "lower"
    write, unscored = w.format_for(scores["mean"], rates=True), len(scores) - view.scored
    low, middle, high = map(write, scores["mean"].quantile([0.1, 0.5, 0.9]))
    counted = int(weighting.shares.any(axis=0).sum())
    marks = view.point_rates()["shrinkage"]
    odd, measured = int((marks == "nontypical").sum()), int((marks != "imputed").sum())
    topics = {
        "The score": [
            f"The composite joins {w.number_of(counted, 'indicator')} into one score for "
            f"{w.number_of(view.scored, level)}; {direction} is better. The median score is "
            f"{middle}, and the middle 80% run from {low} to {high}.",
            f"No score is given to {w.number_of(unscored, level)} with no cases." * bool(unscored),
        ],
        "Who stands out": [
            _flags(view.exact("flags")[weighting.scored], level, f"the average {w.singular(level)}")
        ],
        "Between indicators": [
            _correlations(view, level, "indicators"),
            f"For {odd:,} of the {measured:,} measured rates, the "
            f"{w.singular(level)}'s other indicators moved "
            "the estimate beyond where its own count and the average alone would put it."
            * bool(odd),
        ],
    }
    if view.scored > 1:
        tiers, part = view.exact("ranks"), w.PARTS[view.tier_count]
        best, worst = (int((tiers[end] >= 0.8).sum()) for end in ("p_best", "p_worst"))
        topics["How sure it is"] = [
            f"With at least 80% probability, {w.number_of(best, level)} can be placed in the best "
            f"{part} and {worst:,} in the worst. A {part} holds about "
            f"{view.scored / view.tier_count:,.0f}.",
            _reliability(view.exact("reliability"), level),
        ]
    return topics


def _readmission(view: PublishedReadmission) -> Topics:
    about = view.about
    topics = {
        "The data": [
            f"The model describes the risk of readmission for {view.question}. It rests on "
            f"{w.number_of(about.rows, 'discharge')} of "
            f"{w.number_of(about.options['patients'], 'patient')}."
        ],
        "Who is at risk": _factors(view),
        "How well it predicts": _predictions(view),
    }
    if about.levels:
        row = view.variation().set_index("measure").loc["median_odds_ratio"]
        topics["Who is at risk"].append(
            "Patients differ in ways that the model does not see: of two who look alike, the odds "
            f"of the one at higher risk are typically {w.with_interval(row, w.two_places)} times "
            "the other's."
        )
    return topics


def _factors(view: PublishedReadmission) -> list[str]:
    odds = odds_ratios(view.fit)
    if odds.empty:
        return []
    up, down, draws = odds["lower"] > 1, odds["upper"] < 1, view.draws("coefficient")
    sentences = [
        f"Of {w.number_of(len(odds), 'factor')}, a clearly higher risk goes with "
        f"{up.sum() or 'none'} and a clearly lower risk with {down.sum() or 'none'}. These are "
        "associations, not causes."
    ]
    sureness = pd.Series(np.abs(draws.mean(axis=0)) / draws.std(axis=0))
    plain = (up | down) & _terms_stand_alone(view.about.formula)
    for _, row in odds.loc[sureness[plain].nlargest(_MOST_TERMS).index].iterrows():
        name, ratio = w.term_name(row["term"]), w.with_interval(row, w.ratio_format(row))
        if name != row["term"]:
            sentences.append(f"With “{name}”, the odds are {ratio} times the reference group's.")
        elif "[" not in name:  # a spline's pieces mean nothing one by one
            sentences.append(f"Each unit of “{name}” multiplies the odds by {ratio}.")
    return sentences


def _terms_stand_alone(formula: str) -> bool:
    """Beside an interaction or a column's square, no one term is a factor's whole effect."""
    terms = terms_of(formula)
    columns = [name for term in terms for factor in term for name in set(factor.columns)]
    return all(len(term) == 1 for term in terms) and len(set(columns)) == len(columns)


def _predictions(view: PublishedReadmission) -> list[str]:
    if view.held_out is None:
        return ["This report does not test the predictions on other patients."]
    measures = view.scores["performance"].set_index("measure")
    auc = w.with_interval(measures.loc["auc"], w.decimals(1, 100, "%"))
    sentences = [
        "In the validation data, a discharge that ended in readmission was given a higher risk "
        f"than one that did not in {auc} of pairs. Guessing gives 50%."
    ]
    if not np.isnan((slope := measures.loc["calibration_slope"])["mean"]):
        sentences.append(
            f"The calibration slope is {w.with_interval(slope, w.two_places)}, where 1 is ideal "
            "and less means that the predicted risks are too extreme."
        )
    return sentences + [without_small_counts(note, view.below) for note in view.held_out["notes"]]
