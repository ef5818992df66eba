"""The likelihood of the grid's cells, and the rule by which their proposals are refused."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from bayesprov.sampling.cell_fit import Likelihood
from bayesprov.sampling.grid.chain import GridSampler
from bayesprov.sampling.grid.kernels.cells import draw_normals, refuse
from bayesprov.sampling.grid.layout import lay_out, row_cells
from bayesprov.sampling.kernels.metropolis import new_move
from tests.sampling.grid.grids import Case


@pytest.mark.parametrize("kind", ["logit", "poisson"])
def test_a_range_of_any_width_has_the_mass_of_its_counts(kind):
    rng, target = np.random.default_rng(0), Case((kind,), 200).specification().target()
    design, rows = target.design, len(target.design.outcome)
    size = np.ceil(10 ** rng.uniform(0, 6, rows))
    lowest = np.floor(size * rng.beta(0.3, 0.3, rows))
    highest = np.minimum(lowest + np.floor(10 ** rng.uniform(0, 3.8, rows)), size)
    design = replace(design, outcome=lowest, outcome_upper=highest, trials=size, offset=0 * size)
    grid, _ = lay_out(replace(target, design=design, intercept_mean=0.0))
    likelihood, cell = Likelihood(grid.data, grid.dispersion, 0), row_cells(design)
    totals, found, wanted = np.zeros(grid.location.size), [], []
    for total in rng.normal(0, [1, 3, 10, 3], (rows, 4)).T:
        totals[cell] = total
        slope = likelihood.quadratic(totals, np.full(len(totals), 1e-7)).slope
        found.append([likelihood(totals)[cell], slope[cell]])
        exact = []
        for x, low, high, n in zip(total, lowest, highest, size, strict=True):
            counts = np.arange(low, high + 1)
            masses = counts * x - special.gammaln(counts + 1)
            if kind == "logit":
                masses -= special.gammaln(n - counts + 1) + n * np.logaddexp(0, x)
            else:
                masses += counts * np.log(n) - n * np.exp(x)
            mean = n * (special.expit(x) if kind == "logit" else np.exp(x))
            exact.append((special.logsumexp(masses), special.softmax(masses) @ counts - mean))
        wanted.append(np.transpose(exact))
    # Each cell's log-likelihood may be off by a constant.
    np.testing.assert_allclose(np.diff(found, axis=0), np.diff(wanted, axis=0), 1e-9, 1e-4)


def test_normal_draws_are_box_and_mullers():
    drawn, (radial, angular) = np.empty(20_000), np.random.default_rng(0).random((2, 10_000))
    draw_normals(drawn, 3.0, np.random.default_rng(0))
    wanted = 3 * np.sqrt(-2 * np.log1p(-radial)) * np.exp(2j * np.pi * (angular - 0.5))
    np.testing.assert_allclose(drawn, [*wanted.imag, *wanted.real], atol=1e-12)


def test_lanes_are_refused_independently_with_metropolis_chances():
    rng, move, lanes = np.random.default_rng(0), new_move(), np.zeros(7, np.int64)
    log_ratio, tally = np.array([-0.2, np.nan, -1.0, 0.5, np.inf, -0.05, -np.inf]), np.zeros(8)
    for _ in range(4000):
        refused = set(lanes[: refuse(move, log_ratio, lanes, rng)])
        assert refused - {0, 2, 5} == {1, 4, 6}
        tally[4 * (0 in refused) + 2 * (2 in refused) + (5 in refused)] += 1
    first, second, third = ([chance, 1 - chance] for chance in np.exp(log_ratio[[0, 2, 5]]))
    assert stats.chisquare(tally, 4000 * np.kron(np.kron(first, second), third)).pvalue > 1e-4


def test_a_rounded_percentage_of_a_million_has_a_stand_in_as_wide_as_its_range():
    """One that hugged an edge would leave the cell to crawl across the range."""
    target = Case(("logit",), 100).specification().target()
    percent = np.random.default_rng(0).integers(1, 40, len(target.design.outcome))
    lowest, highest = 1e4 * (percent - 0.5), 1e4 * (percent + 0.5)
    design = replace(target.design, outcome=lowest, outcome_upper=highest, trials=0 * lowest + 1e6)
    grid, cell = GridSampler(replace(target, design=design)).grid, row_cells(design)
    low, high = special.logit([lowest / 1e6, highest / 1e6]) - design.offset
    np.testing.assert_allclose(grid.precision.flat[cell] ** -0.5, (high - low) / 12**0.5, rtol=0.2)
    assert (np.abs(grid.location.flat[cell] - (low + high) / 2) < 0.1 * (high - low)).all()
