from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import bayesprov as bp
from bayesprov.studies.runner import run_study

POINTS = [{"scale": 1.0, "name": "narrow"}, {"scale": 5.0, "name": "wide"}]
CALLS = []


def draw(seed, scale, name, centre=0.0):
    CALLS.append(seed)
    return pd.DataFrame({"value": np.random.default_rng(seed).normal(np.sum(centre), scale, 2)})


def run(**options):
    CALLS.clear()
    return run_study(draw, **{"points": POINTS, "replicates": 3, "seed": 1} | options)


def test_rows_are_labelled_in_replicate_order_and_each_job_has_its_own_seed():
    table = run().table
    assert list(table) == ["scale", "name", "replicate", "value"]
    assert table["replicate"].tolist() == np.repeat([1, 2, 3], 4).tolist()
    assert table["name"].tolist() == ["narrow", "narrow", "wide", "wide"] * 3
    assert len(set(CALLS)) == 6
    assert not np.isin(run(seed=2).table["value"], table["value"]).any()


def test_other_points_and_replicates_leave_a_job_as_it_was():
    part = run().table.query("name == 'wide' and replicate < 3").reset_index(drop=True)
    assert_frame_equal(run(points=POINTS[1:], replicates=2).table, part)


def test_an_unseeded_study_reports_the_seed_that_repeats_it():
    first = run(seed=None)
    assert_frame_equal(run(seed=first.seed).table, first.table)


def test_worker_processes_give_the_same_numbers():
    table = run(workers=2).table
    assert not CALLS
    assert_frame_equal(table, run().table)


def test_a_time_limit_stops_cleanly_and_the_same_call_resumes(tmp_path):
    first = run(folder=tmp_path, time_limit=0)
    assert (len(CALLS), first.remaining, len(first.table)) == (1, 5, 2)
    second = run(folder=tmp_path)
    assert (len(CALLS), second.remaining) == (5, 0)
    assert_frame_equal(second.table, run().table)


def interrupted(seed, scale, name):
    if len(CALLS) == 4:
        raise KeyboardInterrupt
    return draw(seed, scale, name)


def test_an_interruption_loses_only_the_job_in_hand(tmp_path):
    expected = run().table
    CALLS.clear()
    with pytest.raises(KeyboardInterrupt):
        run_study(interrupted, POINTS, replicates=3, seed=1, folder=tmp_path)
    CALLS.clear()
    resumed = run_study(interrupted, POINTS, replicates=3, seed=1, folder=tmp_path)
    assert len(CALLS) == 2
    assert_frame_equal(resumed.table, expected)


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 2},
        {"shared": {"centre": pd.Series([0.0, 2.0])}},
        {"points": [{"scale": 2.0, "name": "narrow"}]},
    ],
)
def test_other_settings_never_pick_up_saved_results(tmp_path, change):
    settings = {"shared": {"centre": pd.Series([0.0, 1.0])}}
    run(folder=tmp_path, **settings)
    assert_frame_equal(
        run(folder=tmp_path, **settings | change).table, run(**settings | change).table
    )


@pytest.mark.parametrize("task", [lambda **job: draw(**job), partial(draw, centre=3)])
def test_a_task_with_hidden_settings_cannot_resume(tmp_path, task):
    with pytest.raises(bp.DataError, match="hidden settings"):
        run_study(task, POINTS, seed=1, folder=tmp_path)


@pytest.mark.parametrize(
    "change", [{"points": []}, {"points": POINTS * 2}, {"workers": 0}, {"replicates": 0}]
)
def test_bad_arguments_are_refused(change):
    with pytest.raises(bp.DataError):
        run(**change)


def fit_twice(seed, draws):
    table, _ = bp.simulate.visits({"hospital": 30}, 40, strata=1, sd=0.5, seed=seed)
    model = bp.ProviderModel(table, "outcome ~ x1", levels="hospital")
    options = {"seed": seed, "chains": 2, "progress": False, "warn": False}
    fits = [model.fit(draws=each, **options) for each in (None, draws)]
    return fits[1].coefficients(), [fit.converged for fit in fits]


def test_unconverged_fits_are_counted_marked_and_reported_once_even_on_resuming(tmp_path):
    for _ in range(2):
        with pytest.warns(bp.ConvergenceWarning, match="2 of 8 fits") as caught:
            study = run_study(
                fit_twice, [{"draws": 10}, {"draws": None}], replicates=2, seed=1, folder=tmp_path
            )
        assert len(caught) == 1
        assert (study.table["converged"] == study.table["draws"].isna()).all()


def test_a_dask_cluster_gives_the_same_fits(tmp_path):
    distributed = pytest.importorskip("distributed")
    study = partial(run_study, fit_twice, [{"draws": None}], replicates=3, seed=1)
    cluster = distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, local_directory=str(tmp_path),
    )  # fmt: skip
    with cluster, distributed.Client(cluster) as client, joblib.parallel_config(backend="dask"):
        remote = study(folder=tmp_path / "study")
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(executed.values()) >= 3
    assert remote.fits == 6
    assert_frame_equal(remote.table, study().table, check_exact=True)


def test_a_folder_may_start_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    run(folder="~/jobs")
    run(folder="~/jobs")
    assert not CALLS and [path.name for path in tmp_path.iterdir()] == ["home"]
