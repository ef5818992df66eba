"""The report on the providers of a `ProviderModel` or a `CompositeModel`, and one's own sheet."""

from typing import Any

import numpy as np
import pandas as pd

from bayesprov import formats, plots
from bayesprov.columns.lookup import positions_of
from bayesprov.plots.caterpillar import with_flags
from bayesprov.plots.labels import in_units, weights_text
from bayesprov.plots.subject import Subject, place_in
from bayesprov.reporting import tables
from bayesprov.reporting import wording as w
from bayesprov.reporting.findings import findings_of
from bayesprov.reporting.html.card import directory, sentences
from bayesprov.reporting.html.glossary import providers_glossary
from bayesprov.reporting.html.level_tables import LevelTables
from bayesprov.reporting.html.page import Block, Body, Picture, Tally
from bayesprov.reporting.html.table import PAGE_ROWS, ColumnMaker, PageTable
from bayesprov.results.cards.flags import FLAGS

_MOST_FIGURES = 4  # of the latest year's strata
_MOST_PANELS = 9
_MOST_POSTERIORS = 6
_SCHEMES = {
    "equal": "the mean of its indicators' estimates",
    "standardised": "the mean of its indicators' effects, each in SDs between providers",
    "facility-opportunity": "a mean of its indicators' estimates, weighted by its own cases",
    "population-opportunity": "a mean of its indicators' estimates, weighted by everyone's cases",
    "population-numerator": "a mean of its indicators' estimates, weighted by everyone's events",
    "custom": "a weighted mean over its indicators",
}


def providers_report(view: Any) -> Body:
    levels = [LevelTables(view, name) for name in view.about.levels]
    composite, nouns = levels[0].is_composite, [level.noun for level in levels]
    parts = {level.heading: _verdicts(level) for level in levels}
    if composite:
        parts["Indicators"] = _indicators(levels[0])
    parts["Who is improving, and who is worsening"] = [b for each in levels for b in _changes(each)]
    parts[f"How {'indicators' if composite else 'groups'} go together"] = _correlations(levels[0])
    topic = "Composite quality" if composite else f"Report card: {view.about.outcome}"
    return Body(
        f"{topic} by {w.joined(nouns)}",
        findings_of(view),
        [tally for level in levels for tally in _tallies(level)],
        {title: part for title, part in parts.items() if part} | providers_glossary(levels[0]),
        directory(levels) | {"nouns": " or ".join(nouns)},
    )


def _tallies(level: LevelTables) -> list[Tally]:
    tallies = []
    for subject in level.judged:
        table = level.kept(subject.estimates())
        flags, absent = table["flag"], int(table["mean"].isna().sum())
        when = level.view.period if subject.stratum is None else subject.stratum
        label = w.number_of(len(flags), subject.noun) + f", in {when}" * (when is not None)
        label += f" ({absent:,} with no results)" * bool(absent)
        tallies.append(Tally(label, {flag: int((flags == flag).sum()) for flag in FLAGS}))
    return tallies


def _comparison(level: LevelTables) -> str:
    subject, view = level.judged[0], level.view
    text = f"Each {subject.noun} is compared with {subject.against}"
    if not subject.is_score:
        adjusted = subject.family.has_cases and level.is_adjusted
        return f"{text}, given the same patients." if adjusted else f"{text}."
    weighting = subject.weighting
    text += f". Its score is {_SCHEMES[weighting.scheme]} ({weights_text(weighting.scheme)})."
    if len(view.domains) > 1 and weighting.scheme != "custom":
        text += " Each domain counts the same."
    if view.risk_adjusted:
        text += " All are scored on the same mix of patients."
    if any(weighting.flipped):
        text += " An indicator on which higher is better is turned round."
    return text


def _verdicts(level: LevelTables) -> list[Block]:
    view, lead, noun = level.view, level.judged[0], level.noun
    caption = (
        f"Each {noun}'s estimate and interval. One wholly to a side of the reference is flagged."
    )
    caption += " One with hidden counts is rounded, and has no interval." * (view.below is not None)
    figures = [(with_flags(subject), caption) for subject in level.judged[:_MOST_FIGURES]]
    if lead.is_score and level.ranks is not None:
        if level.ranks["p_best"].count() == view.scored:  # else it would show what a row withholds
            caption = "A bar with several colours could belong in any of those tiers."
            figures.append((plots.tiers(view), caption))
    elif len(level.judged) == 1 and not lead.is_composite and _has_funnel(lead):
        caption = (
            "Own results, with no shrinkage. Chance alone keeps 95% of them within the inner "
            "limits. This borrows nothing from the others, so it can differ from the verdicts."
        )
        figures.append((plots.funnel(view, level.name, stratum=lead.stratum), caption))
    pictures = [Picture.of(*figure, level.first) for figure in figures]
    more = level.by_domain() if lead.is_composite else level.by_stratum()
    return [_comparison(level), *pictures, *level.verdicts(), *level.rankings(), *more]


def _has_funnel(subject: Subject) -> bool:
    return not subject.table("funnel").dropna(subset=["observed", "effective_cases"]).empty


