"""`bayesprov demo`: the tour, and with a folder the results of all three models."""

from contextlib import ExitStack
from pathlib import Path

import typer

from bayesprov import simulate
from bayesprov.cli import printing
from bayesprov.cli.folder import DEMO_DATA, FIT, REPORT, results_folder
from bayesprov.cli.publishing import exit_unless_converged, remembering, write_results
from bayesprov.cli.terminal import plain_messages
from bayesprov.cli.tour import tour
from bayesprov.models.composite import CompositeModel
from bayesprov.readmission.model import ReadmissionModel
from bayesprov.reporting.export import write_csv
from bayesprov.reporting.held_out_scores import scores_of
from bayesprov.results.fit import Fit
from bayesprov.studies.split import split_patients

_MODELS = ("provider", "composite", "readmission")


def run_demo(out: Path | None, overwrite: bool, seed: int) -> None:
    with plain_messages():
        if out is None:
            fit, _ = tour(seed)
            typer.echo("\nFor all three models and their reports: bayesprov demo --out output")
            return exit_unless_converged(fit)
        with ExitStack() as stack:
            folders = [
                stack.enter_context(results_folder(out / name, (FIT, REPORT), overwrite=overwrite))
                for name in _MODELS
            ]
            steps = (_providers, _composite, _readmission)
            fits = [step(folder, seed) for step, folder in zip(steps, folders, strict=True)]
        printing.heading(f"Reports, each beside its fit, its tables and its simulated {DEMO_DATA}")
        for name in _MODELS:
            typer.echo(f"  {out / name / REPORT}")
        return exit_unless_converged(*fits)


def _providers(folder: Path, seed: int) -> Fit:
    fit, visits = tour(seed)
    write_csv(visits, folder / DEMO_DATA)
    write_results(remembering(fit, title="Admissions by doctor (simulated)"), folder)
    return fit


def _composite(folder: Path, seed: int) -> Fit:
    printing.heading("Which nursing homes are best, over eight quality indicators?")
    counts = simulate.indicators(112, 8, seed=seed)[0].drop(columns="year")
    model = CompositeModel(
        counts, provider="facility", indicator="indicator", events="events", trials="eligible"
    )
    fit = remembering(model.fit(seed=seed), title="Nursing home quality (simulated)")
    write_csv(counts, folder / DEMO_DATA)
    printing.bullets(write_results(fit, folder))
    return fit


def _readmission(folder: Path, seed: int) -> Fit:
    printing.heading("Who will be readmitted?")
    effects = {"severity": 0.6, "comorbidity": 0.4, "support_at_home": -0.3}
    stays, truth = simulate.discharges(5000, covariates=list(effects.values()), seed=seed)
    stays = stays.rename(columns=dict(zip(truth.coefficients.index, effects, strict=True)))
    training, others = split_patients(stays, patient="patient", seed=seed)
    formula = f"readmitted ~ {' + '.join(effects)}"
    fit = ReadmissionModel(training, formula, patient="patient", order="visit").fit(seed=seed)
    fit = remembering(fit, title="Readmission risk (simulated)", scores=scores_of(fit, others))
    write_csv(stays, folder / DEMO_DATA)
    printing.bullets(write_results(fit, folder))
    return fit
