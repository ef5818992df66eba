"""The tables of a model with provider effects: variation, correlations and the effects."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesprov.arrays import Booleans, Floats
from bayesprov.errors import DataError
from bayesprov.results.estimates import tabulate
from bayesprov.results.periods import PeriodViews, per_period
from bayesprov.results.posterior import unit_column

_MEDIAN_GAP = np.sqrt(2) * ndtri(0.75)  # between two providers' effects, in SDs


class MixedFit(PeriodViews):
    @property
    def strata(self) -> pd.Index:
        """The labels of the strata, or of a composite's indicators."""
        return pd.Index(self.idata["population"]["stratum"].to_numpy(), name="stratum")

    def level_named(self, level: str | None) -> str:
        """Return the level asked for, by default the innermost."""
        if level is None:
            return self.about.levels[-1]
        if level not in self.about.levels:
            raise DataError(
                f"There is no level {level!r}. The levels are {list(self.about.levels)}."
            )
        return level

    def ids(self, level: str | None = None) -> pd.DataFrame:
        """Return the id columns of `units`, from the outermost level to this one."""
        path = [self.level_named(level)]
        while (outer := self.about.level(path[0]).within) is not None:
            path.insert(0, outer)
        return self._columns_of(path[-1], path)

    def _columns_of(self, level: str, names: Any) -> pd.DataFrame:
        providers = self.idata["providers"]
        return pd.DataFrame(
            {name: providers[unit_column(name, level)].to_numpy() for name in names}
        )

    def units(self, level: str | None = None) -> pd.DataFrame:
        """Return a level's providers, in the order of their draws.

        Parameters
        ----------
        level
            By default the innermost.

        Returns
        -------
        pandas.DataFrame
            The ids, from the outermost level inward, and then those levels' names and attributes.
            Every table of providers starts with these columns.

        Examples
        --------
        >>> counts = bp.datasets.surgical()
        >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
        >>> model.fit(seed=1).units()["hospital"].tolist()[:3]
        ['A', 'B', 'C']
        """
        units = self.ids(level)
        for name in list(units):
            if details := self.about.level(name).details:
                ids = self.ids(name)
                units = units.merge(ids.join(self._columns_of(name, details)), "left", list(ids))
        return units

    @per_period
    def cells(self, level: str | None = None) -> pd.DataFrame:
        """Return the `units`, `stratum`, `cases` and `events` of each unit in each stratum."""
        level, strata = self.level_named(level), self.strata
        units = self.units(level)
        cells = units.loc[units.index.repeat(len(strata))].reset_index(drop=True)
        cells["stratum"] = strata[np.tile(np.arange(len(strata)), len(units))]
        for name in ("cases", "events"):
            cells[name] = self.idata["providers"][f"{name}_{level}"].to_numpy().ravel()
        return cells

    def _only_prior(self, cases: Floats, overall: bool = False) -> Booleans:
        """Mark the cells of any stratum that has no cases, whose rates only the prior sets."""
        by_stratum = cases.reshape(-1, 1 if overall else len(self.strata))
        return np.resize(~by_stratum.any(axis=0), len(cases)) & (self.about.saved_format != 1)

    @per_period
    def effects(self, level: str | None = None, *, ci_prob: float = 0.95) -> pd.DataFrame:
        """Return each provider's shrunken effect in each stratum, on the link's scale.

        Parameters
        ----------
        level
            By default the innermost.
        ci_prob
            The probability of the interval.
        period
            One of `periods`, or ``"all"``. By default the latest.

        Returns
        -------
        pandas.DataFrame
            `cases`, and the effect's `mean`, `sd`, `lower` and `upper`. It is the distance from the
            unit's parent, or with traits from the `target` that they set. A cell with no cases is
            `imputed` from the provider's other cells.

        Examples
        --------
        >>> counts = bp.datasets.surgical()
        >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
        >>> model.fit(seed=1).effects().nlargest(1, "mean")["hospital"].item()
        'H'
        """
        level = self.level_named(level)
        cells = self.cells(level).drop(columns="events")
        table = tabulate(cells, self.draws(f"effect_{level}"), ci_prob)
        table["imputed"] = table["cases"] == 0
        traits, slopes = self._traits_and_slopes(level)
        if traits.size:
            table["target"] = (traits @ slopes.mean(axis=0).T).ravel()
        return table

    def _traits_and_slopes(self, level: str) -> tuple[Floats, Floats]:
        """Return units by traits, and thinned draws by strata by traits."""
        if not self.about.level(level).traits:
            draws = len(self.draws("intercept", thinned=True))
            return np.empty((self.about.units[level], 0)), np.empty((draws, len(self.strata), 0))
        traits = self.idata["providers"][f"centred_traits_{level}"].to_numpy()
        return traits, self.draws(f"slope_{level}", thinned=True)

    def _pairs(self, level: str, *, thinned: bool) -> Floats:
        """Return draws of a level's correlations, of which one stratum has none."""
        if len(self.strata) == 1:
            return self.draws(f"sd_{level}", thinned=thinned)[:, :0]
        return self.draws(f"correlation_{level}", thinned=thinned)

    def variation(self, *, ci_prob: float = 0.95, period: Any = None) -> pd.DataFrame:
        """Return how much providers differ, by level and stratum.

        Parameters
        ----------
        ci_prob
            The probability of the interval.
        period
            Changes nothing, since the periods share these.

        Returns
        -------
        pandas.DataFrame
            The `mean`, `sd`, `lower` and `upper` of each `measure` that the family has: the
            effects' `sd`; `icc`, the level's share of all variance on the latent scale; and the
            ``median_odds_ratio``, ``median_rate_ratio`` or ``median_ratio`` between two providers.
            With periods, `persistence` is the correlation of an effect from one step to the next.
            The level ``"residual"`` has the patients' `sd`, or a negative binomial's `shape`.

        Examples
        --------
        >>> counts = bp.datasets.surgical()
        >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
        >>> model.fit(seed=1).variation()["measure"].tolist()
        ['sd', 'icc', 'median_odds_ratio']
        """
        self._check_period(period)
        sds = {level: self.draws(f"sd_{level}") for level in self.about.random_levels}
        between: Any = sum(sd**2 for sd in sds.values())
        rows: list[tuple[str, Any, str, Floats]] = []
        for k, (stratum, family) in enumerate(zip(self.strata, self.about.families, strict=True)):
            dispersion = self.draws(family.dispersion_name) if family.dispersion_name else None
            for level, sd in sds.items():
                rows.append((level, stratum, "sd", sd[:, k]))
                if (within := family.latent_variance(dispersion)) is not None:
                    rows.append((level, stratum, "icc", sd[:, k] ** 2 / (within + between[:, k])))
                if family.effect_ratio:
                    name = f"median {family.effect_ratio}".replace(" ", "_")
                    rows.append((level, stratum, name, np.exp(_MEDIAN_GAP * sd[:, k])))
                if self.about.times and k == 0:
                    rows.append((level, "all", "persistence", self.draws(f"persistence_{level}")))
            if name := family.dispersion_name or "":
                rows.append(("residual", stratum, name.removeprefix("residual_"), self.draws(name)))
        labels = pd.DataFrame([row[:3] for row in rows], columns=["level", "stratum", "measure"])
        table = tabulate(labels, self._side_by_side([row[3][:, None] for row in rows]), ci_prob)
        order = table.groupby(["level", "measure"], sort=False).ngroup().argsort(kind="stable")
        return table.iloc[order].reset_index(drop=True)

    def correlations(self, *, ci_prob: float = 0.95, period: Any = None) -> pd.DataFrame:
        """Return the correlation of a provider's effects between each two strata, by level.

        Parameters
        ----------
        ci_prob
            The probability of the interval.
        period
            Changes nothing, since the periods share these.

        Returns
        -------
        pandas.DataFrame
            For each `level`, `first` and `second` stratum, the `mean`, `sd`, `lower` and `upper`.
            It is `mostly_prior` where the data remove under half of its prior variance.

        Examples
        --------
        >>> counts, _ = bp.simulate.indicators(40, 2, seed=1)
        >>> roles = {"levels": "facility", "strata": "indicator", "trials": "eligible"}
        >>> fit = bp.ProviderModel(counts, "events ~ 1", **roles).fit(seed=1)
        >>> fit.correlations()[["first", "second"]].to_numpy().tolist()
        [['QI01', 'QI02']]
        """
        self._check_period(period)
        strata, prior_sds = self.strata, self.about.correlation_prior_sds
        pairs = list(zip(*np.triu_indices(len(strata), 1), strict=True))
        rows = [(level, strata[i], strata[j]) for level in prior_sds for i, j in pairs]
        draws = self._side_by_side([self.draws(f"correlation_{level}") for level in prior_sds])
        table = tabulate(pd.DataFrame(rows, columns=["level", "first", "second"]), draws, ci_prob)
        prior_sd = np.ravel(list(prior_sds.values()))
        return table.assign(mostly_prior=table["sd"] ** 2 > prior_sd**2 / 2)

    def _side_by_side(self, draws: list[Floats]) -> Floats:
        return np.hstack([np.empty((len(self.draws("intercept")), 0)), *draws])

    @property
    def notes(self) -> tuple[str, ...]:
        notes = list(super().notes)
        for level, vague in self.correlations().groupby("level", sort=False)["mostly_prior"]:
            if vague.any():
                which = f"{vague.sum()} of {len(vague)} {level} correlations are"
                which = f"The {level} correlation is" if len(vague) == 1 else which
                notes.append(f"{which} mostly prior: these data cannot tell.")
        return tuple(notes)
