"""Informative cluster size: how a patient's number of discharges goes with readmission."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesprov.arrays import Floats, Integers
from bayesprov.errors import DataError
from bayesprov.io.reading import Table
from bayesprov.messages import warn
from bayesprov.readmission.fit import ReadmissionFit
from bayesprov.readmission.stays import QUESTIONS, Missing, read_discharges
from bayesprov.results.estimates import check_ci_prob, tabulate
from bayesprov.sampling.draws import Request
from bayesprov.threads import parts

_DRAWS = 2000
_FEWEST_IN_GROUP = 20  # patients; a bootstrap of fewer is too sure
_KINDS_AT_ONCE = 2000


@dataclass(frozen=True, eq=False, repr=False)
class ClusterSize:
    """Tables whose intervals come from a Bayesian bootstrap over patients.

    Attributes
    ----------
    rates
        The readmission rate for each `sample`: of all discharges, of first ones, and with each
        patient counting once. They differ when cluster size is informative.
    distribution
        The `patients`, and their `share`, with each number of `discharges`.
    correlations
        Pearson's, over patients, of the number of discharges or its log (`size`) `with` the
        patient's readmissions, readmission rate, and mean predicted risk under each fit.
    risk
        The readmission rate by patients' number of discharges, from `fewest` to `most`. Rare
        numbers are pooled into groups of at least 20 patients.
    """

    rates: pd.DataFrame
    distribution: pd.DataFrame
    correlations: pd.DataFrame
    risk: pd.DataFrame
    seed: int

    def __repr__(self) -> str:
        discharges, patients = self.risk[["discharges", "patients"]].sum()
        lines = [f"Readmission after {discharges:,} discharges of {patients:,} patients"]
        for row in self.rates.itertuples():
            lines.append(f"For {row.question}: {row.mean:.1%} ({row.lower:.1%} to {row.upper:.1%})")
        return "\n".join(lines)


def cluster_size(
    data: Table,
    *,
    outcome: str,
    patient: str,
    order: str,
    fits: ReadmissionFit | Mapping[str, ReadmissionFit] | None = None,
    event: object = None,
    no_event: object = None,
    missing: Missing = "error",
    seed: int | None = None,
    ci_prob: float = 0.95,
) -> ClusterSize:
    """Show how far the readmission rate depends on which discharges are counted.

    Parameters
    ----------
    outcome
        The column that says whether a discharge was followed by a readmission.
    fits
        A fit, or several by name, whose predicted risks to correlate with the number of discharges.

    The other arguments are those of `ReadmissionModel`.

    Examples
    --------
    >>> stays, _ = bp.simulate.discharges(300, covariates=1, seed=1)
    >>> columns = {"outcome": "readmitted", "patient": "patient", "order": "visit"}
    >>> bp.cluster_size(stays, seed=1, **columns).rates["question"].tolist()
    ['a typical discharge', 'a first stay', 'a typical patient']
    """
    check_ci_prob(ci_prob)
    seed = Request.of(seed, 1, None, None).seed
    fits = {fits.method: fits} if isinstance(fits, ReadmissionFit) else dict(fits or {})
    frame, readmitted, stays, _, notes, _ = read_discharges(
        data, outcome, (), missing, patient=patient, order=order, event=event, no_event=no_event
    )
    for note in notes:
        warn(note)
    sizes, events = stays.sizes, np.bincount(stays.patient, readmitted)
    if sizes.min() == sizes.max():
        raise DataError(f"Every patient has the same number of discharges, {sizes[0]}.")
    first = np.bincount(stays.patient, readmitted * stays.first)
    partners: dict[str, Floats] = {"readmissions": events, "readmission rate": events / sizes}
    for name, fit in fits.items():
        risks = fit.mean_risk(frame)
        partners[f"predicted risk, {name}"] = np.bincount(stays.patient, risks) / sizes

    rng = np.random.default_rng(seed)
    means = _bootstrap_means(np.column_stack([events, sizes, first, events / sizes]), rng)
    labels = pd.DataFrame({"sample": list(QUESTIONS), "question": list(QUESTIONS.values())})
    rates = tabulate(labels, np.column_stack([means[:, 0] / means[:, 1], means[:, 2:]]), ci_prob)
    numbers, patients = np.unique(sizes, return_counts=True)
    distribution = pd.DataFrame(
        {"discharges": numbers, "patients": patients, "share": patients / len(sizes)}
    )
    correlations = _correlations(sizes, partners, rng, ci_prob)
    return ClusterSize(rates, distribution, correlations, _risk(sizes, events, rng, ci_prob), seed)


def _bootstrap_means(values: Floats, rng: np.random.Generator) -> Floats:
    """Return draws of the columns' means. Identical rows' Dirichlet weights add up to one gamma."""
    kinds, counts = np.unique(values, axis=0, return_counts=True)
    totals, weight = np.zeros((_DRAWS, values.shape[1])), np.zeros((_DRAWS, 1))
    for part in parts(len(kinds), _KINDS_AT_ONCE):
        weights = rng.standard_gamma(counts[part], (_DRAWS, len(counts[part])))
        totals, weight = totals + weights @ kinds[part], weight + weights.sum(axis=1, keepdims=True)
    return totals / weight


def _correlations(
    sizes: Integers, partners: dict[str, Floats], rng: np.random.Generator, ci_prob: float
) -> pd.DataFrame:
    own = {"discharges": sizes, "log discharges": np.log(sizes)}
    values = np.column_stack([*own.values(), *partners.values()])
    # A constant has no correlation, though rounding would give it one.
    varies = np.ptp(values, axis=0) > 1e-12
    values -= values.mean(axis=0)
    left, right = (pair.ravel() for pair in np.mgrid[: len(own), len(own) : len(varies)])
    powers = np.hstack([values, values**2, values[:, left] * values[:, right]])
    moments = _bootstrap_means(powers, rng)
    means, squares, products = np.split(moments, [len(varies), 2 * len(varies)], axis=1)
    sds = np.sqrt(np.where(varies, squares - means**2, np.nan))
    draws = (products - means[:, left] * means[:, right]) / (sds[:, left] * sds[:, right])
    labels = pd.DataFrame([(a, b) for a in own for b in partners], columns=["size", "with"])
    return tabulate(labels, draws, ci_prob)


def _risk(
    sizes: Integers, events: Floats, rng: np.random.Generator, ci_prob: float
) -> pd.DataFrame:
    rows, draws, fewest = [], [], 1
    for most in np.unique(sizes):
        members, beyond = (sizes >= fewest) & (sizes <= most), np.count_nonzero(sizes > most)
        if beyond and min(members.sum(), beyond) < _FEWEST_IN_GROUP:
            continue
        own = np.column_stack([events[members], sizes[members]])
        rows.append((sizes[members].min(), most, members.sum(), *own.sum(axis=0).astype(int)[::-1]))
        draws.append(np.divide(*_bootstrap_means(own, rng).T))
        fewest = most + 1
    columns = ["fewest", "most", "patients", "discharges", "readmissions"]
    return tabulate(pd.DataFrame(rows, columns=columns), np.column_stack(draws), ci_prob)
