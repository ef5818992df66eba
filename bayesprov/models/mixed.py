"""What the three front doors share: a specification, its PyMC model, and sampling from it."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NoReturn

from bayesprov.data.encoding import Encoded
from bayesprov.errors import DataError
from bayesprov.models.free_variables import free_variables
from bayesprov.models.priors import Priors
from bayesprov.models.specification import Specification, specify
from bayesprov.results.about import About
from bayesprov.results.fit import Fit
from bayesprov.results.notebook_view import model_html
from bayesprov.results.posterior import assemble
from bayesprov.sampling.draws import Request
from bayesprov.sampling.nuts import compile_nuts, sample_nuts

if TYPE_CHECKING:
    import pymc as pm

type Sampler = Literal["auto", "nuts"]


class MixedModel[F: Fit]:
    """A validated, immutable model. A subclass encodes its data and then calls `_define`."""

    _fit_class: type[F]
    encoded: Encoded
    priors: Priors | None
    specification: Specification
    about: About

    def _define(self, encoded: Encoded, priors: Priors | None, about: About) -> None:
        specification = specify(encoded.design, priors)
        about = about.with_priors(
            specification.prior_texts(), specification.correlation_prior_sds()
        )
        vars(self).update(encoded=encoded, priors=priors, specification=specification, about=about)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"A model cannot be changed. Build a new one with another {name!r}.")

    def __getstate__(self) -> dict[str, Any]:
        """PyMC's graphs cannot be pickled, and are built again when they are next used."""
        return {k: v for k, v in vars(self).items() if k not in ("pymc", "_compiled")}

    def __repr__(self) -> str:
        return "\n".join(self.about.lines())

    def _repr_html_(self) -> str:
        return model_html(self.about)

    def with_priors(self, priors: Priors | None) -> Any:
        """Return the same model of the same data under other priors.

        Parameters
        ----------
        priors
            Changes to the default priors, or None for the defaults.

        Examples
        --------
        >>> counts = bp.datasets.surgical()
        >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
        >>> model.with_priors(bp.Priors(sd=0.5)).about.priors["hospital SD"]
        'HalfNormal(0.5)'
        """
        other = object.__new__(type(self))
        vars(other).update(self.__getstate__())
        other._define(self.encoded, priors, self.about)
        return other

    @cached_property
    def pymc(self) -> "pm.Model":
        """The model in PyMC, for `pm.sample`, predictive sampling and the like."""
        from bayesprov.models.pymc.graph import build_graph

        return build_graph(self.specification)

    def fit(
        self,
        *,
        seed: int | None = None,
        sampler: Sampler = "auto",
        chains: int = 4,
        draws: int | None = None,
        progress: bool | None = None,
        warn: bool = True,
    ) -> F:
        """Draw from the posterior.

        Parameters
        ----------
        seed
            Fixes the draws, on any number of cores. Without one, the fit records the seed it drew.
        sampler
            ``"auto"`` is a tuned sampler, or NUTS where none supports the model. The fit says why.
            ``"nuts"`` runs nutpie on `pymc`.
        chains
            They run on threads.
        draws
            Per chain, after warm-up. By default the chains double in length until every population
            parameter has R-hat at most 1.01 and bulk and tail ESS of at least 400, and the slowest
            providers' effects an ESS of 100, up to 32,000.
        progress
            Whether to show a bar. By default it shows in terminals and notebooks.
        warn
            False leaves it to the caller to read `converged`, as a study of many fits does.

        Warns
        -----
        ConvergenceWarning
            If the draws fall short of those figures.

        Examples
        --------
        >>> counts = bp.datasets.surgical()
        >>> model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
        >>> model.fit(seed=1).converged
        True
        """
        from bayesprov.sampling import tuned

        request = Request.of(seed, chains, draws, progress)
        if sampler not in ("auto", "nuts"):
            raise DataError(f"`sampler` must be 'auto' or 'nuts', not {sampler!r}.")
        target = self.specification.target()
        why_nuts = "a prior that is not normal" if self.specification.has_other_priors else None
        why_nuts = None if sampler == "nuts" else why_nuts or tuned.obstacle(target)
        nuts = sampler == "nuts" or why_nuts is not None
        request.check_memory(sum(target.population_sizes().values()))
        if nuts:
            drawn = sample_nuts(self._compiled, target, request)
        else:
            drawn = tuned.sample_tuned(target, request)
        thinned = {name: values[:, :: drawn.stride] for name, values in drawn.population.items()}
        more = free_variables(self.specification, thinned)
        idata = assemble(self.encoded.design, drawn, more)
        idata.update(self._groups())
        about = self.about.with_sampling(
            "nuts" if nuts else "tuned",
            request.seed,
            drawn.diagnosis,
            why_nuts=why_nuts,
            scheme=drawn.sampler,
            acceptance=drawn.acceptance,
        )
        fit = self._fit_class(idata, about, self)
        if warn:
            fit.warn_unless_converged()
        return fit

    def _groups(self) -> dict[str, Any]:
        """Return further groups for the tree: what the fit's tables need besides the draws."""
        return {}

    @cached_property
    def _compiled(self) -> Any:
        return compile_nuts(self.pymc, self.specification.target())
