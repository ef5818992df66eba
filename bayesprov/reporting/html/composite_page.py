"""The report on a `CompositeModel` fit, and one provider's own sheet."""

from typing import Any

import numpy as np
import pandas as pd

from bayesprov import plots
from bayesprov.columns.lookup import positions_of
from bayesprov.plots.labels import weights_text
from bayesprov.reporting import tables
from bayesprov.reporting import wording as w
from bayesprov.reporting.disclosure.published import PublishedComposite
from bayesprov.reporting.findings import findings_of
from bayesprov.reporting.html import shared_sections as shared
from bayesprov.reporting.html.page import Block, Body, Picture, Points, Section
from bayesprov.reporting.html.table import ColumnMaker, PageTable

_MOST_ROWS = 100_000  # of the table of rates, which keeps the page under 10 MB
_MOST_EXPLAINED = 4
_MOST_PANELS = 12
_SCHEMES = {
    "facility-opportunity": "Each indicator counts by the provider's own cases",
    "population-opportunity": "Each indicator counts by its cases over all providers",
    "equal": "All indicators count the same",
    "population-numerator": "Each indicator counts by its events over all providers",
}


def composite_report(view: PublishedComposite) -> Body:
    level, scores = view.provider, _scores(view)
    sections = [
        Section("Composite scores", _score_blocks(view, scores)),
        Section("Indicators", _indicator_blocks(view)),
    ]
    if correlations := shared.correlation_blocks(view):
        text = (
            f"Where two indicators go together, any {view.about.noun(level)}'s result "
            "on one informs the other."
        )
        sections.append(Section("How indicators go together", [text, *correlations]))
    return Body(
        f"Composite quality by {view.about.noun(level)}",
        findings_of(view),
        [shared.tally(scores[view.weighting().scored], level)],
        [*sections, _glossary(view)],
    )


def _scores(view: PublishedComposite) -> pd.DataFrame:
    flags = view.table("flags")[["cases", "ratio", "flag", "borderline", "p_worse"]]
    return view.composite().join(flags)


def _ranks(view: PublishedComposite) -> pd.DataFrame:
    return view.ranks().join(view.reliability()["reliability"])


def _format(view: PublishedComposite) -> w.Format:
    return w.format_for(view.exact("composite")["mean"], rates=True)


def _score_grid(view: PublishedComposite, scores: pd.DataFrame, caption: str) -> PageTable:
    of = ColumnMaker(shared.flagged_first(scores, view.weighting().higher_is_better))
    columns = [of.label(view.provider), shared.verdict_column(of)]
    columns += [of.number("cases", "Cases", w.count), *of.estimate("Score", write := _format(view))]
    columns += [of.number("ratio", "Ratio", w.two_places)]
    columns += [of.number("p_worse", "Chance of worse", w.probability)]
    columns += [of.number("observed", "Observed score", write)]
    columns += [of.number("observed_share", "Weight observed", w.whole_percent)]
    return PageTable(caption, columns)


def _weighing(view: PublishedComposite) -> str:
    if not isinstance(view.weights, str):
        return "The weights were chosen for this report, and are listed under Indicators."
    return f"{_SCHEMES[view.weights]} ({weights_text(view.weights)})."


def _score_blocks(view: PublishedComposite, scores: pd.DataFrame) -> list[Block]:
    level = view.provider
    text = f"A score is a weighted mean of one {view.about.noun(level)}'s shrunken rates."
    text += f" {_weighing(view)}"
    text += " All are scored on the same mix of patients." * view.risk_adjusted
    if view.weighting().flipped.any():
        text += " An indicator whose events are good enters as one less its rate."
    caption = "Shrunken scores spread less than observed ones, because they discount luck."
    blocks: list[Block] = [text, Picture.of(plots.composite(view, view.weights), caption)]
    blocks.append(_score_grid(view, scores, f"Every {view.about.noun(level)}"))
    if view.scored > 1:
        of = ColumnMaker(_ranks(view).sort_values("mean"))
        columns = [of.label(level), *shared.rank_columns(of, view.tier_count)]
        note = "Rank 1 is the best. Read the interval with the rank."
        blocks.append(PageTable("Ranks and tiers", columns, note, folded=True))
        if of.table["p_best"].count() == view.scored:  # else it would show what a row withholds
            caption = "A bar with several colours could belong in any of those tiers."
            blocks.append(Picture.of(plots.tiers(view, view.weights, view.tier_count), caption))
    return blocks


def _indicator_blocks(view: PublishedComposite) -> list[Block]:
    level, cells, table = view.provider, view.rates(), tables.indicators(view)
    of = ColumnMaker(table.assign(better=np.where(table["higher_is_better"], "Higher", "Lower")))
    columns = [of.label("indicator"), of.label("better", "Better when")]
    columns += [of.number(name, name.title(), w.count) for name in ("cases", "events")]
    columns += [of.number("observed", "Observed", _cell_format(view))]
    columns += [of.number("weight", "Weight", w.decimals(1, 100, "%"))]
    blocks: list[Block] = [
        PageTable(f"Totals over all {w.plural(view.about.noun(level))}", columns)
    ]
    if cells["observed"].notna().any():
        caption = (
            f"Each point is one {view.about.noun(level)}. The flatter the cloud, "
            "the more of the observed "
            "differences the model puts down to chance."
        )
        heaviest = view.weighting().shares.sum(axis=0).argsort(kind="stable")[::-1][:_MOST_PANELS]
        caption += f" These {_MOST_PANELS} indicators weigh most." * (len(table) > _MOST_PANELS)
        figure = plots.shrinkage(view, indicator=view.strata[np.sort(heaviest)].tolist())
        blocks.append(Picture.of(figure, caption))
    blocks += _explanations(view, cells, name_provider=True)
    caption = f"Every {view.about.noun(level)}, by indicator"
    if len(cells) > _MOST_ROWS:
        return [*blocks, f"{caption}: its {len(cells):,} rows are left to the exported tables."]
    return [*blocks, _cell_grid(view, cells, [level, "indicator"], caption, folded=True)]


