"""What a provider fit works out from the patients' rows once, and keeps when it is saved."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import xarray as xr

from bayesprov.errors import DataError
from bayesprov.io.reading import Table
from bayesprov.results.mixed_fit import MixedFit
from bayesprov.results.provider import predictive
from bayesprov.results.provider.expected_events import fixed_average, standardise
from bayesprov.results.provider.fitted_rows import fitted_design
from bayesprov.results.provider.hierarchy import Hierarchy, trait_values
from bayesprov.results.provider.row_blocks import Rows
from bayesprov.results.provider.standardised_rates import Standardiser

DRAWS_GROUP = "provider_draws"


class ProviderDraws(MixedFit):
    def provider_draws(self) -> xr.Dataset:
        """Return all that the provider-level tables and figures need of the patients' rows.

        A fit whose `idata` has it as the group ``"provider_draws"`` needs no model for them.
        """
        if DRAWS_GROUP in self.idata.children:
            return self.idata[DRAWS_GROUP].to_dataset()
        depths, fixed = range(len(self.about.levels)), len(self.about.fixed)
        parts = [self._traits, self._fixed_average, self._standardiser.dataset]
        parts += [self._moments(depth, "average") for depth in depths]
        parts += [self._moments(depth, "any") for depth in depths[fixed:]]
        labels = self.idata["posterior"].to_dataset().coords
        dims = ("chain", "draw", "stratum", *self.about.levels)
        return xr.merge(parts).assign_coords({dim: labels[dim].to_numpy() for dim in dims})

    def _saved_or(self, compute: Callable[[], xr.Dataset]) -> xr.Dataset:
        if DRAWS_GROUP in self.idata.children:
            return self.provider_draws()
        if self.model is None:
            raise DataError(f"This fit has neither its model nor the group {DRAWS_GROUP!r}.")
        return compute()

    @cached_property
    def _traits(self) -> xr.Dataset:
        if not self.about.options.get("trait_terms"):
            return xr.Dataset()
        return self._saved_or(lambda: trait_values(self, self.model.encoded.design))

    @cached_property
    def _hierarchy(self) -> Hierarchy:
        return Hierarchy.of(self, self._traits)

    @cached_property
    def _fixed_average(self) -> xr.Dataset:
        if not self.about.fixed:
            return xr.Dataset()
        chains = self.idata["posterior"].sizes["chain"]
        return self._saved_or(lambda: fixed_average(self._rows(), chains))

    @cached_property
    def _judged(self) -> Hierarchy:
        """The hierarchy with its average provider. For fixed effects that takes the rows."""
        if not self.about.fixed:
            return self._hierarchy
        effects = self._fixed_average["fixed_average"].to_numpy()
        return replace(self._hierarchy, fixed_average=effects.reshape(-1, len(self.strata)))

    def _judged_rows(self) -> Rows:
        return Rows(fitted_design(self, None), self._judged)

    @cached_property
    def _standardiser(self) -> Standardiser:
        chains = self.idata["posterior"].sizes["chain"]
        return Standardiser(
            self._judged, self._saved_or(lambda: standardise(self._judged_rows(), chains))
        )

    @cached_property
    def _known_moments(self) -> dict[tuple[int, str], xr.Dataset]:
        return {}

    def _moments(self, depth: int, reference: predictive.Reference) -> xr.Dataset:
        if (depth, reference) not in self._known_moments:
            seed = self.about.seed or 0
            self._known_moments[depth, reference] = self._saved_or(
                lambda: predictive.predictive_moments(self._judged_rows(), depth, reference, seed)
            )
        return self._known_moments[depth, reference]

    def _rows(self, data: Table | None = None) -> Rows:
        return Rows(fitted_design(self, data), self._hierarchy)
