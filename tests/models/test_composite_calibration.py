import numpy as np
import pytest

import bayesprov as bp
from tests.composite_cases import model


@pytest.mark.slow
def test_intervals_cover_the_truth_at_the_papers_size():
    rates, strongest = [], []
    for seed in range(1, 11):
        counts, truth = bp.simulate.indicators(112, 28, seed=seed)
        fit = model(counts).fit(seed=seed)
        table, true = fit.rates(), truth.rates.to_numpy().ravel()
        rates.append((table["lower"] <= true) & (true <= table["upper"]))
        table, true = fit.correlations(), truth.correlation.to_numpy()[np.triu_indices(28, 1)]
        covered = (table["lower"] <= true) & (true <= table["upper"])
        strongest.append(covered[np.abs(true) >= np.quantile(np.abs(true), 0.95)])
    assert 0.92 <= np.mean(rates) <= 0.97
    assert np.mean(strongest) >= 0.9


@pytest.mark.slow
def test_the_raw_hrrp_file_converges(real_file):
    fit = bp.CompositeModel(
        real_file("hrrp_fy2025"),
        provider="Facility ID",
        indicator="Measure Name",
        events="Number of Readmissions",
        trials="Number of Discharges",
    ).fit(seed=1)
    assert fit.converged
    assert "10,170 cells hidden or missing along with the denominator" in repr(fit)
    assert fit.rates()["Facility ID"][0] == "010001"
