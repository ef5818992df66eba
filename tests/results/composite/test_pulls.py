import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

from bayesprov.errors import DataError
from bayesprov.families.binomial import Binomial
from bayesprov.families.estimate import Estimate, ExactScore
from bayesprov.families.poisson import Poisson
from bayesprov.results.composite import pulls
from bayesprov.results.composite.pulls import Splitter
from bayesprov.results.estimates import mean_and_error
from bayesprov.results.posterior import correlation_matrices
from tests.composite_cases import awkward_fit, cell_counts, cell_draws, model, plain_fit


def plain_terms(fit, row, own):
    """Return draws of -P[k, l] * d[l], and of P[k, k]."""
    sd, pairs = (fit.draws(f"{name}_facility", thinned=True) for name in ("sd", "correlation"))
    precision = np.linalg.inv(correlation_matrices(pairs, 3) * sd[:, None] * sd[..., None])
    return -precision[:, own] * fit.draws("effect_facility")[:, row], precision[:, own, own]


def splitter(counts, centre, sd, pairs, effect, persistence=((1.0,),)):
    """Return the splitter of one provider, whose population parameters are known."""
    intercept, sd, pairs, periods = (
        np.array([values] * len(effect), float) for values in (centre, sd, pairs, persistence)
    )
    return Splitter(cell_draws(counts, intercept, effect[:, :, None], sd), pairs, periods)


@pytest.mark.parametrize("each_draw", [True, False])
@pytest.mark.parametrize(
    ("family", "cell", "likelihood"),
    [
        (Binomial(), (3, 3, 25, 0), lambda x: stats.binom.pmf(3, 25, expit(x))),
        (Binomial(), (0, 0, 4, 0), lambda x: stats.binom.pmf(0, 4, expit(x))),
        (
            Binomial(),
            (1, 10, 60, 0),
            lambda x: stats.binom.cdf(10, 60, expit(x)) - expit(-x) ** 60,
        ),
        (Poisson(), (2, 2, 7.5, 0), lambda x: stats.poisson.pmf(2, 7.5 * np.exp(x))),
        (Poisson(), (0, 4, 30, 0), lambda x: stats.poisson.cdf(4, 30 * np.exp(x))),
        (Estimate(), (-1, -1, 1, 0.5), lambda x: stats.norm.pdf(-1, x, 0.5)),
    ],
)
def test_pulls_match_integration_over_a_grid(family, cell, likelihood, each_draw):
    sd, centre, offset = np.array([0.6, 0.9]), np.array([-1.5, -2.0]), np.array([0.3, -0.2])
    lowest, highest, trials, error = np.array([cell, (0, 0, 50, 0)]).T[:, None, None]
    counts = cell_counts(
        lowest, highest, trials, error=error, offset=offset, families=(family, Binomial())
    )
    covariance = np.outer(sd, sd) * [[1, 0.7], [0.7, 1]]
    grid = np.stack(np.meshgrid(*[np.linspace(-6, 5, 150)] * 2), axis=-1).reshape(-1, 2)
    predictor = centre + offset + grid
    mass = likelihood(predictor[:, 0]).clip(0) * expit(-predictor[:, 1]) ** 50
    mass *= stats.multivariate_normal(cov=covariance).pdf(grid)
    forces = -np.linalg.inv(covariance)[0] * (cell[3] ** 2 or 1 / cell[2])
    exact = forces * np.average(grid, 0, mass)
    if cell[0] == cell[1]:  # the identity itself
        move = np.average(family.rate(predictor[:, 0]), weights=mass) - cell[0] / cell[2]
        assert exact.sum() == pytest.approx(move, rel=1e-6)

    effect = np.random.default_rng(0).choice(grid, 4000, p=mass / mass.sum())
    split = replace(splitter(counts, [centre], sd, [0.7], effect[:, None]), each_draw=each_draw)
    pull, error = mean_and_error(split.pull_draws(0, 0, 0)[:, 0])
    assert (np.abs(pull - exact) < 4.5 * error).all()
    assert error[1] < 0.5 * mean_and_error(forces * effect)[1][1]


