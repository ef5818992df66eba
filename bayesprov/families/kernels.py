"""The log-likelihood of one observation and its slope: the only place where the link appears."""

import math
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import erfcx, log_ndtr

from bayesprov.arrays import Floats
from bayesprov.compiling.elementary import decay, log, paired, polynomial
from bayesprov.compiling.kernel import kernel, scalar

LOGIT, PROBIT, IDENTITY, POISSON, NEGATIVE_BINOMIAL = range(5)

_NEGLIGIBLE = 1e-17  # of a range's likeliest count
_STIRLING_FROM = 1e4  # a shape past which the series is exact, and log Gammas would cancel
_ATANH_SERIES = paired([2 / (2 * power + 1) for power in range(10)])
_NARROW = 24  # counts in a range that is summed as a polynomial
_KNEE = 5.0
_TABLE_END, _PIECES_PER_UNIT, _PIECE_DEGREE = 8, 32, 5
_DENSITY_AT_ZERO = 1 / math.sqrt(2 * math.pi)


def _scaled_tail(u: Any) -> Any:
    """Return Phi(-a) exp(a^2 / 2) / t, which is smooth in t = knee / (knee + a) = (u + 1) / 2."""
    t = (u + 1) / 2
    return erfcx(_KNEE * (1 / t - 1) / math.sqrt(2)) / (2 * t)


_TAIL_SERIES = paired(chebyshev.cheb2poly(chebyshev.chebinterpolate(_scaled_tail, 19)).tolist())


def _tabulate_log_cdf() -> Floats:
    """Return log Phi in short pieces, in ascending powers of the distance from their centres."""
    nodes = chebyshev.chebpts1(_PIECE_DEGREE + 1) / 2
    centres = np.arange(2 * _TABLE_END * _PIECES_PER_UNIT + 1)[:, None]
    values = log_ndtr((centres + nodes) / _PIECES_PER_UNIT - _TABLE_END)
    return np.linalg.solve(np.vander(nodes, increasing=True), values.T).T.copy()


_LOG_CDF_PIECES = _tabulate_log_cdf()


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


@scalar
def _log_one_plus(x: float) -> float:
    """Return log(1 + x) for x from 0 to 1, to full precision however small x is."""
    halved = x > math.sqrt(2.0) - 1.0
    ratio = (x - 1.0 if halved else x) / (x + (3.0 if halved else 2.0))
    return ratio * polynomial(_ATANH_SERIES, ratio * ratio) + (math.log(2.0) if halved else 0.0)


@kernel
def _evaluate_probit(events: Floats, trials: Floats, value: Floats, slope: Floats) -> None:
    """Rows of events alone or of none, and not far out, take the table. It is thrice as quick."""
    awkward = 0.0
    for i in range(len(events)):
        awkward += events[i] * (trials[i] - events[i]) if abs(value[i]) < _TABLE_END else 1.0
    if awkward:
        for i in range(len(events)):
            x, others = value[i], trials[i] - events[i]
            log_event, event_slope = log_normal_cdf(x)
            log_none, none_slope = log_normal_cdf(-x)
            value[i] = events[i] * log_event + others * log_none + 0.0 * x
            slope[i] = events[i] * event_slope - others * none_slope
        return
    for i in range(len(events)):  # leaves each row's distance in `value`, and its piece in `slope`
        place = _PIECES_PER_UNIT * (value[i] if events[i] > 0.0 else -value[i])
        nearest = np.rint(place)
        value[i], slope[i] = place - nearest, nearest + _TABLE_END * _PIECES_PER_UNIT
    for i in range(len(events)):
        piece, distance = _LOG_CDF_PIECES[np.uint32(slope[i])], value[i]
        log_cdf, rise = piece[_PIECE_DEGREE], 0.0
        for power in range(_PIECE_DEGREE - 1, -1, -1):
            rise = rise * distance + log_cdf if power < _PIECE_DEGREE - 1 else log_cdf
            log_cdf = log_cdf * distance + piece[power]
        value[i], slope[i] = log_cdf, rise
    for i in range(len(events)):
        value[i] *= trials[i]
        slope[i] *= _PIECES_PER_UNIT * (trials[i] if events[i] > 0.0 else -trials[i])


@kernel
def evaluate_rows(
    family: int, outcome: Floats, size: Floats, shape: float, value: Floats, slope: Floats
) -> None:
    """Replace each linear predictor in `value` by its log-likelihood, and write its slope.

    `family` is a `Family.kernel`. `size` holds trials, exposures, a negative binomial's patients or
    a normal's precisions, which `shape` multiplies. Constants are left out, as are the terms in the
    shape alone. A predictor that is not a number gives none, which is why some sums include a
    product of it and 0.
    """
    if family == PROBIT:
        _evaluate_probit(outcome, size, value, slope)
    elif family == IDENTITY:
        for i in range(len(size)):
            slope[i] = shape * size[i] * (outcome[i] - value[i])
            value[i] = 0.5 * slope[i] * (value[i] - outcome[i])
    elif family == POISSON:
        for i in range(len(size)):
            small = decay(abs(value[i]))
            mean = size[i] * (small if value[i] < 0.0 else 1.0 / small)
            value[i], slope[i] = outcome[i] * value[i] - mean, outcome[i] - mean
    else:
        # A negative binomial is a logistic model of its count against `shape` non-events.
        per_size, per_event = (1.0, -1.0) if family == LOGIT else (shape, 0.0)
        shift = np.log(per_size)
        for i in range(len(size)):  # two short loops keep the processor fuller than one long one
            slope[i] = decay(abs(value[i] - shift))
        for i in range(len(size)):
            x, tail, others = (
                value[i] - shift,
                slope[i],
                per_size * size[i] + per_event * outcome[i],
            )
            unlikely, trials = outcome[i] if x < 0.0 else -others, outcome[i] + others
            value[i] = unlikely * x - trials * _log_one_plus(tail)
            slope[i] = unlikely + (-trials if x < 0.0 else trials) * tail / (1.0 + tail)


