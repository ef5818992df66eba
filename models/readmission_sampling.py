"""Readmission risk from repeated discharges: how sampling and modelling change the answer.

Patient i has n[i] discharges, and y[i, j] is 1 if the j-th is followed by a readmission.

    logit P(y[i, j] = 1) = x[i, j]' b

    first, all     the likelihood of the rows j = 1, or of all rows, as if independent
    gee, cwgee     sum_i w[i] a[i] D[i]' inv(V[i]) (y[i] - mu[i]) = 0,  w ~ Dirichlet(1, ..., 1),
                   with D = d mu / d b, an exchangeable V, and a[i] = 1 or 1 / n[i]
    hierarchical   logit P(y[i, j] = 1) = x[i, j]' b + u[i],  u[i] ~ Normal(0, sd)

Each method selects its variables on 60% of the patients and is scored on the rest, in the whole
cohort and in cohorts of 2,000 to 17,000 patients. The study's own discharges are not public, so
this runs on simulated ones of the same size, or on the UCI diabetes file.

    python models/readmission_sampling.py OUT [--diabetes diabetic_data.csv]
"""

import argparse
from pathlib import Path

import bayesprov as bp

DIABETES_CANDIDATES = [
    *("gender", "age", "time_in_hospital", "num_lab_procedures", "num_procedures"),
    *("num_medications", "number_outpatient", "number_emergency", "number_inpatient"),
    *("number_diagnoses", "max_glu_serum", "A1Cresult", "insulin", "change", "diabetesMed"),
]
FIGURES = ("auc", "discrimination", "correlation", "brier", "scaled_brier")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path, help="the folder for tables and figures")
    parser.add_argument("--diabetes", type=Path, help="the UCI file, in place of simulated data")
    parser.add_argument("--patients", type=int, default=17_284, help="how many to simulate")
    parser.add_argument("--sizes", type=int, nargs="+", help="the learning curves' cohorts")
    parser.add_argument("--replicates", type=int, default=1, help="cohorts of each size")
    parser.add_argument(
        "--correlation", choices=["exchangeable", "independence"], default="exchangeable"
    )
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    out, seed = arguments.out, arguments.seed
    out.mkdir(parents=True, exist_ok=True)

    if arguments.diabetes:
        stays = bp.datasets.diabetes(arguments.diabetes)
        # Ages come in decades. The three stays of unknown gender would separate the outcomes.
        adult = ~stays["age"].isin(["[0-10)", "[10-20)"])
        stays = stays[adult & stays["gender"].isin(["Female", "Male"])]
        candidates, ids = DIABETES_CANDIDATES, {"patient": "patient_nbr", "order": "encounter_id"}
    else:
        stays, truth = bp.simulate.discharges(arguments.patients, seed=seed)
        candidates, ids = list(truth.coefficients.index), {"patient": "patient", "order": "visit"}
    formula = "readmitted ~ " + " + ".join(candidates)
    study = {"correlation": arguments.correlation, "select": True, "seed": seed, **ids}

    comparison = bp.compare_methods(stays, formula, **study)
    sizes = bp.cluster_size(stays, outcome="readmitted", fits=comparison.fits, seed=seed, **ids)
    print(comparison, sizes, sep="\n\n", flush=True)
    curves = bp.learning_curves(
        stays,
        formula,
        sizes=arguments.sizes,
        replicates=arguments.replicates,
        workers=-1,
        folder=out / "cohorts",
        **study,
    )
    print(f"\n{curves}")

    halves = (comparison.training, comparison.validation)
    tables = {
        "baseline_first": bp.baseline_table(*halves, candidates, sample="first", **ids),
        "baseline_all": bp.baseline_table(*halves, candidates, **ids),
        "selection": comparison.selection(),
        "coefficients": comparison.coefficients(),
        "performance": comparison.performance(),
        "calibration": comparison.calibration(),
        "learning_curves": curves.table,
        "trends": curves.trends(),
        "differences": curves.differences(),
        "rates": sizes.rates,
        "discharges_per_patient": sizes.distribution,
        "cluster_size_correlations": sizes.correlations,
        "risk_by_discharges": sizes.risk,
    }
    for name, table in tables.items():
        table.to_csv(out / f"{name}.csv", index=False)
    figures = {measure: bp.plots.learning_curve(curves, measure) for measure in FIGURES}
    figures["risk_by_discharges"] = bp.plots.risk_by_discharges(sizes)
    figures["calibration"] = bp.plots.calibration(tables["calibration"])
    for name, figure in figures.items():
        figure.savefig(out / f"{name}.png", dpi=150)


if __name__ == "__main__":
    main()
