"""The report on a `ProviderModel` fit, and one provider's own sheet."""

from typing import Any

import numpy as np
import pandas as pd

from bayesprov import plots
from bayesprov.columns.lookup import positions_of
from bayesprov.errors import DataError
from bayesprov.reporting import wording as w
from bayesprov.reporting.disclosure.published import PublishedProviders
from bayesprov.reporting.findings import findings_of
from bayesprov.reporting.html import shared_sections as shared
from bayesprov.reporting.html.page import Block, Body, Picture, Section
from bayesprov.reporting.html.table import PAGE_ROWS, ColumnMaker, PageColumn, PageTable
from bayesprov.reporting.naming import peer_of

_MOST_ROWS = 60_000  # of a table by group, which keeps the page under 10 MB


def provider_report(view: PublishedProviders) -> Body:
    levels = view.about.levels
    sections = [
        Section(w.capital(w.plural(view.about.noun(level))), _level(view, level))
        for level in levels
    ]
    if correlations := shared.correlation_blocks(view):
        text = (
            "A correlation near 1 means that a provider which stands out in one "
            f"“{_strata(view)}” group stands out in the other too. It is estimated jointly, so "
            "noise in small samples does not weaken it."
        )
        sections.append(Section("Agreement between groups", [text, *correlations]))
    nouns = w.joined([view.about.noun(level) for level in levels])
    return Body(
        f"Report card: {view.about.outcome} by {nouns}",
        findings_of(view),
        [shared.tally(view.rates(level, overall=True), level) for level in levels],
        [*sections, _glossary(view)],
    )


def _strata(view: PublishedProviders) -> str:
    return str(view.about.roles.strata)


def _ids(view: PublishedProviders, level: str) -> list[str]:
    return list(view.about.levels[: view.about.levels.index(level) + 1])


def _level(view: PublishedProviders, level: str) -> list[Block]:
    peer, ids = peer_of(view, level), _ids(view, level)
    blocks: list[Block] = [
        f"Each {view.about.noun(level)} is compared with {peer}, given the same patients."
    ]
    caption = (
        f"Each {view.about.noun(level)}'s estimate, with its 95% interval. An interval "
        "that lies wholly to one side "
        "of the dashed line is flagged, if there are enough cases."
    )
    caption += " One with hidden counts is rounded, and has no interval." * (view.below is not None)
    blocks.append(Picture.of(plots.caterpillar(view, level), caption))
    table = view.rates(level, overall=True)
    blocks.append(_rates_grid(view, table, ids, f"Every {view.about.noun(level)}"))
    if len(view.strata) > 1:
        table, caption = view.rates(level), f"Every {view.about.noun(level)}, by {_strata(view)}"
        if len(table) <= _MOST_ROWS:
            blocks.append(_rates_grid(view, table, [*ids, "stratum"], caption, folded=True))
        else:
            blocks.append(f"{caption}: its {len(table):,} rows are left to the exported tables.")
    of = ColumnMaker(_ranks(view, level).sort_values("mean"))
    columns = [*map(of.label, ids), *shared.rank_columns(of, min(5, len(of.table)))]
    note = "Rank 1 is the best, on the same patients for all. Read the interval with the rank."
    blocks.append(
        PageTable(f"Ranks of the {w.plural(view.about.noun(level))}", columns, note, folded=True)
    )
    if view.funnel(level, overall=True)[["observed", "effective_cases"]].notna().all(axis=1).any():
        caption = (
            f"Each {view.about.noun(level)}'s own results, before shrinkage. Chance "
            "alone would keep 95% of them "
            "within the inner limits. This view borrows nothing from the others, so it can differ "
            "from the verdicts."
        )
        blocks.append(Picture.of(plots.funnel(view, level), caption))
    return blocks


def _ranks(view: PublishedProviders, level: str) -> pd.DataFrame:
    reliability = view.table("reliability", level, overall=True)["reliability"]
    return view.table("ranks", level, overall=True).assign(reliability=reliability)


def _format(view: PublishedProviders) -> w.Format:
    estimates = view.exact("rates", view.about.levels[0], overall=True)
    return w.format_in(view.about.family, estimates["mean"])


def _rates_grid(
    view: PublishedProviders,
    table: pd.DataFrame,
    ids: list[str],
    caption: str,
    folded: bool = False,
) -> PageTable:
    of, write = ColumnMaker(shared.flagged_first(table, view.higher_is_better)), _format(view)
    additive = not view.about.family.by_ratio
    columns: list[PageColumn] = [
        of.label(name, w.capital(_strata(view)) if name == "stratum" else None) for name in ids
    ]
    columns += [shared.verdict_column(of), of.number("cases", "Cases", w.count)]
    columns += [] if additive else [of.number("events", "Events", w.count)]
    columns += [of.number(name, name.title(), write) for name in ("observed", "expected")]
    columns += of.estimate(f"Standardised {view.about.family.measure}", write)
    if additive:
        columns.append(of.number("difference", "Difference", write))
    else:
        columns.append(of.number("ratio", "Ratio", w.two_places))
    columns.append(of.number("p_worse", "Chance of worse", w.probability))
    note = "Those flagged worse come first, then those flagged better." * (len(table) > PAGE_ROWS)
    return PageTable(caption, columns, note, folded)