@kernel
def log_shape_terms(counts: Floats, frequencies: Floats, shape: float) -> float:
    """Return a negative binomial's sum of log Gamma(count + shape) - log Gamma(shape)."""
    total = 0.0
    for i in range(len(counts)):
        count = counts[i]
        if shape < _STIRLING_FROM:
            rise = math.lgamma(count + shape) - math.lgamma(shape)
        else:
            rise = (count + shape - 0.5) * np.log1p(count / shape) + count * (np.log(shape) - 1.0)
            rise -= count / (12.0 * shape * (count + shape))
        total += frequencies[i] * rise
    return total


@kernel
def count_range(
    link: int, predictor: float, lowest: float, highest: float, trials: float
) -> tuple[float, float, float]:
    """Return log P(lowest <= events <= highest), its slope, and the mean count in that range.

    Each count's mass follows from its neighbour's. The sum runs outward from the likeliest count
    until nothing is left to add, so a range thousands wide costs no more than its middle.
    """
    if not abs(predictor) < np.inf:
        return np.nan, np.nan, np.nan
    # The mass of k + 1 is that of k, times odds (room - narrowing k) / (k + 1).
    if link == POISSON:
        log_event, mean = predictor + np.log(trials), trials * np.exp(predictor)
        odds, room, narrowing = mean, 1.0, 0.0
        start = min(max(np.floor(mean), lowest), highest)
        peak = start * log_event - mean - math.lgamma(start + 1.0)
        event_slope, none_slope, slope_at_none = 1.0, 0.0, -mean
    else:
        if link == PROBIT:
            log_event, event_slope = log_normal_cdf(predictor)
            log_none, none_slope = log_normal_cdf(-predictor)
        else:
            log_event, event_slope = log_logistic_cdf(predictor, decay(abs(predictor)))
            log_none, none_slope = log_logistic_cdf(-predictor, decay(abs(predictor)))
        odds, room, narrowing = np.exp(log_event - log_none), trials, 1.0
        start = min(max(np.floor((trials + 1.0) * np.exp(log_event)), lowest), highest)
        peak = start * log_event + (trials - start) * log_none + math.lgamma(trials + 1.0)
        peak -= math.lgamma(start + 1.0) + math.lgamma(trials - start + 1.0)
        slope_at_none = -trials * none_slope
    total, events = 1.0, start
    share, count = 1.0, start
    while count < highest and share > _NEGLIGIBLE:
        share *= odds * (room - narrowing * count) / (count + 1.0)
        count += 1.0
        total, events = total + share, events + count * share
    share, count = 1.0, start
    while count > lowest and share > _NEGLIGIBLE:
        count -= 1.0
        share *= (count + 1.0) / (odds * (room - narrowing * count))
        total, events = total + share, events + count * share
    events /= total
    return peak + np.log(total), slope_at_none + events * (event_slope + none_slope), events


@kernel
def evaluate_censored(
    link: int, predictor: float, lowest: float, highest: float, trials: float
) -> tuple[float, float]:
    """Return a range's log mass and its slope."""
    mass, slope, _ = count_range(link, predictor, lowest, highest, trials)
    return mass, slope


@kernel
def extend_to_range(
    link: int,
    predictor: float,
    lowest: float,
    highest: float,
    trials: float,
    value: float,
    slope: float,
) -> tuple[float, float]:
    """Turn what `evaluate_rows` gave for a range's lowest count into the same for all of it.

    The two masses differ by a polynomial in the odds, which is several times as quick as
    `count_range` if it is short. It is summed in the odds or their reciprocal, whichever is less.
    """
    width = highest - lowest
    if link == PROBIT or width > _NARROW:
        return evaluate_censored(link, predictor, lowest, highest, trials)
    small, narrowing = decay(abs(predictor)), 0.0 if link == POISSON else 1.0
    rise, fall = (small, 1.0) if predictor < 0.0 else (1.0, small)
    term, total, moment = 1.0, 1.0, 0.0
    for above in range(1, int(width) + 1):
        term *= rise * (trials - narrowing * (lowest + above - 1.0)) / (lowest + above)
        total, moment = fall * total + term, fall * moment + above * term
    if not 1e-290 < total < np.inf:  # an exposure in outlandish units
        return evaluate_censored(link, predictor, lowest, highest, trials)
    return value + log(total) + width * max(predictor, 0.0), slope + moment / total


@kernel
def evaluate_ranges(
    link: int,
    predictor: Floats,
    lowest: Floats,
    highest: Floats,
    trials: Floats,
    mass: Floats,
    events: Floats,
) -> None:
    """Write many ranges' log masses and mean counts."""
    for i in range(len(predictor)):
        mass[i], _, events[i] = count_range(link, predictor[i], lowest[i], highest[i], trials[i])
