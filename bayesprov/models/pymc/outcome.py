"""The observed variables of the PyMC model."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.random import Generator
from scipy.special import gammaln

from bayesprov.arrays import Floats
from bayesprov.data.design import Design, Link
from bayesprov.families.links import inverse_link
from bayesprov.models.pymc.likelihood_op import weighted_log_cdf


def add_outcome(design: Design, predictor: Any, residual_sd: Any) -> None:
    """Observe `outcome` on published rows and, if any are censored, `suppressed` on those."""
    model, censored = pm.modelcontext(None), design.censored
    if censored.any():
        model.add_coord("suppressed_row", np.flatnonzero(censored))
        _add_suppressed(design, predictor[np.flatnonzero(censored)])
        predictor = predictor[np.flatnonzero(~censored)]
    model.add_coord("row", np.flatnonzero(~censored))
    outcome, trials = design.outcome[~censored], design.trials[~censored]
    single = bool((trials == 1).all())
    if design.link == "identity" and single:
        pm.Normal("outcome", predictor, residual_sd, observed=outcome, dims="row")
    elif design.link == "identity":
        pm.CustomDist(
            "outcome",
            predictor,
            trials,
            residual_sd,
            logp=_summed_normal_logp,
            random=_summed_normal_draw,
            observed=outcome,
            dims="row",
        )
    else:
        pm.CustomDist(
            "outcome",
            predictor,
            trials,
            logp=partial(_bernoulli_logp if single else _binomial_logp, design.link),
            random=partial(_binomial_draw, design.link),
            observed=outcome.astype(np.int64),
            dtype="int64",
            dims="row",
        )


def _bernoulli_logp(link: Link, events: Any, predictor: Any, _trials: Any) -> Any:
    return weighted_log_cdf(link, 2.0 * events - 1.0, predictor)


def _binomial_logp(link: Link, events: Any, predictor: Any, trials: Any) -> Any:
    ways = pt.gammaln(trials + 1) - pt.gammaln(events + 1.0) - pt.gammaln(trials - events + 1)
    of_events = weighted_log_cdf(link, events, predictor)
    return ways + of_events + weighted_log_cdf(link, events - trials, predictor)


def _binomial_draw(link: Link, predictor: Floats, trials: Floats, rng: Generator, size: Any) -> Any:
    return rng.binomial(trials.astype(np.int64), inverse_link(link, predictor), size)


def _summed_normal_logp(events: Any, mean: Any, trials: Any, sd: Any) -> Any:
    """Return the linear probability model's log-likelihood of the patients behind a count."""
    squares = events - 2 * events * mean + trials * mean**2
    return -trials * pt.log(np.sqrt(2 * np.pi) * sd) - squares / (2 * sd**2)


def _summed_normal_draw(mean: Floats, trials: Floats, sd: Floats, rng: Generator, size: Any) -> Any:
    return rng.normal(trials * mean, np.sqrt(trials) * sd, size)


def _add_suppressed(design: Design, predictor: Any) -> None:
    """Observe that each hidden count lies in its range, as a yes that has the range's mass."""
    lowest, highest, trials = (
        values[design.censored, None]
        for values in (design.outcome, design.outcome_upper, design.trials)
    )
    steps = lowest + np.arange((highest - lowest).max() + 1)
    counts = np.minimum(steps, highest)
    ways = gammaln(trials + 1) - gammaln(counts + 1) - gammaln(trials - counts + 1)
    log_event, log_none = (
        weighted_log_cdf(design.link, s, predictor)[:, None] for s in (1.0, -1.0)
    )
    terms = np.where(steps > highest, -np.inf, ways) + counts * log_event
    pm.CustomDist(
        "suppressed",
        pt.logsumexp(terms + (trials - counts) * log_none, axis=1),
        logp=lambda hidden, log_mass: pt.switch(hidden, log_mass, pt.log1mexp(log_mass)),
        random=lambda log_mass, rng, size: rng.binomial(1, np.exp(np.minimum(log_mass, 0)), size),
        observed=np.ones(len(trials), np.int64),
        dtype="int64",
        dims="suppressed_row",
    )
