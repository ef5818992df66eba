"""Table 4 of O'Malley et al. (2022): hospitals' readmission ratios in 2016 and 2019.

The paper correlates CMS's excess readmission ratios among ever larger hospitals. Beside that stands
the joint model that it did not fit. For hospital i in year t, and each condition apart:

    readmissions[i, t] ~ Binomial(discharges[i, t], p[i, t])
    logit(p[i, t]) = logit(expected[i, t]) + intercept[t] + lambda[i, t]
    lambda[i, :] ~ Normal(0, Omega)

The files are the hospital files of the Hospital Readmissions Reduction Program, which CMS publishes
for each fiscal year. Maryland, which is exempt from the program, is left out.

    python models/omalley_2022_readmissions.py FY2016.csv FY2019.csv OUT
"""

import argparse
from pathlib import Path

import pandas as pd

import bayesprov as bp


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", type=Path, nargs=2, help="two years' files, as published")
    parser.add_argument("out", type=Path, help="the folder for the table and the figure")
    parser.add_argument("--conditions", nargs="+", default=["AMI", "HF", "PN"])
    parser.add_argument("--thresholds", type=int, nargs="+", default=[0, 100, 200, 500, 800, 1000])
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    earlier, later = sorted(map(bp.datasets.hrrp, options.files), key=lambda t: t["start"].min())
    if earlier["end"].max() >= later["start"].min():
        parser.error("The two periods share patients. Choose years at least three apart.")
    reports = pd.concat([earlier.assign(period=1), later.assign(period=2)])
    table = bp.compare_periods(
        reports[(reports["state"] != "MD") & reports["condition"].isin(options.conditions)],
        provider="hospital",
        period="period",
        measure="ratio",
        cases="discharges",
        events="readmissions",
        expected="expected",
        by="condition",
        thresholds=options.thresholds,
        seed=options.seed,
    )
    options.out.mkdir(parents=True, exist_ok=True)
    table.to_csv(options.out / "table_4.csv", index=False)
    bp.plots.attenuation(table).savefig(options.out / "table_4.png")
    print(table.round(3).to_string(index=False))


if __name__ == "__main__":
    main()
