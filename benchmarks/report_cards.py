"""Time each report card against the fit, at the size of O'Malley's Medicare sample.

python -m benchmarks.report_cards [CARD ...]
"""

import resource
import sys
import time

import bayesprov as bp

CARDS = {
    "indirect": lambda fit, level: fit.rates(level),
    "direct": lambda fit, level: fit.rates(level, "direct"),
    "ranks": lambda fit, level: fit.ranks(level),
}
LEVELS = ["hospital", "doctor"]


def timed(name, call, *arguments, **options):
    began, worked = time.perf_counter(), time.process_time()
    result = call(*arguments, **options)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # Linux counts kilobytes
    seconds, processor = time.perf_counter() - began, time.process_time() - worked
    print(f"{name:20} {seconds:6.1f} s, {processor:6.1f} CPU s, peak {peak:.2f} GB", flush=True)
    return result


def model_of(hospitals):
    table, _ = bp.simulate.medicare(hospitals, seed=1)
    formula = "outcome ~ " + " + ".join(table.filter(regex=r"^x\d+$"))
    return table, bp.ProviderModel(table, formula, levels=LEVELS, strata="stratum", link="probit")


def main():
    model_of(3)[1].fit(seed=1, progress=False).rates(method="direct")  # compiles
    table, model = model_of(720)
    print(f"{len(table):,} rows. The first card pays for the pass over them that all share.")
    fit = timed("fit", model.fit, seed=1, progress=False)
    for name in sys.argv[1:] or CARDS:
        for level in LEVELS:
            timed(f"{name}, {level}", CARDS[name], fit, level)


if __name__ == "__main__":
    main()
