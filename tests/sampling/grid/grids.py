"""Small grids of every kind, drawn by none of the package's own code, and chains run on them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

import bayesprov as bp
from bayesprov.data.design import Design, EffectTerm
from bayesprov.families.binomial import Binomial
from bayesprov.families.estimate import Estimate, ExactScore
from bayesprov.families.negative_binomial import NegativeBinomial
from bayesprov.families.normal import Normal
from bayesprov.families.poisson import Poisson
from bayesprov.models.specification import specify
from bayesprov.sampling.grid.chain import GridSampler

FAMILIES = {
    "logit": Binomial("logit"),
    "probit": Binomial("probit"),
    "rounded": Binomial("logit"),  # to whole percentages, of up to tens of thousands
    "poisson": Poisson("log"),
    "hidden": Poisson("log"),  # counts from 1 to 4 are censored
    "estimate": Estimate(),
    "minutes": Estimate(),  # the same in another unit
    "exact": ExactScore(),
    "normal": Normal(),
    "stays": NegativeBinomial("log"),
}
EVERY_KIND = ("logit", "poisson", "minutes", "exact", "rounded")
UNEVEN = (0.0, 1.0, 3.5)


@dataclass(frozen=True)
class Case:
    """A grid with a fifth of its rows absent, and little data in each."""

    kinds: tuple[str, ...]
    providers: int = 20
    times: tuple[float, ...] = ()
    traits: int = 0
    covariates: int = 0
    rows: int = 1  # of a cell, at most
    priors: bp.Priors | None = None
    correlation: float = 0.5
    persistence: float = 0.8

    def specification(self, seed=0):
        rng, size = np.random.default_rng(seed), len(self.kinds)
        design = self.empty_design(rng)
        covariance = 0.7**2 * (self.correlation + (1 - self.correlation) * np.eye(size))
        times = np.array(self.times or [0.0])
        whole = np.kron(self.persistence ** np.abs(times[:, None] - times), covariance)
        effect = np.linalg.cholesky(whole) @ rng.standard_normal((len(whole), self.providers))
        total = -1 + effect[design.slot, design.levels[0].unit]
        return specify(self.observe(rng, design, total), self.priors)

    def empty_design(self, rng):
        shape = (max(len(self.times), 1), self.providers, len(self.kinds), self.rows)
        period, unit, stratum, _ = np.nonzero(rng.random(shape) < 0.8)
        ids, zeros = np.arange(self.providers), np.zeros(len(unit))
        traits = pd.DataFrame(rng.normal(50, 9, (self.providers, self.traits))).add_prefix("trait")
        level = EffectTerm("facility", unit, pd.DataFrame({"facility": ids}), 0 * ids)
        return Design(
            *(zeros, zeros, zeros + 1, zeros),
            offset=rng.normal(0, 0.3, len(unit)),
            covariates=np.asfortranarray(rng.normal(3, 2, (len(unit), self.covariates))),
            terms=tuple(f"x{at}" for at in range(self.covariates)),
            stratum=stratum,
            strata=tuple(range(len(self.kinds))),
            families=tuple(FAMILIES[kind] for kind in self.kinds),
            levels=(replace(level, traits=traits) if self.traits else level,),
            period=period if self.times else None,
            periods=self.times,
            times=self.times,
        )

    def observe(self, rng, design, total):
        """Return the design with outcomes, drawn at totals that leave out the offset."""
        columns = np.zeros((4, len(total)))
        for k, kind in enumerate(self.kinds):
            rows = design.stratum == k
            columns[:, rows] = np.broadcast_arrays(*_rows(rng, kind, (total + design.offset)[rows]))
        names = ("outcome", "outcome_upper", "trials", "error")
        return replace(design, **dict(zip(names, columns, strict=True)))


def _rows(rng, kind, predictor):
    """Return the lowest and highest outcome, the size and the error."""
    size = rng.exponential(size=len(predictor))
    if kind in ("logit", "probit"):
        trials = np.ceil(8 * size)
        events = rng.binomial(trials.astype(int), (expit if kind == "logit" else ndtr)(predictor))
        return events, events, trials, 0
    if kind == "rounded":
        trials = np.ceil(5000 * size**2)
        percent = np.floor(100 * rng.binomial(trials.astype(int), expit(predictor)) / trials + 0.5)
        lowest, above = (np.ceil((2 * percent + side) * trials / 200) for side in (-1, 1))
        return lowest.clip(0), np.minimum(above - 1, trials), trials, 0
    if kind in ("poisson", "hidden"):
        events = rng.poisson(4 * size * np.exp(predictor))
        hidden = (kind == "hidden") & (events > 0) & (events < 5)
        return np.where(hidden, 1, events), np.where(hidden, 4, events), 4 * size, 0
    if kind == "normal":
        outcome = rng.normal(predictor, 0.7)
        return outcome, outcome, 1, 0
    if kind == "stays":
        days = rng.negative_binomial(2, 2 / (2 + np.exp(predictor)))
        return days, days, 1, 0
    error = 0 * size if kind == "exact" else 0.1 + 0.5 * size
    shift, unit = (200, 40) if kind == "minutes" else (0, 1)
    estimate = shift + unit * rng.normal(predictor, error)
    return estimate, estimate, 1, unit * error


def run_grid(target, draws, chains=4, seed=0):
    """Return the grid sampler's variables as chains by draws, with the effects' providers last."""
    assert GridSampler.supports(target)
    sampler, design = GridSampler(target), target.design
    population = np.empty((chains, draws, sum(target.population_sizes().values())))
    effects = np.empty((chains, draws, design.levels[0].size, np.prod(design.shape)), np.float32)
    for at, rng in enumerate(np.random.default_rng(seed).spawn(chains)):
        sampler.start(rng).run(-50, draws, 1, population[at], effects[at])
    return target.name_population(population) | {"effect_facility": effects.swapaxes(2, 3)}


def scalars(variables, most_effects=12):
    """Return chains by draws for each population parameter, and for a few effects."""
    found = {}
    for name, values in variables.items():
        flat = np.asarray(values, float).reshape(*values.shape[:2], -1)
        step = flat.shape[2] // most_effects + 1 if name.startswith("effect") else 1
        found |= {f"{name}[{at}]": flat[:, :, at] for at in range(0, flat.shape[2], step)}
    return found
