"""Providers with correlated effects across strata of patients (O'Malley et al. 2022)."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal

import pandas as pd

from bayesprov.data.design import Link
from bayesprov.data.information import check_replication
from bayesprov.data.traits import Mundlak, column_totals, encode_providers
from bayesprov.errors import DataError
from bayesprov.models.mixed import MixedModel
from bayesprov.models.priors import Priors
from bayesprov.results.about import About
from bayesprov.results.provider.fit import ProviderFit


class ProviderModel(MixedModel[ProviderFit]):
    """A regression with a vector of correlated effects, one per stratum, at each nested level.

    For a patient in stratum ``s`` who sees doctor ``j`` of hospital ``i``, the linear predictor is
    ``intercept[s] + x @ coefficient + effect_hospital[i, s] + effect_doctor[j, s]``.

    Parameters
    ----------
    data
        A table, or the path of one: a row per patient, or per count with `trials`.
    formula
        The outcome and the covariates, as in ``"admitted ~ age + severity * sex"``.
    levels
        One to three id columns, outermost first. A label that recurs in another parent is
        another unit.
    strata
        The column of patient groups, conditions or years across which effects are correlated.
    link
        ``"identity"`` serves a continuous outcome and the linear probability model.
    trials
        The column of denominators, where the outcome counts events.
    expected
        A column of expected probabilities, which enters as an offset.
    fixed
        The outermost level, to give it fixed effects that sum to zero.
    traits
        Columns that describe providers, as in ``"log(volume) + teaching"``. They move the target
        that a provider is shrunk towards, but stay out of its expected rate.
    mundlak
        True, or some of the formula's columns and the strata's, to add the providers' means of them
        as traits. Coefficients then compare patients of the same provider.
    priors
        Changes to the default priors.
    higher_is_better
        Whether events are good. By default they are adverse.
    event
        The outcome's label that means an event, where that is not plain.
    missing
        ``"drop"`` leaves out rows with a missing value, and reports their count.
    suppressed_below
        The count under which the publisher hides events. Hidden counts are then censored.

    Examples
    --------
    >>> import bayesprov as bp
    >>> counts = bp.datasets.surgical()
    >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
    >>> model.fit(seed=1).effects().shape
    (12, 8)
    """

    _fit_class = ProviderFit

    def __init__(
        self,
        data: pd.DataFrame | str | PathLike[str],
        formula: str,
        *,
        levels: str | Sequence[str],
        strata: str | None = None,
        link: Link = "logit",
        trials: str | None = None,
        expected: str | None = None,
        fixed: str | Sequence[str] = (),
        traits: str | None = None,
        mundlak: Mundlak = False,
        priors: Priors | None = None,
        higher_is_better: bool = False,
        event: object = None,
        missing: Literal["error", "drop"] = "error",
        suppressed_below: int | None = None,
    ) -> None:
        levels, fixed = _names(levels), _names(fixed)
        if not levels:
            raise DataError("`levels` must name at least one id column, such as ['hospital'].")
        if fixed not in ((), levels[:1]):
            raise DataError(f"Only the outermost level, {levels[0]!r}, can be fixed, not {fixed}.")
        if not isinstance(higher_is_better, bool):
            raise DataError(f"`higher_is_better` must be True or False, not {higher_is_better!r}.")
        options: dict[str, Any] = {"strata": strata, "trials": trials, "expected": expected}
        options |= {"event": event, "missing": missing, "suppressed_below": suppressed_below}
        options |= {"traits": traits, "mundlak": mundlak}
        encoded = encode_providers(data, formula, levels=levels, fixed=fixed, link=link, **options)
        check_replication(encoded.design)
        about = About.of(
            "ProviderModel",
            formula,
            encoded,
            column_totals=tuple(column_totals(encoded.design)),
            higher_is_better=(higher_is_better,) * len(encoded.design.strata),
        )
        self._define(encoded, priors, about)


def _names(names: str | Sequence[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else () if names is None else tuple(names)
