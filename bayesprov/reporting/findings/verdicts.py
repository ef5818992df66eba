"""Who stands out: by the shrunken verdicts, and by their own counts alone."""

import numpy as np
import pandas as pd

from bayesprov.formats import significant
from bayesprov.reporting import wording as w
from bayesprov.reporting.disclosure.masking import far_out
from bayesprov.reporting.disclosure.published import Published
from bayesprov.reporting.naming import named, names_in, peer_of
from bayesprov.results.cards.flags import BETTER, FLAGS, WORSE, count_flags
from bayesprov.results.methods import reference_text

_MOST_NAMED = 10
_MOST_WITH_COUNTS = 5
TWO_READINGS = (
    "A verdict estimates what a provider is truly like, so it draws one with few cases towards the "
    "average, while the limits ask only how unusual its own counts are. By luck, up to 1 result in "
    "500 lies beyond them, and so can one from unusual patients: it calls for a review."
)


def reference_sentence(view: Published) -> str:
    about, stated = view.about, view.choices.get("reference")
    text = reference_text(about, about.levels[0], stated, view.choices.get("within"))
    kept = about.saved_format == 1 and about.model == "ProviderModel" and stated is None
    why = " The fit keeps this from the earlier release that saved it." * kept
    return f"The reference is {text}.{why}"


def verdicts(
    view: Published, exact: pd.DataFrame, table: pd.DataFrame, level: str, opening: str = "Of"
) -> list[str]:
    """Count the flags of an `exact` table, and name the flagged from the same as published."""
    counts = count_flags(exact, []).set_index("flag")
    better, same, worse, few = counts.loc[list(FLAGS), "providers"]
    peer = peer_of(view, level)
    text = f"{opening} {w.number_of(len(table), view.about.noun(level))}, "
    if few == len(table):
        return [f"{text}none has enough data to be judged."]
    if better + worse:
        good, bad = (f"{count:,}" if count else "none" for count in (better, worse))
        text += f"{good} did clearly better than {peer} and {bad} clearly worse."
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
    return [text, *(_flagged(view, table, level, flag) for flag in (WORSE, BETTER))]


def _flagged(view: Published, table: pd.DataFrame, level: str, flag: str) -> str:
    rows = table[table["flag"] == flag]
    departure = rows["difference"] if "difference" in rows else rows["ratio"] - 1
    close = " (a close call)"
    return farthest_first(
        view, rows, level, departure, f"Clearly {flag}", rows["borderline"].map({True: close})
    )


def farthest_first(
    view: Published,
    rows: pd.DataFrame,
    level: str,
    departure: pd.Series,
    heading: str,
    remarks: pd.Series | None = None,
) -> str:
    """Name those that depart most. An exact table's order would place a hidden estimate."""
    if rows.empty:
        return ""
    names = names_in(view, rows, level) + ("" if remarks is None else remarks.fillna(""))
    names = names[departure.abs().sort_values(ascending=False, kind="stable").index].tolist()
    if len(names) > _MOST_NAMED:
        heading += f", the {_MOST_NAMED} farthest of {len(names):,}"
    return f"{heading}: {named(view, level, names[:_MOST_NAMED])}."


def beyond_limits(
    view: Published, table: pd.DataFrame, level: str, most: float = np.inf
) -> list[str]:
    """Name each provider that is far out in a published table, whatever its flag.

    The table's `on` names a row's stratum or indicator, if it has one. `good` says whether high is.
    """
    rows = table[far_out(table)]
    side = np.where((rows["own_counts"] == "far above") == rows["good"], BETTER, WORSE)
    said = []
    for flag in (WORSE, BETTER):
        own = rows[side == flag]
        parts = own.groupby(names_in(view, own, level), sort=False)
        if not (count := parts.ngroups):
            continue
        text = (
            f"By {w.agreeing(count, 'its', 'their')} own results alone, "
            f"{w.number_of(count, view.about.noun(level))} {w.agreeing(count, 'lies', 'lie')} "
            f"beyond the 99.8% limits of chance on the {flag} side"
        )
        if count > most:
            said.append(f"{text}, on at least one indicator. The table of rates marks each.")
            continue
        names = [f"{name}{_particulars(each, count, flag)}" for name, each in parts]
        said.append(f"{text}: {named(view, level, names)}.")
    return said


def _particulars(rows: pd.DataFrame, providers: int, side: str) -> str:
    """Say where a provider is far out and, in a short list, by how much and with what verdict."""
    overall, text, said = rows[rows["on"].isna()], "", []
    if overall.empty:
        text = " on " + w.joined([f"“{name}”" for name in rows["on"]])
    if providers > _MOST_WITH_COUNTS or len(rows := rows if overall.empty else overall) > 1:
        return text
    row = rows.iloc[0]
    if pd.notna(row["expected_count"]):
        expected = significant(row["expected_count"], 2)
        said.append(f"{row['events']:,.0f} observed against {expected} expected")
    if row["flag"] != side:
        said.append(f"its verdict is “{row['flag']}”")
    return f"{text} ({'; '.join(said)})" if said else text
