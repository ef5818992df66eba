"""Each cell's shrunken rate, and the mark of nontypical shrinkage."""

import numpy as np
import pandas as pd

from bayesprov.results.composite.cell_draws import CellDraws
from bayesprov.results.composite.univariate import population_and_univariate
from bayesprov.results.monte_carlo import mean_and_error

_ERRORS_OUTSIDE = 3


def shrinkage_table(draws: CellDraws, population_draws: CellDraws) -> pd.DataFrame:
    """Set each cell's joint mean against its observed, population and univariate rates."""
    counts, (population, univariate) = draws.counts, population_and_univariate(population_draws)
    joint, error = np.hstack(draws.in_chunks(lambda rows: mean_and_error(draws.rates(rows))))
    joint = np.where(draws.pinned, counts.observed, joint)
    # A censored cell's observed rate could be anywhere in its range, so the span holds all of it.
    least = np.minimum.reduce([counts.rate_of(counts.lowest), population, univariate])
    most = np.maximum.reduce([counts.rate_of(counts.highest), population, univariate])
    outside = np.maximum(least - joint, joint - most).clip(0)
    # A rate that hardly varies can differ from its quadrature by the draws' rounding alone.
    threshold = _ERRORS_OUTSIDE * error + np.finfo(draws.precision).eps * np.abs(joint)
    mark = np.where(outside > threshold, "nontypical", "typical")
    columns = {
        "observed": counts.observed,
        "population": population,
        "univariate": univariate,
        "mean": joint,
        "shrinkage": np.where(counts.measured, mark, "imputed"),
        "outside": outside,
        "mcse": error,
    }
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})
