"""The links as array functions."""

import numpy as np
from scipy.special import erfcx, expit, logit, ndtr, ndtri

from bayesprov.arrays import Floats
from bayesprov.data.design import Link


def apply_link(link: Link, mean: Floats) -> Floats:
    """Return the linear predictor at a mean outcome."""
    if link == "identity":
        return mean
    return ndtri(mean) if link == "probit" else logit(mean)


def inverse_link(link: Link, predictor: Floats) -> Floats:
    """Return the mean outcome at a linear predictor."""
    if link == "identity":
        return predictor
    return ndtr(predictor) if link == "probit" else expit(predictor)


def score_weight(link: Link, predictor: Floats) -> Floats:
    """Return what turns a residual into a score: the mean's slope over the outcome's variance."""
    if link != "probit":
        return np.ones_like(predictor)
    distance = np.abs(predictor)
    return np.sqrt(2 / np.pi) / (erfcx(distance / np.sqrt(2)) * ndtr(distance))


def information(link: Link, predictor: Floats) -> Floats:
    """Return one patient's Fisher information on the predictor, for a residual variance of 1."""
    if link == "identity":
        return np.ones_like(predictor)
    variance = inverse_link(link, predictor) * inverse_link(link, -predictor)
    return score_weight(link, predictor) ** 2 * variance