def _glossary(view: PublishedProviders) -> Section:
    terms = {"Expected": "What an average provider would have had with the same patients."}
    if not view.about.family.by_ratio:
        terms["Difference"] = "The provider's shrunken mean less the expected one. 0 is average."
        terms["Standardised mean"] = "The mean of all patients, plus that difference."
    else:
        terms["Ratio"] = "The provider's shrunken rate over the expected one. 1 is average."
        terms["Standardised rate"] = (
            "The rate of all patients, times that ratio. Use it to judge a provider against the "
            "average, and the ranks to compare providers with each other."
        )
    terms["Chance of worse"] = "The probability that the provider is truly worse than average."
    return shared.glossary(terms)


def provider_sheet(view: PublishedProviders, provider: Any) -> Body:
    """Describe one provider and any within it, naming no other."""
    level, place = _find(view, provider)
    ids, everyone = _ids(view, level), view.rates(level, overall=True)
    row, write, peer = everyone.iloc[place], _format(view), peer_of(view, level)
    name = ", ".join(f"{view.about.noun(each)} {row[each]}" for each in reversed(ids))

    def own(table: pd.DataFrame) -> pd.DataFrame:
        return table[(table[ids] == row[ids]).all(axis=1)]

    what = view.about.family.measure
    outcome = view.about.outcome
    findings = [
        shared.verdict_sentence(row, w.capital(f"{view.about.noun(level)} {row[level]}"), peer),
        f"The standardised {what} of “{outcome}” is {w.with_interval(row, write)}; "
        f"{'higher' if view.higher_is_better else 'lower'} is better.",
    ]
    if not np.isnan(row["observed"]):
        findings.append(
            f"The observed {what} was {write(row['observed'])} over "
            f"{w.number_of(int(row['cases']), 'case')}. With those patients, the reference "
            f"would have had {write(row['expected'])}."
        )
    findings += shared.rank_sentences(_ranks(view, level).iloc[place], len(everyone), level)
    figure = plots.standing(
        everyone, place, level, f"Standardised {what}", rates=view.about.family.is_share
    )
    blocks: list[Block] = [
        Picture.of(
            figure, f"The bars count the estimates of all {w.plural(view.about.noun(level))}."
        ),
        _rates_grid(view, own(everyone), [level], "All patients"),
    ]
    if len(view.strata) > 1:
        blocks.append(_rates_grid(view, own(view.rates(level)), ["stratum"], f"By {_strata(view)}"))
    sections = [Section("Results", blocks)]
    for inner in view.about.levels[len(ids) :]:
        table = own(view.rates(inner, overall=True))
        grid = _rates_grid(
            view, table, _ids(view, inner)[len(ids) :], f"Every {view.about.noun(inner)} here"
        )
        text = f"Each is compared with {peer_of(view, inner)}."
        sections.append(
            Section(w.capital(w.plural(inner)), [text, shared.tally(table, inner), grid])
        )
    topics = {"Verdict": findings[:1], "In figures": findings[1:]}
    return Body(f"{w.capital(name)}: {outcome}", topics, [], [*sections, _glossary(view)])


def _find(view: PublishedProviders, provider: Any) -> tuple[str, int]:
    """Return the level and place of a path of ids, or of one id at the outermost level with it."""
    levels = view.about.levels
    if isinstance(provider, tuple | list):
        if not 0 < len(provider) <= len(levels):
            raise DataError(f"A provider's path has at most one id for each of {list(levels)}.")
        units = view.units(levels[len(provider) - 1])
        for level, label in zip(levels, provider, strict=False):
            labels = pd.Index(units[level].unique())
            units = units[units[level] == labels[positions_of([label], labels, level)[0]]]
        return level, int(units.index[0])
    for level in levels:
        units = view.units(level).astype(str)
        if len(found := units[units[level] == str(provider)]) == 1:
            return level, int(found.index[0])
        if len(found):
            paths = list(found.head(3).itertuples(index=False, name=None))
            raise DataError(
                f"That {view.about.noun(level)} id recurs. Name the {view.about.noun(level)} "
                f"by a path, such as {paths}."
            )
    every = pd.Index(pd.concat([view.units()[level].astype(str) for level in levels]).unique())
    return levels[0], int(positions_of([provider], every, " or ".join(levels))[0])  # refuses
