from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit

import bayesprov as bp
from bayesprov.families.binomial import Binomial
from bayesprov.families.poisson import Poisson
from tests.composite_cases import (
    awkward_counts,
    awkward_fit,
    cell_counts,
    model,
    plain_fit,
    two_years,
)


def test_every_column_matches_the_counts_and_the_draws():
    fit, counts = plain_fit(), two_years()[0]
    table, draws = fit.rates(ci_prob=0.8), fit.draws("rate").reshape(-1, len(counts))
    assert table[["facility", "indicator"]].equals(counts[["facility", "indicator"]])
    np.testing.assert_allclose(table["observed"], counts["events"] / counts["eligible"])
    np.testing.assert_allclose(table["mean"], draws.mean(axis=0, dtype=float))
    np.testing.assert_allclose(table["upper"], np.quantile(draws, 0.9, axis=0), rtol=1e-5)
    population = expit(fit.draws("intercept")).mean(axis=0)
    np.testing.assert_allclose(table["population"], np.tile(population, 60), rtol=1e-4)
    span = table[["observed", "population", "univariate"]]
    outside = (table["mean"] - table["mean"].clip(span.min(axis=1), span.max(axis=1))).abs()
    np.testing.assert_allclose(table["outside"], outside)
    marked = table["shrinkage"] == "nontypical"
    assert marked.equals(outside > 3 * table["mcse"])
    assert 0.1 < marked.mean() < 0.6


def test_with_correlations_fixed_at_zero_almost_no_cell_is_nontypical():
    counts, _ = bp.simulate.indicators(200, 3, mean=[-4, -2, 0], sd=0.8, correlation=0.7, seed=1)
    table = model(counts, priors=bp.Priors(covariance=bp.LKJ(1e6))).fit(seed=1).rates()
    assert (table["shrinkage"] == "nontypical").mean() < 0.01
    # The logit's curvature alone puts many outside the span of the observed and population rates.
    beyond = (table["mean"] - table["observed"]) * (table["mean"] - table["population"]) > 0
    assert beyond.mean() > 0.05


def test_offsets_enter_the_rate_and_the_population_rate():
    fit = awkward_fit()
    table = fit.rates()
    given = table.merge(awkward_counts(), on=["facility", "indicator"], suffixes=("", "_given"))
    np.testing.assert_allclose(given["expected"], given["expected_given"])
    centre = fit.draws("intercept")[:, None] + logit(table["expected"].to_numpy()).reshape(60, 3)
    np.testing.assert_allclose(table["population"], expit(centre).mean(axis=0).ravel(), rtol=1e-4)
    rates = expit(centre + fit.draws("effect_facility"))
    np.testing.assert_allclose(fit.draws("rate"), rates, rtol=1e-5)
    assert fit.draws("rate").dtype == np.float32


def test_empty_cells_are_imputed_and_hidden_ones_are_not():
    table = awkward_fit().rates().set_index(["facility", "indicator"])
    imputed = table.index[table["shrinkage"] == "imputed"].tolist()
    assert imputed == [("F00002", "QI01"), *(("F00003", f"QI0{k}") for k in (1, 2, 3))]
    known = awkward_counts().query("indicator == 'QI01'")
    usual = np.average(known["expected"], weights=known["eligible"])
    assert table.loc[("F00002", "QI01"), "expected"] == pytest.approx(usual)
    hidden = table[table["events"].isna()]
    assert len(hidden) == (awkward_counts()["events"] == "<5").sum() > 10
    assert hidden["observed"].isna().all()
    assert hidden["outside"].notna().all()


def test_a_rounded_percentage_is_observed_and_a_hidden_count_is_not():
    counts = cell_counts([[0, 1, 965, 995, 0]], [[209, 10, 975, 1000, 0]], [[42_000, *[1000] * 4]])
    np.testing.assert_array_equal(
        replace(counts, hidden_below=11).observed, [[0, np.nan, 0.97, 1, 0]]
    )
    assert counts.published.sum() == 1


@given(st.floats(-8, 8), st.integers(1, 10**6))
def test_no_events_never_look_worse_than_the_population_nor_all_events_better(centre, cases):
    families = (Binomial(), Binomial(), Poisson())
    counts = cell_counts(
        [[0, cases, 0]], [[0, cases, 0]], [[cases, cases, cases / 1e3]], families=families
    )
    none, every, unexposed = counts.own_predictor(np.full((1, 3), centre))[0]
    assert -np.inf < none < centre < every < np.inf
    assert -np.inf < unexposed < centre
