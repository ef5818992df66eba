"""The tables of a model with provider effects: variation, correlations and the effects."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesprov.arrays import Floats
from bayesprov.errors import DataError
from bayesprov.results.estimates import tabulate
from bayesprov.results.fit import Fit

_LATENT_VARIANCE = {"logit": np.pi**2 / 3, "probit": 1.0}


class MixedFit(Fit):
    @property
    def strata(self) -> pd.Index:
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

    def units(self, level: str | None = None) -> pd.DataFrame:
        """Return the ids, names and attributes of a level's units, in the order of their draws."""
        return self.ids(level)

    def ids(self, level: str | None = None) -> pd.DataFrame:
        """Return the id columns of `units`, from the outermost level to this one."""
        level, levels = self.level_named(level), self.about.levels
        columns = levels[: levels.index(level) + 1]
        providers = self.idata["providers"]
        return pd.DataFrame({name: providers[f"{name}_of_{level}"].to_numpy() for name in columns})

    def cells(self, level: str | None = None) -> pd.DataFrame:
        """Return the ids, `stratum`, `cases` and `events` of each unit in each stratum."""
        level, strata = self.level_named(level), self.strata
        units = self.units(level)
        cells = units.loc[units.index.repeat(len(strata))].reset_index(drop=True)
        cells["stratum"] = strata[np.tile(np.arange(len(strata)), len(units))]
        for name in ("cases", "events"):
            cells[name] = self.idata["providers"][f"{name}_{level}"].to_numpy().ravel()
        return cells

    def effects(self, level: str | None = None, *, ci_prob: float = 0.95) -> pd.DataFrame:
        """Return each unit's shrunken effect in each stratum, on the link's scale.

        An effect is the distance from the unit's parent: a doctor's from the hospital's. A cell
        with no cases is `imputed` from the unit's other strata.
        """
        level = self.level_named(level)
        cells = self.cells(level).drop(columns="events")
        table = tabulate(cells, self.draws(f"effect_{level}"), ci_prob)
        return table.assign(imputed=table["cases"] == 0)

    def variation(self, *, ci_prob: float = 0.95) -> pd.DataFrame:
        """Return how much providers differ, by level and stratum.

        The measures are the effects' `sd`, the level's share of all variance on the latent scale
        (`icc`) and, under the logit link alone, the `median_odds_ratio` between two providers.
        """
        sds = {level: self.draws(f"sd_{level}") for level in self.about.random_levels}
        measures: dict[tuple[str, str], Floats] = {}
        if self.about.link == "identity":
            residual = np.repeat(self.draws("residual_sd")[:, None], len(self.strata), axis=1)
            within: Floats | float = residual**2
        else:
            within = _LATENT_VARIANCE[self.about.link]
        for level, sd in sds.items():
            measures[level, "sd"] = sd
            measures[level, "icc"] = sd**2 / (within + sum(other**2 for other in sds.values()))
            if self.about.link == "logit":
                measures[level, "median_odds_ratio"] = np.exp(np.sqrt(2) * ndtri(0.75) * sd)
        if self.about.link == "identity":
            measures["residual", "sd"] = residual
        rows = [(level, stratum, measure) for level, measure in measures for stratum in self.strata]
        labels = pd.DataFrame(rows, columns=["level", "stratum", "measure"])
        return tabulate(labels, self._side_by_side(list(measures.values())), ci_prob)

    def correlations(self, *, ci_prob: float = 0.95) -> pd.DataFrame:
        """Return the correlation of a provider's effects between each two strata, by level.

        A correlation is `mostly_prior` where the data remove under half of its prior variance.
        """
        strata, prior_sds = self.strata, self.about.correlation_prior_sds
        pairs = list(zip(*np.triu_indices(len(strata), 1), strict=True))
        rows = [(level, strata[i], strata[j]) for level in prior_sds for i, j in pairs]
        draws = self._side_by_side([self.draws(f"correlation_{level}") for level in prior_sds])
        table = tabulate(pd.DataFrame(rows, columns=["level", "first", "second"]), draws, ci_prob)
        prior_sd = np.ravel(list(prior_sds.values()))
        return table.assign(mostly_prior=table["sd"] ** 2 > prior_sd**2 / 2)

    def _side_by_side(self, draws: list[Floats]) -> Floats:
        return np.hstack([self.draws("intercept")[:, :0], *draws])

    @property
    def notes(self) -> tuple[str, ...]:
        notes = list(super().notes)
        for level, vague in self.correlations().groupby("level", sort=False)["mostly_prior"]:
            if vague.any():
                which = f"{vague.sum()} of {len(vague)} {level} correlations are"
                which = f"The {level} correlation is" if len(vague) == 1 else which
                notes.append(f"{which} mostly prior: these data cannot tell.")
        return tuple(notes)
