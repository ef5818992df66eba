"""Every table of a fit, by the stem of the file that it is exported to."""

import re
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.arrays import Floats
from bayesprov.errors import DataError
from bayesprov.readmission.methods import METHODS
from bayesprov.reporting.disclosure.masking import whole_counts, withhold
from bayesprov.reporting.disclosure.published import (
    Published,
    PublishedComposite,
    PublishedProviders,
    PublishedReadmission,
    publish,
)
from bayesprov.reporting.disclosure.view import by_period
from bayesprov.results.cards.flags import count_flags
from bayesprov.results.cards.reliability import by_volume
from bayesprov.results.composite.weighting import BY_COUNTS
from bayesprov.results.fit import Fit
from bayesprov.results.odds_ratios import odds_ratios

type Tables = dict[str, pd.DataFrame]

_HOLDS = {
    "totals": "The cases and events of all providers together.",
    "rates": "Each provider's observed and shrunken results, by group or indicator.",
    "overall_rates": "Each provider's standardised result and verdict, over all groups.",
    "direct_rates": "Each provider's result if it had the patients of all providers.",
    "flags": "Each provider's verdict.",
    "flag_counts": "How many providers have each verdict.",
    "effects": "Each provider's effect, on the scale of the model's link.",
    "funnel": "Each provider's own results beside the limits of chance, with no shrinkage.",
    "ranks": "Each provider's rank, with its interval, and its tier. Rank 1 is the best.",
    "tiers": "Each provider's tier, and its probability of every tier.",
    "reliability": "How well the data tell each provider from the others.",
    "reliability_by_volume": "The mean reliability of providers of similar size.",
    "disparity": "The gap between the two groups, split into its parts.",
    "indicators": "Each indicator's totals, and its part in the score.",
    "composite": "Each provider's composite score.",
    "domains": "Each provider's score and verdict in each domain.",
    "trends": "Each provider's change against the others, from the first period to the last.",
    "forecast": "Each provider's expected result in the next period.",
    "history": "Each provider's result in every period.",
    "variation": "How much providers or patients differ.",
    "correlations": "How a provider's results in two groups or indicators go together.",
    "odds_ratios": "Each factor's ratio: per unit, or against its reference category.",
    "performance": "How well the risks predict other patients' readmissions.",
    "calibration": "Predicted and observed rates, in groups of similar risk.",
    "solution": "The classical solution of the estimating equations.",
    "coefficients": "The intercepts and coefficients, on the scale of the model's link.",
    "convergence": "The sampler's diagnostics for each parameter.",
}


def result_tables(fit: Fit | Published, **options: Any) -> Tables:
    """Return every table of a fit by file stem. The options are those of `bayesprov.report`.

    A stem such as ``rates`` is the innermost level's, and ``rates_by_hospital`` an outer one's.
    With `hide_counts_below`, tables of providers gain the column `hidden`.
    """
    view = publish(fit, **options)
    if isinstance(view, PublishedReadmission):
        tables = _readmission_tables(view)
    else:
        tables = _card_tables(view) | {"variation": view.variation()}
        tables["correlations"] = view.correlations()
    tables |= {"coefficients": view.coefficients(), "convergence": convergence(view.whole)}
    return {stem: whole_counts(table) for stem, table in tables.items()}


def _card_tables(view: Any) -> Tables:
    """Return one period's tables or all periods' stacked, and then those of change over time."""
    of_period: Any = _provider_tables if isinstance(view, PublishedProviders) else _composite_tables
    if not view.every_period:
        return of_period(view) | _over_time(view)
    each = dict(zip(view.periods, map(of_period, view.each_period()), strict=True))
    stems = dict.fromkeys(stem for tables in each.values() for stem in tables)
    return {
        stem: by_period({period: own[stem] for period, own in each.items() if stem in own})
        for stem in stems
    } | _over_time(view)


