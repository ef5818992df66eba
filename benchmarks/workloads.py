"""Synthetic data shaped as the three papers', as public files, and as nothing was tuned on."""

from functools import partial

import numpy as np
import pandas as pd

import bayesprov as bp

LEVELS = ["hospital", "doctor"]


def _formula(outcome, table):
    return f"{outcome} ~ " + " + ".join(table.filter(regex=r"^x\d+$"))


def _provider(table, levels=LEVELS, link="probit"):
    options = {"levels": levels, "strata": "stratum", "link": link}
    return partial(bp.ProviderModel, table, _formula("outcome", table), **options)


def visits(levels, patients, **options):
    table, _ = bp.simulate.visits(levels, patients, seed=1, **options)
    return _provider(table, list(levels), options.get("link", "probit"))


def medicare(hospitals, **options):
    return _provider(bp.simulate.medicare(hospitals, seed=1, **options)[0])


def _composite(table, **options):
    roles = {"events": "events", "trials": "eligible", "expected_events": "expected_events"}
    roles |= {"estimate": "estimate", "se": "se"}
    options |= {role: column for role, column in roles.items() if column in table}
    return partial(bp.CompositeModel, table, provider="facility", indicator="indicator", **options)


def nursing(facilities, indicators=28, priors=None):
    return _composite(bp.simulate.indicators(facilities, indicators, seed=1)[0], priors=priors)


def mixed(facilities, **counts):
    """Indicators of several families, as CMS publishes them. Three cells in ten are absent."""
    rng, family = np.random.default_rng(1), np.repeat(list(counts), list(counts.values()))
    options = {"mean": np.where(family == "binomial", rng.uniform(-3, 2, len(family)), -0.3)}
    options |= {"sd": rng.uniform(0.25, 0.6, len(family)), "family": family.tolist()}
    return _composite(
        bp.simulate.indicators(facilities, len(family), absent=0.3, seed=1, **options)[0]
    )


def years(facilities, indicators, periods):
    rng = np.random.default_rng(1)
    mean = rng.uniform(-4, -2, indicators) + rng.normal(0, 0.1, (periods, indicators))
    options = {"years": periods, "persistence": 0.9, "residents": 170, "mean": mean}
    options |= {"sd": rng.uniform(0.25, 0.6, indicators)}
    return _composite(
        bp.simulate.indicators(facilities, indicators, seed=1, **options)[0], period="year"
    )


def stays():
    """Days in hospital, at hospitals of very different sizes."""
    sizes = np.random.default_rng(1).lognormal(4.8, 1, 300).round().astype(int).tolist()
    family = {"family": "negative_binomial"}
    options = {"strata": 1, "sd": 0.2, "intercept": 1.6, "covariates": [0.3, -0.2, 0.1, 0.05, 0]}
    table, _ = bp.simulate.visits({"hospital": 300}, sizes, seed=1, **family, **options)
    return partial(bp.ProviderModel, table, _formula("outcome", table), levels="hospital", **family)


def crossed(hospitals):
    """Three surgeons in ten also work at a second hospital."""
    options = {
        "strata": 1,
        "link": "logit",
        "intercept": -1.5,
        "covariates": [0.5, -0.3, 0.2, 0.1, 0],
    }
    options |= {"crossed": {"surgeon": 25 * hospitals}, "sd": {"hospital": 0.45, "surgeon": 0.35}}
    table, _ = bp.simulate.visits({"hospital": hospitals}, 1530, seed=1, **options)
    roles = {"levels": "hospital", "crossed": "surgeon"}
    return partial(bp.ProviderModel, table, _formula("outcome", table), **roles)


def patient_years(hospitals=300, conditions=6, years=8):
    """Patients' rows, too few for a dense covariance of every condition in every year."""
    options = {"strata": conditions, "sd": 0.35, "link": "logit", "intercept": -1.5}
    table, _ = bp.simulate.visits(
        {"hospital": hospitals}, 42, periods=years, persistence=0.9, seed=1, **options
    )
    return partial(_provider(table, "hospital", "logit"), period="period")


def discharges():
    table, _ = bp.simulate.discharges(seed=1)
    options = {"patient": "patient", "order": "visit", "method": "hierarchical"}
    return partial(bp.ReadmissionModel, table, _formula("readmitted", table), **options)


def hospital_covariate():
    table, _ = bp.simulate.visits({"hospital": 40, "doctor": 8}, 24, sd=0.4, seed=1)
    hospital = table["hospital"].factorize()[0]
    return _provider(table.assign(x2=np.random.default_rng(1).normal(size=40)[hospital]))


def one_giant():
    tiny, _ = bp.simulate.visits({"hospital": 40, "doctor": 2}, 8, sd=0.4, seed=1)
    giant, _ = bp.simulate.visits({"hospital": 1, "doctor": 200}, 40, sd=0.4, seed=2)
    return _provider(pd.concat([tiny, giant.assign(hospital="giant")]))


# Each makes its data, and returns a function that builds the model.
PAPERS = {
    "sim1": partial(visits, {"hospital": 30, "doctor": 30}, 20),
    "sim3": partial(visits, {"hospital": 225, "doctor": 4}, 4),
    "medicare-tenth": partial(medicare, 72),
    "medicare-rare": partial(medicare, 72, intercept=-2.9),
    "nursing": partial(nursing, 112),
    "nursing-shwartz": partial(nursing, 112, priors=bp.Priors.shwartz()),
    "discharges": discharges,
}
PUBLIC_FILES = {
    "infections": partial(mixed, 3000, poisson=6),
    "mixed": partial(mixed, 2000, binomial=6, poisson=6, estimate=8),
    "stays": stays,
    "years": partial(years, 330, 8, 6),
    "patient-years": patient_years,
    "crossed": partial(crossed, 72),
}
OTHER_SHAPES = {
    "4-strata": partial(visits, {"hospital": 30, "doctor": 6}, 40, strata=4, sd=0.5),
    "6-strata": partial(visits, {"hospital": 30, "doctor": 6}, 48, strata=6, sd=0.5),
    "hospital-covariate": hospital_covariate,
    "1%-events": partial(
        visits, {"hospital": 40, "doctor": 8}, 60, sd=0.4, intercept=-4.9, link="logit"
    ),
    "one-giant": one_giant,
    "3000-by-6": partial(nursing, 3000, 6),
    "three-levels": partial(visits, {"region": 12, "hospital": 6, "doctor": 6}, 16, sd=0.4),
    "medicare-wide": partial(medicare, 72, covariates=150),
}
LARGE = {
    "medicare": partial(medicare, 720),
    "nursing-national": partial(nursing, 15_000),
    "years-national": partial(years, 4500, 12, 10),
    "crossed-national": partial(crossed, 720),
    "medicare-x10": partial(medicare, 7200),
}
WORKLOADS = PAPERS | PUBLIC_FILES | OTHER_SHAPES | LARGE
