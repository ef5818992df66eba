"""What a provider's card and its own sheet say of it, and the directory in which it is found."""

from typing import Any

import numpy as np
import pandas as pd

from bayesprov import formats
from bayesprov.plots.subject import Subject
from bayesprov.reporting import wording as w
from bayesprov.reporting.findings.verdicts import TWO_READINGS
from bayesprov.reporting.html.level_tables import LevelTables
from bayesprov.results.cards.flags import BETTER, NO_DIFFERENT, TOO_FEW, WORSE
from bayesprov.results.cards.over_time import IMPROVING, NO_CLEAR_CHANGE, WORSENING

_MOST_CHOICES = 300  # an attribute with more values can be searched, but is no filter
_MOST_NAMED = 6
_NO_SCORE = "The source hides or lacks its results on all that counts, so it has no score."
_VERDICTS = {
    BETTER: "is clearly better than",
    WORSE: "is clearly worse than",
    NO_DIFFERENT: "is not clearly different from",
    TOO_FEW: "has too little published data to be judged against",
}
_TRENDS = {
    IMPROVING: "has clearly improved",
    WORSENING: "has clearly worsened",
    NO_CLEAR_CHANGE: "has not clearly changed",
}


def sentences(level: LevelTables) -> list[list[str]]:
    """Return what is said of each of a level's providers. The first is its verdict."""
    parts = [part for subject in level.judged for part in _verdicts(level, subject)]
    if level.is_pooled and len(level.view.strata) > 1:
        parts += [_flagged_strata(level, flag) for flag in (WORSE, BETTER)]
    if level.ranks is not None:
        tiers = level.pooled.table("ranks", exact=True)["tier"].max()
        parts.append([_rank(row, tiers) for row in level.ranks.to_dict("records")])
    if (trends := level.trends) is not None:
        span = f"From {trends['from_period'][0]} to {trends['to_period'][0]} it "
        said = span + trends["trend"].map(_TRENDS) + " against the others."
        parts.append(said.fillna("").tolist())
    return [list(filter(None, said)) for said in zip(*parts, strict=True)]


def _verdicts(level: LevelTables, subject: Subject) -> tuple[list[str], ...]:
    view, rows = level.view, subject.estimates().to_dict("records")
    when = f"“{subject.stratum}”" if subject.stratum is not None else view.period
    opening = f"This {subject.noun}" if when is None else f"In {when}, this {subject.noun}"
    peer = level.peer.replace("for their", "for its", 1)
    write, good, periods = subject.write, subject.higher_is_better, len(view.periods)
    what = subject.what + f" of “{view.about.outcome}”" * (not subject.is_composite)
    reading = f"; {'higher' if good else 'lower'} is better."
    if not np.isnan(subject.usual):
        reading = f", against {write(subject.usual)} for the reference{reading}"

    def verdict(row: Any) -> str:
        close = " The call is close enough that another run could change it."
        return f"{opening} {_VERDICTS[row['flag']]} {peer}." + close * (row["borderline"] is True)

    def estimate(row: Any) -> str:
        if np.isnan(row["mean"]):
            return _NO_SCORE if subject.is_score else "It has no cases then, and so no estimate."
        text = f"Its {what} is {w.with_interval(row, write)}{reading}"
        if periods > 1:
            text += f" That draws on all {periods} periods, and not on this one alone."
        if subject.is_score and row["indicators"] < (least := subject.weighting.min_indicators):
            text += f" A verdict takes results on {least} indicators; it has {row['indicators']}."
        return text

    def own_counts(row: Any) -> str:
        place = row.get("own_counts")
        if periods and place == "inside" and row["flag"] in (BETTER, WORSE):
            return f"Its counts of {view.period} alone are within the limits of chance."
        if place not in ("far above", "far below"):
            return ""
        side = BETTER if (place == "far above") == good else WORSE
        text = f"By its own counts alone it did {side} than chance can explain."
        return text if side == row["flag"] else f"{text} {TWO_READINGS}"

    return tuple([say(row) for row in rows] for say in (verdict, estimate, own_counts))


def _flagged_strata(level: LevelTables, flag: str) -> list[str]:
    """Name the strata that have a flag, which the verdict over all of them need not share."""
    names = np.array([f"“{name}”" for name in level.view.strata])
    on = "on" if level.is_composite else "for"

    def sentence(own: list[str]) -> str:
        listed = own if len(own) <= _MOST_NAMED else [f"{len(own)} of the {len(names)}"]
        return f"Taken one by one, it is clearly {flag} {on} {w.joined(listed)}." if own else ""

    flagged = level.cells["flag"].eq(flag).to_numpy().reshape(-1, len(names))
    return [sentence(names[row].tolist()) for row in flagged]


def _rank(row: Any, tiers: int) -> str:
    if np.isnan(row["mean"]):
        return ""
    rank, among = w.with_interval(row, formats.count), formats.count(row["out_of"])
    text = f"Among {among}, where 1 is the best, its expected rank is {rank}."
    if pd.isna(tier := row["tier"]):
        return text
    chance = formats.probability(row[f"p_tier_{tier:.0f}"])
    placed = f"It is placed in tier {tier} of {tiers}"
    return f"{text} {placed}, and the chance that it belongs there is {chance}."


def directory(levels: list[LevelTables]) -> dict[str, Any]:
    """Return every provider in the order of their numbers on the page. Texts are written once."""
    texts: dict[str, int] = {}
    providers, attributes = [], []
    for level in levels:
        view = level.view
        units, ids = view.units(level.name), view.ids(level.name).astype(str)
        details = units.drop(columns=[*ids, view.about.level(level.name).label], errors="ignore")
        details = details.astype(str).mask(details.isna() | details.eq(""), "")
        names = {name for each in view.about.effect_terms for name in each.attributes}
        attributes.append(details[[name for name in details if name in names]])
        flags = level.judged[0].estimates()["flag"] if len(level.judged) == 1 else [""] * len(ids)
        rows = level.names, ids.to_numpy().tolist(), details.to_numpy().tolist(), flags
        providers += [
            {
                "name": name,
                "key": "/".join(path if level is levels[0] else [level.name, *path]),
                "about": " · ".join(filter(None, [w.capital(level.noun), *about])),
                "flag": w.capital(flag),
                "said": [texts.setdefault(sentence, len(texts)) for sentence in said],
            }
            for name, path, about, flag, said in zip(*rows, sentences(level), strict=True)
        ]
    table = pd.concat(attributes).fillna("")
    filters = {
        name: table[name].tolist() for name in table if 1 < table[name].nunique() <= _MOST_CHOICES
    }
    return {"providers": providers, "texts": list(texts), "filters": filters}
