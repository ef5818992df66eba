"""How each readmission method's performance changes with the size of the cohort."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from bayesprov.arguments import whole
from bayesprov.columns.values import several
from bayesprov.errors import DataError, DataWarning
from bayesprov.io.reading import Table
from bayesprov.readmission.model import Method, ReadmissionModel
from bayesprov.readmission.risk_measures import MEASURES
from bayesprov.readmission.stays import Missing, Stays
from bayesprov.readmission.working_correlation import Correlation
from bayesprov.results.estimates import check_ci_prob
from bayesprov.studies.method_comparison import Recipe
from bayesprov.studies.runner import Folder, Result, run_study
from bayesprov.studies.split import split_patients
from bayesprov.studies.stacking import stacked

_PAPER_SIZES = range(2000, 17_001, 1000)
_PER_PATIENTS = 1000
_FEWEST_POINTS = 5  # for a line's t posterior to have an SD


@dataclass(frozen=True, eq=False, repr=False)
class LearningCurves:
    """Performance by cohort size.

    Attributes
    ----------
    table
        A `value` for each number of `patients`, `replicate`, `method` and `measure`, with the
        observed `rate` as one more measure. Where there is none, `problem` says why.
    remaining
        The cohorts that a time limit left for the next call.
    """

    table: pd.DataFrame
    cohort: int  # the patients that the subsets were drawn from
    validation_share: float
    seed: int
    remaining: int

    def curves(self) -> pd.DataFrame:
        """Return the `mean`, `sd` and number of the `replicates` that have a value, by size."""
        groups = self.table.groupby(["method", "measure", "patients"], sort=False)["value"]
        return groups.agg(mean="mean", sd="std", replicates="count").reset_index()

    def trends(self, *, ci_prob: float = 0.95) -> pd.DataFrame:
        """Return the line through each curve: its `level` mid-range and `slope` per 1,000 patients.

        Larger cohorts weigh more, as their values vary less. Under a flat prior the posterior is
        Student's t. It holds for subsets of this cohort, and not for new cohorts.
        """
        lines = {
            (method, measure): self._line(values[method], ci_prob)
            for measure, values in self._by_measure().items()
            for method in values
        }
        return stacked(lines, "method", "measure")

    def differences(self, *, ci_prob: float = 0.95) -> pd.DataFrame:
        """Return the `first` method's line less the `second`'s, for each two methods.

        This is an analysis of covariance in which methods are paired on the same subsets.
        """
        lines = {
            (first, second, measure): self._line(values[first] - values[second], ci_prob)
            for measure, values in self._by_measure().items()
            for first, second in combinations(values.columns, 2)
        }
        if not lines:
            raise DataError("Differences need at least two methods.")
        return stacked(lines, "first", "second", "measure")

    def _by_measure(self) -> dict[object, pd.DataFrame]:
        methods = self.table["method"].unique()
        wide = self.table.pivot(
            index=["patients", "replicate"], columns=["measure", "method"], values="value"
        )
        return {measure: wide[measure][methods] for measure in self.table["measure"].unique()}

    def _line(self, values: pd.Series, ci_prob: float) -> pd.DataFrame:
        check_ci_prob(ci_prob)
        values = values.dropna()
        sizes = values.index.get_level_values("patients").to_numpy(float)
        line = pd.DataFrame({"term": ["level", "slope"], "points": len(values)})
        if len(values) < _FEWEST_POINTS or np.ptp(sizes) == 0:
            return line.reindex(columns=[*line, "mean", "sd", "lower", "upper"])
        middle = (self.table["patients"].min() + self.table["patients"].max()) / 2
        # Validation patients are drawn without replacement, which sets each value's variance.
        weights = 1 / (1 / (self.validation_share * sizes) - 1 / self.cohort)
        position = (sizes - middle) / _PER_PATIENTS
        fitted, covariance = np.polyfit(position, values, 1, w=np.sqrt(weights), cov=True)
        student = stats.t(len(values) - 2)
        mean, scale = fitted[::-1], np.sqrt(covariance.diagonal()[::-1])
        reach = scale * student.ppf((1 + ci_prob) / 2)
        sd = scale * student.std()
        return line.assign(mean=mean, sd=sd, lower=mean - reach, upper=mean + reach)

    def __repr__(self) -> str:
        table = self.table
        fits = table[table["measure"] == MEASURES[0]]
        lines = [
            f"Learning curves from {table['patients'].min():,} to {table['patients'].max():,} "
            f"patients: {len(fits):,} fits, seed {self.seed}"
        ]
        for method, failed in fits[fits["problem"] != ""].groupby("method", sort=False):
            lines.append(f"{method} has no result in {len(failed):,}: {failed['problem'].iloc[0]}")
        if self.remaining:
            lines.append(f"{self.remaining:,} cohorts remain. Call again to go on.")
        return "\n".join(lines)


def learning_curves(
    data: Table,
    formula: str,
    *,
    patient: str,
    order: str | None = None,
    sizes: Sequence[int] | None = None,
    replicates: int = 1,
    methods: Sequence[Method] = ("first", "all", "gee", "cwgee"),
    correlation: Correlation = "independence",
    select: bool = False,
    training: float = 0.6,
    event: object = None,
    no_event: object = None,
    missing: Missing = "error",
    seed: int | None = None,
    workers: int | None = None,
    folder: Folder = None,
    time_limit: float | None = None,
    progress: bool | None = None,
) -> LearningCurves:
    """Draw cohorts of each size from the patients, and compare the methods in each.

    Parameters
    ----------
    sizes
        Patients in a cohort, before it is split. By default 2,000 to 17,000 by 1,000, as far as
        the data reach.
    replicates
        Cohorts of each size.
    workers, folder, time_limit
        As for `simulation_study`, with a cohort in place of a data set.

    The other arguments are those of `compare_methods`.

    Examples
    --------
    >>> stays, _ = bp.simulate.discharges(300, covariates=[0.8], seed=1)
    >>> options = {"patient": "patient", "methods": "gee", "sizes": [200, 300], "seed": 1}
    >>> curves = bp.learning_curves(stays, "readmitted ~ x1", **options).curves()
    >>> curves.query("measure == 'auc'")["patients"].tolist()
    [200, 300]
    """
    roles = {"patient": patient, "order": order, "event": event, "no_event": no_event}
    recipe = Recipe(formula, several(methods), correlation, select, roles)
    recipe, frame = recipe.read(data, missing)
    # A fault in the whole cohort is an error or a warning now, and not a problem in every subset.
    cohort = len(ReadmissionModel(frame, formula, **recipe.options(frame, "all")).stays.ids)
    split_patients(frame, patient=patient, training=training)
    if sizes is None:
        sizes = [size for size in _PAPER_SIZES if size <= cohort]
    sizes = sorted(whole("sizes", size, 10) for size in sizes)
    if not sizes or sizes[-1] > cohort:
        raise DataError(f"There are {cohort:,} patients. Give `sizes` of at most that many.")
    run = run_study(
        _score_cohort,
        [{"patients": size} for size in sizes],
        shared={"frame": frame, "recipe": recipe, "training": training},
        replicates=replicates,
        seed=seed,
        workers=workers,
        folder=folder,
        time_limit=time_limit,
        progress=progress,
    )
    return LearningCurves(run.table, cohort, 1 - training, run.seed, run.remaining)


def _score_cohort(
    seed: int, frame: pd.DataFrame, recipe: Recipe, training: float, patients: int
) -> Result:
    patient = recipe.roles["patient"]
    stays = Stays.of(frame, patient, None)
    drawn = np.random.default_rng([seed, patients]).permutation(len(stays.ids)) < patients
    cohort = frame[drawn[stays.patient]]
    fitted, held_out = split_patients(cohort, patient=patient, training=training, seed=seed)
    tables, converged = [], []
    for method in recipe.methods:
        table = pd.DataFrame({"method": method, "measure": [*MEASURES, "rate"]})
        try:
            # Small subsets have thin categories as a matter of course.
            with warnings.catch_warnings(action="ignore", category=DataWarning):
                fit, _ = recipe.develop(fitted, method, seed=seed, progress=False, warn=False)
                converged.append(fit.converged)
                scored = fit.validation(held_out)
        except DataError as error:
            tables.append(table.assign(value=np.nan, converged=False, problem=str(error)))
        else:
            values = [*scored.measures(), scored.rate]
            tables.append(table.assign(value=values, converged=fit.converged, problem=""))
    return pd.concat(tables), converged
