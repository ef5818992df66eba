"""Draws of every cell's rate, and the mark of nontypical shrinkage."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import expit

from bayesprov.arrays import Floats
from bayesprov.results.composite.cell_counts import CellCounts
from bayesprov.results.composite.univariate import population_and_univariate
from bayesprov.results.monte_carlo import mean_and_error

_ERRORS_OUTSIDE = 3
_CHUNK_VALUES = 1_000_000


def rate_chunks(
    intercept: Floats, effect: Floats, offset: Floats
) -> Iterator[tuple[slice, Floats]]:
    """Yield the rates of a few draws at a time, so that no temporary is the size of them all."""
    step = max(_CHUNK_VALUES // effect[0].size, 1)
    for start in range(0, len(effect), step):
        part = slice(start, start + step)
        logits = effect[part] + offset.astype(np.float32)
        logits += intercept[part, None].astype(np.float32)
        yield part, expit(logits, out=logits)


def rate_draws(intercept: Floats, effect: Floats, offset: Floats) -> Floats:
    """Return chains by draws by providers by indicators of rates, in single precision."""
    rates = np.empty(effect.shape, np.float32)
    for chain in range(len(rates)):
        for part, chunk in rate_chunks(intercept[chain], effect[chain], offset):
            rates[chain, part] = chunk
    return rates


def shrinkage_table(counts: CellCounts, rates: Floats, mean: Floats, sd: Floats) -> pd.DataFrame:
    """Set each cell's joint mean against its observed, population and univariate rates."""
    population, univariate = population_and_univariate(counts, mean, sd)
    joint, error = mean_and_error(rates)
    # A censored cell's observed rate could be anywhere in its range, so the span holds all of it.
    trials = np.where(counts.trials > 0, counts.trials, np.nan)
    least = np.minimum.reduce([counts.lowest / trials, population, univariate])
    most = np.maximum.reduce([counts.highest / trials, population, univariate])
    outside = np.maximum(least - joint, joint - most).clip(0)
    # A rate that hardly varies can differ from its quadrature by single precision's rounding alone.
    threshold = _ERRORS_OUTSIDE * error + np.finfo(np.float32).eps * joint
    mark = np.where(outside > threshold, "nontypical", "typical")
    columns = {
        "observed": counts.observed,
        "population": population,
        "univariate": univariate,
        "joint": joint,
        "shrinkage": np.where(counts.trials > 0, mark, "imputed"),
        "outside": outside,
        "mcse": error,
    }
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})
