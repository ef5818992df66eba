from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from bayesprov.sampling.kernels import covariates
from bayesprov.sampling.packing import pack_covariates

KINDS = {
    "flag": lambda rng, rows: rng.random(rows) < 0.4,
    "rare flag": lambda rng, rows: rng.random(rows) < 0.01,
    "byte": lambda rng, rows: rng.integers(0, 256, rows),
    "past a byte": lambda rng, rows: rng.integers(250, 258, rows),
    "negative": lambda rng, rows: rng.integers(-1, 2, rows),
    "constant": lambda rng, rows: np.full(rows, 255),
    "measured": lambda rng, rows: rng.random(rows),
}


@given(st.lists(st.sampled_from(list(KINDS)), max_size=25), st.sampled_from([1, 7, 600, 4099]))
def test_packed_products_equal_plain_ones(kinds, rows):
    rng, columns = np.random.default_rng(rows), len(kinds)
    matrix = np.array([KINDS[kind](rng, rows) for kind in kinds], float).reshape(-1, rows).T
    mean, sd, coefficient = 0.5 + rng.random((3, columns))
    scales = SimpleNamespace(covariate_mean=mean, covariate_sd=sd)
    row = rng.integers(0, rows, rows)
    target = SimpleNamespace(design=SimpleNamespace(covariates=matrix), scales=scales)
    x, order = pack_covariates(target, row)
    assert sorted(order) == list(range(columns))
    plain, weight = ((matrix - mean) / sd)[row][:, order], rng.normal(size=rows)
    tallies = np.zeros((covariates.TALLIES, len(x.codes), covariates.PATTERNS))

    score = np.zeros(columns)
    for start, stop in ((0, rows // 3), (rows // 3, rows)):
        covariates.add_to_score(x, start, weight[start:stop], score, tallies)
    covariates.finish_score(x, score, tallies)
    assert_allclose(score, weight @ plain, atol=1e-8)

    predictor = weight.copy()
    covariates.write_tables(x, coefficient, tallies[0])
    for start, stop in ((0, rows // 3), (rows // 3, rows)):
        covariates.add_to_predictor(x, coefficient, tallies[0], start, predictor[start:stop])
    assert_allclose(predictor, weight + plain @ coefficient, atol=1e-8)

    scaled, sums, half = np.empty((columns, rows - rows // 2)), np.empty((columns, 2)), rows // 2
    covariates.scaled_columns(x, half, weight[half:], scaled)
    assert_allclose(scaled, weight[half:] * plain[half:].T)
    covariates.weighted_cell_sums(x, np.array([half, rows]), weight, sums)
    assert_allclose(sums[:, 1], scaled.sum(axis=1), atol=1e-8)
    assert_allclose(sums.sum(axis=1), score, atol=1e-8)
