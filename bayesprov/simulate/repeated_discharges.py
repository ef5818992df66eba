"""Patients' repeated discharges, with known truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesprov.arguments import finite, whole
from bayesprov.simulate.ingredients import coefficients_of, generator, numbered, require_room

_MOST_STAYS = 80


@dataclass(frozen=True, eq=False)
class DischargesTruth:
    """The parameters behind `discharges`. They are conditional on the patient, unlike a GEE's."""

    intercept: float
    coefficients: pd.Series
    sd: float
    effects: pd.Series  # by patient


def discharges(
    patients: int = 17_284,
    *,
    covariates: int | Sequence[float] = 46,
    intercept: float = -2.75,
    sd: float = 1.0,
    informative: bool = True,
    seed: int | None = None,
) -> tuple[pd.DataFrame, DischargesTruth]:
    """Simulate patients' repeated hospital discharges, for `ReadmissionModel`.

    Parameters
    ----------
    covariates
        The coefficients of ``x1``, ``x2`` and so on, or how many to draw, of which 60% are then 0.
        Each is standard normal, and correlated 0.64 between two stays of one patient.
    intercept, sd
        The log odds of readmission for an average patient, and their SD between patients.
    informative
        Whether the number of stays tells of the risk: a readmission is itself another stay, and
        frail patients return more often. Otherwise it is independent of everything.

    Returns
    -------
    table
        ``patient``, ``visit`` (from 1), the covariates and ``readmitted``, in shuffled order.
    truth

    Examples
    --------
    >>> table, truth = bp.simulate.discharges(100, covariates=[0.8], seed=1)
    >>> table.columns.tolist()
    ['patient', 'visit', 'x1', 'readmitted']
    """
    rng = generator(seed)
    slopes = coefficients_of(covariates, lambda n: rng.normal(0, 0.3, n) * (rng.random(n) < 0.4))
    require_room(3 * whole("patients", patients, 1) * (len(slopes) + 3))
    intercept, sd = finite("intercept", intercept, 1).item(), finite("sd", sd, 1, least=0).item()
    frailty, lasting = rng.standard_normal(patients), rng.normal(0, 0.8, (patients, len(slopes)))
    staying, stays = np.arange(patients), []
    for visit in range(1, _MOST_STAYS + 1):
        values = rng.normal(lasting[staying], 0.6)
        risk = intercept + values @ slopes.to_numpy() + sd * frailty[staying]
        readmitted = risk + rng.logistic(size=len(staying)) > 0
        stays.append((staying, np.full(len(staying), visit), values, readmitted))
        urge = rng.logistic(size=len(staying))
        if informative:
            urge += 0.8 * frailty[staying] + 0.45 * min(visit, 3) - 1.05
        staying = staying[(urge > 0) | (readmitted & informative)]
    order = rng.permutation(sum(len(stay[0]) for stay in stays))
    who, number, values, readmitted = (np.concatenate(p)[order] for p in zip(*stays, strict=True))
    ids = numbered("patient", patients)
    columns = {"patient": ids.take(who), "visit": number}
    columns |= dict(zip(slopes.index, values.T, strict=True))
    truth = DischargesTruth(intercept, slopes, sd, pd.Series(sd * frailty, ids))
    return pd.DataFrame(columns | {"readmitted": readmitted.astype(int)}), truth
