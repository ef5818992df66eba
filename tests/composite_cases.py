"""Counts and fits that the tests of composites share. Each is fitted once."""

from functools import cache

import numpy as np
from scipy.special import expit

import bayesprov as bp
from bayesprov.families.binomial import Binomial
from bayesprov.results.composite.cell_counts import CellCounts
from bayesprov.results.composite.cell_draws import CellDraws

COLUMNS = {
    "provider": "facility",
    "indicator": "indicator",
    "events": "events",
    "trials": "eligible",
}
CORRELATION = [[1, 0.7, -0.4], [0.7, 1, -0.2], [-0.4, -0.2, 1]]


def model(counts, **options):
    return bp.CompositeModel(counts, **COLUMNS, **options)


def cell_counts(lowest, highest, trials, *, error=0, offset=0, families=None):
    grids = np.array(np.broadcast_arrays(lowest, highest, trials, error, offset), float)
    return CellCounts(*grids, families or (Binomial(),) * grids.shape[-1])


def cell_draws(counts, intercept, effect, sd):
    """Return draws that have no traits."""
    traits = np.empty((counts.trials.shape[-2], 0))
    return CellDraws(counts, intercept, effect, sd, traits, np.empty((*sd.shape, 0)))


def two_years():
    counts, _ = bp.simulate.indicators(
        60, 3, years=2, residents=120, mean=[-1, -2, 0], sd=0.7, correlation=CORRELATION, seed=1
    )
    counts["eligible"] += counts["eligible"] == 0
    return [counts[counts["year"] == year].reset_index(drop=True) for year in (1, 2)]


@cache
def plain_fit():
    return model(two_years()[0]).fit(seed=1)


def awkward_counts(year=0):
    """Case mix, hidden counts, an absent cell (F00002, QI01) and a facility with no cases."""
    rng = np.random.default_rng(year)
    _, truth = bp.simulate.indicators(60, 3, mean=0, sd=0.6, correlation=CORRELATION, seed=2)
    counts = truth.rates.stack().rename("odds").reset_index()
    risk = rng.normal(np.tile([-1.5, -2, 0.5], 60), 0.5)
    eligible = rng.integers(10, 120, len(counts)) * (counts["facility"] != "F00003")
    events = rng.binomial(eligible, expit(risk + np.log(counts["odds"] / (1 - counts["odds"]))))
    shown = np.where((events > 0) & (events < 5), "<5", events.astype(str))
    counts = counts.assign(events=shown, eligible=eligible, expected=expit(risk))
    return counts.drop(index=3, columns="odds")


@cache
def awkward_fit():
    options = {"expected": "expected", "suppressed_below": 5, "higher_is_better": ["QI03"]}
    return model(awkward_counts(), **options).fit(seed=1, draws=4000)


KINDS = ["binomial", "binomial", "poisson", "estimate", "estimate", "exact_score"]
MIXED_COLUMNS = {
    "expected_events": "expected_events",
    "estimate": "estimate",
    "se": "se",
    "link": {"QI05": "log"},
}


def mixed_years():
    """Return six indicators of four kinds in two domains, with a trait and a state."""
    options = {"link": [None, None, None, "identity", "log", "identity"], "absent": 0.25, "seed": 1}
    means = [-1, -2, -0.3, 50, 1, 4]
    table, _ = bp.simulate.indicators(
        80, 6, family=KINDS, years=2, mean=means, sd=0.6, correlation=0.5, **options
    )
    number = table["facility"].str[1:].astype(int)
    table["beds"] = number % 5 - 2.0
    table["estimate"] += 0.4 * table["beds"] * (table["indicator"] == "QI04")
    table["name"], table["state"] = "Home " + number.astype(str), np.where(number > 30, "NY", "NJ")
    table["topic"] = np.where(table["indicator"] < "QI03", "rates", "others")
    return [table[table["year"] == year] for year in (1, 2)]


@cache
def mixed_fit():
    details = {"label": "name", "attributes": "state", "domain": "topic", "traits": "beds"}
    good = ["QI02", "QI06"]
    return model(mixed_years()[0], **MIXED_COLUMNS, **details, higher_is_better=good).fit(seed=1)


def drifting_years():
    """Return four years with a gap, in which F00001 closes after the second, and the truth."""
    table, truth = bp.simulate.indicators(
        70, 3, years=[1, 2, 4, 5], persistence=0.8, residents=400, mean=-1.5, sd=0.6, seed=1
    )
    return table[(table["facility"] != "F00001") | (table["year"] < 3)], truth


@cache
def drifting_fit():
    return model(drifting_years()[0].query("year < 5"), period="year").fit(seed=1)
