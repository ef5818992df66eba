"""Coefficients as ratios, each beside the category that it is compared with."""

import re

import numpy as np
import pandas as pd

from bayesprov.results.fit import Fit

_CONTRAST = re.compile(r"(?:^|(?<=:))([^:]+?)\[T\..*?\](?=:|$)")


def odds_ratios(fit: Fit, ci_prob: float = 0.95) -> pd.DataFrame:
    """Return each `term`'s ratio as `mean`, `lower` and `upper`, and its `reference` category.

    A number's ratio is per unit, and has no reference. The `mean` is geometric: the plain mean of a
    skewed ratio overstates it, and can lie beyond its own interval.
    """
    terms = fit.idata["population"].sizes.get("term", 0)  # which follow the intercepts
    table = fit.coefficients(ci_prob=ci_prob).tail(terms).reset_index(drop=True)
    categories = (fit.about.covariates or {}).get("categories", {})
    factors = [[n for n in _CONTRAST.findall(term) if n in categories] for term in table["term"]]
    references = [", ".join(str(categories[name][0]) for name in each) or None for each in factors]
    with np.errstate(over="ignore"):
        ratios = np.exp(table[["mean", "lower", "upper"]])
    return table[["term"]].assign(reference=pd.Series(references, dtype="str")).join(ratios)