@pytest.mark.parametrize("each_draw", [True, False])
def test_both_splits_match_the_normal_closed_form_over_periods_with_an_exact_score(each_draw):
    seen = np.array([[0.5, -1.0, 2.0], [0.2, 0, -0.7]])
    present, noise = np.array([[1, 1, 1], [1, 0, 1]]), np.array([[0.5, 0.3, 0], [0.8, 0, 0]])
    families = (Estimate(), Estimate(), ExactScore())
    counts = cell_counts(*np.array([seen, seen, present])[:, :, None], families=families)
    counts = replace(counts, error=noise[:, None])
    sd, pairs, periods = np.array([1, 0.5, 2]), np.array([0.6, -0.4, 0.1]), [[1, 0.8], [0.8, 1]]
    prior, has = np.kron(periods, correlation_matrices(pairs, 3) * np.outer(sd, sd)), present > 0
    has = has.ravel()
    gain = np.zeros((6, 6))
    gain[:, has] = prior[:, has] @ np.linalg.inv((prior + np.diag(noise.ravel() ** 2))[has][:, has])
    mean = gain @ seen.ravel()
    spread = np.random.default_rng(0).multivariate_normal(0 * mean, prior - gain @ prior, 50)
    effect = (mean + np.vstack([spread, -spread])).reshape(-1, 2, 3)
    split = replace(splitter(counts, 0 * seen, sd, pairs, effect, periods), each_draw=each_draw)

    wanted = (gain * seen.ravel() * (1 - np.eye(6)))[3:]
    np.testing.assert_allclose(split.evidence(slice(1), 1)[0].reshape(3, 6), wanted, atol=1e-6)
    forces = -np.linalg.inv(prior) * mean
    found = [split.pull_draws(0, 1, k).mean(axis=0).ravel() for k in range(3)]
    np.testing.assert_allclose(found[0], forces[3] * 0.8**2, atol=1e-6)
    regression = forces[4] * (np.arange(6) != 4) / np.linalg.inv(prior)[4, 4]
    np.testing.assert_allclose(found[1], regression, atol=1e-6)
    assert not found[2].any()


def test_every_cell_at_once_is_explained_as_one_is():
    fit = awkward_fit()
    every = fit.explanations()
    np.testing.assert_allclose(every["start"] + every["evidence"].sum("source"), every["mean"])
    hidden = fit.point_rates().query("events.isna()").iloc[0]
    for cell in (("F00001", "QI02"), ("F00002", "QI01"), (hidden["facility"], hidden["indicator"])):
        found = every["evidence"].sel(facility=cell[0], indicator=cell[1])
        np.testing.assert_allclose(found, fit.explain(*cell)["evidence"], atol=1e-14)


def test_a_large_fits_shortcut_stays_close(monkeypatch):
    exact = plain_fit().explanations()["evidence"]
    monkeypatch.setattr(pulls, "_MOST_INVERTED_VALUES", 0)
    monkeypatch.setattr(pulls, "_MOST_CELL_DRAWS", 180 * 400)
    fit = replace(plain_fit())
    quick = fit.explanations()["evidence"]
    assert 0 < np.sqrt(((quick - exact) ** 2).sum() / (exact**2).sum()) < 0.1
    np.testing.assert_allclose(quick[4, 1], fit.explain("F00005", "QI02")["evidence"])


def test_pulls_match_their_definition():
    fit, scores = awkward_fit(), []
    cells = fit.rates().query("trials > 0")
    for place, cell in cells.groupby(cells["events"].isna()).head(8).iterrows():
        table = fit.explain(cell["facility"], cell["indicator"])
        plain, error = mean_and_error(plain_terms(fit, *divmod(place, 3))[0] / cell["trials"])
        scores += list((table["pull"] - plain) / np.hypot(error, table["mcse"]))
    assert np.abs(scores).max() < 5  # 48 values of t on 31 degrees of freedom: 1 in 1,000