def _indicators(level: LevelTables) -> list[Block]:
    view = level.view
    table, noun = tables.indicators(view), level.noun
    of = ColumnMaker(table.assign(better=np.where(table["higher_is_better"], "Higher", "Lower")))
    share, writes = formats.Decimals(1, 100, "%"), table["indicator"].map(level.stratum_formats)
    numbers = {
        "weight": ("Weight", share),
        "variance_share": ("Share of the score's variance", share),
        "providers": (f"{level.heading} measured", formats.count),
        "events": ("Events", formats.count),
        "observed": ("Observed, over all", writes),
        "observed_ratio": ("Observed over expected", formats.two_places),
    }
    columns = [of.label(name) for name in ("indicator", "domain") if name in table]
    columns += [
        of.number(n, *look) for n, look in numbers.items() if n in table and table[n].notna().any()
    ]
    columns.append(of.label("better", "Better when"))
    blocks: list[Block] = [PageTable("Every indicator", columns)]
    if view.rates()["observed"].notna().any():
        caption = (
            f"Each point is one {noun}. The flatter the cloud, the more of the observed "
            "differences the model puts down to chance. A result far out is drawn at the edge."
        )
        caption += f" These {_MOST_PANELS} indicators weigh most." * (len(table) > _MOST_PANELS)
        heaviest = table["weight"].fillna(0).nlargest(_MOST_PANELS).index
        figure = plots.shrinkage(view, indicator=view.strata[heaviest].tolist())
        blocks.append(Picture.of(figure, caption, level.first))
    text = (
        f"A {noun}'s card leads from each observed result to its estimate. Click a name to open it."
    )
    return [*blocks, text, *level.by_stratum()]


def _changes(level: LevelTables) -> list[Block]:
    if not len(level.view.periods):
        return []
    view, score, noun = level.view, level.pooled.score, level.noun
    caption = f"The band holds the middle 80% of all {w.plural(noun)}' estimates."
    blocks: list[Block] = [
        Picture.of(plots.course(view, None, score), caption, level.first, joined=True)
    ]
    if level.trends is not None:
        caption = (
            f"Each {noun}'s change with its 95% interval. One wholly to a side of 0 is a trend."
        )
        blocks.append(Picture.of(plots.changes(view, score), caption, level.first))
    return [*blocks, *level.changes(), *level.over_time()]


def _correlations(level: LevelTables) -> list[Block]:
    view = level.view
    if (table := view.correlations()).empty:
        return []
    if len(table) <= _MOST_POSTERIORS and not level.is_composite:
        caption = (
            "Each curve shows where the true correlation may lie. The bar is its 95% interval."
        )
        pictures = [Picture.of(plots.correlation_posteriors(view), caption)]
    else:
        caption = "Red pairs rise and fall together. Blue pairs go opposite ways."
        levels = table["level"].unique()
        pictures = [Picture.of(plots.correlation_map(view, name), caption) for name in levels]
    table = table.assign(basis=np.where(table["mostly_prior"], "Mostly the prior", "The data"))
    of = ColumnMaker(table.sort_values("mean", key=abs, ascending=False))
    columns = [of.label("level")] * (table["level"].nunique() > 1)
    columns += [of.label("first"), of.label("second")]
    columns += of.estimate("Correlation", formats.two_places)
    columns.append(of.label("basis", "Rests on"))
    text = (
        "Near 1, a provider that stands out in one stands out in the other too, so each result "
        "informs the other's estimate. Noise in small samples does not weaken these correlations."
    )
    return [text, *pictures, PageTable("Correlations", columns, folded=len(table) > PAGE_ROWS)]


def provider_sheet(view: Any, provider: Any) -> Body:
    """Describe one provider and any within it, naming no other."""
    name, place = only = _find(view, provider)
    level = LevelTables(view, name, only)
    lead, said = level.judged[0], sentences(level)[place]
    blocks: list[Block] = [_comparison(level)]
    if not np.isnan(lead.estimates()["mean"][place]):
        caption = f"The bars count the estimates of all {w.plural(lead.noun)}."
        blocks.append(Picture.of(_standing(lead, place), caption))
    path = tuple(view.ids(name).iloc[place])
    if len(view.periods):
        caption = "Each period's estimate draws on all periods."
        blocks.append(Picture.of(plots.course(view, path, lead.score), caption))
    if lead.is_composite:
        caption = "Each line runs from the observed result to the estimate."
        blocks.append(Picture.of(plots.shrinkage(view, path), caption))
    blocks += level.verdicts() + level.rankings() + level.by_domain() + level.by_stratum()
    sections = {"Results": blocks + level.changes() + level.over_time()}
    for inner in (LevelTables(view, each, only) for each in view.about.levels):
        if name in list(view.ids(inner.name))[:-1]:
            sections[inner.heading] = [_comparison(inner), *_tallies(inner), *inner.verdicts()]
    title = w.capital(lead.called(level.names[place]))
    topic = "composite quality" if lead.is_composite else view.about.outcome
    topics = {"Verdict": said[:1], "In figures": said[1:]}
    return Body(f"{title}: {topic}", topics, [], sections | providers_glossary(level))


def _standing(subject: Subject, place: int) -> Any:
    table = subject.estimates()[["mean", "lower", "upper", "observed"]]
    figure = plots.standing(table.assign(**{subject.noun: subject.names}), place, subject.noun, "")
    (axes,) = figure.axes
    axes.set_xlabel(subject.axis_label(subject.what + in_units(axes.xaxis, subject.write)))
    return figure


def _find(view: Any, provider: Any) -> tuple[str, int]:
    """Return the level and place of a path of ids, or of one id at the outermost level with it."""
    levels = view.about.levels
    if isinstance(provider, tuple | list):
        fitting = [name for name in levels if view.ids(name).shape[1] == len(provider)]
        if len(provider) != 1:
            level = (fitting or levels)[0]
            return level, place_in(view.ids(level), provider)
        (provider,) = provider
    ids = {name: view.ids(name)[name].astype(str) for name in levels}
    for level in levels:
        if ids[level].eq(str(provider)).any():
            return level, place_in(view.ids(level).astype(str), str(provider))
    every = pd.Index(pd.concat(ids.values()).unique())
    return _find(view, every[positions_of([provider], every, " or ".join(levels))[0]])  # refuses
