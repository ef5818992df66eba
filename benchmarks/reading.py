"""Time reading and encoding a CSV file of patient rows beside `pandas.read_csv` alone."""

import tempfile
import timeit
from pathlib import Path

import numpy as np
import pandas as pd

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
    pandas, from_file, from_frame = (min(timeit.repeat(call, number=1, repeat=3)) for call in calls)
    print(
        f"{rows:,} by {covariates}: pandas {pandas:.3f} s, from the file {from_file:.3f} s "
        f"({from_file / pandas:.1f} times), from a DataFrame {from_frame:.3f} s"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for shape in ((18_000, 2), (130_000, 150), (1_260_000, 20)):
            compare(Path(folder) / "visits.csv", *shape)
