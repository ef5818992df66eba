"""Every table of a fit, by the stem of the file that it is exported to."""

import re

import numpy as np
import pandas as pd

from bayesprov.errors import DataError
from bayesprov.io.reading import Table
from bayesprov.readmission.fit import METHODS
from bayesprov.reporting.disclosure.masking import whole_counts, withhold
from bayesprov.reporting.disclosure.published import (
    PublishedComposite,
    PublishedProviders,
    PublishedReadmission,
    publish,
)
from bayesprov.results.cards.flags import count_flags
from bayesprov.results.cards.reliability import by_volume
from bayesprov.results.composite.weighting import Weights
from bayesprov.results.fit import Fit

type Tables = dict[str, pd.DataFrame]


def result_tables(
    fit: Fit,
    *,
    hide_counts_below: int | None = None,
    weights: Weights | None = None,
    validation: Table | None = None,
) -> Tables:
    """Return every table of a fit by file stem. The options are those of `bayesprov.report`.

    A stem such as ``rates`` is the innermost level's, and ``rates_by_hospital`` an outer one's.
    With `hide_counts_below`, tables of providers gain the column `hidden`.
    """
    view = publish(fit, hide_counts_below, weights, validation)
    if isinstance(view, PublishedReadmission):
        tables = _readmission_tables(view)
    else:
        own = _provider_tables(view) if isinstance(view, PublishedProviders) else _composites(view)
        tables = own | {"variation": view.variation(), "correlations": view.correlations()}
    tables |= {"coefficients": fit.coefficients(), "convergence": convergence(fit)}
    return {stem: whole_counts(table) for stem, table in tables.items()}


def convergence(fit: Fit) -> pd.DataFrame:
    return fit.summary().rename_axis("parameter").reset_index()


def _provider_tables(view: PublishedProviders) -> Tables:
    tables: Tables = {"totals": totals(view)}
    *outer, innermost = view.about.levels
    slugs = [re.sub(r"\W+", "_", level.lower())[:60] for level in outer]
    if len(set(slugs)) < len(slugs):
        slugs = [f"{slug}_{place}" for place, slug in enumerate(slugs, 1)]
    for level, suffix in zip([innermost, *outer], ["", *(f"_by_{s}" for s in slugs)], strict=True):
        tables |= {stem + suffix: table for stem, table in _level_tables(view, level).items()}
    if (split := disparity(view)) is not None:
        tables["disparity"] = split
    return tables


def _level_tables(view: PublishedProviders, level: str) -> Tables:
    ids, stratified = view.about.levels, len(view.strata) > 1
    tables = {"rates": view.rates(level, overall=not stratified)}
    if stratified:
        tables["overall_rates"] = view.rates(level, overall=True)
    overalls = (False, True) if stratified else (True,)
    counts = [count_flags(view.exact_rates(level, overall=each), ["stratum"]) for each in overalls]
    tables["flag_counts"] = _flag_counts(pd.concat(counts, ignore_index=True), view.below)
    tables["direct_rates"] = view.rates(level, "direct", overall=True)
    tables["effects"] = withhold(view.exact("effects", level), view.hidden(level, False), keep=ids)
    tables["funnel"] = view.table("funnel", level, overall=True)
    for name in ("ranks", "reliability"):
        tables[name] = view.table(name, level, overall=True)
    tables["reliability_by_volume"] = reliability_by_volume(
        view.exact("reliability", level, overall=True), tables["reliability"]
    )
    return tables


def _flag_counts(exact: pd.DataFrame, below: int | None) -> pd.DataFrame:
    """Round the false flags expected, which could give away a hidden row's probability."""
    return exact if below is None else exact.round({"expected_false": 1})


def reliability_by_volume(exact: pd.DataFrame, shown: pd.DataFrame) -> pd.DataFrame:
    """Return the mean reliability by volume, with no bound that only a hidden row has."""
    table = by_volume(exact.dropna(subset="reliability"), 5)
    for bound in ("fewest_cases", "most_cases"):
        table[bound] = table[bound].astype("Int64").where(table[bound].isin(shown["cases"]))
    if "hidden" in shown:  # a lone provider's mean is its own
        table["reliability"] = table["reliability"].where(table["providers"] > 1)
    return table


def totals(view: PublishedProviders | PublishedComposite) -> pd.DataFrame:
    """Return the `cases`, `events` and `observed` rate of each stratum or indicator."""
    cells, strata = view.cells(view.about.levels[0]), view.strata
    sums = {
        n: cells[n].to_numpy().reshape(-1, len(strata)).sum(axis=0) for n in ("cases", "events")
    }
    table = pd.DataFrame({"stratum": strata, **sums})
    table["observed"] = table["events"] / table["cases"].where(table["cases"] > 0)
    if view.below is None:
        return table
    hidden = view.masks[0]
    return withhold(table, hidden[0, :-1] if isinstance(view, PublishedProviders) else hidden)


def disparity(view: PublishedProviders) -> pd.DataFrame | None:
    """Return the split of the gap between two strata, where the model allows one."""
    if len(view.strata) != 2 or (view.below is not None and view.masks[0].any()):
        return None
    try:
        return view.exact("disparity", view.about.levels[0])
    except DataError:  # the strata interact with a covariate, so no gap is free of case mix
        return None


def _composites(view: PublishedComposite) -> Tables:
    tables = {"rates": view.rates(), "indicators": indicators(view)}
    tables |= {name: view.table(name) for name in ("composite", "flags")}
    tables["flag_counts"] = _flag_counts(count_flags(view.exact("flags"), []), view.below)
    if view.scored > 1:
        tables |= {name: view.table(name) for name in ("ranks", "tiers", "reliability")}
        tables["reliability_by_volume"] = reliability_by_volume(
            view.exact("reliability"), tables["reliability"]
        )
    return tables


def indicators(view: PublishedComposite) -> pd.DataFrame:
    """Return each indicator's totals, direction and mean share of a composite's `weight`."""
    table, weighting = totals(view).rename(columns={"stratum": "indicator"}), view.weighting()
    weight = weighting.shares[weighting.scored].mean(axis=0)
    if "hidden" in table and table["hidden"].any():  # weights can be in proportion to the totals
        weight = np.full(len(table), np.nan)
    elif "hidden" in table:
        weight = weight.round(3)
    return table.assign(weight=weight, higher_is_better=view.about.higher_is_better)


def odds_ratios(fit: Fit) -> pd.DataFrame:
    """Return the odds ratio per unit of each term. Its `mean` is geometric.

    The plain mean of a skewed ratio overstates it, and can lie beyond its own interval.
    """
    table = fit.coefficients().iloc[1:].set_index("term").drop(columns="sd")
    with np.errstate(over="ignore"):
        return np.exp(table).reset_index()


def _readmission_tables(view: PublishedReadmission) -> Tables:
    tables = {"odds_ratios": odds_ratios(view), **view.scores}
    if METHODS[view.method].equations:
        tables["solution"] = view.solution()
    if view.about.levels:
        tables["variation"] = view.variation()
    return tables
