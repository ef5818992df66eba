"""Shrinkage estimators for a composite measure of nursing-home quality (Shwartz et al. 2012).

For facility j and quality indicator i, with y events among n eligible residents:

    y[j, i] ~ Binomial(n[j, i], p[j, i])
    logit(p[j, :]) ~ MultivariateNormal(gamma, inv(T))
    gamma[i] ~ Normal(0, 100)
    T ~ Wishart(R, q), for q indicators, with R 0.01 on the diagonal and 0.005 elsewhere

A composite is sum_i w[j, i] p[j, i] / sum_i w[j, i], draw by draw, where w[j, i] is

    n[j, i]          facility-opportunity
    sum_j n[j, i]    population-opportunity
    1                equal
    sum_j y[j, i]    population-numerator

The paper's records are not public, so two years of counts are simulated. The first is fitted under
the paper's prior and under the default one, and the second is forecast.

    python models/shwartz_2012.py OUT
"""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logit

import bayesprov as bp

COLUMNS = {
    "provider": "facility",
    "indicator": "indicator",
    "events": "events",
    "trials": "eligible",
}
SCHEMES = ["facility-opportunity", "population-opportunity", "equal", "population-numerator"]
WEIGHTS = "population-opportunity"  # where one scheme is shown


def nontypical_case(seed: int) -> pd.DataFrame:
    """Return counts in which facility "Example" is the paper's case of nontypical shrinkage.

    QI 4 correlates 0.64 with QI 5 and 0.52 with QI 6. The facility has no events on those two, and
    is a little below the population on QI 4. All other figures are chosen here.
    """
    correlation = [[1, 0.64, 0.52], [0.64, 1, 0.4], [0.52, 0.4, 1]]
    means = logit([0.15, 0.12, 0.10])
    counts, _ = bp.simulate.indicators(
        1500, 3, residents=200, mean=means, sd=0.8, correlation=correlation, seed=seed
    )
    names = {"QI01": "QI 4", "QI02": "QI 5", "QI03": "QI 6"}
    example = {"indicator": list(names.values()), "events": [3, 0, 0], "eligible": [25, 80, 80]}
    others = counts.drop(columns="year").replace({"indicator": names})
    return pd.concat([others, pd.DataFrame(example).assign(facility="Example")], ignore_index=True)


def stacked(name: str, tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=[name]).reset_index(name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path, help="the folder for the tables and figures")
    parser.add_argument("--facilities", type=int, default=112)
    parser.add_argument("--indicators", type=int, default=28)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    seed = options.seed

    counts, truth = bp.simulate.indicators(
        options.facilities, options.indicators, years=2, seed=seed
    )
    first, second = counts[counts["year"] == 1], counts[counts["year"] == 2]
    model = bp.CompositeModel(first, **COLUMNS, min_indicators=1)  # the paper ranks every facility
    fit = model.with_priors(bp.Priors.shwartz()).fit(seed=seed)
    fits = {"paper": fit, "default": model.fit(seed=seed)}
    case = bp.CompositeModel(nontypical_case(seed), **COLUMNS).fit(seed=seed)

    true_rates = truth.rates.to_numpy().ravel()
    rates = stacked("prior", {p: f.rates().assign(true=true_rates) for p, f in fits.items()})
    forecast = stacked("prior", {p: bp.forecast_check(f, second, WEIGHTS) for p, f in fits.items()})
    changes = {f"observed to shrunken, {s}": fit.tier_changes(s) for s in SCHEMES}
    changes |= {f"{a} to {b}": fit.tier_changes(a, b) for a, b in combinations(SCHEMES, 2)}
    tables = {
        "rates": rates,
        "correlations": stacked("prior", {p: f.correlations() for p, f in fits.items()}),
        "composites": stacked("weights", {s: fit.composite(s) for s in SCHEMES}),
        "ranks": stacked("weights", {s: fit.ranks(s) for s in SCHEMES}),
        "tiers": stacked("weights", {s: fit.tiers(s) for s in SCHEMES}),
        "tier_changes": stacked("comparison", changes),
        "payments": fit.payments(WEIGHTS, budget=1_000_000, penalties=1_000_000),
        "forecast": forecast,
        "qi4_pulls": case.explain("Example", "QI 4"),
    }
    figures = {
        "shrinkage": bp.plots.shrinkage(fit),
        "correlations": bp.plots.correlation_map(fit),
        "composites": bp.plots.composite(fit, WEIGHTS),
        "tiers": bp.plots.tiers(fit, WEIGHTS),
        "qi4_shrinkage": bp.plots.shrinkage(case, "Example"),
        "qi4_pulls": bp.plots.pulls(case, "Example", "QI 4"),
    }
    options.out.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        table.to_csv(options.out / f"{name}.csv", index=False)
    for name, figure in figures.items():
        figure.savefig(options.out / f"{name}.png")

    covered = rates["true"].between(rates["lower"], rates["upper"]).groupby(rates["prior"]).mean()
    for prior, each in fits.items():
        print(f"The {prior} prior: {each.convergence_sentence()}")
        print(f"  Its 95% intervals hold {covered[prior]:.1%} of the true rates.")
    errors = forecast.pivot_table("rmse", ["target", "prior"], "estimate", sort=False)
    print(f"\nRoot mean squared errors for the second year:\n{np.round(errors, 4)}")


if __name__ == "__main__":
    main()
