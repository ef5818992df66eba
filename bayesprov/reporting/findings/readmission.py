"""The findings of a `ReadmissionModel`."""

import numpy as np
import pandas as pd

from bayesprov.formats import Decimals, two_places
from bayesprov.formula.terms import terms_of
from bayesprov.reporting import wording as w
from bayesprov.reporting.disclosure.notes import without_small_counts
from bayesprov.reporting.disclosure.published import PublishedReadmission
from bayesprov.results.odds_ratios import odds_ratios

_MOST_TERMS = 3


def readmission_findings(view: PublishedReadmission) -> dict[str, list[str]]:
    about = view.about
    topics = {
        "The data": [
            f"The model describes the risk of “{about.outcome}” for {view.question}. It rests "
            f"on {w.number_of(about.rows, 'discharge')} of "
            f"{w.number_of(about.discharges.patients, 'patient')}."
        ],
        "Who is at risk": _factors(view),
        "How well it predicts": _predictions(view),
    }
    if about.levels:
        row = view.variation().set_index("measure").loc["median_odds_ratio"]
        topics["Who is at risk"].append(
            "Patients differ in ways that the model does not see: of two who look alike, the odds "
            f"of the one at higher risk are typically {w.with_interval(row, two_places)} times "
            "the other's."
        )
    return topics


def _factors(view: PublishedReadmission) -> list[str]:
    odds = odds_ratios(view.fit)
    if odds.empty:
        return []
    clear, draws = (odds["lower"] > 1) | (odds["upper"] < 1), view.draws("coefficient")
    columns = {
        column for term in terms_of(view.about.formula) for f in term for column in f.columns
    }
    sentences = [
        f"The risk is modelled from {w.number_of(len(columns), 'variable')}"
        + f", as {w.number_of(len(odds), 'odds ratio')}" * (len(odds) != len(columns))
        + f". A clearly higher risk goes with {w.some((odds['lower'] > 1).sum())} of these and a "
        f"clearly lower risk with {w.some((odds['upper'] < 1).sum())}. They are associations, not "
        "causes."
    ]
    sureness = pd.Series(np.abs(draws.mean(axis=0)) / draws.std(axis=0))
    plain = clear & _terms_stand_alone(view.about.formula)
    for _, row in odds.loc[sureness[plain].nlargest(_MOST_TERMS).index].iterrows():
        name, ratio = w.term_name(row["term"]), w.with_interval(row, w.ratio_format(row))
        if pd.notna(row["reference"]):
            sentences.append(
                f"With “{name}”, the odds are {ratio} times those with “{row['reference']}”."
            )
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
    auc = w.with_interval(measures.loc["auc"], Decimals(1, 100, "%"))
    sentences = [
        "In the validation data, a discharge that ended in readmission was given a higher risk "
        f"than one that did not in {auc} of pairs. Guessing gives 50%."
    ]
    if not np.isnan((slope := measures.loc["calibration_slope"])["mean"]):
        sentences.append(
            f"The calibration slope is {w.with_interval(slope, two_places)}, where 1 is ideal "
            "and less means that the predicted risks are too extreme."
        )
    return sentences + [without_small_counts(note, view.below) for note in view.held_out["notes"]]
