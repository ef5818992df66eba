"""Time the default fit beside NUTS, in effective draws a second.

    python -m benchmarks.sampler [WORKLOAD ...] [--nuts-draws N] [--own-nuts]

The figure is the smallest bulk ESS of any population parameter over the seconds of sampling,
warm-up included and compilation left out. For bayesprov those are the whole `fit()` call's.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from arviz_stats import ess

from benchmarks.workloads import LARGE, WORKLOADS


def least_ess(draws):
    return min(float(values.min()) for values in ess(draws).data_vars.values())


def time_fit(model, **options):
    began = time.perf_counter()
    fit = model.fit(seed=1, progress=False, **options)
    seconds = time.perf_counter() - began
    return fit, seconds, least_ess(fit.idata["population"].to_dataset())


def measure(name, nuts_draws, own_nuts):
    build = WORKLOADS[name]()  # keeps the table, whose memory counts
    model = build()
    model.fit(draws=8, chains=1, progress=False, warn=False)  # loads or compiles the kernels
    fit, seconds, effective = time_fit(model)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # Linux counts kilobytes
    rate = effective / seconds
    line = f"{name}: {model.about.rows:,} rows, {fit.about.scheme} sampler, "
    line += f"{'converged' if fit.converged else 'NOT CONVERGED'} in "
    line += f"{seconds:.1f} s and {peak:.2f} GB, {rate:.3g} ESS/s"
    print(line, flush=True)
    if nuts_draws:
        from benchmarks import nuts_baseline

        draws, seconds = nuts_baseline.sample(model.specification, nuts_draws, seed=1)
        effective = least_ess(draws)
        line = f"  NUTS: ESS {effective:.0f} in {seconds:.0f} s, {effective / seconds:.3g} ESS/s"
        print(f"{line}. Ratio {rate * seconds / effective:.1f}", flush=True)
    if own_nuts:
        model.fit(sampler="nuts", draws=8, chains=1, progress=False, warn=False)  # compiles
        fit, seconds, effective = time_fit(model, sampler="nuts")
        print(
            f"  sampler='nuts': {effective / seconds:.3g} ESS/s, converged {fit.converged}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--nuts-draws", type=int, help="1,000, or 0 (no NUTS) on the largest")
    parser.add_argument("--own-nuts", action="store_true", help="time sampler='nuts' too")
    arguments = parser.parse_args()
    # A process each, so that every peak of memory is its own.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in arguments.workloads or [name for name in WORKLOADS if name not in LARGE]:
            draws = arguments.nuts_draws
            draws = (0 if name in LARGE else 1000) if draws is None else draws
            pool.submit(measure, name, draws, arguments.own_nuts).result()


if __name__ == "__main__":
    main()
