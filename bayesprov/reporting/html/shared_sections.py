"""What the reports on providers and on composites have in common."""

from typing import Any

import numpy as np
import pandas as pd

from bayesprov import plots
from bayesprov.reporting import wording as w
from bayesprov.reporting.disclosure.published import PublishedComposite, PublishedProviders
from bayesprov.reporting.html.page import Block, Facts, Picture, Section, Tally
from bayesprov.reporting.html.table import PAGE_ROWS, ColumnMaker, PageColumn, PageTable
from bayesprov.results.cards.flags import BETTER, FLAGS, MIN_CASES, NO_DIFFERENT, TOO_FEW, WORSE

_FLAG_ORDER = (WORSE, BETTER, NO_DIFFERENT, TOO_FEW)
_MOST_POSTERIORS = 6
VERDICTS = {BETTER: "clearly better than", WORSE: "clearly worse than"}
VERDICTS |= {NO_DIFFERENT: "not clearly different from"}


def tally(table: pd.DataFrame, level: str) -> Tally:
    counts = {flag: int((table["flag"] == flag).sum()) for flag in FLAGS}
    return Tally(w.number_of(len(table), level), counts)


def flagged_first(table: pd.DataFrame, higher_is_better: bool) -> pd.DataFrame:
    """Put the worst first, then the best, then the rest from worse to better."""
    place = pd.Index(_FLAG_ORDER).get_indexer(table["flag"])
    excess = table["difference" if "difference" in table else "ratio"].to_numpy()
    badness = -excess if higher_is_better else excess
    return table.iloc[np.lexsort([np.where(table["flag"] == BETTER, badness, -badness), place])]


def verdict_column(of: ColumnMaker) -> PageColumn:
    return of.flag(_FLAG_ORDER)


def verdict_sentence(row: Any, name: str, peer: str) -> str:
    if row["flag"] == TOO_FEW:
        return f"{name} has too few cases to be judged against {peer}."
    close = " The call is close enough that another run could change it." * bool(row["borderline"])
    return f"{name} is {VERDICTS[row['flag']]} {peer}.{close}"


def rank_sentences(rank: Any, among: int, level: str) -> list[str]:
    if np.isnan(rank["mean"]):
        return []
    return [
        f"Among {w.number_of(among, level)}, where 1 is the best, the expected rank is "
        f"{w.with_interval(rank, w.count)}."
    ]


def rank_columns(of: ColumnMaker, tiers: int) -> list[PageColumn]:
    part = w.PARTS[tiers]
    return [
        *of.estimate("Expected rank", w.count),
        of.number("p_best", f"Chance of best {part}", w.probability),
        of.number("p_worst", f"Chance of worst {part}", w.probability),
        of.number("reliability", "Reliability", w.two_places),
    ]


def correlation_blocks(view: PublishedProviders | PublishedComposite) -> list[Block]:
    table = view.correlations()
    if table.empty:
        return []
    if len(table) <= _MOST_POSTERIORS and isinstance(view, PublishedProviders):
        caption = (
            "Each curve shows where the true correlation may lie. The bar is its 95% interval."
        )
        pictures = [Picture.of(plots.correlation_posteriors(view), caption)]
    else:
        caption = "Red pairs rise and fall together. Blue pairs go opposite ways."
        levels = table["level"].unique()
        pictures = [Picture.of(plots.correlation_map(view, level), caption) for level in levels]
    table = table.assign(basis=np.where(table["mostly_prior"], "Mostly the prior", "The data"))
    of = ColumnMaker(table.sort_values("mean", key=abs, ascending=False))
    columns = [of.label("level")] * (table["level"].nunique() > 1)
    columns += [of.label("first"), of.label("second"), *of.estimate("Correlation", w.two_places)]
    grid = PageTable(
        "Correlations", [*columns, of.label("basis", "Rests on")], "", len(table) > PAGE_ROWS
    )
    return [*pictures, grid]


def glossary(own_terms: dict[str, str]) -> Section:
    terms = own_terms | {
        "95% interval": "The range that holds the true value with 95% probability, if the model "
        "is right.",
        "Shrinkage": "Few cases say little, so an estimate that rests on few is drawn towards the "
        "average. That guards against verdicts that are mere luck.",
        "Verdict": "Better or worse where the whole interval lies on one side of average. “No "
        "different” means that the data cannot tell, and is no proof of being average. Under "
        f"{MIN_CASES} cases are too few. A borderline verdict could change in another run.",
        "Reliability": "How well the data tell one provider from the others, from 0 (not at all) "
        "to 1 (perfectly).",
    }
    caution = (
        "The comparison allows only for what is in the model. Differences in patients or in record "
        "keeping that the data do not capture will look like differences in care."
    )
    return Section("How to read this", [Facts(terms), caution])
