"""Risk under a random intercept, integrated over what a patient's earlier stays say of it."""

import numpy as np

from bayesprov.arrays import Floats, Integers
from bayesprov.compiling.elementary import decay
from bayesprov.compiling.kernel import kernel

_REACH = 5.5  # prior SDs, beyond which a new patient's effect has no weight to speak of
_FARTHEST_SHIFT = 12.0  # prior SDs by which earlier stays can move it
_SUREST = 300.0  # log odds whose exponentials can still be multiplied


def integrated_risk(predictor: Floats, sd: Floats, outcome: Floats, starts: Integers) -> Floats:
    """Return each stay's risk, given the outcomes before it and never its own or later ones.

    Parameters
    ----------
    predictor
        Stays by draws, without the patient's effect. Each patient's stays are together, in order.
    sd
        The effects' SD in each draw.
    outcome
        By stay, and NaN where unknown.
    starts
        Each patient's first stay, and then the number of stays.
    """
    odds_against = np.exp(-np.clip(predictor, -_SUREST, _SUREST))
    risk, earlier, widest = np.empty_like(odds_against), np.diff(starts) - 1, float(sd.max())
    # The trapezoid rule's error falls geometrically once its step is under the posterior SD,
    # which is at least this, and under the logistic curve's own width.
    steps = 1 / np.sqrt(1 + widest**2 * (earlier / 4 + 0.5))
    sides = np.ceil((_REACH + np.minimum(widest * earlier, _FARTHEST_SHIFT)) / steps).astype(int)
    belief, factor = np.empty((2, 2 * sides.max() + 1, len(sd)))
    _integrate(
        odds_against, sd, outcome, starts, steps, sides, belief, factor, np.empty(len(sd)), risk
    )
    return risk


@kernel
def _integrate(
    odds_against: Floats,
    sd: Floats,
    outcome: Floats,
    starts: Integers,
    steps: Floats,
    sides: Integers,
    belief: Floats,
    factor: Floats,
    total: Floats,
    risk: Floats,
) -> None:
    """Carry each patient's weights on a grid of effects forward, by Bayes's rule at each stay."""
    draws = len(sd)
    for patient in range(len(steps)):
        nodes, prior_total = 2 * sides[patient] + 1, 0.0
        before = max(patient - 1, 0)
        laid = patient > 0 and steps[patient] == steps[before] and sides[patient] == sides[before]
        for node in range(nodes):
            z = (node - sides[patient]) * steps[patient]
            density = decay(0.5 * z * z)
            prior_total += density
            for draw in range(draws):
                belief[node, draw] = density
            for draw in range(0 if laid else draws):
                small = decay(min(abs(z) * sd[draw], _SUREST))
                factor[node, draw] = small if z > 0.0 else 1.0 / small
        for draw in range(draws):
            total[draw] = prior_total
        for stay in range(starts[patient], starts[patient + 1]):
            event, none = outcome[stay] == 1.0, outcome[stay] == 0.0
            for draw in range(draws):
                total[draw], risk[stay, draw] = 1.0 / total[draw], 0.0
            for node in range(nodes):
                for draw in range(draws):
                    weight = belief[node, draw] * total[draw]
                    against = odds_against[stay, draw] * factor[node, draw]
                    with_event = weight / (1.0 + against)
                    risk[stay, draw] += with_event
                    weight = with_event * against if none else weight
                    belief[node, draw] = with_event if event else weight
            for draw in range(draws):
                total[draw] = 0.0
            for node in range(nodes):
                for draw in range(draws):
                    total[draw] += belief[node, draw]