def _over_time(view: Any) -> Tables:
    tables: Tables = {}
    scored = isinstance(view, PublishedComposite)
    for level, suffix in _suffixes(view).items() if len(view.periods) else ():
        which, how = ((), {}) if scored else ((level,), {"overall": True})
        tables[f"history{suffix}"] = view.history("composite" if scored else "rates", *which, **how)
        if view.has_trends:
            tables[f"trends{suffix}"] = view.trends(*which, **how)
        if view.has_forecast:
            tables[f"forecast{suffix}"] = view.forecast(*which, **how).dropna(axis=1, how="all")
    return tables


def _suffixes(view: Published) -> dict[str, str]:
    """Return what ends each level's stems: nothing for the last, which is the fit's default."""
    others = [level for level in view.about.levels if level != view.level_named(None)]
    slugs = [re.sub(r"\W+", "_", level.lower())[:60] for level in others]
    if len(set(slugs)) < len(slugs):
        slugs = [f"{slug}_{place}" for place, slug in enumerate(slugs, 1)]
    return {view.level_named(None): ""} | {
        level: f"_by_{slug}" for level, slug in zip(others, slugs, strict=True)
    }


def described(stem: str) -> str:
    """Say what the table with a file stem holds."""
    if stem in _HOLDS:
        return _HOLDS[stem]
    kind, _, level = stem.rpartition("_by_")
    return f"{described(kind)} By {level.replace('_', ' ')}."


def convergence(fit: Fit) -> pd.DataFrame:
    return fit.summary().rename_axis("parameter").reset_index()


def _provider_tables(view: PublishedProviders) -> Tables:
    tables: Tables = {"totals": totals(view)}
    for level, suffix in _suffixes(view).items():
        tables |= {stem + suffix: table for stem, table in _level_tables(view, level).items()}
    if (split := disparity(view)) is not None:
        tables["disparity"] = split
    if view.about.family.effect_ratio and len(ratios := odds_ratios(view.fit)):
        tables["odds_ratios"] = ratios
    return tables


def _level_tables(view: PublishedProviders, level: str) -> Tables:
    stratified = len(view.strata) > 1
    tables = {"rates": view.rates(level, overall=not stratified)}
    if stratified:
        tables["overall_rates"] = view.rates(level, overall=True)
    overalls = (False, True) if stratified else (True,)
    counts = [
        count_flags(view.exact("rates", level, overall=each), ["stratum"]) for each in overalls
    ]
    tables["flag_counts"] = _flag_counts(pd.concat(counts, ignore_index=True), view.below)
    tables["direct_rates"] = view.rates(level, "direct", overall=True)
    tables["effects"] = view.effects(level)
    tables["funnel"] = view.table("funnel", level, overall=True)
    tables["ranks"] = view.table("ranks", level, overall=True)
    return tables | _reliability(view, level, overall=True)


def _flag_counts(exact: pd.DataFrame, below: int | None) -> pd.DataFrame:
    """Round the false flags expected, which could give away a hidden row's probability."""
    return exact if below is None else exact.round({"expected_false": 1})


def _reliability(view: Published, *score: Any, **options: Any) -> Tables:
    """Return each provider's, and the mean by volume with no bound that only a hidden row has."""
    shown, exact = (each("reliability", *score, **options) for each in (view.table, view.exact))
    table = by_volume(exact.dropna(subset="reliability"), 5)
    for bound in ("fewest_cases", "most_cases"):
        table[bound] = table[bound].where(table[bound].isin(shown["cases"]))
    if "hidden" in shown:  # a lone provider's mean is its own
        table["reliability"] = table["reliability"].where(table["providers"] > 1)
    return {"reliability": shown, "reliability_by_volume": table}


def totals(view: PublishedProviders | PublishedComposite) -> pd.DataFrame:
    """Return the `cases`, `events` and `observed` rate of each stratum or indicator."""
    cells, strata = view.exact("cells", view.about.levels[0]), view.strata
    sums = {
        n: cells[n].to_numpy().reshape(-1, len(strata)).sum(axis=0) for n in ("cases", "events")
    }
    summed = [family.is_count or family.has_cases for family in view.about.families]
    if view.about.roles.shrunken:  # what was published is shrunken, unlike the fit's own cells
        sums["events"] = np.where(summed, sums["events"], shrunken_sums(view))
    table = pd.DataFrame({"stratum": strata, **sums})
    table["observed"] = table["events"] / table["cases"].where(table["cases"] > 0)
    table = table.assign(**_expected_events(view))
    # Only a count has events. For an estimate they would be the sum of the estimates.
    table["events"] = table["events"].where(summed)
    return table if view.below is None else withhold(table, view.hidden.totals)


