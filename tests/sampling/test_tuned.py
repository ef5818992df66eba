"""Running chains: seeds, lengths, thinning, convergence and interruption."""

import _thread
import os
import pickle
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import stats
from scipy.special import expit

import bayesprov as bp
from bayesprov.sampling import convergence, draws, tuned
from bayesprov.sampling.convergence import diagnose
from bayesprov.sampling.tree.chain import TreeChain, TreeSampler
from tests.cases import count_model, counts, patient_model
from tests.sampling.shapes import model_of


def test_a_seed_gives_the_same_draws_on_any_number_of_cores(monkeypatch):
    model, fits = patient_model(), []
    for cores in (1, 3):
        monkeypatch.setattr(tuned, "cpu_count", lambda cores=cores: cores)
        fits.append(model.fit(seed=5))
    assert fits[0].idata.identical(fits[1].idata)
    assert not fits[0].idata.identical(model.fit(seed=6).idata)


def test_an_unseeded_fit_records_a_seed_that_repeats_it():
    model = count_model(counts(1, trials=300))
    fit = model.fit()
    assert fit.idata.identical(model.fit(seed=fit.about.seed).idata)


def test_too_few_draws_warn_and_say_so():
    with pytest.warns(bp.ConvergenceWarning, match="ESS"):
        fit = patient_model().fit(seed=1, draws=20)
    assert not fit.converged
    assert "NOT CONVERGED" in repr(fit)


def test_chains_double_to_the_cap_and_thinning_keeps_draws_paired(monkeypatch):
    model = patient_model(units=(8,))
    whole = model.fit(seed=1, draws=4000)
    monkeypatch.setattr(convergence, "LEAST_ESS", 10**6)
    monkeypatch.setattr(convergence, "MOST_DRAWS", 4000)
    monkeypatch.setattr(draws, "_UNTHINNED_VALUES", 0)
    with pytest.warns(bp.ConvergenceWarning):
        grown = model.fit(seed=1)
    assert grown.idata["population"].identical(whole.idata["population"])
    assert grown.idata["posterior"].identical(
        whole.idata["posterior"].isel(draw=slice(None, None, 16))
    )


def test_a_stuck_or_wandering_parameter_fails():
    good = np.random.default_rng(0).normal(size=(4, 1000, 3))
    assert not diagnose({"sd": good}, {}).problems
    for bad in (
        np.ones((4, 1000)),
        good[..., 0] + np.arange(4)[:, None],
        np.full((4, 1000), np.nan),
    ):
        assert "of stuck" in diagnose({"sd": good, "stuck": bad}, {}).problems[0]


@pytest.mark.parametrize("seed", range(6))
def test_chains_that_start_where_the_density_overflows_recover(seed):
    model = count_model(counts(2, facilities=40), priors=bp.Priors.shwartz())
    sampler = TreeSampler(model.specification.target())
    sampler.centre.spread.position[2:] = -4.0, 4.0, -1.0
    population = np.empty((200, 5))
    chain = sampler.start(np.random.default_rng(seed))
    chain.run(-200, 200, 200, population, np.empty((1, 40, 2), np.float32))
    assert (population.std(axis=0) > 0).all()


def test_ctrl_c_stops_the_chains(monkeypatch):
    run, reached = TreeChain.run, []

    def interrupt_once(chain, start, stop, *more):
        if stop > 0 and not any(end > 0 for end in reached):
            _thread.interrupt_main()
        reached.append(stop)
        run(chain, start, stop, *more)

    monkeypatch.setattr(TreeChain, "run", interrupt_once)
    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        patient_model().fit(seed=1, draws=1_000_000)
    assert max(reached) < 1_000_000
    assert threading.active_count() == threads


UNCOMPILED = """
import pickle, sys
import numpy as np
sampler, population, effects = pickle.load(sys.stdin.buffer)
sampler.start(np.random.default_rng(1)).run(-1, 2, 1, population, effects)
pickle.dump((population, effects), sys.stdout.buffer)
"""


