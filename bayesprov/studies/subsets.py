"""The same model for part of its rows: one stratum alone, or the busiest providers."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from bayesprov.arrays import Booleans, Integers
from bayesprov.data.design import Design, Level
from bayesprov.errors import DataError
from bayesprov.models.mixed import MixedModel
from bayesprov.models.priors import Priors, Wishart
from bayesprov.results.mixed_fit import MixedFit


class _PartModel(MixedModel[MixedFit]):
    _fit_class = MixedFit

    def __init__(self, whole: MixedModel[Any], design: Design, priors: Priors | None) -> None:
        units = {level.name: level.size for level in design.levels}
        sizes: dict[str, Any] = {"rows": len(design.outcome), "strata": len(design.strata)}
        about = replace(whole.about, units=units, notes=(), **sizes)
        self._define(replace(whole.encoded, design=design), priors, about)


def busiest(model: MixedModel[Any], share: float) -> MixedModel[Any]:
    """Keep that share of the innermost units, by their cases in all strata. Ties all stay."""
    design = model.encoded.design
    volume = np.bincount(design.unit, design.trials)
    least = np.sort(volume)[-max(int(np.ceil(share * len(volume) - 1e-9)), 1)]
    keep = volume[design.unit] >= least
    return model if keep.all() else _PartModel(model, _rows(design, keep)[0], model.priors)


def stratum_alone(model: MixedModel[Any], stratum: int) -> tuple[MixedModel[Any], list[Integers]]:
    """Return one stratum's model, and by level where its units stand in the whole model."""
    design = model.encoded.design
    part, positions = _rows(design, design.stratum == stratum)
    part = replace(part, stratum=np.zeros_like(part.stratum), strata=(design.strata[stratum],))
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
    positions = [np.unique(design.unit_at(depth)[keep]) for depth in range(len(design.levels))]
    root = np.zeros(1, int)
    levels = tuple(
        Level(
            level.name,
            level.labels.iloc[kept].reset_index(drop=True),
            np.searchsorted(above, level.parent[kept]),
        )
        for level, kept, above in zip(design.levels, positions, [root, *positions], strict=False)
    )
    values = {field.name: getattr(design, field.name) for field in fields(design)}
    # Rows are taken along the last axis of the transpose, which keeps the covariates' order.
    by_row: dict[str, Any] = {
        name: array.T.compress(keep, axis=-1).T
        for name, array in values.items()
        if isinstance(array, np.ndarray)
    }
    by_row["unit"] = np.searchsorted(positions[-1], by_row["unit"])
    return replace(design, levels=levels, **by_row), positions
