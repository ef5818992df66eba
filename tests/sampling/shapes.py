"""Small models of each family, with a crossed level and with periods."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import bayesprov as bp
from tests.cases import counts, patients

OPTIONS = {
    "logit": {"link": "logit"},
    "probit": {"link": "probit"},
    "normal": {"link": "identity"},
    "poisson": {"family": "poisson"},
    "negative binomial": {"family": "negative_binomial"},
    "estimate": {"se": "se"},
}


def quietly(kind, *arguments, **options):
    """Build a model of data that are meant to be too few."""
    with warnings.catch_warnings(action="ignore", category=bp.DataWarning):
        return kind(*arguments, **options)


def with_outcome(rows, family, predictor, rng):
    rows = rows.assign(se=rng.uniform(0.3, 1.5, len(rows)))
    draw = {
        "normal": lambda: rng.normal(predictor),
        "estimate": lambda: rng.normal(predictor, rows["se"]),
        "poisson": lambda: rng.poisson(np.exp(predictor)),
        "negative binomial": lambda: rng.negative_binomial(2, 2 / (2 + np.exp(predictor))),
    }
    return rows.assign(y=draw.get(family, lambda: rng.binomial(1, expit(predictor)))())


def model_of(
    family, strata=2, units=(5, 3), per_cell=4, away=None, times=None, mean=0.0, **options
):
    """Return a model of patients. With `away`, that share see their doctor at any hospital."""
    rng, rows = np.random.default_rng(1), patients("logit", strata, units, per_cell)
    levels = [name for name in ("region", "hospital", "doctor") if name in rows]
    if away is not None:
        travels = rng.random(len(rows)) < away
        elsewhere = rows.sample(len(rows), replace=True, random_state=1)
        rows.loc[travels, levels[:-1]] = elsewhere.loc[travels, levels[:-1]].to_numpy()
    if times:
        rows["year"], options["period"] = rng.choice(times, len(rows)), "year"
    predictor = mean + 0.03 * (rows["age"] - 70)
    for name in levels:
        predictor += rng.normal(0, 0.6, rows[name].max() + 1)[rows[name]]
    rows = with_outcome(rows, family, predictor, rng)
    rows["seniority"], rows["beds"] = np.sin(rows["doctor"]), np.cos(rows[levels[0]])
    if away is not None:
        options["crossed"] = levels.pop()
    formula = options.pop("formula", "y ~ age + urgent")
    options |= {"levels": levels, "strata": "group" if strata > 1 else None}
    return quietly(bp.ProviderModel, rows, formula, **OPTIONS[family], **options)


def poisson_counts(expected, facilities=25, sd=0.8, hidden_below=None):
    """Return a model of counts against expected counts that vary about that number."""
    rng, table = np.random.default_rng(2), counts(2, facilities)
    table["expected"] = expected * rng.exponential(size=len(table))
    ratio = np.exp(
        rng.normal(0, sd, facilities)[table["facility"]] + rng.normal(0, sd / 2, len(table))
    )
    table["events"] = rng.poisson(table["expected"] * ratio)
    if hidden_below:
        table["events"] = table["events"].mask(table["events"].between(1, hidden_below - 1))
    options = {"levels": "facility", "strata": "indicator", "suppressed_below": hidden_below}
    return quietly(bp.ProviderModel, table, "events ~ 1", expected_events="expected", **options)


def mixed_kinds(facilities=20):
    """Return a composite of a binomial, a Poisson and an estimate in units of its own."""
    kinds = ["binomial", "poisson", "estimate"]
    cells, _ = bp.simulate.indicators(facilities, 3, family=kinds, absent=0.15, seed=1)
    cells = pd.DataFrame(cells).assign(estimate=40 * cells["estimate"], se=40 * cells["se"])
    columns = {name: name for name in ("indicator", "events", "expected_events", "estimate", "se")}
    return quietly(bp.CompositeModel, cells, provider="facility", trials="eligible", **columns)
