"""Head-to-head probabilities for the providers that a user names."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.arrays import Integers
from bayesprov.columns.lookup import positions_of
from bayesprov.errors import DataError
from bayesprov.messages import listed
from bayesprov.results.cards import ranking
from bayesprov.results.cards.score import Score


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


def pair_table(score: Score, providers: Sequence[Any], label: str | None) -> pd.DataFrame:
    """Return a row for each stratum and ordered pair. `label` is the column of their names."""
    places, ids = chosen_units(providers, score.ids), score.ids.iloc[:, -1]
    rows = np.arange(len(score.rows)).reshape(len(ids), -1)[places]
    if len(blank := ids.iloc[places[~score.is_judged[rows].any(axis=1)]]):
        raise DataError(f"There are too few data to rank {listed(blank)}. Leave them out.")
    named = pd.Series(list(providers)) if isinstance(providers[0], tuple) else ids.iloc[places]
    draws, reading = score.ranked(), {"higher_is_better": score.higher_is_better}
    wins = np.array([ranking.pairwise_probabilities(draws[:, each], **reading) for each in rows.T])
    stratum, *pair = np.nonzero(np.broadcast_to(~np.eye(len(places), dtype=bool), wins.shape))
    sides = dict(zip(("first", "second"), pair, strict=True))
    table = score.rows[score.strata].iloc[stratum].reset_index(drop=True)
    table = table.assign(**{side: named.to_numpy()[at] for side, at in sides.items()})
    table["p_better"] = wins[stratum, *pair]
    for side, at in sides.items() if label else ():
        table[f"{side}_name"] = score.rows[label].to_numpy()[rows[at, 0]]
    return table
