"""Correlated quality indicators, shrunken together (Shwartz et al. 2012)."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from bayesprov.columns.lookup import positions_of
from bayesprov.data.encoding import encode_counts
from bayesprov.errors import DataError
from bayesprov.io.reading import Table
from bayesprov.messages import counted
from bayesprov.models.mixed import MixedModel
from bayesprov.models.priors import Priors
from bayesprov.results.about import About
from bayesprov.results.composite.cell_counts import CellCounts
from bayesprov.results.composite.cell_rates import rate_draws
from bayesprov.results.composite.fit import OWN_NAMES, CompositeFit

type Direction = bool | Mapping[Any, bool] | Collection[Any]


class CompositeModel(MixedModel[CompositeFit]):
    """Binomial counts whose logits are multivariate normal across a provider's indicators.

    The events of provider ``j`` on indicator ``k`` are binomial, with a `rate` whose logit is
    ``intercept[k] + effect[j, k]``, plus the logit of any expected rate.

    Parameters
    ----------
    data
        A table, or the path of one, with at most one row for each provider and indicator. A cell
        that is absent, blank or out of no cases is imputed from the provider's other indicators.
    provider, indicator
        The columns of providers' ids and of the 1 to 60 indicators' names.
    events, trials
        The columns of numerators and denominators.
    expected
        A column of rates expected from each cell's case mix. Composites are then risk-standardised.
    higher_is_better
        Whether events are good: one answer for all, a dict by indicator, or the names of those
        whose events are good. By default, and for any that is not named, they are adverse.
    priors
        Changes to the default priors. ``Priors.shwartz()`` is the paper's.
    missing
        ``"drop"`` leaves out rows that lack an id, an indicator or an expected rate.
    suppressed_below
        The count under which the publisher hides events. Hidden counts are then censored.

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
        events: str,
        trials: str,
        expected: str | None = None,
        higher_is_better: Direction = False,
        priors: Priors | None = None,
        missing: Literal["error", "drop"] = "error",
        suppressed_below: int | None = None,
    ) -> None:
        if isinstance(provider, str) and provider in OWN_NAMES:
            raise DataError(
                f"The results use the name {provider!r} for something else. Rename the column of "
                'ids, for example to "provider".'
            )
        options: dict[str, Any] = {"provider": provider, "indicator": indicator, "events": events}
        options |= {"trials": trials, "expected": expected, "missing": missing}
        options |= {"suppressed_below": suppressed_below}
        encoded = encode_counts(data, **options)
        design = encoded.design
        vars(self)["counts"] = CellCounts.of(design)
        encoded = replace(encoded, notes=encoded.notes + self._gaps(len(design.trials), provider))
        about = About.of(
            "CompositeModel",
            f"{events} of {trials}, by {provider} and {indicator}",
            encoded,
            higher_is_better=_directions(higher_is_better, pd.Index(design.strata)),
        )
        self._define(encoded, priors, about)

    def _gaps(self, rows: int, provider: str) -> tuple[str, ...]:
        notes, trials = [], self.counts.trials
        if absent := trials.size - rows:
            notes.append(f"{counted(absent, 'cell')} with no row: imputed from the model alone.")
        if blank := int((~trials.any(axis=1)).sum()):
            notes.append(
                f"{counted(blank, f'{provider} id')} with no cases on any indicator: given no "
                "composite, rank or payment."
            )
        if unmeasured := int((~trials.any(axis=0)).sum()):
            notes.append(
                f"{counted(unmeasured, 'indicator')} with no cases anywhere: rates from the prior "
                "alone, and no weight in a composite."
            )
        return tuple(notes)

    def _derived(self, draws: dict[str, Any]) -> dict[str, Any]:
        effect = draws[f"effect_{self.about.levels[0]}"]
        return {"rate": rate_draws(draws["intercept"], effect, self.counts.offset)}

    def _groups(self) -> dict[str, xr.DataTree]:
        return {"counts": self.counts.to_group(self.about.levels[0])}


def _directions(stated: Direction, names: pd.Index) -> tuple[bool, ...]:
    if isinstance(stated, bool | np.bool_):
        return (bool(stated),) * len(names)
    answers: Any = stated
    if isinstance(stated, str):
        answers = {stated: True}
    elif isinstance(stated, Mapping) or (isinstance(stated, pd.Series) and stated.dtype == bool):
        answers = dict(stated.items())
    elif isinstance(stated, Collection):
        answers = dict.fromkeys(stated, True)
    if not isinstance(answers, dict) or not all(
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
