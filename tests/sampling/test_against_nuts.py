"""Means, SDs and tails match those of NUTS on the PyMC model, within Monte Carlo error."""

import numpy as np
import nutpie
import pytest

import bayesprov as bp
from tests.cases import assert_same_posterior, count_model, counts, patient_model, reported_draws
from tests.sampling.shapes import mixed_kinds, model_of, poisson_counts


def separated():
    from tests.cases import patients

    rows = patients(units=(12,), per_cell=10)
    rows["rare"] = ((rows["y"] == 0) & (rows.index % 30 == 0)).astype(int)
    with pytest.warns(bp.DataWarning):
        return bp.ProviderModel(rows, "y ~ age + rare", levels="doctor", strata="group")


def censored(strata):
    table = counts(strata, facilities=25, trials=80)
    table["risk"] = np.linspace(0.05, 0.3, len(table))
    hidden = table["events"].between(1, 5)
    return count_model(
        table.assign(events=table["events"].mask(hidden)), expected="risk", suppressed_below=6
    )


def with_covariance(prior, strata):
    return count_model(counts(strata), priors=bp.Priors(covariance=prior))


QUICK = {
    "sparse probit": lambda: patient_model("probit", 2, (12, 3), data={"per_cell": 2, "sd": 1.0}),
}
LONG = {
    "grid": lambda: count_model(counts(5, trials=15)),
    **{
        f"{link}-{strata}": lambda link=link, strata=strata: patient_model(link, strata, (10, 3))
        for link in ("logit", "probit", "identity")
        for strata in (1, 2, 3, 4)
    },
    "rare events": lambda: patient_model(data={"intercept": -4.5, "per_cell": 25, "sd": 1.0}),
    "correlation near 1": lambda: patient_model(
        "probit", 2, (30,), data={"rho": 0.9999, "per_cell": 40}
    ),
    "SD of 0": lambda: patient_model("logit", 2, (10, 3), data={"sd": 0.0, "per_cell": 10}),
    "three levels": lambda: patient_model("logit", 2, (5, 3, 3), "y ~ age * group"),
    "fixed hospitals": lambda: patient_model("probit", 2, (5, 5), fixed="hospital"),
    "category without events": separated,
    "linear counts": lambda: count_model(counts(2), link="identity"),
    "censored": lambda: censored(2),
    "censored grid": lambda: censored(5),
    "LKJ": lambda: with_covariance(bp.LKJ(2), 3),
    "LKJ grid": lambda: with_covariance(bp.LKJ(1), 6),
    "Wishart": lambda: with_covariance(bp.Wishart(4.5, (1.0, 0.3)), 3),
    "sparse Poisson": lambda: poisson_counts(0.3, sd=1.2),
    "censored Poisson": lambda: poisson_counts(5.0, hidden_below=5),
    "negative binomial": lambda: model_of("negative binomial", 2, (8, 3)),
    "estimates": lambda: model_of("estimate", 2, (8, 3)),
    "mixed kinds": mixed_kinds,
    "nearly nested": lambda: model_of("logit", 2, (8, 3), 8, away=0.1),
    "fully crossed": lambda: model_of("poisson", 1, (6, 3), 8, away=1.0),
    "crossed with fixed hospitals and traits": lambda: model_of(
        "probit", 1, (5, 4), 12, away=0.3, fixed="hospital", traits="seniority"
    ),
    "periods": lambda: model_of("logit", 2, (6, 3), 12, times=(2015, 2016, 2019)),
    "Wishart grid": lambda: with_covariance(bp.Wishart(7.5, (1.5, 0.5)), 6),
}


def careful_nuts(model, names):
    """Run NUTS with short steps, since a reference must not miss the corners."""
    compiled = nutpie.compile_pymc_model(model.pymc)
    trace = nutpie.sample(
        compiled, draws=4000, tune=600, chains=4, seed=1, target_accept=0.95, progress_bar=False
    )
    scalars = {}
    for name in names:
        variable, index = name.removesuffix("]").split("[")
        values = trace.posterior[variable].transpose(..., "stratum", missing_dims="ignore").values
        scalars[name] = values.reshape(*values.shape[:2], -1)[:, :, int(index)]
    return scalars


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(n, marks=pytest.mark.slow) for n in LONG)])
def test_same_posterior_as_nuts(name):
    model = (QUICK | LONG)[name]()
    fit = model.fit(seed=1, draws=6000)
    assert fit.about.scheme == ("grid" if "grid" in name else "tree")
    tuned = reported_draws(fit)
    assert_same_posterior(tuned, careful_nuts(model, tuned))
