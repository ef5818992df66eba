"""Head-to-head probabilities for the providers that a user names."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.arrays import Floats, Integers
from bayesprov.columns.lookup import positions_of
from bayesprov.errors import DataError
from bayesprov.results.cards import ranking


def chosen_units(providers: Sequence[Any], units: pd.DataFrame) -> Integers:
    """Return the positions of providers that are named all by id, or all by path."""
    level, ids = str(units.columns[-1]), pd.Index(units.iloc[:, -1])
    if not pd.api.types.is_list_like(providers) or len(providers) < 2:
        raise DataError(f"Name at least two of the {level} ids to compare, not {providers!r}.")
    if all(isinstance(provider, tuple) for provider in providers):
        paths = [str(tuple(map(str, path))) for path in units.itertuples(index=False)]
        return positions_of([tuple(map(str, path)) for path in providers], pd.Index(paths), level)
    recurs = ids.duplicated(keep=False)
    named = ids.astype(str).isin([str(provider) for provider in providers])
    if (named & recurs).any():
        paths = list(units[named & recurs].head(3).itertuples(index=False, name=None))
        raise DataError(f"That {level} id recurs. Name each {level} by its path, such as {paths}.")
    return np.flatnonzero(~recurs)[positions_of(providers, ids[~recurs], level)]


def pair_table(
    scores: Floats, names: list[Any], strata: list[Any], higher_is_better: bool
) -> pd.DataFrame:
    """Return a row for each stratum and ordered pair, from draws by providers by strata."""
    tables = []
    for at, stratum in enumerate(strata):
        wins = ranking.pairwise_probabilities(scores[:, :, at], higher_is_better=higher_is_better)
        first, second = np.nonzero(~np.eye(len(names), dtype=bool))
        labels = pd.Series(names)
        columns = {"first": labels[first].to_numpy(), "second": labels[second].to_numpy()}
        tables.append(
            pd.DataFrame({"stratum": stratum, **columns, "p_better": wins[first, second]})
        )
    return pd.concat(tables, ignore_index=True)
