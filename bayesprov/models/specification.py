"""Match the stated priors to a design: the one description that both samplers share."""

import numbers
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesprov.data.design import Design
from bayesprov.errors import DataError
from bayesprov.models.priors import (
    LKJ,
    Covariance,
    Distribution,
    Priors,
    UniformMargins,
    Wishart,
    require_positive,
)
from bayesprov.sampling.target import ByStratum, LevelPrior, Scales, Target

_WIDEST_DEPARTURE = 2.5


@dataclass(frozen=True, eq=False)
class ScalarPrior:
    """A normal prior (half-normal for an SD), unless `other` holds a PyMC distribution."""

    mean: ByStratum
    scale: ByStratum
    text: str
    other: Distribution = None


@dataclass(frozen=True, eq=False)
class RandomLevel:
    name: str
    sd: ScalarPrior | None  # None under a Wishart prior
    covariance: Covariance


@dataclass(frozen=True, eq=False)
class Specification:
    design: Design
    scales: Scales
    intercept: ScalarPrior
    coefficients: tuple[ScalarPrior, ...]
    slope_sd: ByStratum  # per SD of a trait that has a slope in each stratum
    random_levels: tuple[RandomLevel, ...]

    @property
    def has_other_priors(self) -> bool:
        """Whether the user gave a PyMC distribution that is not normal."""
        scalars = [self.intercept, *self.coefficients, *(level.sd for level in self.random_levels)]
        return any(prior is not None and prior.other is not None for prior in scalars)

    def target(self) -> Target:
        strata = len(self.design.strata)
        return Target(
            self.design,
            self.scales,
            self.intercept.mean,
            self.intercept.scale,
            np.array([prior.mean for prior in self.coefficients], float),
            np.array([prior.scale for prior in self.coefficients], float),
            self.slope_sd,
            float(np.max(self.scales.outcome_sd)),
            tuple(_level_prior(level, strata) for level in self.random_levels),
        )

    def prior_texts(self) -> dict[str, str]:
        """State each prior for a reader, by the parameter that it is on."""
        texts = {"intercept, at the covariates' means": self.intercept.text}
        by_term = dict(zip(self.design.terms, (p.text for p in self.coefficients), strict=True))
        if by_term:
            usual = statistics.mode(by_term.values())
            by_term = {term: text for term, text in by_term.items() if text != usual}
            by_term["any other covariate" if by_term else "a covariate"] = usual
        texts |= {f"coefficient, per SD of {term}": text for term, text in by_term.items()}
        for term in self.design.levels:
            if term.fixed:
                text = f"Normal(0, {_stated(self.intercept.scale)}), summing to zero"
                texts[f"{term.name} effects"] = text
            elif self.design.periods:
                texts[f"{term.name} persistence"] = "Uniform(0, 1)"
            if term.traits is not None:
                texts["slope, per SD of a trait"] = f"Normal(0, {_stated(self.slope_sd)})"
        for level in self.random_levels:
            if level.sd is not None:
                texts[f"{level.name} SD"] = level.sd.text
            if isinstance(level.covariance, Wishart):
                matrix = np.array2string(np.asarray(level.covariance.R), threshold=16, edgeitems=2)
                text = f"Wishart(df={level.covariance.df:g}, R={' '.join(matrix.split())})"
                texts[f"{level.name} precision"] = text
            elif len(self.design.strata) > 1:
                texts[f"{level.name} correlations"] = repr(level.covariance)
        return texts | self.design.families[0].dispersion_prior(self.scales.outcome_sd)

    def correlation_prior_sds(self) -> dict[str, list[float]]:
        """Return the prior SDs of each level's correlations."""
        strata = len(self.design.strata)
        return {
            level.name: _correlation_prior_sds(level.covariance, strata)
            for level in self.random_levels
            if strata > 1
        }


