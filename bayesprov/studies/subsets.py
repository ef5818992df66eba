"""The same model for part of its rows: one stratum alone, or the busiest providers."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesprov.arrays import Booleans, Integers
from bayesprov.data.design import Design
from bayesprov.errors import DataError
from bayesprov.models.mixed import MixedModel
from bayesprov.models.priors import Priors, Wishart
from bayesprov.results.mixed_fit import MixedFit


class _PartModel(MixedModel[MixedFit]):
    _fit_class = MixedFit

    def __init__(self, whole: MixedModel[Any], design: Design, priors: Priors | None) -> None:
        about = replace(whole.about.with_design(design), notes=())
        self._define(replace(whole.encoded, design=design), priors, about)


def busiest(model: MixedModel[Any], share: float) -> MixedModel[Any]:
    """Keep that share of the innermost units, by their cases in all strata. Ties all stay."""
    design = model.encoded.design
    if share < 1 and (design.error.any() or len({each.size for each in design.families}) > 1):
        raise DataError(
            "`top` ranks providers by volume, which estimates and mixed kinds of indicator do not "
            "give. Leave it out, or select the providers before you build the model."
        )
    unit = design.levels[-1].unit
    volume = np.bincount(unit, design.trials)
    least = np.sort(volume)[-max(int(np.ceil(share * len(volume) - 1e-9)), 1)]
    keep = volume[unit] >= least
    return model if keep.all() else _PartModel(model, _rows(design, keep)[0], model.priors)


def stratum_alone(model: MixedModel[Any], stratum: int) -> tuple[MixedModel[Any], list[Integers]]:
    """Return one stratum's model, and by level where its units stand in the whole model."""
    design = model.encoded.design
    part, positions = _rows(design, design.stratum == stratum)
    part = replace(
        part,
        stratum=np.zeros_like(part.stratum),
        strata=(design.strata[stratum],),
        families=(design.families[stratum],),
    )
    # A variance's margin under an inverse Wishart is one too. The other priors keep their SDs.
    margins: dict[str, Any] = {
        level.name: Wishart(prior.df - len(design.strata) + 1, np.diag(prior.R)[stratum])
        for level in model.specification.random_levels
        if isinstance(prior := level.covariance, Wishart) and prior.df is not None
    }
    priors = replace(model.priors or Priors(), covariance=margins or None)
    try:
        return _PartModel(model, part, priors), positions
    except DataError as error:
        raise DataError(f"The stratum {part.strata[0]!r} cannot be fitted alone. {error}") from None


def _rows(design: Design, keep: Booleans) -> tuple[Design, list[Integers]]:
    """Keep some rows, and only the units that have any of them."""
    part = design.with_rows(keep)
    positions = {level.name: np.unique(level.unit) for level in part.levels}
    levels = tuple(
        replace(
            level,
            unit=np.searchsorted(kept, level.unit),
            labels=level.labels.iloc[kept].reset_index(drop=True),
            parent=np.searchsorted(positions.get(level.within or "", [0]), level.parent[kept]),
            details=None,
            label=None,
        )
        for level, kept in zip(part.levels, positions.values(), strict=True)
    )
    return replace(part, levels=levels), list(positions.values())
