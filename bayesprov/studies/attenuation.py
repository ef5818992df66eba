"""How far sampling error pulls a stratified correlation towards zero, for planning a study."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesprov.arguments import finite, numbers_within, one_of
from bayesprov.arrays import Floats
from bayesprov.errors import DataError
from bayesprov.families.catalogue import family_for
from bayesprov.families.family import Family
from bayesprov.families.links import Link
from bayesprov.studies.binary_moments import binary_correlation, mean_information

_MOST_PATIENTS = 10**9


@dataclass(frozen=True, eq=False)
class Doctors:
    """The doctors within each hospital, for a correlation at the hospital level.

    Parameters
    ----------
    count
        Doctors in a hospital: one number, or one for each row of `patients`.
    sd
        The SD of their effects: one, or one for each stratum.
    correlation
        Of their effects between the strata.
    """

    count: ArrayLike
    sd: ArrayLike
    correlation: float


def stratified_correlation(
    correlation: float,
    sd: ArrayLike,
    patients: ArrayLike,
    *,
    residual_sd: ArrayLike | None = None,
    link: Link = "identity",
    rate: ArrayLike | None = None,
    doctors: Doctors | None = None,
    shrunken: bool = True,
) -> float:
    """Return the correlation that stratified estimation finds, over very many providers.

    For equal sizes and a continuous outcome this is Equation 5 of O'Malley et al. (2022):
    ``correlation * sqrt(reliability_1 * reliability_2)``, where a stratum's reliability is
    ``sd**2 / (sd**2 + residual_sd**2 / patients)``.

    Parameters
    ----------
    correlation
        The true correlation of a provider's effects in two strata.
    sd
        The SD of the effects on the link's scale: one, or one for each stratum.
    patients
        A provider's patients in each stratum: one number, one for each stratum, or a table of
        providers by the two strata. Providers with none in a stratum are left out.
    residual_sd
        The SD between patients of a continuous outcome. It is 1 by default.
    link, rate
        For a yes-or-no outcome, ``"logit"`` or ``"probit"`` and the overall rate of events: one, or
        one for each stratum. Sizes are rounded. With `doctors` the result is approximate: one
        over a patient's mean information stands for the residual variance.
    doctors
        Makes the provider a hospital, and `patients` the count for each of its doctors. The mean of
        the doctors' effects is then an error that is correlated between the strata.
    shrunken
        Whether the estimates are shrunk. For equal sizes it changes little or nothing.

    Examples
    --------
    >>> round(bp.stratified_correlation(0.95, sd=1, patients=2), 3)
    0.633
    >>> setting = {"patients": (42, 28), "link": "probit", "rate": 0.3}
    >>> round(bp.stratified_correlation(0.98, sd=0.18, **setting), 2)
    0.38
    """
    one_of("link", link, ("identity", "logit", "probit"))
    family = family_for(link)
    sds, sizes = _positive_pair("sd", sd), _sizes(patients)
    count, doctor_sd, doctor_covariance = _doctor_terms(doctors, len(sizes))
    correlation, rates = _correlation("correlation", correlation), _rates(family, rate, residual_sd)
    sizes, count = np.broadcast_arrays(sizes, count[:, None])
    in_both = (sizes > 0).all(axis=1)
    sizes, count = sizes[in_both], count[in_both]
    if rates is None:
        residual_sd = 1 if residual_sd is None else residual_sd
        patient_variance = finite("residual_sd", residual_sd, 2, least=0) ** 2
    elif doctors is None:
        return binary_correlation(correlation, sds, sizes, family, rates, shrunken)
    else:
        strata = zip(rates, np.hypot(sds, doctor_sd), strict=True)
        patient_variance = 1 / np.array([mean_information(family, *stratum) for stratum in strata])

    variance = sds**2 + (doctor_sd**2 + patient_variance / sizes) / count
    covariance = correlation * sds.prod() + doctor_covariance / count[:, 0]
    weight = sds**2 / variance if shrunken else np.ones_like(variance)
    spread = np.sqrt((weight**2 * variance).mean(axis=0).prod())
    return float((weight.prod(axis=1) * covariance).mean() / spread)


def patients_needed(correlation: float, sd: ArrayLike, within: float, **setting: Any) -> int:
    """Return the fewest patients per stratum from which on attenuation stays `within` an amount.

    Parameters
    ----------
    correlation, sd, setting
        As for `stratified_correlation`. With `doctors`, the answer is for each doctor.
    within
        The largest acceptable distance between the stratified and the true correlation.

    Raises
    ------
    DataError
        If no number is enough, as when a hospital's few doctors differ between the strata.

    Examples
    --------
    >>> bp.patients_needed(0.95, sd=1, within=0.1)
    9
    """
    within = finite("within", within, 1, least=0).item()

    def too_far(patients: int) -> bool:
        found = stratified_correlation(correlation, sd, patients, **setting)
        return abs(found - correlation) > within + 1e-12

    if too_far(_MOST_PATIENTS):
        limit = stratified_correlation(correlation, sd, _MOST_PATIENTS, **setting)
        raise DataError(
            f"No number of patients is enough: the stratified correlation tends to {limit:.3g}. "
            "Raise `within` or the number of doctors, or use the joint model."
        )
    # The correlation grows steadily to its limit, so all counts above an adequate one are adequate.
    too_few, enough = 0, 1
    while too_far(enough):
        too_few, enough = enough, min(4 * enough, _MOST_PATIENTS)
    return bisect_left(range(enough), True, lo=too_few + 1, key=lambda count: not too_far(count))


def _positive_pair(name: str, value: ArrayLike) -> Floats:
    pair = finite(name, value, 2, least=0)
    if not pair.all():
        raise DataError(f"`{name}` must be above 0, not {value!r}.")
    return pair


def _correlation(name: str, value: float) -> float:
    return numbers_within(name, finite(name, value, 1), -1, 1).item()


def _sizes(patients: ArrayLike) -> Floats:
    sizes = numbers_within("patients", patients, least=0)
    if sizes.ndim > 2 or sizes.shape[-1:] not in ((), (2,)):
        raise DataError(
            f"`patients` has shape {sizes.shape}. Give one number, one for each of two strata, "
            "or a table with a row for each provider and two columns."
        )
    sizes = np.atleast_2d(sizes * np.ones(2))
    if not (sizes > 0).all(axis=1).any():
        raise DataError("No provider has `patients` in both strata, so there is no correlation.")
    return sizes


def _doctor_terms(doctors: Doctors | None, providers: int) -> tuple[Floats, Floats, float]:
    if doctors is None:
        return np.ones(1), np.zeros(2), 0.0
    if not isinstance(doctors, Doctors):
        raise DataError(f"`doctors` must be a bp.Doctors(count, sd, correlation), not {doctors!r}.")
    hospitals = providers if providers > 1 else max(np.size(doctors.count), 1)
    sd = finite("Doctors.sd", doctors.sd, 2, least=0)
    covariance = _correlation("Doctors.correlation", doctors.correlation) * float(sd.prod())
    return finite("Doctors.count", doctors.count, hospitals, least=1), sd, covariance


def _rates(family: Family, rate: ArrayLike | None, residual_sd: ArrayLike | None) -> Floats | None:
    if not family.is_share:
        if rate is not None:
            raise DataError("`rate` is for a yes-or-no outcome. Give `link='logit'` or 'probit'.")
        return None
    if rate is None or residual_sd is not None:
        raise DataError(f"The {family.link} link takes the `rate` of events, and no `residual_sd`.")
    return numbers_within("rate", finite("rate", rate, 2), 1e-6, 1 - 1e-6)
