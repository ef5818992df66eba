"""Set the joint model beside the usual practice of fitting each stratum alone."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.arguments import numbers_within, one_of, whole
from bayesprov.arrays import Floats
from bayesprov.errors import DataError
from bayesprov.models.mixed import MixedModel
from bayesprov.results.estimates import check_ci_prob
from bayesprov.results.mixed_fit import MixedFit
from bayesprov.studies.runner import Result, run_study
from bayesprov.studies.stratum_estimates import fit_each_stratum, predict_stratified
from bayesprov.studies.subsets import busiest

type ModelOrFit = MixedModel[Any] | MixedFit

FEWEST_UNITS = 3  # any two points lie on a line


def compare_stratified(
    model: ModelOrFit,
    *,
    top: Sequence[float] | None = None,
    ci_prob: float = 0.95,
    seed: int | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Compare the joint correlation of providers' effects with what stratified estimation finds.

    Parameters
    ----------
    model
        A model with two or more strata, or its fit, which saves fitting it again. The strata
        then get as many chains as it has.
    top
        Shares of the innermost providers to keep, by volume, such as ``(1, 0.5, 0.1, 0.05)``. All
        models are fitted again for each share, and the table gains a column ``top``.
    workers
        Processes over which to spread the shares.

    Returns
    -------
    pandas.DataFrame
        A row for each random `level` and pair of strata, `first` and `second`:

        - `units`: the providers with cases in both. With fewer than three, only `joint` is given.
        - `joint`, `lower`, `upper`, `mostly_prior`: the joint model's posterior mean and interval.
        - `stratified`: the Pearson correlation of the effects from one model for each stratum.
        - `unshrunken`: the same without shrinkage, which shows sampling error alone.
        - `predicted_stratified`: what the joint fit implies for `stratified` at these sizes.
        - `converged`: whether the three fits behind the row did.

    Examples
    --------
    >>> visits, _ = bp.simulate.visits({"doctor": 300}, patients=20, sd=0.5, seed=1)
    >>> model = bp.ProviderModel(visits, "outcome ~ x1", levels="doctor", strata="stratum")
    >>> table = bp.compare_stratified(model, seed=1)
    >>> bool(table["joint"].item() > table["stratified"].item() + 0.2)
    True
    """
    check_ci_prob(ci_prob)
    _model_of(model)
    shares = numbers_within("top", 1 if top is None else top, 0, 1).ravel()
    if not shares.all():
        raise DataError("`top` must hold shares above 0, such as (1, 0.5, 0.1, 0.05).")
    points = [{"top": share} for share in shares.tolist()]
    shared = {"source": model, "ci_prob": ci_prob}
    run = run_study(_compare, points, shared=shared, seed=seed, workers=workers, progress=progress)
    return run.table.drop(columns=["replicate", "top"] if top is None else "replicate")


def stratified_effects(
    model: ModelOrFit,
    level: str | None = None,
    *,
    seed: int | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Return each provider's effect in each stratum, estimated jointly and stratum by stratum.

    Parameters
    ----------
    model
        A model with two or more strata, or its fit, which saves fitting it again. The strata
        then get as many chains as it has.
    level
        By default the innermost.

    Returns
    -------
    pandas.DataFrame
        The ids, `stratum`, `cases`, the posterior means `joint` and `stratified`, and `unshrunken`
        (score over information), all on the link's scale. Without cases there is only `joint`.

    Examples
    --------
    >>> visits, _ = bp.simulate.visits({"doctor": 30}, patients=20, link="identity", seed=1)
    >>> roles = {"levels": "doctor", "strata": "stratum", "link": "identity"}
    >>> bp.stratified_effects(bp.ProviderModel(visits, "outcome ~ 1", **roles), seed=1).shape
    (60, 6)
    """
    joint = _model_of(model)
    one_of("level", level := level or joint.about.levels[-1], joint.about.levels)
    fit = model if isinstance(model, MixedFit) else joint.fit(seed=seed, progress=progress)
    seed = fit.about.seed if seed is None else whole("seed", seed, 0)
    alone = fit_each_stratum(fit, seed or 0, progress=progress)
    table = fit.cells(level).drop(columns="events")
    table["joint"] = fit.draws(f"effect_{level}").mean(axis=0, dtype=float).ravel()
    table["stratified"] = alone.shrunken[level].ravel()
    return table.assign(unshrunken=alone.unshrunken[level].ravel())


def _model_of(source: ModelOrFit) -> MixedModel[Any]:
    model = source.model if isinstance(source, MixedFit) else source
    if model is None and source is not None:
        raise DataError(
            "A fit read from a file holds no rows. Build the model again and pass that."
        )
    if not isinstance(model, MixedModel):
        raise DataError(f"Pass a bp.ProviderModel or its fit, not a {type(source).__name__}.")
    if model.about.strata < 2 or not model.about.random_levels:
        raise DataError("There is no correlation to compare. It takes `strata` and a random level.")
    design = model.encoded.design
    refused = {
        "a crossed level": any(level.crossed for level in design.levels),
        "period=": bool(design.periods),
        "a composite's traits": any(level.traits is not None for level in design.levels),
        "scores that have no error": any(family.is_exact for family in design.families),
    }
    if found := [what for what, present in refused.items() if present]:
        raise DataError(
            f"The comparison with stratified estimation does not cover {' or '.join(found)}. "
            "Build the model without that, or read the joint estimate from fit.correlations()."
        )
    return model


def _compare(seed: int, source: ModelOrFit, top: float, ci_prob: float) -> Result:
    model = busiest(_model_of(source), top)
    if isinstance(source, MixedFit) and source.model is model:
        return compare_fit(source, seed, ci_prob)
    return compare_fit(model.fit(seed=seed, progress=False, warn=False), seed, ci_prob)


def compare_fit(fit: MixedFit, seed: int, ci_prob: float = 0.95) -> Result:
    """Fit the strata of a joint fit's model, and return the comparison."""
    alone = fit_each_stratum(fit, seed, progress=False, warn=False)
    predicted, rows = predict_stratified(fit), []
    for level in fit.about.random_levels:
        for pair in combinations(range(fit.about.strata), 2):
            shrunken, raw = alone.shrunken[level][:, pair], alone.unshrunken[level][:, pair]
            units = int(np.isfinite(shrunken).all(axis=1).sum())
            theory = predicted[level][pair] if units >= FEWEST_UNITS else np.nan
            converged = fit.converged and all(alone.converged.get(each, True) for each in pair)
            rows.append((units, pearson(shrunken), pearson(raw), theory, converged))
    columns = ["units", "stratified", "unshrunken", "predicted_stratified", "converged"]
    joint = fit.correlations(ci_prob=ci_prob).rename(columns={"mean": "joint"})
    table = pd.concat([joint, pd.DataFrame(rows, columns=columns)], axis=1)
    first = ["level", "first", "second", "units", "joint", "lower", "upper"]
    table = table[[*first, *columns[1:-1], "mostly_prior", "converged"]]
    return table, [fit.converged, *alone.converged.values()]


def pearson(pairs: Floats) -> float:
    """Correlate two columns over the rows that have both, if enough do and they vary."""
    pairs = pairs[np.isfinite(pairs).all(axis=1)]
    if len(pairs) < FEWEST_UNITS or not np.ptp(pairs, axis=0).all():
        return np.nan
    return float(np.corrcoef(*pairs.T).item(1))
