"""Simulations 1 to 4 of O'Malley et al. (2022): joint against stratified estimation.

For patient k, in stratum s, of doctor j in hospital i:

    Y[i, j, k] = intercept[s] + 0.5 x[i, j, k] + lambda[i, s] + theta[i, j, s] + error[i, j, k]
    lambda[i, :], theta[i, j, :] ~ Normal(0, [[1, rho], [rho, 1]])
    B[i, j, k] = 1 if Y[i, j, k] > 0, else 0

The intercepts are 0 and 0.25, and x and the errors have variance 1. The probit and the linear
probability model are fitted to B, and the continuous model to Y. The same command resumes.

    python models/omalley_2022_simulations.py OUT --replicates 10 --workers 2
"""

import argparse
from pathlib import Path

import bayesprov as bp


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path, help="the folder for the tables and figures")
    parser.add_argument("--simulations", type=int, nargs="+", default=[1, 2, 3, 4])
    parser.add_argument("--model", default="probit", help="or linear_probability, or continuous")
    parser.add_argument("--skewed", action="store_true", help="draw chi-squared errors")
    parser.add_argument("--replicates", type=int, default=10)
    parser.add_argument("--workers", type=int, help="processes, or -1 for one a core")
    parser.add_argument("--time-limit", type=float, help="start no fit after so many seconds")
    parser.add_argument("--seed", type=int, default=1)
    options = vars(parser.parse_args())
    out = options.pop("out")

    study = bp.simulation_study(**options, folder=out / "replicates")
    performance = study.performance()
    name = options["model"] + "_skewed" * options["skewed"]
    study.table.to_csv(out / f"{name}_estimates.csv", index=False)
    performance.to_csv(out / f"{name}_performance.csv", index=False)
    for number in performance["simulation"].unique():
        bp.plots.simulation(performance, number).savefig(out / f"{name}_simulation_{number}.png")
    print(study)


if __name__ == "__main__":
    main()
