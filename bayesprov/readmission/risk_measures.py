"""Seven measures of how well predicted risks match binary outcomes, on weighted rows."""

import numpy as np
from scipy.special import logit

from bayesprov.arrays import Floats, Integers
from bayesprov.compiling.elementary import decay
from bayesprov.compiling.kernel import kernel

# The values that each can take.
RANGES = {
    "auc": (0.0, 1.0),
    "correlation": (-1.0, 1.0),
    "discrimination": (-1.0, 1.0),
    "brier": (0.0, 1.0),
    "scaled_brier": (-np.inf, 1.0),
    "calibration_intercept": (-np.inf, np.inf),
    "calibration_slope": (-np.inf, np.inf),
}
MEASURES = tuple(RANGES)
_SUREST = 1e-15  # a risk nearer than this to 0 or 1 has no usable log odds


def risk_measures(risk: Floats, outcome: Floats, weight: Floats) -> Floats:
    """Return `MEASURES`. One that these rows leave undefined is NaN.

    Risks that are all equal have no correlation or slope, and risks that part the outcomes
    perfectly have no finite slope.
    """
    weight = weight / weight.sum()
    rate, mean_risk = weight @ outcome, weight @ risk
    spread, centred = rate * (1 - rate), risk - mean_risk
    covariance, brier = (weight * centred) @ outcome, weight @ (risk - outcome) ** 2
    varies = risk.min() < risk.max()
    log_odds = logit(np.clip(risk, _SUREST, 1 - _SUREST))
    intercept, _ = _recalibrate(log_odds, outcome, weight, free_slope=False)
    return np.array(
        [
            _concordance(np.argsort(risk), risk, outcome, weight) / spread,
            covariance / np.sqrt(spread * (weight @ centred**2)) if varies else np.nan,
            covariance / spread,  # the mean risk of the readmitted, less that of the others
            brier,
            1 - brier / spread,
            intercept,
            _recalibrate(log_odds, outcome, weight, free_slope=True)[1] if varies else np.nan,
        ]
    )


@kernel
def _concordance(order: Integers, risk: Floats, outcome: Floats, weight: Floats) -> float:
    """Return the weight of the pairs whose event has the higher risk, with half of the ties'."""
    total = below = events = others = 0.0
    for position in range(len(order)):
        row = order[position]
        events += weight[row] * outcome[row]
        others += weight[row] * (1.0 - outcome[row])
        if position + 1 == len(order) or risk[order[position + 1]] > risk[row]:
            total += events * (below + 0.5 * others)
            below += others
            events = others = 0.0
    return total


@kernel
def _recalibrate(
    log_odds: Floats, outcome: Floats, weight: Floats, free_slope: bool
) -> tuple[float, float]:
    """Regress the outcome on the log odds by Newton's method, with the slope free or held at 1."""
    # From a slope of 0 the curvature is at its greatest, so the first steps cannot overshoot.
    intercept, slope, longest = 0.0, 0.0 if free_slope else 1.0, 2.0
    last_step = 0.0
    for _ in range(100):
        score = slope_score = curvature = cross = slope_curvature = 0.0
        for row in range(len(outcome)):
            predictor = intercept + slope * log_odds[row]
            tail = decay(abs(predictor))
            share = 1.0 / (1.0 + tail)
            residual = weight[row] * (outcome[row] - (share if predictor > 0.0 else tail * share))
            variance = weight[row] * tail * share * share
            score += residual
            slope_score += residual * log_odds[row]
            curvature += variance
            cross += variance * log_odds[row]
            slope_curvature += variance * log_odds[row] ** 2
        if free_slope:
            determinant = curvature * slope_curvature - cross * cross
            step = (slope_curvature * score - cross * slope_score) / determinant
            slope_step = (curvature * slope_score - cross * score) / determinant
        else:
            # The intercept alone can overshoot, so its stride halves at each change of direction.
            longest *= 0.5 if score * last_step < 0.0 else 1.0
            step, slope_step = min(max(score / curvature, -longest), longest), 0.0
            last_step = step
        intercept, slope = intercept + step, slope + slope_step
        if abs(step) + abs(slope_step) < 1e-6 * (1.0 + abs(slope)):
            return intercept, slope
    return np.nan, np.nan
