"""Run the tuned sampler's chains on threads until they converge."""

import threading
import time
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from typing import Protocol

import numpy as np
from joblib import cpu_count
from numba.core import event

from bayesprov.arrays import Floats
from bayesprov.blas import one_blas_thread
from bayesprov.sampling.convergence import diagnose, run_lengths
from bayesprov.sampling.draws import Draws, Request, effect_stride
from bayesprov.sampling.grid.chain import GridSampler, is_grid
from bayesprov.sampling.progress import Report, progress_bar
from bayesprov.sampling.target import Target
from bayesprov.sampling.tree.chain import TreeSampler

_BATCH_SECONDS = 0.05  # how long a kernel runs before Ctrl-C and the progress bar get a turn
_MANY_ROWS = 100_000


class Chain(Protocol):
    def run(self, start: int, stop: int, stride: int, population: Floats, effects: Floats) -> None:
        """Run draws `start` to `stop`, of which those before 0 are warm-up, and record them."""


def sample_tuned(target: Target, request: Request) -> Draws:
    """Draw from the target. A seed gives the same draws on any number of cores."""
    last = run_lengths(_first_length(target), request.draws)[-1]
    with closing(run_chains(target, request)) as rounds:
        for population, effects, stride in rounds:
            may_go_on = population["intercept"].shape[1] < last
            diagnosis = diagnose(population, effects, stop_early=may_go_on)
            if not diagnosis.problems:
                return Draws(population, effects, stride, diagnosis)
    return Draws(population, effects, stride, diagnosis)


def choose_sampler(target: Target) -> GridSampler | TreeSampler:
    return GridSampler(target) if is_grid(target) else TreeSampler(target)


def _first_length(target: Target) -> int:
    return 500 if len(target.design.outcome) > _MANY_ROWS else 1000


def run_chains(
    target: Target, request: Request
) -> Generator[tuple[dict[str, Floats], dict[str, Floats], int]]:
    """Yield the population's draws, the effects' and their stride, at each length in turn."""
    levels = target.design.levels
    ends = np.cumsum([0, *(level.size for level in levels)])
    shape = (int(ends[-1]), len(target.design.strata))
    population: Floats = np.empty((request.chains, 0, sum(target.population_sizes().values())))
    effects, stride = np.empty((request.chains, 0, *shape), np.float32), 1
    with (
        progress_bar(request.progress) as report,
        _announce_compilation(report),
        one_blas_thread(),
    ):
        report("Preparing")
        sampler = choose_sampler(target)
        seeds = np.random.SeedSequence(request.seed).spawn(request.chains)
        chains: list[Chain] = [sampler.start(np.random.default_rng(seed)) for seed in seeds]
        chains[0].run(0, 0, 1, population[0], effects[0])  # compiles where Ctrl-C can reach it
        start = -_first_length(target) // 10  # warm-up
        for length in run_lengths(_first_length(target), request.draws):
            old_stride, stride = stride, effect_stride(request.chains, length, shape[0] * shape[1])
            population = _lengthened(population, length)
            effects = _lengthened(effects[:, :: stride // old_stride], -(-length // stride))
            _run_together(chains, start, length, stride, population, effects, report)
            start = length
            report("Checking convergence")
            by_level = zip(levels, np.split(effects, ends[1:], axis=2), strict=False)
            named = {f"effect_{level.name}": values for level, values in by_level}
            yield target.name_population(population), named, stride


def _lengthened(draws: Floats, length: int) -> Floats:
    longer = np.empty((len(draws), length, *draws.shape[2:]), draws.dtype)
    longer[:, : draws.shape[1]] = draws
    return longer


def _run_together(
    chains: list[Chain],
    start: int,
    stop: int,
    stride: int,
    population: Floats,
    effects: Floats,
    report: Report,
) -> None:
    reached, halt = [start] * len(chains), threading.Event()

    def advance(index: int) -> None:
        batch = 1
        while reached[index] < stop and not halt.is_set():
            began, upto = time.perf_counter(), min(reached[index] + batch, stop)
            chains[index].run(reached[index], upto, stride, population[index], effects[index])
            reached[index] = upto
            if time.perf_counter() - began < _BATCH_SECONDS / 2:
                batch *= 4

    description = f"Sampling {len(chains)} chains to {stop:,} draws"
    with ThreadPoolExecutor(min(len(chains), cpu_count())) as pool:
        try:
            pending = {pool.submit(advance, index) for index in range(len(chains))}
            while pending:
                finished, pending = wait(pending, timeout=0.1, return_when=FIRST_EXCEPTION)
                for job in finished:
                    job.result()
                done = sum(reached) - len(chains) * start
                report(description, done, len(chains) * (stop - start))
        finally:
            halt.set()


@contextmanager
def _announce_compilation(report: Report) -> Iterator[None]:
    class Announcer(event.Listener):
        def on_start(self, _: event.Event) -> None:
            report("Compiling the sampler, on first use only")

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
