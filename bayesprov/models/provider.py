"""Providers with correlated effects across strata of patients (O'Malley et al. 2022)."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from bayesprov.data.encoding import encode_as
from bayesprov.data.information import check_replication
from bayesprov.data.roles import Roles
from bayesprov.data.traits import Mundlak, column_totals
from bayesprov.errors import DataError
from bayesprov.families.links import Link
from bayesprov.io.reading import Table
from bayesprov.messages import noting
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
        A table, or the path of one. A row holds a patient, a count or an estimate.
    formula
        The outcome and the covariates, as in ``"admitted ~ age + severity * sex"``.
    levels
        One to three id columns, outermost first. A label that recurs in another parent is
        another unit.
    crossed
        One more id column, whose units have one effect wherever they work.
    strata
        The column of patient groups or conditions across which effects are correlated.
    period
        The column of years, quarters or dates over which effects drift.
    link
        For a yes or no, ``"logit"`` (the default), ``"probit"`` or ``"identity"``. For a continuous
        outcome, ``"identity"``. For estimates, ``"identity"`` (the default), ``"log"`` or
        ``"logit"``.
    family
        ``"poisson"`` or ``"negative_binomial"``, where the outcome is a patient's count.
    trials
        The column of cases, where the outcome counts events among them.
    exposure
        The column of days or other exposure, where the outcome counts events in it.
    expected
        A column of expected probabilities, rates or values, which enters as an offset.
    expected_events
        A column of expected counts. Without `trials` or `exposure`, rates are ratios to it.
    se, interval
        Where the outcome is an estimate, the column of its standard error, or the two columns of
        its 95% limits. They are in the estimate's units.
    percent
        The columns that run from 0 to 100. A rounded percentage of `trials` stands for every count
        that rounds to it.
    shrunken
        True, or a list of strata, if the publisher has already shrunken the estimates. False says
        that they are raw. If nothing is said, estimates that look shrunken are refused.
    label
        The column of providers' names, or a dict of them by level. The latest name stands.
    attributes
        Columns to carry into the results, such as the state.
    noun
        The word for a provider in prose, or a dict of them by level.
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
    event, no_event
        The outcome's label that means an event, where that is not plain. If there are several
        other labels, `no_event` lists those that mean none, and the rest are missing.
    missing
        ``"drop"`` leaves out rows with a missing value, and notes whose they were.
    suppressed_below
        The count under which the publisher hides events. Hidden counts are then censored.
    totals
        Rows that are sums of providers or of strata are refused. ``"drop"`` leaves them out, and
        ``"keep"`` says that there are none.
    leading_zeros
        Ids such as 1 and 0001 in one column are refused. With ``"ignore"`` they are one provider,
        and with ``"keep"`` two.
    impossible
        ``"drop"`` leaves out rows that cannot be right, such as more deaths than cases.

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
        data: Table,
        formula: str,
        *,
        levels: str | Sequence[str],
        crossed: str | None = None,
        strata: str | None = None,
        period: str | None = None,
        link: Link | None = None,
        family: Literal["poisson", "negative_binomial"] | None = None,
        trials: str | None = None,
        exposure: str | None = None,
        expected: str | None = None,
        expected_events: str | None = None,
        se: str | None = None,
        interval: Sequence[str] | None = None,
        percent: str | Sequence[str] = (),
        shrunken: bool | Sequence[Any] | None = None,
        label: str | Mapping[str, str] | None = None,
        attributes: str | Sequence[str] = (),
        noun: str | Mapping[str, str] | None = None,
        fixed: str | Sequence[str] = (),
        traits: str | None = None,
        mundlak: Mundlak = False,
        priors: Priors | None = None,
        higher_is_better: bool = False,
        event: object = None,
        no_event: object = None,
        missing: Literal["error", "drop"] = "error",
        suppressed_below: int | None = None,
        totals: Literal["error", "drop", "keep"] = "error",
        leading_zeros: Literal["error", "ignore", "keep"] = "error",
        impossible: Literal["error", "drop"] = "error",
    ) -> None:
        roles = Roles.of(**Roles.among(locals()))
        if not roles.levels:
            raise DataError("`levels` must name at least one id column, such as ['hospital'].")
        if roles.fixed not in ((), roles.levels[:1]):
            raise DataError(
                f"Only the outermost level, {roles.levels[0]!r}, can be fixed, not {roles.fixed}."
            )
        if not isinstance(higher_is_better, bool):
            raise DataError(f"`higher_is_better` must be True or False, not {higher_is_better!r}.")
        encoded = encode_as(data, roles)
        with noting() as warned:
            check_replication(encoded.design)
        about = About.of(
            "ProviderModel",
            formula,
            encoded,
            notes=(*encoded.notes, *warned),
            column_totals=tuple(column_totals(encoded.design)),
            higher_is_better=(higher_is_better,) * len(encoded.design.strata),
        )
        self._define(encoded, priors, about)
