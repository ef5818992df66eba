"""Time a GEE posterior of 1,000 draws beside one statsmodels point fit of the same equations.

Both start from the table and are timed in turn, after one small fit has loaded their code.

    python benchmarks/gee.py [--repeats 3] [--correlation independence]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import pandas as pd
import statsmodels.api as sm

import bayesprov as bp


def posterior(stays: pd.DataFrame, terms: list[str], method: Any, correlation: Any) -> pd.DataFrame:
    formula = "readmitted ~ " + " + ".join(terms)
    options = {"patient": "patient", "order": "visit", "method": method, "correlation": correlation}
    return bp.ReadmissionModel(stays, formula, **options).fit(seed=1, progress=False).solution()


def point_fit(stays: pd.DataFrame, terms: list[str], method: str, correlation: str) -> Any:
    """Fit from plain arrays and integer ids, which is statsmodels' quickest way."""
    patient = stays["patient"].factorize()[0]
    sizes = stays.groupby(patient)["visit"].transform("size").to_numpy()
    return sm.GEE(
        stays["readmitted"].to_numpy(),
        sm.add_constant(stays[terms].to_numpy()),
        patient,
        family=sm.families.Binomial(),
        cov_struct=getattr(sm.cov_struct, correlation.title())(),
        weights=1 / sizes if method == "cwgee" else None,
    ).fit()


def timed(call: Callable[[], Any]) -> tuple[float, float, Any]:
    wall, processor = time.perf_counter(), time.process_time()
    result = call()
    return time.perf_counter() - wall, time.process_time() - processor, result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--method", nargs="+", default=["gee", "cwgee"])
    parser.add_argument("--correlation", nargs="+", default=["independence", "exchangeable"])
    arguments = parser.parse_args()
    stays, truth = bp.simulate.discharges(seed=1)
    terms = list(truth.coefficients.index)
    for fit in (posterior, point_fit):
        fit(stays.head(2000), terms[:2], "gee", "independence")
    print(f"{len(stays):,} discharges by {len(terms)} covariates; medians of {arguments.repeats}")
    for correlation in arguments.correlation:
        for method in arguments.method:
            calls = [
                partial(fit, stays, terms, method, correlation) for fit in (posterior, point_fit)
            ]
            ours, theirs = zip(*(map(timed, calls) for _ in range(arguments.repeats)), strict=True)
            wall, processor, other = (
                median(run[at] for run in runs) for runs, at in ((ours, 0), (ours, 1), (theirs, 0))
            )
            solution, oracle = ours[0][2], theirs[0][2]
            gap = (abs(solution["estimate"] - oracle.params) / solution["robust_se"]).max()
            print(
                f"{method}, {correlation}: {wall:.2f} s ({processor:.2f} s of processor time), "
                f"statsmodels {other:.2f} s, ratio {other / wall:.1f}. Solutions differ by at most "
                f"{gap:.1g} SE{'' if oracle.converged else '; statsmodels did not converge'}.",
                flush=True,
            )


if __name__ == "__main__":
    main()
