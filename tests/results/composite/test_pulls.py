import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

from bayesprov.errors import DataError
from bayesprov.results.composite.cell_counts import CellCounts
from bayesprov.results.composite.pulls import split_draws
from bayesprov.results.monte_carlo import mean_and_error
from bayesprov.results.posterior import correlation_matrices
from tests.composite_cases import awkward_fit, model, plain_fit


def plain_terms(fit, row, own):
    """Return draws of -P[k, l] * d[l], and of P[k, k]."""
    sd, pairs = (fit.draws(f"{name}_facility", thinned=True) for name in ("sd", "correlation"))
    precision = np.linalg.inv(correlation_matrices(pairs, 3) * sd[:, None] * sd[..., None])
    return -precision[:, own] * fit.draws("effect_facility")[:, row], precision[:, own, own]


@pytest.mark.parametrize("counts", [(3, 3, 25), (0, 0, 4), (1, 10, 60)])
def test_pulls_match_integration_over_a_grid(counts):
    sd, centre, offset = np.array([0.6, 0.9]), np.array([-1.5, -2.0]), np.array([0.3, -0.2])
    cells = CellCounts(
        *np.array([[counts[0], 0], [counts[1], 0], [counts[2], 50], offset])[:, None]
    )
    covariance = np.outer(sd, sd) * [[1, 0.7], [0.7, 1]]
    grid = np.stack(np.meshgrid(*[np.linspace(-6, 5, 300)] * 2), axis=-1).reshape(-1, 2)
    rate = expit(centre + offset + grid)
    possible = stats.binom.pmf(np.arange(counts[0], counts[1] + 1)[:, None], counts[2], rate[:, 0])
    mass = possible.sum(axis=0) * (1 - rate[:, 1]) ** 50
    mass *= stats.multivariate_normal(cov=covariance).pdf(grid)
    exact = -np.linalg.inv(covariance)[0] * np.average(grid, 0, mass) / counts[2]

    effect = np.random.default_rng(0).choice(grid, 4000, p=mass / mass.sum())
    known = (np.tile(values, (4000, 1)) for values in (centre, sd, [0.7]))
    pull, error = mean_and_error(split_draws(cells, (0, 0), *known, effect)[:, 0])
    assert (np.abs(pull - exact) < 4 * error).all()
    plain = -np.linalg.inv(covariance)[0] * effect / counts[2]
    assert error[1] < 0.5 * mean_and_error(plain)[1][1]


def test_pulls_match_their_definition():
    fit, scores = awkward_fit(), []
    cells = fit.rates().query("trials > 0")
    for place, cell in cells.groupby(cells["events"].isna()).head(8).iterrows():
        table = fit.explain(cell["facility"], cell["indicator"])
        plain, error = mean_and_error(plain_terms(fit, *divmod(place, 3))[0] / cell["trials"])
        scores += list((table["pull"] - plain) / np.hypot(error, table["mcse"]))
    assert np.abs(scores).max() < 4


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
    cells = CellCounts(*np.array([events, events, trials, np.zeros(4)])[:, None])
    known = (np.tile(values, (500, 1)) for values in (np.full(4, logit(0.2)), sd, pairs))
    evidence = split_draws(cells, (0, 0), *known, effect)[:, 1].mean(axis=0)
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
