"""Time every public call on a workload, beside the fit that it summarises.

    python -m benchmarks.calls [WORKLOAD ...]

Calls run in the order shown, so the first that needs a shared pass over the rows pays for it.
"""

import resource
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path

import bayesprov as bp
from benchmarks.workloads import WORKLOADS, nursing, visits


def drawn(plot, *arguments):
    return lambda: plot(*arguments).savefig(BytesIO(), format="png")


def tables(fit, names):
    return {name: getattr(fit, name) for name in names.split()}


def provider_calls(fit, _table):
    top = fit.about.levels[0]
    calls = tables(fit, "rates ranks") | {"rates, direct": lambda: fit.rates(method="direct")}
    calls[f"rates, {top}"] = lambda: fit.rates(top)
    calls[f"rates, direct, {top}"] = lambda: fit.rates(top, "direct")
    calls[f"ranks, {top}"] = lambda: fit.ranks(top)
    calls |= tables(fit, "variation correlations effects flag_counts reliability cases_needed")
    calls |= tables(fit, "gaps disparity funnel predictive_check calibration loo")
    calls |= tables(fit, "reliability_by_volume rate_draws ratio_draws odds_ratios tiers")
    calls["compare"] = lambda: fit.compare(fit.units(top)[top][:2].tolist(), top)
    for name in ["caterpillar", "ranks", "funnel", "effect_by_volume", "correlation_posteriors"]:
        calls[f"plots.{name}"] = drawn(getattr(bp.plots, name), fit)
    calls["plots.model_graph"] = drawn(bp.plots.model_graph, fit.model)
    return calls


def composite_calls(fit, _table):
    cell = fit.providers[0], fit.strata[0]
    calls = tables(fit, "rates correlations composite ranks tiers tier_changes flags reliability")
    calls |= tables(
        fit, "indicators effects variation flag_counts reliability_by_volume cases_needed"
    )
    calls["compare"] = lambda: fit.compare(fit.providers[:2].tolist())
    calls |= {"explain": lambda: fit.explain(*cell), "payments": lambda: fit.payments(budget=1)}
    for name in ("shrinkage", "correlation_map", "composite", "tiers"):
        calls[f"plots.{name}"] = drawn(getattr(bp.plots, name), fit)
    return calls | {"plots.pulls": drawn(bp.plots.pulls, fit, *cell)}


def period_calls(fit):
    first = fit.units(level := fit.about.levels[0])[level][0]
    calls = tables(fit, "trends forecast") | {"rates, all periods": lambda: fit.rates(period="all")}
    return calls | {
        "plots.changes": drawn(bp.plots.changes, fit),
        "plots.course": drawn(bp.plots.course, fit, first),
    }


def readmission_calls(fit, table):
    fit, table = replace(fit, model=None), table[table["patient"].factorize()[0] % 5 < 2]
    names = ("predict", "performance", "calibration")
    calls = {name: partial(getattr(fit, name), table) for name in names}
    ids = {"patient": "patient", "order": "visit"}
    calls["split_patients"] = partial(bp.split_patients, table, patient="patient", seed=1)
    halves = calls["split_patients"]()
    calls["baseline_table"] = partial(bp.baseline_table, *halves, ["x1", "x3"], **ids)
    calls["plots.calibration"] = lambda: drawn(bp.plots.calibration, fit.calibration(table))()
    return calls


CALLS = {
    bp.ProviderModel: provider_calls,
    bp.CompositeModel: composite_calls,
    bp.ReadmissionModel: readmission_calls,
}


def timed(call):
    began = time.perf_counter()
    return call(), time.perf_counter() - began


def measure(build, folder, show=print):
    model, building = timed(build)
    fit, fitting = timed(lambda: model.fit(seed=1, progress=False))
    show(f"{'build':32}{building:8.2f} s\n{'fit':32}{fitting:8.2f} s")
    calls = CALLS[build.func](fit, build.args[0]) | tables(fit, "summary coefficients methods")
    calls |= period_calls(fit) if "period" in build.keywords else {}
    # A copy has cached nothing, so these three pay for all that they need.
    calls["report"] = lambda: bp.report(replace(fit), folder / "report.html", overwrite=True)
    calls["report, counts hidden"] = lambda: bp.report(
        replace(fit), folder / "hidden.html", overwrite=True, hide_counts_below=11
    )
    calls["save"] = lambda: replace(fit).save(folder / "fit.nc", overwrite=True)
    calls["load"] = lambda: bp.load(folder / "fit.nc")
    for name, call in calls.items():
        try:
            seconds = timed(call)[1]
        except bp.DataError as error:
            show(f"{name:32}does not apply: {error}")
            continue
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # Linux counts kilobytes
        show(f"{name:32}{seconds:8.2f} s{seconds / fitting:7.2f} fits, peak so far {peak:.2f} GB")
    sizes = (f"{path.name} {path.stat().st_size / 1e6:.1f} MB" for path in sorted(folder.iterdir()))
    show(", ".join(sizes))


def main():
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for small in (visits({"hospital": 8, "doctor": 3}, 40), nursing(20, 5)):
            measure(small, Path(folder), show=lambda line: None)  # imports and compiles
        for name in sys.argv[1:] or ["sim1", "nursing", "discharges", "medicare"]:
            print(name)
            measure(WORKLOADS[name](), Path(folder))


if __name__ == "__main__":
    main()