@pytest.mark.parametrize(
    "build",
    [
        lambda: patient_model("probit", 2, (3, 2)),
        lambda: patient_model("identity", 2, (3, 2), fixed="hospital"),
        lambda: model_of("negative binomial", 1, (3, 2), away=0.4, times=(2015, 2016)),
        lambda: model_of("normal", 2, (3,), times=(2015, 2016, 2018)),
    ],
)
def test_compiled_kernels_match_their_python_source(build):
    target = build().specification.target()
    sampler, levels = tuned.choose_sampler(target)(target), target.design.levels
    population = np.zeros((2, sum(target.population_sizes().values())))
    effects = np.zeros((2, sum(lv.size for lv in levels), np.prod(target.design.shape)), np.float32)
    output = subprocess.run(
        [sys.executable, "-c", UNCOMPILED],
        input=pickle.dumps((sampler, population, effects)),
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        stdout=subprocess.PIPE,
        check=True,
    ).stdout
    sampler.start(np.random.default_rng(1)).run(-1, 2, 1, population, effects)
    for compiled, plain in zip((population, effects), pickle.loads(output), strict=True):
        np.testing.assert_allclose(compiled, plain, atol=1e-6)


SEEDED_FIT = """
import sys
import bayesprov as bp
table, _ = bp.simulate.visits({"hospital": 30}, 40, strata=1, sd=0.5, seed=3)
fit = bp.ProviderModel(table, "outcome ~ x1", levels="hospital").fit(seed=1)
sys.stdout.buffer.write(fit.draws("intercept").tobytes())
"""


def test_the_process_that_compiles_draws_the_same_bits_as_a_later_one(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, later = (
        subprocess.check_output([sys.executable, "-c", SEEDED_FIT], env=environment)
        for _ in range(2)
    )
    assert list(tmp_path.rglob("sweeps-*.nbc"))
    assert first
    assert first == later


@pytest.mark.parametrize("fault", ["stuck in a tail", "one chain apart", "never moves"])
def test_one_bad_effect_among_thousands_fails_the_fit(fault):
    rng = np.random.default_rng(0)
    population = {"sd": rng.normal(size=(4, 1000))}
    effects = rng.normal(size=(4, 125, 5000, 2)).astype(np.float32)
    assert not diagnose(population, {"effect_doctor": effects}).problems
    bad = effects[:, :, 4321, 1]
    if fault == "stuck in a tail":
        bad[2, 40:70] = 4
    elif fault == "one chain apart":
        bad[0] += 2
    else:
        bad[:] = np.arange(4)[:, None]
    assert "effect_doctor" in diagnose(population, {"effect_doctor": effects}).problems[0]


@pytest.mark.parametrize("scale", [2.5, 10])
def test_the_fixed_effect_of_a_provider_with_no_events_matches_quadrature(scale):
    table = pd.DataFrame({"facility": range(30), "indicator": "a", "eligible": 20})
    table["events"] = np.arange(30) % 6
    fit = count_model(table, fixed="facility", priors=bp.Priors(intercept=scale)).fit(seed=1)
    assert fit.converged
    assert fit.about.scheme == "tree"
    totals = fit.draws("effect_facility")[..., 0] + fit.draws("intercept")
    # Totals are Normal(centre, scale), around a centre that has the rest of the intercept's prior.
    grid = np.linspace(-8 * scale, 8 * scale, 4001)
    centre = grid[1500:2500:5]
    prior = stats.norm.pdf(grid, centre[:, None], scale)
    likelihood = stats.binom.pmf(np.arange(6)[:, None], 20, expit(grid))
    evidence = prior @ likelihood.T
    weight = stats.norm.pdf(centre, 0, scale * np.sqrt(1 - 1 / 30)) * (evidence**5).prod(axis=1)
    posterior = weight / evidence[:, 0] @ prior * likelihood[0]
    for power in (1, 2):
        drawn = (totals[:, ::6] ** power).mean(axis=1).reshape(4, -1)
        wanted = np.average(grid**power, weights=posterior)
        assert abs(drawn.mean() - wanted) < 4 * array_stats.mcse(drawn)
