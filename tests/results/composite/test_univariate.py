import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, log_expit, logsumexp

from bayesprov.families.binomial import Binomial
from bayesprov.families.estimate import Estimate
from bayesprov.families.poisson import Poisson
from bayesprov.results.composite import univariate
from tests.composite_cases import cell_counts, cell_draws, model, plain_fit, two_years


def one_cell(lowest, highest, trials, offset=0.0):
    return cell_counts([[lowest]], [[highest]], [[trials]], offset=offset)


def population_and_univariate(counts, mean, sd):
    return univariate.population_and_univariate(cell_draws(counts, mean, None, sd))


def on_a_fine_grid(lowest, highest, trials, centre, sd, points=40_001):
    logits = np.linspace(min(centre - 8 * sd, -14), max(centre + 8 * sd, 14), points)
    events = np.arange(lowest, highest + 1)[:, None]
    ways = stats.binom.logpmf(events, trials, 0.5)
    terms = ways + events * log_expit(logits) + (trials - events) * log_expit(-logits)
    log_mass = logsumexp(terms, axis=0) - ((logits - centre) / sd) ** 2 / 2
    return np.average(expit(logits), weights=np.exp(log_mass - log_mass.max()))


@given(
    trials=st.sampled_from([0, 1, 3, 20, 400, 50_000]),
    share=st.sampled_from([0, 0.01, 0.3, 1]),
    hidden=st.sampled_from([0, 9]),
    mean=st.floats(-7, 3),
    sd=st.floats(0.02, 2),
)
def test_one_cell_matches_a_fine_grid(trials, share, hidden, mean, sd):
    lowest = round(share * trials)
    highest = min(lowest + hidden, trials)
    draws = np.full((10, 1), mean), np.full((10, 1), sd)
    population, found = population_and_univariate(one_cell(lowest, highest, trials, 0.4), *draws)
    assert population.item() == pytest.approx(expit(mean + 0.4))
    expected = on_a_fine_grid(lowest, highest, trials, mean + 0.4, sd)
    assert found.item() == pytest.approx(expected, rel=2e-4)


@pytest.mark.parametrize(
    ("family", "cell", "likelihood"),
    [
        (Poisson(), (0, 0, 0.3, 0), lambda x: stats.poisson.pmf(0, 0.3 * np.exp(x))),
        (Poisson(), (900, 900, 80, 0), lambda x: stats.poisson.pmf(900, 80 * np.exp(x))),
        (Poisson(), (0, 10, 50, 0), lambda x: stats.poisson.cdf(10, 50 * np.exp(x))),
        (Binomial(), (0, 209, 42_000, 0), lambda x: stats.binom.cdf(209, 42_000, expit(x))),
        (Estimate("log"), (1.5, 1.5, 1, 0.4), lambda x: stats.norm.pdf(1.5, x, 0.4)),
        (Estimate(), (-3, -3, 1, 0.002), lambda x: stats.norm.pdf(-3, x, 0.002)),
    ],
)
def test_every_family_matches_a_fine_grid(family, cell, likelihood):
    lowest, highest, trials, error = cell
    counts = cell_counts([[lowest]], [[highest]], [[trials]], error=error, families=(family,))
    _, found = population_and_univariate(counts, np.full((5, 1), -2.0), np.full((5, 1), 1.3))
    grid = np.linspace(-12, 8, 40_001)
    mass = likelihood(grid) * stats.norm.pdf(grid, -2, 1.3)
    assert found.item() == pytest.approx(np.average(family.rate(grid), weights=mass), rel=1e-4)


@pytest.mark.parametrize(("events", "trials"), [(0, 47), (46, 200), (1, 2)])
def test_a_few_points_stand_for_all_the_draws_of_a_poorly_known_sd(events, trials):
    rng = np.random.default_rng(0)
    sd = np.abs(rng.normal(0.3, 0.35, 400)) + 0.02
    mean = rng.normal(-2.5 - 0.2 * sd, 0.1 + 0.3 * sd)
    each = [on_a_fine_grid(events, events, trials, *at, 3001) for at in zip(mean, sd, strict=True)]
    _, found = population_and_univariate(
        one_cell(events, events, trials), mean[:, None], sd[:, None]
    )
    # The draws themselves know this average only to a twentieth of its SD.
    assert found.item() == pytest.approx(np.mean(each), abs=0.01 * np.std(each))


def test_they_stand_too_for_the_vague_mean_of_an_indicator_with_no_events():
    mean = -6 - np.random.default_rng(0).exponential(20, (4000, 1))
    population, _ = population_and_univariate(one_cell(0, 0, 30), mean, np.full_like(mean, 0.5))
    assert population.item() == pytest.approx(expit(mean).mean(), rel=0.002)


def test_it_is_close_to_a_separate_fit_of_the_indicator():
    counts = two_years()[0]
    alone = model(counts[counts["indicator"] == "QI02"]).fit(seed=1).rates()
    assert (((alone["mean"] - alone["univariate"]) / alone["mcse"]) ** 2).mean() < 2.5
    together = plain_fit().rates().query("indicator == 'QI02'").reset_index()
    assert (np.abs(together["univariate"] - alone["mean"]) < 0.15 * alone["sd"]).all()
    assert (np.abs(together["mean"] - alone["mean"]) > 0.5 * alone["sd"]).any()


def test_an_sd_of_next_to_nothing_leaves_a_cell_at_the_population_rate():
    cell, point = [10.0, 10, 100, 0, -2.2, -2.1, 1], [1.0, 0, 1e-35]
    rates = univariate._average(Binomial("logit"), np.array([cell]), np.array([point]))
    assert rates.ravel() == pytest.approx(expit(-2.1))
