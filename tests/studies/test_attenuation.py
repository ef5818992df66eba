import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, ndtr, softmax

import bayesprov as bp
from bayesprov.studies.tree_moments import shrunken_covariances

UNITS = 200_000
CORRELATIONS, SDS = st.floats(-1, 1), st.tuples(st.floats(0.05, 3), st.floats(0.05, 3))


def effects(rng, correlation, sd, *shape):
    return sd * rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], shape)


def assert_predicts(predicted, estimates, approximation=0.0):
    batches = [np.corrcoef(batch.T)[0, 1] for batch in np.array_split(estimates, 40)]
    assert abs(predicted - np.mean(batches)) < 4 * stats.sem(batches) + approximation


@given(CORRELATIONS, SDS, st.tuples(st.integers(1, 500), st.integers(1, 500)), st.booleans())
def test_equal_sizes_give_equation_5(rho, tau, r, shrunken):
    spread = np.sqrt((tau[0] ** 2 + 4 / r[0]) * (tau[1] ** 2 + 4 / r[1]))
    found = bp.stratified_correlation(rho, tau, r, residual_sd=2, shrunken=shrunken)
    assert found == pytest.approx(rho * tau[0] * tau[1] / spread)


@pytest.mark.parametrize("shrunken", [True, False])
def test_unequal_sizes_by_simulation(shrunken):
    rng, sd = np.random.default_rng(1), np.array([0.3, 0.5])
    sizes = rng.poisson(rng.lognormal(2, 1.2, (UNITS, 1)) * [1, 0.3])
    seen = sizes[sizes.all(axis=1)]
    means = effects(rng, 0.9, sd, len(seen)) + rng.normal(0, seen**-0.5)
    estimates = means * sd**2 / (sd**2 + 1 / seen) if shrunken else means
    assert_predicts(bp.stratified_correlation(0.9, sd, sizes, shrunken=shrunken), estimates)


@pytest.mark.parametrize("doctor_correlation", [-0.5, 0.0, 0.95])
def test_hospitals_by_simulation(doctor_correlation):
    rng = np.random.default_rng(2)
    doctors = effects(rng, doctor_correlation, np.array([0.8, 0.6]), UNITS, 4)
    means = effects(rng, 0.7, 0.5, UNITS) + rng.normal(doctors, [2**-0.5, 5**-0.5]).mean(axis=1)
    within = bp.Doctors(4, (0.8, 0.6), doctor_correlation)
    assert_predicts(bp.stratified_correlation(0.7, 0.5, (2, 5), doctors=within), means)


@pytest.mark.parametrize(("link", "inverse"), [("probit", ndtr), ("logit", expit)])
@pytest.mark.parametrize(
    ("sd", "intercept", "patients"), [(0.2, -0.5, 35), (0.2, -1, 2000), (1.0, -3, 10), (1.0, 0, 2)]
)
def test_binary_outcomes_by_simulation(link, inverse, sd, intercept, patients):
    rng = np.random.default_rng(3)
    sizes = rng.choice([patients, 3 * patients], (UNITS, 2))
    chances = inverse(intercept + effects(rng, 0.95, sd, UNITS))
    events, grid = rng.binomial(sizes, chances), np.linspace(-6 * sd, 6 * sd, 401)
    shrunken = np.empty(events.shape)
    for size in (patients, 3 * patients):
        likelihood = stats.binom.logpmf(np.c_[: size + 1], size, inverse(intercept + grid))
        posterior_mean = softmax(likelihood - (grid / sd) ** 2 / 2, axis=1) @ grid
        shrunken[sizes == size] = posterior_mean[events[sizes == size]]
    setting = {"patients": sizes, "link": link, "rate": chances.mean()}
    assert_predicts(bp.stratified_correlation(0.95, sd, **setting), shrunken)
    assert_predicts(bp.stratified_correlation(0.95, sd, shrunken=False, **setting), events / sizes)


@pytest.mark.parametrize(("link", "inverse"), [("probit", ndtr), ("logit", expit)])
def test_hospitals_with_binary_outcomes_by_simulation(link, inverse):
    rng = np.random.default_rng(4)
    totals = effects(rng, 0.95, 0.25, UNITS, 1) + effects(rng, 0.5, 0.18, UNITS, 4)
    events = rng.binomial(10, inverse(totals - 0.8)).sum(axis=1)
    setting = {"link": link, "rate": events.mean() / 40, "doctors": bp.Doctors(4, 0.18, 0.5)}
    assert_predicts(
        bp.stratified_correlation(0.95, 0.25, 10, **setting), events, approximation=0.01
    )


@given(
    CORRELATIONS, SDS, st.floats(0.01, 0.5), st.sampled_from([{}, {"link": "logit", "rate": 0.1}])
)
def test_patients_needed_is_the_least_that_is_enough(rho, sd, within, setting):
    def attenuation(patients):
        return abs(rho - bp.stratified_correlation(rho, sd, patients, **setting))

    needed = bp.patients_needed(rho, sd, within, **setting)
    assert attenuation(needed) <= within + 1e-9
    assert needed == 1 or attenuation(needed - 1) > within


def test_no_number_of_patients_removes_the_noise_of_few_doctors():
    with pytest.raises(bp.DataError, match=r"tends to 0\.72"):
        bp.patients_needed(0.9, 1, 0.1, doctors=bp.Doctors(4, 1, 0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"correlation": 1.1}, "between -1 and 1"),
        ({"sd": 0}, "above 0"),
        ({"patients": [5, 10, 20]}, "two columns"),
        ({"patients": (5, 0)}, "both strata"),
        ({"patients": np.nan}, "finite"),
        ({"rate": 0.2}, "yes-or-no"),
        ({"link": "logit"}, "takes the `rate`"),
        ({"link": "logit", "rate": 20}, "between"),
        ({"doctors": 4}, "bp.Doctors"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(bp.DataError, match=message):
        bp.stratified_correlation(**{"correlation": 0.9, "sd": 1, "patients": 10} | options)


@given(st.integers(0, 1000), st.integers(1, 3), st.integers(1, 2))
def test_tree_moments_match_hendersons_equations(seed, depth, roots):
    rng, parents, above = np.random.default_rng(seed), [], roots
    for _ in range(depth):
        parents.append(np.repeat(np.arange(above), rng.integers(1, 4, above)))
        above = len(parents[-1])
    covariances = [stats.wishart.rvs(4, np.eye(3) / 4, random_state=rng) for _ in parents]
    precision = rng.exponential(3, (above, 3)) * (rng.random((above, 3)) < 0.8)
    blocks = [np.eye(above)]
    for parent in reversed(parents):
        blocks.insert(0, blocks[0] @ np.eye(parent.max() + 1)[parent])
    columns, sizes = np.hstack(blocks), [block.shape[1] for block in blocks]

    def estimator(s):
        penalty = np.repeat([0, *(1 / matrix[s, s] for matrix in covariances)], sizes)
        weighted = columns.T * precision[:, s]
        return np.linalg.pinv(weighted @ columns + np.diag(penalty)) @ weighted

    for s, t in [(0, 0), (0, 2), (2, 1)]:
        means = sum(c[s, t] * z @ z.T for c, z in zip(covariances, blocks[1:], strict=True))
        means += np.diag((s == t) / np.where(precision[:, s], precision[:, s], np.inf))
        expected = np.diag(estimator(s) @ means @ estimator(t).T)[roots:]
        found = shrunken_covariances(parents, covariances, precision, (s, t))
        np.testing.assert_allclose(np.concatenate(found), expected, atol=1e-8)
