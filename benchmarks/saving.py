"""Time saving and loading a fit of Medicare's size: `python -m benchmarks.saving`."""

import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import bayesprov as bp


def timed(label, call):
    began, cpu = time.perf_counter(), time.process_time()
    result = call()
    print(f"{label}: {time.perf_counter() - began:.1f} s, {time.process_time() - cpu:.1f} CPU s")
    return result


def main():
    # The file's size depends on the providers and the draws, so few patients and short chains do.
    warnings.simplefilter("ignore", bp.ConvergenceWarning)
    visits, _ = bp.simulate.medicare(patients=6, covariates=2, seed=1)
    model = bp.ProviderModel(
        visits, "outcome ~ x1 + x2", levels=["hospital", "doctor"], strata="stratum", link="probit"
    )
    fit = timed(f"fit of {model.about.units}", lambda: model.fit(seed=1, chains=2, draws=500))
    timed("provider draws", fit.provider_draws)
    with TemporaryDirectory() as folder:
        path = Path(folder) / "fit.nc"
        timed("save", lambda: fit.save(path))
        loaded = timed(f"load of {path.stat().st_size / 1e6:.0f} MB", lambda: bp.load(path))
    assert loaded.rates("hospital").equals(fit.rates("hospital"))


if __name__ == "__main__":
    main()
