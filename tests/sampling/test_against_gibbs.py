"""NUTS diverges under Shwartz's prior, so the reference there is a sampler like BUGS's."""

import numpy as np
import pytest

import bayesprov as bp
from tests.cases import assert_same_posterior, count_model, counts, reported_draws


def plain_gibbs(events, trials, chains, draws, thinning):
    """Conjugate means and precision, and random-walk logits, for many chains side by side."""
    rng, (facilities, size) = np.random.default_rng(1), events.shape
    scale, first_second = 0.005 * (np.eye(size) + 1), np.triu_indices(size, 1)
    logits = np.log((events + 0.5) / (trials - events + 0.5)) + np.zeros((chains, 1, 1))
    mean, information, kept = logits.mean(axis=1), events * (1 - events / trials) + 0.5, []

    def log_density(x):
        deviation = x - mean[:, None]
        of_data = events * x - trials * np.logaddexp(0, x)
        return (of_data - deviation @ precision * deviation / 2).sum(axis=2)

    for sweep in range(-draws * thinning // 4, draws * thinning):
        deviation = logits - mean[:, None]
        root = np.linalg.cholesky(np.linalg.inv(scale + deviation.mT @ deviation))
        normals = root @ rng.normal(size=(chains, size, size + facilities))
        precision = normals @ normals.mT
        variance = np.linalg.inv(facilities * precision + 0.0001 * np.eye(size))
        noise = np.linalg.cholesky(variance) @ rng.normal(size=(chains, size, 1))
        mean = (variance @ precision @ logits.sum(axis=1)[..., None] + noise)[..., 0]
        axes = np.linalg.cholesky(np.linalg.inv(precision + np.diag(information.mean(axis=0))))
        density = log_density(logits)
        for _ in range(3):
            proposal = logits + 2.2 / np.sqrt(size) * rng.normal(size=logits.shape) @ axes.mT
            proposed = log_density(proposal)
            accept = np.log(rng.random(density.shape)) < proposed - density
            logits[accept], density[accept] = proposal[accept], proposed[accept]
        if sweep >= 0 and sweep % thinning == 0:
            covariance = np.linalg.inv(precision)
            sd = np.sqrt(np.einsum("ckk->ck", covariance))
            correlation = (covariance / sd[:, None] / sd[..., None])[:, *first_second]
            kept.append((mean, sd, correlation, (logits - mean[:, None]).reshape(chains, -1)))
    names = ("intercept", "sd_facility", "correlation_facility", "effect_facility")
    stacked = dict(zip(names, (np.stack(part, 1) for part in zip(*kept, strict=True)), strict=True))
    return {f"{name}[{i}]": v[..., i] for name, v in stacked.items() for i in range(v.shape[2])}


@pytest.mark.parametrize(
    ("size", "scheme"), [pytest.param(3, "tree", marks=pytest.mark.slow), (5, "grid")]
)
def test_same_posterior_as_conjugate_gibbs(size, scheme):
    table = counts(size, facilities=12, trials=60, intercept=-1.0, sd=0.5)
    table["eligible"] += 20
    events, trials = (
        table[name].to_numpy(float).reshape(-1, size) for name in ("events", "eligible")
    )
    fit = count_model(table, priors=bp.Priors.shwartz()).fit(seed=1, draws=4000)
    assert fit.about.scheme == scheme
    tuned = reported_draws(fit)
    assert_same_posterior(tuned, plain_gibbs(events, trials, chains=16, draws=1000, thinning=16))
