"""Time reading and encoding a CSV file of patient rows beside `pandas.read_csv` alone.

    python -m benchmarks.reading [FILE ...]

Files that are named are only read, since they come with no model.
"""

import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from bayesprov import read_table
from bayesprov.data.encoding import encode


def visits(rows: int, covariates: int) -> pd.DataFrame:
    """Two continuous covariates and the rest 0/1, with 70 visits a doctor and 25 doctors a site."""
    rng = np.random.default_rng(1)
    doctor = np.arange(rows) // 70
    x = (rng.random((rows, covariates)) < 0.3).astype(float)
    x[:, :2] = rng.standard_normal((rows, 2)).round(3)
    table = pd.DataFrame(x).add_prefix("x")
    return table.assign(
        hospital=[f"H{number:04d}" for number in doctor // 25],
        doctor=[f"D{number:06d}" for number in doctor],
        sex=rng.choice(["female", "male"], rows),
        admitted=rng.integers(0, 2, rows),
    )


def best_of_three(call) -> float:
    return min(timeit.repeat(call, number=1, repeat=3))


def compare(path: Path, rows: int, covariates: int) -> None:
    table = visits(rows, covariates)
    table.to_csv(path, index=False)
    formula = "admitted ~ " + " + ".join(table.columns[:covariates])
    options = {"levels": ["hospital", "doctor"], "strata": "sex"}
    calls = (
        lambda: pd.read_csv(path),
        lambda: encode(path, formula, **options),
        lambda: encode(table, formula, **options),
    )
    pandas, from_file, from_frame = map(best_of_three, calls)
    print(
        f"{rows:,} by {covariates}: pandas {pandas:.3f} s, from the file {from_file:.3f} s "
        f"({from_file / pandas:.1f} times), from a DataFrame {from_frame:.3f} s"
    )


def main() -> None:
    for file in sys.argv[1:]:
        pandas = best_of_three(partial(pd.read_csv, file, encoding_errors="replace"))
        ours = best_of_three(partial(read_table, file))
        print(f"{Path(file).name}: pandas {pandas:.3f} s, read_table {ours:.3f} s")
    with tempfile.TemporaryDirectory() as folder:
        for shape in ((18_000, 2), (130_000, 150), (1_260_000, 20)):
            compare(Path(folder) / "visits.csv", *shape)


if __name__ == "__main__":
    main()
