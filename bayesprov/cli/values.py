"""Read the flags whose values have parts: priors and weights."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.cli.flags import PriorFlags
from bayesprov.errors import DataError
from bayesprov.models.composite import CompositeModel
from bayesprov.models.priors import LKJ, Covariance, Priors, UniformMargins, Wishart
from bayesprov.results.composite.weighting import Weighting


def priors_from(flags: PriorFlags) -> Priors | None:
    """Return the priors that the flags state, or None if they state none."""
    if flags == PriorFlags():
        return None
    number, family = "a number, such as 0.5", "uniform, lkj:2 or wishart:3,0.01,0.005"
    return Priors(
        flags.prior_intercept,
        _for_all_or_by_name("--prior-coefficient", flags.prior_coefficient, float, number),
        _for_all_or_by_name("--prior-sd", flags.prior_sd, float, number),
        _for_all_or_by_name("--prior-covariance", flags.prior_covariance, _covariance, family),
    )


def weights_from(texts: Sequence[str] | None) -> Any:
    return _for_all_or_by_name("--weights", texts, number_or_word, "a scheme or INDICATOR=WEIGHT")


def weights_for(model: CompositeModel, texts: Sequence[str] | None) -> Any:
    """Return the weights, once sure that they suit a model that is yet to be fitted."""
    if (weights := weights_from(texts)) is not None:
        good, names = np.array(model.about.higher_is_better), pd.Index(model.encoded.design.strata)
        Weighting.of(weights, model.counts, model.counts.highest, good, names)
    return weights


def number_or_word(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        return text


def _for_all_or_by_name(
    flag: str, texts: Sequence[str] | None, read: Callable[[str], Any], example: str
) -> Any:
    if not texts:
        return None
    stated = {}
    for text in texts:
        name, _, value = map(str.strip, text.rpartition("="))  # a term may hold "=" itself
        try:
            stated[name] = read(value)
        except DataError:
            raise
        except ValueError:
            raise DataError(f"{flag} takes {example}, not {value!r}.") from None
    if len(stated) < len(texts) or ("" in stated and len(stated) > 1):
        raise DataError(f"Give {flag} once for all, or once for each name as NAME=VALUE.")
    return stated.get("", stated)


def _covariance(text: str) -> Covariance:
    family, _, numbers = text.lower().partition(":")
    match family, [float(number) for number in numbers.split(",") if numbers]:
        case "uniform", []:
            return UniformMargins()
        case "lkj", [eta]:
            return LKJ(eta)
        case "wishart", [df, diagonal]:
            return Wishart(df, diagonal)
        case "wishart", [df, diagonal, others]:
            return Wishart(df, (diagonal, others))
    raise ValueError(text)
