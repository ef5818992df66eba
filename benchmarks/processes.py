"""Time whole processes: start-up, first use, the command line, and one core against two."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import bayesprov as bp

OURS = """
import bayesprov as bp
counts = bp.datasets.surgical()
model = bp.ProviderModel(counts, "deaths ~ 1", levels="hospital", trials="operations")
print(model.fit(seed=1).rates())
"""
PLAIN_PYMC = """
import arviz as az, pymc as pm
deaths, operations = {deaths}, {operations}
with pm.Model():
    effect = pm.HalfNormal("sd") * pm.Normal("z", shape=12)
    rate = pm.Deterministic("rate", pm.math.invlogit(pm.Normal("mean", 0, 2.5) + effect))
    pm.Binomial("deaths", operations, rate, observed=deaths)
    print(az.summary(pm.sample(chains=4, progressbar=False, random_seed=1), var_names="rate"))
""".format(**bp.datasets.surgical().to_dict("list"))
ON_CORES = """
import os, time
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:{}])
from benchmarks.workloads import WORKLOADS, visits
visits(dict(hospital=5), 20)().fit(progress=False)
model, began = WORKLOADS["medicare-tenth"]()(), time.perf_counter()
model.fit(seed=1, progress=False)
print(time.perf_counter() - began)
"""


def run(*arguments, **environment):
    began = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, check=True)
    return time.perf_counter() - began, done.stdout


def command_line(folder):
    tables = {
        "provider": bp.simulate.visits(seed=1)[0],
        "composite": bp.simulate.indicators(seed=1)[0],
        "readmission": bp.simulate.discharges(seed=1)[0],
    }
    flags = {
        "provider": "--formula outcome~x1 --level hospital --level doctor --strata stratum "
        "--link probit",
        "composite": "--provider facility --indicator indicator --events events --trials eligible",
        "readmission": "--formula readmitted~x1+x2+x3 --patient patient --order visit",
    }
    commands = {"--help": [], "demo": []}
    for name, table in tables.items():
        table.to_csv(file := folder / f"{name}.csv", index=False)
        commands[name] = [file, *flags[name].split(), "--seed", 1, "--out", folder / name]
    commands["report"] = [folder / "provider" / "fit.nc", "--out", folder / "again.html"]
    for name, arguments in commands.items():
        # The first run may compile.
        overwrite = ["--overwrite"] * bool(arguments)
        seconds = [run("-m", "bayesprov", name, *arguments, *overwrite)[0] for _ in range(2)]
        print(f"bayesprov {name}: {seconds[1]:.1f} s")


def main():
    with tempfile.TemporaryDirectory() as folder:
        caches = {"NUMBA_CACHE_DIR": folder, "PYTENSOR_FLAGS": f"base_compiledir={folder}"}
        for use in ("first use", "a later process"):
            ours, plain = (run("-c", code, **caches)[0] for code in (OURS, PLAIN_PYMC))
            print(f"Surgical rates on {use}: {ours:.1f} s, plain PyMC {plain:.1f} s")
        command_line(Path(folder))
    one, two = (float(run("-c", ON_CORES.format(cores))[1]) for cores in (1, 2))
    print(f"medicare-tenth on one core {one:.2f} s, on two {two:.2f} s: {one / two:.2f} times")


if __name__ == "__main__":
    main()