def specify(design: Design, priors: Priors | None) -> Specification:
    """Fill in the defaults, and refuse a prior that matches nothing."""
    priors = Priors() if priors is None else priors
    if not isinstance(priors, Priors):
        raise DataError(f"`priors` must be a bp.Priors, not {type(priors).__name__}.")
    scales = Scales.of(design)
    unit = scales.outcome_sd
    if not np.all(unit > 0):
        raise DataError(
            "The outcome, less any expected value, is constant. There is nothing to fit."
        )
    intercept = _scalar("intercept", priors.intercept, scales.outcome_mean, 2.5 * unit)
    if any(level.fixed for level in design.levels) and intercept.other is not None:
        raise DataError("Fixed effects share the intercept's prior scale, so it must be normal.")

    has_slopes = any(level.traits is not None for level in design.levels)
    slope = _scalar("coefficient", priors.coefficient if has_slopes else None, 0.0, unit)
    if slope.other is not None or slope.mean:
        raise DataError("The prior of the traits' slopes must be a scale, or a normal around 0.")
    given = None if has_slopes else priors.coefficient
    stated = _by_name("coefficient", given, design.terms, "covariate terms")
    distinct = {id(prior): prior for prior in stated}
    read = {key: _scalar("coefficient", prior, 0.0, unit) for key, prior in distinct.items()}
    if len(read) > 1 and any(prior.other is not None for prior in read.values()):
        raise DataError("Priors by term must be normal. Any other prior applies to all terms.")
    coefficients = tuple(
        _default_coefficient(design, scales, at) if prior is None else read[id(prior)]
        for at, prior in enumerate(stated)
    )
    names = [level.name for level in design.levels if not level.fixed]
    levels = _random_levels(priors, names, design.strata, unit)
    return Specification(design, scales, intercept, coefficients, slope.scale, levels)


