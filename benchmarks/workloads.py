"""Synthetic data of the three papers' sizes, and of shapes that nothing was tuned on."""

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


def nursing(facilities, indicators=28, priors=None):
    table, _ = bp.simulate.indicators(facilities, indicators, seed=1)
    columns = {"provider": "facility", "indicator": "indicator", "events": "events"}
    return partial(bp.CompositeModel, table, **columns, trials="eligible", priors=priors)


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
    "medicare-x10": partial(medicare, 7200),
}
WORKLOADS = PAPERS | OTHER_SHAPES | LARGE