def test_pulls_add_up_to_the_move_and_a_hidden_count_starts_within_its_range():
    fit = awkward_fit()
    cells = fit.rates()
    for _, cell in cells.groupby([cells["events"].isna(), cells["trials"] > 0]).head(3).iterrows():
        table = fit.explain(cell["facility"], cell["indicator"])
        origin = cell["mean"] - table["pull"].sum()
        assert table["evidence"].sum() == pytest.approx(table["pull"].sum())
        if np.isnan(cell["events"]):
            assert 1 < origin * cell["trials"] < 4
        else:
            expected = cell["observed" if cell["trials"] else "population"]
            assert origin == pytest.approx(expected, abs=1e-14)


def test_an_empty_cell_is_pulled_by_its_regression_on_the_others():
    fit = awkward_fit()
    terms, own = plain_terms(fit, 1, 0)
    table = fit.explain("F00002", "QI01")
    rate = table.loc[0, ["population", "shrunken"]].mean()
    linearised = rate * (1 - rate) * (terms / own[:, None]).mean(axis=0)[1:]
    np.testing.assert_allclose(table["pull"][1:], linearised, atol=0.1 * np.abs(linearised).max())


def test_evidence_matches_the_normal_closed_form_in_large_cells():
    events, trials = np.array([2050, 1900, 2090, 0]), np.array([10_000, 10_000, 10_000, 0])
    sd, pairs = np.full(4, 0.03), np.array([0.7, -0.4, 0.5, -0.2, 0.4, 0])
    covariance, noise = correlation_matrices(pairs, 4) * 0.03**2, np.eye(3) / (10_000 * 0.16)
    seen = logit(events[:3] / 10_000) - logit(0.2)
    gain = covariance[:, :3] @ np.linalg.inv(covariance[:3, :3] + noise)
    rng = np.random.default_rng(0)
    effect = rng.multivariate_normal(gain @ seen, covariance - gain @ covariance[:3], 500)
    counts = cell_counts([[events]], [[events]], [[trials]])
    split = splitter(counts, [np.full(4, logit(0.2))], sd, pairs, effect[:, None])
    evidence = split.evidence(slice(1), 0)[0][0, 0, 0]
    np.testing.assert_allclose(evidence[1:], [*(0.16 * gain[0] * seen)[1:], 0], rtol=0.04)


def test_the_papers_case_lands_below_its_observed_rate():
    script = runpy.run_path(Path(__file__).parents[3] / "models" / "shwartz_2012.py")
    fit = model(script["nontypical_case"](1)).fit(seed=1)
    paired = fit.correlations().query("first == 'QI 4'")
    assert (np.abs(paired["mean"] - [0.64, 0.52]) < 3 * paired["sd"]).all()
    cell = fit.rates().query("facility == 'Example' and indicator == 'QI 4'").iloc[0]
    assert cell["mean"] < 0.7 * cell["observed"]
    assert cell["observed"] < cell["univariate"] < cell["population"]
    assert cell["shrinkage"] == "nontypical"
    table = fit.explain("Example", "QI 4")
    assert table["observed"].tolist() == [0.12, 0, 0]
    np.testing.assert_allclose(table["correlation"], [1, *paired["mean"]])
    population, fifth, sixth = table["pull"]
    assert fifth < sixth < 0 < population


def test_unknown_labels_are_refused_with_a_hint():
    with pytest.raises(DataError, match=r"no facility 'f00001'.*closest.*F00001"):
        plain_fit().explain("f00001", "QI01")
    with pytest.raises(DataError, match=r"no indicator 'falls'.*QI01"):
        plain_fit().explain("F00001", "falls")
