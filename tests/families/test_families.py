"""Each family's moments, score and draws follow from its own log-likelihood."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from bayesprov.families import catalogue
from bayesprov.families.binomial import Binomial
from bayesprov.families.estimate import Estimate
from bayesprov.families.negative_binomial import NegativeBinomial
from bayesprov.families.normal import Normal
from bayesprov.families.observed import Observed
from bayesprov.families.poisson import Poisson

COUNTS, LINE = np.arange(400.0), np.linspace(-20, 20, 4001)
CASES = [
    (Binomial(), COUNTS[:31], 30, 0),
    (Binomial("probit"), COUNTS[:2], 1, 0),
    (Poisson(per="expected events"), COUNTS, 2.5, 0),
    (NegativeBinomial(), COUNTS, 1, 0),
    (Normal(), LINE, 1, 0),
    (Estimate("logit"), LINE, 1, 0.7),
]
each_family = pytest.mark.parametrize(("family", "outcomes", "trials", "error"), CASES)


@each_family
@given(x=st.floats(-2, 2), dispersion=st.floats(0.8, 2))
def test_moments_and_information_by_brute_force(family, outcomes, trials, error, x, dispersion):
    rows, x = Observed.of(outcomes, trials, error), np.full(len(outcomes), x)
    mass = np.exp(family.log_likelihood(rows, x, dispersion)) * (outcomes[1] - outcomes[0])
    mean, score = family.mean(rows, x)[0], family.score(rows, x, dispersion)
    above, below = (family.log_likelihood(rows, x + h, dispersion) for h in (1e-5, -1e-5))
    np.testing.assert_allclose(score, (above - below) / 2e-5, rtol=1e-5, atol=1e-6)
    assert [mass.sum(), mass @ outcomes] == pytest.approx([1, mean], abs=1e-7)
    assert mass @ (outcomes - mean) ** 2 == pytest.approx(family.variance(rows, x, dispersion)[0])
    assert mass @ score**2 == pytest.approx(family.information(rows, x, dispersion)[0])


@each_family
def test_draws_have_those_moments(family, outcomes, trials, error):
    rows, x = Observed.of(np.zeros(50_000), trials, error), np.full(50_000, 0.4)
    residuals = family.draw(np.random.default_rng(0), rows, x, 1.5) - family.mean(rows, x)
    for values in (residuals, residuals**2 - family.variance(rows, x, 1.5)):
        assert abs(values.mean()) < 4.5 * stats.sem(values)
    assert catalogue.from_json(catalogue.to_json(family)) == family


@pytest.mark.parametrize("family", [Binomial(), Binomial("probit"), Poisson()], ids=str)
@given(x=st.floats(-12, 3), lowest=st.integers(0, 30_000), width=st.integers(1, 5000))
def test_a_wide_range_is_the_sum_of_its_counts_far_into_the_tails(family, x, lowest, width):
    counts, x = np.arange(lowest, lowest + width + 1.0), np.array([x])
    each = Observed.of(counts, 42_000)
    masses = family.log_likelihood(each, x)
    hidden = each.take(np.s_[:1])._replace(outcome_upper=counts[-1:])
    assert family.log_likelihood(hidden, x) == pytest.approx(special.logsumexp(masses), 1e-9, 1e-8)
    assert family.completed(hidden, x) == pytest.approx(
        special.softmax(masses) @ counts, 1e-7, 1e-9
    )


@pytest.mark.parametrize(("family", "outcomes", "trials", "error"), CASES)
def test_a_predictor_that_is_no_number_has_no_likelihood(family, outcomes, trials, error):
    rows = Observed.of(outcomes[:2], trials, error)
    with np.errstate(invalid="ignore"):
        assert np.isnan(family.log_likelihood(rows, np.full(2, np.nan), 1.0)).all()
