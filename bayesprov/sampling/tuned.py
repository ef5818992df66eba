"""Choose a tuned sampler, and run its chains on threads until they converge."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from typing import NamedTuple

import numpy as np
from joblib import cpu_count
from numba.core import event

from bayesprov.arrays import Floats
from bayesprov.blas import one_blas_thread
from bayesprov.sampling.convergence import diagnose, run_lengths
from bayesprov.sampling.draws import Draws, Request, effect_stride
from bayesprov.sampling.grid.chain import GridSampler
from bayesprov.sampling.progress import Report, progress_bar
from bayesprov.sampling.protocol import Chain, Sampler
from bayesprov.sampling.target import Target
from bayesprov.sampling.tree.chain import TreeSampler, cubes_per_row

_BATCH_SECONDS = 0.05  # how long a kernel runs before Ctrl-C and the progress bar get a turn
_MANY_ROWS = 100_000
_MANY_STRATA = 5  # from here on, a covariance has too many parameters for the tree's one move
# A unit costs the tree the cube of its slots, but the grid makes more passes over the rows.
_CUBES_PER_ROW = 8
_DRAWS_PER_WARM_UP = 10


def obstacle(target: Target) -> str | None:
    """Say what stops each tuned sampler from taking the target, unless one of them does."""
    answers = [sampler.supports(target) for sampler in (TreeSampler, GridSampler)]
    return None if any(answers) else ", and ".join(each.obstacle for each in answers)


def choose_sampler(target: Target) -> type[Sampler]:
    """Return the quicker of the samplers that support the target."""
    design = target.design
    many = len(design.strata) >= _MANY_STRATA or bool(design.periods)
    many &= cubes_per_row(design) > _CUBES_PER_ROW
    by_speed: tuple[type[Sampler], ...] = (TreeSampler, GridSampler)[:: -1 if many else 1]
    return next(sampler for sampler in by_speed if sampler.supports(target))


def sample_tuned(target: Target, request: Request, kind: type[Sampler] | None = None) -> Draws:
    """Draw until the chains converge. A seed gives the same draws on any number of cores."""
    last = run_lengths(_first_length(target), request.draws)[-1]
    kind = kind or choose_sampler(target)
    with closing(run_chains(target, request, kind)) as rounds:
        for run in rounds:
            may_go_on = run.population["intercept"].shape[1] < last
            diagnosis = diagnose(run.population, run.effects, stop_early=may_go_on)
            if not diagnosis.problems:
                break
    shape = target.design.shape
    effects = {
        name: np.moveaxis(values.reshape(*values.shape[:3], *shape), 2, -2)
        for name, values in run.effects.items()
    }
    return Draws(
        run.population, effects, run.stride, diagnosis, acceptance=run.acceptance, sampler=kind.name
    )


def _first_length(target: Target) -> int:
    return 500 if len(target.design.outcome) > _MANY_ROWS else 1000


class Run(NamedTuple):
    """The chains so far."""

    population: dict[str, Floats]
    effects: dict[str, Floats]  # chains by every `stride`-th draw by units by flat slots
    stride: int
    acceptance: dict[str, float]


def run_chains(target: Target, request: Request, kind: type[Sampler]) -> Generator[Run]:
    """Yield the draws at each length in turn."""
    levels = target.design.levels
    ends = np.cumsum([0, *(level.size for level in levels)])
    shape = (int(ends[-1]), math.prod(target.design.shape))
    population: Floats = np.empty((request.chains, 0, sum(target.population_sizes().values())))
    effects, stride = np.empty((request.chains, 0, *shape), np.float32), 1
    with (
        progress_bar(request.progress) as report,
        _announce_compilation(report),
        one_blas_thread(),
    ):
        report("Preparing")
        sampler = kind(target)
        seeds = np.random.SeedSequence(request.seed).spawn(request.chains)
        chains = [sampler.start(np.random.default_rng(seed)) for seed in seeds]
        chains[0].run(0, 0, 1, population[0], effects[0])  # compiles where Ctrl-C can reach it
        start = -_first_length(target) // _DRAWS_PER_WARM_UP
        for length in run_lengths(_first_length(target), request.draws):
            old_stride, stride = stride, effect_stride(request.chains, length, shape[0] * shape[1])
            population = _lengthened(population, length)
            effects = _lengthened(effects[:, :: stride // old_stride], -(-length // stride))
            _run_together(chains, start, length, stride, population, effects, report)
            start = length
            report("Checking convergence")
            by_level = zip(levels, np.split(effects, ends[1:], axis=2), strict=False)
            named = {f"effect_{level.name}": values for level, values in by_level}
            yield Run(target.name_population(population), named, stride, _acceptance(chains))


def _acceptance(chains: list[Chain]) -> dict[str, float]:
    """Average each move's rate over the chains that have made it."""
    by_move = defaultdict(list)
    for chain in chains:
        for name, rate in chain.acceptance().items():
            by_move[name].append(rate)
    return {name: float(np.mean(rates)) for name, rates in by_move.items()}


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
