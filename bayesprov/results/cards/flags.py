"""Flag providers from draws of how far each lies above an average provider."""

import numpy as np
import pandas as pd

from bayesprov.arguments import finite, whole
from bayesprov.arrays import Booleans, Floats, Integers
from bayesprov.results.cards.score import Score
from bayesprov.results.estimates import estimates, mean_and_error

BETTER, NO_DIFFERENT, WORSE, TOO_FEW = FLAGS = ("better", "no different", "worse", "too few cases")
MIN_CASES = 25  # under which the tables, by default, give no verdict
FEWEST_EXPECTED = 1.0  # events, under which counts that have no cases get none

_BORDERLINE_ERRORS = 2


def verdict_table(score: Score, min_cases: int, margin: float, ci_prob: float) -> pd.DataFrame:
    """Return the `ratio` or the `difference` with its limits, and the columns of `flag_table`."""
    draws = score.excess()
    interval, rules = estimates(draws, ci_prob), (min_cases, margin, ci_prob)
    flags = flag_table(draws, interval, score.cases_to_judge, score.higher_is_better, *rules)
    even, name = (1, "ratio") if score.is_ratio else (0, "difference")
    names = {"mean": name, "lower": f"{name}_lower", "upper": f"{name}_upper"}
    against = even + interval[list(names)].rename(columns=names)
    return against.join(score.amend(flags, ci_prob) if score.amend else flags)


def flag_table(
    excess: Floats,
    interval: pd.DataFrame,
    cases: Integers | Floats,
    higher_is_better: bool,
    min_cases: int,
    margin: float,
    ci_prob: float,
) -> pd.DataFrame:
    """Return `flag`, `borderline`, `p_better` and `p_worse`, a row per provider.

    Parameters
    ----------
    excess
        Draws by providers, and 0 at an average provider: a ratio less 1, or a difference.
    interval
        Its `sd`, and its `lower` and `upper` limits at `ci_prob`, as the table shows them.
    cases
        What `min_cases` is held against: 0 withholds a verdict, and infinity always gives one.
    margin
        `p_better` and `p_worse` are the probabilities of lying beyond it, in the units of `excess`.
    """
    margin = float(finite("margin", margin, 1, least=0)[0])
    judged = cases >= max(whole("min_cases", min_cases, 0), 1)
    above, below = (BETTER, WORSE) if higher_is_better else (WORSE, BETTER)
    conditions = [~judged, interval["lower"].to_numpy() > 0, interval["upper"].to_numpy() < 0]
    beyond = {above: _share(excess > margin), below: _share(excess < -margin)}
    flag = np.select(conditions, [TOO_FEW, above, below], NO_DIFFERENT)
    borderline = judged & _borderline(excess, interval["sd"].to_numpy(), (1 - ci_prob) / 2)
    table = pd.DataFrame({"flag": flag, "borderline": borderline})
    return table.assign(p_better=beyond[BETTER], p_worse=beyond[WORSE])


def _share(happened: Booleans) -> Floats:
    return happened.sum(axis=0, dtype=np.int32) / len(happened)


def _borderline(excess: Floats, sd: Floats, tail: float) -> Booleans:
    """Say whether the smaller tail is within Monte Carlo error of the one that sets the flag."""
    smaller = np.minimum(_share(excess >= 0), _share(excess <= 0))
    # The mean's error over the SD is one over the root of the effective number of draws.
    error = np.sqrt(tail * (1 - tail)) * mean_and_error(excess)[1]
    return np.abs(smaller - tail) * sd < _BORDERLINE_ERRORS * error


def count_flags(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Return `flag`, `providers`, `borderline` and `expected_false`, for each group of a table.

    A flag is false where the provider is not in truth beyond the margin on that side.
    """
    flag = table["flag"]
    right = np.select([flag == BETTER, flag == WORSE], [table["p_better"], table["p_worse"]], 1.0)
    rows = table[by].assign(
        flag=pd.Categorical(flag, FLAGS),
        providers=1,
        borderline=table["borderline"].astype(int),
        expected_false=1 - right,
    )
    # As categories, the groups keep the table's order.
    rows = rows.astype({name: pd.CategoricalDtype(table[name].unique()) for name in by})
    counts = rows.groupby([*by, "flag"], observed=False).sum().reset_index()
    counts["expected_false"] = counts["expected_false"].where(counts["flag"].isin([BETTER, WORSE]))
    return counts.astype({"flag": str} | {name: table[name].dtype for name in by})
