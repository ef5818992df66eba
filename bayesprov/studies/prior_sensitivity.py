"""Refit under other priors, and see how far the conclusions move."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesprov.errors import DataError
from bayesprov.models.mixed import MixedModel
from bayesprov.models.priors import LKJ, Priors, Wishart
from bayesprov.results.cards.flags import BETTER, WORSE
from bayesprov.results.composite.fit import CompositeFit
from bayesprov.results.provider.fit import ProviderFit
from bayesprov.studies.stacking import stacked

_FITTED = "as fitted"


@dataclass(frozen=True, eq=False)
class PriorSensitivity:
    """Each table starts with the column `prior`, whose first value is ``"as fitted"``.

    Attributes
    ----------
    correlations, variation
        The fit's tables of correlations and of SDs. `shift` is how far the mean has moved, and
        `shift_in_sds` is that over the posterior SD as fitted.
    flags
        How many providers are `better` and `worse`, how many flags `changed`, and how many of those
        changes are `firm`: borderline in neither fit, so not down to Monte Carlo error.
    changes
        The providers whose flag changed, `before` and `after`.
    """

    correlations: pd.DataFrame
    variation: pd.DataFrame
    flags: pd.DataFrame
    changes: pd.DataFrame

    def __repr__(self) -> str:
        tables = {"Correlations": self.correlations, "SDs": self.variation, "Flags": self.flags}
        return "\n\n".join(
            f"{name}\n{table.round(3).to_string(index=False, max_rows=40)}"
            for name, table in tables.items()
            if len(table)
        )


def prior_sensitivity(
    fit: ProviderFit | CompositeFit,
    priors: Mapping[str, Priors] | None = None,
    *,
    progress: bool | None = None,
    **flagging: Any,
) -> PriorSensitivity:
    """Refit a model under other priors, and compare its correlations, SDs and flags.

    Parameters
    ----------
    priors
        The priors to try, by name. By default one part changes at a time: SDs with a quarter of the
        default scale and with four times it, ``LKJ(2)``, and intercepts and coefficients with four
        times theirs.
    **flagging
        The options of `rates`, such as `level`, or for a composite those of `flags`.
    """
    if not isinstance(fit, ProviderFit | CompositeFit) or fit.model is None:
        raise DataError("Pass a fit of a ProviderModel or CompositeModel that still has its model.")
    priors = _usual_changes(fit.model) if priors is None else priors
    if not isinstance(priors, Mapping) or not priors or _FITTED in priors:
        raise DataError('`priors` must name each one to try, as in {"narrow": bp.Priors(sd=0.2)}.')
    # Every prior is checked before the first of the fits, which may be long.
    models = {name: fit.model.with_priors(stated) for name, stated in priors.items()}
    sampling = {"seed": fit.about.seed, "chains": fit.idata["population"].sizes["chain"]}
    tables = {_FITTED: _conclusions(fit, flagging)}
    for name, model in models.items():
        tables[name] = _conclusions(model.fit(progress=progress, **sampling), flagging)
    correlations, sds, flags = (
        {name: each[at] for name, each in tables.items()} for at in range(3)
    )
    changes = {name: _changes(flags[_FITTED], table) for name, table in flags.items()}
    counts = {name: _counts(flags[name], changes[name]) for name in flags}
    return PriorSensitivity(
        _shifts(correlations), _shifts(sds), stacked(counts, "prior"), stacked(changes, "prior")
    )


def _usual_changes(model: MixedModel[Any]) -> dict[str, Priors]:
    specification, own = model.specification, model.priors or Priors()
    if np.ptp(specification.scales.outcome_sd):
        raise DataError(
            "The indicators or strata have different units, so no one change of scale suits them "
            'all. Name the priors to try, as in {"LKJ(2)": bp.Priors(covariance=bp.LKJ(2))}.'
        )
    unit, changes = float(np.max(specification.scales.outcome_sd)), {}
    if specification.random_levels:
        # A Wishart prior sets the SDs too, so it gives way to the default.
        wishart = any(
            isinstance(level.covariance, Wishart) for level in specification.random_levels
        )
        separate = replace(own, covariance=None) if wishart else own
        changes["narrow SDs"] = replace(separate, sd=unit / 4)
        changes["wide SDs"] = replace(separate, sd=4 * unit)
        if len(specification.design.strata) > 1:
            changes["LKJ(2)"] = replace(own, covariance=LKJ(2))
    coefficient = 4 * unit if specification.coefficients else None
    return changes | {"wide regression": replace(own, intercept=10 * unit, coefficient=coefficient)}


def _conclusions(fit: ProviderFit | CompositeFit, flagging: dict[str, Any]) -> list[pd.DataFrame]:
    flags = fit.rates(**flagging) if isinstance(fit, ProviderFit) else fit.flags(**flagging)
    labels = [name for name in (*fit.about.levels, "stratum") if name in flags]
    sds = fit.variation().query("measure == 'sd'").drop(columns="measure")
    flags = flags[[*labels, "flag", "borderline"]].assign(converged=fit.converged)
    return [fit.correlations(), sds, flags]


def _shifts(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    fitted = tables[_FITTED]
    shifts = {
        name: table.assign(shift=table["mean"] - fitted["mean"]) for name, table in tables.items()
    }
    return stacked(
        {name: t.assign(shift_in_sds=t["shift"] / fitted["sd"]) for name, t in shifts.items()},
        "prior",
    )


def _changes(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    table = before.drop(columns=["flag", "borderline", "converged"])
    firm = ~(before["borderline"] | after["borderline"])
    table = table.assign(before=before["flag"], after=after["flag"], firm=firm)
    return table[table["before"] != table["after"]]


def _counts(flags: pd.DataFrame, changes: pd.DataFrame) -> pd.DataFrame:
    counts = {flag: (flags["flag"] == flag).sum() for flag in (BETTER, WORSE)}
    counts |= {"changed": len(changes), "firm": changes["firm"].sum()}
    return pd.DataFrame([counts | {"converged": flags["converged"].all()}])
