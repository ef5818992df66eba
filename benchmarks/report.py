"""Time reports against their fits: `python -m benchmarks.report [NAME...]`."""

import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import bayesprov as bp
from benchmarks import workloads

WORKLOADS = {
    "small": lambda: workloads.visits({"hospital": 30, "doctor": 8}, 40, sd=0.4),
    "nursing": lambda: workloads.nursing(112),
    "doctors": lambda: workloads.medicare(720, covariates=2),
}


def timed(call, *arguments, **options):
    began = time.perf_counter()
    return call(*arguments, **options), time.perf_counter() - began


def main(names):
    for name in names or WORKLOADS:
        model = WORKLOADS[name]()()
        fit, seconds = timed(model.fit, seed=1, progress=False)
        print(f"{name} {fit.about.units}: fit {seconds:.1f} s", flush=True)
        with TemporaryDirectory() as folder:
            for below in (None, 11):
                # A copy has none of the tables that the last report left behind.
                target = Path(folder) / f"{below}.html"
                path, seconds = timed(bp.report, replace(fit), target, hide_counts_below=below)
                size = path.stat().st_size / 1e6
                print(f"  hiding below {below}: {seconds:.1f} s, {size:.1f} MB", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
