"""Correlated quality indicators, shrunken together (Shwartz et al. 2012)."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from bayesprov.arguments import whole
from bayesprov.columns.lookup import positions_of
from bayesprov.columns.values import several
from bayesprov.data.design import Design
from bayesprov.data.encoding import encode_as
from bayesprov.data.nesting import check_names
from bayesprov.data.roles import Roles
from bayesprov.errors import DataError
from bayesprov.families.links import Link
from bayesprov.io.reading import Table
from bayesprov.messages import counted
from bayesprov.models.mixed import MixedModel
from bayesprov.models.priors import Priors
from bayesprov.results.about import About
from bayesprov.results.composite.cell_counts import CellCounts
from bayesprov.results.composite.fit import OWN_NAMES, CompositeFit

type Direction = bool | Mapping[Any, bool] | Collection[Any]


class CompositeModel(MixedModel[CompositeFit]):
    """Quality indicators whose true values are correlated within a provider.

    On the scale of its link, provider ``j``'s `rate` on indicator ``k`` is ``intercept[k] +
    effect[j, k]``, plus any expected rate. The effects are multivariate normal. Each indicator's
    rows fill the columns of one kind: events among cases, events in an exposure, events against
    how many were expected, an estimate with its error, or an exact score.

    Parameters
    ----------
    data
        A table, or the path of one, with at most one row for each provider, indicator and period.
        A cell that is absent, blank or out of no cases is imputed from the other indicators.
    provider, indicator
        The columns of providers' ids and of the 1 to 60 indicators' names.
    events
        The column of counts. It needs `trials`, `exposure` or `expected_events`.
    trials, exposure
        The column of cases, and that of days or other exposure.
    expected, expected_events
        A column of rates, and one of counts, that are expected from each cell's case mix.
        Composites are then risk-standardised.
    estimate
        The column of estimates. Those with no `se` or `interval` are taken as exact.
    se, interval
        The column of standard errors, or the two columns of 95% limits, in the estimate's units.
    link
        The scale on which estimates are normal: ``"identity"`` (the default), ``"log"`` or
        ``"logit"``, or a dict of them by indicator.
    domain
        The column that groups the indicators. Domains count equally, and each has a score.
    traits
        Columns that describe providers, as in ``"log(beds) + teaching"``. They move the target
        that a provider is shrunk towards, with a slope for each indicator.
    min_indicators
        A provider that is measured on fewer of the indicators that have weight is not judged.
    higher_is_better
        Whether events are good: one answer for all, a dict by indicator, or the names of those
        whose events are good. By default, and for any that is not named, they are adverse.
    priors
        Changes to the default priors. ``Priors.shwartz()`` is the paper's.
    percent, shrunken, period, label, attributes, noun
        As in `ProviderModel`, whose strata are the indicators here.
    missing, suppressed_below, totals, leading_zeros, impossible
        What to do about rows that need a decision, as in `ProviderModel`.

    Examples
    --------
    >>> import bayesprov as bp
    >>> counts, _ = bp.simulate.indicators(40, 3, seed=1)
    >>> model = bp.CompositeModel(
    ...     counts, provider="facility", indicator="indicator", events="events", trials="eligible"
    ... )
    >>> len(model.fit(seed=1).rates())
    120
    """

    _fit_class = CompositeFit
    counts: CellCounts

    def __init__(
        self,
        data: Table,
        *,
        provider: str,
        indicator: str,
        events: str | None = None,
        trials: str | None = None,
        exposure: str | None = None,
        expected: str | None = None,
        expected_events: str | None = None,
        estimate: str | None = None,
        se: str | None = None,
        interval: Sequence[str] | None = None,
        link: Link | Mapping[Any, Link] | None = None,
        percent: str | Sequence[str] = (),
        shrunken: bool | Sequence[Any] | None = None,
        period: str | None = None,
        domain: str | None = None,
        traits: str | None = None,
        min_indicators: int = 3,
        label: str | None = None,
        attributes: str | Sequence[str] = (),
        noun: str | None = None,
        higher_is_better: Direction = False,
        priors: Priors | None = None,
        missing: Literal["error", "drop"] = "error",
        suppressed_below: int | None = None,
        totals: Literal["error", "drop", "keep"] = "error",
        leading_zeros: Literal["error", "ignore", "keep"] = "error",
        impossible: Literal["error", "drop"] = "error",
    ) -> None:
        roles = Roles.of_composite(provider, indicator, events, **Roles.among(locals()))
        check_names(roles, OWN_NAMES)
        min_indicators = whole("min_indicators", min_indicators, 1)
        encoded = encode_as(data, roles)
        design = encoded.design
        vars(self)["counts"] = CellCounts.of(design)
        about = About.of(
            "CompositeModel",
            _described(roles),
            encoded,
            notes=encoded.notes + _gaps(design),
            higher_is_better=_directions(higher_is_better, pd.Index(design.strata)),
            domains=encoded.domains,
            min_indicators=min_indicators,
        )
        self._define(encoded, priors, about)

    def _groups(self) -> dict[str, xr.DataTree]:
        return {"counts": self.counts.to_group(self.about.levels[0])}


def _described(roles: Roles) -> str:
    sizes = {"of": roles.trials, "in": roles.exposure, "against": roles.expected_events}
    held = [f"{roles.outcome} {word} {name}" for word, name in sizes.items() if name is not None]
    held += [] if roles.estimate is None else [roles.estimate]
    return f"{' or '.join(held)}, by {' and '.join(map(str, roles.keys))}"


def _gaps(design: Design) -> tuple[str, ...]:
    """Count the cells, providers and indicators that have no data."""
    (level,) = design.levels
    absent = level.size * int(np.prod(design.shape)) - len(design.trials)
    blank = int((np.bincount(level.unit, design.trials) == 0).sum())
    unmeasured = int((np.bincount(design.stratum, design.trials) == 0).sum())
    no_score = "with no published counts on any indicator: given no composite, rank or payment."
    no_weight = "with no cases anywhere: rates from the prior alone, and no weight in a composite."
    gaps = [
        (absent, "cell", "with no row: imputed from the model alone."),
        (blank, f"{level.name} id", no_score),
        (unmeasured, "indicator", no_weight),
    ]
    return tuple(f"{counted(count, noun)} {text}" for count, noun, text in gaps if count)


def _directions(stated: Direction, names: pd.Index) -> tuple[bool, ...]:
    if isinstance(stated, bool | np.bool_):
        return (bool(stated),) * len(names)
    if isinstance(stated, Mapping) or (isinstance(stated, pd.Series) and stated.dtype == bool):
        answers = dict(stated.items())
    else:
        answers = dict.fromkeys(several(stated), True)
    if not isinstance(stated, Collection) or not all(
        isinstance(answer, bool | np.bool_) and not isinstance(name, bool | np.bool_)
        for name, answer in answers.items()
    ):
        raise DataError(
            "`higher_is_better` must be True, False, a dict of those by indicator, or a list of "
            f"the indicators whose events are good, not {stated!r}."
        )
    good = np.zeros(len(names), bool)
    good[positions_of(list(answers), names, "indicator")] = list(answers.values())
    return tuple(good.tolist())
