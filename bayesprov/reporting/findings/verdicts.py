"""Who stands out: by the shrunken verdicts, and by their own counts alone."""

from typing import Any

import numpy as np
import pandas as pd

from bayesprov.formats import significant
from bayesprov.plots.subject import Subject
from bayesprov.reporting import wording as w
from bayesprov.reporting.disclosure.masking import far_out
from bayesprov.reporting.level import Level
from bayesprov.results.cards.flags import BETTER, FLAGS, WORSE, count_flags

_MOST_NAMED = 10
_MOST_WITH_COUNTS = 5
_MOST_FAR_OUT = 300  # over many indicators most providers are, and a list of them tells nothing
TWO_READINGS = (
    "A verdict estimates what a provider is truly like, so it draws one with few cases towards the "
    "average, while the limits ask only how unusual its own counts are. By luck, up to 1 result in "
    "500 lies beyond them, and so can one from unusual patients: it calls for a review."
)


def reference_sentence(level: Level) -> str:
    about, stated = level.view.about, level.pooled.choice("reference")
    kept = about.saved_format == 1 and about.model == "ProviderModel" and stated is None
    why = " The fit keeps this from the earlier release that saved it." * kept
    return f"The reference is {level.reference}.{why}"


def verdicts(level: Level) -> list[str]:
    """Count the flags, and name the flagged."""
    return [sentence for subject in level.judged for sentence in _verdicts(level, subject)]


def _verdicts(level: Level, subject: Subject) -> list[str]:
    exact, table, peer = subject.estimates(exact=True), subject.estimates(), level.peer
    counts = count_flags(exact, []).set_index("flag")
    better, same, worse, few = counts.loc[list(FLAGS), "providers"]
    opening = "Of" if level.is_pooled else f"In “{subject.stratum}”, of"
    text = f"{opening} {w.number_of(len(table), level.noun)}, "
    if few == len(table):
        return [f"{text}none has enough data to be judged."]
    if better + worse:
        text += f"{w.some(better)} did clearly better than {peer}"
        text += f" and {w.some(worse)} clearly worse."
        text += f" For {same:,} the data cannot tell." * bool(same)
    else:
        text += f"none is clearly better or worse than {peer}, once luck is allowed for."
    none = int((exact.get("indicators", exact["cases"]) == 0).sum())  # some count no cases
    text += f" {few - none:,} had too little data to judge." * bool(few > none)
    text += f" {none:,} had no published results." * bool(none)
    if better + worse:
        false = counts.loc[[BETTER, WORSE], "expected_false"].sum()
        wrong = "Fewer than one" if false < 1 else f"About {false:,.0f}"
        text += f" {wrong} of those flagged {'is' if false < 1.5 else 'are'} expected to be wrong."
    departure = table["difference"] if "difference" in table else table["ratio"] - 1
    names = level.names + np.where(table["borderline"].eq(True), " (a close call)", "")
    if len(level.view.periods) and "own_counts" in table:  # the verdict rests on other periods
        alone = f" (its counts of {level.view.period} alone are within chance)"
        names += np.where(table["own_counts"].eq("inside"), alone, "")
        names = names.str.replace("call) (its", "call; its")
    return [text] + [
        farthest_first(level, names[table["flag"] == flag], departure, f"Clearly {flag}")
        for flag in (WORSE, BETTER)
    ]


def farthest_first(level: Level, names: pd.Series, departure: pd.Series, heading: str) -> str:
    """Name those that depart most. An exact table's order would place a hidden estimate."""
    if names.empty:
        return ""
    order = departure[names.index].abs().sort_values(ascending=False, kind="stable").index
    if len(names) > _MOST_NAMED:
        heading += f", the {_MOST_NAMED} farthest of {len(names):,}"
    return f"{heading}: {level.listed(names[order[:_MOST_NAMED]].tolist())}."


def beyond_limits(level: Level) -> list[str]:
    """Name each provider that is far out, overall or in a stratum, whatever its flag."""
    rows, said = _far_results(level), []
    for flag in (WORSE, BETTER):
        parts: dict[int, list[Any]] = {}
        for row in rows[rows["side"] == flag].itertuples():
            parts.setdefault(row.Index, []).append(row)
        if not (count := len(parts)):
            continue
        text = (
            f"By {w.agreeing(count, 'its', 'their')} own results alone, "
            f"{w.number_of(count, level.noun)} {w.agreeing(count, 'lies', 'lie')} "
            f"beyond the 99.8% limits of chance on the {flag} side"
        )
        if level.is_composite and count > _MOST_FAR_OUT:
            said.append(f"{text}, on at least one indicator. The table of rates marks each.")
            continue
        names = [
            level.names[place] + _particulars(own, count, flag) for place, own in parts.items()
        ]
        said.append(f"{text}: {level.listed(names)}.")
    return said


def _far_results(level: Level) -> pd.DataFrame:
    """Return the rows that are far out, by provider. `on` names the stratum of any that has one."""
    about, parts = level.view.about, []
    if not level.is_composite:
        parts.append(level.pooled.estimates().assign(on=None, column=0))
    if level.is_composite or about.strata > 1:
        place, column = np.divmod(np.arange(len(cells := level.cells)), about.strata)
        parts.append(cells.assign(on=cells["stratum"], column=column).set_axis(place))
    table = pd.concat(parts)
    rows = table[far_out(table)]
    good = np.array(about.higher_is_better)[rows["column"]]
    counted = np.array([family.is_count for family in about.families])[rows["column"]]
    expected = rows["cases"] * rows["reference" if level.is_composite else "expected"]
    return rows[["on", "events", "flag"]].assign(
        side=np.where((rows["own_counts"] == "far above") == good, BETTER, WORSE),
        expected_count=expected.where(rows["events"].notna() & counted),
    )


def _particulars(rows: list[Any], providers: int, side: str) -> str:
    """Say where a provider is far out and, in a short list, by how much and with what verdict."""
    overall, said = [row for row in rows if pd.isna(row.on)], []
    text = "" if overall else " on " + w.joined([f"“{row.on}”" for row in rows])
    row, *others = overall or rows
    if providers > _MOST_WITH_COUNTS or others:
        return text
    if pd.notna(row.expected_count):
        expected = significant(row.expected_count, 2)
        said.append(f"{row.events:,.0f} observed against {expected} expected")
    if row.flag != side:
        said.append(f"its verdict is “{row.flag}”")
    return f"{text} ({'; '.join(said)})" if said else text
