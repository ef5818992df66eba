"""The links between a mean outcome and the linear predictor."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from bayesprov.arrays import Floats

type Link = Literal["logit", "probit", "identity", "log"]


class LinkFunctions(NamedTuple):
    apply: Callable[[Floats], Floats]
    inverse: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]  # of the inverse


LINKS: dict[str, LinkFunctions] = {
    "logit": LinkFunctions(logit, expit, lambda x: expit(x) * expit(-x)),
    "probit": LinkFunctions(ndtri, ndtr, lambda x: np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi)),
    "identity": LinkFunctions(np.asarray, np.asarray, np.ones_like),
    "log": LinkFunctions(np.log, np.exp, np.exp),
}
