"""Split discharges by patient into training and validation halves, and compare the halves."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import stats

from bayesprov.arguments import one_of, whole
from bayesprov.arrays import Booleans, Floats, Integers
from bayesprov.columns.values import column, missing_mask, numbers, several
from bayesprov.errors import DataError
from bayesprov.formula.expressions import Column
from bayesprov.formula.factors import learn_categories
from bayesprov.formula.terms import Factor
from bayesprov.io.reading import Table, as_frame
from bayesprov.messages import listed
from bayesprov.readmission.stays import Stays, complete_stays

_HALVES = ("training", "validation")


def split_patients(
    data: Table, *, patient: str, training: float = 0.6, seed: int | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the discharges of a random share of the patients, and those of the others.

    No patient is in both. A seed picks the same patients in whatever order the rows come.

    Examples
    --------
    >>> stays, _ = bp.simulate.discharges(300, covariates=1, seed=1)
    >>> [half["patient"].nunique() for half in bp.split_patients(stays, patient="patient")]
    [180, 120]
    """
    frame, _, _ = complete_stays(as_frame(data, ids=[patient]), [patient], "error")
    stays = Stays.of(frame, patient, None)
    patients = len(stays.ids)
    if not (isinstance(training, float) and 0.5 < training * patients < patients - 0.5):
        raise DataError(
            f"`training` must be a share, such as 0.6, that leaves some of the {patients:,} "
            f"patients on each side, not {training!r}."
        )
    rng = np.random.default_rng(None if seed is None else whole("seed", seed, 0))
    chosen = (rng.permutation(patients) < round(training * patients))[stays.patient]
    return frame[chosen], frame[~chosen]


def baseline_table(
    training: Table,
    validation: Table,
    variables: Sequence[str],
    *,
    patient: str,
    order: str | None = None,
    sample: Literal["all", "first"] = "all",
) -> pd.DataFrame:
    """Describe the two halves, with a row for each number and for each category.

    For each half there are the discharges with a value or in the category (`count`), the `mean` or
    share, and for numbers the `sd`, `median` and quartiles. `standardised_difference` is training
    less validation, in pooled SDs.

    `p_value` tests the variable against a random split of patients, so it allows for repeated
    stays. With one stay each it is the chi-squared test for categories and the t-test for numbers,
    in large samples. `p_ranks` is the same test on ranks, which is then Wilcoxon's.

    Examples
    --------
    >>> stays, _ = bp.simulate.discharges(300, covariates=2, seed=1)
    >>> halves = bp.split_patients(stays, patient="patient", seed=1)
    >>> bp.baseline_table(*halves, ["x1", "x2"], patient="patient")["variable"].tolist()
    ['x1', 'x2']
    """
    one_of("sample", sample, ("all", "first"))
    variables = several(variables)
    if not variables:
        raise DataError("Name at least one column in `variables`.")
    names = dict.fromkeys(name for name in (patient, order, *variables) if name is not None)
    halves = [as_frame(half, ids=[patient]) for half in (training, validation)]
    frame = pd.concat([pd.DataFrame({name: column(h, name) for name in names}) for h in halves])
    in_training = np.arange(len(frame)) < len(halves[0])
    complete_stays(frame, [patient, order], "error")
    ids = Stays.of(frame, patient, None)
    if len(both := np.intersect1d(ids.patient[in_training], ids.patient[~in_training])):
        raise DataError(
            f"{len(both):,} patients are in both halves: {listed(ids.ids[both])}. Split by "
            "patient, with bp.split_patients."
        )
    stays, rows = Stays.of(frame, patient, order), list[dict[str, Any]]()
    for name in variables:
        used = (stays.weights(sample) > 0) & ~missing_mask(frame[name])
        if in_training[used].all() or not in_training[used].any():
            raise DataError(f"Column {name!r} has no values in one of the halves. Leave it out.")
        rows += _describe(frame[name][used], in_training[used], stays.patient[used])
    figures = ("count", "mean", "sd", "median", "q1", "q3")
    columns = ["variable", "category", *(f"{half}_{f}" for half in _HALVES for f in figures)]
    return pd.DataFrame(rows, columns=[*columns, "standardised_difference", "p_value", "p_ranks"])


def _describe(
    cells: pd.Series, in_training: Booleans, patient: Integers
) -> Iterator[dict[str, Any]]:
    name = str(cells.name)
    if found := learn_categories(Factor(name, Column(name)), {name: cells}, {}, None):
        codes, labels = found
        columns = {str(label): (codes == at).astype(float) for at, label in enumerate(labels)}
        tests = {"p_value": _split_test(list(columns.values()), in_training, patient)}
    else:
        columns = {"": numbers(cells)}
        tests = {
            "p_value": _split_test([columns[""]], in_training, patient),
            "p_ranks": _split_test([stats.rankdata(columns[""])], in_training, patient),
        }
    for category, values in columns.items():
        row: dict[str, Any] = {"variable": name, "category": category, **tests}
        first, second = pd.Series(values[in_training]), pd.Series(values[~in_training])
        for half, own in zip(_HALVES, (first, second), strict=True):
            figures = {"count": int(own.sum()) if category else len(own), "mean": own.mean()}
            if not category:
                q1, median, q3 = own.quantile([0.25, 0.5, 0.75])
                figures |= {"sd": own.std(), "median": median, "q1": q1, "q3": q3}
            row |= {f"{half}_{figure}": value for figure, value in figures.items()}
        if pooled := np.sqrt((first.var() + second.var()) / 2):
            row["standardised_difference"] = (first.mean() - second.mean()) / pooled
        yield row


def _split_test(columns: list[Floats], in_training: Booleans, patient: Integers) -> float:
    """Compare the training patients' centred totals with their covariance over random splits."""
    if all(np.ptp(values) == 0 for values in columns):
        return np.nan
    _, patient = np.unique(patient, return_inverse=True)
    totals = np.column_stack([np.bincount(patient, values - values.mean()) for values in columns])
    chosen = np.bincount(patient, in_training) > 0
    covariance = totals.T @ totals * chosen.mean() * (~chosen).sum() / (len(chosen) - 1)
    excess = totals[chosen].sum(axis=0)
    solved, _, rank, _ = np.linalg.lstsq(covariance, excess, rcond=1e-10)
    return float(stats.chi2.sf(excess @ solved, rank))
