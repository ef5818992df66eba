"""Run a study's many fits: in parallel, resumably, with the same numbers for any worker count."""

import hashlib
import json
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import pandas as pd

from bayesprov import __version__
from bayesprov.arguments import finite, whole
from bayesprov.blas import one_blas_thread
from bayesprov.errors import ConvergenceWarning, DataError
from bayesprov.files import atomic_path
from bayesprov.results.fit import Fit
from bayesprov.sampling.draws import Request
from bayesprov.sampling.progress import progress_bar

type Result = tuple[pd.DataFrame, list[bool]]  # a table, and whether each fit behind it converged
type Task = Callable[..., Result | pd.DataFrame]
type Point = Mapping[str, str | float | bool | None]
type Folder = str | PathLike[str] | None


@dataclass(frozen=True, eq=False)
class Run:
    """What a study has produced so far.

    Attributes
    ----------
    table
        The point's columns, `replicate` (from 1) and the task's own, in replicate and point order.
        Where the task reports its fits and gives no `converged`, that says whether they all did.
    fits, unconverged
        How many fits were made, and how many of them fell short. They stay in the table.
    remaining
        The jobs that a time limit left for the next call.
    cpu_seconds
        The jobs' processor time. Jobs that share a process at the same time count each other's.
    """

    table: pd.DataFrame
    seed: int
    fits: int
    unconverged: int
    remaining: int
    cpu_seconds: float


class _Job(NamedTuple):
    point: Point
    replicate: int
    seed: int
    name: str  # a digest of the point, the replicate and the study's seed


def run_study(
    task: Task,
    points: Sequence[Point],
    *,
    shared: Mapping[str, Any] | None = None,
    replicates: int = 1,
    seed: int | None = None,
    workers: int | None = None,
    folder: Folder = None,
    time_limit: float | None = None,
    progress: bool | None = None,
) -> Run:
    """Call ``task(seed=, **shared, **point)`` for each replicate of each point.

    A job's seed comes from the study's seed, its point and its replicate alone. Neither the workers
    nor more points or replicates change its numbers. Each replicate starts before the next one.

    Parameters
    ----------
    task
        A module's function that returns a table, or a table and a list of its fits' `converged`.
        It should then fit with ``progress=False, warn=False``.
    points
        The settings that vary, as dicts of numbers and text.
    shared
        The arguments that do not, such as the data.
    workers, folder, time_limit
        As for `simulation_study`. Only this process writes to the folder. A job is filed there
        under a digest of all that defines it, so other settings never pick it up.

    Warns
    -----
    ConvergenceWarning
        Once, with the count of fits that did not converge.
    """
    shared = dict(shared or {})
    limit = float("inf") if time_limit is None else finite("time_limit", time_limit, 1, least=0)[0]
    if workers is not None and workers != -1:
        whole("workers", workers, 1)
    store = None if folder is None else _store(Path(folder).expanduser(), task, shared, seed)
    seed = Request.of(seed, 1, None, None).seed
    jobs = _jobs(points, whole("replicates", replicates, 1), seed)
    files = {} if store is None else {job.name: store / f"{job.name}.parquet" for job in jobs}
    done = {name: pd.read_parquet(path) for name, path in files.items() if path.exists()}
    waiting, began = [job for job in jobs if job.name not in done], time.monotonic()

    def in_time() -> Iterator[Any]:
        for job in waiting:
            yield joblib.delayed(_run_job)(task, shared, job)
            if time.monotonic() - began >= limit:
                return

    parallel = joblib.Parallel(
        workers, return_as="generator_unordered", batch_size=1, pre_dispatch="n_jobs"
    )
    with progress_bar(progress) as report:
        report(f"{len(done):,} of {len(jobs):,} jobs", len(done), len(jobs))
        for name, table in parallel(in_time()):
            done[name] = table
            if files:
                with atomic_path(files[name], overwrite=True) as temporary:
                    table.to_parquet(temporary)
            report(f"{len(done):,} of {len(jobs):,} jobs", len(done), len(jobs))
    return _gather(jobs, done, seed)


def chains_of(fit: Fit) -> int:
    """Return a fit's number of chains, which a study's further fits take over."""
    return fit.idata["population"].sizes["chain"]


def _jobs(points: Sequence[Point], replicates: int, seed: int) -> list[_Job]:
    texts = [
        json.dumps(dict(p), sort_keys=True, default=lambda value: value.item()) for p in points
    ]
    if not texts or len(set(texts)) < len(texts):
        raise DataError(f"A study needs at least one setting, and each only once, not {texts[:6]}.")
    jobs = []
    for replicate in range(1, replicates + 1):
        for point, text in zip(points, texts, strict=True):
            digest = hashlib.sha256(f"{seed} {replicate} {text}".encode()).hexdigest()
            jobs.append(_Job(point, replicate, int(digest[-8:], 16), digest[:32]))
    return jobs


def _run_job(task: Task, shared: dict[str, Any], job: _Job) -> tuple[str, pd.DataFrame]:
    began = time.process_time()
    # On one thread, BLAS's sums do not depend on how many cores a worker was given.
    with one_blas_thread():
        result = task(seed=job.seed, **shared, **job.point)
    table, converged = result if isinstance(result, tuple) else (result, [])
    table = table.reset_index(drop=True)
    if isinstance(result, tuple) and "converged" not in table:
        table["converged"] = all(converged)
    table.attrs = {
        "fits": len(converged),
        "unconverged": converged.count(False),
        "cpu_seconds": time.process_time() - began,
    }
    return job.name, table


def _store(folder: Path, task: Task, shared: dict[str, Any], seed: int | None) -> Path:
    if seed is None:
        raise DataError("A study resumes only under the same seed. Give `seed` with `folder`.")
    name = getattr(task, "__qualname__", "<unnamed>")
    if not name.isidentifier():
        raise DataError("To resume, the task must be a module's function, with no hidden settings.")
    digest = joblib.hash((__version__, task.__module__, name, shared))
    store = folder / f"{name.strip('_')}-{digest}"
    store.mkdir(parents=True, exist_ok=True)
    return store


def _gather(jobs: list[_Job], done: dict[str, pd.DataFrame], seed: int) -> Run:
    finished = [job for job in jobs if job.name in done]
    tables = [done[job.name] for job in finished]
    labels = pd.DataFrame([{**job.point, "replicate": job.replicate} for job in finished])
    labels = labels.loc[labels.index.repeat([len(table) for table in tables])]
    results = pd.concat(tables, ignore_index=True)
    results = results.drop(columns=labels.columns, errors="ignore")
    table = pd.concat([labels.reset_index(drop=True), results], axis=1)
    fits, unconverged, seconds = (
        sum(each.attrs[key] for each in tables) for key in ("fits", "unconverged", "cpu_seconds")
    )
    if unconverged:
        message = (
            f"{unconverged:,} of {fits:,} fits did not converge. "
            "Their results are kept, and marked in the column `converged`."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    return Run(table, seed, fits, unconverged, len(jobs) - len(finished), seconds)