def _default_coefficient(design: Design, scales: Scales, at: int) -> ScalarPrior:
    """Return Normal(0, 1) per SD, or narrower where the column leaves its usual value so rarely.

    The SD of a flag that is set on two rows is tiny, so one unit per SD would let it multiply the
    odds by anything. The effect of a typical departure gets a prior SD of 2.5 at most.
    """
    column, mean, sd = design.covariates[:, at], scales.covariate_mean[at], scales.covariate_sd[at]
    sample = np.sort(column[:: len(column) // 1000 + 1])
    usual = sample[len(sample) // 2]
    share = design.trials @ (column != usual) / design.trials.sum()
    departure = np.sqrt((sd**2 + (mean - usual) ** 2) / share) if share else np.inf
    narrowing = min(_WIDEST_DEPARTURE * sd / departure, 1.0) or 1.0
    return _scalar("coefficient", None, 0.0, narrowing * scales.outcome_sd)


def _random_levels(
    priors: Priors, names: Sequence[str], strata: Sequence[Any], unit: ByStratum
) -> tuple[RandomLevel, ...]:
    covariances = _by_name("covariance", priors.covariance, names, "random levels")
    by_name = dict(zip(names, covariances, strict=True))
    with_sd = [name for name in names if not isinstance(by_name[name], Wishart)]
    sds = _by_name("sd", priors.sd, with_sd, "random levels without a Wishart prior")
    levels = []
    for name, covariance in by_name.items():
        if isinstance(covariance, Wishart):
            levels.append(RandomLevel(name, None, covariance.sized(strata)))
            continue
        if not isinstance(covariance, UniformMargins | LKJ | None):
            choices = "bp.UniformMargins(), bp.LKJ(eta) or bp.Wishart(df, R)"
            raise DataError(f"The covariance prior must be {choices}, not {covariance!r}.")
        if isinstance(covariance, LKJ) and len(strata) == 1:
            raise DataError("The LKJ prior matches nothing: one stratum has no correlations.")
        sd = _scalar("sd", sds[with_sd.index(name)], 0.0, unit)
        levels.append(RandomLevel(name, sd, covariance or UniformMargins()))
    return tuple(levels)


def _by_name(argument: str, stated: Any, names: Sequence[str], kind: str) -> list[Any]:
    """Return the stated prior, or None, for each name."""
    if not isinstance(stated, Mapping):
        if stated is not None and not names:
            raise DataError(f"The {argument} prior matches nothing: the model has no {kind}.")
        return [stated] * len(names)
    if unmatched := [name for name in stated if name not in names]:
        raise DataError(
            f"The {argument} prior for {unmatched} matches nothing. The {kind} are {list(names)}."
        )
    return [stated.get(name) for name in names]


def _scalar(argument: str, stated: Distribution, mean: ByStratum, scale: ByStratum) -> ScalarPrior:
    positive = argument == "sd"
    usual = "halfnormal" if positive else "normal"
    if isinstance(stated, numbers.Real):
        require_positive(f"The scale of the {argument} prior", stated)
        scale = float(stated)
    elif stated is not None:
        kind, parameters = _read_distribution(argument, stated)
        if kind != usual:
            shown = [f"{value:.4g}" for value in parameters]
            if kind in ("exponential", "gamma"):  # the user gave a rate, its reciprocal
                shown[-1] = f"scale={shown[-1]}"
            return ScalarPrior(mean, scale, f"{kind}({', '.join(shown)})", stated)
        mean, scale = parameters
    text = "HalfNormal(" if positive else f"Normal({_stated(mean)}, "
    return ScalarPrior(mean, scale, f"{text}{_stated(scale)})")


def _stated(values: ByStratum) -> str:
    if np.ndim(values):
        return f"{values.min():.4g} to {values.max():.4g} by stratum"
    return f"{values:.4g}"


def _read_distribution(argument: str, stated: Distribution) -> tuple[str, list[float]]:
    """Return a PyMC distribution's name and its parameters, in PyTensor's own convention."""
    import pymc as pm
    from pymc.pytensorf import rvs_in_graph

    try:
        parameters = stated.owner.op.dist_params(stated.owner)
        plain = stated.dtype == "float64" and not stated.ndim and not rvs_in_graph(parameters)
    except (AttributeError, ValueError):
        plain = False
    if not plain:
        raise DataError(
            f"The {argument} prior must be a scale, or one continuous PyMC distribution with "
            "numbers for its parameters, such as pm.StudentT.dist(nu=4) or "
            f"pm.HalfStudentT.dist(nu=4), not {stated!r}."
        )
    if argument == "sd" and np.isfinite(pm.logp(stated, -1e-9).eval(mode="FAST_COMPILE")):
        raise DataError(
            "The sd prior allows negative values. Use one such as pm.HalfNormal.dist()."
        )
    return stated.owner.op.name, [float(value.eval(mode="FAST_COMPILE")) for value in parameters]


def _level_prior(level: RandomLevel, strata: int) -> LevelPrior:
    """Write a prior on SDs and correlations as a density on the covariance matrix.

    The Jacobian is prod(sd)^-q, det(C) is det(S) / prod(sd)^2, and inv(C)[k, k] is sd^2 P[k, k].
    """
    prior, no_scale = level.covariance, np.zeros((strata, strata))
    if isinstance(prior, Wishart):
        assert prior.df is not None
        return LevelPrior(float(prior.df) + strata + 1, np.array(prior.R), 0.0, 0.0, 0.0)
    assert level.sd is not None
    sd_precision = level.sd.scale**-2
    if isinstance(prior, LKJ):
        det_power = 2 * (1 - float(prior.eta))
        return LevelPrior(det_power, no_scale, 0.0, det_power - strata, sd_precision)
    return LevelPrior(2.0 * (strata + 1), no_scale, (strata + 1) / 2, 1.0, sd_precision)


def _correlation_prior_sds(prior: Covariance, strata: int) -> list[float]:
    first, second = np.triu_indices(strata, 1)
    if isinstance(prior, Wishart):
        from scipy.stats import invwishart

        # Every 2 by 2 block of an inverse Wishart is one too, so none is near singular.
        assert prior.df is not None
        unit_draws = invwishart.rvs(prior.df - strata + 2, np.eye(2), 2000, random_state=0)
        blocks = [
            np.asarray(prior.R)[np.ix_(pair, pair)] for pair in zip(first, second, strict=True)
        ]
        draws = (factor @ unit_draws @ factor.T for factor in np.linalg.cholesky(blocks))
        return [float(np.std(s[:, 0, 1] / np.sqrt(s[:, 0, 0] * s[:, 1, 1]))) for s in draws]
    variance = 1 / (2 * prior.eta + strata - 1) if isinstance(prior, LKJ) else 1 / 3
    return [variance**0.5] * len(first)