def _cell_format(view: PublishedComposite) -> w.Format:
    return w.format_for(view.rates()["mean"], rates=True)


def _cell_grid(
    view: PublishedComposite, cells: pd.DataFrame, ids: list[str], caption: str, folded: bool
) -> PageTable:
    # An imputed cell's counts may be unknown rather than zero.
    counts = cells[["trials", "events"]].mask(cells["shrinkage"] == "imputed", axis=0)
    of, write = ColumnMaker(cells.assign(**counts)), _cell_format(view)
    columns = [*map(of.label, ids), of.number("trials", "Cases", w.count)]
    columns += [of.number("events", "Events", w.count), of.number("observed", "Observed", write)]
    columns += [of.number("population", "Population", write), *of.estimate("Shrunken", write)]
    return PageTable(caption, [*columns, of.label("shrinkage")], folded=folded)


def _explanations(
    view: PublishedComposite, cells: pd.DataFrame, name_provider: bool
) -> list[Block]:
    """Say which other indicator's counts did most to move each of the most nontypical cells."""
    odd = cells[cells["shrinkage"] == "nontypical"].dropna(subset=["observed", "outside"])
    write, sentences = _cell_format(view), []
    for _, cell in odd.nlargest(_MOST_EXPLAINED, "outside").iterrows():
        label, indicator = cell[view.provider], cell["indicator"]
        shown = cells[cells[view.provider] == label].reset_index(drop=True)
        others = view.explain(label, indicator)[shown["indicator"] != indicator]
        way = np.sign(cell["mean"] - cell["univariate"])
        others = others.dropna(subset="evidence")
        if not (way * others["evidence"] > 0).any():  # what moved it is hidden
            continue
        other = others.loc[(way * others["evidence"]).idxmax()]
        where = f" at {view.about.noun(view.provider)} {label}" * name_provider
        text = (
            f"“{indicator}”{where} was observed at {write(cell['observed'])} against a population "
            f"rate of {write(cell['population'])}, yet is estimated at {write(cell['mean'])}. The "
            f"main reason is the result on “{other['indicator']}”"
        )
        if not np.isnan(shown["observed"][other.name]):
            text += (
                f" ({write(other['observed'])} against {write(other['population'])}), which "
                f"{'adds' if other['evidence'] > 0 else 'takes off'} "
                f"{write(abs(other['evidence'])).removesuffix('%')} points"
            )
        sentences.append(f"{text}. The two correlate at {w.two_places(other['correlation'])}.")
    lead = (
        "A shrunken rate usually lies between the observed and the population rate. It is "
        "nontypical where the other indicators carry it beyond both. The largest such moves are:"
    )
    return [lead, Points(sentences)] if sentences else []


def _glossary(view: PublishedComposite) -> Section:
    level = view.provider
    terms = {
        "Score": "The weighted mean of the shrunken rates.",
        "Ratio": f"The score over that of the average {view.about.noun(level)}. 1 is average.",
        "Observed score": "The same mean of the raw rates, where there are any. It is not "
        "comparable between providers unless the weight observed is 100%.",
        "Population": f"The rate at a typical {view.about.noun(level)}"
        + " with the same patients" * view.risk_adjusted
        + ".",
        "Imputed": (
            f"Estimated from the {view.about.noun(level)}'s other indicators, for want of a count."
        ),
    }
    return shared.glossary(terms)


def composite_sheet(view: PublishedComposite, provider: Any) -> Body:
    """Describe one provider, naming no other."""
    level, scores, cells = view.provider, _scores(view), view.rates()
    path = (
        list(provider) if isinstance(provider, tuple | list) and len(provider) == 1 else [provider]
    )
    place = int(positions_of(path, view.providers, level)[0])
    row, label = scores.iloc[place], view.providers[place]
    name, cells = w.capital(f"{view.about.noun(level)} {label}"), cells[cells[level] == label]
    sections = []
    if not view.weighting().scored[place]:
        findings = [f"{name} has no cases on any indicator that counts, and so no score."]
    else:
        findings = [
            shared.verdict_sentence(row, name, f"the average {view.about.noun(level)}"),
            f"The composite score is {w.with_interval(row, _format(view))}; {row['direction']}.",
        ]
        if view.scored > 1:
            findings += shared.rank_sentences(_ranks(view).iloc[place], view.scored, level)
        figure = plots.standing(scores, place, level, "Composite score")
        picture = Picture.of(
            figure, f"The bars count the scores of all {w.plural(view.about.noun(level))}."
        )
        grid = _score_grid(view, scores.iloc[[place]], f"Under {weights_text(view.weights)}")
        sections.append(Section("Composite score", [picture, grid]))
    caption = "Each line runs from the observed rate to the shrunken estimate."
    blocks: list[Block] = [Picture.of(plots.shrinkage(view, label), caption)]
    blocks += _explanations(view, cells, name_provider=False)
    blocks.append(_cell_grid(view, cells, ["indicator"], "Every indicator", folded=False))
    sections += [Section("Indicators", blocks), _glossary(view)]
    topics = {"Verdict": findings[:1]} | ({"In figures": findings[1:]} if findings[1:] else {})
    return Body(f"{name}: composite quality", topics, [], sections)
