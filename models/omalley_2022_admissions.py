"""Table 3 of O'Malley et al. (2022): do doctors admit two groups of patients alike?

For visit k, in stratum s, to doctor j in hospital i:

    P(admitted) = Phi(intercept[s] + x[i, j, k] @ beta + lambda[i, s] + theta[i, j, s])
    lambda[i, :] ~ Normal(0, Omega), theta[i, j, :] ~ Normal(0, T)

The correlation in T is estimated jointly, and from one model for each stratum, among all doctors
and the busiest 50%, 10% and 5%. The paper had to use the linear probability model, which is
`--link identity`, and its Table S2 is `--fixed`. Its claims are not public, so each comparison gets
visits simulated at its cluster sizes and joint correlation. The strata's shares are chosen here.

    python models/omalley_2022_admissions.py OUT
"""

import argparse
from pathlib import Path

import pandas as pd

import bayesprov as bp

# Each comparison's strata with their shares of the visits, and its doctor correlation.
COMPARISONS = {
    "sex": ({"female": 0.6, "male": 0.4}, 0.98),
    "race": ({"White": 0.83, "non-White": 0.17}, 0.99),
    "medicaid": ({"dual": 0.22, "non-dual": 0.78}, 0.99),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path, help="the folder for the tables and figures")
    parser.add_argument("--comparisons", nargs="+", choices=COMPARISONS, default=list(COMPARISONS))
    parser.add_argument("--hospitals", type=int, default=720)
    parser.add_argument("--link", default="probit")
    parser.add_argument("--fixed", action="store_true", help="give hospitals fixed effects")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)

    tables = []
    for name in options.comparisons:
        shares, correlation = COMPARISONS[name]
        visits, truth = bp.simulate.medicare(
            options.hospitals,
            strata=list(shares),
            shares=list(shares.values()),
            correlation={"hospital": 0.95, "doctor": correlation},
            seed=options.seed,
        )
        fit = bp.ProviderModel(
            visits,
            f"outcome ~ {' + '.join(truth.coefficients.index)}",
            levels=["hospital", "doctor"],
            strata="stratum",
            link=options.link,
            fixed=["hospital"] if options.fixed else [],
        ).fit(seed=options.seed)
        tables.append(bp.compare_stratified(fit, top=(1, 0.5, 0.1, 0.05), seed=options.seed))
        figure = bp.plots.stratum_against_stratum(bp.stratified_effects(fit), fit.correlations())
        figure.savefig(options.out / f"doctors_by_{name}.png")

    table = pd.concat(tables, ignore_index=True)
    table.to_csv(options.out / "table_3.csv", index=False)
    doctors = table[table["level"] == "doctor"]
    bp.plots.attenuation(doctors).savefig(options.out / "table_3.png")
    print(doctors.round(3).to_string(index=False))


if __name__ == "__main__":
    main()
