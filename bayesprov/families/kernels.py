"""The log-likelihood of one observation and its slope: the only place where the link appears."""

import math
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import erfcx

from bayesprov.arrays import Floats
from bayesprov.compiling.elementary import decay, log, paired, polynomial
from bayesprov.compiling.kernel import kernel, scalar

LOGIT, PROBIT, IDENTITY = range(3)
LINK_CODES = {"logit": LOGIT, "probit": PROBIT, "identity": IDENTITY}

_KNEE = 5.0
_DENSITY_AT_ZERO = 1 / math.sqrt(2 * math.pi)


def _scaled_tail(u: Any) -> Any:
    """Return Phi(-a) exp(a^2 / 2) / t, which is smooth in t = knee / (knee + a) = (u + 1) / 2."""
    t = (u + 1) / 2
    return erfcx(_KNEE * (1 / t - 1) / math.sqrt(2)) / (2 * t)


_TAIL_SERIES = paired(chebyshev.cheb2poly(chebyshev.chebinterpolate(_scaled_tail, 19)).tolist())


@scalar
def _tail_over_bell(x: float) -> float:
    """Return Phi(-|x|) exp(x^2 / 2)."""
    t = _KNEE / (_KNEE + abs(x))
    return t * polynomial(_TAIL_SERIES, 2.0 * t - 1.0)


@scalar
def normal_cdf(x: float) -> float:
    tail = _tail_over_bell(x) * decay(0.5 * x * x)
    return tail if x < 0.0 else 1.0 - tail


@scalar
def log_normal_cdf(x: float) -> tuple[float, float]:
    """Return log Phi(x) and its slope. The lower tail stays in logs, so it never underflows."""
    scaled_tail, bell = _tail_over_bell(x), decay(0.5 * x * x)
    inner = scaled_tail if x < 0.0 else 1.0 - bell * scaled_tail
    value = log(inner) - (0.5 * x * x if x < 0.0 else 0.0)
    return value, _DENSITY_AT_ZERO * (1.0 if x < 0.0 else bell) / inner


@scalar
def log_logistic_cdf(x: float, tail: float) -> tuple[float, float]:
    """Return -log(1 + exp(-x)) and its slope, given the tail exp(-|x|)."""
    value = (x if x < 0.0 else 0.0) - log(1.0 + tail)
    return value, (1.0 if x < 0.0 else tail) / (1.0 + tail)


@kernel
def evaluate_terms(link: int, weight: Floats, value: Floats, slope: Floats) -> None:
    """Replace each linear predictor in `value` by its log-likelihood, and write its slope.

    A weight counts events if positive and non-events if negative. Under the identity link it
    counts observations, the predictor is a residual, and the residual SD is 1.
    """
    if link == PROBIT:
        for i in range(len(weight)):
            log_cdf, rise = log_normal_cdf(value[i] if weight[i] > 0.0 else -value[i])
            value[i], slope[i] = abs(weight[i]) * log_cdf, weight[i] * rise
    elif link == LOGIT:
        for i in range(len(weight)):  # two short loops keep the processor fuller than one long one
            slope[i] = decay(abs(value[i]))
        for i in range(len(weight)):
            log_cdf, rise = log_logistic_cdf(value[i] if weight[i] > 0.0 else -value[i], slope[i])
            value[i], slope[i] = abs(weight[i]) * log_cdf, weight[i] * rise
    else:
        for i in range(len(weight)):
            slope[i] = -weight[i] * value[i]
            value[i] *= 0.5 * slope[i]


@kernel
def evaluate_censored(
    link: int, predictor: float, lowest: float, highest: float, trials: float
) -> tuple[float, float]:
    """Return log P(lowest <= events <= highest), up to a constant, and its slope."""
    if link == PROBIT:
        log_event, event_slope = log_normal_cdf(predictor)
        log_none, none_slope = log_normal_cdf(-predictor)
    else:
        log_event, event_slope = log_logistic_cdf(predictor, decay(abs(predictor)))
        log_none, none_slope = log_logistic_cdf(-predictor, decay(abs(predictor)))
    # Each binomial term follows from the last. They are summed relative to the largest so far.
    term = peak = lowest * log_event + (trials - lowest) * log_none
    total, events = 1.0, lowest
    for count in range(int(lowest) + 1, int(highest) + 1):
        term += np.log((trials - count + 1) / count) + log_event - log_none
        if term > peak:
            shrink = np.exp(peak - term)
            total, events, peak = total * shrink, events * shrink, term
        share = np.exp(term - peak)
        total, events = total + share, events + count * share
    events /= total
    return peak + np.log(total), events * event_slope - (trials - events) * none_slope
