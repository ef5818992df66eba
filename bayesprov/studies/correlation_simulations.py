"""O'Malley's Simulations 1 to 4: how well each estimator recovers a known correlation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesprov import simulate
from bayesprov.arguments import numbers_within, one_of, whole
from bayesprov.errors import DataError
from bayesprov.families.catalogue import family_for
from bayesprov.models.provider import ProviderModel
from bayesprov.studies.runner import Folder, Result, Run, run_study
from bayesprov.studies.stratified import compare_fit

type Model = Literal["probit", "linear_probability", "continuous"]

SETTINGS = ["simulation", "hospitals", "doctors", "patients", "correlation"]

_CORRELATIONS = (-0.99, *(tenths / 10 for tenths in range(-9, 10)), 0.99)
_PUBLISHED = {
    1: [(1, 30, 30, 20, correlation) for correlation in _CORRELATIONS],
    2: [(2, 30, 30, patients, 0.95) for patients in (4, 10, 20, 50, 100)],
    3: [(3, 225, 4, 4, correlation) for correlation in _CORRELATIONS],
    4: [(4, 225, doctors, 4, 0.95) for doctors in (4, 10, 40, 100)],
}
# The link that makes the data, and the one that fits them.
_LINKS: dict[str, Any] = {
    "probit": ("probit", "probit"),
    "linear_probability": ("probit", "identity"),
    "continuous": ("identity", "identity"),
}
_CHAINS = 2  # the fewest that R-hat can compare; they still run until they converge


@dataclass(frozen=True, eq=False, repr=False)
class SimulationStudy(Run):
    """The estimates from every replicate, in `table`, and how well they did."""

    def __repr__(self) -> str:
        counts = self.table.groupby(SETTINGS)["replicate"].nunique()
        fewest, most = counts.min(), counts.max()
        replicates = f"{fewest:,}" if fewest == most else f"{fewest:,} to {most:,}"
        return (
            f"Simulation study of {len(counts):,} points, with {replicates} replicates each and "
            f"{self.remaining:,} left to run (seed {self.seed}).\n{self.unconverged:,} of "
            f"{self.fits:,} fits did not converge. They took {self.cpu_seconds:,.0f} CPU seconds."
        )

    def performance(self) -> pd.DataFrame:
        """Return each estimator's `bias`, `mse` and 95% interval `coverage`, by point and level.

        Each has its Monte Carlo standard error in a column ending in ``_error``. Replicates that
        did not converge count like the rest, because leaving them out would select on the data.
        """
        table = self.table
        error = table["estimate"] - table["correlation"]
        covered = table["correlation"].between(table["lower"], table["upper"]).where(error.notna())
        table = table.assign(bias=error, mse=error**2, coverage=covered.astype(float))
        groups = table.assign(unconverged=~table["converged"]).groupby(
            [*SETTINGS, "level", "estimator"], sort=False
        )
        columns = {"replicates": ("bias", "count"), "unconverged": ("unconverged", "sum")}
        for measure in ("bias", "mse", "coverage"):
            columns |= {measure: (measure, "mean"), f"{measure}_error": (measure, "sem")}
        summary = groups.agg(**columns, predicted=("predicted", "mean")).reset_index()
        # Agresti and Coull's standard error, which is not 0 when a few intervals all cover.
        count = summary["replicates"] + 4
        share = (summary["coverage"] * summary["replicates"] + 2) / count
        summary["coverage_error"] = np.sqrt(share * (1 - share) / count)
        return summary.assign(predicted_bias=summary.pop("predicted") - summary["correlation"])


def simulation_study(
    simulations: int | Sequence[int] | pd.DataFrame = (1, 2, 3, 4),
    *,
    model: Model = "probit",
    skewed: bool = False,
    replicates: int = 10,
    seed: int | None = 1,
    workers: int | None = None,
    folder: Folder = None,
    time_limit: float | None = None,
    progress: bool | None = None,
) -> SimulationStudy:
    """Estimate a known correlation jointly and by stratum, in many simulated data sets.

    Parameters
    ----------
    simulations
        The numbers of O'Malley's simulations, or a table of your own points with the columns
        ``hospitals``, ``doctors`` (in a hospital), ``patients`` (of a doctor, over both strata) and
        ``correlation``. Every variance is 1.
    model
        A probit or a linear model of a yes-or-no outcome, or a linear model of the latent one.
    skewed
        Whether the errors are a standardised chi-squared with 3 degrees of freedom.
    workers
        Processes, or -1 for one a core. Inside ``joblib.parallel_config(backend="dask")`` the
        cluster does the work. The numbers are the same.
    folder
        Where finished replicates are kept, so that the same call resumes or adds to them.
    time_limit
        Seconds after which no further data set is queued.

    Examples
    --------
    >>> import pandas as pd
    >>> point = pd.DataFrame({"hospitals": [8], "doctors": 5, "patients": 20, "correlation": 0.5})
    >>> study = bp.simulation_study(point, model="continuous", replicates=1)
    >>> study.performance()["estimator"].unique().tolist()
    ['joint', 'joint_median', 'stratified', 'unshrunken']
    """
    one_of("model", model, _LINKS)
    points = _points(simulations)
    has_residual_sd = family_for(_LINKS[model][1]).dispersion_name
    if has_residual_sd and any(point["patients"] < 3 for point in points):
        raise DataError(
            f"`patients` must be at least 3 for model={model!r}: with one patient in each stratum, "
            "a doctor's effects cannot be told from the residuals. Raise it, or use model='probit'."
        )
    run = run_study(
        _replicate,
        points,
        shared={"model": model, "skewed": bool(skewed)},
        replicates=replicates,
        seed=seed,
        workers=workers,
        folder=folder,
        time_limit=time_limit,
        progress=progress,
    )
    return SimulationStudy(**vars(run))


def _points(simulations: int | Sequence[int] | pd.DataFrame) -> list[dict[str, Any]]:
    rows: list[Any] = []
    if isinstance(simulations, pd.DataFrame):
        if absent := [name for name in SETTINGS[1:] if name not in simulations]:
            raise DataError(f"The table of points lacks the columns {absent}.")
        if unknown := [name for name in simulations if name not in SETTINGS]:
            raise DataError(f"A point has no setting {unknown}. The settings are {SETTINGS}.")
        numbers_within("correlation", simulations["correlation"], -1, 1)
        for point in simulations.to_dict("records"):
            least = {"hospitals": 4, "doctors": 2, "patients": 2}
            sizes = [whole(name, point[name], fewest) for name, fewest in least.items()]
            rows.append((point.get("simulation", 0), *sizes, float(point["correlation"])))
    else:
        for number in np.ravel(simulations).tolist():
            one_of("simulations", number, _PUBLISHED)
            rows += _PUBLISHED[number]
    return [dict(zip(SETTINGS, row, strict=True)) for row in rows]


def _replicate(seed: int, model: Model, skewed: bool, **point: Any) -> Result:
    data_link, link = _LINKS[model]
    levels = {"hospital": point["hospitals"], "doctor": point["doctors"]}
    truth = {"correlation": point["correlation"], "intercept": (0, 0.25), "link": data_link}
    visits, _ = simulate.visits(levels, point["patients"], skewed=skewed, seed=seed, **truth)
    joint = ProviderModel(visits, "outcome ~ x1", levels=list(levels), strata="stratum", link=link)
    fit = joint.fit(seed=seed, chains=_CHAINS, progress=False, warn=False)
    table, converged = compare_fit(fit, seed)
    rows = []
    for found in table.itertuples():
        median = np.median(fit.draws(f"correlation_{found.level}"))
        estimates = {
            "joint": (found.joint, found.lower, found.upper, np.nan),
            "joint_median": (median, found.lower, found.upper, np.nan),
            "stratified": (*_fisher(found.stratified, found.units), found.predicted_stratified),
            "unshrunken": (*_fisher(found.unshrunken, found.units), np.nan),
        }
        rows += [(found.level, name, *values) for name, values in estimates.items()]
    columns = ["level", "estimator", "estimate", "lower", "upper", "predicted"]
    return pd.DataFrame(rows, columns=columns), converged


def _fisher(correlation: float, units: int) -> tuple[float, float, float]:
    """Return a Pearson correlation with the 95% interval that is usually printed beside it."""
    centre, reach = np.arctanh(correlation), ndtri(0.975) / np.sqrt(units - 3)
    return correlation, np.tanh(centre - reach), np.tanh(centre + reach)
