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
from bayesprov.studies.runner import chains_of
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

    Examples
    --------
    >>> counts = bp.datasets.surgical()
    >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
    >>> found = bp.prior_sensitivity(model.fit(seed=1), {"narrow": bp.Priors(sd=0.25)})
    >>> bool(found.variation.set_index("prior").loc["narrow", "shift"] < 0)
    True
    """
    if not isinstance(fit, ProviderFit | CompositeFit) or fit.model is None:
        raise DataError("Pass a fit of a ProviderModel or CompositeModel that still has its model.")
    priors = _usual_changes(fit.model) if priors is None else priors
    if not isinstance(priors, Mapping) or not priors or _FITTED in priors:
        raise DataError('`priors` must name each one to try, as in {"narrow": bp.Priors(sd=0.2)}.')
    # Every prior is checked before the first of the fits, which may be long.
    models = {name: fit.model.with_priors(stated) for name, stated in priors.items()}
    fitted = _conclusions(fit, flagging)
    moves = {_FITTED: _moves(fitted, fitted, fit.converged)}
    for name, model in models.items():
        refit = model.fit(seed=fit.about.seed, chains=chains_of(fit), progress=progress)
        if fit.period_position is not None:
            refit = refit.at(fit.periods[fit.period_position])
        moves[name] = _moves(fitted, _conclusions(refit, flagging), refit.converged)
    by_table = zip(*moves.values(), strict=True)
    return PriorSensitivity(
        *(stacked(dict(zip(moves, tables, strict=True)), "prior") for tables in by_table)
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
    labels = [name for name in ("period", *fit.about.levels, "stratum") if name in flags]
    sds = fit.variation().query("measure == 'sd'").drop(columns="measure")
    return [fit.correlations(), sds, flags[[*labels, "flag", "borderline"]]]


def _moves(
    fitted: list[pd.DataFrame], found: list[pd.DataFrame], converged: bool
) -> list[pd.DataFrame]:
    """Return one prior's part of each table of `PriorSensitivity`, from two `_conclusions`."""
    shifted = []
    for old, new in zip(fitted[:2], found[:2], strict=True):
        shift = new["mean"] - old["mean"]
        shifted.append(new.assign(shift=shift, shift_in_sds=shift / old["sd"]))
    before, after = fitted[2], found[2]
    firm = ~(before["borderline"] | after["borderline"])
    changes = before.drop(columns=["flag", "borderline"])
    changes = changes.assign(before=before["flag"], after=after["flag"], firm=firm)
    changes = changes[changes["before"] != changes["after"]]
    counts = {flag: (after["flag"] == flag).sum() for flag in (BETTER, WORSE)}
    counts |= {"changed": len(changes), "firm": changes["firm"].sum(), "converged": converged}
    return [*shifted, pd.DataFrame([counts]), changes]
