"""What every fit offers: its draws, whether they converged, and its coefficients."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesprov.arrays import Floats
from bayesprov.errors import ConvergenceWarning, DataError
from bayesprov.files import atomic_path
from bayesprov.results.about import About
from bayesprov.results.estimates import check_ci_prob, tabulate
from bayesprov.results.methods import methods
from bayesprov.results.notebook_view import fit_html
from bayesprov.results.saving import write_fit


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """Posterior draws, and the tables made from them.

    Attributes
    ----------
    idata
        The draws, for ArviZ.
    about
        The model, its priors, the seed and the convergence figures.
    model
        The model that was fitted, which holds the rows. A fit read from a file has none.
    """

    idata: xr.DataTree
    about: About
    model: Any = None

    @property
    def converged(self) -> bool:
        """Whether population parameters reach R-hat 1.01 and ESS 400, and effects ESS 100."""
        return not self._problems

    @property
    def _problems(self) -> list[str]:
        assert self.about.diagnosis is not None
        return self.about.diagnosis.problems

    def warn_unless_converged(self) -> None:
        if self._problems:
            message = (
                f"The fit has not converged: {'; '.join(self._problems)}. Do not report it. "
                "Leave `draws` unset or raise it, or simplify the model."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader should know about the data and the estimates, in sentences."""
        return self.about.notes

    def __repr__(self) -> str:
        title, sizes, *_ = self.about.lines()
        return "\n".join([f"Fit of {title}", sizes, self.convergence_sentence(), *self.notes])

    def _repr_html_(self) -> str:
        return fit_html(self)

    def convergence_sentence(self) -> str:
        """Say how the draws were made and whether they converged."""
        about, sizes = self.about, self.idata["population"].sizes
        assert about.diagnosis is not None
        run = f"{sizes['chain']} x {sizes['draw']:,} draws, {about.sampler} sampler"
        run += f" because of {about.why_nuts}" * bool(about.why_nuts) + f", seed {about.seed}"
        if self._problems:
            return f"NOT CONVERGED ({run}): {'; '.join(self._problems)}."
        least = min(about.diagnosis.ess_bulk, about.diagnosis.ess_tail)
        figures = f"R-hat at most {about.diagnosis.r_hat:.3f}, ESS at least {int(least):,}"
        return f"Converged ({run}): {figures}."

    def methods(self) -> str:
        """Return a paragraph for a paper's Methods section.

        It states the model, priors, reference, sampler, convergence, exclusions and versions.

        Examples
        --------
        >>> counts = bp.datasets.surgical()
        >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
        >>> "R-hat" in model.fit(seed=1).methods()
        True
        """
        return methods(self)

    def draws(self, name: str, *, thinned: bool = False) -> Floats:
        """Return a variable's draws, with the chains joined along the first axis.

        Effects and rates are draws by units by strata, with any periods before the units.

        Parameters
        ----------
        name
            A variable of `idata`, such as ``"intercept"`` or ``"sd_hospital"``.
        thinned
            Whether to give only the draws of a population parameter that pair with the effects'.

        Examples
        --------
        >>> counts = bp.datasets.surgical()
        >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
        >>> model.fit(seed=1).draws("effect_hospital").shape[1:]
        (12, 1)
        """
        variable = self._group_of(name, thinned)[name].variable
        by_unit = variable.dims[-1] in self.about.levels
        values = (variable.transpose(..., "stratum") if by_unit else variable).to_numpy()
        return values.reshape(-1, *values.shape[2:])

    def _group_of(self, name: str, thinned: bool = False) -> xr.Dataset:
        for group in ("posterior",) if thinned else ("population", "posterior"):
            if name in self.idata[group].data_vars:
                return self.idata[group].dataset
        names = list(self.idata["posterior"].data_vars)
        raise DataError(f"The posterior has no variable {name!r}. It has {names}.")

    def summary(
        self, var_names: str | Sequence[str] | None = None, *, ci_prob: float = 0.95
    ) -> pd.DataFrame:
        """Return ArviZ's summary: estimates, R-hat, effective sample sizes and Monte Carlo errors.

        Parameters
        ----------
        var_names
            The variables, by default the population parameters.
        ci_prob
            The mass of the equal-tailed intervals.

        Examples
        --------
        >>> counts = bp.datasets.surgical()
        >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
        >>> model.fit(seed=1).summary().index.tolist()
        ['intercept[all]', 'sd_hospital[all]']
        """
        from arviz_stats import ess, summary

        check_ci_prob(ci_prob)
        if var_names is None:
            var_names = [str(name) for name in self.idata["population"].data_vars]
        names = [var_names] if isinstance(var_names, str) else var_names
        tables = []
        for name in names:  # one by one, since the effects may have fewer draws than the rest
            variable = self._group_of(name)[[name]]
            table = summary(variable, ci_prob=ci_prob, ci_kind="eti", round_to="none")
            # ArviZ's own is for the 11% tails, or a global setting, and may contradict `converged`.
            tail = ess(variable, method="tail", prob=0.05)[name]
            tables.append(pd.DataFrame(table).assign(ess_tail=tail.to_numpy().ravel()))
        return pd.concat(tables)

    def coefficients(self, *, ci_prob: float = 0.95) -> pd.DataFrame:
        """Return the intercepts and coefficients, on the link's scale per unit of a covariate.

        Parameters
        ----------
        ci_prob
            The mass of the intervals.

        Returns
        -------
        pandas.DataFrame
            `term`, `mean`, `sd`, `lower` and `upper`. There is an intercept for each stratum and
            period, and for a composite's trait a slope for each indicator.

        Examples
        --------
        >>> counts = bp.datasets.surgical()
        >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
        >>> model.fit(seed=1).coefficients()["term"].tolist()
        ['intercept']
        """
        population = self.idata["population"].dataset
        names = ["intercept", *(f"slope_{level}" for level in self.about.levels)]
        variables = [population[name].isel(chain=0, draw=0) for name in names if name in population]
        terms = [term for variable in variables for term in _terms(variable)]
        drawn = (self.draws(str(variable.name)) for variable in variables)
        draws = np.hstack([values.reshape(len(values), -1) for values in drawn])
        if "coefficient" in population:
            terms += population["term"].to_numpy().tolist()
            draws = np.hstack([draws, self.draws("coefficient")])
        return tabulate(pd.DataFrame({"term": terms}), draws, ci_prob)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write one netCDF file for `bp.load` and ArviZ, with no patient rows and no patient ids.

        Parameters
        ----------
        path
            The file, which appears whole or not at all.
        overwrite
            Whether it may replace another.

        Examples
        --------
        >>> counts = bp.datasets.surgical()
        >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
        >>> model.fit(seed=1).save("fit.nc")
        >>> bp.load("fit.nc").converged
        True
        """
        with atomic_path(path, overwrite=overwrite) as temporary:
            write_fit(temporary, self._saved_groups(), self.about, self.idata.attrs)

    def _saved_groups(self) -> dict[str, xr.Dataset]:
        """PyMC's functions can add other groups, which have a value per patient."""
        names = ("posterior", "population", "providers", "counts", "sample_stats")
        return {name: self.idata[name].to_dataset() for name in names if name in self.idata}


def _terms(variable: xr.DataArray) -> list[str]:
    """Name each value as its trait or as "intercept", with the labels that tell it from others."""
    terms = []
    for labels in product(*(variable[dim].to_numpy() for dim in variable.dims)):
        by_dim = dict(zip(map(str, variable.dims), labels, strict=True))
        name = by_dim.pop(str(variable.name).replace("slope_", "trait_", 1), "intercept")
        varying = [str(label) for dim, label in by_dim.items() if variable.sizes[dim] > 1]
        terms.append(f"{name}[{', '.join(varying)}]" if varying else str(name))
    return terms
