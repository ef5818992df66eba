"""Run nutpie on a PyMC model until it converges."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from bayesprov.blas import one_blas_thread
from bayesprov.sampling.convergence import diagnose, run_lengths
from bayesprov.sampling.draws import Draws, Request, effect_stride
from bayesprov.sampling.progress import progress_bar
from bayesprov.sampling.target import Target

_WARM_UP = 400
_MOST_STORED_BYTES = 4e9
_BYTES_PER_VALUE = 16  # nutpie keeps every draw of an effect twice: as sampled, and as reported


def compile_nuts(model: Any, target: Target) -> Any:
    import nutpie

    names = [*target.population_sizes(), *_effect_names(target)]
    return nutpie.compile_pymc_model(model, var_names=names)


def _effect_names(target: Target) -> list[str]:
    return [f"effect_{level.name}" for level in target.design.levels]


def affordable_lengths(request: Request, values: int) -> list[int]:
    """Return the first run length, and the longer ones whose draws of so many effects fit."""
    first, *longer = run_lengths(1000, request.draws)
    most = _MOST_STORED_BYTES / (_BYTES_PER_VALUE * request.chains * max(values, 1)) - _WARM_UP
    return [first, *(length for length in longer if length <= most)]


def sample_nuts(compiled: Any, target: Target, request: Request) -> Draws:
    """Let all chains run side by side, and look at their draws at fixed lengths.

    Draws past the length that converged are discarded, so a seed fixes the result.
    """
    import nutpie

    values = sum(level.size for level in target.design.levels) * math.prod(target.design.shape)
    lengths = affordable_lengths(request, values)
    reached = [0] * request.chains

    def note(chains: Sequence[Any]) -> None:
        reached[:] = [chain.finished_draws for chain in chains]

    sampler = nutpie.sample(
        compiled,
        draws=lengths[-1],
        tune=_WARM_UP,
        chains=request.chains,
        cores=request.chains,
        seed=request.seed,
        save_warmup=False,
        blocking=False,
        progress_bar=False,
        progress_callback=note,
        progress_rate=20,
    )
    whole = None
    try:
        with progress_bar(request.progress) as report, one_blas_thread():
            for length in lengths:
                goal, last = _WARM_UP + length, length == lengths[-1]
                while whole is None and (last or min(reached) < goal):
                    done = sum(min(count, goal) for count in reached)
                    report(f"NUTS to {length:,} draws", done, goal * request.chains)
                    with suppress(TimeoutError):
                        whole = sampler.wait(timeout=0.02)
                if whole is None:
                    sampler.pause()
                trace = (sampler.inspect() if whole is None else whole).isel(draw=slice(length))
                population = {
                    name: trace.posterior[name].to_numpy() for name in target.population_sizes()
                }
                stride = effect_stride(request.chains, trace.posterior.sizes["draw"], values)
                kept = trace.posterior.dataset.isel(draw=slice(None, None, stride))
                effects = {
                    name: np.ascontiguousarray(kept[name].transpose(..., "stratum"), np.float32)
                    for name in _effect_names(target)
                }
                diagnosis = diagnose(population, effects, stop_early=not last)
                if not diagnosis.problems:
                    break
                if whole is None:
                    sampler.resume()
    finally:
        if whole is None:
            sampler.cancel()
    stats = {
        name: stat.to_numpy()
        for name, stat in trace.sample_stats.items()
        if stat.ndim == 2 and stat.dtype.kind in "biuf"
    }
    diagnosis = replace(diagnosis, divergent_share=float(stats["diverging"].mean()))
    return Draws(population, effects, stride, diagnosis, stats)