def _expected_events(view: PublishedProviders | PublishedComposite) -> dict[str, Any]:
    """Return each stratum's events as the user's data expect them, and those observed over that."""
    if isinstance(view, PublishedProviders):
        if "expected" not in view.references or not view.about.family.is_count:
            return {}
        table = view.exact("benchmark")
        return {"expected_events": table["expected_events"], "observed_ratio": table["ratio"]}
    counts = view.fit.counts
    expected = (counts.trials * counts.rate(counts.offset)).sum(axis=0)
    if not (known := counts.has_expected & counts.has("is_count") & (expected > 0)).any():
        return {}
    # Hidden counts are the small ones, so leaving them out would raise the ratio.
    events = counts.likely_events(_shrunken_cells(view)).sum(axis=0)
    expected = np.where(known, expected, np.nan)
    return {"expected_events": expected, "observed_ratio": events / expected}


def _shrunken_cells(view: PublishedComposite) -> Floats:
    return view.exact("point_rates")["mean"].to_numpy().reshape(-1, len(view.strata))


def shrunken_sums(view: PublishedProviders | PublishedComposite) -> Floats:
    """Add up each stratum's estimates after shrinkage, since a few vague ones can lie anywhere."""
    if isinstance(view, PublishedProviders):
        return view.fit.provider_draws()["all_events"].to_numpy()
    return (view.fit.counts.trials * _shrunken_cells(view)).sum(axis=0)


def disparity(view: PublishedProviders) -> pd.DataFrame | None:
    """Return the split of the gap between two strata, where the model allows one."""
    if len(view.strata) != 2 or (view.below is not None and view.hidden.totals.any()):
        return None
    try:
        return view.exact("disparity", view.about.levels[0])
    except DataError:  # the strata interact with a covariate, so no gap is free of case mix
        return None


def _composite_tables(view: PublishedComposite) -> Tables:
    tables = {"rates": view.rates(), "indicators": indicators(view)}
    tables |= {"composite": view.composite(), "flags": view.flags()}
    tables["flag_counts"] = _flag_counts(count_flags(view.exact("flags"), []), view.below)
    if view.scored > 1:
        tables |= {"ranks": view.ranks(), "tiers": view.tiers()} | _reliability(view)
    if len(domains := weighted_domains(view)) > 1:
        tables["domains"] = pd.concat([domain_scores(view, d) for d in domains], ignore_index=True)
    return tables


def weighted_domains(view: PublishedComposite) -> list[Any]:
    """Return the domains that have a part in the score."""
    table = view.exact("indicators")
    return table.loc[table["weight"] > 0, "domain"].unique().tolist() if "domain" in table else []


def domain_scores(view: PublishedComposite, domain: Any) -> pd.DataFrame:
    """Return each provider's score and verdict in one domain."""
    scores, flags = view.composite(domain=domain), view.flags(domain=domain)
    table = scores.join(flags.drop(columns=scores.columns, errors="ignore"))
    table.insert(len(view.own_columns), "domain", domain)
    return table


def indicators(view: PublishedComposite) -> pd.DataFrame:
    """Return each indicator's totals and direction, and its shares of weight and of variance."""
    sums, parts = totals(view).drop(columns="stratum"), view.exact("indicators")
    table = parts.drop(columns="direction").join(sums)
    table["higher_is_better"] = view.about.higher_is_better
    if view.below is None:
        return table
    # Weights can be in proportion to the totals.
    telling = view.weighting().scheme in BY_COUNTS and view.hidden.totals.any()
    return withhold(table).assign(weight=np.nan if telling else table["weight"].round(3))


def _readmission_tables(view: PublishedReadmission) -> Tables:
    tables = {"odds_ratios": odds_ratios(view.fit), **view.scores}
    if METHODS[view.method].equations:
        tables["solution"] = view.solution()
    if view.about.levels:
        tables["variation"] = view.variation()
    return tables
