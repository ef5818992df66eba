"""Small data sets of every awkward shape, and a comparison of two sets of draws."""

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy import stats
from scipy.special import expit, ndtr

import bayesprov as bp

INVERSE_LINK = {"logit": expit, "probit": ndtr, "identity": lambda x: x}


def patients(
    link="logit", strata=2, units=(6, 3), per_cell=4, sd=0.7, rho=0.6, intercept=-0.3, seed=0
):
    """Return rows with a uneven number in each cell, some cells empty, and two covariates."""
    rng = np.random.default_rng(seed)
    leaves = int(np.prod(units))
    cell = np.repeat(np.arange(leaves * strata), rng.poisson(per_cell, leaves * strata))
    leaf, stratum = np.divmod(cell, strata)
    rows = pd.DataFrame({"group": [f"g{s}" for s in stratum]})
    rows["age"], rows["urgent"] = rng.normal(70, 10, len(rows)), rng.integers(0, 2, len(rows))
    predictor = intercept + 0.03 * (rows["age"] - 70) + 0.4 * rows["urgent"]
    covariance = sd**2 * (rho + (1 - rho) * np.eye(strata))
    for depth, name in enumerate(level_names(units)):
        rows[name] = leaf // int(np.prod(units[depth + 1 :]))
        predictor += rng.multivariate_normal(np.zeros(strata), covariance, leaves)[
            rows[name], stratum
        ]
    mean = INVERSE_LINK[link](predictor)
    return rows.assign(y=rng.normal(mean) if link == "identity" else rng.binomial(1, mean))


def level_names(units):
    return ["region", "hospital", "doctor"][-len(units) :]


def patient_model(
    link="logit", strata=2, units=(6, 3), formula="y ~ age + urgent", data=(), **options
):
    rows = patients(link, strata, units, **dict(data))
    return bp.ProviderModel(
        rows, formula, levels=level_names(units), strata="group", link=link, **options
    )


def counts(strata=5, facilities=30, trials=40, sd=0.6, rho=0.5, intercept=-2.0, seed=0):
    rng = np.random.default_rng(seed)
    covariance = sd**2 * (rho + (1 - rho) * np.eye(strata))
    logits = rng.multivariate_normal(np.full(strata, intercept), covariance, facilities).ravel()
    eligible = rng.poisson(trials * rng.exponential(size=len(logits)))
    facility, indicator = np.divmod(np.arange(len(logits)), strata)
    table = {"facility": facility, "indicator": indicator, "eligible": eligible}
    return pd.DataFrame(table).assign(events=rng.binomial(eligible, expit(logits)))


def count_model(table, **options):
    options = {"levels": "facility", "strata": "indicator", "trials": "eligible"} | options
    return bp.ProviderModel(table, "events ~ 1", **options)


def reported_draws(fit, most_effects=8):
    """Return chains by draws for each population parameter and a few effects of each level."""
    variables = dict(fit.idata["population"].data_vars)
    for name in (f"effect_{level}" for level in fit.about.levels):
        variables[name] = fit.idata["posterior"][name].transpose(..., "stratum")
    scalars = {}
    for name, variable in variables.items():
        flat = variable.to_numpy().reshape(*variable.shape[:2], -1).astype(float)
        step = -(-flat.shape[2] // most_effects) if name.startswith("effect") else 1
        scalars |= {f"{name}[{i}]": flat[:, :, i] for i in range(0, flat.shape[2], step)}
    return scalars


def assert_same_posterior(first, second):
    """Compare means, SDs and 5% tails in Monte Carlo errors, with a 1 in 1,000 false alarm."""
    scores = {}
    for name in first:
        pooled = np.concatenate([first[name].ravel(), second[name].ravel()])
        low, high = np.quantile(pooled, [0.05, 0.95])
        features = {
            "mean": lambda x: x,
            "spread": lambda x, centre=pooled.mean(): np.abs(x - centre),  # noqa: B008
            "variance": lambda x, centre=pooled.mean(): (x - centre) ** 2,  # noqa: B008
            "lower tail": lambda x, low=low: 1.0 * (x < low),
            "upper tail": lambda x, high=high: 1.0 * (x > high),
        }
        for label, feature in features.items():
            one, other = feature(first[name]), feature(second[name])
            error = np.hypot(array_stats.mcse(one), array_stats.mcse(other))
            scores[f"{label} of {name}"] = abs(one.mean() - other.mean()) / error
    worst = max(scores, key=scores.get)
    limit = stats.norm.isf(0.0005 / len(scores))
    assert scores[worst] < limit, f"{worst} differs by {scores[worst]:.1f} Monte Carlo errors"
